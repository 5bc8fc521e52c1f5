//! The transport of one relayed attempt, which keeps what an outcome does not say: the stage, and how far a failure got.

use crate::messages::Start;
use allcall_batch::support::lock;
use allcall_batch::transport::{Attempt, Failure, Piece, Replies, Reply, Requests, Stage, StageWatch, async_trait};
use allcall_batch::{Metadata, Transport};
use futures_util::StreamExt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// The process keeps its connections from run to run. With the usual backoff, a server that has come back would go on
/// failing new runs for up to two minutes.
const LONGEST_REDIAL_WAIT: Duration = Duration::from_millis(250);

pub(super) struct Observed {
    inner: Arc<dyn Transport>,
    /// What the page tells the server, and enforces itself.
    timeout: Option<Duration>,
    previous_attempts: u32,
    longest_redial_wait: Duration,
    seen: Arc<Mutex<Seen>>,
}

#[derive(Default)]
struct Seen {
    stage: Option<StageWatch>,
    /// Whether a server may have run an earlier try, such as one with a token that it refused.
    may_have_run: bool,
    headers: Metadata,
    failure: Option<Failure>,
}

impl Seen {
    fn fail(&mut self, failure: &Failure) {
        self.may_have_run |= failure.progress.may_have_run();
        self.failure = Some(failure.clone());
    }
}

impl Observed {
    pub(super) fn new(inner: Arc<dyn Transport>, start: &Start) -> Self {
        Self {
            inner,
            timeout: start.timeout_nanos.map(Duration::from_nanos),
            previous_attempts: start.previous_attempts,
            longest_redial_wait: start
                .longest_redial_wait_nanos
                .map_or(LONGEST_REDIAL_WAIT, Duration::from_nanos)
                .min(LONGEST_REDIAL_WAIT),
            seen: Arc::default(),
        }
    }

    pub(super) fn stage(&self) -> Stage {
        let seen = lock(&self.seen);
        match &seen.stage {
            _ if seen.may_have_run => Stage::Sent,
            Some(stage) => stage.get(),
            // The call is still waiting for its token.
            None => Stage::Preparing,
        }
    }

    /// The headers of the stream.
    pub(super) fn headers(&self) -> Metadata {
        lock(&self.seen).headers.clone()
    }

    pub(super) fn take_last_failure(&self) -> Option<Failure> {
        lock(&self.seen).failure.take()
    }

    fn begin(&self, mut attempt: Attempt) -> Attempt {
        attempt.timeout = self.timeout;
        attempt.previous_attempts = attempt.previous_attempts.saturating_add(self.previous_attempts);
        attempt.longest_redial_wait = Some(self.longest_redial_wait);
        lock(&self.seen).stage = Some(attempt.watch_stage());
        attempt
    }

    fn observed(&self, opened: Result<Replies, Failure>) -> Result<Replies, Failure> {
        let replies = opened.inspect_err(|failure| lock(&self.seen).fail(failure))?;
        let seen = self.seen.clone();
        Ok(Box::pin(replies.inspect(move |piece| match piece {
            Ok(Piece::Headers(headers)) => lock(&seen).headers = headers.clone(),
            Err(failure) => lock(&seen).fail(failure),
            Ok(_) => {}
        })))
    }
}

#[cfg_attr(not(target_arch = "wasm32"), async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait(?Send))]
impl Transport for Observed {
    async fn unary(&self, attempt: Attempt) -> Result<Reply, Failure> {
        self.inner.unary(self.begin(attempt)).await.inspect_err(|failure| lock(&self.seen).fail(failure))
    }

    async fn server_stream(&self, attempt: Attempt) -> Result<Replies, Failure> {
        self.observed(self.inner.server_stream(self.begin(attempt)).await)
    }

    async fn request_stream(&self, attempt: Attempt, requests: Requests) -> Result<Replies, Failure> {
        self.observed(self.inner.request_stream(self.begin(attempt), requests).await)
    }
}
