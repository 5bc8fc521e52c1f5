//! How far a job's input has been read, as the run's report needs to know.

use super::Report;
use allcall_batch::Status;
use allcall_batch::support::lock;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

/// The source of the batch's calls writes it, and the [`Run`](super::Run) reads it when its rows have ended.
#[derive(Default)]
pub(super) struct InputProgress {
    /// The index of the first call that has not been read, or `u64::MAX` once all have.
    next_index: AtomicU64,
    excluded: AtomicU64,
    /// The calls that ended before they had taken all of a stream of requests.
    cut_short: AtomicU64,
    error: Mutex<Option<Status>>,
}

impl InputProgress {
    pub(super) fn reach(&self, next_index: u64) {
        self.next_index.store(next_index, Ordering::Relaxed);
    }

    pub(super) fn end(&self) {
        self.reach(u64::MAX);
    }

    pub(super) fn exclude(&self, calls: u64) {
        self.excluded.fetch_add(calls, Ordering::Relaxed);
    }

    pub(super) fn excluded(&self) -> u64 {
        self.excluded.load(Ordering::Relaxed)
    }

    pub(super) fn cut_short(&self) {
        self.cut_short.fetch_add(1, Ordering::Relaxed);
    }

    pub(super) fn fail(&self, error: Status) {
        *lock(&self.error) = Some(error);
    }

    /// How many calls were cut short since this was last asked.
    pub(super) fn take_cut_short(&self) -> u64 {
        self.cut_short.swap(0, Ordering::Relaxed)
    }

    /// Tells `report` what was left unread or excluded, and why the input broke off.
    pub(super) fn complete(&self, report: &mut Report) {
        let next_index = self.next_index.load(Ordering::Relaxed);
        report.first_unread = (next_index != u64::MAX).then_some(next_index);
        report.excluded = self.excluded();
        report.error.clone_from(&lock(&self.error));
    }
}
