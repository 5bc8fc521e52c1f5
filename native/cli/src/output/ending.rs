//! What is said on stderr when a run ends, and its exit status.

use super::Summary;
use crate::exit::Exit;
use crate::terminal::{self, counted};
use allcall::Status;
use allcall::rows::Report;
use std::io::{self, IsTerminal};

/// How the end of a run is told.
pub(crate) struct Ending<'a> {
    /// `--summary` and `--quiet`.
    pub(crate) wants_summary: bool,
    pub(crate) is_quiet: bool,
    /// What has become of the rows of failures, if nobody sees them go by.
    pub(crate) unseen_failures: Option<&'a str>,
    /// What one call is called.
    pub(crate) noun: &'a str,
}

impl Ending<'_> {
    /// For a run whose rows were all written.
    pub(crate) fn conclude(&self, summary: &Summary, report: &Report) -> Result<Exit, Status> {
        if self.wants_summary || (io::stderr().is_terminal() && !self.is_quiet) {
            if report.skipped() > 0 {
                terminal::note(format_args!(
                    "skipped {} that an earlier run finished",
                    counted(report.skipped(), self.noun)
                ));
            }
            terminal::note(summary);
            self.suggest_auto(report);
        } else if let Some(fate) = self.unseen_failures.filter(|_| report.failed() > 0 && !report.is_success()) {
            let calls = counted(report.calls(), self.noun);
            terminal::warn(format_args!("{} of {calls} failed; {fate}", report.failed()));
            self.suggest_auto(report);
        }
        if report.excluded() > 0 {
            terminal::note(format_args!("excluded {}", counted(report.excluded(), self.noun)));
        }
        if let Some(error) = report.error() {
            return Err(error.clone());
        }
        if let Some(index) = report.first_unread() {
            terminal::warn(format_args!(
                "the run stopped early: any calls from index {index} on were not sent and have no rows"
            ));
        }
        if let Some(quorum) = report.quorum().filter(|_| !report.is_success()) {
            let succeeded = counted(report.succeeded() + report.skipped(), self.noun);
            terminal::warn(format_args!("the quorum of {quorum} was not reached: {succeeded} succeeded"));
        }
        if report.lacks_calls() {
            terminal::warn("no call was made, so nothing was seen to be as expected");
        }
        Ok(if report.is_success() { Exit::Ok } else { Exit::Failed })
    }

    fn suggest_auto(&self, report: &Report) {
        if report.overloaded() > 0 {
            let calls = counted(report.overloaded(), self.noun);
            terminal::note(format_args!(
                "{calls} may have been refused as overload; -c auto finds the server's pace, and sends them again"
            ));
        }
    }

    /// For a run whose reader has gone, as `head` does. It ends quietly, with the status of the rows so far.
    pub(crate) fn cut_off(summary: &Summary) -> Exit {
        if summary.report().failed() > 0 { Exit::Failed } else { Exit::Ok }
    }
}
