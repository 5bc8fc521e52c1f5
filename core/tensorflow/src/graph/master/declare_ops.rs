//! Makes a graph with `Rpc` and `TryRpc` acceptable to a TensorFlow that no longer has those ops.
//!
//! Concatenated protobuf messages merge. So every change is made by appending bytes, which keeps the fields that are
//! unknown here.

use crate::graph::compile::builtin_signature;
use crate::graph::proto::attr_value::{ListValue, Value};
use crate::graph::proto::{FunctionDef, FunctionDefLibrary, GraphDef, NodeDef, OpDef, op_def::ArgDef};
use crate::tensor::invalid;
use allcall_batch::{Code, Status};
use prost::Message;

const OPS: [&str; 2] = ["Rpc", "TryRpc"];

/// A `GraphDef` with its parts left encoded.
#[derive(Message)]
struct Encoded {
    #[prost(bytes = "vec", repeated, tag = "1")]
    node: Vec<Vec<u8>>,
    #[prost(bytes = "vec", repeated, tag = "2")]
    library: Vec<Vec<u8>>,
    #[prost(bytes = "vec", repeated, tag = "4")]
    versions: Vec<Vec<u8>>,
}

/// `workers` lists the devices that can make calls. It is only asked if some node needs one.
pub(super) async fn prepare(
    bytes: Vec<u8>,
    workers: impl AsyncFnOnce() -> Result<Vec<String>, Status>,
) -> Result<Vec<u8>, Status> {
    let unreadable = |error| invalid!("the graph is not a GraphDef: {error}");
    let (graph, mut encoded) =
        (GraphDef::decode(&*bytes).map_err(unreadable)?, Encoded::decode(&*bytes).map_err(unreadable)?);
    let functions = graph.library.unwrap_or_default().function;
    let names: std::collections::HashSet<_> =
        functions.iter().filter_map(|function| Some(&function.signature.as_ref()?.name)).collect();
    let is_call = |node: &NodeDef| OPS.contains(&node.op.as_str());
    let functions_call = functions.iter().flat_map(|function| &function.node_def).any(is_call);
    if !functions_call && !graph.node.iter().any(is_call) {
        return Ok(bytes);
    }

    // A function runs on the device of the node that calls it.
    let uses_function = |node: &NodeDef| {
        let names_one = |value: &Value| {
            matches!(value, Value::Func(_)) || matches!(value, Value::List(list) if !list.func.is_empty())
        };
        names.contains(&node.op) || node.attr.values().filter_map(|attr| attr.value.as_ref()).any(names_one)
    };
    let needs_worker =
        |node: &NodeDef| !node.device.contains("job:") && (is_call(node) || functions_call && uses_function(node));
    let unplaced: Vec<_> = graph.node.iter().zip(&mut encoded.node).filter(|(node, _)| needs_worker(node)).collect();
    if let Some((first, _)) = unplaced.first() {
        let mut devices = workers().await?;
        if devices.is_empty() {
            let message = format!("node `{}` makes calls, but the master's cluster has no allcall worker", first.name);
            return Err(Status::new(Code::FailedPrecondition, message));
        }
        devices.sort();
        for ((_, encoded), device) in unplaced.into_iter().zip(devices.into_iter().cycle()) {
            encoded.extend(NodeDef { device, ..NodeDef::default() }.encode_to_vec());
        }
    }
    let undeclared = OPS.into_iter().filter(|&op| !names.contains(&op.to_owned()));
    encoded.library.insert(0, FunctionDefLibrary { function: undeclared.map(declaration).collect() }.encode_to_vec());
    Ok(encoded.encode_to_vec())
}

/// A function with the op's name and signature. An allcall worker runs the op and ignores the function.
fn declaration(op: &str) -> FunctionDef {
    let signature = OpDef { is_stateful: true, ..builtin_signature(op).expect("the op is built in").def().clone() };
    let types = |args: &[ArgDef]| {
        Value::List(ListValue { r#type: args.iter().map(|arg| arg.r#type).collect(), ..ListValue::default() }.into())
    };
    // If this body does run, on a TensorFlow worker, `PyFunc` fails with the token as its message. The optimiser cannot
    // fold a `PyFunc` or infer anything through it.
    let token = Value::S(format!("{op} must be placed on an allcall worker").into());
    let attrs = [("Tin", types(&signature.input_arg)), ("Tout", types(&signature.output_arg)), ("token", token)];
    let body = NodeDef {
        name: "body".to_owned(),
        op: "PyFunc".to_owned(),
        input: signature.input_arg.iter().map(|arg| arg.name.clone()).collect(),
        attr: attrs.into_iter().map(|(name, value)| (name.to_owned(), value.into())).collect(),
        ..NodeDef::default()
    };
    FunctionDef {
        node_def: vec![body],
        ret: signature
            .output_arg
            .iter()
            .enumerate()
            .map(|(at, arg)| (arg.name.clone(), format!("body:output:{at}")))
            .collect(),
        // Otherwise the optimiser would put the body, or a renamed copy, in the node's place.
        attr: ["_noinline", "_nospecialize"].map(|flag| (flag.to_owned(), Value::B(true).into())).into(),
        signature: Some(signature),
        ..FunctionDef::default()
    }
}
