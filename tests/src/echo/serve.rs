//! The echo server's connections and calls.

use super::background::adopt;
use super::{Behaviour, Mishap, Order, Tally};
use bytes::{BufMut, Bytes, BytesMut};
use h2::server::SendResponse;
use h2::{Reason, RecvStream, SendStream};
use http::{HeaderMap, HeaderName, HeaderValue, Request, Response, header::CONTENT_TYPE};
use prost::Message;
use std::future::poll_fn;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

const WINDOW: u32 = 16 << 20;
const PIPE_SIZE: usize = 128 << 10;
const PREFIX_SIZE: usize = 5;

pub(super) struct Server {
    behaviour: Behaviour,
    tls: Option<TlsAcceptor>,
    tally: Arc<Mutex<Tally>>,
}

impl Server {
    pub(super) fn new(behaviour: Behaviour, tally: Arc<Mutex<Tally>>) -> Arc<Self> {
        Arc::new(Self { tls: behaviour.tls.clone().map(|config| Arc::new(config).into()), behaviour, tally })
    }

    fn tally(&self) -> MutexGuard<'_, Tally> {
        Tally::lock(&self.tally)
    }

    pub(super) async fn listen(self: Arc<Self>, listener: std::net::TcpListener) {
        let mut listener = adopt(listener);
        let address = listener.local_addr().expect("it is bound");
        loop {
            let (restart, mut restarts) = mpsc::unbounded_channel();
            let mut connections = JoinSet::new();
            let pause = loop {
                tokio::select! {
                    Ok((socket, _)) = listener.accept() => {
                        let _ = socket.set_nodelay(true);
                        connections.spawn(self.clone().converse(socket, restart.clone()));
                    }
                    Some(_) = connections.join_next() => {}
                    Some(pause) = restarts.recv() => break pause,
                }
            };
            drop((listener, connections));
            tokio::time::sleep(pause).await;
            listener = tokio::net::TcpListener::bind(address).await.expect("the port is still free");
        }
    }

    #[cfg(unix)]
    pub(super) async fn listen_unix(self: Arc<Self>, listener: std::os::unix::net::UnixListener) {
        listener.set_nonblocking(true).expect("a listener can be non-blocking");
        let listener = tokio::net::UnixListener::from_std(listener).expect("tokio takes the listener");
        while let Ok((socket, _)) = listener.accept().await {
            tokio::spawn(self.clone().converse(socket, mpsc::unbounded_channel().0));
        }
    }

    async fn converse(
        self: Arc<Self>,
        socket: impl AsyncRead + AsyncWrite + Unpin,
        restart: mpsc::UnboundedSender<Duration>,
    ) {
        self.tally().connections += 1;
        match &self.tls {
            None => self.gathering_writes(socket, restart).await,
            Some(tls) => {
                if let Ok(socket) = tls.accept(socket).await {
                    self.gathering_writes(socket, restart).await;
                }
            }
        }
        self.tally().disconnections += 1;
    }

    /// Serves a connection through a buffer that gathers h2's many small writes into a few, as most real servers do.
    async fn gathering_writes(
        self: &Arc<Self>,
        socket: impl AsyncRead + AsyncWrite + Unpin,
        restart: mpsc::UnboundedSender<Duration>,
    ) {
        let (input, mut output) = tokio::io::split(socket);
        let (pipe_in, pipe_out) = tokio::io::duplex(PIPE_SIZE);
        let mut pipe_out = tokio::io::BufReader::with_capacity(PIPE_SIZE, pipe_out);
        let input = tokio::io::BufReader::with_capacity(PIPE_SIZE / 2, input);
        let accepting = async {
            let ended = self.accept_calls(tokio::io::join(input, pipe_in), restart).await;
            self.tally().guard_trips +=
                usize::from(ended.is_err_and(|error| error.reason() == Some(Reason::ENHANCE_YOUR_CALM)));
        };
        let writing = async {
            while let gathered @ [_, ..] = pipe_out.fill_buf().await? {
                let count = gathered.len();
                output.write_all(gathered).await?;
                output.flush().await?;
                pipe_out.consume(count);
                self.tally().written += count;
            }
            std::io::Result::Ok(())
        };
        let _ = tokio::task::unconstrained(async { tokio::join!(accepting, writing) }).await;
    }

    async fn accept_calls(
        self: &Arc<Self>,
        socket: impl AsyncRead + AsyncWrite + Unpin,
        restart: mpsc::UnboundedSender<Duration>,
    ) -> Result<(), h2::Error> {
        let mut settings = h2::server::Builder::new();
        settings.initial_window_size(WINDOW).initial_connection_window_size(WINDOW);
        if let Some(limit) = self.behaviour.max_streams {
            settings.max_concurrent_streams(limit);
        }
        if self.behaviour.forgives_resets {
            settings.max_pending_accept_reset_streams(usize::MAX);
        }
        let mut connection = settings.handshake(socket).await?;
        let mut calls = 0;
        while let Some(call) = connection.accept().await {
            let (request, respond) = call?;
            tokio::spawn(self.clone().answer(request, respond));
            calls += 1;
            match self.behaviour.mishap.filter(|(period, _)| calls % period == 0) {
                None => {}
                Some((_, Mishap::GoAway)) => connection.graceful_shutdown(),
                Some((_, Mishap::Cut)) => break,
                Some((_, Mishap::Stall(pause))) => tokio::time::sleep(pause).await,
                Some((_, Mishap::Restart(pause))) => drop(restart.send(pause)),
            }
        }
        Ok(())
    }

    async fn answer(self: Arc<Self>, request: Request<RecvStream>, respond: SendResponse<Bytes>) {
        let (head, body) = request.into_parts();
        let Some(framed) = read_all(body).await else { return };
        let order = Order::decode(framed.slice(PREFIX_SIZE..)).expect("a request is an order");
        {
            let mut tally = self.tally();
            tally.start(order.id);
            tally.authority.get_or_insert_with(|| head.uri.authority().map(ToString::to_string).unwrap_or_default());
        }
        let answered = self.reply(order, framed, respond).await;
        let mut tally = self.tally();
        tally.running -= 1;
        tally.cancelled += usize::from(answered.is_none());
    }

    async fn reply(&self, order: Order, mut reply: Bytes, mut respond: SendResponse<Bytes>) -> Option<()> {
        let delay = self.behaviour.delay + Duration::from_millis(order.delay_ms.into());
        if !delay.is_zero() && tokio::time::timeout(delay, poll_fn(|cx| respond.poll_reset(cx))).await.is_ok() {
            return None;
        }
        if order.reply_size > 0 {
            let mut zeros = vec![0; PREFIX_SIZE + order.reply_size as usize];
            zeros[1..PREFIX_SIZE].copy_from_slice(&order.reply_size.to_be_bytes());
            reply = zeros.into();
        } else if let Some(message) = &self.behaviour.reply {
            reply = [&[0], &(message.len() as u32).to_be_bytes()[..], message].concat().into();
        }
        let head = Response::builder().header(CONTENT_TYPE, HeaderValue::from_static("application/grpc")).body(());
        let mut body = respond.send_response(head.expect("the headers are valid"), false).ok()?;
        for _ in 0..order.replies.max(1) {
            if order.replies > 0 {
                wait_for_room(&mut body, reply.len()).await?;
            }
            body.send_data(reply.clone(), false).ok()?;
            self.tally().replies += 1;
        }
        let ok = (HeaderName::from_static("grpc-status"), HeaderValue::from_static("0"));
        body.send_trailers(HeaderMap::from_iter([ok])).ok()
    }
}

async fn read_all(mut body: RecvStream) -> Option<Bytes> {
    let mut whole = BytesMut::new();
    while let Some(data) = body.data().await {
        let data = data.ok()?;
        body.flow_control().release_capacity(data.len()).ok()?;
        if whole.is_empty() && body.is_end_stream() {
            return Some(data);
        }
        whole.put(data);
    }
    Some(whole.freeze())
}

async fn wait_for_room(body: &mut SendStream<Bytes>, size: usize) -> Option<()> {
    body.reserve_capacity(size);
    while body.capacity() == 0 {
        poll_fn(|cx| body.poll_capacity(cx)).await?.ok()?;
    }
    Some(())
}
