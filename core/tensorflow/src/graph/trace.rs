//! What became of each node in one step, whether or not the step succeeded.

use allcall_batch::{Method, Outcome, Status};
use std::collections::BTreeMap;
use std::time::Duration;

/// Most methods that are listed for one node.
const MOST_METHODS: usize = 8;

/// The nodes that started, by name. What happens inside a function counts for the node that called it.
pub type Trace = BTreeMap<String, NodeTrace>;

/// All the runs of one node in one step.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct NodeTrace {
    /// How many times it started.
    pub runs: u64,
    /// The time of all its runs.
    pub elapsed: Duration,
    /// How it ended.
    pub ending: Ending,
    /// The first few methods that it called.
    pub methods: Vec<Method>,
    /// How many of its calls ended.
    pub calls: u64,
    /// How many of those failed.
    pub failed: u64,
    /// The first [`FailedCall::MOST_KEPT`] of those.
    pub failures: Vec<FailedCall>,
}

/// How a node, or a step of a flow, ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    /// It gave its outputs.
    #[default]
    Done,
    /// It was still running when the whole run ended.
    Stopped,
    /// Its failure ended the run.
    Failed,
}

/// A call that did not succeed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FailedCall {
    /// Where it went.
    pub address: String,
    /// How it ended.
    pub status: Status,
}

impl FailedCall {
    /// Most that are kept for one node, or for one step of a flow.
    pub const MOST_KEPT: usize = 1000;
}

impl NodeTrace {
    pub(super) fn add_call(&mut self, outcome: &Outcome) {
        self.calls += 1;
        if self.methods.len() < MOST_METHODS && !self.methods.contains(&outcome.method) {
            self.methods.push(outcome.method.clone());
        }
        let Err(status) = &outcome.result else { return };
        self.failed += 1;
        if self.failures.len() < FailedCall::MOST_KEPT {
            self.failures.push(FailedCall { address: outcome.address.as_str().to_owned(), status: status.clone() });
        }
    }
}
