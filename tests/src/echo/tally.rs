//! A server's own count of what it has seen.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// What an [`Echo`](super::Echo) has seen.
#[derive(Debug, Default)]
pub struct Tally {
    /// Connections accepted.
    pub connections: usize,
    /// Connections that have ended.
    pub disconnections: usize,
    /// Connections that h2's guards against floods have ended.
    pub guard_trips: usize,
    /// Requests read.
    pub started: usize,
    /// Calls that have started and not ended.
    pub running: usize,
    /// The highest that `running` has been.
    pub most_running: usize,
    /// Calls that ended before their status was sent.
    pub cancelled: usize,
    /// Replies that flow control has let through.
    pub replies: usize,
    /// Bytes written to all connections.
    pub written: usize,
    /// The `:authority` of the first call.
    pub authority: Option<String>,
    runs: Vec<u8>,
}

impl Tally {
    /// How many times the order with this id has started.
    pub fn runs(&self, id: u64) -> u8 {
        self.runs.get(id as usize).copied().unwrap_or(0)
    }

    pub(super) fn lock(tally: &Mutex<Self>) -> MutexGuard<'_, Self> {
        tally.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn start(&mut self, id: u32) {
        let id = id as usize;
        self.runs.resize(self.runs.len().max(id + 1), 0);
        self.runs[id] = self.runs[id].saturating_add(1);
        self.started += 1;
        self.running += 1;
        self.most_running = self.most_running.max(self.running);
    }
}
