//! How a run went, and whether that is a success.

use crate::ResultRow;
use allcall_batch::{Code, Status};

/// The counts of a run's result rows, and what it left undone.
#[derive(Clone, Debug, Default)]
pub struct Report {
    by_code: [u64; Code::ALL.len()],
    unsent: u64,
    refused: u64,
    messages: u64,
    quorum: Option<u64>,
    pub(super) skipped: u64,
    pub(super) excluded: u64,
    pub(super) needs_calls: bool,
    pub(super) first_unread: Option<u64>,
    pub(super) error: Option<Status>,
}

impl Report {
    /// A report with no rows yet, of a batch that may have a [quorum](allcall_batch::Options::quorum).
    pub fn new(quorum: Option<u64>) -> Self {
        Self { quorum, ..Self::default() }
    }

    /// Counts a row.
    pub fn add(&mut self, row: &ResultRow) {
        let Some(outcome) = row.outcome() else { return self.messages += 1 };
        self.by_code[outcome.code() as usize] += 1;
        self.unsent += u64::from(!outcome.sent);
        self.refused += u64::from(outcome.suggests_auto_concurrency());
    }

    /// Whether the work was done: the input was read without an error, and either every call was made and succeeded,
    /// or the quorum was reached. A job that [expects](crate::JobOptions::expect) something must also have had a call.
    pub fn is_success(&self) -> bool {
        self.error.is_none()
            && !self.lacks_calls()
            && match self.quorum {
                Some(quorum) => self.succeeded() + self.skipped >= quorum,
                None => self.failed() == 0 && self.first_unread.is_none(),
            }
    }

    /// Whether the job expects something of its replies, and has had no call to show it.
    pub fn lacks_calls(&self) -> bool {
        self.needs_calls && self.calls() + self.skipped == 0
    }

    /// The calls that were [excluded](crate::JobOptions::exclude). It is known once the rows have ended.
    pub fn excluded(&self) -> u64 {
        self.excluded
    }

    /// The calls that have ended.
    pub fn calls(&self) -> u64 {
        self.by_code.iter().sum()
    }

    /// The calls that have ended with `code`.
    pub fn count(&self, code: Code) -> u64 {
        self.by_code[code as usize]
    }

    /// The calls that were OK.
    pub fn succeeded(&self) -> u64 {
        self.count(Code::Ok)
    }

    /// The calls that were not.
    pub fn failed(&self) -> u64 {
        self.calls() - self.succeeded()
    }

    /// The failed calls that surely never ran.
    pub fn unsent(&self) -> u64 {
        self.unsent
    }

    /// The failed calls that a server seems to have refused as overload, which automatic concurrency would have sent
    /// again. It is 0 if the batch has that, or if it had only one call.
    pub fn overloaded(&self) -> u64 {
        if self.calls() > 1 { self.refused } else { 0 }
    }

    /// The rows of messages.
    pub fn messages(&self) -> u64 {
        self.messages
    }

    /// The calls that were [skipped](crate::Job::skip). They count towards the quorum.
    pub fn skipped(&self) -> u64 {
        self.skipped
    }

    /// The successes that the whole job needs, if not all.
    pub fn quorum(&self) -> Option<u64> {
        self.quorum
    }

    /// If the run has ended before its input did: the index from which calls were not made and have no rows.
    pub fn first_unread(&self) -> Option<u64> {
        self.first_unread
    }

    /// Why the input could not be read to its end. The rows before the fault were run.
    pub fn error(&self) -> Option<&Status> {
        self.error.as_ref()
    }
}
