//! The typed client for one server.

use super::cleanup_tasks::CleanupTasks;
use super::data::HandleOwner;
use super::messages::*;
use super::rpc::{Response, Rpc};
use super::rpc_attempts::RpcAttempts;
use super::run_progress::RunProgress;
use super::shape::layout_proto;
use super::{ChannelType, Computation, Data, Device, Execute, Execution, Literal, Profile, Shape, Stats};
use crate::tensor::invalid;
use allcall_batch::{Address, Call, Code, Dispatcher, Options, Outcome, Status, encode};
use bytes::Bytes;
use std::sync::{Arc, Mutex, Weak};
use std::{fmt, time::Duration};

/// The 15 methods of `xla.XlaService` at one address, from [`Xla::server`](super::Xla::server).
///
/// Each is one call under the dispatcher's [`Options`], and fails with that call's status. A reply that
/// cannot be read is `INTERNAL`. It is cheap to clone.
///
/// ```no_run
/// # use allcall_core::{Status, xla::{Computation, Execute, Literal, Xla}};
/// # async fn example(xla: Xla, model: Computation, weights: Literal, inputs: Vec<Literal>) -> Result<(), Status> {
/// // The weights are sent once, and stay on the server for all inputs.
/// let server = xla.server("localhost:7710");
/// let weights = server.transfer_to_server(&weights, None).await?;
/// for input in &inputs {
///     let input = server.transfer_to_server(input, None).await?;
///     let execution = server.execute_graph(Execute::new(&model, [&weights, &input])).await?;
///     println!("{:?}", server.transfer_to_client(&execution.output, None).await?);
/// }
/// drop(weights);
/// server.settled().await;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Server {
    dispatcher: Dispatcher,
    owner: Arc<HandleOwner>,
    cleanup_tasks: Arc<CleanupTasks>,
    run: Option<Arc<RunProgress>>,
    device: Option<Device>,
    replica: i64,
}

impl Server {
    /// The server's cleanup tasks are also added to `batch`, so that a batch of runs can wait for them.
    pub(super) fn new(dispatcher: &Dispatcher, address: Address, grace: Duration, batch: Weak<CleanupTasks>) -> Self {
        let cleanup_tasks = Arc::default();
        let owner = HandleOwner::new(dispatcher, address, grace, vec![Arc::downgrade(&cleanup_tasks), batch]);
        // Without a spawner, dropping a call's future ends it at once. Its cleanup task then exists before `settled`
        // looks.
        let dispatcher = dispatcher.without_spawner();
        Self { dispatcher, owner, cleanup_tasks, run: None, device: None, replica: 0 }
    }

    /// Makes its calls the RPCs of a run.
    pub(super) fn in_run(self, run: Arc<RunProgress>) -> Self {
        Self { run: Some(run), ..self }
    }

    /// The same server and handles, with the options of its calls changed by `change`.
    #[must_use]
    pub fn with(&self, change: impl FnOnce(Options) -> Options) -> Self {
        Self { dispatcher: self.dispatcher.with(change), ..self.clone() }
    }

    /// The same server, with transfers, feeds, executions and resets on `device`. Defaults to the server's choice.
    #[must_use]
    pub fn on(&self, device: Device) -> Self {
        Self { device: Some(device), ..self.clone() }
    }

    /// The same server, with the feeds of another replica. Defaults to 0.
    #[must_use]
    pub fn replica(&self, replica: u32) -> Self {
        Self { replica: replica.into(), ..self.clone() }
    }

    /// Takes ownership of a handle that was made elsewhere, or left by [`Data::keep`].
    pub fn adopt(&self, id: i64) -> Data {
        self.owner.own(id)
    }

    /// Waits until the handles that were dropped, and those of abandoned calls, are released or given up on.
    ///
    /// Await it before the program ends. Without a [`Spawner`](allcall_batch::Spawner), releases only advance here.
    pub async fn settled(&self) {
        self.cleanup_tasks.done().await;
    }

    /// Puts a value on the server, in the layouts of `layout` or else in row order.
    pub async fn transfer_to_server(&self, literal: &Literal, layout: Option<&Shape>) -> Result<Data, Status> {
        let request =
            TransferToServerRequest { literal: Some(literal.to_proto(layout)?), device_handle: self.device() };
        let mut data = self.transfer_encoded(encode(&request)).await?;
        data.shape = Some(literal.shape()?);
        Ok(data)
    }

    /// Fetches a value. `layout` says how the server should send it; tensors are in row order either way.
    pub async fn transfer_to_client(&self, data: &Data, layout: Option<&Shape>) -> Result<Literal, Status> {
        read_literal(self.fetch_encoded(data, layout).await?.result?)
    }

    /// Queues a value for the device's next infeed instruction, in the layouts of `layout` or else in row order.
    pub async fn transfer_to_infeed(&self, literal: &Literal, layout: Option<&Shape>) -> Result<(), Status> {
        let literal = Some(literal.to_proto(layout)?);
        let request = TransferToInfeedRequest { literal, replica_id: self.replica, device_handle: self.device() };
        self.call(&request, &[]).await.map(drop)
    }

    /// Waits for the value of the device's next outfeed instruction, which must have this shape.
    pub async fn transfer_from_outfeed(&self, shape: &Shape) -> Result<Literal, Status> {
        let (shape_with_layout, replica_id) = (Some(shape.to_proto()), self.replica);
        let request = TransferFromOutfeedRequest { shape_with_layout, replica_id, device_handle: self.device() };
        literal_in(self.call(&request, &[]).await?.0)
    }

    /// Resets the device, which voids the handles of all its values.
    pub async fn reset_device(&self) -> Result<(), Status> {
        self.call(&ResetDeviceRequest { device_handle: self.device() }, &[]).await.map(drop)
    }

    /// Compiles and runs a computation. Arguments whose shapes are known here are checked first.
    pub async fn execute_graph(&self, execute: Execute) -> Result<Execution, Status> {
        let (response, mut made) = self.call(&self.execute_request(&execute)?, &execute.arguments).await?;
        execution(&response, made.pop(), Some(&execute))
    }

    /// Runs computations side by side. The executions are in their order.
    pub async fn execute_graph_parallel(
        &self,
        executes: impl IntoIterator<Item = Execute>,
    ) -> Result<Vec<Execution>, Status> {
        let executes: Vec<Execute> = executes.into_iter().collect();
        let requests = executes.iter().map(|execute| self.execute_request(execute)).collect::<Result<_, _>>()?;
        let inputs: Vec<Data> = executes.iter().flat_map(|execute| execute.arguments.clone()).collect();
        let (response, made) = self.call(&ExecuteGraphParallelRequest { requests }, &inputs).await?;
        if made.len() != executes.len() || response.responses.len() != executes.len() {
            return Err(bad_reply(invalid!("it has {} outputs for {} computations", made.len(), executes.len())));
        }
        let each = response.responses.iter().zip(made).zip(&executes);
        each.map(|((response, output), execute)| execution(response, Some(output), Some(execute))).collect()
    }

    /// Waits for the execution with this handle. No method of this version of the service gives one out.
    pub async fn wait_for_execution(&self, id: i64) -> Result<Execution, Status> {
        let request = WaitForExecutionRequest { execution: Some(Handle { handle: id }) };
        let (response, mut made) = self.call(&request, &[]).await?;
        execution(&response, made.pop(), None)
    }

    /// A handle for each element of a tuple.
    pub async fn deconstruct_tuple(&self, tuple: &Data) -> Result<Vec<Data>, Status> {
        let request = DeconstructTupleRequest { tuple_handle: Some(self.handle(tuple)?) };
        let (_, mut elements) = self.call(&request, std::slice::from_ref(tuple)).await?;
        let shapes = tuple.shape.as_ref().and_then(Shape::elements).unwrap_or_default();
        elements.iter_mut().zip(shapes).for_each(|(element, shape)| element.shape = Some(shape.clone()));
        Ok(elements)
    }

    /// Counts a computation's operations, without running it.
    pub async fn get_computation_graph_stats(&self, computation: &Computation) -> Result<Stats, Status> {
        let request = ComputationGraphStatsRequest { computation: computation.bytes().clone() };
        Stats::from_proto(self.call(&request, &[]).await?.0)
    }

    /// The shape of a value, with the layouts that the server keeps it in.
    pub async fn get_shape(&self, data: &Data) -> Result<Shape, Status> {
        let (response, _) = self.call(&GetShapeRequest { data: Some(self.handle(data)?) }, &[]).await?;
        Shape::from_proto(response.shape.as_ref()).map_err(bad_reply)
    }

    /// Asks for `count` devices.
    pub async fn get_device_handles(&self, count: u32) -> Result<Vec<Device>, Status> {
        let (response, _) = self.call(&GetDeviceHandlesRequest { device_count: count.into() }, &[]).await?;
        Ok(response.device_handles.into_iter().map(Device).collect())
    }

    /// A new channel number, for the send and receive instructions of computations.
    pub async fn create_channel_handle(&self, channel_type: ChannelType) -> Result<i64, Status> {
        let (response, _) = self.call(&CreateChannelHandleRequest { channel_type: channel_type as i32 }, &[]).await?;
        Ok(response.channel.ok_or_else(no_handle)?.handle)
    }

    /// The value of a computation without parameters. `minor_to_major` says how the server should send an array.
    pub async fn compute_constant_graph(
        &self,
        computation: &Computation,
        minor_to_major: Option<&[usize]>,
    ) -> Result<Literal, Status> {
        let (computation, output_layout) = (computation.bytes().clone(), minor_to_major.map(layout_proto));
        literal_in(self.call(&ComputeConstantGraphRequest { computation, output_layout }, &[]).await?.0)
    }

    /// Releases a value now, for all clones of `data`. If the call fails, it is tried again as for a dropped handle.
    pub async fn unregister(&self, data: Data) -> Result<(), Status> {
        let ended = self.call(&UnregisterRequest { data: vec![self.handle(&data)?] }, &[]).await.map(drop);
        if ended.as_ref().err().is_none_or(|status| status.code() == Code::NotFound) {
            data.disown();
        }
        ended
    }

    /// `request` is an encoded `TransferToServerRequest`, which a batch shares among its servers.
    pub(super) async fn transfer_encoded(&self, request: Bytes) -> Result<Data, Status> {
        let (outcome, mut made) = self.send::<TransferToServerRequest>(request, &[]).await;
        TransferToServerResponse::read(outcome.result?)?;
        made.pop().ok_or_else(no_handle)
    }

    pub(super) async fn fetch_encoded(&self, data: &Data, layout: Option<&Shape>) -> Result<Outcome, Status> {
        let (data, shape_with_layout) = (Some(self.handle(data)?), layout.map(Shape::to_proto));
        let request = encode(&TransferToClientRequest { data, shape_with_layout });
        Ok(self.send::<TransferToClientRequest>(request, &[]).await.0)
    }

    async fn call<R: Rpc>(&self, request: &R, inputs: &[Data]) -> Result<(R::Response, Vec<Data>), Status> {
        let (outcome, made) = self.send::<R>(encode(request), inputs).await;
        Ok((R::Response::read(outcome.result?)?, made))
    }

    /// Makes one call, and returns its outcome with the handles that it made. Every method uses this.
    async fn send<R: Rpc>(&self, request: Bytes, inputs: &[Data]) -> (Outcome, Vec<Data>) {
        let mut call = Call::new(&self.owner.address, R::METHOD, request);
        if self.owner.address.is_spread() {
            call = call.rejected(invalid!("handles belong to one server, so its address cannot be a set of replicas"));
        }
        let attempts = Arc::new(RpcAttempts {
            transport: self.dispatcher.transport().clone(),
            owner: self.owner.clone(),
            handles_in: R::Response::HANDLES,
            inputs: inputs.to_vec(),
            run: self.run.clone(),
            replies: Mutex::default(),
        });
        let outcome = self.dispatcher.call(call.via(attempts.clone())).await;
        let made = outcome.response().map(|reply| attempts.take_handles(reply)).unwrap_or_default();
        (outcome, made)
    }

    fn execute_request(&self, execute: &Execute) -> Result<ExecuteGraphRequest, Status> {
        let Execute { computation, arguments, device, output_layout, seed } = execute;
        computation.check_count(arguments.len())?;
        for (index, argument) in arguments.iter().enumerate() {
            argument.shape.iter().try_for_each(|shape| computation.check_shape(index, shape))?;
        }
        let options = ExecutionOptions {
            shape_with_output_layout: output_layout.as_ref().map(Shape::to_proto),
            seed: *seed,
            device_handles: device.or(self.device).map(|device| device.0).into_iter().collect(),
        };
        Ok(ExecuteGraphRequest {
            computation: computation.bytes().clone(),
            arguments: arguments.iter().map(|argument| self.handle(argument)).collect::<Result<_, _>>()?,
            execution_options: (options != ExecutionOptions::default()).then_some(options),
        })
    }

    /// On another server, the same number could name somebody else's value.
    fn handle(&self, data: &Data) -> Result<Handle, Status> {
        match (data.address(), &self.owner.address) {
            (home, here) if home == here => Ok(Handle { handle: data.id() }),
            (home, here) => Err(invalid!("the value is on {home}, not on {here}")),
        }
    }

    fn device(&self) -> Option<DeviceHandle> {
        self.device.map(|device| device.0)
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Server({})", self.owner.address)
    }
}

fn execution(response: &ExecuteResponse, output: Option<Data>, asked: Option<&Execute>) -> Result<Execution, Status> {
    let mut output = output.ok_or_else(no_handle)?;
    output.shape = asked.map(|execute| execute.computation.result().clone());
    Ok(Execution { output, profile: Profile::from_proto(response.profile) })
}

pub(super) fn read_literal(reply: Bytes) -> Result<Literal, Status> {
    literal_in(LiteralResponse::read(reply)?)
}

fn literal_in(response: LiteralResponse) -> Result<Literal, Status> {
    response.literal.ok_or_else(|| invalid!("it has no literal")).and_then(Literal::from_proto).map_err(bad_reply)
}

fn no_handle() -> Status {
    bad_reply(invalid!("it has no handle"))
}
