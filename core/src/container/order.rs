//! Puts outcomes back in input order.

use crate::{Event, Outcome};
use std::collections::VecDeque;

enum Place {
    Awaited,
    Filled(Outcome),
    /// A server stream's outcome is passed on at once: it must not wait behind an endless stream.
    Skipped,
}

/// Has a place for each admitted call, from the first whose outcome has not been passed on.
#[derive(Default)]
pub(super) struct Order {
    first: u64,
    places: VecDeque<Place>,
}

impl Order {
    pub(super) fn admit(&mut self, is_stream: bool) {
        match (is_stream, self.places.is_empty()) {
            (true, true) => self.first += 1,
            (true, false) => self.places.push_back(Place::Skipped),
            (false, _) => self.places.push_back(Place::Awaited),
        }
    }

    /// Keeps an outcome for its turn, and hands back anything that need not wait.
    pub(super) fn hold(&mut self, event: Event) -> Option<Event> {
        let Event::Outcome(outcome) = event else { return Some(event) };
        match outcome.index.checked_sub(self.first).and_then(|offset| self.places.get_mut(offset as usize)) {
            Some(place @ Place::Awaited) => {
                *place = Place::Filled(outcome);
                None
            }
            _ => Some(Event::Outcome(outcome)),
        }
    }

    pub(super) fn pop(&mut self) -> Option<Event> {
        while !matches!(self.places.front()?, Place::Awaited) {
            self.first += 1;
            if let Some(Place::Filled(outcome)) = self.places.pop_front() {
                return Some(Event::Outcome(outcome));
            }
        }
        None
    }

    /// The call whose outcome holds up the others.
    pub(super) fn awaited(&self) -> Option<u64> {
        matches!(self.places.front()?, Place::Awaited).then_some(self.first)
    }
}
