//! The released items of `allcall::xla`.

use crate::*;
use allcall::tensor::{DataType, Limit, Tensor};
use allcall::xla::{
    ChannelType, Computation, Data, Device, Execute, Execution, Literal, Profile, Runs, Server, Shape, Stats, Xla,
};
use allcall::{Address, Broadcast, Bytes, Dispatcher, Options, Outcome, Status, Stop};

mod computation {
    use super::*;
    implements!(Computation: AutoTraits, Clone, Display, Debug);
    fn new(module: impl Into<Bytes>) -> Result<Computation, Status> {
        Computation::new(module)
    }
    fn bytes(this: &Computation) -> &Bytes {
        this.bytes()
    }
    fn parameters(this: &Computation) -> &[Shape] {
        this.parameters()
    }
    fn result(this: &Computation) -> &Shape {
        this.result()
    }
    fn check(this: &Computation, arguments: &[Literal]) -> Result<(), Status> {
        this.check(arguments)
    }
    fn arguments_from_json(this: &Computation, text: &str, limit: Limit) -> Result<Vec<Literal>, Status> {
        this.arguments_from_json(text, limit)
    }
}

mod data {
    use super::*;
    implements!(Data: Send, Sync, Unpin, Clone, Debug);
    fn id(this: &Data) -> i64 {
        this.id()
    }
    fn keep(this: Data) -> i64 {
        this.keep()
    }
}

mod channel_type {
    use super::*;
    implements!(ChannelType: AutoTraits, Clone, Copy, Debug, PartialEq, Eq);
    const _: () = assert!(ChannelType::DeviceToDevice as i64 == 1);
    const _: () = assert!(ChannelType::DeviceToHost as i64 == 2);
    const _: () = assert!(ChannelType::HostToDevice as i64 == 3);
    fn variants(this: ChannelType) {
        match this {
            ChannelType::DeviceToDevice => {}
            ChannelType::DeviceToHost => {}
            ChannelType::HostToDevice => {}
            _ => {}
        }
    }
}

mod device {
    use super::*;
    implements!(Device: AutoTraits, Clone, Copy, Debug, PartialEq, Eq);
    fn id(this: Device) -> i64 {
        this.id()
    }
}

mod execute {
    use super::*;
    implements!(Execute: Send, Sync, Unpin, Clone, Debug);
    fn new<'a>(computation: &Computation, arguments: impl IntoIterator<Item = &'a Data>) -> Execute {
        Execute::new(computation, arguments)
    }
    fn device(this: Execute, device: Device) -> Execute {
        this.device(device)
    }
    fn output_layout(this: Execute, shape: Shape) -> Execute {
        this.output_layout(shape)
    }
    fn seed(this: Execute, seed: u64) -> Execute {
        this.seed(seed)
    }
}

mod execution {
    use super::*;
    implements!(Execution: Send, Sync, Unpin, Clone, Debug);
    fn fields(Execution { output, profile, .. }: &Execution) {
        let _: &Data = output;
        let _: &Profile = profile;
    }
}

mod profile {
    use super::*;
    implements!(Profile: AutoTraits, Clone, Copy, Debug, Default, PartialEq, Eq);
    fn fields(
        Profile {
            compilation_cache_hit,
            compile_time,
            compute_cycles,
            compute_time,
            compute_and_transfer_time,
            executable_size,
            ..
        }: &Profile,
    ) {
        let _: &bool = compilation_cache_hit;
        let _: &Duration = compile_time;
        let _: &u64 = compute_cycles;
        let _: &Duration = compute_time;
        let _: &Duration = compute_and_transfer_time;
        let _: &u64 = executable_size;
    }
}

mod stats {
    use super::*;
    implements!(Stats: AutoTraits, Clone, Copy, Debug, PartialEq);
    fn fields(Stats { flop_count, transcendental_count, .. }: &Stats) {
        let _: &f64 = flop_count;
        let _: &f64 = transcendental_count;
    }
}

mod literal {
    use super::*;
    implements!(Literal: AutoTraits, Clone, Debug, PartialEq, From<Tensor>);
    fn variants(this: Literal) {
        match this {
            Literal::Array(value) => {
                let _: Tensor = value;
            }
            Literal::Tuple(value) => {
                let _: Vec<Literal> = value;
            }
            Literal::Token => {}
            _ => {}
        }
    }
    fn to_json(this: &Literal) -> String {
        this.to_json()
    }
    fn tensor(this: &Literal) -> Option<&Tensor> {
        this.tensor()
    }
    fn elements(this: &Literal) -> Option<&[Literal]> {
        this.elements()
    }
    fn shape(this: &Literal) -> Result<Shape, Status> {
        this.shape()
    }
    fn encode(this: &Literal, layout: Option<&Shape>) -> Result<Bytes, Status> {
        this.encode(layout)
    }
    fn decode(bytes: impl Into<Bytes>) -> Result<Literal, Status> {
        Literal::decode(bytes)
    }
}

mod runs {
    use super::*;
    implements!(Runs: Send, Unpin, Stream<Item = Outcome>, Debug);
    fn stopped(this: &Runs) -> Option<Stop> {
        this.stopped()
    }
}

mod xla {
    use super::*;
    implements!(Xla: Send, Sync, Unpin, Clone, Debug);
    fn new(dispatcher: &Dispatcher) -> Xla {
        Xla::new(dispatcher)
    }
    fn grace(this: Xla, grace: Duration) -> Xla {
        this.grace(grace)
    }
    fn server(this: &Xla, address: impl Into<Address>) -> Server {
        this.server(address)
    }
    async fn run(
        this: &Xla,
        addresses: impl Into<Broadcast<Address>>,
        computation: &Computation,
        arguments: &[Literal],
    ) -> Result<Vec<Outcome>, Status> {
        this.run(addresses, computation, arguments).await
    }
    fn scatter(
        this: &Xla,
        addresses: impl Into<Broadcast<Address>>,
        computation: &Computation,
        arguments: &[Literal],
    ) -> Result<Runs, Status> {
        this.scatter(addresses, computation, arguments)
    }
    fn scatter_each<A: Into<Address>>(
        this: &Xla,
        computation: &Computation,
        runs: impl IntoIterator<Item = (A, Vec<Literal>)>,
    ) -> Runs {
        this.scatter_each::<A>(computation, runs)
    }
    fn scatter_stats(this: &Xla, addresses: impl Into<Broadcast<Address>>, computation: &Computation) -> Runs {
        this.scatter_stats(addresses, computation)
    }
}

fn result(outcome: &Outcome) -> Result<Literal, Status> {
    allcall::xla::result(outcome)
}

fn stats(outcome: &Outcome) -> Result<Stats, Status> {
    allcall::xla::stats(outcome)
}

mod server {
    use super::*;
    implements!(Server: Send, Sync, Unpin, Clone, Debug);
    fn with(this: &Server, change: impl FnOnce(Options) -> Options) -> Server {
        this.with(change)
    }
    fn on(this: &Server, device: Device) -> Server {
        this.on(device)
    }
    fn replica(this: &Server, replica: u32) -> Server {
        this.replica(replica)
    }
    fn adopt(this: &Server, id: i64) -> Data {
        this.adopt(id)
    }
    async fn settled(this: &Server) {
        send(this.settled()).await
    }
    async fn transfer_to_server(this: &Server, literal: &Literal, layout: Option<&Shape>) -> Result<Data, Status> {
        send(this.transfer_to_server(literal, layout)).await
    }
    async fn transfer_to_client(this: &Server, data: &Data, layout: Option<&Shape>) -> Result<Literal, Status> {
        send(this.transfer_to_client(data, layout)).await
    }
    async fn transfer_to_infeed(this: &Server, literal: &Literal, layout: Option<&Shape>) -> Result<(), Status> {
        send(this.transfer_to_infeed(literal, layout)).await
    }
    async fn transfer_from_outfeed(this: &Server, shape: &Shape) -> Result<Literal, Status> {
        send(this.transfer_from_outfeed(shape)).await
    }
    async fn reset_device(this: &Server) -> Result<(), Status> {
        send(this.reset_device()).await
    }
    async fn execute_graph(this: &Server, execute: Execute) -> Result<Execution, Status> {
        send(this.execute_graph(execute)).await
    }
    async fn execute_graph_parallel(
        this: &Server,
        executes: impl IntoIterator<Item = Execute>,
    ) -> Result<Vec<Execution>, Status> {
        this.execute_graph_parallel(executes).await
    }
    async fn wait_for_execution(this: &Server, id: i64) -> Result<Execution, Status> {
        send(this.wait_for_execution(id)).await
    }
    async fn deconstruct_tuple(this: &Server, tuple: &Data) -> Result<Vec<Data>, Status> {
        send(this.deconstruct_tuple(tuple)).await
    }
    async fn get_computation_graph_stats(this: &Server, computation: &Computation) -> Result<Stats, Status> {
        send(this.get_computation_graph_stats(computation)).await
    }
    async fn get_shape(this: &Server, data: &Data) -> Result<Shape, Status> {
        send(this.get_shape(data)).await
    }
    async fn get_device_handles(this: &Server, count: u32) -> Result<Vec<Device>, Status> {
        send(this.get_device_handles(count)).await
    }
    async fn create_channel_handle(this: &Server, channel_type: ChannelType) -> Result<i64, Status> {
        send(this.create_channel_handle(channel_type)).await
    }
    async fn compute_constant_graph(
        this: &Server,
        computation: &Computation,
        minor_to_major: Option<&[usize]>,
    ) -> Result<Literal, Status> {
        send(this.compute_constant_graph(computation, minor_to_major)).await
    }
    async fn unregister(this: &Server, data: Data) -> Result<(), Status> {
        send(this.unregister(data)).await
    }
}

mod shape {
    use super::*;
    implements!(Shape: AutoTraits, Clone, PartialEq, Eq, Display, Debug);
    fn array(dtype: DataType, dimensions: &[usize]) -> Result<Shape, Status> {
        Shape::array(dtype, dimensions)
    }
    fn tuple(elements: impl IntoIterator<Item = Shape>) -> Result<Shape, Status> {
        Shape::tuple(elements)
    }
    fn token() -> Shape {
        Shape::token()
    }
    fn with_layout(this: Shape, minor_to_major: &[usize]) -> Result<Shape, Status> {
        this.with_layout(minor_to_major)
    }
    fn dtype(this: &Shape) -> Option<DataType> {
        this.dtype()
    }
    fn dimensions(this: &Shape) -> Option<&[usize]> {
        this.dimensions()
    }
    fn layout(this: &Shape) -> Option<&[usize]> {
        this.layout()
    }
    fn elements(this: &Shape) -> Option<&[Shape]> {
        this.elements()
    }
    fn is_compatible(this: &Shape, other: &Shape) -> bool {
        this.is_compatible(other)
    }
}
