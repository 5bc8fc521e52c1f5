//! One run on one server, dressed as a transport.
//!
//! To the call container a whole run is then a single attempt, so every limit and policy of a batch
//! applies to runs, and a retry or a hedge starts again from the arguments.

use super::chores::Chores;
use super::server::read_literal;
use super::{Computation, Data, Execute, Server};
use allcall_batch::support::{lock, sleep_until};
use allcall_batch::transport::{Attempt, Failure, Progress, Reply, Stage, StageWatch, async_trait};
use allcall_batch::{Clock, Dispatcher, Options, Status, Transport};
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, future::select, stream};
use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

pub(super) struct Run {
    pub(super) dispatcher: Dispatcher,
    pub(super) grace: Duration,
    /// How many calls one run may have in flight.
    pub(super) width: usize,
    pub(super) batch: Weak<Chores>,
    pub(super) computation: Computation,
    /// An encoded `TransferToServerRequest` for each argument.
    pub(super) transfers: Vec<Bytes>,
}

#[cfg_attr(not(target_arch = "wasm32"), async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait(?Send))]
impl Transport for Run {
    async fn unary(&self, attempt: Attempt) -> Result<Reply, Failure> {
        let clock = self.dispatcher.clock();
        let deadline = clock.now().saturating_add(attempt.timeout.unwrap_or(Duration::MAX));
        let steps = Arc::new(Steps::new(self, &attempt));
        let dispatcher = self.dispatcher.with(|_| self.options_of_steps(&attempt));
        let server =
            Server::new(&dispatcher, attempt.address.clone(), self.grace, self.batch.clone()).via(steps.clone());

        let mut running = pin!(self.steps(&server));
        let ended = poll_fn(|cx| {
            let polled = running.as_mut().poll(cx);
            attempt.report(steps.stage());
            polled
        })
        .await;

        // The run keeps its place while it releases, but a slow release must not cost it its result.
        let now = clock.now();
        let at_the_latest = now.saturating_add(deadline.saturating_sub(now) / 2);
        select(pin!(server.settled()), pin!(sleep_until(&**clock, at_the_latest))).await;
        ended.map_err(|status| steps.failure(status))
    }
}

impl Run {
    /// Timeouts, cancellation and retries are left to the batch, which applies them to the whole run.
    fn options_of_steps(&self, attempt: &Attempt) -> Options {
        Options::new()
            .timeout(None)
            .concurrency(self.width)
            .metadata(attempt.metadata.clone())
            .max_reply_size(attempt.max_reply_size)
            .gzip(attempt.gzip)
            .keep_metadata(attempt.keep_metadata)
    }

    async fn steps(&self, server: &Server) -> Result<Reply, Status> {
        let mut transfers = self.transfers.iter().cloned();
        let mut arguments: Vec<Data> = Vec::with_capacity(transfers.len());
        // The first goes alone, so that one call says whether the server can be reached.
        if let Some(first) = transfers.next() {
            arguments.push(server.transfer_encoded(first).await?);
        }
        let others: Vec<_> = transfers.map(|request| server.transfer_encoded(request)).collect();
        arguments.extend(stream::iter(others).buffered(self.width).try_collect::<Vec<_>>().await?);

        let execution = server.execute_graph(Execute::new(&self.computation, &arguments)).await?;
        let fetched = server.fetch_encoded(&execution.output, None).await?;
        let message = fetched.result?;
        // A result that cannot be read must not count towards a quorum, or win over a hedge.
        read_literal(message.clone())?;
        let mut reply = Reply::new(message);
        (reply.headers, reply.trailers) = (fetched.headers, fetched.trailers);
        Ok(reply)
    }
}

/// Carries the calls of one run, and keeps what the batch needs to know of them.
struct Steps {
    transport: Arc<dyn Transport>,
    clock: Arc<dyn Clock>,
    /// The run's time, and the grace period after it.
    timeout: Option<Duration>,
    previous_attempts: u32,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    latest_stage: StageWatch,
    first_answer: Option<Duration>,
    failures: Vec<Failure>,
}

impl Steps {
    fn new(run: &Run, attempt: &Attempt) -> Self {
        Self {
            transport: run.dispatcher.transport().clone(),
            clock: run.dispatcher.clock().clone(),
            timeout: attempt.timeout.map(|timeout| timeout.saturating_add(run.grace)),
            previous_attempts: attempt.previous_attempts,
            seen: Mutex::default(),
        }
    }

    fn stage(&self) -> Stage {
        let seen = lock(&self.seen);
        if seen.first_answer.is_some() { Stage::Sent } else { seen.latest_stage.get() }
    }

    fn failure(&self, status: Status) -> Failure {
        let mut seen = lock(&self.seen);
        let cause = seen.failures.drain(..).rfind(|failure| failure.status == status);
        let mut failure = cause.unwrap_or_else(|| Failure::new(status, Progress::Committed));
        // The call that failed may never have left, but the run has.
        if seen.first_answer.is_some() && !failure.progress.may_have_run() {
            failure.progress = Progress::MaybeProcessed;
        }
        failure
    }
}

#[cfg_attr(not(target_arch = "wasm32"), async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait(?Send))]
impl Transport for Steps {
    async fn unary(&self, mut attempt: Attempt) -> Result<Reply, Failure> {
        let first_answer = {
            let mut seen = lock(&self.seen);
            seen.latest_stage = attempt.watch_stage();
            seen.first_answer
        };
        // The run's clock may have stood still in the first call, so that one is not taken off.
        let used = first_answer.map_or(Duration::ZERO, |time| self.clock.now().saturating_sub(time));
        attempt.timeout = self.timeout.map(|timeout| timeout.saturating_sub(used));
        attempt.previous_attempts = self.previous_attempts;

        let ended = self.transport.unary(attempt).await;
        let mut seen = lock(&self.seen);
        match &ended {
            Ok(_) => seen.first_answer = seen.first_answer.or(Some(self.clock.now())),
            Err(failure) => seen.failures.push(failure.clone()),
        }
        ended
    }
}
