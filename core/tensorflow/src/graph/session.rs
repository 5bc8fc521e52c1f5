//! The simple way to run a graph: feed some tensors, fetch others.

use super::compile::{Graph, Plan, Selection};
use super::executor::{self, CountedTensor, StepContext};
use super::options::Host;
use super::rendezvous::Rendezvous;
use super::{StepStats, Trace, Variables};
use crate::tensor::{DataType, Tensor};
use allcall_batch::support::lock;
use allcall_batch::{Cancel, Status};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::{fmt, time::Duration};

/// How many combinations of feeds, fetches and targets keep their plan.
const CACHED_PLANS: usize = 32;

/// The feeds, fetches and settings of one [`Session::run`]. A tensor is named `node` or `node:1`.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Run {
    pub(super) names: Names,
    pub(super) values: Vec<Tensor>,
    pub(super) timeout: Option<Duration>,
    pub(super) cancel: Option<Cancel>,
    pub(super) stats: bool,
    initializers: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Names {
    pub(super) feeds: Vec<String>,
    pub(super) fetches: Vec<String>,
    pub(super) targets: Vec<String>,
}

impl Run {
    /// A step that needs at least one fetch or target.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives a tensor its value. Any tensor outside a loop can be fed, not only a placeholder.
    pub fn feed(mut self, tensor: impl Into<String>, value: impl Into<Tensor>) -> Self {
        self.names.feeds.push(tensor.into());
        self.values.push(value.into());
        self
    }

    /// Asks for a tensor.
    pub fn fetch(mut self, tensor: impl Into<String>) -> Self {
        self.names.fetches.push(tensor.into());
        self
    }

    /// Runs a node for its effect.
    pub fn target(mut self, node: impl Into<String>) -> Self {
        self.names.targets.push(node.into());
        self
    }

    /// Runs a node in a step of its own before this one, if no variable of the session has a value yet. See
    /// [`Outline::initializers`](super::Outline::initializers).
    #[doc(hidden)]
    pub fn initializer(mut self, node: impl Into<String>) -> Self {
        self.initializers.push(node.into());
        self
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
}

/// The result of a step.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Ran {
    /// The tensors that were asked for, in that order.
    pub outputs: Vec<Tensor>,
    /// The time and bytes of each node, if they were asked for.
    pub stats: StepStats,
}

/// A checked graph with its variables, from [`GraphManager::session`](super::GraphManager::session).
///
/// It is cheap to clone, and any number of steps may run at once.
///
/// ```
/// # use allcall_core::{Dispatcher, Status, graph::proto::GraphDef, tensor::Tensor};
/// use allcall_core::graph::{GraphManager, GraphOptions, Run};
///
/// # async fn example(dispatcher: &Dispatcher, c_is_a_plus_b: GraphDef) -> Result<(), Status> {
/// let session = GraphManager::new(dispatcher, GraphOptions::new()).session(c_is_a_plus_b)?;
/// let ran = session.run(Run::new().feed("a", vec![1, 2]).feed("b", vec![3, 4]).fetch("c")).await?;
/// assert_eq!(ran.outputs, [Tensor::from(vec![4, 6])]);
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Session(Arc<SessionState>);

struct SessionState {
    host: Arc<Host>,
    graph: Graph,
    variables: Variables,
    /// Cached plans, the newest first.
    plans: Mutex<VecDeque<(Names, Arc<Plan>)>>,
}

impl Session {
    pub(super) fn new(host: Arc<Host>, graph: Graph) -> Self {
        Self(Arc::new(SessionState { host, graph, variables: Variables::new(), plans: Mutex::default() }))
    }

    /// The type of a tensor, which is what a feed for it must have.
    pub fn dtype(&self, tensor: &str) -> Result<DataType, Status> {
        self.0.graph.feed_port(tensor).map(|port| self.0.graph.dtype(port))
    }

    /// Runs the nodes that the fetches and targets need, and no others. Dropping the future cancels the step.
    pub async fn run(&self, run: Run) -> Result<Ran, Status> {
        self.initialize_and_run(run, None).await
    }

    /// As [`run`](Self::run), with what became of each node.
    #[doc(hidden)]
    pub async fn run_traced(&self, run: Run) -> (Result<Ran, Status>, Trace) {
        let mut trace = Trace::new();
        (self.initialize_and_run(run, Some(&mut trace)).await, trace)
    }

    async fn initialize_and_run(&self, mut run: Run, mut trace: Option<&mut Trace>) -> Result<Ran, Status> {
        if !run.initializers.is_empty() && self.0.variables.is_empty() {
            let names = Names { targets: std::mem::take(&mut run.initializers), ..Names::default() };
            let first = Run { names, timeout: run.timeout, cancel: run.cancel.clone(), ..Run::default() };
            Box::pin(self.step(first, trace.as_deref_mut())).await?;
        }
        self.step(run, trace).await
    }

    async fn step(&self, run: Run, trace: Option<&mut Trace>) -> Result<Ran, Status> {
        let SessionState { host, variables, .. } = &*self.0;
        let plan = self.plan(&run.names)?;
        for ((name, value), &expected) in run.names.feeds.iter().zip(&run.values).zip(&plan.feed_types) {
            if value.dtype() != expected.stored() {
                return Err(Status::invalid_argument(format!(
                    "feed `{name}` must be {expected}, but it is {}",
                    value.dtype()
                )));
            }
        }
        let rendezvous = plan.uses_rendezvous.then(|| Rendezvous::new(host.budget.clone()));
        if let Some(rendezvous) = &rendezvous {
            rendezvous.close_inputs();
        }
        let context = StepContext {
            id: 0,
            host,
            variables,
            rendezvous: rendezvous.as_ref(),
            watch: None,
            timeout: run.timeout,
            cancel: run.cancel.as_ref(),
            record: run.stats,
        };
        let arguments = run.values.into_iter().map(|value| Some(CountedTensor::borrowed(value))).collect();
        let (results, stats) = executor::run(&plan, &context, arguments, trace).await?;
        let live = |(result, name): (Option<CountedTensor>, _)| {
            result.map(|held| held.tensor).ok_or_else(|| dead(format!("`{name}`")))
        };
        Ok(Ran { outputs: results.into_iter().zip(&run.names.fetches).map(live).collect::<Result<_, _>>()?, stats })
    }

    fn plan(&self, names: &Names) -> Result<Arc<Plan>, Status> {
        if let Some((_, plan)) = lock(&self.0.plans).iter().find(|(known, _)| known == names) {
            return Ok(plan.clone());
        }
        let Names { feeds, fetches, targets } = names;
        let plan = Arc::new(Plan::for_session(&self.0.graph, Selection { feeds, fetches, targets }, &self.0.host)?);
        let mut plans = lock(&self.0.plans);
        plans.truncate(CACHED_PLANS - 1);
        plans.push_front((names.clone(), plan.clone()));
        Ok(plan)
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").finish_non_exhaustive()
    }
}

/// The error for fetching a dead tensor, which is the output of a branch that was not taken.
pub(super) fn dead(name: impl fmt::Display) -> Status {
    Status::invalid_argument(format!("{name} has no value: it is on a branch that was not taken"))
}
