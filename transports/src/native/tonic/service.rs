//! gRPC over any HTTP service that tonic's generated clients could use.

use super::errors::failure;
use super::upload::Upload;
use crate::service::{self, Exchange, ServiceBody};
use allcall_core::transport::{Attempt, Endpoint, Failure, Progress, Replies, Reply, Requests, async_trait};
use allcall_core::wire::{Part, Protocol, Response};
use allcall_core::{Address, Bytes, Status, Transport};
use http::HeaderMap;
use http_body::Body as HttpBody;
use std::{error::Error, fmt, future::poll_fn};
use tonic::body::Body;
use tower_service::Service;

/// A response whose headers have come.
pub(super) type Answer = Result<http::Response<Body>, Failure>;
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

    async fn exchange<S, B>(
        &self,
        attempt: Attempt,
        requests: Option<Requests>,
    ) -> Result<Response<ServiceBody<Body, Option<Upload>>>, Failure>
    where
        F: Fn(&Address) -> Result<S, Status>,
        S: Service<http::Request<Body>, Response = http::Response<B>, Error: Into<BoxError>>,
        B: HttpBody<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        let service = (self.0)(&attempt.address).map_err(|status| Failure::new(status, Progress::Rejected))?;
        let prefix = attempt.address.endpoint().map_or("", Endpoint::path_prefix);
        let (request, upload) = request(Protocol::Grpc, &attempt, prefix, requests)?;
        let response = send(service, request).await.map_err(|mut failure| {
            failure.status = upload.as_ref().and_then(Upload::failure).unwrap_or(failure.status);
            failure
        })?;
        service::response(Protocol::Grpc, &attempt, response, upload)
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
        self.exchange(attempt, None).await?.unary().await
    }

    async fn server_stream(&self, attempt: Attempt) -> Result<Replies, Failure> {
        Ok(self.exchange(attempt, None).await?.stream())
    }

    async fn request_stream(&self, attempt: Attempt, requests: Requests) -> Result<Replies, Failure> {
        Ok(self.exchange(attempt, Some(requests)).await?.stream())
    }
}

impl<F> fmt::Debug for TonicService<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TonicService").finish_non_exhaustive()
    }
}

/// The attempt's request. With `requests`, those are its body, for as long as the upload is kept.
pub(super) fn request(
    protocol: Protocol,
    attempt: &Attempt,
    path_prefix: &str,
    requests: Option<Requests>,
) -> Result<(http::Request<Body>, Option<Upload>), Failure> {
    let request = service::request(protocol, attempt, path_prefix)?;
    Ok(match requests.map(|requests| Upload::new(attempt, requests)) {
        Some((upload, body)) => (request.map(|_| body), Some(upload)),
        None => (request.map(Body::new), None),
    })
}

/// Sends a request and waits for the response's headers.
pub(super) async fn send<S, B>(mut service: S, request: http::Request<Body>) -> Answer
where
    S: Service<http::Request<Body>, Response = http::Response<B>, Error: Into<BoxError>>,
    B: HttpBody<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    let unready = |error: S::Error| Failure::new(failure(&*error.into()).status, Progress::NotConnected);
    poll_fn(|cx| service.poll_ready(cx).map_err(unready)).await?;
    let response = service.call(request).await.map_err(|error| failure(&*error.into()))?;
    Ok(response.map(Body::new))
}

impl Exchange<tonic::Status> for Option<Upload> {
    fn broken(&mut self, error: tonic::Status) -> Part<HeaderMap> {
        Part::Broken(self.as_ref().and_then(Upload::failure).unwrap_or_else(|| failure(&error).status))
    }
}
