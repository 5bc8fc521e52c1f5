//! When an address gets another connection.
//!
//! The first dial is shared by all who wait, so a dead address costs one. Further connections are dialled while attempts
//! wait for a server's limit, unless their number is fixed. A batch without any limit of its own gets none for that,
//! since the server's limit is then all that protects it.

use super::Permits;
use super::entry::{Entry, Totals};
use crate::native::Backoff;
use allcall_core::Status;
use allcall_core::transport::{Failure, Progress};
use std::num::NonZeroUsize;
use std::time::Duration;
use tokio::time::Instant;

/// Most dials at once to one address, unless its number of connections is fixed.
const MOST_DIALS: usize = 64;

impl<T> Permits<T> {
    pub(in crate::native::pool) fn is_backing_off(&self) -> bool {
        self.down.as_ref().is_some_and(|(_, wait)| wait.end > Instant::now())
    }

    /// Cuts the wait after the last failed dial to `longest`, for a batch that polls.
    pub(in crate::native::pool) fn shorten_backoff(&mut self, longest: Duration) {
        if let Some((_, wait)) = &mut self.down {
            wait.end = wait.start + longest.min(wait.end - wait.start);
        }
    }

    pub(super) fn not_connected(&self) -> Option<Failure> {
        let (status, wait) = self.down.as_ref().filter(|_| self.is_backing_off())?;
        let mut failure = Failure::new(status.clone(), Progress::NotConnected);
        failure.redial_after = Some(wait.end.saturating_duration_since(Instant::now()));
        Some(failure)
    }

    /// The connections that an address in use lacks, with a replacement for each worn one.
    #[inline]
    pub(super) fn missing_connections(&self) -> usize {
        let Totals { fit, worn, .. } = self.totals;
        self.fixed_count.map_or(1, NonZeroUsize::get).saturating_sub(fit + worn) + worn
    }

    /// The further connections that would give every queued attempt a permit.
    pub(super) fn connections_for_queue(&self) -> usize {
        if self.fixed_count.is_some() || self.totals.permits == 0 || self.limit.count == 0 {
            return 0;
        }
        let waiters = match (self.totals.have_turnover(), self.limit.is_servers) {
            (false, _) => self.queue.len(),
            (true, true) => self.queue.len() - self.unlimited_waiters,
            (true, false) => 0,
        };
        waiters.div_ceil(self.limit.count).min(MOST_DIALS)
    }

    pub(super) fn dial_until(&mut self, dials: usize) {
        while self.totals.dials() < dials && !self.is_backing_off() {
            let entry = Entry::dialling();
            self.totals.count(&entry, 1);
            self.new_dials.push(self.connections.insert(entry));
        }
    }

    /// Dials that fail side by side count as one.
    pub(super) fn back_off(&mut self, status: Status) {
        let running = self.down.as_ref().map(|(_, wait)| wait.clone()).filter(|_| self.is_backing_off());
        let now = Instant::now();
        self.down = Some((status, running.unwrap_or_else(|| now..now + self.backoff.next_wait())));
    }

    /// A connection that has served is ending. Its successor may succeed where a second one beside it failed.
    pub(super) fn end_backoff(&mut self) {
        (self.down, self.backoff) = (None, Backoff::default());
    }
}
