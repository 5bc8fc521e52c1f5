//! The worker as a tonic service: from a path to its method, with a log line and a count for each request.

use super::service::WorkerService;
use allcall_core::{BoxFuture, Code, Status};
use http::{Request, Response};
use prost::Message;
use std::convert::Infallible;
use std::task::{Context, Poll};
use tonic::body::Body;
use tonic::server::{Grpc, NamedService, UnaryService};
use tonic_prost::ProstCodec;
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
        macro_rules! route {
            ($($name:literal => $method:ident,)*) => {
                match request.uri().path().strip_prefix("/tensorflow.WorkerService/") {
                    $(Some($name) => self.unary($name, request, |worker, message| async move { worker.$method(message).await }),)*
                    _ => Box::pin(std::future::ready(Ok(unimplemented(request.uri().path())))),
                }
            };
        }
        route! {
            "RecvTensor" => recv_tensor,
            "RunGraph" => run_graph,
            "CleanupGraph" => cleanup_graph,
            "GetStatus" => get_status,
            "CreateWorkerSession" => create_session,
            "DeleteWorkerSession" => delete_session,
            "RegisterGraph" => register_graph,
            "DeregisterGraph" => deregister_graph,
            "CleanupAll" => cleanup_all,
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
    fn unary<In, Out, Responding>(
        &self,
        name: &'static str,
        request: Request<Body>,
        method: fn(Self, In) -> Responding,
    ) -> <Self as Service<Request<Body>>>::Future
    where
        In: Message + Default + 'static,
        Out: Message + 'static,
        Responding: Future<Output = Result<Out, Status>> + Send + 'static,
    {
        let mut grpc = Grpc::new(ProstCodec::<Out, In>::default()).max_decoding_message_size(self.0.max_message_bytes);
        let handler = Handler { worker: self.clone(), name, method };
        Box::pin(async move { Ok(grpc.unary(handler, request).await) })
    }
}

struct Handler<In, Responding> {
    worker: WorkerService,
    name: &'static str,
    method: fn(WorkerService, In) -> Responding,
}

impl<In, Out, Responding> UnaryService<In> for Handler<In, Responding>
where
    Responding: Future<Output = Result<Out, Status>> + Send + 'static,
{
    type Response = Out;
    type Future = BoxFuture<'static, Result<tonic::Response<Out>, tonic::Status>>;

    fn call(&mut self, request: tonic::Request<In>) -> Self::Future {
        let (worker, method) = (self.worker.clone(), self.name);
        let answer = (self.method)(worker.clone(), request.into_inner());
        Box::pin(async move {
            let result = answer.await;
            let code = result.as_ref().map_or_else(Status::code, |_| Code::Ok);
            worker.0.metrics.count_request(method, code);
            tracing::debug!(method, code = code.name(), "request answered");
            result.map(tonic::Response::new).map_err(|status| to_tonic(&status))
        })
    }
}
