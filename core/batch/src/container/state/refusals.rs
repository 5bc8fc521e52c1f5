//! Under automatic concurrency, a call that is refused as overload is sent again, until there is no hope for it.
//!
//! Some refusals look like overload and never go away. If one call is at fault, the server goes on taking others, and
//! each such refusal is a *strike* against the call. If the server is at fault, as when a quota for the day is used up,
//! it takes nothing for a long time, and is *given up*: each call then gets one attempt, until the server takes one.

use super::retry::{Failed, Pushback};
use super::{AttemptState, Container, Next};
use crate::container::pace::Stamp;
use crate::container::{MILLISECOND, NEVER, Time, nanos};
use crate::transport::{Failure, Progress};
use crate::{Code, Options, backoff};

/// A call ends after this many strikes.
const MOST_STRIKES: u32 = 8;
/// One that holds up its batch gets no further strikes, since nothing else is sent. It ends once it has had this many
/// strikes, and this many refusals in all.
const FEWEST_STRIKES: u32 = 2;
const MOST_REFUSALS: u32 = 12;
/// The longest that a call waits for other calls to be tried.
const LONGEST_TURN: Time = 3000 * MILLISECOND;
/// How long a server that has never taken a call may refuse everything before it is given up.
const FIRST_PATIENCE: Time = 5000 * MILLISECOND;
/// For one that has, that time is the batch's timeout, but at least this.
const LEAST_PATIENCE: Time = 10_000 * MILLISECOND;
/// A server is not given up, or paused at its own request, for fewer refusals in a row than this.
const FEWEST_IN_A_ROW: u32 = 4;
/// A call ends at once if it is told to wait for longer. A quota for each minute is worth the wait.
const LONGEST_PUSHBACK: Time = 120_000 * MILLISECOND;
/// The most attempts at once at a server that has been given up.
const MOST_WHEN_GIVEN_UP: usize = 64;
/// A failure that no server sent holds the batch up if it takes this long, as a connection that never opens does.
const SLOW_FAILURE: Time = 1000 * MILLISECOND;

/// How gRPC's libraries word their limits on size, after the name of what is too large.
const SIZED_THINGS: [&str; 3] = ["message", "metadata", "header"];
const OVERSIZE_WORDS: [&str; 3] = ["larger than", "too large", "size"];
/// How proxies and model servers that refuse overload as UNAVAILABLE word it.
const OVERLOAD_WORDS: [&str; 9] =
    ["overload", "overflow", "too many", "queue", "rate limit", "rate_limit", "throttl", "quota", "busy"];

/// Whether a failure has the form in which servers and proxies refuse overload.
pub(super) fn is_refusal(failure: &Failure) -> bool {
    let says = |words: &[&str]| {
        let message = failure.status.message().to_ascii_lowercase();
        words.iter().any(|word| message.contains(word))
    };
    match failure.status.code() {
        Code::ResourceExhausted => failure.from_server && !(says(&SIZED_THINGS) && says(&OVERSIZE_WORDS)),
        // Any other UNAVAILABLE may come from a call that has run, so only the retry policy may repeat it.
        Code::Unavailable => failure.is_busy_page || (failure.from_server && says(&OVERLOAD_WORDS)),
        _ => false,
    }
}

/// Whether a server has been taking attempts.
#[derive(Default)]
pub(super) struct Standing {
    last_taken: Option<Time>,
    /// When the latest attempt started that it is known to have taken.
    latest_start_taken: Time,
    /// How many it has refused since it last took one, and since when.
    refused_in_a_row: u32,
    refusing_since: Time,
    /// Once it has been given up, the limit in place of its pace.
    given_up: Option<usize>,
}

impl Standing {
    pub(super) fn last_taken(&self) -> Option<Time> {
        self.last_taken
    }

    pub(super) fn limit_if_given_up(&self) -> Option<usize> {
        self.given_up
    }

    pub(super) fn taken(&mut self, stamp: Stamp, now: Time) {
        self.latest_start_taken = self.latest_start_taken.max(stamp.time);
        (self.last_taken, self.refused_in_a_row, self.given_up) = (Some(now), 0, None);
    }

    fn refused(&mut self, now: Time) {
        if self.refused_in_a_row == 0 {
            self.refusing_since = now;
        }
        self.refused_in_a_row = self.refused_in_a_row.saturating_add(1);
    }
}

/// A call's history of refusals.
#[derive(Default)]
pub(super) struct Refusals {
    count: u32,
    strikes: u32,
    /// The time of the latest.
    last: Time,
    /// While the call waits to be sent again, the time that it has left.
    time_left: Option<Time>,
}

impl Container {
    /// Learns from a failed attempt. Returns whether it was refused as overload, and its call will be sent again.
    pub(super) fn resend_if_refused(&mut self, attempt: &AttemptState, failed: &Failed, now: Time) -> bool {
        let Some(stamp) = attempt.paced.map(|paced| paced.stamp) else { return false };
        let (slot, failure) = (attempt.slot, &failed.failure);
        let state = &self.calls[slot];
        if !is_refusal(failure) || state.has_streamed() {
            let is_timeout = failure.status.code() == Code::DeadlineExceeded;
            if !is_timeout && (failure.from_server || failure.progress == Progress::Committed) {
                self.pace_answer(attempt, now);
            } else if is_timeout || now - stamp.time >= SLOW_FAILURE {
                self.pace_silence(slot, attempt.replica, *attempt.paced, now);
            }
            return false;
        }
        let has_used_requests = state.call.has_live_requests() && failure.progress == Progress::Committed;
        let can_resend = !has_used_requests && state.running == [None; 2] && now < state.deadline.min(self.deadline);
        let wait = self.wait_after_refusal(attempt, stamp, failure, now);
        self.apply_pace(self.calls[slot].queue, attempt.replica, now);
        let Some(wait) = wait.filter(|_| can_resend) else { return false };

        let state = &mut self.calls[slot];
        let recovery = state.recovery.get_or_insert_default();
        let deadline = std::mem::replace(&mut state.deadline, NEVER);
        recovery.refusals.time_left = Some(if deadline == NEVER { NEVER } else { deadline - now });
        (recovery.last, recovery.sibling, state.move_at) = (Some(failed.clone()), None, NEVER);
        self.queues.edit(state.queue).answers += 1;
        self.set_next(slot, if wait > 0 { Next::At(now.saturating_add(wait)) } else { Next::Queued }, now);
        true
    }

    /// An attempt of this call starts. If the call has been waiting since a refusal, its clock runs again.
    pub(super) fn resume_after_refusal(&mut self, slot: usize, now: Time) {
        let state = &mut self.calls[slot];
        if let Some(refusals) = state.recovery.as_mut().map(|recovery| &mut *recovery.refusals)
            && let Some(time_left) = refusals.time_left.take()
        {
            state.started = state.started.map(|started| started + (now - refusals.last));
            state.deadline = now.saturating_add(time_left);
        }
    }

    /// Counts a refusal against the call and the server. Returns how long the call should wait, or `None` if it should end.
    fn wait_after_refusal(
        &mut self,
        attempt: &AttemptState,
        stamp: Stamp,
        failure: &Failure,
        now: Time,
    ) -> Option<Time> {
        let pushback = match Pushback::of(failure) {
            Some(Pushback::After(wait)) => wait,
            Some(Pushback::Never) => NEVER,
            None => 0,
        };
        let (queue, replica) = (self.calls[attempt.slot].queue, attempt.replica);
        let standing = &mut self.server(queue, replica).standing;
        standing.refused(now);
        let latest_start_taken = standing.latest_start_taken;

        let refusals = &mut *self.calls[attempt.slot].recovery.get_or_insert_default().refusals;
        let is_strike = refusals.count > 0 && latest_start_taken > refusals.last;
        refusals.strikes += u32::from(is_strike);
        (refusals.count, refusals.last) = (refusals.count.saturating_add(1), now);
        let Refusals { count, strikes, .. } = *refusals;

        let server = self.server(queue, replica);
        // A call that seems to be at fault says little about the load.
        if strikes < FEWEST_STRIKES && server.standing.given_up.is_none() {
            server.pace.refused(stamp, now);
        }
        let turn = server.pace.time_to_next_answer().saturating_mul((count - 1).into()).min(LONGEST_TURN);
        let is_at_fault = strikes >= MOST_STRIKES || (strikes >= FEWEST_STRIKES && count >= MOST_REFUSALS);
        let is_given_up = self.give_up_if_stalled(queue, replica, pushback, now);
        if is_at_fault || (is_given_up && !self.has_hope_despite(queue, replica, stamp, now)) {
            return None;
        }
        // The pace delays the first resend. Later ones wait, so that other calls show whether the fault is this one's.
        let backoff = count.checked_sub(2).map_or(0, |earlier| backoff::RESEND.delay(earlier, &mut self.random));
        (pushback <= LONGEST_PUSHBACK).then_some(backoff.max(turn).max(pushback))
    }

    /// Returns whether a server that has just refused an attempt has been given up, now or earlier.
    fn give_up_if_stalled(&mut self, queue: usize, replica: usize, pushback: Time, now: Time) -> bool {
        // An attempt that still runs may be what fills the quota.
        let is_idle = self.queues.get(queue).replicas.permits(replica) == 0;
        let timeout = nanos(self.options.timeout.flatten().unwrap_or(Options::UNARY_TIMEOUT));
        let server = self.server(queue, replica);
        let standing = &mut server.standing;
        if standing.given_up.is_none() && is_idle && standing.refused_in_a_row >= FEWEST_IN_A_ROW {
            let patience = if standing.last_taken.is_some() { timeout.max(LEAST_PATIENCE) } else { FIRST_PATIENCE };
            if now - standing.refusing_since >= patience || pushback > LONGEST_PUSHBACK {
                // If it comes back, the search for its pace starts afresh.
                (standing.given_up, server.pace) = (Some(1), Default::default());
            } else {
                server.pace.pause_until(now + pushback);
            }
        }
        standing.given_up.is_some()
    }

    /// Whether a call should be sent again although the replica that refused it has been given up.
    fn has_hope_despite(&mut self, queue: usize, replica: usize, stamp: Stamp, now: Time) -> bool {
        // Refusals come back quickly, so an earlier attempt that still runs may have been taken.
        let may_be_back = self.attempts.iter().any(|(_, other)| {
            (self.calls[other.slot].queue, other.replica) == (queue, replica)
                && other.paced.is_some_and(|other| other.stamp.number < stamp.number)
        });
        if let Some(limit) = &mut self.server(queue, replica).standing.given_up {
            *limit = if may_be_back { *limit / 2 } else { *limit + 1 }.clamp(1, MOST_WHEN_GIVEN_UP);
        }
        let replicas = &mut self.queues.edit(queue).replicas;
        if replicas.count() == 1 {
            return may_be_back;
        }
        replicas.mark_down(replica, now, &mut self.random);
        may_be_back || replicas.has_one_up()
    }
}
