//! The byte budget for replies.
//!
//! A call only starts while the replies that are held or expected leave room. But nobody knows what
//! to expect before a batch's first wave is out, so a transport may also announce a large reply when
//! its prefix comes. That flight is then not polled until there is room, and flow control keeps the
//! rest of the reply at the server.

use super::{Container, Flight, Next};
use crate::container::{MILLISECOND, Mode, NEVER, Time};

/// `fetch` has no flow control to hold a reply back with, and unused code is a download.
const HOLDS_REPLIES: bool = cfg!(not(target_arch = "wasm32"));
/// However large they are, this many replies can arrive at once, so that a slow server does not stop all others.
const LEAST_ARRIVING: usize = 4;
/// The consumer may be waiting for a call of another batch, whose place at the server a held reply has.
const LONGEST_WAIT: Time = 60_000 * MILLISECOND;

#[derive(Default)]
pub(super) struct Budget {
    /// The bytes of the replies and messages that the consumer has yet to take.
    pub(super) unconsumed: usize,
    /// A moving estimate of a reply's size, which rises at once and falls slowly.
    estimate: usize,
    /// The sum of the flights' claims.
    expected: u64,
    /// The sum of the shares of the announced replies that are being read.
    arriving: usize,
    waiting: Vec<Waiting>,
}

/// One flight's part in the budget.
pub(super) struct Claim {
    /// The estimate at its start, so that a first wave that is stuck stops no other call, and then what it announced.
    bytes: usize,
    turn: Turn,
}

#[derive(Clone, Copy)]
enum Turn {
    NotAsked,
    Waiting,
    Arriving { share: usize },
}

#[derive(Clone, Copy)]
struct Waiting {
    flight: usize,
    index: u64,
    /// From then on it is read regardless, since its server has run the call and its clock runs.
    until: Time,
}

impl Budget {
    pub(super) fn claim(&mut self, is_stream: bool) -> Claim {
        let bytes = if is_stream { 0 } else { self.estimate };
        self.expected += bytes as u64;
        Claim { bytes, turn: Turn::NotAsked }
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

    /// Whether a flight that has woken may be polled. If not, [`next_let_in`](Self::next_let_in) gives it later.
    pub(in crate::container) fn may_poll(&mut self, id: usize, now: Time) -> bool {
        // A consumer that gathers keeps every reply, so holding one back would save nothing.
        if !HOLDS_REPLIES || self.mode == Mode::Gather {
            return true;
        }
        let Flight { slot, stage, claim, .. } = &mut self.flights[id];
        let (Turn::NotAsked, Some(size)) = (claim.turn, stage.announced()) else {
            return !matches!(claim.turn, Turn::Waiting);
        };
        self.budget.expected = self.budget.expected - claim.bytes as u64 + size as u64;
        *claim = Claim { bytes: size, turn: Turn::Waiting };
        let held = &self.calls[*slot];
        let wait = (held.deadline.min(self.deadline).saturating_sub(now) / 2).min(LONGEST_WAIT);
        let waiting = Waiting { flight: id, index: held.index, until: now.saturating_add(wait) };
        let is_let_in = self.budget.waiting.is_empty() && self.fits(id);
        if is_let_in {
            self.let_in(id)
        } else {
            self.budget.waiting.push(waiting)
        }
        is_let_in
    }

    /// A flight whose reply has waited and may now be read. The earliest call goes first.
    pub(in crate::container) fn next_let_in(&mut self, now: Time) -> Option<usize> {
        let queue = self.budget.waiting.iter().enumerate().filter(|_| HOLDS_REPLIES);
        let (position, &first) = queue.min_by_key(|(_, waiting)| (now < waiting.until, waiting.index))?;
        let is_due = now >= first.until || self.awaited == Some(first.index);
        (is_due || self.fits(first.flight) || (self.budget.arriving == 0 && self.awaited_needs_a_place())).then(|| {
            self.budget.waiting.swap_remove(position);
            self.let_in(first.flight);
            first.flight
        })
    }

    /// Removes a flight, and its claim.
    pub(super) fn remove_flight(&mut self, id: usize) -> Flight {
        let flight = self.flights.remove(id);
        self.budget.expected -= flight.claim.bytes as u64;
        match flight.claim.turn {
            Turn::Waiting if HOLDS_REPLIES => self.budget.waiting.retain(|waiting| waiting.flight != id),
            Turn::Arriving { share } => self.budget.arriving -= share,
            _ => {}
        }
        flight
    }

    fn share(&self, id: usize) -> usize {
        self.flights[id].claim.bytes.min(self.options.buffer_size / LEAST_ARRIVING).max(1)
    }

    fn fits(&self, id: usize) -> bool {
        self.budget.unconsumed + self.budget.arriving + self.share(id) <= self.options.buffer_size
    }

    fn let_in(&mut self, id: usize) {
        let share = self.share(id);
        self.budget.arriving += share;
        self.flights[id].claim.turn = Turn::Arriving { share };
    }

    /// Whether the call that holds up the consumer is queued, perhaps for a place that a waiting reply has.
    fn awaited_needs_a_place(&self) -> bool {
        let awaited = self.awaited.and_then(|index| self.calls.iter().find(|(_, held)| held.index == index));
        awaited.is_some_and(|(_, held)| held.started.is_none() || held.next == Next::Queued || held.paused_at.is_some())
    }
}
