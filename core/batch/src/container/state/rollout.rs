//! Holds fresh calls back: until their wave, and for good once the batch drains.

use super::Container;
use crate::Stop;
use crate::container::address_queues::QueuedCall;
use crate::container::{NEVER, Time, nanos};
use crate::options::HAS_FLEET;
use std::collections::VecDeque;

pub(super) struct Rollout {
    /// Why no fresh call may start. The batch stops for this reason once the others have ended.
    draining: Option<Stop>,
    /// How many waves have been opened.
    waves: usize,
    /// The index of the first call after the latest wave.
    wave_end: u64,
    /// The unfinished calls of that wave.
    in_wave: usize,
    /// When the next wave may open. It is set once the latest has ended.
    opens_at: Time,
    /// The calls of later waves.
    held: VecDeque<QueuedCall>,
}

impl Rollout {
    pub(super) fn new(has_waves: bool) -> Self {
        let (wave_end, opens_at) = if has_waves { (0, 0) } else { (u64::MAX, NEVER) };
        Self { draining: None, waves: 0, wave_end, in_wave: 0, opens_at, held: VecDeque::new() }
    }

    pub(super) fn is_draining(&self) -> bool {
        HAS_FLEET && self.draining.is_some()
    }

    pub(super) fn next_wake(&self) -> Time {
        if HAS_FLEET && !self.held.is_empty() { self.opens_at } else { NEVER }
    }
}

impl Container {
    /// Puts a fresh call in its address's queue, unless it belongs to a later wave.
    pub(super) fn queue_or_hold(&mut self, (index, slot): QueuedCall) {
        if HAS_FLEET && index >= self.rollout.wave_end {
            return self.rollout.held.push_back((index, slot));
        }
        self.rollout.in_wave += 1;
        self.queues.enqueue(self.calls[slot].queue, (index, slot));
    }

    /// Opens the next wave, if its time has come.
    pub(super) fn open_wave(&mut self, now: Time) {
        while now >= self.rollout.next_wake() && self.stopped.is_none() {
            let Some(fleet) = self.options.fleet() else { return };
            let Some(wave) = fleet.waves.get(self.rollout.waves).or(fleet.waves.last()) else { return };
            let rollout = &mut self.rollout;
            let wave_end = rollout.wave_end.saturating_add(wave.size(self.total.unwrap_or(self.admitted)));
            (rollout.waves, rollout.wave_end, rollout.opens_at) = (rollout.waves + 1, wave_end, NEVER);
            while let Some(&(index, slot)) = self.rollout.held.front().filter(|(index, _)| *index < wave_end) {
                self.rollout.held.pop_front();
                // A call can be cancelled while it is held.
                if self.calls.get(slot).is_some_and(|state| state.index == index) {
                    self.queue_or_hold((index, slot));
                }
            }
            self.note_end_of_wave(now);
        }
    }

    /// Takes note of a call that has got its outcome, and has been counted.
    pub(super) fn leave_rollout(&mut self, index: u64, now: Time) {
        self.rollout.in_wave -= usize::from(index < self.rollout.wave_end);
        let Some(fleet) = self.options.fleet() else { return };
        let is_over_budget = fleet.max_failures().is_some_and(|most| self.failures > most);
        self.note_end_of_wave(now);
        if let Some(reason) = self.rollout.draining.or(is_over_budget.then_some(Stop::TooManyFailures)) {
            self.drain(reason, now);
        }
    }

    /// Starts no fresh call from now on, and stops once only fresh calls are left.
    pub(in crate::container) fn drain(&mut self, reason: Stop, now: Time) {
        let reason = *self.rollout.draining.get_or_insert(reason);
        if self.calls.len() == self.fresh {
            self.stop(reason, now);
        }
    }

    fn note_end_of_wave(&mut self, now: Time) {
        let rollout = &mut self.rollout;
        if rollout.in_wave == 0 && self.admitted >= rollout.wave_end && rollout.opens_at == NEVER {
            let pause = self.options.fleet().map_or(0, |fleet| nanos(fleet.pause));
            rollout.opens_at = now.saturating_add(pause);
        }
    }
}
