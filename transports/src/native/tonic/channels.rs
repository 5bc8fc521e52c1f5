//! gRPC over a tonic `Channel` for each of the pool's connections.

use super::connector::TonicConnector;
use super::errors::failure;
use super::service::{self, Answer};
use super::upload::Upload;
use crate::http2::Kind;
use crate::native::pool::{Permit, Pool};
use crate::native::{Dialer, Executor, PoolOptions};
use allcall_core::transport::{Attempt, Failure, Replies, Reply, Requests, Stage, async_trait};
use allcall_core::wire::{self, Part, Protocol, Response};
use allcall_core::{BoxFuture, Code, Status, Transport};
use http::HeaderMap;
use http_body::Body as _;
use std::fmt;
use std::task::{Context, Poll, ready};
use tonic::body::Body;

/// A wire protocol over tonic's `Channel`. With gRPC, it is the `grpc-tonic` protocol.
///
/// For channels of your own, see [`TonicService`](crate::TonicService).
pub struct TonicChannels {
    protocol: Protocol,
    pool: Pool<TonicConnector>,
}

impl TonicChannels {
    /// A transport whose channels run on the caller's tokio runtime, and are watched from `executor`.
    pub fn new(protocol: Protocol, dialer: Dialer, executor: Executor, options: PoolOptions) -> Self {
        Self { protocol, pool: Pool::new(TonicConnector, dialer, executor, options) }
    }

    async fn exchange(
        &self,
        mut attempt: Attempt,
        kind: Kind,
        requests: Option<Requests>,
    ) -> Result<Response<Call>, Failure> {
        let permit = self.pool.permit(&mut attempt, kind).await?;
        let handle = permit.handle();
        let (request, upload) = service::request(self.protocol, &attempt, &handle.path_prefix, requests)?;
        attempt.report(Stage::Sent);
        if kind != Kind::Unary && handle.has_reliable_limit() {
            attempt.report_open();
        }
        let answer = Box::pin(service::send(handle.channel.clone(), request));
        let mut call = Call { number: handle.next_number(), permit, upload, state: State::Unanswered(answer) };
        let head = call.head().await?;
        Response::new(self.protocol, &attempt, head.status.as_u16(), head.headers, call)
    }
}

#[async_trait]
impl Transport for TonicChannels {
    async fn unary(&self, attempt: Attempt) -> Result<Reply, Failure> {
        self.exchange(attempt, Kind::Unary, None).await?.unary().await
    }

    async fn server_stream(&self, attempt: Attempt) -> Result<Replies, Failure> {
        Ok(self.exchange(attempt, Kind::Streaming, None).await?.stream())
    }

    async fn request_stream(&self, attempt: Attempt, requests: Requests) -> Result<Replies, Failure> {
        Ok(self.exchange(attempt, Kind::Streaming, Some(requests)).await?.stream())
    }
}

impl fmt::Debug for TonicChannels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TonicChannels").field("protocol", &self.protocol).finish_non_exhaustive()
    }
}

/// One attempt's request. If it is dropped before its end, the connection's reset guard says when it is reset.
struct Call {
    permit: Permit<TonicConnector>,
    number: u64,
    upload: Option<Upload>,
    state: State,
}

enum State {
    Unanswered(BoxFuture<'static, Answer>),
    Reading(Body),
    Ended,
}

impl Call {
    async fn head(&mut self) -> Result<http::response::Parts, Failure> {
        let State::Unanswered(answer) = &mut self.state else { unreachable!("the head is only awaited once") };
        match answer.await {
            Ok(response) => {
                self.permit.handle().answered(self.number);
                let (head, body) = response.into_parts();
                self.state = State::Reading(body);
                Ok(head)
            }
            Err(mut failure) => {
                self.state = State::Ended;
                // Only a refused stream leaves the connection fit for the calls that are sent again.
                let is_refused = failure.status == wire::reset_status(h2::Reason::REFUSED_STREAM.into());
                if !failure.progress.may_have_run() && !is_refused {
                    self.permit.retire_connection();
                }
                failure.status = self.explain(failure.status);
                Err(failure)
            }
        }
    }

    /// Replaces a status with what is known to have caused it.
    fn explain(&self, status: Status) -> Status {
        let complaint = self.permit.handle().complaint().filter(|_| status.code() == Code::Unavailable);
        self.upload.as_ref().and_then(Upload::failure).or(complaint).unwrap_or(status)
    }
}

impl wire::Body for Call {
    type Fields = HeaderMap;

    fn poll_part(&mut self, cx: &mut Context<'_>) -> Poll<Part<HeaderMap>> {
        let State::Reading(body) = &mut self.state else { return Poll::Ready(Part::End) };
        let part = ready!(crate::service::poll_part(body, cx));
        let part = part.unwrap_or_else(|error| Part::Broken(self.explain(failure(&error).status)));
        if !matches!(part, Part::Data(_)) {
            self.state = State::Ended;
        }
        Poll::Ready(part)
    }

    fn room(&self) -> Option<usize> {
        Some(0)
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        match std::mem::replace(&mut self.state, State::Ended) {
            State::Ended => {}
            State::Reading(body) if body.is_end_stream() => {}
            open => {
                if let Some(upload) = &self.upload {
                    upload.stop();
                }
                self.permit.handle().cancel(self.number, Box::new((open, self.upload.take())));
                self.permit.leave_with_connection();
            }
        }
    }
}
