//! Runs one step of a plan. All its units advance in one future, so dropping that stops them all.

mod calls;
mod frames;
mod functions;
mod nodes;
mod tracing;
mod waiting;

pub(super) use calls::RpcOp;
pub(super) use functions::is_true;

use super::compile::{Instruction, Plan};
use super::options::Host;
use super::rendezvous::Rendezvous;
use super::stats::Recorder;
use super::{Reservation, StepStats, Trace, Variables, Watch};
use crate::tensor::Tensor;
use allcall_batch::{Cancel, Code, Status};
use frames::{Frame, Invocation, Iteration};
use slab::Slab;
use std::collections::HashMap;
use std::time::Duration;
use tracing::Tracer;
use waiting::Waiting;

/// How much a step does before it yields to other tasks: about this many small nodes, or as many KiB of tensors.
const WORK_PER_YIELD: u64 = 8192;

/// A tensor, with the bytes that it counts for against the step's limit.
#[derive(Clone)]
pub(super) struct CountedTensor {
    pub(super) tensor: Tensor,
    counted_bytes: u64,
}

impl CountedTensor {
    /// A tensor that the step made.
    fn new(tensor: Tensor) -> Self {
        Self { counted_bytes: tensor.byte_size() as u64, tensor }
    }

    /// A tensor that does not count against the step's limit, because the graph or the caller owns it.
    pub(super) fn borrowed(tensor: Tensor) -> Self {
        Self { tensor, counted_bytes: 0 }
    }
}

/// One node in one iteration of one frame.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Task {
    iteration: usize,
    node: u32,
}

/// Everything about a step but its plan and its arguments.
pub(super) struct StepContext<'a> {
    pub(super) id: i64,
    pub(super) host: &'a Host,
    pub(super) variables: &'a Variables,
    /// Needed only by a plan with `_Send` or `_Recv` nodes.
    pub(super) rendezvous: Option<&'a Rendezvous>,
    pub(super) watch: Option<&'a Watch>,
    pub(super) timeout: Option<Duration>,
    pub(super) cancel: Option<&'a Cancel>,
    pub(super) record: bool,
}

struct Executor<'a> {
    plan: &'a Plan,
    step: &'a StepContext<'a>,
    frames: Slab<Frame<'a>>,
    iterations: Slab<Iteration<'a>>,
    /// The running loops, by the iteration that entered them and their layout.
    inner_loops: HashMap<(usize, usize), usize>,
    /// A stack, so that a tensor is used and freed before other branches make more.
    ready: Vec<Task>,
    units_running: usize,
    results: Vec<Option<CountedTensor>>,
    /// Made when a node first has to wait.
    waiting: Option<Box<Waiting>>,
    recorder: Option<Box<Recorder<Task>>>,
    tracer: Option<Box<Tracer<'a>>>,
    /// The size of all iterations, with the tensors that wait in them.
    bytes: u64,
    /// What it counts for among all running steps, in whole units of `SHARE_UNIT`.
    share: Option<(u64, Reservation)>,
    iterations_started: u64,
    work: u64,
    deadline: Option<Duration>,
}

/// Runs `plan` to its end, and gives its results, of which `None` are dead. It adds to `trace` also if it fails.
pub(super) async fn run(
    plan: &Plan,
    step: &StepContext<'_>,
    mut arguments: Vec<Option<CountedTensor>>,
    trace: Option<&mut Trace>,
) -> Result<(Vec<Option<CountedTensor>>, StepStats), Status> {
    let clock = step.host.dispatcher.clock();
    let mut executor = Executor {
        plan,
        step,
        frames: Slab::with_capacity(plan.units.len()),
        iterations: Slab::with_capacity(plan.units.len()),
        inner_loops: HashMap::new(),
        ready: Vec::new(),
        units_running: plan.units.len(),
        results: Vec::new(),
        waiting: None,
        recorder: step.record.then(|| Box::new(Recorder::new(clock.clone()))),
        tracer: trace.is_some().then(Box::default),
        bytes: 0,
        share: None,
        iterations_started: 0,
        work: 0,
        deadline: step.timeout.map(|timeout| clock.now().saturating_add(timeout)),
    };
    executor.check_interruptions()?;
    // Arguments and results are on the first device, and so in the first unit.
    for unit in &plan.units {
        let (arguments, results) = (std::mem::take(&mut arguments), vec![None; unit.program.results]);
        executor.open(&unit.program, unit.device, 0, Invocation { caller: None, arguments, results });
    }
    let ended = executor.run_to_end().await;
    if let (Some(trace), Some(tracer)) = (trace, executor.tracer) {
        trace.extend(tracer.finish(clock.now()));
    }
    ended.map(|()| (executor.results, executor.recorder.map(|recorder| recorder.finish()).unwrap_or_default()))
}

impl<'a> Executor<'a> {
    async fn run_to_end(&mut self) -> Result<(), Status> {
        loop {
            self.run_ready()?;
            if self.units_running == 0 {
                return Ok(());
            }
            if self.work >= WORK_PER_YIELD {
                self.work = 0;
                self.step.host.dispatcher.clock().yield_now().await;
            }
            std::future::poll_fn(|context| self.poll_events(context)).await?;
        }
    }

    fn instruction(&self, task: Task) -> &'a Instruction {
        &self.iterations[task.iteration].program.instructions[task.node as usize]
    }

    fn check_interruptions(&self) -> Result<(), Status> {
        if self.step.cancel.is_some_and(Cancel::is_cancelled) {
            return Err(Status::new(Code::Cancelled, "the step was cancelled"));
        }
        if self.deadline.is_some_and(|deadline| self.step.host.dispatcher.clock().now() >= deadline) {
            let timeout = self.step.timeout.unwrap_or_default();
            return Err(Status::new(Code::DeadlineExceeded, format!("the step did not finish within {timeout:?}")));
        }
        Ok(())
    }

    /// Names the node that failed.
    fn error_at(&self, task: Task, status: Status) -> Status {
        let status = super::compile::at_node(&self.instruction(task).def, &status);
        match &self.iterations[task.iteration].program.function {
            Some(function) => super::compile::in_function(function, &status),
            None => status,
        }
    }
}
