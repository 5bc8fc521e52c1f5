//! The worker as a tonic service: from a path to its method, with a log line and a count for each request.

use super::reply::{Chunks, Reply};
use super::service::WorkerService;
use allcall_core::graph::{Received, Reservation};
use allcall_core::{BoxFuture, Code, Status};
use futures_util::stream;
use http::{HeaderMap, HeaderValue, Request, Response, header::CONTENT_TYPE};
use http_body_util::StreamBody;
use hyper::body::Frame;
use std::convert::Infallible;
use std::task::{Context, Poll};
use tonic::body::Body;
use tonic::server::NamedService;
use tower_service::Service;

/// gRPC's C++ client drops a reply whose trailers pass 8 KiB, and percent-encoding can triple a message.
const MAX_MESSAGE_BYTES: usize = 2048;

impl NamedService for WorkerService {
    const NAME: &'static str = "tensorflow.WorkerService";
}

impl Service<Request<Body>> for WorkerService {
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response<Body>, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        macro_rules! small {
            ($method:ident) => {
                |worker, message, _| async move { worker.$method(message).await.map(|response| Reply::of(&response)) }
            };
        }
        match request.uri().path().strip_prefix("/tensorflow.WorkerService/").unwrap_or_default() {
            "RecvTensor" => self.unary("RecvTensor", request, |worker, message, _| worker.recv_tensor(message)),
            "RunGraph" => self.unary("RunGraph", request, Self::run_graph),
            "RegisterGraph" => self.unary("RegisterGraph", request, Self::register_graph),
            "CleanupGraph" => self.unary("CleanupGraph", request, small!(cleanup_graph)),
            "GetStatus" => self.unary("GetStatus", request, small!(get_status)),
            "CreateWorkerSession" => self.unary("CreateWorkerSession", request, small!(create_session)),
            "DeleteWorkerSession" => self.unary("DeleteWorkerSession", request, small!(delete_session)),
            "DeregisterGraph" => self.unary("DeregisterGraph", request, small!(deregister_graph)),
            "CleanupAll" => self.unary("CleanupAll", request, small!(cleanup_all)),
            _ => Box::pin(std::future::ready(Ok(unimplemented(request.uri().path())))),
        }
    }
}

fn unimplemented(path: &str) -> Response<Body> {
    let hint = if path.contains("EagerService") {
        "; an allcall worker needs graph mode, with tf.compat.v1.Session"
    } else {
        ""
    };
    to_tonic(&Status::new(Code::Unimplemented, format!("{path} is not served{hint}"))).into_http()
}

fn to_tonic(status: &Status) -> tonic::Status {
    let message = status.message();
    let end = (0..=message.len().min(MAX_MESSAGE_BYTES)).rfind(|&end| message.is_char_boundary(end)).unwrap_or(0);
    tonic::Status::new(tonic::Code::from_i32(status.code() as i32), &message[..end])
}

impl WorkerService {
    /// Answers a request. `method` gets its message, and its share of the limit on the requests that are being read.
    fn unary<In, Responding>(
        &self,
        name: &'static str,
        request: Request<Body>,
        method: fn(Self, In, Reservation) -> Responding,
    ) -> <Self as Service<Request<Body>>>::Future
    where
        In: Received + 'static,
        Responding: Future<Output = Result<Reply, Status>> + Send + 'static,
    {
        let worker = self.clone();
        Box::pin(async move {
            let answer = async {
                let (head, body) = request.into_parts();
                check_encoding(&head.headers)?;
                drop(head);
                let (bytes, reading) = worker.0.requests.read(body).await?;
                let message = In::decode_within(bytes, worker.0.max_message_bytes)?;
                method(worker.clone(), message, reading).await?.into_chunks()
            };
            let result = answer.await;
            let code = result.as_ref().map_or_else(Status::code, |_| Code::Ok);
            worker.0.metrics.count_request(name, code);
            tracing::debug!(method = name, code = code.name(), "request answered");
            Ok(result.map_or_else(|status| failure(&status), success))
        })
    }
}

fn check_encoding(headers: &HeaderMap) -> Result<(), Status> {
    match headers.get("grpc-encoding") {
        Some(name) if name != "identity" => {
            Err(Status::new(Code::Unimplemented, format!("the worker takes no compressed request, but got {name:?}")))
        }
        _ => Ok(()),
    }
}

fn success(chunks: Chunks) -> Response<Body> {
    let mut trailers = HeaderMap::new();
    trailers.insert("grpc-status", HeaderValue::from_static("0"));
    let frames = chunks.map(Frame::data).chain([Frame::trailers(trailers)]).map(Ok::<_, Infallible>);
    let mut response = Response::new(Body::new(StreamBody::new(stream::iter(frames))));
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
    response
}

fn failure(status: &Status) -> Response<Body> {
    let mut response = to_tonic(status).into_http();
    response.headers_mut().insert("grpc-accept-encoding", HeaderValue::from_static("identity"));
    response
}
