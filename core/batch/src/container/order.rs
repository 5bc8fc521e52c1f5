//! Puts outcomes back in input order.

use crate::{Event, Outcome};
use std::collections::VecDeque;

enum Position {
    Awaited,
    Filled(Outcome),
    /// A server stream's outcome is passed on at once: it must not wait behind an endless stream.
    Skipped,
}

/// Has a position for each admitted call, from the first whose outcome has not been passed on.
#[derive(Default)]
pub(super) struct Order {
    first: u64,
    positions: VecDeque<Position>,
}

impl Order {
    pub(super) fn admit(&mut self, is_stream: bool) {
        match (is_stream, self.positions.is_empty()) {
            (true, true) => self.first += 1,
            (true, false) => self.positions.push_back(Position::Skipped),
            (false, _) => self.positions.push_back(Position::Awaited),
        }
    }

    /// Keeps an outcome for its turn, and hands back anything that need not wait.
    pub(super) fn hold(&mut self, event: Event) -> Option<Event> {
        let Event::Outcome(outcome) = event else { return Some(event) };
        match outcome.index.checked_sub(self.first).and_then(|offset| self.positions.get_mut(offset as usize)) {
            Some(position @ Position::Awaited) => {
                *position = Position::Filled(outcome);
                None
            }
            _ => Some(Event::Outcome(outcome)),
        }
    }

    pub(super) fn pop(&mut self) -> Option<Event> {
        while !matches!(self.positions.front()?, Position::Awaited) {
            self.first += 1;
            if let Some(Position::Filled(outcome)) = self.positions.pop_front() {
                return Some(Event::Outcome(outcome));
            }
        }
        None
    }

    /// The call whose outcome holds up the others.
    pub(super) fn awaited(&self) -> Option<u64> {
        matches!(self.positions.front()?, Position::Awaited).then_some(self.first)
    }
}
