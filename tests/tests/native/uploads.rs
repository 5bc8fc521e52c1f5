//! Request streams, at the level of a transport.

use allcall::transport::{Attempt, Failure, Piece, Progress, Replies, Requests};
use allcall::{Bytes, Client, Code, TonicService, Transport};
use allcall_tests::echo::METHOD;
use allcall_tests::servers::dead_address;
use futures_util::{StreamExt, stream};
use h2::server::SendResponse;
use h2::{Reason, RecvStream};
use http::{HeaderMap, Response};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use tokio::net::TcpListener;
use tokio::sync::mpsc;

const MIB: usize = 1 << 20;

/// A server that hands each call to the test, and each transport that can reach it.
struct Scene {
    address: String,
    calls: mpsc::UnboundedReceiver<(RecvStream, SendResponse<Bytes>)>,
    transports: Vec<Arc<dyn Transport>>,
}

impl Scene {
    async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, (accepted, calls)) = (listener.local_addr().unwrap().to_string(), mpsc::unbounded_channel());
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                socket.set_nodelay(true).unwrap();
                let accepted = accepted.clone();
                tokio::spawn(async move {
                    let mut settings = h2::server::Builder::new();
                    let mut connection =
                        settings.initial_connection_window_size(MIB as u32).handshake(socket).await.unwrap();
                    while let Some(Ok((request, respond))) = connection.accept().await {
                        let _ = accepted.send((request.into_body(), respond));
                    }
                });
            }
        });
        let channel = tonic::transport::Channel::from_shared(format!("http://{address}")).unwrap().connect_lazy();
        let mut transports = ["grpc", "grpc-tonic"].map(|name| Client::new().registry().get(name).unwrap()).to_vec();
        transports.push(Arc::new(TonicService::new(move |_| Ok(channel.clone()))));
        Self { address, calls, transports }
    }

    /// Starts a call in the background, and gives its two ends at the server.
    async fn upload(
        &mut self,
        transport: &Arc<dyn Transport>,
        requests: Requests,
    ) -> (tokio::task::JoinHandle<Result<Replies, Failure>>, RecvStream, SendResponse<Bytes>) {
        let (transport, attempt) = (transport.clone(), Attempt::new(&self.address, METHOD, "not this"));
        let call = tokio::spawn(async move { transport.request_stream(attempt, requests).await });
        let (body, respond) = self.calls.recv().await.unwrap();
        (call, body, respond)
    }
}

fn head() -> Response<()> {
    Response::builder().header("content-type", "application/grpc").body(()).unwrap()
}

fn status(code: &'static str) -> HeaderMap {
    HeaderMap::from_iter([("grpc-status".parse().unwrap(), code.parse().unwrap())])
}

/// Messages of 64 KiB without end, and how many have been taken.
fn endless() -> (Requests, Arc<AtomicUsize>) {
    let taken = Arc::new(AtomicUsize::new(0));
    let (count, message) = (taken.clone(), Bytes::from(vec![7; 64 << 10]));
    (stream::repeat(message).inspect(move |_| _ = count.fetch_add(1, Ordering::SeqCst)).boxed(), taken)
}

/// Reads a body to its end. Returns its size, and the error that it ended with.
async fn drain(body: &mut RecvStream) -> (usize, Option<Reason>) {
    let mut size = 0;
    while let Some(data) = body.data().await {
        let Ok(data) = data else { return (size, data.unwrap_err().reason()) };
        let _ = body.flow_control().release_capacity(data.len());
        size += data.len();
    }
    (size, None)
}

#[tokio::test]
async fn each_message_can_wait_for_the_reply_to_the_last() {
    let mut scene = Scene::start().await;
    for transport in scene.transports.clone() {
        let (say, mut said) = mpsc::unbounded_channel();
        let (call, mut body, mut respond) =
            scene.upload(&transport, stream::poll_fn(move |cx| said.poll_recv(cx)).boxed()).await;
        tokio::spawn(async move {
            let mut replies = respond.send_response(head(), false).unwrap();
            while let Some(data) = body.data().await {
                replies.send_data(data.unwrap(), false).unwrap();
            }
            replies.send_trailers(status("0")).unwrap();
        });
        let mut replies = call.await.unwrap().unwrap();
        assert!(matches!(replies.next().await, Some(Ok(Piece::Headers(_)))));
        for word in ["one", "", "three"] {
            say.send(Bytes::from(word)).unwrap();
            assert_eq!(replies.next().await, Some(Ok(Piece::Message(word.into()))));
        }
        drop(say);
        assert!(matches!(replies.next().await, Some(Ok(Piece::End(_)))));
    }
}

#[tokio::test]
async fn requests_are_taken_at_the_servers_pace_and_all_arrive() {
    let mut scene = Scene::start().await;
    for transport in scene.transports.clone() {
        let (requests, taken) = endless();
        let (call, mut body, mut respond) = scene.upload(&transport, requests.take(200).boxed()).await;
        // A whole call on the same connection gives the first every chance to run ahead.
        let (_other, mut other_body, _respond) = scene.upload(&transport, stream::iter([Bytes::new()]).boxed()).await;
        assert_eq!(drain(&mut other_body).await, (5, None));
        assert!(taken.load(Ordering::SeqCst) <= 2, "{taken:?}");

        assert_eq!(drain(&mut body).await, (200 * ((64 << 10) + 5), None));
        respond.send_response(head(), false).unwrap().send_trailers(status("0")).unwrap();
        let pieces: Vec<_> = call.await.unwrap().unwrap().collect().await;
        assert!(matches!(pieces[..], [Ok(Piece::Headers(_)), Ok(Piece::End(_))]), "{pieces:?}");
    }
}

#[tokio::test]
async fn over_grpc_the_half_close_follows_a_message_that_exactly_fills_the_window() {
    let mut scene = Scene::start().await;
    let (transport, requests) = (scene.transports[0].clone(), stream::iter([Bytes::from(vec![0; 65_535 - 5])]));
    let (_call, mut body, _respond) = scene.upload(&transport, requests.boxed()).await;
    let read_without_giving_room = async {
        let mut size = 0;
        while let Some(chunk) = body.data().await {
            size += chunk.unwrap().len();
        }
        size
    };
    assert_eq!(tokio::time::timeout(std::time::Duration::from_secs(30), read_without_giving_room).await, Ok(65_535));
}

#[tokio::test]
async fn a_hundred_thousand_tiny_messages_trip_no_guard() {
    let mut scene = Scene::start().await;
    for transport in scene.transports.clone() {
        let (_call, mut body, _respond) =
            scene.upload(&transport, stream::repeat(Bytes::new()).take(100_000).boxed()).await;
        assert_eq!(drain(&mut body).await, (500_000, None));
    }
}

#[tokio::test]
async fn a_server_that_ends_the_call_early_gives_its_status() {
    let mut scene = Scene::start().await;
    for transport in scene.transports.clone() {
        let (call, _body, mut respond) = scene.upload(&transport, endless().0).await;
        respond.send_response(head(), false).unwrap().send_trailers(status("9")).unwrap();
        let last = call.await.unwrap().unwrap().collect::<Vec<_>>().await.pop().unwrap();
        assert_eq!(last.unwrap_err().status.code(), Code::FailedPrecondition);
    }
}

#[tokio::test]
async fn dropping_a_call_resets_it_and_never_half_closes() {
    let mut scene = Scene::start().await;
    for transport in scene.transports.clone() {
        for is_answered in [false, true] {
            let requests = stream::iter([Bytes::from("a")]).chain(stream::pending()).boxed();
            let (call, mut body, mut respond) = scene.upload(&transport, requests).await;
            assert_eq!(body.data().await.unwrap().unwrap().len(), 6);
            let _replies = is_answered.then(|| respond.send_response(head(), false).unwrap());
            if is_answered {
                drop(call.await.unwrap().unwrap());
            } else {
                call.abort();
            }
            assert_eq!(drain(&mut body).await, (0, Some(Reason::CANCEL)));
        }
    }
}

#[tokio::test]
async fn no_request_is_taken_for_a_dead_server_or_by_grpc_web() {
    for (name, progress) in
        [("grpc", Progress::NotConnected), ("grpc-tonic", Progress::NotConnected), ("grpc-web", Progress::Rejected)]
    {
        let ((requests, taken), transport) = (endless(), Client::new().registry().get(name).unwrap());
        let failure = transport.request_stream(Attempt::new(dead_address(), METHOD, ""), requests).await.err().unwrap();
        assert_eq!((failure.progress, taken.load(Ordering::SeqCst)), (progress, 0), "{name}");
    }
}
