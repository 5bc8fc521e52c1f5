//! The byte budget for replies.
//!
//! A call only starts while the replies that are held or expected leave room. But nobody knows what
//! to expect before a batch's first wave is out, so a transport may also announce a large reply when
//! its prefix comes. That attempt is then not polled until there is room, and flow control keeps the
//! rest of the reply at the server. A stream announces each of its large messages in the same way.

use super::{AttemptState, Container, Next};
use crate::container::{Consumer, MILLISECOND, NEVER, Time};
use crate::transport::HOLDS_REPLIES;
use std::collections::VecDeque;

/// However large they are, this many replies can arrive at once, so that a slow server does not stop all others.
const LEAST_ARRIVING: usize = 4;
/// A reply is not held back for longer. It occupies a stream at its server, which a call of another batch may need,
/// and the consumer may be waiting for that call.
const LONGEST_WAIT: Time = 60_000 * MILLISECOND;
/// If the messages that are arriving give the consumer nothing for this long, one more is let in beside them.
const LONGEST_STALL: Time = 5000 * MILLISECOND;

#[derive(Default)]
pub(super) struct Budget {
    /// The bytes of the replies and messages that the consumer has yet to take.
    pub(super) unconsumed: usize,
    /// A moving estimate of a reply's size, which rises at once and falls slowly.
    estimate: usize,
    /// The sum of the attempts' claims.
    expected: u64,
    /// The sum of the shares of the announced replies that are being read.
    arriving: usize,
    /// The unary replies that wait, in the order of their calls.
    waiting: VecDeque<Waiting>,
    /// None of them has waited for too long before this time.
    first_overdue: Time,
    /// The streams whose next message waits, in the order of asking.
    waiting_streams: VecDeque<usize>,
    last_let_in: Time,
}

/// One attempt's part in the budget.
pub(super) struct Claim {
    /// The size that its reply is expected to have: that of recent replies when it started, or what it announced if
    /// that is more. Before any reply has come this is 0, so a server that hangs cannot use up the budget.
    bytes: usize,
    admission: Admission,
}

#[derive(Clone, Copy)]
enum Admission {
    NotAsked,
    Waiting { share: usize },
    Arriving { share: usize },
}

#[derive(Clone, Copy)]
struct Waiting {
    attempt: usize,
    index: u64,
    /// From then on it is read regardless, since its server has run the call and its timeout runs.
    until: Time,
}

impl Budget {
    pub(super) fn claim(&mut self, is_stream: bool) -> Claim {
        let bytes = if is_stream { 0 } else { self.estimate };
        self.expected += bytes as u64;
        Claim { bytes, admission: Admission::NotAsked }
    }

    pub(super) fn saw_reply(&mut self, size: usize) {
        self.estimate = size.max(self.estimate - self.estimate.div_ceil(16));
    }
}

impl Container {
    /// When a reply that waits may be let in although there is no room.
    pub(super) fn budget_wake(&self) -> Time {
        let Budget { waiting, first_overdue, waiting_streams, last_let_in, .. } = &self.budget;
        let reply = if HOLDS_REPLIES && !waiting.is_empty() { *first_overdue } else { NEVER };
        let is_stalled = HOLDS_REPLIES && !waiting_streams.is_empty() && self.unconsumed_messages == 0;
        if is_stalled { reply.min(last_let_in.saturating_add(LONGEST_STALL)) } else { reply }
    }

    /// Whether a call waits to start, or a reply to be read, until the consumer makes room.
    pub(in crate::container) fn needs_room(&self) -> bool {
        !self.budget.waiting.is_empty()
            || !self.budget.waiting_streams.is_empty()
            || !self.due_pages.is_empty()
            || (self.has_fresh_calls() && self.is_over_budget())
    }

    /// Whether replies, held and expected, fill the budget.
    pub(super) fn is_over_budget(&self) -> bool {
        self.budget.unconsumed as u64 + self.budget.expected >= self.options.buffer_size as u64
    }

    /// Whether an attempt that has woken may be polled. If not, [`next_let_in`](Self::next_let_in) gives it later.
    pub(in crate::container) fn may_poll(&mut self, id: usize, now: Time) -> bool {
        // A consumer that gathers keeps every reply, so holding one back would save nothing.
        if !HOLDS_REPLIES || self.consumer == Consumer::Gathers {
            return true;
        }
        let AttemptState { slot, stage, claim, .. } = &mut self.attempts[id];
        let size = match claim.admission {
            Admission::NotAsked => stage.take_announced(),
            Admission::Waiting { .. } => return false,
            Admission::Arriving { .. } => None,
        };
        let Some(size) = size else { return true };
        let share = size.min(self.options.buffer_size / LEAST_ARRIVING).max(1);
        claim.admission = Admission::Waiting { share };
        let state = &self.calls[*slot];
        let is_stream = state.call.is_server_stream();
        if !is_stream {
            self.budget.expected += size.saturating_sub(claim.bytes) as u64;
            claim.bytes = claim.bytes.max(size);
        }
        let is_first = if is_stream { self.budget.waiting_streams.is_empty() } else { self.budget.waiting.is_empty() };
        if is_first && self.fits(id) {
            self.let_in(id, now);
            return true;
        }
        if is_stream {
            self.budget.waiting_streams.push_back(id);
        } else {
            let wait = (state.deadline.min(self.deadline).saturating_sub(now) / 2).min(LONGEST_WAIT);
            let until = now.saturating_add(wait);
            self.budget.first_overdue = if is_first { until } else { until.min(self.budget.first_overdue) };
            let position = self.budget.waiting.partition_point(|waiting| waiting.index < state.index);
            self.budget.waiting.insert(position, Waiting { attempt: id, index: state.index, until });
        }
        false
    }

    /// An attempt whose reply has waited and may now be read.
    pub(in crate::container) fn next_let_in(&mut self, now: Time) -> Option<usize> {
        if !HOLDS_REPLIES {
            return None;
        }
        let id = self.next_overdue(now).or_else(|| self.next_reply()).or_else(|| self.next_message(now))?;
        self.let_in(id, now);
        Some(id)
    }

    fn next_overdue(&mut self, now: Time) -> Option<usize> {
        let Budget { waiting, first_overdue, .. } = &mut self.budget;
        if now < *first_overdue {
            return None;
        }
        let overdue = waiting.iter().position(|waiting| now >= waiting.until);
        if overdue.is_none() {
            *first_overdue = waiting.iter().map(|waiting| waiting.until).min().unwrap_or(NEVER);
        }
        waiting.remove(overdue?).map(|waiting| waiting.attempt)
    }

    /// The earliest call goes first.
    fn next_reply(&mut self) -> Option<usize> {
        let first = self.budget.waiting.front()?;
        let may_go = self.awaited == Some(first.index)
            || self.fits(first.attempt)
            || (self.budget.arriving == 0 && self.awaited_needs_a_permit());
        if may_go { self.budget.waiting.pop_front().map(|waiting| waiting.attempt) } else { None }
    }

    /// A stream waits for as long as the consumer has messages to take, so that a stalled consumer bounds memory.
    fn next_message(&mut self, now: Time) -> Option<usize> {
        let first = *self.budget.waiting_streams.front()?;
        let is_stalled = self.budget.arriving == 0 || now >= self.budget.last_let_in.saturating_add(LONGEST_STALL);
        let may_go = self.fits(first) || (self.unconsumed_messages == 0 && is_stalled);
        if may_go { self.budget.waiting_streams.pop_front() } else { None }
    }

    /// Removes an attempt, and its claim.
    pub(super) fn remove_attempt(&mut self, id: usize) -> AttemptState {
        self.end_admission(id);
        let attempt = self.attempts.remove(id);
        self.budget.expected -= attempt.claim.bytes as u64;
        attempt
    }

    /// The reply or the message that the attempt announced has come, or never will.
    #[inline]
    pub(super) fn end_admission(&mut self, id: usize) {
        if !HOLDS_REPLIES {
            return;
        }
        let Budget { waiting, waiting_streams, arriving, .. } = &mut self.budget;
        match std::mem::replace(&mut self.attempts[id].claim.admission, Admission::NotAsked) {
            Admission::NotAsked => {}
            Admission::Arriving { share } => *arriving -= share,
            Admission::Waiting { .. } => match waiting.iter().position(|waiting| waiting.attempt == id) {
                Some(position) => _ = waiting.remove(position),
                None => waiting_streams.retain(|&waiting| waiting != id),
            },
        }
    }

    fn share(&self, id: usize) -> usize {
        match self.attempts[id].claim.admission {
            Admission::Waiting { share } | Admission::Arriving { share } => share,
            Admission::NotAsked => 0,
        }
    }

    fn fits(&self, id: usize) -> bool {
        self.budget.unconsumed + self.budget.arriving + self.share(id) <= self.options.buffer_size
    }

    fn let_in(&mut self, id: usize, now: Time) {
        let share = self.share(id);
        self.budget.arriving += share;
        self.budget.last_let_in = now;
        self.attempts[id].claim.admission = Admission::Arriving { share };
    }

    /// Whether the call that holds up the consumer is queued, perhaps for a permit that a waiting reply holds.
    fn awaited_needs_a_permit(&self) -> bool {
        let awaited = self.awaited.and_then(|index| self.calls.iter().find(|(_, state)| state.index == index));
        awaited.is_some_and(|(_, state)| {
            state.started.is_none() || state.next == Next::Queued || state.paused_at.is_some()
        })
    }
}
