//! The worker's methods for sessions, graphs and tensors. `RunGraph` is in [`super::run_graph`].

use super::recent_ids::RecentIds;
use super::reply::Reply;
use super::request_reader::RequestReader;
use super::run_graph::PartialRuns;
use super::sessions::{SHARED, Sessions};
use super::{Metrics, lock, stats_protos};
use allcall_core::graph::proto::{
    CleanupAllRequest, CleanupGraphRequest, CreateWorkerSessionRequest, DeregisterGraphRequest, Device, Empty,
    GetStatusResponse, RecvTensorRequest, RecvTensorResponse, RegisterGraphRequest, RegisterGraphResponse,
    SessionHandle,
};
use allcall_core::graph::{
    DeviceName, GraphManager, MasterSession, RegisteredGraph, Registration, RendezvousKey, Reservation, Variables,
};
use allcall_core::{Code, Status};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::{fmt, time::Duration};
use tokio::sync::Semaphore;

/// A graph can take hundreds of times its encoded size while it is checked. So this many small ones are checked at a
/// time, or one large one and one small one.
pub(super) const CHECK_PERMITS: usize = 4;
const PERMITS_FOR_LARGE_GRAPH: u32 = 3;
const SMALL_GRAPH_BYTES: usize = 256 << 10;

/// The field `tensor` of `RecvTensorResponse`.
const RESPONSE_TENSOR: u32 = 1;

/// `tensorflow.WorkerService` as a tonic service, from [`Worker::into_service`](super::Worker::into_service).
#[derive(Clone)]
pub struct WorkerService(pub(super) Arc<WorkerState>);

pub(super) struct WorkerState {
    pub(super) graphs: GraphManager,
    pub(super) requests: RequestReader,
    pub(super) graph_checks: Arc<Semaphore>,
    pub(super) sessions: Mutex<Sessions>,
    pub(super) partial_runs: Mutex<PartialRuns>,
    pub(super) recent_runs: Mutex<RecentIds>,
    pub(super) recent_receives: Mutex<RecentIds>,
    pub(super) recent_clean_ups: Mutex<RecentIds>,
    pub(super) metrics: Arc<Metrics>,
    pub(super) max_message_bytes: usize,
    pub(super) session_expiry: Duration,
    pub(super) stopping: AtomicBool,
}

/// The session of a request. Its handle only applies if the master says that it created that session here.
pub(super) fn session_of(handle: &str, was_created: bool) -> &str {
    if was_created { handle } else { SHARED }
}

impl WorkerService {
    /// Its metrics, in the OpenMetrics text that Prometheus reads.
    pub fn metrics(&self) -> String {
        let (sessions, usage) = (lock(&self.0.sessions).len(), self.0.graphs.usage());
        self.0.metrics.render([sessions as u64, usage.graphs as u64, usage.steps as u64, usage.bytes])
    }

    /// Drops abandoned sessions, graphs and steps. [`Worker::bind`](super::Worker::bind)'s server does so every second.
    pub fn expire(&self) {
        let expired = lock(&self.0.sessions).expire(self.0.session_expiry);
        self.forget(&expired, "session expired");
        lock(&self.0.partial_runs).expire(self.0.session_expiry);
        self.0.graphs.expire();
    }

    pub(super) async fn get_status(&self, _: Empty) -> Result<GetStatusResponse, Status> {
        let describe = |device: &allcall_core::graph::Device| Device {
            name: device.name.clone(),
            device_type: "CPU".to_owned(),
            // What TensorFlow's own CPU devices report. Nothing enforces it.
            memory_limit: 256 << 20,
            incarnation: device.incarnation,
            physical_device_desc: MasterSession::WORKER_DEVICE.to_owned(),
        };
        Ok(GetStatusResponse { device_attributes: self.0.graphs.devices().iter().map(describe).collect() })
    }

    pub(super) async fn create_session(&self, request: CreateWorkerSessionRequest) -> Result<Empty, Status> {
        self.check_serving()?;
        let stale = lock(&self.0.sessions).close_from_before_restart(&request);
        self.forget(&stale, "session closed, as its master restarted");
        let session = request.session_handle.clone();
        lock(&self.0.sessions).create(request)?;
        tracing::info!(session = session.as_str(), "session opened");
        Ok(Empty {})
    }

    pub(super) async fn delete_session(&self, request: SessionHandle) -> Result<Empty, Status> {
        if lock(&self.0.sessions).close(&request.session_handle) {
            // A master never deregisters its graphs.
            self.forget(&[request.session_handle], "session closed");
        }
        Ok(Empty {})
    }

    pub(super) async fn register_graph(
        self,
        request: RegisterGraphRequest,
        reading: Reservation,
    ) -> Result<Reply, Status> {
        self.check_serving()?;
        let session = session_of(&request.session_handle, request.create_worker_session_called).to_owned();
        let variables = lock(&self.0.sessions).touch(&session)?;
        let (worker, name) = (self.clone(), session.clone());
        let permits = if request.graph_def.len() > SMALL_GRAPH_BYTES { PERMITS_FOR_LARGE_GRAPH } else { 1 };
        let permits = self.0.graph_checks.clone().acquire_many_owned(permits).await;
        // Checking a large graph takes long enough to hold up other requests.
        let registered = tokio::task::spawn_blocking(move || {
            let _held = (permits, reading);
            worker.register(&name, request, variables)
        })
        .await;
        match registered.map_err(|error| Status::new(Code::Internal, error.to_string()))? {
            Ok(graph_handle) => {
                tracing::info!(session = session.as_str(), graph = graph_handle, "graph registered");
                Ok(Reply::of(&RegisterGraphResponse { graph_handle }))
            }
            Err(status) => {
                tracing::warn!(
                    session = session.as_str(),
                    code = status.code().name(),
                    error = status.message(),
                    "graph refused"
                );
                Err(status)
            }
        }
    }

    fn register(&self, session: &str, request: RegisterGraphRequest, variables: Variables) -> Result<String, Status> {
        if request.debug_options.is_some_and(|debug| !debug.debug_tensor_watch_opts.is_empty()) {
            let message = "debug_tensor_watch_opts is not supported: a graph may not make this worker write files";
            return Err(Status::new(Code::Unimplemented, message));
        }
        let graph = self.0.graphs.decode(request.graph_def)?;
        // As in TensorFlow, the master places the nodes, so each must already name its device in full.
        if let Some(node) =
            graph.node.iter().find(|node| !DeviceName::parse(&node.device).is_ok_and(|name| name.is_full()))
        {
            let (name, device, example) = (&node.name, &node.device, &self.0.graphs.devices()[0].name);
            return Err(Status::invalid_argument(format!(
                "node `{name}` needs a full device name such as {example}, not `{device}`"
            )));
        }
        let build_cost_model = request.graph_options.is_some_and(|options| options.build_cost_model > 0);
        let mut registration = Registration::new().variables(variables).cost_model(build_cost_model);
        if request.collective_graph_key != 0 {
            registration = registration.collective_graph_key(request.collective_graph_key);
        }
        let handle = self.0.graphs.register(session, graph, registration)?;
        // The session may have closed meanwhile, and then nobody else would free the graph.
        let still_open = lock(&self.0.sessions).touch(session);
        still_open.map(|_| handle).inspect_err(|_| self.0.graphs.deregister_session(session))
    }

    pub(super) async fn deregister_graph(&self, request: DeregisterGraphRequest) -> Result<Empty, Status> {
        self.graph_in(
            session_of(&request.session_handle, request.create_worker_session_called),
            &request.graph_handle,
        )?;
        self.0.graphs.deregister(&request.graph_handle).map(|()| Empty {})
    }

    pub(super) async fn recv_tensor(self, request: RecvTensorRequest) -> Result<Reply, Status> {
        lock(&self.0.recent_receives).admit("RecvTensor", request.request_id)?;
        let RendezvousKey { sender, incarnation, .. } = request.rendezvous_key.parse()?;
        let device = self.0.graphs.devices().iter().find(|device| device.name == sender);
        let actual = device
            .ok_or_else(|| Status::invalid_argument(format!("{sender} is not a device of this worker")))?
            .incarnation;
        if incarnation != actual {
            let message = format!(
                "RecvTensor expects a different device incarnation: {incarnation} vs. {actual}. This worker probably restarted."
            );
            return Err(Status::new(Code::Aborted, message));
        }
        let tensor = self.0.graphs.recv_tensor(request.step_id, &request.rendezvous_key).await?;
        let (is_dead, send_start_micros) = (tensor.is_none(), stats_protos::micros(stats_protos::wall_time()));
        let rest = Reply::of(&RecvTensorResponse { tensor: None, is_dead, send_start_micros });
        let reservation = self.0.graphs.count_as_running(tensor.as_slice())?;
        let Some(tensor) = tensor else { return Ok(rest) };
        Ok(Reply::default().then_field(RESPONSE_TENSOR, Reply::tensor(&tensor)).then(rest).counted(reservation))
    }

    pub(super) async fn cleanup_graph(&self, request: CleanupGraphRequest) -> Result<Empty, Status> {
        lock(&self.0.recent_clean_ups).insert(request.step_id);
        self.0.graphs.clean_up(request.step_id);
        lock(&self.0.partial_runs).end(request.step_id);
        Ok(Empty {})
    }

    pub(super) async fn cleanup_all(&self, request: CleanupAllRequest) -> Result<Empty, Status> {
        let variables = lock(&self.0.sessions).shared_variables.clone();
        // No container at all means the default one, whose name is empty.
        let default = request.container.is_empty().then_some("");
        request.container.iter().map(String::as_str).chain(default).for_each(|container| variables.clear(container));
        Ok(Empty {})
    }

    /// Finds a graph by handle. Another session's graph counts as unknown.
    pub(super) fn graph_in(&self, session: &str, handle: &str) -> Result<Arc<RegisteredGraph>, Status> {
        lock(&self.0.sessions).touch(session)?;
        let graph = Some(self.0.graphs.graph(handle)?).filter(|graph| graph.session() == session);
        graph.ok_or_else(|| {
            Status::new(Code::Aborted, format!("Graph handle is not found: {handle}. It is another session's."))
        })
    }

    pub(super) fn check_serving(&self) -> Result<(), Status> {
        if self.0.stopping.load(Ordering::Relaxed) { Err(stopping()) } else { Ok(()) }
    }

    fn forget(&self, sessions: &[String], why: &str) {
        for session in sessions {
            self.0.graphs.deregister_session(session);
            tracing::info!(session = session.as_str(), "{why}");
        }
    }
}

pub(super) fn stopping() -> Status {
    Status::new(Code::Unavailable, "the worker is stopping")
}

impl fmt::Debug for WorkerService {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("WorkerService").field(&self.0.graphs).finish()
    }
}
