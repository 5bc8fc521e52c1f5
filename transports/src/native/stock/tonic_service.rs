//! gRPC over any HTTP service that tonic's generated clients could use, and the meaning of its errors.

use super::{broken_connection, causes, root_cause};
use crate::service::{self, Exchange, ServiceBody};
use allcall_core::transport::{Attempt, Endpoint, Failure, Progress, Replies, Reply, async_trait};
use allcall_core::wire::{self, Part, Protocol, Response};
use allcall_core::{Address, Bytes, Code, Status, Transport};
use http::HeaderMap;
use http_body::Body as HttpBody;
use std::{error::Error, fmt, future::poll_fn};
use tonic::body::Body;
use tower_service::Service;

type BoxError = Box<dyn Error + Send + Sync>;

/// gRPC over tonic channels that you build, with your own settings and middleware.
///
/// Connecting is the channel's work, so each call to a dead address makes a dial of its own.
///
/// ```
/// use allcall_transports::TonicService;
/// use tonic::transport::Channel;
///
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let channel = Channel::from_static("http://localhost:50051").concurrency_limit(64).connect_lazy();
/// let transport = TonicService::new(move |_address| Ok(channel.clone()));
/// # }
/// ```
pub struct TonicService<F>(F);

impl<F> TonicService<F> {
    /// Asks `service_for` at each attempt, so it should clone a channel, not build one. Its error fails the call, unsent.
    pub fn new<S>(service_for: F) -> Self
    where
        F: Fn(&Address) -> Result<S, Status>,
    {
        Self(service_for)
    }

    async fn exchange<S, B>(&self, attempt: Attempt) -> Result<Response<ServiceBody<Body, Holding<()>>>, Failure>
    where
        F: Fn(&Address) -> Result<S, Status>,
        S: Service<http::Request<Body>, Response = http::Response<B>, Error: Into<BoxError>>,
        B: HttpBody<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        let service = (self.0)(&attempt.address).map_err(|status| Failure::new(status, Progress::Rejected))?;
        let prefix = attempt.address.endpoint().map_or("", Endpoint::path_prefix);
        let response = send(service, service::request(Protocol::Grpc, &attempt, prefix)?.map(Body::new)).await?;
        service::response(Protocol::Grpc, &attempt, response, Holding(()))
    }
}

#[async_trait]
impl<F, S, B> Transport for TonicService<F>
where
    F: Fn(&Address) -> Result<S, Status> + Send + Sync + 'static,
    S: Service<http::Request<Body>, Response = http::Response<B>, Error: Into<BoxError>, Future: Send> + Send,
    B: HttpBody<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    async fn unary(&self, attempt: Attempt) -> Result<Reply, Failure> {
        self.exchange(attempt).await?.unary().await
    }

    async fn server_stream(&self, attempt: Attempt) -> Result<Replies, Failure> {
        Ok(self.exchange(attempt).await?.stream())
    }
}

impl<F> fmt::Debug for TonicService<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TonicService").finish_non_exhaustive()
    }
}

/// Sends a request and waits for the response's headers.
pub(super) async fn send<S, B>(mut service: S, request: http::Request<Body>) -> Result<http::Response<Body>, Failure>
where
    S: Service<http::Request<Body>, Response = http::Response<B>, Error: Into<BoxError>>,
    B: HttpBody<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    let unready = |error: S::Error| Failure::new(failure(&*error.into()).status, Progress::NotConnected);
    poll_fn(|cx| service.poll_ready(cx).map_err(unready)).await?;
    let response = service.call(request).await.map_err(|error| failure(&*error.into()))?;
    Ok(response.map(Body::new))
}

/// What a pooled channel's connector says when it is asked for a second connection.
#[derive(Debug)]
pub(super) struct Spent;

impl fmt::Display for Spent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the server closed it before the call")
    }
}

impl Error for Spent {}

/// tonic's own mapping calls a timeout CANCELLED and a broken connection UNKNOWN, so the causes are read instead.
fn failure(error: &(dyn Error + 'static)) -> Failure {
    fn find<'a, T: Error + 'static>(error: &'a (dyn Error + 'static)) -> Option<&'a T> {
        causes(error).find_map(|cause| cause.downcast_ref())
    }
    let from_peer = find::<h2::Error>(error).filter(|error| error.is_remote());
    // hyper cancels the requests that were still in its queue when the connection ended.
    if find::<Spent>(error).is_some() || find(error).is_some_and(hyper::Error::is_canceled) {
        Failure::new(broken_connection(error), Progress::Unprocessed)
    } else if find::<tonic::ConnectError>(error).is_some() {
        let status = Status::new(Code::Unavailable, format!("cannot connect: {}", root_cause(error)));
        Failure::new(status, Progress::NotConnected)
    } else if find::<tonic::TimeoutExpired>(error).is_some() {
        Failure::new(Status::new(Code::DeadlineExceeded, "the call timed out"), Progress::MaybeProcessed)
    } else if from_peer.is_some_and(h2::Error::is_go_away) {
        // h2 only gives this error to streams above the GOAWAY's last.
        Failure::new(broken_connection(error), Progress::Unprocessed)
    } else if let Some(reason) = from_peer.and_then(h2::Error::reason) {
        let progress =
            if reason == h2::Reason::REFUSED_STREAM { Progress::Unprocessed } else { Progress::MaybeProcessed };
        Failure::new(wire::reset_status(reason.into()), progress)
    } else if find::<h2::Error>(error).is_some_and(h2::Error::is_reset) {
        let status = Status::new(Code::Internal, format!("the reply breaks HTTP/2's rules: {}", root_cause(error)));
        Failure::new(status, Progress::MaybeProcessed)
    } else if let Some(own) = find::<tonic::Status>(error).filter(|_| find::<hyper::Error>(error).is_none()) {
        let code = Code::from_number(own.code().into()).filter(|&code| code != Code::Ok).unwrap_or(Code::Unknown);
        Failure::new(Status::new(code, own.message()), Progress::MaybeProcessed)
    } else {
        Failure::new(broken_connection(error), Progress::MaybeProcessed)
    }
}

/// An exchange on a tonic service, with whatever must be kept until it ends.
pub(super) struct Holding<T>(pub(super) T);

impl<T> Exchange<tonic::Status> for Holding<T> {
    fn broken(&mut self, error: tonic::Status) -> Part<HeaderMap> {
        Part::Broken(failure(&error).status)
    }
}
