//! Runs a graph through a real TensorFlow master, as TensorFlow's own `Session` does.

mod declare_ops;

use super::compile::split_port;
use super::proto::{
    self, CreateSessionRequest, ListDevicesResponse, NamedTensor, RunOptions, RunStepRequest, RunStepResponse,
    SessionHandle,
};
use super::{NodeStats, Ran, Run, StepStats, text};
use crate::tensor::{Limit, Tensor};
use allcall_batch::{Address, Call, Code, Dispatcher, Status, encode};
use futures_util::future::{Either, select};
use prost::Message;
use std::{collections::HashMap, pin::pin, time::Duration};

/// `RunOptions.SOFTWARE_TRACE`.
const SOFTWARE_TRACE: i32 = 1;

/// A session on a TensorFlow master. [`close`](Self::close) it, or the master keeps it.
///
/// ```
/// # use allcall_core::{Dispatcher, Status};
/// use allcall_core::graph::{MasterSession, Run};
///
/// # async fn example(dispatcher: &Dispatcher, graph: &[u8]) -> Result<(), Status> {
/// let session = MasterSession::open(dispatcher, "127.0.0.1:2222", graph).await?;
/// let ran = session.run(Run::new().feed("a", 1).feed("b", 2).fetch("c")).await;
/// session.close().await?;
/// println!("{:?}", ran?.outputs);
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
pub struct MasterSession {
    dispatcher: Dispatcher,
    address: Address,
    handle: String,
}

impl MasterSession {
    /// The `physical_device_desc` by which a client recognises the devices of allcall workers.
    #[doc(hidden)]
    pub const WORKER_DEVICE: &str = "allcall worker";

    /// Gives the master a `GraphDef`, binary or text. A bare address is plaintext, as TensorFlow's servers are.
    ///
    /// `Rpc` and `TryRpc` are declared to the master, and those without a device are assigned to the cluster's allcall
    /// workers in turn. The rest of the graph is passed on as it is.
    pub async fn open(dispatcher: &Dispatcher, address: impl Into<Address>, graph: &[u8]) -> Result<Self, Status> {
        // A step that was sent twice would make its calls twice.
        let dispatcher = dispatcher.with(|options| options.retries(0).hedge(None));
        let mut session = Self { dispatcher, address: address.into().plaintext_by_default(), handle: String::new() };
        let binary = if text::is_binary(graph) { graph.to_vec() } else { text::read(graph)?.encode_to_vec() };
        let graph_def = declare_ops::prepare(binary, async || {
            let devices: ListDevicesResponse = session.send(session.call("ListDevices", &())).await?;
            let ours =
                devices.remote_device.into_iter().filter(|device| device.physical_device_desc == Self::WORKER_DEVICE);
            Ok(ours.map(|device| device.name).collect())
        });
        let request = CreateSessionRequest { graph_def: graph_def.await?.into() };
        session.handle = session.send::<SessionHandle>(session.call("CreateSession", &request)).await?.session_handle;
        Ok(session)
    }

    /// Runs one step. Its stats come from every task, timed from the first node to begin.
    pub async fn run(&self, run: Run) -> Result<Ran, Status> {
        // A master hangs if one session spells a tensor both `c` and `c:0`.
        let full_name = |tensor: &String| {
            let (node, output) = split_port(tensor);
            format!("{node}:{output}")
        };
        let feed = |(name, value): (_, &Tensor)| NamedTensor { name: full_name(name), tensor: Some(value.to_proto()) };
        // To the master, 0 is no limit.
        let timeout_in_ms = run.timeout.map_or(0, |timeout| timeout.as_millis().clamp(1, i32::MAX as u128) as i64);
        let request = RunStepRequest {
            session_handle: self.handle.clone(),
            feed: run.names.feeds.iter().zip(&run.values).map(feed).collect(),
            fetch: run.names.fetches.iter().map(full_name).collect(),
            target: run.names.targets,
            options: Some(RunOptions { trace_level: if run.stats { SOFTWARE_TRACE } else { 0 }, timeout_in_ms }),
            store_errors_in_response_body: true,
        };
        let step = pin!(self.send::<RunStepResponse>(self.call("RunStep", &request).timeout(run.timeout)));
        let Either::Left((response, _)) = select(step, run.cancel.unwrap_or_default().cancelled()).await else {
            return Err(Status::new(Code::Cancelled, "the step was cancelled"));
        };
        let RunStepResponse { tensor, metadata, status_code, status_error_message } = response?;
        if status_code != 0 {
            return Err(Status::new(Code::from_number(status_code).unwrap_or(Code::Unknown), status_error_message));
        }
        let by_name: HashMap<_, _> = tensor.into_iter().filter_map(|named| Some((named.name, named.tensor?))).collect();
        let output = |name: &String| {
            let missing = || Status::new(Code::Internal, format!("the master did not return `{name}`"));
            Tensor::from_proto(by_name.get(name).ok_or_else(missing)?, Limit::default())
        };
        let stats = metadata.and_then(|metadata| metadata.step_stats).map(stats).unwrap_or_default();
        Ok(Ran { outputs: request.fetch.iter().map(output).collect::<Result<_, _>>()?, stats })
    }

    /// Frees the session on the master and its workers.
    pub async fn close(self) -> Result<(), Status> {
        self.send(self.call("CloseSession", &SessionHandle { session_handle: self.handle.clone() })).await
    }

    fn call(&self, method: &str, request: &impl Message) -> Call {
        Call::new(&self.address, format!("tensorflow.MasterService/{method}"), encode(request))
    }

    async fn send<Response: Message + Default>(&self, call: Call) -> Result<Response, Status> {
        let outcome = self.dispatcher.call(call).await;
        outcome.decode().map_err(|status| match status.code() {
            Code::DeadlineExceeded if self.handle.is_empty() && outcome.sent => {
                let cause = "a master opens no session until every task of its cluster is up";
                let message = format!("{}; {cause}", status.message());
                status.with_message(message)
            }
            _ => status,
        })
    }
}

fn stats(recorded: proto::StepStats) -> StepStats {
    let micros = |micros: i64| Duration::from_micros(micros.try_into().unwrap_or(0));
    let runs =
        recorded.dev_stats.iter().flat_map(|device| device.node_stats.iter().map(move |node| (&device.device, node)));
    let origin = runs.clone().map(|(_, node)| micros(node.all_start_micros)).min().unwrap_or_default();
    let convert = |(device, node): (&String, &proto::NodeExecStats)| {
        let size =
            |output: &proto::NodeOutput| Some(output.tensor_description?.allocation_description?.requested_bytes);
        let output_bytes: Vec<u64> = node.output.iter().map(|output| size(output).unwrap_or(0)).collect();
        // The label reads `name = Op(inputs)`.
        let op = node.timeline_label.split_once(" = ").and_then(|(_, call)| call.split('(').next());
        NodeStats {
            node: node.node_name.clone(),
            op: op.unwrap_or_default().to_owned(),
            device: device.clone(),
            start: micros(node.all_start_micros) - origin,
            elapsed: micros(node.all_end_rel_micros),
            bytes: output_bytes.iter().fold(0, |sum, &bytes| bytes.saturating_add(sum)),
            output_bytes,
        }
    };
    StepStats { nodes: runs.map(convert).collect(), omitted: 0 }
}
