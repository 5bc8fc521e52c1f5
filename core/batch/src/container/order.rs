//! Puts outcomes back in input order.

use crate::{Address, Call, Event, Outcome};
use std::collections::VecDeque;

/// The calls that have ended, but whose outcomes wait for an earlier call to keep the input's order.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Backlog {
    /// Those that were OK.
    pub succeeded: u64,
    /// Those that were not.
    pub failed: u64,
    /// The address of the call that they wait for, if there are any.
    pub awaited: Option<Address>,
}

enum Position {
    Awaited(Address),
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
    pub(super) fn admit(&mut self, call: &Call) {
        match (call.yields_messages(), self.positions.is_empty()) {
            (true, true) => self.first += 1,
            (true, false) => self.positions.push_back(Position::Skipped),
            (false, _) => self.positions.push_back(Position::Awaited(call.address.clone())),
        }
    }

    /// Keeps an outcome for its turn, and hands back anything that need not wait.
    pub(super) fn hold(&mut self, event: Event) -> Option<Event> {
        let Event::Outcome(outcome) = event else { return Some(event) };
        match outcome.index.checked_sub(self.first).and_then(|offset| self.positions.get_mut(offset as usize)) {
            Some(position @ Position::Awaited(_)) => {
                *position = Position::Filled(outcome);
                None
            }
            _ => Some(Event::Outcome(outcome)),
        }
    }

    pub(super) fn pop(&mut self) -> Option<Event> {
        while !matches!(self.positions.front()?, Position::Awaited(_)) {
            self.first += 1;
            if let Some(Position::Filled(outcome)) = self.positions.pop_front() {
                return Some(Event::Outcome(outcome));
            }
        }
        None
    }

    pub(super) fn backlog(&self) -> Backlog {
        let mut backlog = Backlog::default();
        for position in &self.positions {
            if let Position::Filled(outcome) = position {
                *(if outcome.is_ok() { &mut backlog.succeeded } else { &mut backlog.failed }) += 1;
            }
        }
        if let (Some(Position::Awaited(address)), 1..) = (self.positions.front(), backlog.succeeded + backlog.failed) {
            backlog.awaited = Some(address.clone());
        }
        backlog
    }

    /// The call whose outcome holds up the others.
    pub(super) fn awaited(&self) -> Option<u64> {
        matches!(self.positions.front()?, Position::Awaited(_)).then_some(self.first)
    }
}
