//! The graph manager: graphs by handle and steps by id, as a TensorFlow worker keeps them.

mod registered;
mod step;
mod step_table;

pub use registered::{RegisteredGraph, Registration};
pub use step::Step;

use super::compile::{Graph, Plan, Selection};
use super::options::Host;
use super::proto::GraphDef;
use super::rendezvous::{Rendezvous, SentBy, SlotKey};
use super::session::dead;
use super::{Device, GraphOptions, Ran, Reservation, Session, Watched, binary};
use crate::tensor::Tensor;
use allcall_batch::support::lock;
use allcall_batch::{Bytes, Code, Dispatcher, Status};
use futures_util::future::{Either, select};
use registered::GraphTable;
use std::sync::{Arc, Mutex};
use std::{fmt, time::Duration};
use step_table::StepTable;

/// Using the manager also drops what has expired, at most this often.
const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

/// Runs graphs of calls. It is cheap to clone, and any number of steps may run at once.
///
/// It spawns nothing: a step advances while its future is polled, and dropping that cancels it.
///
/// ```
/// # use allcall_core::{Dispatcher, Status, graph::proto::GraphDef, tensor::Tensor};
/// use allcall_core::graph::{GraphManager, GraphOptions, Registration, Step};
///
/// # async fn example(dispatcher: &Dispatcher, c_is_a_plus_b: GraphDef) -> Result<(), Status> {
/// let graphs = GraphManager::new(dispatcher, GraphOptions::new());
/// let handle = graphs.register("my session", c_is_a_plus_b, Registration::new().fetch("c"))?;
///
/// let step = Step::new(1).input("a", vec![1, 2]).input("b", vec![3, 4]).output("c");
/// assert_eq!(graphs.execute(&handle, step).await?.outputs, [Tensor::from(vec![4, 6])]);
/// graphs.clean_up(1);
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct GraphManager(Arc<ManagerState>);

struct ManagerState {
    host: Arc<Host>,
    graphs: Mutex<GraphTable>,
    steps: Mutex<StepTable>,
    next_sweep: Mutex<Duration>,
}

/// What a [`GraphManager`] holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// Registered graphs.
    pub graphs: usize,
    /// Step ids that a request has used, and that have not been cleaned up.
    pub steps: usize,
    /// The bytes that count against [`GraphOptions::max_held_bytes`].
    pub bytes: u64,
}

impl GraphManager {
    /// A manager whose `Rpc` and `TryRpc` nodes use the protocols, limits and headers of `dispatcher`.
    pub fn new(dispatcher: &Dispatcher, options: GraphOptions) -> Self {
        let host = Arc::new(Host::new(dispatcher, options));
        Self(Arc::new(ManagerState {
            host,
            graphs: Mutex::default(),
            steps: Mutex::default(),
            next_sweep: Mutex::default(),
        }))
    }

    /// Its devices.
    pub fn devices(&self) -> &[Device] {
        &self.0.host.devices.all
    }

    /// Decodes a binary graph. Its size in memory is checked first, since that can be far larger than its encoding.
    pub fn decode(&self, bytes: Bytes) -> Result<GraphDef, Status> {
        let GraphOptions { max_nodes, max_held_bytes, .. } = self.0.host.options;
        binary::decode(bytes, max_nodes, max_held_bytes)
    }

    /// Checks a graph and returns the simple way to run it, which needs no handles or step ids.
    ///
    /// An unsupported op is NOT_FOUND, and any other fault INVALID_ARGUMENT. Both name the node.
    pub fn session(&self, graph: GraphDef) -> Result<Session, Status> {
        Ok(Session::new(self.0.host.clone(), Graph::new(graph, &self.0.host)?))
    }

    /// Checks a graph, splits it over the devices and returns its handle.
    ///
    /// It may already be partitioned: pass the nodes of all its partitions as one graph.
    pub fn register(&self, session: &str, graph: GraphDef, registration: Registration) -> Result<String, Status> {
        let host = &*self.0.host;
        self.sweep();
        let Registration { feeds, fetches, targets, watch, .. } = &registration;
        let watched = watch.as_ref().map_or(&[][..], |watch| &watch.tensors);
        let plan =
            Plan::for_registration(Graph::new(graph, host)?, Selection { feeds, fetches, targets }, watched, host)?;
        if let Some(watch) = watch {
            plan.partitions().iter().for_each(|(device, graph)| watch.publish(Watched::Partition { device, graph }));
        }
        lock(&self.0.graphs).insert(session, plan, registration, host)
    }

    /// The graph behind a handle. An unknown handle is ABORTED, here and wherever else one is taken.
    pub fn graph(&self, handle: &str) -> Result<Arc<RegisteredGraph>, Status> {
        self.sweep();
        lock(&self.0.graphs).get(handle)
    }

    /// Forgets a graph. Its running steps go on to their end.
    pub fn deregister(&self, handle: &str) -> Result<(), Status> {
        let removed = lock(&self.0.graphs).remove(handle);
        removed.map(drop)
    }

    /// Forgets the graphs of one session.
    pub fn deregister_session(&self, session: &str) {
        let _removed = lock(&self.0.graphs).remove_where(|graph| graph.session() == session);
    }

    /// Forgets every graph.
    pub fn deregister_all(&self) {
        let _removed = lock(&self.0.graphs).remove_where(|_| true);
    }

    /// Runs one step, and gives the outputs that it asks for.
    ///
    /// An id that is in use is ALREADY_EXISTS. A failure also reaches everyone who sends or
    /// receives under the id, until [`clean_up`](Self::clean_up).
    pub async fn execute(&self, handle: &str, step: Step) -> Result<Ran, Status> {
        let graph = self.graph(handle).inspect_err(|status| self.refuse(step.id, status))?;
        let in_use = self.use_step(step.id)?;
        in_use.rendezvous().start(step.id, step.replace)?;
        step.run(&graph, in_use.rendezvous(), &self.0.host).await
    }

    /// Fails a step that will never start, so that whoever waits for its outputs hears why.
    ///
    /// It does nothing if the step has started, or if no request has used its id.
    pub fn refuse(&self, step_id: i64, status: &Status) {
        lock(&self.0.steps).refuse(step_id, status);
    }

    /// Leaves inputs for a step, before it starts or, with [`Step::inputs_follow`], while it runs.
    pub fn send_inputs<K: AsRef<str>>(
        &self,
        step_id: i64,
        inputs: impl IntoIterator<Item = (K, Tensor)>,
    ) -> Result<(), Status> {
        let in_use = self.use_step(step_id)?;
        let send = |(key, tensor): (K, _)| {
            in_use.rendezvous().send(SlotKey::parse(key.as_ref())?, Some(tensor), SentBy::Client)
        };
        inputs.into_iter().try_for_each(send)
    }

    /// Says that no more inputs will be sent, which fails a step that still lacks one.
    pub fn close_inputs(&self, step_id: i64) -> Result<(), Status> {
        self.use_step(step_id).map(|in_use| in_use.rendezvous().close_inputs())
    }

    /// Waits for outputs, before, during or after their step. Each can be received once.
    ///
    /// A dead one is INVALID_ARGUMENT, and one that the step ends without is NOT_FOUND.
    pub async fn recv_outputs<K: AsRef<str>>(
        &self,
        step_id: i64,
        keys: impl IntoIterator<Item = K>,
    ) -> Result<Vec<Tensor>, Status> {
        let keys = keys.into_iter().map(|key| SlotKey::parse(key.as_ref())).collect::<Result<Vec<_>, _>>()?;
        let mut outputs = Vec::new();
        for key in keys {
            outputs.push(self.receive(step_id, key.clone()).await?.ok_or_else(|| dead(&key))?);
        }
        Ok(outputs)
    }

    /// As [`recv_outputs`](Self::recv_outputs) for one key, with `None` for a dead tensor.
    pub async fn recv_tensor(&self, step_id: i64, key: &str) -> Result<Option<Tensor>, Status> {
        self.receive(step_id, SlotKey::parse(key)?).await
    }

    /// Frees a step id and what it holds. If the step still runs or is awaited, that ends as ABORTED.
    pub fn clean_up(&self, step_id: i64) {
        lock(&self.0.steps).clean_up(step_id);
    }

    /// Ends every step, and every wait for one, with `status`, and frees their ids.
    pub fn abort_steps(&self, status: &Status) {
        lock(&self.0.steps).abort_all(status);
    }

    /// Drops idle graphs and abandoned steps. Using the manager does so too, at most once a second.
    pub fn expire(&self) {
        let _removed = lock(&self.0.graphs).expire(&self.0.host);
        lock(&self.0.steps).expire(&self.0.host);
    }

    /// Counts tensors that have left their step against [`GraphOptions::max_running_bytes`], while they are sent.
    #[doc(hidden)]
    pub fn count_as_running(&self, tensors: &[Tensor]) -> Result<Reservation, Status> {
        self.0.host.running.reserve(tensors.iter().map(Tensor::byte_size).fold(0, usize::saturating_add))
    }

    /// What it holds now.
    pub fn usage(&self) -> Usage {
        let graphs = lock(&self.0.graphs).len();
        Usage { graphs, steps: lock(&self.0.steps).len(), bytes: self.0.host.budget.used() }
    }

    async fn receive(&self, step_id: i64, key: SlotKey) -> Result<Option<Tensor>, Status> {
        let (host, in_use) = (&self.0.host, self.use_step(step_id)?);
        let mut answer = in_use.rendezvous().receive(key)?;
        loop {
            // The manager has no background task, so whoever waits must wake up to expire the step.
            let expiry = lock(&self.0.steps).expiry(step_id, host);
            match select(&mut answer, host.dispatcher.clock().sleep_until(expiry)).await {
                Either::Left((answer, _)) => {
                    return answer.map_err(|_| Status::new(Code::Aborted, "the step is gone"))?;
                }
                Either::Right(_) => self.expire(),
            }
        }
    }

    fn use_step(&self, step_id: i64) -> Result<StepUse<'_>, Status> {
        self.sweep();
        let rendezvous = Some(lock(&self.0.steps).open(step_id, &self.0.host)?);
        Ok(StepUse { shared: &self.0, step_id, rendezvous })
    }

    fn sweep(&self) {
        let now = self.0.host.now();
        let mut next = lock(&self.0.next_sweep);
        if now >= *next {
            *next = now + SWEEP_INTERVAL;
            drop(next);
            self.expire();
        }
    }
}

impl fmt::Debug for GraphManager {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GraphManager").field("options", &self.0.host.options).field("usage", &self.usage()).finish()
    }
}

/// One request's use of a step id. Dropping it restarts the step's time to expiry, or forgets the id if nothing was
/// done with it.
struct StepUse<'a> {
    shared: &'a ManagerState,
    step_id: i64,
    rendezvous: Option<Arc<Rendezvous>>,
}

impl StepUse<'_> {
    fn rendezvous(&self) -> &Rendezvous {
        self.rendezvous.as_ref().expect("it is only taken on drop")
    }
}

impl Drop for StepUse<'_> {
    fn drop(&mut self) {
        self.rendezvous = None;
        let mut steps = lock(&self.shared.steps);
        steps.touch(self.step_id, self.shared.host.now());
        steps.forget_if_unused(self.step_id);
    }
}
