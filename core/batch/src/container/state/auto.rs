//! Automatic concurrency: tells each server's [`Pace`] what becomes of its attempts, and applies the limit that it gives.

use super::refusals::Standing;
use super::{AttemptState, Container};
use crate::container::pace::{Allowance, Bounds, Pace, Stamp};
use crate::container::{NEVER, Time};
use crate::options::HAS_FLEET;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// The most attempts at once at a server that answers none, which is the usual concurrency.
const MOST_UNANSWERED: usize = 256;
/// A server that used to answer counts as frozen once it has been silent for this many timeouts. Until then it may be
/// working through its queue.
const SILENT_TIMEOUTS: u64 = 3;

/// When each server's limit will rise by itself, with its queue and its replica.
pub(super) type DueTimes = BinaryHeap<Reverse<(Time, usize, usize)>>;

/// What is known of one replica.
#[derive(Default)]
pub(in crate::container) struct Server {
    pub(super) pace: Pace,
    pub(super) standing: Standing,
    /// The time of its latest entry in [`DueTimes`].
    due: Time,
}

/// What the pace needs to know of a running attempt.
#[derive(Clone, Copy)]
pub(super) struct Paced {
    pub(super) stamp: Stamp,
    /// Whether it is a stream that the server is known to have taken.
    is_open: bool,
}

impl Container {
    pub(super) fn is_auto(&self) -> bool {
        self.options.fleet().is_some_and(|fleet| fleet.auto_concurrency)
    }

    pub(super) fn server(&mut self, queue: usize, replica: usize) -> &mut Server {
        let queue = self.queues.edit(queue);
        queue.servers.resize_with(queue.replicas.count(), Server::default);
        &mut queue.servers[replica]
    }

    /// Gives a replica the limit that its pace allows now.
    pub(super) fn apply_pace(&mut self, queue: usize, replica: usize, now: Time) {
        let server = self.server(queue, replica);
        let Allowance { limit, until } = match server.standing.limit_if_given_up() {
            Some(limit) => Allowance { limit, until: NEVER },
            None => server.pace.allowance(now),
        };
        if until != NEVER && (server.due <= now || until < server.due) {
            server.due = until;
            self.due_times.push(Reverse((until, queue, replica)));
        }
        self.queues.edit(queue).replicas.set_limit(replica, limit);
    }

    /// When `advance_paces` will next have something to do.
    pub(super) fn pace_wake(&self) -> Time {
        if HAS_FLEET && let Some(Reverse((time, ..))) = self.due_times.peek() { *time } else { NEVER }
    }

    /// Raises the limits that are due to rise.
    pub(super) fn advance_paces(&mut self, now: Time) {
        while self.pace_wake() <= now
            && let Some(Reverse((_, queue, replica))) = self.due_times.pop()
        {
            // A queue without calls may have been dropped meanwhile.
            if self.queues.has_server(queue, replica) {
                self.apply_pace(queue, replica, now);
            }
        }
    }

    /// An attempt has taken its permit.
    pub(super) fn pace_start(&mut self, id: usize, now: Time) {
        let AttemptState { slot, replica, .. } = self.attempts[id];
        self.resume_after_refusal(slot, now);
        let (queue, is_live) = (self.calls[slot].queue, self.calls[slot].call.has_live_requests());
        let running = self.queues.get(queue).replicas.permits(replica);
        let pace = &mut self.server(queue, replica).pace;
        let stamp = pace.start(running, now);
        if is_live {
            // Calls that share live requests must all run at once.
            pace.widen(stamp, usize::MAX);
        }
        *self.attempts[id].paced = Some(Paced { stamp, is_open: false });
        self.apply_pace(queue, replica, now);
    }

    /// A stream has delivered a message, or has gone unrefused for long enough.
    pub(super) fn pace_open(&mut self, id: usize, now: Time) {
        let AttemptState { slot, replica, .. } = self.attempts[id];
        let Some(paced) = self.attempts[id].paced.as_mut().filter(|paced| !paced.is_open) else { return };
        paced.is_open = true;
        let (stamp, queue, most) = (paced.stamp, self.calls[slot].queue, self.options.concurrency);
        let server = self.server(queue, replica);
        server.standing.taken(stamp, now);
        server.pace.opened(stamp, most);
        self.apply_pace(queue, replica, now);
    }

    /// A server has answered an attempt with anything but a refusal.
    pub(super) fn pace_answer(&mut self, attempt: &AttemptState, now: Time) {
        let Some(Paced { stamp, is_open }) = *attempt.paced else { return };
        let (bounds, queue) = (self.bounds(attempt.slot), self.calls[attempt.slot].queue);
        let server = self.server(queue, attempt.replica);
        server.standing.taken(stamp, now);
        if is_open {
            server.pace.closed(stamp, now);
        } else {
            server.pace.answered(stamp, bounds, now);
        }
        self.apply_pace(queue, attempt.replica, now);
    }

    /// A call has timed out with its attempts still running.
    pub(super) fn pace_timeout(&mut self, slot: usize, now: Time) {
        for id in self.calls[slot].running.into_iter().flatten() {
            self.pace_silence(slot, self.attempts[id].replica, *self.attempts[id].paced, now);
        }
    }

    /// An attempt has waited in vain for an answer.
    pub(super) fn pace_silence(&mut self, slot: usize, replica: usize, paced: Option<Paced>, now: Time) {
        let Some(Paced { stamp, is_open: false }) = paced else { return };
        let (bounds, queue) = (self.bounds(slot), self.calls[slot].queue);
        let server = self.server(queue, replica);
        match server.standing.last_taken() {
            // The server has answered others meanwhile, and their latency says more about its queue.
            Some(time) if time > stamp.time => return,
            Some(time) if (now - time) / SILENT_TIMEOUTS < now - stamp.time => {
                server.pace.timed_out(stamp, bounds, now)
            }
            _ => server.pace.unanswered(stamp, MOST_UNANSWERED),
        }
        self.apply_pace(queue, replica, now);
    }

    fn bounds(&self, slot: usize) -> Bounds {
        let state = &self.calls[slot];
        Bounds {
            timeout: state.deadline.saturating_sub(state.started.unwrap_or(0)),
            calls: self.total.unwrap_or(self.admitted),
            most: self.options.concurrency.min(self.options.per_address),
        }
    }
}
