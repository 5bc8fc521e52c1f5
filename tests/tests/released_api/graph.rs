//! The released items of `allcall::graph`.

use crate::*;
use allcall::graph::{
    Answer, Ask, Attr, Builder, Device, DeviceName, GraphDef, GraphManager, GraphOptions, Input, Kernel, MasterSession,
    Node, NodeCost, NodeStats, Ops, Outline, Peers, Ran, RegisteredGraph, Registration, RendezvousKey, Run,
    RunStatistics, Session, Step, StepStats, Usage, Value, Variables, Watch, Watched,
};
use allcall::tensor::{DataType, Limit, Tensor};
use allcall::{Address, BoxFuture, Bytes, Cancel, Dispatcher, Registry, Status};

mod answer {
    use super::*;
    implements!(Answer: AutoTraits, Clone, Debug);
    fn fields(Answer { addresses, codes, messages, .. }: &Answer) {
        let _: &Value = addresses;
        let _: &Value = codes;
        let _: &Value = messages;
    }
    fn field(this: &Answer, name: &str) -> Result<Value, Status> {
        this.field(name)
    }
}

mod ask {
    use super::*;
    implements!(Ask: AutoTraits, Clone, Debug);
    fn new(method: impl Into<String>, addresses: Value) -> Ask {
        Ask::new(method, addresses)
    }
    fn send(this: Ask, field: impl Into<String>, value: Value) -> Ask {
        this.send(field, value)
    }
    fn want(this: Ask, field: impl Into<String>) -> Ask {
        this.want(field)
    }
    fn skip_failures(this: Ask, skip_failures: bool) -> Ask {
        this.skip_failures(skip_failures)
    }
    fn timeout(this: Ask, timeout: impl Into<Option<Duration>>) -> Ask {
        this.timeout(timeout)
    }
    fn protocol(this: Ask, protocol: impl Into<String>) -> Ask {
        this.protocol(protocol)
    }
}

mod attr {
    use super::*;
    implements!(Attr: AutoTraits, Clone, Debug);
    fn variants(this: Attr) {
        match this {
            Attr::Int(value) => {
                let _: i64 = value;
            }
            Attr::Float(value) => {
                let _: f32 = value;
            }
            Attr::Bool(value) => {
                let _: bool = value;
            }
            Attr::String(value) => {
                let _: String = value;
            }
            Attr::Bytes(value) => {
                let _: Bytes = value;
            }
            Attr::Type(value) => {
                let _: DataType = value;
            }
            Attr::Tensor(value) => {
                let _: Tensor = value;
            }
            Attr::Shape(value) => {
                let _: Option<Vec<usize>> = value;
            }
            Attr::Ints(value) => {
                let _: Vec<i64> = value;
            }
            Attr::Strings(value) => {
                let _: Vec<String> = value;
            }
            Attr::Types(value) => {
                let _: Vec<DataType> = value;
            }
            _ => {}
        }
    }
}

mod builder {
    use super::*;
    implements!(Builder: Send, Sync, Unpin, Debug, Default);
    fn call(this: &mut Builder, ask: Ask) -> Result<Answer, Status> {
        this.call(ask)
    }
    fn new() -> Builder {
        Builder::new()
    }
    fn with_ops(ops: Ops) -> Builder {
        Builder::with_ops(ops)
    }
    fn schema(this: &mut Builder, descriptor_set: &[u8]) -> Result<(), Status> {
        this.schema(descriptor_set)
    }
    fn input(this: &mut Builder, name: &str, dtype: DataType) -> Result<Value, Status> {
        this.input(name, dtype)
    }
    fn input_or(this: &mut Builder, name: &str, default: impl Into<Tensor>) -> Result<Value, Status> {
        this.input_or(name, default)
    }
    fn constant(this: &mut Builder, value: impl Into<Tensor>) -> Value {
        this.constant(value)
    }
    fn output(this: &mut Builder, name: &str, value: Value) -> Result<(), Status> {
        this.output(name, value)
    }
    fn op(this: &mut Builder, op: &str, inputs: &[Value], attrs: &[(&str, Attr)]) -> Result<Vec<Value>, Status> {
        this.op(op, inputs, attrs)
    }
    fn top_k(this: &mut Builder, scores: Value, k: usize) -> Result<(Value, Value), Status> {
        this.top_k(scores, k)
    }
    fn gather(this: &mut Builder, values: Value, positions: Value) -> Result<Value, Status> {
        this.gather(values, positions)
    }
    fn dtype(this: &Builder, value: Value) -> Result<DataType, Status> {
        this.dtype(value)
    }
    fn to_graph(this: &Builder) -> GraphDef {
        this.to_graph()
    }
    fn to_bytes(this: &Builder) -> Vec<u8> {
        this.to_bytes()
    }
}

mod value {
    use super::*;
    implements!(Value: AutoTraits, Clone, Copy, Debug, PartialEq, Eq);
}

mod device {
    use super::*;
    implements!(Device: AutoTraits, Clone, Debug, PartialEq, Eq);
    fn fields(Device { name, incarnation, .. }: &Device) {
        let _: &String = name;
        let _: &u64 = incarnation;
    }
}

mod device_name {
    use super::*;
    implements!(DeviceName<'static>: AutoTraits, Clone, Copy, Debug, Default, PartialEq, Eq);
    fn fields<'a>(DeviceName { job, replica, task, kind, index, .. }: &DeviceName<'a>) {
        let _: &Option<&'a str> = job;
        let _: &Option<u32> = replica;
        let _: &Option<u32> = task;
        let _: &Option<&'a str> = kind;
        let _: &Option<u32> = index;
    }
    fn parse<'a>(text: &'a str) -> Result<DeviceName<'a>, Status> {
        <DeviceName<'a>>::parse(text)
    }
    fn is_full<'a>(this: &DeviceName<'a>) -> bool {
        this.is_full()
    }
}

mod kernel {
    use super::*;
    implements!(Kernel: Send, Sync, Unpin, Clone, Debug);
    fn new(
        compute: impl Fn(&[Tensor], Limit) -> Result<Tensor, Status> + allcall_core::MaybeSendSync + 'static,
    ) -> Kernel {
        Kernel::new(compute)
    }
    fn many(
        compute: impl Fn(&[Tensor], Limit) -> Result<Vec<Tensor>, Status> + allcall_core::MaybeSendSync + 'static,
    ) -> Kernel {
        Kernel::many(compute)
    }
}

mod ops {
    use super::*;
    implements!(Ops: Send, Sync, Unpin, Clone, Default, Debug);
    fn standard() -> Ops {
        Ops::standard()
    }
    fn register(
        this: &mut Ops,
        signature: &str,
        build: impl Fn(&Node<'_>) -> Result<Kernel, Status> + allcall_core::MaybeSendSync + 'static,
    ) -> Result<(), Status> {
        this.register(signature, build)
    }
    fn names(this: &Ops) -> impl Iterator<Item = &str> {
        send(this.names())
    }
}

mod master_session {
    use super::*;
    implements!(MasterSession: Send, Sync, Unpin, Debug);
    async fn open(dispatcher: &Dispatcher, address: impl Into<Address>, graph: &[u8]) -> Result<MasterSession, Status> {
        MasterSession::open(dispatcher, address, graph).await
    }
    async fn run(this: &MasterSession, run: Run) -> Result<Ran, Status> {
        send(this.run(run)).await
    }
    async fn close(this: MasterSession) -> Result<(), Status> {
        send(this.close()).await
    }
}

mod node {
    use super::*;
    implements!(Node<'static>: AutoTraits, Debug);
    fn name<'a>(this: &Node<'a>) -> &'a str {
        this.name()
    }
    fn input_types<'this, 'a>(this: &'this Node<'a>) -> &'this [DataType] {
        this.input_types()
    }
    fn output_types<'this, 'a>(this: &'this Node<'a>) -> &'this [DataType] {
        this.output_types()
    }
    fn int<'a>(this: &Node<'a>, name: &str) -> Result<i64, Status> {
        this.int(name)
    }
    fn float<'a>(this: &Node<'a>, name: &str) -> Result<f32, Status> {
        this.float(name)
    }
    fn bool<'a>(this: &Node<'a>, name: &str) -> Result<bool, Status> {
        this.bool(name)
    }
    fn bytes<'a>(this: &Node<'a>, name: &str) -> Result<&'a Bytes, Status> {
        this.bytes(name)
    }
    fn string<'a>(this: &Node<'a>, name: &str) -> Result<&'a str, Status> {
        this.string(name)
    }
    fn dtype<'a>(this: &Node<'a>, name: &str) -> Result<DataType, Status> {
        this.dtype(name)
    }
    fn tensor<'a>(this: &Node<'a>, name: &str, limit: Limit) -> Result<Tensor, Status> {
        this.tensor(name, limit)
    }
    fn shape<'a>(this: &Node<'a>, name: &str) -> Result<Option<Vec<i64>>, Status> {
        this.shape(name)
    }
    fn ints<'a>(this: &Node<'a>, name: &str) -> Result<&'a [i64], Status> {
        this.ints(name)
    }
    fn strings<'a>(this: &Node<'a>, name: &str) -> Result<Vec<&'a str>, Status> {
        this.strings(name)
    }
    fn dtypes<'a>(this: &Node<'a>, name: &str) -> Result<Vec<DataType>, Status> {
        this.dtypes(name)
    }
}

mod graph_options {
    use super::*;
    implements!(GraphOptions: Send, Sync, Unpin, Clone, Default, Debug);
    fn new() -> GraphOptions {
        GraphOptions::new()
    }
    fn devices(this: GraphOptions, count: usize) -> GraphOptions {
        this.devices(count)
    }
    fn task(this: GraphOptions, job: impl Into<String>, task: u32) -> GraphOptions {
        this.task(job, task)
    }
    fn ops(this: GraphOptions, ops: Ops) -> GraphOptions {
        this.ops(ops)
    }
    fn protocols(this: GraphOptions, protocols: Registry) -> GraphOptions {
        this.protocols(protocols)
    }
    fn peers(this: GraphOptions, peers: Arc<dyn Peers>) -> GraphOptions {
        this.peers(peers)
    }
    fn around_long_ops(this: GraphOptions, run: fn(&mut dyn FnMut())) -> GraphOptions {
        this.around_long_ops(run)
    }
    fn max_nodes(this: GraphOptions, nodes: usize) -> GraphOptions {
        this.max_nodes(nodes)
    }
    fn max_tensor_bytes(this: GraphOptions, bytes: usize) -> GraphOptions {
        this.max_tensor_bytes(bytes)
    }
    fn max_step_bytes(this: GraphOptions, bytes: u64) -> GraphOptions {
        this.max_step_bytes(bytes)
    }
    fn max_held_bytes(this: GraphOptions, bytes: u64) -> GraphOptions {
        this.max_held_bytes(bytes)
    }
    fn max_call_depth(this: GraphOptions, depth: usize) -> GraphOptions {
        this.max_call_depth(depth)
    }
    fn max_iterations(this: GraphOptions, iterations: u64) -> GraphOptions {
        this.max_iterations(iterations)
    }
    fn max_graphs(this: GraphOptions, graphs: usize) -> GraphOptions {
        this.max_graphs(graphs)
    }
    fn max_steps(this: GraphOptions, steps: usize) -> GraphOptions {
        this.max_steps(steps)
    }
    fn graph_expiry(this: GraphOptions, idle: Duration) -> GraphOptions {
        this.graph_expiry(idle)
    }
    fn step_expiry(this: GraphOptions, idle: Duration) -> GraphOptions {
        this.step_expiry(idle)
    }
}

mod input {
    use super::*;
    implements!(Input<'static>: AutoTraits, Clone, Debug);
    fn fields<'a>(Input { name, dtype, shape, optional, .. }: &Input<'a>) {
        let _: &&'a str = name;
        let _: &Option<DataType> = dtype;
        let _: &Option<Vec<i64>> = shape;
        let _: &bool = optional;
    }
}

mod outline {
    use super::*;
    implements!(Outline<'static>: Send, Sync, Unpin, Debug);
    fn new<'a>(graph: &'a GraphDef, ops: &'a Ops) -> Outline<'a> {
        <Outline<'a>>::new(graph, ops)
    }
    fn inputs<'a>(this: &Outline<'a>) -> Vec<Input<'a>> {
        this.inputs()
    }
    fn outputs<'a>(this: &Outline<'a>) -> Vec<(&'a str, &'a str)> {
        this.outputs()
    }
    fn unsupported<'a>(this: &Outline<'a>) -> Vec<(String, &'a str)> {
        this.unsupported()
    }
    fn to_dot<'a>(this: &Outline<'a>) -> String {
        this.to_dot()
    }
    fn to_mermaid<'a>(this: &Outline<'a>) -> String {
        this.to_mermaid()
    }
    fn edges<'a>(this: &Outline<'a>) -> impl Iterator<Item = (usize, usize, bool)> + use<'a> {
        send(this.edges())
    }
}

mod peers {
    use super::*;
    fn check<This: Peers>(this: &This, device: &str) -> Result<(), Status> {
        this.check(device)
    }
    fn receive<This: Peers>(
        this: &This,
        step_id: i64,
        key: RendezvousKey,
    ) -> BoxFuture<'static, Result<Option<Tensor>, Status>> {
        this.receive(step_id, key)
    }
    pub(super) struct Least;
    impl Peers for Least {
        fn check(&self, _: &str) -> Result<(), Status> {
            unreachable!()
        }
        fn receive(&self, _: i64, _: RendezvousKey) -> BoxFuture<'static, Result<Option<Tensor>, Status>> {
            unreachable!()
        }
    }
    fn as_object(_: &dyn Peers) {}
}

mod rendezvous_key {
    use super::*;
    implements!(RendezvousKey: AutoTraits, Clone, Debug, PartialEq, Eq, FromStr<Err = Status>, Display);
    fn fields(RendezvousKey { sender, incarnation, receiver, name, frame, iteration, .. }: &RendezvousKey) {
        let _: &String = sender;
        let _: &u64 = incarnation;
        let _: &String = receiver;
        let _: &String = name;
        let _: &u64 = frame;
        let _: &u64 = iteration;
    }
}

mod graph_manager {
    use super::*;
    implements!(GraphManager: Send, Sync, Unpin, Clone, Debug);
    fn new(dispatcher: &Dispatcher, options: GraphOptions) -> GraphManager {
        GraphManager::new(dispatcher, options)
    }
    fn devices(this: &GraphManager) -> &[Device] {
        this.devices()
    }
    fn decode(this: &GraphManager, bytes: Bytes) -> Result<GraphDef, Status> {
        this.decode(bytes)
    }
    fn session(this: &GraphManager, graph: GraphDef) -> Result<Session, Status> {
        this.session(graph)
    }
    fn register(
        this: &GraphManager,
        session: &str,
        graph: GraphDef,
        registration: Registration,
    ) -> Result<String, Status> {
        this.register(session, graph, registration)
    }
    fn graph(this: &GraphManager, handle: &str) -> Result<Arc<RegisteredGraph>, Status> {
        this.graph(handle)
    }
    fn deregister(this: &GraphManager, handle: &str) -> Result<(), Status> {
        this.deregister(handle)
    }
    fn deregister_session(this: &GraphManager, session: &str) {
        this.deregister_session(session)
    }
    fn deregister_all(this: &GraphManager) {
        this.deregister_all()
    }
    async fn execute(this: &GraphManager, handle: &str, step: Step) -> Result<Ran, Status> {
        send(this.execute(handle, step)).await
    }
    fn refuse(this: &GraphManager, step_id: i64, status: &Status) {
        this.refuse(step_id, status)
    }
    fn send_inputs<K: AsRef<str>>(
        this: &GraphManager,
        step_id: i64,
        inputs: impl IntoIterator<Item = (K, Tensor)>,
    ) -> Result<(), Status> {
        this.send_inputs::<K>(step_id, inputs)
    }
    fn close_inputs(this: &GraphManager, step_id: i64) -> Result<(), Status> {
        this.close_inputs(step_id)
    }
    async fn recv_outputs<K: AsRef<str>>(
        this: &GraphManager,
        step_id: i64,
        keys: impl IntoIterator<Item = K>,
    ) -> Result<Vec<Tensor>, Status> {
        this.recv_outputs::<K>(step_id, keys).await
    }
    async fn recv_tensor(this: &GraphManager, step_id: i64, key: &str) -> Result<Option<Tensor>, Status> {
        send(this.recv_tensor(step_id, key)).await
    }
    fn clean_up(this: &GraphManager, step_id: i64) {
        this.clean_up(step_id)
    }
    fn abort_steps(this: &GraphManager, status: &Status) {
        this.abort_steps(status)
    }
    fn expire(this: &GraphManager) {
        this.expire()
    }
    fn usage(this: &GraphManager) -> Usage {
        this.usage()
    }
}

mod registered_graph {
    use super::*;
    implements!(RegisteredGraph: Send, Sync, Unpin, Debug);
    fn session(this: &RegisteredGraph) -> &str {
        this.session()
    }
    fn partitions(this: &RegisteredGraph) -> Vec<(String, GraphDef)> {
        this.partitions()
    }
    fn statistics(this: &RegisteredGraph) -> RunStatistics {
        this.statistics()
    }
    fn cost_model(this: &RegisteredGraph) -> Vec<NodeCost> {
        this.cost_model()
    }
    fn collective_graph_key(this: &RegisteredGraph) -> Option<i64> {
        this.collective_graph_key()
    }
}

mod registration {
    use super::*;
    implements!(Registration: Send, Sync, Unpin, Clone, Debug, Default);
    fn new() -> Registration {
        Registration::new()
    }
    fn feed(this: Registration, tensor: impl Into<String>) -> Registration {
        this.feed(tensor)
    }
    fn fetch(this: Registration, tensor: impl Into<String>) -> Registration {
        this.fetch(tensor)
    }
    fn target(this: Registration, node: impl Into<String>) -> Registration {
        this.target(node)
    }
    fn variables(this: Registration, variables: Variables) -> Registration {
        this.variables(variables)
    }
    fn watch(this: Registration, watch: Watch) -> Registration {
        this.watch(watch)
    }
    fn cost_model(this: Registration, build: bool) -> Registration {
        this.cost_model(build)
    }
    fn collective_graph_key(this: Registration, key: i64) -> Registration {
        this.collective_graph_key(key)
    }
}

mod step {
    use super::*;
    implements!(Step: AutoTraits, Clone, Debug);
    fn new(id: i64) -> Step {
        Step::new(id)
    }
    fn input(this: Step, key: impl Into<String>, tensor: impl Into<Tensor>) -> Step {
        this.input(key, tensor)
    }
    fn output(this: Step, key: impl Into<String>) -> Step {
        this.output(key)
    }
    fn inputs_follow(this: Step, follow: bool) -> Step {
        this.inputs_follow(follow)
    }
    fn replace_finished(this: Step, replace: bool) -> Step {
        this.replace_finished(replace)
    }
    fn timeout(this: Step, timeout: impl Into<Option<Duration>>) -> Step {
        this.timeout(timeout)
    }
    fn cancel(this: Step, cancel: Cancel) -> Step {
        this.cancel(cancel)
    }
    fn stats(this: Step, record: bool) -> Step {
        this.stats(record)
    }
}

mod usage {
    use super::*;
    implements!(Usage: AutoTraits, Clone, Copy, Debug, Default, PartialEq, Eq);
    fn fields(Usage { graphs, steps, bytes, .. }: &Usage) {
        let _: &usize = graphs;
        let _: &usize = steps;
        let _: &u64 = bytes;
    }
}

mod ran {
    use super::*;
    implements!(Ran: AutoTraits, Clone, Debug);
    fn fields(Ran { outputs, stats, .. }: &Ran) {
        let _: &Vec<Tensor> = outputs;
        let _: &StepStats = stats;
    }
}

mod run {
    use super::*;
    implements!(Run: AutoTraits, Clone, Debug, Default);
    fn new() -> Run {
        Run::new()
    }
    fn feed(this: Run, tensor: impl Into<String>, value: impl Into<Tensor>) -> Run {
        this.feed(tensor, value)
    }
    fn fetch(this: Run, tensor: impl Into<String>) -> Run {
        this.fetch(tensor)
    }
    fn target(this: Run, node: impl Into<String>) -> Run {
        this.target(node)
    }
    fn timeout(this: Run, timeout: impl Into<Option<Duration>>) -> Run {
        this.timeout(timeout)
    }
    fn cancel(this: Run, cancel: Cancel) -> Run {
        this.cancel(cancel)
    }
    fn stats(this: Run, record: bool) -> Run {
        this.stats(record)
    }
}

mod session {
    use super::*;
    implements!(Session: Send, Sync, Unpin, Clone, Debug);
    fn dtype(this: &Session, tensor: &str) -> Result<DataType, Status> {
        this.dtype(tensor)
    }
    async fn run(this: &Session, run: Run) -> Result<Ran, Status> {
        send(this.run(run)).await
    }
}

mod node_cost {
    use super::*;
    implements!(NodeCost: AutoTraits, Clone, Debug, Default, PartialEq, Eq);
    fn fields(NodeCost { node, device, runs, total_time, max_time, max_output_bytes, .. }: &NodeCost) {
        let _: &String = node;
        let _: &String = device;
        let _: &u64 = runs;
        let _: &Duration = total_time;
        let _: &Duration = max_time;
        let _: &Vec<u64> = max_output_bytes;
    }
}

mod node_stats {
    use super::*;
    implements!(NodeStats: AutoTraits, Clone, Debug, PartialEq, Eq);
    fn fields(NodeStats { node, op, device, start, elapsed, bytes, output_bytes, .. }: &NodeStats) {
        let _: &String = node;
        let _: &String = op;
        let _: &String = device;
        let _: &Duration = start;
        let _: &Duration = elapsed;
        let _: &u64 = bytes;
        let _: &Vec<u64> = output_bytes;
    }
}

mod run_statistics {
    use super::*;
    implements!(RunStatistics: AutoTraits, Clone, Debug, Default, PartialEq, Eq);
    fn fields(RunStatistics { running, succeeded, failed, total_time, max_time, last_error, .. }: &RunStatistics) {
        let _: &u64 = running;
        let _: &u64 = succeeded;
        let _: &u64 = failed;
        let _: &Duration = total_time;
        let _: &Duration = max_time;
        let _: &Option<Status> = last_error;
    }
}

mod step_stats {
    use super::*;
    implements!(StepStats: AutoTraits, Clone, Debug, Default, PartialEq, Eq);
    fn fields(StepStats { nodes, omitted, .. }: &StepStats) {
        let _: &Vec<NodeStats> = nodes;
        let _: &u64 = omitted;
    }
}

fn read(bytes: &[u8]) -> Result<GraphDef, Status> {
    allcall::graph::read(bytes)
}

mod variables {
    use super::*;
    implements!(Variables: AutoTraits, Clone, Debug, Default);
    fn new() -> Variables {
        Variables::new()
    }
    fn clear(this: &Variables, container: &str) {
        this.clear(container)
    }
}

mod watch {
    use super::*;
    implements!(Watch: Send, Sync, Unpin, Clone, Debug);
    fn new(callback: impl Fn(Watched<'_>) + allcall_core::MaybeSendSync + 'static) -> Watch {
        Watch::new(callback)
    }
    fn tensor(this: Watch, name: impl Into<String>) -> Watch {
        this.tensor(name)
    }
}

mod watched {
    use super::*;
    implements!(Watched<'static>: AutoTraits, Clone, Copy, Debug);
    fn variants<'a>(this: Watched<'a>) {
        match this {
            Watched::Partition { device, graph, .. } => {
                let _: &'a str = device;
                let _: &'a GraphDef = graph;
            }
            Watched::Tensor { step_id, node, output, iteration, tensor, .. } => {
                let _: i64 = step_id;
                let _: &'a str = node;
                let _: usize = output;
                let _: u64 = iteration;
                let _: &'a Tensor = tensor;
            }
            _ => {}
        }
    }
}
