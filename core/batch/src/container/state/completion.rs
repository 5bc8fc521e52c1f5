//! How attempts, calls and the batch end.

use super::retry::Failed;
use super::{AttemptState, CallState, Container, Next, refusals};
use crate::attached::Attached;
use crate::container::attempts::Ending;
use crate::container::{MILLISECOND, Time};
use crate::options::HAS_FLEET;
use crate::transport::{Failure, Progress, Reply, Stage};
use crate::{Code, Event, Outcome, Status, Stop, StreamMessage};
use bytes::Bytes;
use std::time::Duration;

impl Container {
    /// The number of calls in the whole batch is known.
    pub(in crate::container) fn set_total(&mut self, total: Option<u64>, now: Time) {
        self.total = total;
        self.check_quorum(now);
    }

    /// A server stream has delivered a message.
    pub(in crate::container) fn message(
        &mut self,
        attempt: usize,
        response: Bytes,
        value: Option<Attached>,
        now: Time,
    ) {
        let AttemptState { slot, replica, .. } = self.attempts[attempt];
        self.end_opening(slot);
        self.end_admission(attempt);
        if self.is_auto() {
            self.pace_open(attempt, now);
        }
        self.yield_message(slot, replica, response, value, now);
    }

    pub(super) fn yield_message(
        &mut self,
        slot: usize,
        replica: usize,
        response: Bytes,
        value: Option<Attached>,
        now: Time,
    ) {
        let state = &mut self.calls[slot];
        let address = state.call.address.replicas()[replica].clone();
        let (tag, time) = (state.call.tag.clone(), Duration::from_nanos(now));
        let message = StreamMessage { index: state.index, address, seq: state.messages, response, time, tag, value };
        state.messages += 1;
        self.budget.unconsumed += message.size();
        self.unconsumed_messages += 1;
        self.events.push_back(Event::Message(message));
    }

    pub(in crate::container) fn attempt_ended(&mut self, id: usize, ending: Ending, now: Time) {
        let Ending { result, value, next_request } = ending;
        let attempt = self.remove_attempt(id);
        self.end_opening(attempt.slot);
        let state = &mut self.calls[attempt.slot];
        state.running = state.running.map(|other| other.filter(|&other| other != id));
        state.replica = Some(attempt.replica);
        state.sent |= result.as_ref().err().is_none_or(|failure| failure.progress.may_have_run());
        self.queues.free_permit(state.queue, attempt.replica);
        match result {
            Ok(reply) => {
                if self.is_auto() {
                    self.pace_answer(&attempt, now);
                }
                let state = &mut self.calls[attempt.slot];
                let queue = self.queues.edit(state.queue);
                queue.answers += 1;
                queue.throttle.success();
                queue.replicas.mark_up(attempt.replica);
                self.budget.saw_reply(reply.message.len() + Attached::size(&value));
                if state.call.is_paged() {
                    return self.turn_page(attempt.slot, reply, value, next_request, now);
                }
                state.value = value;
                self.finish(attempt.slot, Ok(reply), now);
            }
            Err(failure) => self.recover(&attempt, Failed { failure, replica: attempt.replica, value }, now),
        }
    }

    /// Gives every admitted call its outcome. Nothing starts afterwards.
    pub(in crate::container) fn stop(&mut self, reason: Stop, now: Time) {
        if self.stopped.is_some() {
            return;
        }
        self.stopped = Some(reason);
        let slots: Vec<usize> = self.calls.iter().map(|(slot, _)| slot).collect();
        for slot in slots {
            let status = self.calls[slot].call.rejection().unwrap_or_else(|| reason.status());
            self.cut_short(slot, status, now);
        }
    }

    /// A call's own cancel has been given. If that call has ended, its slot is empty.
    pub(in crate::container) fn cancel_call(&mut self, slot: usize, now: Time) {
        if self.calls.contains(slot) {
            self.cut_short(slot, Status::new(Code::Cancelled, "cancelled locally: the call was stopped"), now);
        }
    }

    pub(super) fn time_out(&mut self, slot: usize, now: Time) {
        if self.is_auto() {
            self.pace_timeout(slot, now);
        }
        let state = &self.calls[slot];
        let mut connecting = false;
        for attempt in state.running.iter().flatten().map(|&attempt| &self.attempts[attempt]) {
            let stage = attempt.stage.get();
            connecting = stage == Stage::Connecting;
            // A timeout is the only sign of a frozen replica.
            if stage != Stage::Preparing {
                self.queues.edit(state.queue).replicas.mark_down(attempt.replica, now, &mut self.random);
            }
        }
        let limit = state.deadline.saturating_sub(state.started.unwrap_or(now)).div_ceil(MILLISECOND);
        let message = format!("timed out after {limit} ms{}", if connecting { " while connecting" } else { "" });
        self.cut_short(slot, Status::new(Code::DeadlineExceeded, message), now);
    }

    /// Ends a call for a reason of our own, and keeps what its last attempt said.
    fn cut_short(&mut self, slot: usize, mut status: Status, now: Time) {
        let polls = self.polls(slot);
        let state = &mut self.calls[slot];
        if let Some(last) = state.recovery.as_mut().and_then(|recovery| recovery.last.take()) {
            state.value = last.value;
            if polls && status.code() == Code::DeadlineExceeded {
                state.replica = Some(last.replica);
                return self.finish(slot, Err(last.failure), now);
            }
            let message = format!("{}; the last attempt ended with {}", status.message(), last.failure.status);
            status = status.with_message(message).with_hint(last.failure.status.hint());
        }
        self.finish(slot, Err(Failure::new(status, Progress::Rejected)), now);
    }

    pub(super) fn abort_attempts(&mut self, slot: usize) {
        for id in std::mem::take(&mut self.calls[slot].running).into_iter().flatten() {
            let attempt = self.remove_attempt(id);
            let state = &mut self.calls[slot];
            state.sent |= attempt.stage.get() == Stage::Sent;
            self.queues.free_permit(state.queue, attempt.replica);
            self.aborted.push(id);
        }
    }

    /// Ends a call, or the part of it that is running.
    pub(super) fn finish(&mut self, slot: usize, result: Result<Reply, Failure>, now: Time) {
        self.free_backoff_permit(slot);
        self.end_opening(slot);
        self.abort_attempts(slot);
        match self.calls[slot].call.own().filter(|_| HAS_FLEET).and_then(|own| own.sequel.clone()) {
            Some(sequel) => self.end_part(slot, sequel, result, now),
            None => self.end_call(slot, result, now),
        }
    }

    /// The one place where a call gets its outcome and gives up all that it holds.
    pub(super) fn end_call(&mut self, slot: usize, result: Result<Reply, Failure>, now: Time) {
        let mut state = self.calls.remove(slot);
        if state.next == Next::Queued {
            self.queues.withdraw(state.queue, (state.index, slot));
        }
        self.queues.leave(state.queue);
        self.fresh -= usize::from(state.started.is_none());
        self.streams -= usize::from(state.call.yields_messages());
        self.freed_request_bytes += state.admitted_size;

        let mut outcome = state.outcome(result, self.is_auto(), now);
        outcome.tag = state.call.tag;
        let failed = !outcome.is_ok();
        self.budget.unconsumed += outcome.size();
        self.events.push_back(Event::Outcome(outcome));

        *(if failed { &mut self.failures } else { &mut self.successes }) += 1;
        if failed && self.options.stop_on_error {
            self.stop(Stop::Error, now);
        }
        self.check_quorum(now);
        self.leave_rollout(state.index, now);
    }

    fn check_quorum(&mut self, now: Time) {
        let Some(quorum) = self.options.quorum else { return };
        if self.successes >= quorum {
            self.stop(Stop::QuorumReached, now);
        } else if self.total.is_some_and(|total| total.saturating_sub(self.failures) < quorum) {
            self.stop(Stop::QuorumLost, now);
        }
    }
}

impl CallState {
    /// Its outcome, without its tag.
    #[inline]
    pub(super) fn outcome(&mut self, result: Result<Reply, Failure>, is_auto: bool, now: Time) -> Outcome {
        let suggests_auto = HAS_FLEET && !is_auto && result.as_ref().is_err_and(refusals::is_refusal);
        let (result, headers, trailers) = match result {
            Ok(reply) => (Ok(reply.message), reply.headers, reply.trailers),
            Err(failure) => (Err(never_ok(failure.status)), failure.headers, failure.trailers),
        };
        let address = match self.replica {
            Some(replica) if self.call.address.is_spread() => self.call.address.replicas()[replica].clone(),
            _ => self.call.address.clone(),
        };
        let mut attempts = self.attempts;
        let mut ran_for = self.started.map_or(0, |started| self.paused_at.unwrap_or(now).saturating_sub(started));
        if let Some(pages) = self.pages.as_ref().filter(|_| HAS_FLEET) {
            attempts = attempts.max(1).saturating_add(pages.further_attempts);
            ran_for += pages.earlier_time;
        }
        Outcome {
            index: self.index,
            address,
            method: self.call.method.clone(),
            result,
            sent: self.sent,
            attempts,
            elapsed: Duration::from_nanos(ran_for),
            headers,
            trailers,
            time: Duration::from_nanos(now),
            tag: None,
            value: self.value.take(),
            suggests_auto,
        }
    }
}

/// A transport or a callback could fail with the code OK, which would read as a success.
fn never_ok(status: Status) -> Status {
    if status.code() == Code::Ok { Status::new(Code::Unknown, status.message()) } else { status }
}
