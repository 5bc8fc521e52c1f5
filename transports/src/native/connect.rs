//! The `connect` protocol, over whichever version of HTTP a server speaks.

use super::{Dialer, Executor, Http1, Http2, PoolOptions};
use allcall_core::transport::{Attempt, Failure, Progress, Replies, Reply, Requests, async_trait};
use allcall_core::wire::Protocol;
use allcall_core::{Hint, Transport};
use std::time::Duration;
use tokio::time::Instant;

/// Connect over HTTP/2, or over HTTP/1.1 for a server that refuses that before any request is sent.
///
/// The pool remembers a failed dial while it backs off, so such a server is seldom asked again.
#[derive(Debug)]
pub struct Connect {
    http2: Http2,
    http1: Http1,
}

impl Connect {
    /// A transport whose connections run on `executor`.
    pub fn new(dialer: Dialer, executor: Executor, options: PoolOptions) -> Self {
        let http2 = Http2::new(Protocol::Connect, dialer.clone(), executor.clone(), options);
        Self { http2, http1: Http1::new(Protocol::Connect, dialer, executor, options) }
    }
}

#[async_trait]
impl Transport for Connect {
    async fn unary(&self, attempt: Attempt) -> Result<Reply, Failure> {
        let began = Instant::now();
        match self.http2.unary(attempt.clone()).await {
            Err(failure) if may_speak_http1(&failure) => self.http1.unary(resumed(attempt, began)).await,
            ended => ended,
        }
    }

    async fn server_stream(&self, attempt: Attempt) -> Result<Replies, Failure> {
        let began = Instant::now();
        match self.http2.server_stream(attempt.clone()).await {
            Err(failure) if may_speak_http1(&failure) => self.http1.server_stream(resumed(attempt, began)).await,
            opened => opened,
        }
    }

    async fn request_stream(&self, attempt: Attempt, requests: Requests) -> Result<Replies, Failure> {
        self.http2.request_stream(attempt, requests).await.map_err(|mut failure| {
            if failure.status.hint() == Some(Hint::UseGrpcWeb) {
                let message = "the server does not speak HTTP/2, which a stream of requests needs";
                failure.status = failure.status.with_message(message).with_hint(None);
            }
            failure
        })
    }
}

/// An HTTP/1.1 server answers HTTP/2's greeting with an error, or hangs up as a TLS server does.
fn may_speak_http1(failure: &Failure) -> bool {
    failure.progress == Progress::NotConnected && matches!(failure.status.hint(), Some(Hint::UseGrpcWeb | Hint::UseTls))
}

/// The attempt with the time that it has left.
fn resumed(mut attempt: Attempt, began: Instant) -> Attempt {
    let spent = Duration::from_millis(began.elapsed().as_millis() as u64);
    attempt.timeout = attempt.timeout.map(|left| left.saturating_sub(spent));
    attempt
}
