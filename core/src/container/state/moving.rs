//! Takes a spread call away from a replica that neither connects nor refuses, such as a machine without power.

use super::Container;
use crate::container::{MILLISECOND, NEVER, Time};
use crate::transport::{Failure, Progress, Stage};
use crate::{Code, Status};

const MOST_PATIENCE: Time = 1000 * MILLISECOND;

impl Container {
    /// Gives a connection half of the time that the call has left, and leaves the rest for another replica.
    pub(super) fn wait_for_connection(&mut self, slot: usize, now: Time) {
        let held = &mut self.calls[slot];
        if held.move_at == NEVER && held.call.address.replicas().len() > 1 {
            held.move_at = now + (held.deadline.saturating_sub(now) / 2).clamp(10 * MILLISECOND, MOST_PATIENCE);
            self.reschedule(slot, now);
        }
    }

    /// That wait is over. A call that has nowhere else to go waits again.
    pub(super) fn stop_waiting(&mut self, slot: usize, now: Time) {
        let held = &mut self.calls[slot];
        held.move_at = NEVER;
        let is_connecting = |&flight: &usize| self.flights[flight].stage.get() == Stage::Connecting;
        match held.flights.into_iter().flatten().find(is_connecting) {
            Some(flight) if self.can_move(slot, self.flights[flight].replica, now) => {
                let status = Status::new(Code::Unavailable, "the replica was slow to connect");
                self.aborted.push(flight);
                self.flight_ended(flight, Err(Failure::new(status, Progress::NotConnected)), now);
            }
            Some(_) => self.wait_for_connection(slot, now),
            None => self.reschedule(slot, now),
        }
    }
}
