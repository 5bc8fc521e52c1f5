//! Makes sure that every handle which a server gives out gets an owner.
//!
//! Aborting a call does not undo it: the server may make its handle all the same, and nobody would
//! learn the number. So an abandoned attempt at such a call goes on for a grace period, and what it
//! brings is released. This sits below the call container, so that it covers timeouts, cancellation,
//! dropped futures and hedges that lost alike.

use super::data::{Data, Keeper};
use allcall_batch::support::{lock, sleep_until};
use allcall_batch::transport::{Attempt, Failure, Reply, Stage, StageWatch, async_trait};
use allcall_batch::{BoxFuture, Transport};
use bytes::Bytes;
use futures_util::future::select;
use std::pin::pin;
use std::sync::{Arc, Mutex};

/// The bound on a reply that lists handles. It replaces the caller's, since refusing the reply would lose them.
const MAX_REPLY_SIZE: usize = 1 << 20;

/// The transport of one call that makes handles.
pub(super) struct Claim {
    transport: Arc<dyn Transport>,
    keeper: Arc<Keeper>,
    handles_in: fn(Bytes) -> Vec<i64>,
    /// A server may free a value under a computation that reads it, so these are held while an attempt runs.
    inputs: Vec<Data>,
    /// Each reply that came, with its handles.
    claimed: Mutex<Vec<(Bytes, Vec<Data>)>>,
}

impl Claim {
    pub(super) fn new(
        transport: Arc<dyn Transport>,
        keeper: Arc<Keeper>,
        handles_in: fn(Bytes) -> Vec<i64>,
        inputs: Vec<Data>,
    ) -> Self {
        Self { transport, keeper, handles_in, inputs, claimed: Mutex::default() }
    }

    /// The handles of the reply that decided the call. Those of any other are released.
    pub(super) fn take(&self, reply: &Bytes) -> Vec<Data> {
        let claimed = std::mem::take(&mut *lock(&self.claimed));
        claimed.into_iter().find(|(message, _)| message == reply).map(|(_, data)| data).unwrap_or_default()
    }
}

#[cfg_attr(not(target_arch = "wasm32"), async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait(?Send))]
impl Transport for Claim {
    async fn unary(&self, mut attempt: Attempt) -> Result<Reply, Failure> {
        // A server does not send a reply after the deadline that it was told.
        attempt.timeout = attempt.timeout.map(|timeout| timeout.saturating_add(self.keeper.grace));
        attempt.max_reply_size = MAX_REPLY_SIZE;
        let stage = attempt.watch_stage();
        let (transport, keeper) = (self.transport.clone(), self.keeper.clone());
        let (handles_in, inputs) = (self.handles_in, self.inputs.clone());
        let answer = Box::pin(async move {
            let reply = transport.unary(attempt).await?;
            drop(inputs);
            let data = handles_in(reply.message.clone()).into_iter().map(|id| keeper.own(id)).collect();
            Ok((reply, data))
        });

        let mut in_flight = InFlight { answer: None, stage, keeper: &self.keeper };
        let answered = in_flight.answer.insert(answer).await;
        in_flight.answer = None;
        let (reply, data) = answered?;
        lock(&self.claimed).push((reply.message.clone(), data));
        Ok(reply)
    }
}

type Answer = BoxFuture<'static, Result<(Reply, Vec<Data>), Failure>>;

/// Hands an unfinished attempt to the keeper when dropped.
struct InFlight<'a> {
    answer: Option<Answer>,
    stage: StageWatch,
    keeper: &'a Keeper,
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        let Some(answer) = self.answer.take().filter(|_| self.stage.get() == Stage::Sent) else { return };
        let clock = self.keeper.dispatcher.clock().clone();
        let end = clock.now().saturating_add(self.keeper.grace);
        self.keeper.start(Box::pin(async move {
            // Dropping the answer releases its handles, or else aborts the attempt.
            drop(select(answer, pin!(sleep_until(&*clock, end))).await);
        }));
    }
}
