//! What follows a failed attempt: a free resend, a wait, a retry or the call's end.

use super::{Container, Next};
use crate::Code;
use crate::container::{MILLISECOND, Time, backoff, nanos};
use crate::transport::{Failure, Progress};

/// Resends of one call to a server that has taken no attempt meanwhile. gRFC A6 allows one in all,
/// but a server that retires its connections every hundred streams refuses a call many times.
const MOST_FRUITLESS_RESENDS: u32 = 8;

/// A call's history of failures.
#[derive(Default)]
pub(super) struct Recovery {
    pub(super) last: Option<Failed>,
    /// The next attempt repeats one that no server took, and does not count.
    pub(super) resending: bool,
    /// The failure of one copy of a hedged call, while the other runs.
    sibling: Option<Failed>,
    /// The replica at which the call keeps a seat while it backs off, so that a server that fails
    /// calls gets fewer, not more.
    seat: Option<usize>,
    retries: u32,
    backoffs: u32,
    moves: usize,
    fruitless_resends: u32,
    answers_at_last_resend: u64,
}

#[derive(Clone)]
pub(super) struct Failed {
    pub(super) failure: Failure,
    replica: usize,
}

/// The server's word on retrying.
enum Pushback {
    After(Time),
    Never,
}

impl Pushback {
    fn of(failure: &Failure) -> Option<Self> {
        match failure.trailers.get("grpc-retry-pushback-ms") {
            // gRFC A6: a negative or unparsable value means no retry.
            Some(text) => Some(text.parse().map_or(Self::Never, |ms: u64| Self::After(ms.saturating_mul(MILLISECOND)))),
            None => failure.status.retry_delay().map(|delay| Self::After(nanos(delay))),
        }
    }
}

impl Container {
    pub(super) fn recover(&mut self, slot: usize, replica: usize, failure: Failure, now: Time) {
        self.record(self.calls[slot].lane, replica, &failure, now);
        // Also drops a hedge that has not started.
        self.set_next(slot, Next::Never, now);
        let held = &mut self.calls[slot];
        // Servers and proxies report an expired deadline under these codes as well.
        let is_vague =
            matches!(failure.status.code(), Code::Cancelled | Code::Unknown | Code::Internal | Code::Unavailable);
        let recovery = held.recovery.get_or_insert_default();
        let mut failed = Failed { failure, replica };
        if let Some(other) = held.flights.into_iter().flatten().next() {
            held.replica = Some(self.flights[other].replica);
            held.attempts -= u32::from(!failed.failure.progress.may_have_run());
            recovery.last = Some(failed.clone());
            recovery.sibling = Some(failed);
            return;
        }
        if now >= self.deadline && is_vague {
            return self.stop(crate::Stop::Deadline, now);
        }
        if now >= held.deadline && is_vague {
            return self.time_out(slot, now);
        }
        // Of two copies, the one that reached a server has more to say.
        if let Some(sibling) = recovery.sibling.take().filter(|_| !failed.failure.progress.may_have_run()) {
            failed = if sibling.failure.progress.may_have_run() { sibling } else { failed };
        }
        held.replica = Some(failed.replica);

        let resend = self.free_resend(slot, &failed, now);
        let Some(at) = resend.or_else(|| self.retry(slot, &failed, now)) else {
            return self.finish(slot, Err(failed.failure), now);
        };
        let held = &mut self.calls[slot];
        let recovery = held.recovery.get_or_insert_default();
        recovery.resending = resend.is_some();
        if resend.is_none() && at > now {
            recovery.seat = Some(failed.replica);
            self.lanes.take_seat(held.lane, failed.replica);
        }
        recovery.last = Some(failed);
        self.set_next(slot, if at > now { Next::At(at) } else { Next::Queued }, now);
    }

    pub(super) fn free_backoff_seat(&mut self, slot: usize) {
        let held = &mut self.calls[slot];
        if let Some(replica) = held.recovery.as_mut().and_then(|recovery| recovery.seat.take()) {
            self.lanes.free_seat(held.lane, replica);
        }
    }

    /// Updates what is known of the server.
    fn record(&mut self, lane: usize, replica: usize, failure: &Failure, now: Time) {
        let lane = self.lanes.edit(lane);
        let is_unavailable = failure.status.code() == Code::Unavailable;
        if failure.from_server && is_unavailable {
            lane.replicas.mark_refusal(replica, now, &mut self.random);
        } else if failure.from_server {
            lane.replicas.mark_up(replica);
        } else if failure.progress == Progress::NotConnected {
            lane.replicas.mark_unreachable(replica, failure.redial_after.map(nanos), now, &mut self.random);
        } else if is_unavailable && failure.progress.may_have_run() {
            lane.replicas.mark_down(replica, now, &mut self.random);
        }
        lane.answers += u64::from(failure.progress.may_have_run());
    }

    /// Whether a call that `replica` did not take has another to try.
    pub(super) fn can_move(&self, slot: usize, replica: usize, now: Time) -> bool {
        let held = &self.calls[slot];
        held.recovery.as_ref().is_none_or(|recovery| recovery.moves < held.call.address.replicas().len())
            && self.lanes.get(held.lane).replicas.has_other_than(replica, now)
    }

    /// When to repeat an attempt that no server took, outside the retry policy.
    fn free_resend(&mut self, slot: usize, failed: &Failed, now: Time) -> Option<Time> {
        let can_move = self.can_move(slot, failed.replica, now);
        let held = &mut self.calls[slot];
        let recovery = held.recovery.get_or_insert_default();
        let lane = self.lanes.edit(held.lane);
        if failed.failure.progress == Progress::Unprocessed {
            if std::mem::replace(&mut recovery.answers_at_last_resend, lane.answers) != lane.answers {
                recovery.fruitless_resends = 0;
            }
            recovery.fruitless_resends += 1;
            return match recovery.fruitless_resends {
                1 => Some(now),
                resends @ ..=MOST_FRUITLESS_RESENDS => Some(now + backoff::RESEND.delay(resends - 2, &mut self.random)),
                _ => None,
            };
        }
        // A replica with a malformed address is as good as dead, but is never worth waiting for.
        let is_malformed = held.call.address.replicas()[failed.replica].endpoint().is_err();
        let is_unreachable = failed.failure.progress == Progress::NotConnected;
        if failed.failure.progress == Progress::Rejected && is_malformed {
            lane.replicas.mark_unreachable(failed.replica, None, now, &mut self.random);
        } else if !is_unreachable {
            return None;
        }
        if can_move {
            recovery.moves += 1;
            return Some(now);
        }
        recovery.moves = 0;
        let waits = held.call.own().and_then(|own| own.wait_for_ready).unwrap_or(self.options.wait_for_ready);
        (waits && is_unreachable).then(|| lane.replicas.next_probe().max(now + 10 * MILLISECOND))
    }

    /// When to retry, by gRFC A6.
    fn retry(&mut self, slot: usize, failed: &Failed, now: Time) -> Option<Time> {
        let (failure, lane) = (&failed.failure, self.calls[slot].lane);
        if failure.progress == Progress::Rejected {
            return None;
        }
        let (is_listed, pushback) = (self.options.retries_code(failure.status.code()), Pushback::of(failure));
        if is_listed || matches!(pushback, Some(Pushback::Never)) {
            self.lanes.edit(lane).throttle.failure();
        }
        if !is_listed || failure.progress == Progress::Committed || self.is_throttled(lane) {
            return None;
        }
        let recovery = self.calls[slot].recovery.get_or_insert_default();
        if recovery.retries >= self.options.retries {
            return None;
        }
        recovery.retries += 1;
        recovery.fruitless_resends = 0;
        let delay = match pushback {
            Some(Pushback::Never) => return None,
            Some(Pushback::After(delay)) => {
                recovery.backoffs = 0;
                delay
            }
            None => {
                recovery.backoffs += 1;
                backoff::RETRY.delay(recovery.backoffs - 1, &mut self.random)
            }
        };
        // An attempt before the transport dials again would fail without having tried anything.
        let redial = if failure.redial_after.is_some() { self.lanes.get(lane).replicas.next_probe() } else { 0 };
        Some(now.saturating_add(delay).max(redial))
    }
}
