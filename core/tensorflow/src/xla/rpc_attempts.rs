//! The attempts at one RPC of the XLA service, made so that every handle which the server gives out is released.
//!
//! Aborting an RPC does not undo it: the server may still make a handle, and nobody would learn its number. So an
//! abandoned attempt goes on for a grace period, and any handle in its reply is released.
//!
//! This has to be a [`Transport`]. A batch abandons an attempt by dropping its future, whether for a timeout, a
//! cancellation or a lost hedge, and a call's check never sees the reply to such an attempt.

use super::data::{Data, HandleOwner};
use super::run_progress::RunProgress;
use allcall_batch::support::{lock, sleep_until};
use allcall_batch::transport::{Attempt, Failure, Reply, Stage, StageWatch, async_trait};
use allcall_batch::{BoxFuture, Transport};
use bytes::Bytes;
use futures_util::future::select;
use std::pin::pin;
use std::sync::{Arc, Mutex};

/// The limit on a reply that lists handles. It replaces the caller's, since refusing the reply would lose the handles.
const MAX_REPLY_SIZE: usize = 1 << 20;

pub(super) struct RpcAttempts {
    pub(super) transport: Arc<dyn Transport>,
    pub(super) owner: Arc<HandleOwner>,
    /// Lists the handles in a reply, if the method makes any.
    pub(super) handles_in: Option<fn(Bytes) -> Vec<i64>>,
    /// The values that the RPC reads. They are not released while an attempt runs, since the server may be using them.
    pub(super) inputs: Vec<Data>,
    /// The run that the RPC is a part of, if any.
    pub(super) run: Option<Arc<RunProgress>>,
    /// Each reply that brought handles, with those handles. A hedged call can have two.
    pub(super) replies: Mutex<Vec<(Bytes, Vec<Data>)>>,
}

impl RpcAttempts {
    /// Takes the handles of the reply that decided the call, and releases those of any other.
    pub(super) fn take_handles(&self, reply: &Bytes) -> Vec<Data> {
        let replies = std::mem::take(&mut *lock(&self.replies));
        replies.into_iter().find(|(message, _)| message == reply).map(|(_, data)| data).unwrap_or_default()
    }

    async fn attempt_with_handles(
        &self,
        mut attempt: Attempt,
        handles_in: fn(Bytes) -> Vec<i64>,
    ) -> Result<Reply, Failure> {
        attempt.max_reply_size = MAX_REPLY_SIZE;
        let stage = attempt.watch_stage();
        let (transport, owner, inputs) = (self.transport.clone(), self.owner.clone(), self.inputs.clone());
        let reply = Box::pin(async move {
            let reply = transport.unary(attempt).await?;
            drop(inputs);
            let data = handles_in(reply.message.clone()).into_iter().map(|id| owner.own(id)).collect();
            Ok((reply, data))
        });

        let mut guard = GraceOnDrop { reply: None, stage, owner: &self.owner };
        let result = guard.reply.insert(reply).await;
        guard.reply = None;
        let (reply, data) = result?;
        lock(&self.replies).push((reply.message.clone(), data));
        Ok(reply)
    }
}

#[cfg_attr(not(target_arch = "wasm32"), async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait(?Send))]
impl Transport for RpcAttempts {
    async fn unary(&self, mut attempt: Attempt) -> Result<Reply, Failure> {
        if let Some(run) = &self.run {
            run.begin_rpc(&mut attempt);
        }
        // A server sends no reply after the deadline that it was told, so that deadline must include the grace period.
        if self.run.is_some() || self.handles_in.is_some() {
            attempt.timeout = attempt.timeout.map(|timeout| timeout.saturating_add(self.owner.grace));
        }
        let result = match self.handles_in {
            Some(handles_in) => self.attempt_with_handles(attempt, handles_in).await,
            None => self.transport.unary(attempt).await,
        };
        if let Some(run) = &self.run {
            run.end_rpc(&result);
        }
        result
    }
}

type PendingReply = BoxFuture<'static, Result<(Reply, Vec<Data>), Failure>>;

/// If it is dropped while a request is at the server, it waits for the reply in a cleanup task.
struct GraceOnDrop<'a> {
    reply: Option<PendingReply>,
    stage: StageWatch,
    owner: &'a HandleOwner,
}

impl Drop for GraceOnDrop<'_> {
    fn drop(&mut self) {
        let Some(reply) = self.reply.take().filter(|_| self.stage.get() == Stage::Sent) else { return };
        let clock = self.owner.dispatcher.clock().clone();
        let end = clock.now().saturating_add(self.owner.grace);
        self.owner.start(Box::pin(async move {
            // If the reply came, dropping it releases its handles. If not, dropping its future aborts the attempt.
            drop(select(reply, pin!(sleep_until(&*clock, end))).await);
        }));
    }
}
