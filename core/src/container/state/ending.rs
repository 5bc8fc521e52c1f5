//! How flights, calls and the batch end.

use super::{Container, Next};
use crate::container::{MILLISECOND, Time};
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
    pub(in crate::container) fn message(&mut self, flight: usize, response: Bytes) {
        self.end_opening(self.flights[flight].slot);
        let flight = &mut self.flights[flight];
        let held = &self.calls[flight.slot];
        let address = held.call.address.replicas()[flight.replica].clone();
        self.budget.unconsumed += response.len();
        self.unconsumed_messages += 1;
        self.events.push_back(Event::Message(StreamMessage {
            index: held.index,
            address,
            seq: flight.messages,
            response,
        }));
        flight.messages += 1;
    }

    pub(in crate::container) fn flight_ended(&mut self, id: usize, result: Result<Reply, Failure>, now: Time) {
        let flight = self.remove_flight(id);
        self.end_opening(flight.slot);
        let held = &mut self.calls[flight.slot];
        held.flights = held.flights.map(|other| other.filter(|&other| other != id));
        held.replica = Some(flight.replica);
        held.sent |= result.as_ref().err().is_none_or(|failure| failure.progress.may_have_run());
        self.lanes.free_seat(held.lane, flight.replica);
        match result {
            Ok(reply) => {
                let lane = self.lanes.edit(held.lane);
                lane.answers += 1;
                lane.throttle.success();
                lane.replicas.mark_up(flight.replica);
                self.budget.saw_reply(reply.message.len());
                self.finish(flight.slot, Ok(reply), now);
            }
            Err(failure) => self.recover(flight.slot, flight.replica, failure, now),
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
            let status = super::rejection(&self.calls[slot].call).unwrap_or_else(|| reason.status());
            self.cut_short(slot, status, now);
        }
    }

    pub(super) fn time_out(&mut self, slot: usize, now: Time) {
        let held = &self.calls[slot];
        let mut connecting = false;
        for flight in held.flights.iter().flatten().map(|&flight| &self.flights[flight]) {
            connecting = flight.stage.get() == Stage::Connecting;
            // A frozen replica never fails a call by itself.
            self.lanes.edit(held.lane).replicas.mark_down(flight.replica, now, &mut self.random);
        }
        let limit = held.deadline.saturating_sub(held.started.unwrap_or(now)).div_ceil(MILLISECOND);
        let message = format!("timed out after {limit} ms{}", if connecting { " while connecting" } else { "" });
        self.cut_short(slot, Status::new(Code::DeadlineExceeded, message), now);
    }

    /// Ends a call for a reason of our own, and keeps what its last attempt said.
    fn cut_short(&mut self, slot: usize, mut status: Status, now: Time) {
        if let Some(last) = self.calls[slot].recovery.as_ref().and_then(|recovery| recovery.last.as_ref()) {
            let message = format!("{}; the last attempt ended with {}", status.message(), last.failure.status);
            status = Status::new(status.code(), message);
        }
        self.finish(slot, Err(Failure::new(status, Progress::Rejected)), now);
    }

    /// The one place where a call gets its outcome and gives up all that it holds.
    pub(super) fn finish(&mut self, slot: usize, result: Result<Reply, Failure>, now: Time) {
        self.free_backoff_seat(slot);
        self.end_opening(slot);
        let mut held = self.calls.remove(slot);
        for id in held.flights.into_iter().flatten() {
            let flight = self.remove_flight(id);
            held.sent |= flight.stage.get() == Stage::Sent;
            self.lanes.free_seat(held.lane, flight.replica);
            self.aborted.push(id);
        }
        if held.next == Next::Queued {
            self.lanes.withdraw(held.lane, (held.index, slot));
        }
        self.lanes.leave(held.lane);
        self.fresh -= usize::from(held.started.is_none());
        self.freed_request_bytes += held.call.request.len();

        let (result, headers, trailers) = match result {
            Ok(reply) => (Ok(reply.message), reply.headers, reply.trailers),
            Err(failure) => (Err(never_ok(failure.status)), failure.headers, failure.trailers),
        };
        let failed = result.is_err();
        self.budget.unconsumed += result.as_ref().map_or(0, Bytes::len);
        let address = match held.replica {
            Some(replica) if held.call.address.is_spread() => held.call.address.replicas()[replica].clone(),
            _ => held.call.address,
        };
        let ran_for = held.started.map_or(0, |started| held.paused_at.unwrap_or(now).saturating_sub(started));
        self.events.push_back(Event::Outcome(Outcome {
            index: held.index,
            address,
            method: held.call.method,
            result,
            sent: held.sent,
            attempts: held.attempts,
            elapsed: Duration::from_nanos(ran_for),
            headers,
            trailers,
        }));

        *(if failed { &mut self.failures } else { &mut self.successes }) += 1;
        if failed && self.options.stop_on_error {
            self.stop(Stop::Error, now);
        }
        self.check_quorum(now);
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

/// A transport or a callback could fail with the code OK, which would read as a success.
fn never_ok(status: Status) -> Status {
    if status.code() == Code::Ok { Status::new(Code::Unknown, status.message()) } else { status }
}
