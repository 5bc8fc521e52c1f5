//! The devices and limits of a graph manager.

use super::device::Devices;
use super::memory_budget::MemoryBudget;
use super::{Ops, Peers};
use crate::tensor::Limit;
use allcall_batch::{Dispatcher, Registry};
use std::{fmt, sync::Arc, time::Duration};

/// Defaults of [`GraphOptions`]. They also bound [`read`](super::read), which takes no options.
pub(super) const MAX_NODES: usize = 400_000;
pub(super) const MAX_HELD_BYTES: u64 = 2 << 30;

/// The devices, ops and limits of a [`GraphManager`](super::GraphManager).
///
/// Passing a limit is a RESOURCE_EXHAUSTED error that states the limit.
#[derive(Clone)]
#[must_use]
pub struct GraphOptions {
    pub(super) devices: usize,
    pub(super) job: String,
    pub(super) task: u32,
    pub(super) ops: Ops,
    protocols: Option<Registry>,
    pub(super) peers: Option<Arc<dyn Peers>>,
    pub(super) around_long_ops: fn(&mut dyn FnMut()),
    pub(super) max_nodes: usize,
    pub(super) max_tensor_bytes: Limit,
    pub(super) max_step_bytes: u64,
    max_running_bytes: u64,
    pub(super) max_held_bytes: u64,
    pub(super) max_call_depth: usize,
    pub(super) max_iterations: u64,
    pub(super) max_graphs: usize,
    pub(super) max_steps: usize,
    pub(super) graph_expiry: Duration,
    pub(super) step_expiry: Duration,
}

impl GraphOptions {
    /// The defaults, which each method states.
    pub fn new() -> Self {
        Self {
            devices: 1,
            job: "localhost".to_owned(),
            task: 0,
            ops: Ops::standard(),
            protocols: None,
            peers: None,
            around_long_ops: |op| op(),
            max_nodes: MAX_NODES,
            max_tensor_bytes: Limit::default(),
            max_step_bytes: 2 << 30,
            max_running_bytes: u64::MAX,
            max_held_bytes: MAX_HELD_BYTES,
            max_call_depth: 1000,
            max_iterations: 2_000_000,
            max_graphs: 10_000,
            max_steps: 10_000,
            graph_expiry: Duration::from_secs(24 * 60 * 60),
            step_expiry: Duration::from_secs(10 * 60),
        }
    }

    /// How many CPU devices there are, from 1 to 1,024. Defaults to 1.
    pub fn devices(self, count: usize) -> Self {
        Self { devices: count.clamp(1, 1024), ..self }
    }

    /// The job and task in the devices' names. Defaults to task 0 of `localhost`.
    pub fn task(self, job: impl Into<String>, task: u32) -> Self {
        Self { job: job.into(), task, ..self }
    }

    /// The ops that graphs may use. Defaults to the built-in ones.
    pub fn ops(self, ops: Ops) -> Self {
        Self { ops, ..self }
    }

    /// What the `protocol` attribute of `Rpc` and `TryRpc` can name. Defaults to the dispatcher's protocols.
    pub fn protocols(self, protocols: Registry) -> Self {
        Self { protocols: Some(protocols), ..self }
    }

    /// Fetches what `_Recv` nodes expect from other tasks. By default the client has to send it.
    pub fn peers(self, peers: Arc<dyn Peers>) -> Self {
        Self { peers: Some(peers), ..self }
    }

    /// Wraps each op whose inputs are so large that it may block its thread for long. `run` must call its argument. It
    /// can first move other work off the thread, as tokio's `block_in_place` does. By default ops are called directly.
    pub fn around_long_ops(self, run: fn(&mut dyn FnMut())) -> Self {
        Self { around_long_ops: run, ..self }
    }

    /// Most nodes in a graph, with those of the functions that it calls. Defaults to 400,000.
    ///
    /// A graph may have four times as many inputs and outputs.
    pub fn max_nodes(self, nodes: usize) -> Self {
        Self { max_nodes: nodes.min(1 << 28), ..self }
    }

    /// Most bytes in one tensor that a node makes. Defaults to 1 GiB, or 256 MiB on 32-bit targets.
    pub fn max_tensor_bytes(self, bytes: usize) -> Self {
        Self { max_tensor_bytes: Limit::new(bytes), ..self }
    }

    /// Most bytes that one step holds at a time, in frames, in tensors between nodes and in its outputs. Defaults to 2 GiB.
    pub fn max_step_bytes(self, bytes: u64) -> Self {
        Self { max_step_bytes: bytes, ..self }
    }

    /// Most bytes that all running steps hold together, with the replies that a worker is sending. The step that would
    /// pass it fails. Defaults to no limit.
    pub fn max_running_bytes(self, bytes: u64) -> Self {
        Self { max_running_bytes: bytes, ..self }
    }

    /// Most bytes in all graphs, variables and tensors that wait to be received. Defaults to 2 GiB.
    pub fn max_held_bytes(self, bytes: u64) -> Self {
        Self { max_held_bytes: bytes, ..self }
    }

    /// How deep function calls may nest. Defaults to 1,000.
    pub fn max_call_depth(self, depth: usize) -> Self {
        Self { max_call_depth: depth, ..self }
    }

    /// Most loop iterations and function calls in one step, all counted together. Defaults to two million.
    pub fn max_iterations(self, iterations: u64) -> Self {
        Self { max_iterations: iterations, ..self }
    }

    /// Most graphs registered at a time. Defaults to 10,000.
    pub fn max_graphs(self, graphs: usize) -> Self {
        Self { max_graphs: graphs, ..self }
    }

    /// Most step ids that are running, awaited or holding tensors. Defaults to 10,000.
    pub fn max_steps(self, steps: usize) -> Self {
        Self { max_steps: steps, ..self }
    }

    /// How long a registered graph is kept after its last step. Defaults to a day.
    pub fn graph_expiry(self, idle: Duration) -> Self {
        Self { graph_expiry: idle, ..self }
    }

    /// How long a step is kept while it waits for its client to send an input or take an output. Defaults to ten
    /// minutes.
    pub fn step_expiry(self, idle: Duration) -> Self {
        Self { step_expiry: idle, ..self }
    }
}

impl Default for GraphOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for GraphOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { devices, job, task, .. } = self;
        f.debug_struct("GraphOptions")
            .field("devices", devices)
            .field("job", job)
            .field("task", task)
            .finish_non_exhaustive()
    }
}

/// What all the graphs and steps of one manager share.
pub(super) struct Host {
    pub(super) dispatcher: Dispatcher,
    pub(super) options: GraphOptions,
    pub(super) devices: Devices,
    /// For what is held between steps.
    pub(super) budget: Arc<MemoryBudget>,
    pub(super) running: Arc<MemoryBudget>,
}

impl Host {
    pub(super) fn new(dispatcher: &Dispatcher, options: GraphOptions) -> Self {
        let devices = Devices::new(&options.job, options.task, options.devices, dispatcher.clock().seed());
        // The nodes of a step share a batch, so one node's outcomes must not hold up or stop another's calls.
        let dispatcher = dispatcher.with(|batch| batch.with_independent_calls().finish_input(true));
        let budget = MemoryBudget::new("graphs, variables and unreceived tensors", options.max_held_bytes);
        let running = MemoryBudget::new("running steps and their replies", options.max_running_bytes);
        Self { dispatcher, devices, budget, running, options }
    }

    pub(super) fn protocols(&self) -> &Registry {
        self.options.protocols.as_ref().unwrap_or(self.dispatcher.registry())
    }

    pub(super) fn now(&self) -> Duration {
        self.dispatcher.clock().now()
    }
}
