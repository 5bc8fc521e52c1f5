//! What follows a failed attempt: a free resend, a wait, a retry, a poll or the call's end.

use super::refusals::Refusals;
use super::{AttemptState, Container, Next};
use crate::attached::Attached;
use crate::container::{MILLISECOND, Time, nanos};
use crate::options::FleetOnly;
use crate::transport::{Failure, Progress};
use crate::{Code, Hint, backoff, token};
use std::time::Duration;

/// How often a call is resent in a row to a server that takes no attempt at all meanwhile. gRFC A6 allows one resend,
/// but a server that closes its connections every hundred streams may refuse the same call many times.
const MOST_FRUITLESS_RESENDS: u32 = 8;

/// How many replicas that are due a probe one call moves to. Trying very many dead replicas takes longer than their
/// backoff, so without a bound each call would go round them all.
const MOST_PROBES: u8 = 8;

/// A call's history of failures.
#[derive(Default)]
pub(super) struct Recovery {
    pub(super) last: Option<Failed>,
    /// The next attempt repeats one that no server took, and does not count.
    pub(super) resending: bool,
    /// The failure of one copy of a hedged call, while the other runs.
    pub(super) sibling: Option<Failed>,
    /// The replica at which the call keeps a permit while it backs off, so that a server that fails
    /// calls gets fewer, not more.
    permit: Option<usize>,
    pub(super) refusals: FleetOnly<Refusals>,
    has_tried_new_token: bool,
    retries: u32,
    backoffs: u32,
    moves: usize,
    probes: u8,
    fruitless_resends: u32,
    answers_at_last_resend: u64,
}

#[derive(Clone)]
pub(super) struct Failed {
    pub(super) failure: Failure,
    pub(super) replica: usize,
    /// What the call's check made of the reply that it rejected.
    pub(super) value: Option<Attached>,
}

/// The server's word on retrying.
pub(super) enum Pushback {
    After(Time),
    Never,
}

impl Pushback {
    pub(super) fn of(failure: &Failure) -> Option<Self> {
        match failure.trailers.get("grpc-retry-pushback-ms") {
            // gRFC A6: a negative or unparsable value means no retry.
            Some(text) => Some(text.parse().map_or(Self::Never, |ms: u64| Self::After(ms.saturating_mul(MILLISECOND)))),
            None => failure.status.retry_delay().map(|delay| Self::After(nanos(delay))),
        }
    }
}

impl Container {
    pub(super) fn recover(&mut self, attempt: &AttemptState, mut failed: Failed, now: Time) {
        if self.is_auto() && self.resend_if_refused(attempt, &failed, now) {
            return;
        }
        let slot = attempt.slot;
        let may_try_new_token = self.discard_refused_token(attempt, &failed.failure);
        self.record(self.calls[slot].queue, failed.replica, &failed.failure, now);
        // Also drops a hedge that has not started.
        self.set_next(slot, Next::Never, now);
        let is_vague = match failed.failure.status.code() {
            // Servers and proxies report an expired deadline under these codes as well.
            Code::Cancelled | Code::Unknown | Code::Internal | Code::Unavailable => true,
            // The answer before it says more.
            Code::DeadlineExceeded => self.polls(slot),
            _ => false,
        };
        let state = &mut self.calls[slot];
        let recovery = state.recovery.get_or_insert_default();
        if let Some(other) = state.running.into_iter().flatten().next() {
            state.replica = Some(self.attempts[other].replica);
            state.attempts -= u32::from(!failed.failure.progress.may_have_run());
            recovery.last = Some(failed.clone());
            recovery.sibling = Some(failed);
            return;
        }
        if now >= self.deadline && is_vague {
            return self.stop(crate::Stop::Deadline, now);
        }
        if now >= state.deadline && is_vague {
            return self.time_out(slot, now);
        }
        // Of two copies, the one that reached a server has more to say.
        if let Some(sibling) = recovery.sibling.take().filter(|_| !failed.failure.progress.may_have_run()) {
            failed = if sibling.failure.progress.may_have_run() { sibling } else { failed };
        }
        state.replica = Some(failed.replica);

        let resend = self.free_resend(slot, &failed, now);
        let retry = match resend {
            _ if may_try_new_token => Some(now),
            None => self.retry(slot, &mut failed, now),
            Some(_) => None,
        };
        let Some(at) = retry.or(resend).or_else(|| self.next_poll(slot, &failed, now)) else {
            self.calls[slot].value = failed.value;
            return self.finish(slot, Err(failed.failure), now);
        };
        let state = &mut self.calls[slot];
        let recovery = state.recovery.get_or_insert_default();
        recovery.resending = resend.is_some();
        recovery.has_tried_new_token |= may_try_new_token;
        if retry.is_some() && at > now {
            recovery.permit = Some(failed.replica);
            self.queues.take_permit(state.queue, failed.replica);
        }
        recovery.last = Some(failed);
        self.set_next(slot, if at > now { Next::At(at) } else { Next::Queued }, now);
    }

    /// Discards the token if a server has refused it, and returns whether the call may be sent again with the next.
    fn discard_refused_token(&self, attempt: &AttemptState, failure: &Failure) -> bool {
        let (state, Some(token)) = (&self.calls[attempt.slot], &self.options.token) else { return false };
        if failure.status.code() != Code::Unauthenticated
            || !failure.progress.may_have_run()
            || state.recovery.as_ref().is_some_and(|recovery| recovery.has_tried_new_token)
            || state.call.own().is_some_and(|own| own.metadata.get(token::HEADER).is_some())
        {
            return false;
        }
        token.discard(attempt.token_version);
        // Some servers send their headers before any status, so only a stream's messages commit the call here.
        !(state.has_streamed() || (state.call.has_live_requests() && failure.progress == Progress::Committed))
    }

    pub(super) fn free_backoff_permit(&mut self, slot: usize) {
        let state = &mut self.calls[slot];
        if let Some(replica) = state.recovery.as_mut().and_then(|recovery| recovery.permit.take()) {
            self.queues.free_permit(state.queue, replica);
        }
    }

    /// Updates what is known of the server.
    fn record(&mut self, queue: usize, replica: usize, failure: &Failure, now: Time) {
        let queue = self.queues.edit(queue);
        let is_unavailable = failure.status.code() == Code::Unavailable;
        if failure.from_server && is_unavailable {
            queue.replicas.mark_refusal(replica, now, &mut self.random);
        } else if failure.from_server {
            queue.replicas.mark_up(replica);
        } else if failure.progress == Progress::NotConnected {
            let longest = self.options.fleet().and_then(|fleet| fleet.longest_redial_wait).unwrap_or(Duration::MAX);
            queue.replicas.mark_unreachable(
                replica,
                failure.redial_after.map(|wait| nanos(wait.min(longest))),
                now,
                &mut self.random,
            );
        } else if is_unavailable && failure.progress.may_have_run() {
            queue.replicas.mark_down(replica, now, &mut self.random);
        }
        queue.answers += u64::from(failure.progress.may_have_run());
    }

    /// Whether a call that `replica` did not take has another to try.
    pub(super) fn can_move(&self, slot: usize, replica: usize, now: Time) -> bool {
        let state = &self.calls[slot];
        let (moves, probes) = state.recovery.as_ref().map_or((0, 0), |recovery| (recovery.moves, recovery.probes));
        let replicas = &self.queues.get(state.queue).replicas;
        moves < state.call.address.replicas().len()
            && replicas.has_other_than(replica, now)
            && (probes < MOST_PROBES || !replicas.are_all_unreachable())
    }

    /// When to repeat an attempt that no server took, outside the retry policy.
    fn free_resend(&mut self, slot: usize, failed: &Failed, now: Time) -> Option<Time> {
        let can_move = self.can_move(slot, failed.replica, now);
        let state = &mut self.calls[slot];
        let recovery = state.recovery.get_or_insert_default();
        let queue = self.queues.edit(state.queue);
        if failed.failure.progress == Progress::Unprocessed {
            if std::mem::replace(&mut recovery.answers_at_last_resend, queue.answers) != queue.answers {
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
        let is_malformed = state.call.address.replicas()[failed.replica].endpoint().is_err();
        let is_unreachable = failed.failure.progress == Progress::NotConnected;
        if failed.failure.progress == Progress::Rejected && is_malformed {
            queue.replicas.mark_unreachable(failed.replica, None, now, &mut self.random);
        } else if !is_unreachable {
            return None;
        }
        if can_move {
            recovery.moves += 1;
            recovery.probes = recovery.probes.saturating_add(queue.replicas.are_all_unreachable().into());
            return Some(now);
        }
        (recovery.moves, recovery.probes) = (0, 0);
        let waits = state.call.own().and_then(|own| own.wait_for_ready).unwrap_or(self.options.wait_for_ready);
        (waits && is_unreachable).then(|| queue.replicas.next_probe().max(now + 10 * MILLISECOND))
    }

    /// Whether the call is made again for as long as it fails.
    pub(super) fn polls(&self, slot: usize) -> bool {
        let state = &self.calls[slot];
        self.options.fleet().is_some_and(|fleet| fleet.poll.is_some())
            && !state.call.has_live_requests()
            && !state.has_streamed()
    }

    /// When to make a failed call again. It holds no permit meanwhile, and gets its retries anew.
    fn next_poll(&mut self, slot: usize, failed: &Failed, now: Time) -> Option<Time> {
        let interval = self.options.fleet()?.poll?;
        if !self.polls(slot) || failed.failure.progress == Progress::Rejected {
            return None;
        }
        self.calls[slot].recovery = None;
        Some(now.saturating_add(nanos(interval)))
    }

    /// When to retry, by gRFC A6.
    fn retry(&mut self, slot: usize, failed: &mut Failed, now: Time) -> Option<Time> {
        let (failure, queue) = (&mut failed.failure, self.calls[slot].queue);
        if failure.progress == Progress::Rejected {
            return None;
        }
        let (is_listed, pushback) = (self.options.retries_code(failure.status.code()), Pushback::of(failure));
        if is_listed || matches!(pushback, Some(Pushback::Never)) {
            self.queues.edit(queue).throttle.failure();
        }
        if !is_listed || failure.progress == Progress::Committed {
            return None;
        }
        let is_throttled = self.is_throttled(queue);
        let recovery = self.calls[slot].recovery.get_or_insert_default();
        if recovery.retries >= self.options.retries {
            return None;
        }
        if is_throttled {
            // A hint about the failure's own cause is of more use.
            failure.status = failure.status.clone().with_hint(failure.status.hint().or(Some(Hint::RetriesThrottled)));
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
        let redial = if failure.redial_after.is_some() { self.queues.get(queue).replicas.next_probe() } else { 0 };
        Some(now.saturating_add(delay).max(redial))
    }
}
