//! Registering a graph, and the table of graphs by handle.

use crate::graph::compile::Plan;
use crate::graph::options::Host;
use crate::graph::proto::GraphDef;
use crate::graph::stats::CostModel;
use crate::graph::{NodeCost, RunStatistics, Variables, Watch};
use allcall_batch::support::lock;
use allcall_batch::{Code, Status};
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::{fmt, time::Duration};

/// How to register a graph.
///
/// With no fetches and no targets, every node runs. Each `Placeholder` or `_Arg` that is needed
/// becomes an input, and each `_Retval` an output, under its node's name.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Registration {
    pub(super) feeds: Vec<String>,
    pub(super) fetches: Vec<String>,
    pub(super) targets: Vec<String>,
    pub(super) variables: Option<Variables>,
    pub(super) watch: Option<Watch>,
    cost_model: bool,
    collective_graph_key: Option<i64>,
}

impl Registration {
    /// Runs every node.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes a tensor an input, in place of the node that would compute it.
    pub fn feed(mut self, tensor: impl Into<String>) -> Self {
        self.feeds.push(tensor.into());
        self
    }

    /// Makes a tensor an output.
    pub fn fetch(mut self, tensor: impl Into<String>) -> Self {
        self.fetches.push(tensor.into());
        self
    }

    /// Runs a node for its effect.
    pub fn target(mut self, node: impl Into<String>) -> Self {
        self.targets.push(node.into());
        self
    }

    /// Where the graph's variables live. By default the graphs of one session share theirs.
    pub fn variables(self, variables: Variables) -> Self {
        Self { variables: Some(variables), ..self }
    }

    /// Publishes the partitions and chosen tensors.
    pub fn watch(self, watch: Watch) -> Self {
        Self { watch: Some(watch), ..self }
    }

    /// Whether every step is timed for [`RegisteredGraph::cost_model`]. Defaults to false.
    pub fn cost_model(self, build: bool) -> Self {
        Self { cost_model: build, ..self }
    }

    /// A number that is kept for [`RegisteredGraph::collective_graph_key`].
    pub fn collective_graph_key(self, key: i64) -> Self {
        Self { collective_graph_key: Some(key), ..self }
    }
}

/// A registered graph's partitions and statistics. They stay readable after it is deregistered.
pub struct RegisteredGraph {
    session: String,
    pub(super) plan: Plan,
    pub(super) variables: Variables,
    pub(super) watch: Option<Watch>,
    pub(super) costs: Option<Mutex<CostModel>>,
    collective_graph_key: Option<i64>,
    pub(super) history: Mutex<History>,
}

pub(super) struct History {
    pub(super) statistics: RunStatistics,
    pub(super) last_used: Duration,
}

impl RegisteredGraph {
    /// The session that it was registered for.
    pub fn session(&self) -> &str {
        &self.session
    }

    /// Each execution unit's device and nodes.
    pub fn partitions(&self) -> Vec<(String, GraphDef)> {
        self.plan.partitions()
    }

    /// How its steps have gone.
    pub fn statistics(&self) -> RunStatistics {
        lock(&self.history).statistics.clone()
    }

    /// What each node has cost, in order of name. It is empty without [`Registration::cost_model`].
    pub fn cost_model(&self) -> Vec<NodeCost> {
        self.costs.as_ref().map(|costs| lock(costs).nodes()).unwrap_or_default()
    }

    /// The key that it was registered with.
    pub fn collective_graph_key(&self) -> Option<i64> {
        self.collective_graph_key
    }

    fn is_idle(&self, now: Duration, expiry: Duration) -> bool {
        let history = lock(&self.history);
        history.statistics.running == 0 && now >= history.last_used.saturating_add(expiry)
    }
}

impl fmt::Debug for RegisteredGraph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RegisteredGraph").field("session", &self.session).finish_non_exhaustive()
    }
}

#[derive(Default)]
pub(super) struct GraphTable {
    graphs: HashMap<String, Arc<RegisteredGraph>>,
    /// The variables of each session that has a graph, and how many graphs it has.
    sessions: HashMap<String, (Variables, usize)>,
    issued: u64,
}

impl GraphTable {
    pub(super) fn len(&self) -> usize {
        self.graphs.len()
    }

    pub(super) fn insert(
        &mut self,
        session: &str,
        plan: Plan,
        asked: Registration,
        host: &Host,
    ) -> Result<String, Status> {
        let limit = host.options.max_graphs;
        if self.graphs.len() >= limit {
            return Err(Status::new(
                Code::ResourceExhausted,
                format!("the limit of {limit} registered graphs is reached"),
            ));
        }
        let (shared, count) = self.sessions.entry(session.to_owned()).or_default();
        *count += 1;
        let graph = RegisteredGraph {
            session: session.to_owned(),
            plan,
            variables: asked.variables.unwrap_or_else(|| shared.clone()),
            watch: asked.watch,
            costs: asked.cost_model.then(Mutex::default),
            collective_graph_key: asked.collective_graph_key,
            history: Mutex::new(History { statistics: RunStatistics::default(), last_used: host.now() }),
        };
        self.issued += 1;
        let handle = format!("{:016x}", self.issued);
        self.graphs.insert(handle.clone(), Arc::new(graph));
        Ok(handle)
    }

    pub(super) fn get(&self, handle: &str) -> Result<Arc<RegisteredGraph>, Status> {
        self.graphs.get(handle).cloned().ok_or_else(|| unknown(handle))
    }

    pub(super) fn remove(&mut self, handle: &str) -> Result<Arc<RegisteredGraph>, Status> {
        let graph = self.graphs.remove(handle).ok_or_else(|| unknown(handle))?;
        self.leave(&graph.session);
        Ok(graph)
    }

    /// Gives the graphs back, so that they can be freed outside the table's lock.
    pub(super) fn remove_where(&mut self, unwanted: impl Fn(&RegisteredGraph) -> bool) -> Vec<Arc<RegisteredGraph>> {
        let removed: Vec<_> = self.graphs.extract_if(|_, graph| unwanted(graph)).map(|(_, graph)| graph).collect();
        removed.iter().for_each(|graph| self.leave(&graph.session));
        removed
    }

    pub(super) fn expire(&mut self, host: &Host) -> Vec<Arc<RegisteredGraph>> {
        let now = host.now();
        self.remove_where(|graph| graph.is_idle(now, host.options.graph_expiry))
    }

    fn leave(&mut self, session: &str) {
        if let Some((_, count)) = self.sessions.get_mut(session) {
            *count -= 1;
            if *count == 0 {
                self.sessions.remove(session);
            }
        }
    }
}

fn unknown(handle: &str) -> Status {
    let message =
        format!("Graph handle is not found: {handle}. It was deregistered or expired, or this worker restarted.");
    Status::new(Code::Aborted, message)
}
