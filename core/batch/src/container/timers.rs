//! The wake-up times of all calls, behind the batch's one timer.

use super::{NEVER, Time};
use std::{cmp::Reverse, collections::BinaryHeap};

/// An entry names a call by its slot and, since slots are reused, by its index.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Timer {
    pub(super) at: Time,
    pub(super) index: u64,
    pub(super) slot: usize,
}

/// Most timers never fire, so none is removed by itself: the stale ones are swept together.
#[derive(Default)]
pub(super) struct Timers {
    heap: BinaryHeap<Reverse<Timer>>,
    sweep_above: usize,
}

impl Timers {
    pub(super) fn set(&mut self, timer: Timer, is_live: impl Fn(&Timer) -> bool) {
        if self.heap.len() > self.sweep_above {
            self.heap.retain(|Reverse(timer)| is_live(timer));
            self.sweep_above = 2 * self.heap.len() + 64;
        }
        self.heap.push(Reverse(timer));
    }

    /// The earliest time, which may be that of a stale timer.
    pub(super) fn next(&self) -> Time {
        self.heap.peek().map_or(NEVER, |Reverse(timer)| timer.at)
    }

    pub(super) fn pop_due(&mut self, now: Time) -> Option<Timer> {
        if self.next() > now { None } else { self.heap.pop().map(|Reverse(timer)| timer) }
    }
}
