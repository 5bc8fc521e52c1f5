//! The ops that the executor carries out itself: edges, control flow, calls, variables and fused ops.

use super::action::{Action, FunctionId, LoopEntry, SendRecvEdge, Source};
use super::fused;
use super::link::Linker;
use crate::graph::executor::{RpcOp, is_true};
use crate::graph::proto::NameAttrList;
use crate::graph::variables::VariableOp;
use crate::graph::{DeviceName, Kernel, Node, RendezvousKey, Signature};
use crate::tensor::{DataType, invalid};
use allcall_batch::{Code, Status};
use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

pub(super) type Compile = fn(&Node<'_>, &mut Linker<'_>) -> Result<Action, Status>;

const EDGE: &str = "tensor_name: string, send_device: string, send_device_incarnation: int, recv_device: string, \
                    client_terminated: bool = false";
const RPC: &str = "protocol: string = '', fail_fast: bool = true, timeout_in_ms: int = 0";
const FUSED: &str = "fused_ops: list(string) = [], epsilon: float = 0.0001, leakyrelu_alpha: float = 0.2";
const BRANCHES: &str = "Tin: list(type), Tout: list(type), output_shapes: list(shape) = []";

/// One row for each op: its names, its signature without the name, further attributes, and the function that compiles a
/// node of it.
#[rustfmt::skip]
const TABLE: &[(&str, &str, &str, Compile)] = &[
    ("Placeholder PlaceholderV2", "() -> (output: dtype); dtype: type, shape: shape = ?", "", |_, _| Ok(Action::Placeholder)),
    ("_Arg", "() -> (output: T); T: type, index: int", "", |_, _| Ok(Action::Placeholder)),
    ("_Retval", "(input: T) -> (); T: type, index: int", "", |_, _| Ok(Action::Result(0))),
    ("_Send _HostSend", "(tensor: T) -> (); T: type", EDGE, |node, _| Ok(Action::Send(send_recv(node, "T")?))),
    ("_Recv _HostRecv", "() -> (tensor: tensor_type); tensor_type: type", EDGE,
        |node, _| Ok(Action::Recv(send_recv(node, "tensor_type")?, Source::Client))),

    ("Switch", "(data: T, pred: bool) -> (output_false: T, output_true: T); T: type", "", |_, _| Ok(Action::Switch)),
    ("_SwitchN", "(data: T, output_index: int32) -> (outputs: num_outs*T); num_outs: int, T: type", "",
        |node, _| at_least_one(node.output_types(), "output").map(|()| Action::SwitchN)),
    ("Merge", "(inputs: N*T) -> (output: T, value_index: int32); T: type, N: int", "",
        |node, _| at_least_one(node.input_types(), "input").map(|()| Action::Merge)),
    ("Enter", "(data: T) -> (output: T); T: type, frame_name: string, is_constant: bool = false",
        "parallel_iterations: int = 10", enter),
    ("Exit", "(data: T) -> (output: T); T: type", "", |_, _| Ok(Action::Exit)),
    ("NextIteration", "(data: T) -> (output: T); T: type", "", |_, _| Ok(Action::NextIteration)),
    ("LoopCond", "(input: bool) -> (output: bool);", "", |_, _| Ok(Action::Pass)),
    ("ControlTrigger", "() -> ();", "", |_, _| Ok(Action::Trigger)),
    ("ToBool", "(input: T) -> (output: bool); T: type", "",
        |_, _| Ok(Action::Kernel(Kernel::new(|inputs, _| Ok(is_true(&inputs[0]).into()))))),

    ("PartitionedCall StatefulPartitionedCall", "(args: Tin) -> (output: Tout); Tin: list(type), Tout: list(type), f: func",
        "config: string = '', config_proto: string = '', executor_type: string = ''",
        |node, linker| Ok(Action::Call(branch(node, 0, node.func("f")?, linker)?))),
    ("If StatelessIf", "(cond: Tcond, input: Tin) -> (output: Tout); Tcond: type, then_branch: func, else_branch: func",
        BRANCHES, conditional),
    ("Case StatelessCase", "(branch_index: int32, input: Tin) -> (output: Tout); branches: list(func)", BRANCHES, case),
    ("While StatelessWhile", "(input: T) -> (output: T); T: list(type), cond: func, body: func",
        "output_shapes: list(shape) = [], parallel_iterations: int = 10", functional_loop),

    ("Rpc", "(address: string, method: string, request: string) -> (response: string);", RPC, rpc),
    ("TryRpc", "(address: string, method: string, request: string) -> \
        (response: string, status_code: int32, status_message: string);", RPC, rpc),

    ("VarHandleOp", "() -> (resource: resource); container: string = '', shared_name: string = '', dtype: type",
        "shape: shape, debug_name: string = '', allowed_devices: list(string) = []", |node, _| VariableOp::handle(node)),
    ("ReadVariableOp", "(resource: resource) -> (value: dtype); dtype: type", "",
        |node, _| Ok(Action::Variable(VariableOp::Read(node.dtype("dtype")?.stored())))),
    ("AssignVariableOp", "(resource: resource, value: dtype) -> (); dtype: type, validate_shape: bool = false", "",
        |node, _| Ok(Action::Variable(VariableOp::Assign { same_shape: node.bool("validate_shape")? }))),
    ("AssignAddVariableOp", "(resource: resource, value: dtype) -> (); dtype: number", "",
        |node, linker| update("AddV2", node, linker)),
    ("AssignSubVariableOp", "(resource: resource, value: dtype) -> (); dtype: number", "",
        |node, linker| update("Sub", node, linker)),
    ("VarIsInitializedOp", "(resource: resource) -> (is_initialized: bool);", "",
        |_, _| Ok(Action::Variable(VariableOp::IsInitialized))),
    ("DestroyResourceOp", "(resource: resource) -> (); ignore_lookup_error: bool = true", "",
        |node, _| Ok(Action::Variable(VariableOp::Destroy { may_be_absent: node.bool("ignore_lookup_error")? }))),

    ("_UnaryOpsComposition", "(x: T) -> (y: T); T: real, op_names: list(string)", "", fused::chain),
    ("LeakyRelu", "(features: T) -> (activations: T); T: real = float32, alpha: float = 0.2", "", fused::leaky_relu),
    ("_MklSwish", "(features: T) -> (activations: T); T: real = float32", "", fused::swish),
    ("_TensorToHashBucketFast", "(input: T) -> (output: int64); T: integer, num_buckets: int", "", fused::hash_bucket),
    ("_FusedMatMul", "(a: T, b: T, args: num_args*T) -> (product: T); T: real, num_args: int, \
        transpose_a: bool = false, transpose_b: bool = false", FUSED, fused::matmul),
    ("_MklLayerNorm", "(x: T, scale: T, offset: T) -> (y: T); T: real, epsilon: float = 0.001",
        "fused_ops: list(string) = []", fused::normalise),
    ("_MklFusedInstanceNorm", "(x: T, gamma: T, beta: T) -> (y: T); T: real, reduction_axes: list(int)", FUSED,
        fused::normalise),
];

static BUILTINS: LazyLock<HashMap<&str, (Signature, Compile)>> = LazyLock::new(|| {
    let entries = TABLE.iter().flat_map(|&(names, rest, shared, read)| {
        let signature = move |name| Signature::parse(&format!("{name}{rest}, {shared}")).expect("a sound signature");
        names.split(' ').map(move |name| (name, (signature(name), read)))
    });
    entries.collect()
});

pub(super) fn get(op: &str) -> Option<&'static (Signature, Compile)> {
    BUILTINS.get(op)
}

pub(in crate::graph) fn builtin_signature(op: &str) -> Option<&'static Signature> {
    get(op).map(|(signature, _)| signature)
}

fn at_least_one(types: &[DataType], what: &str) -> Result<(), Status> {
    if types.is_empty() { Err(invalid!("it needs at least one {what}")) } else { Ok(()) }
}

fn send_recv(node: &Node<'_>, type_attr: &str) -> Result<Arc<SendRecvEdge>, Status> {
    let (sender, receiver, dtype) = (node.string("send_device")?, node.string("recv_device")?, node.dtype(type_attr)?);
    let (from, to) = (DeviceName::parse(sender)?, DeviceName::parse(receiver)?);
    if !from.is_full() || !to.is_full() {
        return Err(invalid!("its devices must be full names, not `{sender}` and `{receiver}`"));
    }
    if dtype == DataType::Resource && (from.job, from.task) != (to.job, to.task) {
        return Err(Status::new(Code::Unimplemented, "a variable's handle cannot pass between tasks"));
    }
    let key = RendezvousKey {
        sender: sender.to_owned(),
        incarnation: node.int("send_device_incarnation")? as u64,
        receiver: receiver.to_owned(),
        name: node.string("tensor_name")?.to_owned(),
        frame: 0,
        iteration: 0,
    };
    Ok(SendRecvEdge::new(key, dtype))
}

fn enter(node: &Node<'_>, _: &mut Linker<'_>) -> Result<Action, Status> {
    let (frame_name, constant) = (node.bytes("frame_name")?.to_vec(), node.bool("is_constant")?);
    let parallel_iterations = node.int("parallel_iterations")?.clamp(1, 1 << 16) as usize;
    Ok(Action::Enter(Arc::new(LoopEntry { frame_name, constant, parallel_iterations })))
}

/// Links a function that a node calls. It must take the node's inputs after the first `skipped`, and return the node's
/// outputs.
fn branch(
    node: &Node<'_>,
    skipped: usize,
    function: &NameAttrList,
    linker: &mut Linker<'_>,
) -> Result<FunctionId, Status> {
    let (id, results) = linker.function(&function.name, &function.attr, &node.input_types()[skipped..])?;
    if results != node.output_types() {
        return Err(invalid!("`{}` returns {results:?}, but the node gives {:?}", function.name, node.output_types()));
    }
    Ok(id)
}

fn conditional(node: &Node<'_>, linker: &mut Linker<'_>) -> Result<Action, Status> {
    let then = branch(node, 1, node.func("then_branch")?, linker)?;
    Ok(Action::If { then, otherwise: branch(node, 1, node.func("else_branch")?, linker)? })
}

fn case(node: &Node<'_>, linker: &mut Linker<'_>) -> Result<Action, Status> {
    let branches = &node.list("branches")?.func;
    if branches.is_empty() {
        return Err(invalid!("it needs at least one branch"));
    }
    branches.iter().map(|function| branch(node, 1, function, linker)).collect::<Result<_, _>>().map(Action::Case)
}

fn functional_loop(node: &Node<'_>, linker: &mut Linker<'_>) -> Result<Action, Status> {
    let test = node.func("cond")?;
    let (condition, results) = linker.function(&test.name, &test.attr, node.input_types())?;
    if results.len() != 1 {
        return Err(invalid!("its condition `{}` must return one tensor, not {}", test.name, results.len()));
    }
    Ok(Action::While { condition, body: branch(node, 0, node.func("body")?, linker)? })
}

fn rpc(node: &Node<'_>, linker: &mut Linker<'_>) -> Result<Action, Status> {
    Ok(RpcOp::new(node, linker.host).map_or_else(Action::Broken, |op| Action::Rpc(Arc::new(op))))
}

fn update(op: &str, node: &Node<'_>, linker: &mut Linker<'_>) -> Result<Action, Status> {
    Ok(Action::Variable(VariableOp::Update(linker.binary_kernel(op, node.dtype("dtype")?)?)))
}
