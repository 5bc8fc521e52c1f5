//! Which input rows a run has left undone.

use super::{IndexSet, Job, Report, Shard};
use crate::{Only, ResultRow};

/// The input rows that must be run again: those with a call that failed, and those that the run did not get to.
/// From [`Job::failed_rows`].
#[derive(Clone, Debug)]
pub struct FailedRows {
    failed: IndexSet,
    last_seen: u64,
    shard: Shard,
    done: IndexSet,
    /// How many calls each row makes, unless that differs between rows.
    calls_per_row: Option<u64>,
}

impl Job {
    /// An empty list of failed rows, to which the run's result rows are to be added. Get it just before the start.
    pub fn failed_rows(&self) -> FailedRows {
        let width = self.targets.calls_per_row();
        FailedRows {
            failed: IndexSet::default(),
            last_seen: 0,
            shard: self.options.shard,
            done: self.options.done.clone(),
            calls_per_row: (!self.reads_calls || (width == 1 && !self.targets.expands())).then_some(width),
        }
    }
}

impl FailedRows {
    /// Takes note of a result row.
    pub fn add(&mut self, row: &ResultRow) {
        self.last_seen = self.last_seen.max(row.input_row());
        if Only::Failed.takes(row) {
            self.failed.insert(row.input_row());
        }
    }

    /// Whether the row at `position` in the input, from 0, is one of them. `report` is that of the run, once it has ended.
    pub fn contains(&self, position: u64, report: &Report) -> bool {
        if self.failed.contains(position) {
            return true;
        }
        let Some(first_unread) = report.first_unread() else { return false };
        let Some(width) = self.calls_per_row else { return position >= self.last_seen };
        let mut unread = first_unread.max(position * width)..(position + 1) * width;
        unread.any(|index| self.shard.takes(index) && !self.done.contains(index))
    }
}
