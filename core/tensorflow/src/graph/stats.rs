//! What steps cost: for each node of one step, and over all the steps of a graph.

use allcall_batch::{Clock, Status};
use std::collections::{BTreeMap, HashMap};
use std::{hash::Hash, sync::Arc, time::Duration};

/// Most runs of nodes that one step records, so that a long loop cannot fill memory.
const MAX_RECORDED: usize = 250_000;

/// The nodes that one step ran.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StepStats {
    /// One entry for each run of a live node, in order of ending, up to 250,000.
    pub nodes: Vec<NodeStats>,
    /// How many runs were left out because `nodes` was full.
    pub omitted: u64,
}

/// One run of one node.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NodeStats {
    /// The node's name; inside a function, `FUNCTION/NODE`.
    pub node: String,
    /// Its op.
    pub op: String,
    /// The full name of its device.
    pub device: String,
    /// When it began, from the start of the step.
    pub start: Duration,
    /// How long it took, with any wait for calls, a function or a tensor.
    pub elapsed: Duration,
    /// The size of all its outputs.
    pub bytes: u64,
    /// The size of each output.
    pub output_bytes: Vec<u64>,
}

/// What one node cost over all the steps so far.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct NodeCost {
    /// The node's name, as in [`NodeStats::node`].
    pub node: String,
    /// The full name of its device.
    pub device: String,
    /// How many times it ran.
    pub runs: u64,
    /// The time of all its runs.
    pub total_time: Duration,
    /// The time of its slowest run.
    pub max_time: Duration,
    /// The largest size of each output.
    pub max_output_bytes: Vec<u64>,
}

/// How the steps of one graph have gone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct RunStatistics {
    /// Steps under way.
    pub running: u64,
    /// Steps that succeeded.
    pub succeeded: u64,
    /// Steps that failed, timed out or were cancelled.
    pub failed: u64,
    /// The time of all steps that have ended.
    pub total_time: Duration,
    /// The time of the slowest.
    pub max_time: Duration,
    /// Why the latest failed step failed.
    pub last_error: Option<Status>,
}

impl RunStatistics {
    pub(super) fn end(&mut self, elapsed: Duration, error: Option<Status>) {
        self.running -= 1;
        match error {
            Some(_) => self.failed += 1,
            None => self.succeeded += 1,
        }
        self.total_time += elapsed;
        self.max_time = self.max_time.max(elapsed);
        self.last_error = error.or(self.last_error.take());
    }
}

#[derive(Default)]
pub(super) struct CostModel(BTreeMap<String, NodeCost>);

impl CostModel {
    pub(super) fn add(&mut self, step: &StepStats) {
        for run in &step.nodes {
            let first = || NodeCost { node: run.node.clone(), device: run.device.clone(), ..NodeCost::default() };
            let cost = self.0.entry(run.node.clone()).or_insert_with(first);
            cost.runs += 1;
            cost.total_time += run.elapsed;
            cost.max_time = cost.max_time.max(run.elapsed);
            cost.max_output_bytes.resize(run.output_bytes.len(), 0);
            for (most, &bytes) in cost.max_output_bytes.iter_mut().zip(&run.output_bytes) {
                *most = bytes.max(*most);
            }
        }
    }

    pub(super) fn nodes(&self) -> Vec<NodeCost> {
        self.0.values().cloned().collect()
    }
}

/// Times the runs of nodes. A key of type `K` identifies each run.
pub(super) struct Recorder<K> {
    clock: Arc<dyn Clock>,
    origin: Duration,
    running: HashMap<K, Duration>,
    stats: StepStats,
}

impl<K: Hash + Eq> Recorder<K> {
    pub(super) fn new(clock: Arc<dyn Clock>) -> Self {
        Self { origin: clock.now(), clock, running: HashMap::new(), stats: StepStats::default() }
    }

    pub(super) fn begin(&mut self, run: K) {
        self.running.insert(run, self.clock.now());
    }

    /// Records a run that has begun. `names` gives its node, op and device.
    pub(super) fn end(
        &mut self,
        run: &K,
        output_bytes: impl Iterator<Item = u64>,
        names: impl FnOnce() -> [String; 3],
    ) {
        let now = self.clock.now();
        let Some(began) = self.running.remove(run) else { return };
        if self.stats.nodes.len() == MAX_RECORDED {
            self.stats.omitted += 1;
            return;
        }
        let ([node, op, device], output_bytes) = (names(), output_bytes.collect::<Vec<_>>());
        let (start, elapsed, bytes) = (began - self.origin, now - began, output_bytes.iter().sum());
        self.stats.nodes.push(NodeStats { node, op, device, start, elapsed, bytes, output_bytes });
    }

    pub(super) fn finish(self) -> StepStats {
        self.stats
    }
}
