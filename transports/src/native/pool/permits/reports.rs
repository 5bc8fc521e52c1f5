//! What a connection's task tells the permits, and asks of them.

use super::Permits;
use super::entry::Phase;
use crate::native::pool::{Health, Report};
use allcall_core::Status;
use std::{task::Waker, time::Duration};

/// What a connection's task should do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::native::pool) enum Demand {
    Needed,
    /// Nobody uses it or waits for it, but somebody may.
    Idle,
    Close,
}

impl<T: Clone> Permits<T> {
    /// The silence after which a new connection pings.
    pub(in crate::native::pool) fn keepalive(&self) -> Option<Duration> {
        self.keepalive
    }

    /// Whether the connection is of use. `task` is woken when that lessens.
    pub(in crate::native::pool) fn demand(&mut self, key: usize, task: &Waker) -> Demand {
        let entry = &mut self.connections[key];
        entry.task.get_or_insert_with(|| task.clone()).clone_from(task);
        // Closing a worn connection ends its cancelled requests at once, where resetting them would take long.
        let is_spent = entry.phase == Phase::Retired || (entry.phase == Phase::Worn && entry.left > 0);
        if entry.in_use > 0 {
            Demand::Needed
        } else if is_spent {
            self.retire(key);
            Demand::Close
        } else if self.queue.is_empty() {
            Demand::Idle
        } else {
            Demand::Needed
        }
    }

    /// Whether an attempt has got one of the connection's permits since the last call.
    pub(in crate::native::pool) fn take_was_used(&mut self, key: usize) -> bool {
        std::mem::take(&mut self.connections[key].is_newly_used)
    }

    /// Notes whether the limit on connections holds a dial back.
    pub(in crate::native::pool) fn set_held_back(&mut self, key: usize, is_held_back: bool) {
        if matches!(self.connections[key].phase, Phase::HeldBack | Phase::Dialling) {
            self.edit(key, |entry| entry.phase = if is_held_back { Phase::HeldBack } else { Phase::Dialling });
            self.after_change(key);
        }
    }

    /// Takes a connection that is ready. Its first report gives it its permits.
    pub(in crate::native::pool) fn connected(&mut self, key: usize, connection: T) {
        self.connections[key].connection = Some(connection);
    }

    /// Acts on a connection's report. `refusal` says why it takes no more calls.
    #[inline]
    pub(in crate::native::pool) fn report(&mut self, key: usize, report: &Report, refusal: impl FnOnce() -> Status) {
        let entry = &self.connections[key];
        let phase = match (entry.phase, report.health) {
            (Phase::Retired, _) | (_, Health::Draining | Health::Ended) => Phase::Retired,
            (_, Health::Fit) => Phase::Fit,
            (_, Health::Worn) => Phase::Worn,
        };
        if phase == entry.phase && report.limit.count == entry.limit && report.freed == 0 {
            return;
        }
        let (before, has_been_used) = (entry.phase, entry.has_been_used);
        if phase == Phase::Retired && before != Phase::Retired {
            if has_been_used {
                self.end_backoff();
            } else if !self.queue.is_empty() {
                // A server that greets and then takes no call must not be dialled in a tight loop.
                self.back_off(refusal());
            }
        }
        self.edit(key, |entry| {
            (entry.phase, entry.limit) = (phase, report.limit.count);
            entry.left -= report.freed as isize;
        });
        if phase != Phase::Retired {
            self.limit = report.limit;
        }
        if before == Phase::Dialling && phase == Phase::Fit {
            self.replace_worn();
        }
        self.after_change(key);
    }

    /// gRFC A8: later connections ping half as often as one that a server has objected to.
    pub(in crate::native::pool) fn slow_down_pings(&mut self, refused: Duration) {
        self.keepalive = self.keepalive.max(Some(refused.saturating_mul(2)));
    }

    /// Gives a connection no more attempts.
    pub(in crate::native::pool) fn retire(&mut self, key: usize) {
        if !matches!(self.connections[key].phase, Phase::Retired | Phase::Gone) {
            if self.connections[key].has_been_used {
                self.end_backoff();
            }
            self.edit(key, |entry| entry.phase = Phase::Retired);
            self.connections[key].wake_task();
            self.after_change(key);
        }
    }

    /// No attempt will come any more.
    pub(in crate::native::pool) fn retire_all(&mut self) {
        let keys: Vec<usize> = self.connections.iter().map(|(key, _)| key).collect();
        keys.into_iter().for_each(|key| self.retire(key));
    }

    /// A connection's task has ended, with the reason if its dial failed.
    pub(in crate::native::pool) fn gone(&mut self, key: usize, failure: Option<Status>) {
        if let Some(status) = failure {
            self.back_off(status);
        }
        self.edit(key, |entry| (entry.phase, entry.connection) = (Phase::Gone, None));
        self.after_change(key);
    }

    fn replace_worn(&mut self) {
        let is_surplus = self.fixed_count.is_none_or(|count| self.totals.fit + self.totals.worn > count.get());
        if is_surplus
            && self.totals.worn > 0
            && let Some((key, _)) = self.connections.iter().find(|(_, entry)| entry.phase == Phase::Worn)
        {
            self.edit(key, |entry| entry.phase = Phase::Retired);
            self.connections[key].wake_task();
        }
    }
}
