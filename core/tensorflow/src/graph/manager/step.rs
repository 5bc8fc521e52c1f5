//! One step of a registered graph.

use super::RegisteredGraph;
use crate::graph::executor::{self, StepContext};
use crate::graph::options::Host;
use crate::graph::rendezvous::{Rendezvous, SentBy, SlotKey};
use crate::graph::session::{Ran, dead};
use crate::tensor::Tensor;
use allcall_batch::support::lock;
use allcall_batch::{Cancel, Code, Status};
use std::time::Duration;

/// The inputs, outputs and settings of one [`execute`](super::GraphManager::execute).
///
/// A key is a full [`RendezvousKey`](crate::graph::RendezvousKey), or the name of an input or output.
#[derive(Clone, Debug)]
#[must_use]
pub struct Step {
    pub(super) id: i64,
    inputs: Vec<(String, Tensor)>,
    outputs: Vec<String>,
    inputs_follow: bool,
    pub(super) replace: bool,
    timeout: Option<Duration>,
    cancel: Option<Cancel>,
    stats: bool,
}

impl Step {
    /// A step under `id`, which no other step may be using.
    pub fn new(id: i64) -> Self {
        let (inputs, outputs) = (Vec::new(), Vec::new());
        Self { id, inputs, outputs, inputs_follow: false, replace: false, timeout: None, cancel: None, stats: false }
    }

    /// Adds an input.
    pub fn input(mut self, key: impl Into<String>, tensor: impl Into<Tensor>) -> Self {
        self.inputs.push((key.into(), tensor.into()));
        self
    }

    /// Asks for an output. The others stay for [`recv_outputs`](super::GraphManager::recv_outputs).
    pub fn output(mut self, key: impl Into<String>) -> Self {
        self.outputs.push(key.into());
        self
    }

    /// Whether inputs may be sent while the step runs, until [`close_inputs`](super::GraphManager::close_inputs).
    ///
    /// Defaults to false: an input that has not been sent by the start fails the step at once.
    pub fn inputs_follow(self, follow: bool) -> Self {
        Self { inputs_follow: follow, ..self }
    }

    /// Whether to drop the outputs that an earlier, finished step left under this id. By default such outputs make this
    /// step ALREADY_EXISTS.
    pub fn replace_finished(self, replace: bool) -> Self {
        Self { replace, ..self }
    }

    /// The time for the step, after which it is DEADLINE_EXCEEDED. Defaults to no limit.
    pub fn timeout(self, timeout: impl Into<Option<Duration>>) -> Self {
        Self { timeout: timeout.into(), ..self }
    }

    /// Stops the step, as CANCELLED, when `cancel` is given.
    pub fn cancel(self, cancel: Cancel) -> Self {
        Self { cancel: Some(cancel), ..self }
    }

    /// Whether to record [`Ran::stats`]. Defaults to false.
    pub fn stats(self, record: bool) -> Self {
        Self { stats: record, ..self }
    }

    /// Runs the step on a rendezvous that was marked as running, and marks it as succeeded or failed.
    pub(super) async fn run(
        self,
        graph: &RegisteredGraph,
        rendezvous: &Rendezvous,
        host: &Host,
    ) -> Result<Ran, Status> {
        lock(&graph.history).statistics.running += 1;
        let mut running = StepRecorder { graph, rendezvous, host, began: host.now(), result_to_record: None };
        let result = self.compute(graph, rendezvous, host).await;
        running.result_to_record = Some(result.as_ref().map(drop).map_err(Status::clone));
        result
    }

    async fn compute(self, graph: &RegisteredGraph, rendezvous: &Rendezvous, host: &Host) -> Result<Ran, Status> {
        let wanted = self.outputs.iter().map(|key| SlotKey::parse(key)).collect::<Result<Vec<_>, _>>()?;
        for (key, tensor) in self.inputs {
            rendezvous.send(SlotKey::parse(&key)?, Some(tensor), SentBy::Client)?;
        }
        if let Some(key) = wanted.iter().find(|key| !graph.plan.sends.contains(&key.edge)) {
            return Err(Status::new(Code::NotFound, format!("the graph has no output {key}")));
        }
        if !self.inputs_follow {
            rendezvous.close_inputs();
        }
        let context = StepContext {
            id: self.id,
            host,
            variables: &graph.variables,
            rendezvous: Some(rendezvous),
            watch: graph.watch.as_ref(),
            timeout: self.timeout,
            cancel: self.cancel.as_ref(),
            record: self.stats || graph.costs.is_some(),
        };
        let (_, stats) = executor::run(&graph.plan, &context, Vec::new(), None).await?;
        if let Some(costs) = &graph.costs {
            lock(costs).add(&stats);
        }
        let outputs =
            wanted.iter().map(|key| rendezvous.take(key)?.ok_or_else(|| dead(key))).collect::<Result<_, _>>()?;
        Ok(Ran { outputs, stats: if self.stats { stats } else { Default::default() } })
    }
}

/// Records a step's result in its rendezvous and its graph's statistics, also when its future is dropped.
struct StepRecorder<'a> {
    graph: &'a RegisteredGraph,
    rendezvous: &'a Rendezvous,
    host: &'a Host,
    began: Duration,
    result_to_record: Option<Result<(), Status>>,
}

impl Drop for StepRecorder<'_> {
    fn drop(&mut self) {
        let result_to_record =
            self.result_to_record.take().unwrap_or_else(|| Err(Status::new(Code::Cancelled, "the step was cancelled")));
        match &result_to_record {
            Ok(()) => self.rendezvous.succeed(),
            Err(status) => self.rendezvous.fail(status.clone()),
        }
        let mut history = lock(&self.graph.history);
        history.last_used = self.host.now();
        let elapsed = history.last_used - self.began;
        history.statistics.end(elapsed, result_to_record.err());
    }
}
