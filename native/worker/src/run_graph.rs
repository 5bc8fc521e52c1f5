//! `RunGraph`: whole steps, and partial runs, which spread one step over several requests.

use super::reply::Reply;
use super::service::{WorkerService, session_of};
use super::{Metrics, lock, stats_protos};
use allcall_core::graph::proto::{NamedTensor, RunGraphRequest, RunGraphResponse};
use allcall_core::graph::{Ran, RendezvousKey, Reservation, Step};
use allcall_core::tensor::{Limit, Tensor};
use allcall_core::{Code, Status};
use std::collections::HashMap;
use std::time::{Duration, Instant};
use tokio::task::JoinHandle;

/// The fields `recv` of `RunGraphResponse`, and `tensor` of `NamedTensor`.
const RESPONSE_RECV: u32 = 1;
const NAMED_TENSOR: u32 = 2;

/// The steps of partial runs, which go on between requests.
#[derive(Default)]
pub(super) struct PartialRuns(HashMap<i64, (Instant, JoinHandle<Result<Ran, Status>>)>);

impl PartialRuns {
    /// Most partial runs that have begun and not ended.
    const LIMIT: usize = 10_000;

    pub(super) fn end(&mut self, step_id: i64) -> Option<JoinHandle<Result<Ran, Status>>> {
        self.0.remove(&step_id).map(|(_, step)| step)
    }

    pub(super) fn expire(&mut self, age: Duration) {
        self.0.retain(|_, (began, step)| began.elapsed() < age || !step.is_finished());
    }
}

impl WorkerService {
    pub(super) async fn run_graph(self, request: RunGraphRequest, reading: Reservation) -> Result<Reply, Status> {
        let errors_in_body = request.store_errors_in_response_body;
        let mut early_cleanup = EarlyCleanup {
            worker: &self,
            step_id: Some(request.step_id).filter(|_| request.create_worker_session_called),
        };
        let result = self.run(request, reading).await;
        // ALREADY_EXISTS may mean that the id is another request's, which must be left to run.
        early_cleanup
            .step_id
            .take_if(|_| result.as_ref().err().is_none_or(|status| status.code() == Code::AlreadyExists));
        match result {
            Err(status) if errors_in_body => Ok(Reply::of(&RunGraphResponse {
                status_code: status.code() as i32,
                status_error_message: status.message().to_owned(),
                ..RunGraphResponse::default()
            })),
            result => result,
        }
    }

    async fn run(&self, mut request: RunGraphRequest, reading: Reservation) -> Result<Reply, Status> {
        lock(&self.0.recent_runs).admit("RunGraph", request.request_id)?;
        let step_id = request.step_id;
        let sent = std::mem::take(&mut request.send);
        let prepare = || {
            self.check_serving()?;
            let session = session_of(&request.session_handle, request.create_worker_session_called);
            let graph = self.graph_in(session, &request.graph_handle)?;
            request.recv_key.iter().try_for_each(|key| key.parse::<RendezvousKey>().map(drop))?;
            Ok((graph, self.inputs(sent)?))
        };
        let (graph, inputs) = prepare().inspect_err(|status| self.0.graphs.refuse(step_id, status))?;
        // From here on, the inputs count against the limits of steps.
        drop(reading);
        let _session = lock(&self.0.sessions).keep(graph.session());

        let (wanted, began) = (request.exec_opts.take().unwrap_or_default(), stats_protos::wall_time());
        let step = Step::new(step_id).replace_finished(true).stats(wanted.record_timeline || wanted.record_costs);
        let mut response = RunGraphResponse::default();
        let outputs = if request.is_partial {
            self.run_part(&request, step, inputs).await?
        } else {
            let step = inputs.into_iter().fold(step, |step, (key, tensor)| step.input(key, tensor));
            let ran =
                self.execute(&request.graph_handle, step_id, request.recv_key.iter().fold(step, Step::output)).await?;
            response.step_stats =
                (!ran.stats.nodes.is_empty()).then(|| stats_protos::step_stats(ran.stats.nodes, began));
            ran.outputs
        };

        let reservation = self.0.graphs.count_as_running(&outputs)?;
        let reply = request.recv_key.into_iter().zip(outputs).fold(Reply::default(), |reply, (name, tensor)| {
            let named = Reply::of(&NamedTensor { name, tensor: None });
            reply.then_field(RESPONSE_RECV, named.then_field(NAMED_TENSOR, Reply::tensor(&tensor)))
        });
        response.cost_graph = wanted.record_costs.then(|| stats_protos::cost_graph(graph.cost_model()));
        if wanted.record_partition_graphs {
            response.partition_graph = graph.partitions().into_iter().map(|(_, partition)| partition).collect();
        }
        Ok(reply.then(Reply::of(&response)).counted(reservation))
    }

    /// Decodes a step's inputs. A tensor may give one value for a huge shape, so their decoded sizes together are held
    /// to the limit on a request's size.
    fn inputs(&self, sent: Vec<NamedTensor>) -> Result<Vec<(String, Tensor)>, Status> {
        let mut room = self.0.max_message_bytes;
        let input = |named: NamedTensor| {
            named.name.parse::<RendezvousKey>()?;
            let tensor = Tensor::from_owned_proto(named.tensor.unwrap_or_default(), Limit::new(room))?;
            room = room.saturating_sub(tensor.byte_size());
            Ok((named.name, tensor))
        };
        sent.into_iter().map(input).collect()
    }

    async fn execute(&self, handle: &str, step_id: i64, step: Step) -> Result<Ran, Status> {
        let mut counted = StepMetrics::begin(&self.0.metrics);
        let result = self.0.graphs.execute(handle, step).await;
        counted.code = result.as_ref().map_or_else(Status::code, |_| Code::Ok);
        // The message is left to the debug level, as it can quote a server or a tensor.
        result.inspect_err(|status| {
            tracing::info!(step_id, graph = handle, code = status.code().name(), "step failed");
            tracing::debug!(step_id, error = status.message(), "why the step failed");
        })
    }

    async fn run_part(
        &self,
        request: &RunGraphRequest,
        step: Step,
        inputs: Vec<(String, Tensor)>,
    ) -> Result<Vec<Tensor>, Status> {
        let (graphs, step_id) = (&self.0.graphs, request.step_id);
        {
            let mut runs = lock(&self.0.partial_runs);
            if runs.0.len() >= PartialRuns::LIMIT && !runs.0.contains_key(&step_id) {
                let message = format!("the limit of {} partial runs is reached", PartialRuns::LIMIT);
                return Err(Status::new(Code::ResourceExhausted, message));
            }
            let (worker, handle) = (self.clone(), request.graph_handle.clone());
            let whole = async move { worker.execute(&handle, step_id, step.inputs_follow(true)).await };
            runs.0.entry(step_id).or_insert_with(|| (Instant::now(), tokio::spawn(whole)));
        }
        graphs.send_inputs(step_id, inputs)?;
        if request.is_last_partial_run {
            graphs.close_inputs(step_id)?;
            let last = lock(&self.0.partial_runs).end(step_id);
            if let Some(step) = last {
                step.await.map_err(|error| Status::new(Code::Internal, error.to_string()))??;
            }
        }
        graphs.recv_outputs(step_id, &request.recv_key).await
    }
}

/// Cleans up a failed step whose CleanupGraph arrived before its RunGraph.
///
/// A master that cancels a step sends CleanupGraph at once, and that can overtake the RunGraph. It sends no second one.
struct EarlyCleanup<'a> {
    worker: &'a WorkerService,
    /// The step's id, or `None` if it needs no cleaning up here.
    step_id: Option<i64>,
}

impl Drop for EarlyCleanup<'_> {
    fn drop(&mut self) {
        if let Some(step_id) = self.step_id.filter(|&id| lock(&self.worker.0.recent_clean_ups).contains(id)) {
            self.worker.0.graphs.clean_up(step_id);
        }
    }
}

/// Counts a step as running until this is dropped, and then as ended. It is CANCELLED if the master dropped its
/// request.
struct StepMetrics<'a> {
    metrics: &'a Metrics,
    began: Instant,
    code: Code,
}

impl<'a> StepMetrics<'a> {
    fn begin(metrics: &'a Metrics) -> Self {
        metrics.running_steps.inc();
        Self { metrics, began: Instant::now(), code: Code::Cancelled }
    }
}

impl Drop for StepMetrics<'_> {
    fn drop(&mut self) {
        self.metrics.running_steps.dec();
        self.metrics.count_step(self.code, self.began.elapsed());
    }
}
