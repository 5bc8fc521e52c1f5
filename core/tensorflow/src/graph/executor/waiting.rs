//! What a step waits for: calls, receives, its deadline and its cancellation.

use super::calls::StepCalls;
use super::{CountedTensor, Executor, Task};
use crate::graph::RendezvousKey;
use crate::graph::compile::{Action, SendRecvEdge, Source};
use crate::graph::kernel::Outputs;
use crate::graph::rendezvous::{Rendezvous, SlotKey, TensorOrDead};
use allcall_batch::{BoxFuture, Code, Status};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use std::collections::BTreeMap;
use std::task::{Context, Poll};
use std::time::Duration;

#[derive(Default)]
pub(super) struct Waiting {
    pub(super) calls: Option<StepCalls>,
    /// The nodes whose kernels wait. They are few, so all are polled at each turn.
    pub(super) kernels: Vec<(Task, Outputs)>,
    /// `_Recv` nodes that wait on this step's rendezvous. Those that wait for the client sort first.
    local: BTreeMap<(Source, Task), SlotKey>,
    remote: FuturesUnordered<BoxFuture<'static, (Task, Result<TensorOrDead, Status>)>>,
    cancelled: Option<BoxFuture<'static, ()>>,
    timer: Option<(Duration, BoxFuture<'static, ()>)>,
    /// The time since which the step has waited only for its client.
    waiting_for_client_since: Option<Duration>,
}

impl<'a> Executor<'a> {
    pub(super) fn waiting(&mut self) -> &mut Waiting {
        self.waiting.get_or_insert_default()
    }

    pub(super) fn rendezvous(&self) -> &'a Rendezvous {
        self.step.rendezvous.expect("a plan that sends or receives is given a rendezvous")
    }

    /// The edge's rendezvous key in the task's frame and iteration.
    pub(super) fn slot_key(&self, task: Task, send_recv: &SendRecvEdge) -> SlotKey {
        let iteration = &self.iterations[task.iteration];
        SlotKey { frame: self.frames[iteration.frame].id, iteration: iteration.number, ..send_recv.slot.clone() }
    }

    /// Starts a `_Recv` node, and returns its value if that has already been sent.
    pub(super) fn receive(
        &mut self,
        task: Task,
        send_recv: &SendRecvEdge,
        source: Source,
    ) -> Result<Option<TensorOrDead>, Status> {
        let slot = self.slot_key(task, send_recv);
        if let (Source::Peer, Some(peers)) = (source, &self.step.host.options.peers) {
            let key = RendezvousKey { frame: slot.frame, iteration: slot.iteration, ..send_recv.key.clone() };
            let fetch = peers.receive(self.step.id, key).map(move |result| (task, result));
            self.waiting().remote.push(Box::pin(fetch));
            return Ok(None);
        }
        let value = self.rendezvous().receive_for(task, slot.clone())?;
        if value.is_none() {
            self.waiting().local.insert((source, task), slot);
        }
        Ok(value)
    }

    /// Ready once some node can run, or the step is over.
    pub(super) fn poll_events(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Status>> {
        loop {
            self.check_interruptions()?;
            self.poll_receives(context)?;
            self.poll_calls(context)?;
            self.poll_kernels(context)?;
            self.check_size()?;
            if !self.ready.is_empty() || self.units_running == 0 {
                self.waiting().waiting_for_client_since = None;
                return Poll::Ready(Ok(()));
            }
            let give_up = self.check_progress()?;
            let wake_at = self.deadline.into_iter().chain(give_up).min();
            if self.poll_timer_and_cancel(wake_at, context).is_pending() {
                return Poll::Pending;
            }
        }
    }

    /// Finishes the `_Recv` nodes whose tensors came.
    fn poll_receives(&mut self, context: &mut Context<'_>) -> Result<(), Status> {
        let Some(rendezvous) = self.step.rendezvous else { return Ok(()) };
        let mut arrived = Vec::new();
        let inputs_open = rendezvous.arrivals(context.waker(), &mut arrived)?;
        while let Poll::Ready(Some((task, result))) = self.waiting().remote.poll_next_unpin(context) {
            // Another task's error is passed on as it is, as it names its own node.
            arrived.push((task, result?));
        }
        for (task, value) in arrived {
            if let Action::Recv(_, source) = self.instruction(task).action {
                self.waiting().local.remove(&(source, task));
            }
            let held = self.received(task, value).map_err(|status| self.error_at(task, status))?;
            self.finish(task, &mut [held])?;
        }
        if !inputs_open && let Some(((Source::Client, _), slot)) = self.waiting().local.first_key_value() {
            return Err(Status::invalid_argument(format!("input {slot} was not sent, and no node sends it")));
        }
        Ok(())
    }

    pub(super) fn received(&self, task: Task, value: TensorOrDead) -> Result<Option<CountedTensor>, Status> {
        match (&self.instruction(task).action, &value) {
            (Action::Recv(send_recv, _), Some(tensor)) if tensor.dtype() != send_recv.dtype.stored() => {
                let (slot, expected, actual) = (&send_recv.slot, send_recv.dtype, tensor.dtype());
                Err(Status::invalid_argument(format!("{slot} must be {expected}, but what came is {actual}")))
            }
            _ => Ok(value.map(CountedTensor::new)),
        }
    }

    fn poll_calls(&mut self, context: &mut Context<'_>) -> Result<(), Status> {
        while let Some(Poll::Ready(ended)) = self.waiting().calls.as_mut().map(|calls| calls.poll_call(context)) {
            let (task, outcome) = ended?;
            self.trace_call(task, &outcome);
            let added = self.waiting().calls.as_mut().expect("the outcome came from there").add(outcome);
            // A failed call's message reaches the caller unchanged, without the node's name.
            let Some(outputs) = added.inspect_err(|_| self.trace_failure(task))? else { continue };
            self.finish(
                task,
                &mut outputs.into_iter().map(|tensor| Some(CountedTensor::new(tensor))).collect::<Vec<_>>(),
            )?;
        }
        Ok(())
    }

    fn poll_kernels(&mut self, context: &mut Context<'_>) -> Result<(), Status> {
        let mut position = 0;
        while let Some((_, outputs)) = self.waiting().kernels.get_mut(position) {
            let Poll::Ready(outputs) = outputs.poll_unpin(context) else {
                position += 1;
                continue;
            };
            let (task, _) = self.waiting().kernels.remove(position);
            let outputs = outputs.inspect_err(|_| self.trace_failure(task))?;
            self.finish(task, &mut Vec::from_iter(outputs.into_iter().map(|one| Some(CountedTensor::new(one)))))?;
        }
        Ok(())
    }

    /// Fails a step that is deadlocked. For one that waits only for its client, returns the time at which it expires.
    fn check_progress(&mut self) -> Result<Option<Duration>, Status> {
        let host = self.step.host;
        let waiting = self.waiting();
        let has_calls = waiting.calls.as_ref().is_some_and(StepCalls::is_busy);
        if has_calls || !waiting.remote.is_empty() || !waiting.kernels.is_empty() {
            return Ok(None);
        }
        let now = host.dispatcher.clock().now();
        let give_up = waiting.waiting_for_client_since.get_or_insert(now).saturating_add(host.options.step_expiry);
        match waiting.local.first_key_value() {
            Some(((Source::Client, _), _)) if now < give_up => Ok(Some(give_up)),
            Some(((Source::Client, _), slot)) => {
                let message =
                    format!("the step expired: input {slot} was not sent within {:?}", host.options.step_expiry);
                Err(Status::new(Code::DeadlineExceeded, message))
            }
            Some((_, slot)) => Err(Status::invalid_argument(format!(
                "{slot} can never come: the node that sends it cannot run before it is received"
            ))),
            None => Err(Status::invalid_argument("the step can never finish: a loop waits for its own result")),
        }
    }

    /// Ready when `wake_at` has come, or the step is cancelled.
    fn poll_timer_and_cancel(&mut self, wake_at: Option<Duration>, context: &mut Context<'_>) -> Poll<()> {
        let (step, waiting) = (self.step, self.waiting());
        if let Some(cancel) = step.cancel {
            let cancelled = waiting.cancelled.get_or_insert_with(|| Box::pin(cancel.cancelled()));
            if cancelled.poll_unpin(context).is_ready() {
                return Poll::Ready(());
            }
        }
        let Some(time) = wake_at else { return Poll::Pending };
        waiting.timer.take_if(|(set_for, _)| *set_for != time);
        let (_, timer) = waiting.timer.get_or_insert_with(|| (time, step.host.dispatcher.clock().sleep_until(time)));
        timer.poll_unpin(context).map(|()| waiting.timer = None)
    }
}
