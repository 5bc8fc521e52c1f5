//! The entry point: runs a computation on many servers as one batch.

use super::cleanup_tasks::CleanupTasks;
use super::data::most_at_one_address;
use super::messages::{ComputationGraphStatsRequest, ExecuteGraphRequest, TransferToServerRequest};
use super::rpc::{Response, Rpc};
use super::run::RunTransport;
use super::server::read_literal;
use super::{Computation, Literal, Server, Stats};
use allcall_batch::{Address, Batch, BoxFuture, Broadcast, Call, Dispatcher, Outcome, Outcomes, Status, Stop, encode};
use futures_util::{Stream, StreamExt, stream};
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll, ready};
use std::{fmt, time::Duration};

/// The most RPCs that one run has in flight, if the batch's limits allow that many.
const MAX_PARALLEL_RPCS: usize = 8;

/// Runs computations on XLA servers. It is cheap to clone.
///
/// A **run** sends the arguments, executes the computation, fetches the result and releases the handles.
/// It counts as one call of a batch: the dispatcher's [`Options`](allcall_batch::Options), from `timeout` and
/// `concurrency` to `retries`, `hedge` and `quorum`, apply to whole runs.
#[derive(Clone, Debug)]
pub struct Xla {
    dispatcher: Dispatcher,
    grace: Duration,
}

impl Xla {
    /// A client with the connections and options of `dispatcher`.
    pub fn new(dispatcher: &Dispatcher) -> Self {
        Self { dispatcher: dispatcher.clone(), grace: Duration::from_secs(3) }
    }

    /// How long a call that makes handles may go on in the background after it was cancelled, timed
    /// out or dropped, so that they can be released. Defaults to 3 seconds.
    #[must_use]
    pub fn grace(self, grace: Duration) -> Self {
        Self { grace, ..self }
    }

    /// The service's own methods, at one address.
    pub fn server(&self, address: impl Into<Address>) -> Server {
        Server::new(&self.dispatcher, address.into(), self.grace, Weak::new())
    }

    /// Runs `computation` on each server, and returns the outcomes in their order once the handles
    /// are released. [`result`] reads each.
    ///
    /// # Errors
    /// If the arguments do not fit the computation. Nothing is sent then.
    pub async fn run(
        &self,
        addresses: impl Into<Broadcast<Address>>,
        computation: &Computation,
        arguments: &[Literal],
    ) -> Result<Vec<Outcome>, Status> {
        let in_order = Self { dispatcher: self.dispatcher.with(|options| options.unordered(false)), ..*self };
        Ok(in_order.scatter(addresses, computation, arguments)?.collect().await)
    }

    /// As [`run`](Self::run), but yields each outcome as soon as it can.
    pub fn scatter(
        &self,
        addresses: impl Into<Broadcast<Address>>,
        computation: &Computation,
        arguments: &[Literal],
    ) -> Result<Runs, Status> {
        let batch = Batch::new(addresses, ExecuteGraphRequest::METHOD, computation.bytes().clone())?;
        let cleanup_tasks = Arc::default();
        let run = self.prepare(computation, arguments, batch.len(), &cleanup_tasks)?;
        Ok(self.start(batch.into_iter().map(|call| call.via(run.clone())).collect(), cleanup_tasks))
    }

    /// Runs `computation` once for each pair of an address and arguments. Arguments that do not fit
    /// fail only their own run.
    pub fn scatter_each<A: Into<Address>>(
        &self,
        computation: &Computation,
        runs: impl IntoIterator<Item = (A, Vec<Literal>)>,
    ) -> Runs {
        let (runs, cleanup_tasks) = (Vec::from_iter(runs), Arc::default());
        let count = runs.len();
        let calls = runs.into_iter().map(|(address, arguments)| {
            let call = Call::new(address, ExecuteGraphRequest::METHOD, computation.bytes().clone());
            match self.prepare(computation, &arguments, count, &cleanup_tasks) {
                Ok(run) => call.via(run),
                Err(status) => call.rejected(status),
            }
        });
        self.start(calls.collect(), cleanup_tasks)
    }

    /// Asks each server to count the operations of `computation`. [`stats`] reads each outcome.
    pub fn scatter_stats(&self, addresses: impl Into<Broadcast<Address>>, computation: &Computation) -> Runs {
        let request = encode(&ComputationGraphStatsRequest { computation: computation.bytes().clone() });
        let batch = Batch::new(addresses, ComputationGraphStatsRequest::METHOD, request);
        self.start(batch.expect("one vector always broadcasts").into_iter().collect(), Arc::default())
    }

    fn prepare(
        &self,
        computation: &Computation,
        arguments: &[Literal],
        runs: usize,
        cleanup_tasks: &Arc<CleanupTasks>,
    ) -> Result<Arc<RunTransport>, Status> {
        computation.check(arguments)?;
        let transfer = |argument: &Literal| {
            Ok(encode(&TransferToServerRequest { literal: Some(argument.to_proto(None)?), device_handle: None }))
        };
        // Divide the permits that are left over among the runs, so that the batch's limits also hold for single RPCs.
        let options = self.dispatcher.options();
        let copies = if options.get_hedge().is_some() { 2 } else { 1 };
        let spare = most_at_one_address(options) / runs.max(1) / copies;
        Ok(Arc::new(RunTransport {
            dispatcher: self.dispatcher.clone(),
            grace: self.grace,
            parallel_rpcs: spare.clamp(1, MAX_PARALLEL_RPCS),
            batch: Arc::downgrade(cleanup_tasks),
            computation: computation.clone(),
            transfers: arguments.iter().map(transfer).collect::<Result<_, Status>>()?,
        }))
    }

    fn start(&self, calls: Vec<Call>, cleanup_tasks: Arc<CleanupTasks>) -> Runs {
        let cleaning_up: BoxFuture<'static, ()> = Box::pin(async move { cleanup_tasks.done().await });
        Runs { outcomes: self.dispatcher.scatter(calls), has_ended: false, cleaning_up: Some(cleaning_up) }
    }
}

/// The result of a run, or why it has none.
pub fn result(outcome: &Outcome) -> Result<Literal, Status> {
    read_literal(outcome.result.clone()?)
}

/// The counts in an outcome of [`Xla::scatter_stats`], or why it has none.
pub fn stats(outcome: &Outcome) -> Result<Stats, Status> {
    Stats::from_proto(Response::read(outcome.result.clone()?)?)
}

/// The outcomes of a batch of runs, in input order unless [`Options::unordered`](allcall_batch::Options::unordered) is set.
///
/// After the last outcome, it ends only once every handle is released or given up on. Dropping it cancels
/// the runs, and their handles are released in the background, if the dispatcher has a [`Spawner`](allcall_batch::Spawner).
#[must_use = "nothing runs until this is polled"]
pub struct Runs {
    outcomes: Outcomes<stream::Iter<std::vec::IntoIter<Call>>>,
    has_ended: bool,
    cleaning_up: Option<BoxFuture<'static, ()>>,
}

impl Runs {
    /// Why the batch stopped starting runs, if it did.
    pub fn stopped(&self) -> Option<Stop> {
        self.outcomes.stopped()
    }
}

impl Stream for Runs {
    type Item = Outcome;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Outcome>> {
        if !self.has_ended {
            if let Some(outcome) = ready!(self.outcomes.poll_next_unpin(cx)) {
                return Poll::Ready(Some(outcome));
            }
            self.has_ended = true;
        }
        if let Some(cleaning_up) = &mut self.cleaning_up {
            ready!(cleaning_up.as_mut().poll(cx));
            self.cleaning_up = None;
        }
        Poll::Ready(None)
    }
}

impl fmt::Debug for Runs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runs").field("stopped", &self.stopped()).finish_non_exhaustive()
    }
}
