//! The byte budget for replies.
//!
//! A call only starts while the replies that are held or expected leave room. But nobody knows what
//! to expect before a batch's first wave is out, so a transport may also announce a large reply when
//! its prefix comes. That attempt is then not polled until there is room, and flow control keeps the
//! rest of the reply at the server.

use super::{AttemptState, Container, Next};
use crate::container::{Consumer, MILLISECOND, NEVER, Time};

/// `fetch` has no flow control to hold a reply back with, so the WebAssembly build leaves that code out.
const HOLDS_REPLIES: bool = cfg!(not(target_arch = "wasm32"));
/// However large they are, this many replies can arrive at once, so that a slow server does not stop all others.
const LEAST_ARRIVING: usize = 4;
/// A reply is not held back for longer. It occupies a stream at its server, which a call of another batch may need,
/// and the consumer may be waiting for that call.
const LONGEST_WAIT: Time = 60_000 * MILLISECOND;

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
    waiting: Vec<Waiting>,
}

/// One attempt's part in the budget.
pub(super) struct Claim {
    /// The size that its reply announced or, until then, the estimate when it started. The first attempts claim
    /// nothing, so they stop no other call if their server hangs.
    bytes: usize,
    admission: Admission,
}

#[derive(Clone, Copy)]
enum Admission {
    NotAsked,
    Waiting,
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

    /// When the first waiting reply is let in, whether or not there is room.
    pub(super) fn next_wake(&self) -> Time {
        self.waiting.iter().filter(|_| HOLDS_REPLIES).map(|waiting| waiting.until).min().unwrap_or(NEVER)
    }
}

impl Container {
    /// Whether a call waits to start, or a reply to be read, until the consumer makes room.
    pub(in crate::container) fn needs_room(&self) -> bool {
        !self.budget.waiting.is_empty() || (self.has_fresh_calls() && self.is_over_budget())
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
        let (Admission::NotAsked, Some(size)) = (claim.admission, stage.announced()) else {
            return !matches!(claim.admission, Admission::Waiting);
        };
        self.budget.expected = self.budget.expected - claim.bytes as u64 + size as u64;
        *claim = Claim { bytes: size, admission: Admission::Waiting };
        let state = &self.calls[*slot];
        let wait = (state.deadline.min(self.deadline).saturating_sub(now) / 2).min(LONGEST_WAIT);
        let waiting = Waiting { attempt: id, index: state.index, until: now.saturating_add(wait) };
        let is_let_in = self.budget.waiting.is_empty() && self.fits(id);
        if is_let_in {
            self.let_in(id)
        } else {
            self.budget.waiting.push(waiting)
        }
        is_let_in
    }

    /// An attempt whose reply has waited and may now be read. The earliest call goes first.
    pub(in crate::container) fn next_let_in(&mut self, now: Time) -> Option<usize> {
        let queue = self.budget.waiting.iter().enumerate().filter(|_| HOLDS_REPLIES);
        let (position, &first) = queue.min_by_key(|(_, waiting)| (now < waiting.until, waiting.index))?;
        let is_due = now >= first.until || self.awaited == Some(first.index);
        (is_due || self.fits(first.attempt) || (self.budget.arriving == 0 && self.awaited_needs_a_permit())).then(
            || {
                self.budget.waiting.swap_remove(position);
                self.let_in(first.attempt);
                first.attempt
            },
        )
    }

    /// Removes an attempt, and its claim.
    pub(super) fn remove_attempt(&mut self, id: usize) -> AttemptState {
        let attempt = self.attempts.remove(id);
        self.budget.expected -= attempt.claim.bytes as u64;
        match attempt.claim.admission {
            Admission::Waiting if HOLDS_REPLIES => self.budget.waiting.retain(|waiting| waiting.attempt != id),
            Admission::Arriving { share } => self.budget.arriving -= share,
            _ => {}
        }
        attempt
    }

    fn share(&self, id: usize) -> usize {
        self.attempts[id].claim.bytes.min(self.options.buffer_size / LEAST_ARRIVING).max(1)
    }

    fn fits(&self, id: usize) -> bool {
        self.budget.unconsumed + self.budget.arriving + self.share(id) <= self.options.buffer_size
    }

    fn let_in(&mut self, id: usize) {
        let share = self.share(id);
        self.budget.arriving += share;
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
