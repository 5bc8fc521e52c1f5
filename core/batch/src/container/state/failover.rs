//! Takes a spread call away from a replica that neither connects nor refuses, such as a machine without power.

use super::Container;
use crate::container::attempts::Ending;
use crate::container::{MILLISECOND, NEVER, Time};
use crate::transport::{Failure, Progress, Stage};
use crate::{Code, Status};

const MOST_PATIENCE: Time = 1000 * MILLISECOND;

impl Container {
    /// Gives a connection half of the time that the call has left, and leaves the rest for another replica.
    pub(super) fn wait_for_connection(&mut self, slot: usize, now: Time) {
        let state = &mut self.calls[slot];
        if state.move_at == NEVER && state.call.address.replicas().len() > 1 {
            state.move_at = now + (state.deadline.saturating_sub(now) / 2).clamp(10 * MILLISECOND, MOST_PATIENCE);
            self.reschedule(slot, now);
        }
    }

    /// That wait is over, so the call moves to another replica. If there is none to try, it waits again.
    pub(super) fn stop_waiting(&mut self, slot: usize, now: Time) {
        let state = &mut self.calls[slot];
        state.move_at = NEVER;
        let is_connecting = |&attempt: &usize| self.attempts[attempt].stage.get() == Stage::Connecting;
        match state.running.into_iter().flatten().find(is_connecting) {
            Some(attempt) if self.can_move(slot, self.attempts[attempt].replica, now) => {
                let status = Status::new(Code::Unavailable, "the replica was slow to connect");
                self.aborted.push(attempt);
                self.attempt_ended(attempt, Ending::of(Err(Failure::new(status, Progress::NotConnected)), None), now);
            }
            Some(_) => self.wait_for_connection(slot, now),
            None => self.reschedule(slot, now),
        }
    }
}
