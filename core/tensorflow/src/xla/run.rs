//! One run on one server, which is a protocol of several RPCs: send each argument, execute, fetch the result, release.
//!
//! It is a [`Transport`] so that the batch treats a whole run as one attempt. Every limit and policy then applies to
//! runs, and a retry or a hedge starts again from the arguments.

use super::cleanup_tasks::CleanupTasks;
use super::run_progress::RunProgress;
use super::server::read_literal;
use super::{Computation, Data, Execute, Server};
use allcall_batch::support::sleep_until;
use allcall_batch::transport::{Attempt, Failure, Reply, async_trait};
use allcall_batch::{Dispatcher, Options, Status, Transport};
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, future::select, stream};
use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, Weak};
use std::time::Duration;

pub(super) struct RunTransport {
    pub(super) dispatcher: Dispatcher,
    pub(super) grace: Duration,
    /// How many RPCs one run may have in flight.
    pub(super) parallel_rpcs: usize,
    pub(super) batch: Weak<CleanupTasks>,
    pub(super) computation: Computation,
    /// An encoded `TransferToServerRequest` for each argument.
    pub(super) transfers: Vec<Bytes>,
}

#[cfg_attr(not(target_arch = "wasm32"), async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait(?Send))]
impl Transport for RunTransport {
    async fn unary(&self, attempt: Attempt) -> Result<Reply, Failure> {
        let clock = self.dispatcher.clock();
        let deadline = clock.now().saturating_add(attempt.timeout.unwrap_or(Duration::MAX));
        let progress = Arc::new(RunProgress::new(clock.clone(), &attempt));
        let dispatcher = self.dispatcher.with(|_| self.options_of_rpcs(&attempt));
        let server =
            Server::new(&dispatcher, attempt.address.clone(), self.grace, self.batch.clone()).in_run(progress.clone());

        let mut running = pin!(self.make_rpcs(&server));
        let ended = poll_fn(|cx| {
            let polled = running.as_mut().poll(cx);
            attempt.report(progress.stage());
            polled
        })
        .await;

        // Keep the run's permit while its handles are released, but stop waiting before that makes the run time out.
        let now = clock.now();
        let at_the_latest = now.saturating_add(deadline.saturating_sub(now) / 2);
        select(pin!(server.settled()), pin!(sleep_until(&**clock, at_the_latest))).await;
        ended.map_err(|status| progress.failure(status))
    }
}

impl RunTransport {
    /// The options of a run's RPCs. They have no timeout, cancellation or retries, which the batch applies to the whole
    /// run.
    fn options_of_rpcs(&self, attempt: &Attempt) -> Options {
        Options::new()
            .timeout(None)
            .concurrency(self.parallel_rpcs)
            .metadata(attempt.metadata.clone())
            .max_reply_size(attempt.max_reply_size)
            .gzip(attempt.gzip)
            .keep_metadata(attempt.keep_metadata)
    }

    async fn make_rpcs(&self, server: &Server) -> Result<Reply, Status> {
        let mut transfers = self.transfers.iter().cloned();
        let mut arguments: Vec<Data> = Vec::with_capacity(transfers.len());
        // Send the first argument alone, so that a server that is down costs one failed RPC.
        if let Some(first) = transfers.next() {
            arguments.push(server.transfer_encoded(first).await?);
        }
        let others: Vec<_> = transfers.map(|request| server.transfer_encoded(request)).collect();
        arguments.extend(stream::iter(others).buffered(self.parallel_rpcs).try_collect::<Vec<_>>().await?);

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
