//! Gathers the rows of a step's calls into its two values, and says whether the step has failed.

use super::calls::too_large;
use crate::definition::Step;
use allcall_batch::{Bytes, Code, Status};
use allcall_rows::{Report, ResultRow, WriteOptions, Writer, counted};
use allcall_tensorflow::graph::FailedCall;
use allcall_tensorflow::tensor::Tensor;

/// What a response or a row costs besides its JSON.
const ENTRY_SIZE: usize = 64;

/// The kinds of failure, with the one that says most about the cause first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    /// The flow gave an address or a request that could not be sent.
    Unfit,
    Other,
    Cancelled,
}

/// The results of one step in one run. Each entry has the index of its call.
#[derive(Default)]
pub(super) struct Results {
    responses: Vec<(u64, Bytes)>,
    /// Only if an expression reads them.
    outcomes: Option<(Writer, Vec<(u64, Bytes)>)>,
    failed: Vec<u64>,
    /// The failure to tell: the first of its kind.
    failure: Option<((Kind, u64), String, Status)>,
    /// The first failed calls, if they are to be listed.
    listed: Option<Vec<(u64, FailedCall)>>,
    pub(super) calls: u64,
    bytes: usize,
    max_bytes: usize,
}

impl Results {
    pub(super) fn new(step: &Step, keeps_outcomes: bool, max_bytes: usize) -> Self {
        let writer = || Writer::json_lines(WriteOptions::new().metadata(step.settings.show_metadata));
        let outcomes = keeps_outcomes.then(|| (writer(), Vec::new()));
        Self { outcomes, max_bytes, ..Self::default() }
    }

    pub(super) fn listing_failures(self) -> Self {
        Self { listed: Some(Vec::new()), ..self }
    }

    /// The failed calls that were listed, in the order of the calls.
    pub(super) fn take_failures(&mut self) -> Vec<FailedCall> {
        let mut listed = self.listed.take().unwrap_or_default();
        listed.sort_by_key(|(index, _)| *index);
        listed.into_iter().map(|(_, call)| call).collect()
    }

    /// Takes a row of the call that has `index` in this step. It fails once the results are too large.
    pub(super) fn add(&mut self, index: u64, row: &ResultRow) -> Result<(), Status> {
        let outcome = row.outcome();
        if let Some((Err(status), sent)) = outcome.map(|outcome| (&outcome.result, outcome.sent)) {
            self.failed.push(index);
            if let Some(listed) = self.listed.as_mut().filter(|listed| listed.len() < FailedCall::MOST_KEPT) {
                listed.push((index, FailedCall { address: row.address().into_owned(), status: status.clone() }));
            }
            let kind = match status.code() {
                Code::InvalidArgument if !sent => Kind::Unfit,
                Code::Cancelled => Kind::Cancelled,
                _ => Kind::Other,
            };
            let rank = (kind, index);
            if self.failure.as_ref().is_none_or(|(first, ..)| rank < *first) {
                self.failure = Some((rank, row.address().into_owned(), status.clone()));
            }
        } else if let Some(response) = row.response() {
            self.bytes += response.len() + ENTRY_SIZE;
            self.responses.push((index, response.into_owned().into()));
        }
        self.calls += u64::from(outcome.is_some());
        if let (Some((writer, outcomes)), Some(_)) = (&mut self.outcomes, outcome) {
            let mut line = Vec::with_capacity(256);
            writer.write(row, &mut line);
            // The row starts with its index in the job, which may also have the calls of other runs.
            let rest = line.iter().position(|&byte| byte == b',').expect("a row has several members");
            let json = [format!("{{\"index\":{index}").as_bytes(), line[rest..].trim_ascii_end()].concat();
            self.bytes += json.len() + ENTRY_SIZE;
            outcomes.push((index, json.into()));
        }
        if self.bytes > self.max_bytes { Err(too_large("results", self.max_bytes)) } else { Ok(()) }
    }

    pub(super) fn failed(&self) -> u64 {
        self.failed.len() as u64
    }

    pub(super) fn code_if_all_failed(&self) -> Option<Code> {
        self.failure.as_ref().filter(|_| self.failed() == self.calls).map(|(.., status)| status.code())
    }

    /// Fails if the step has failed. `on_failure: skip` forgives failed calls, but not a quorum that is missed, a budget
    /// that is spent, or a call that could not be sent as written when no other has succeeded. `interruption` is why the
    /// whole run must end, if it must.
    pub(super) fn judge(
        &self,
        step: &Step,
        report: Option<&Report>,
        interruption: Option<Status>,
    ) -> Result<(), Status> {
        let (settings, failed) = (&step.settings, self.failed());
        let succeeded = self.calls - failed;
        let budget = settings.max_failures.or((!settings.waves.is_empty()).then_some(0));
        let is_spent = settings.stop_on_error || budget.is_some_and(|most| failed > most);
        let is_unfit = succeeded == 0 && matches!(self.failure, Some(((Kind::Unfit, _), ..)));
        let summary = match settings.quorum {
            Some(quorum) if succeeded >= quorum => return Ok(()),
            Some(quorum) => format!("the quorum of {quorum} was not reached: {} succeeded", counted(succeeded, "call")),
            None if self.calls == 0 && !step.stages.expects.is_empty() && !step.skips_failures => {
                "no call was made, so nothing was seen to be as expected".to_owned()
            }
            None if failed == 0 && report.is_none_or(|report| report.first_unread().is_none()) => return Ok(()),
            None if step.skips_failures && interruption.is_none() && !is_spent && !is_unfit => {
                return Ok(());
            }
            None if failed > 1 => format!("{failed} of {} failed", counted(self.calls, "call")),
            None => String::new(),
        };
        Err(match (&self.failure, interruption) {
            (Some((_, address, status)), _) => {
                let cause = if status.message().is_empty() { status.code().name() } else { status.message() };
                let summary = if summary.is_empty() { summary } else { format!(" ({summary})") };
                status.clone().with_message(format!("{} at {address}{summary}: {cause}", step.label()))
            }
            (None, Some(interruption)) => interruption.within(step.label()),
            (None, None) => Status::new(Code::FailedPrecondition, summary).within(step.label()),
        })
    }

    /// The responses of the calls that succeeded, and the row of each call, both in the order of the calls.
    pub(super) fn take_tensors(&mut self) -> Vec<Tensor> {
        self.failed.sort_unstable();
        self.responses.retain(|(index, _)| self.failed.binary_search(index).is_err());
        let in_order = |mut entries: Vec<(u64, Bytes)>| {
            entries.sort_by_key(|(index, _)| *index);
            Tensor::vector(entries.into_iter().map(|(_, json)| json).collect())
        };
        vec![
            in_order(std::mem::take(&mut self.responses)),
            in_order(self.outcomes.take().map_or_else(Vec::new, |(_, outcomes)| outcomes)),
        ]
    }
}
