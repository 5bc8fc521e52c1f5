//! A checked node whose inputs are positions in a list of nodes, and the nodes that planning adds.

use super::action::{Action, SendRecvEdge, Source};
use crate::graph::RendezvousKey;
use crate::graph::executor::CountedTensor;
use crate::graph::proto::{NodeDef, attr_value::Value};
use crate::tensor::{DataType, Tensor, within};
use allcall_batch::Status;
use std::sync::Arc;

/// One output of one node.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::graph) struct Port {
    pub(super) node: usize,
    pub(super) output: usize,
}

#[derive(Clone)]
pub(super) struct LinkedNode {
    /// Its name, op, device and attributes. Its inputs are the ones below.
    pub(super) def: Arc<NodeDef>,
    pub(super) action: Action,
    pub(super) inputs: Vec<Port>,
    pub(super) controls: Vec<usize>,
    pub(super) outputs: Vec<DataType>,
    /// The outputs that a debug watch asked for.
    pub(super) watched: Vec<usize>,
}

impl LinkedNode {
    pub(super) fn new(def: NodeDef, action: Action, inputs: Vec<Port>, outputs: Vec<DataType>) -> Self {
        Self { def: Arc::new(def), action, inputs, controls: Vec::new(), outputs, watched: Vec::new() }
    }

    pub(super) fn argument(name: String, position: usize, dtype: DataType) -> Self {
        Self::new(indexed(name, "_Arg", position, dtype), Action::Argument(position), Vec::new(), vec![dtype])
    }

    pub(super) fn result(name: String, position: usize, dtype: DataType, input: Port) -> Self {
        Self::new(indexed(name, "_Retval", position, dtype), Action::Result(position), vec![input], Vec::new())
    }

    pub(super) fn identity(name: String, dtype: DataType, input: Port) -> Self {
        Self::new(def(name, "Identity", [("T", Value::Type(dtype as i32))]), Action::Pass, vec![input], vec![dtype])
    }

    /// A constant with a control edge from `after`. It lets that edge cross between devices as a tensor.
    pub(super) fn token(name: String, after: usize) -> Self {
        let value = Tensor::scalar(true);
        let attrs = [("dtype", Value::Type(DataType::Bool as i32)), ("value", Value::Tensor(value.to_proto().into()))];
        let action = Action::Const(Arc::new(CountedTensor::borrowed(value)));
        Self { controls: vec![after], ..Self::new(def(name, "Const", attrs), action, Vec::new(), vec![DataType::Bool]) }
    }

    pub(super) fn send(name: String, key: RendezvousKey, dtype: DataType, input: Port) -> Self {
        let def = def(name, "_Send", edge_attrs(&key, "T", dtype));
        Self::new(def, Action::Send(SendRecvEdge::new(key, dtype)), vec![input], Vec::new())
    }

    pub(super) fn recv(name: String, key: RendezvousKey, dtype: DataType) -> Self {
        let def = def(name, "_Recv", edge_attrs(&key, "tensor_type", dtype));
        Self::new(def, Action::Recv(SendRecvEdge::new(key, dtype), Source::Client), Vec::new(), vec![dtype])
    }

    /// The nodes that it waits for.
    pub(super) fn sources(&self) -> impl Iterator<Item = usize> {
        self.inputs.iter().map(|port| port.node).chain(self.controls.iter().copied())
    }

    /// The same node, in a list where the node that was at `i` is at `positions[i]`.
    pub(super) fn renumbered(mut self, positions: &[usize]) -> Self {
        self.inputs.iter_mut().for_each(|port| port.node = positions[port.node]);
        self.controls.iter_mut().for_each(|control| *control = positions[*control]);
        self
    }

    pub(super) fn invalid(&self, message: impl Into<String>) -> Status {
        at_node(&self.def, &Status::invalid_argument(message))
    }
}

fn def(name: String, op: &str, attrs: impl IntoIterator<Item = (&'static str, Value)>) -> NodeDef {
    let attr = attrs.into_iter().map(|(name, value)| (name.to_owned(), value.into())).collect();
    NodeDef { name, op: op.to_owned(), attr, ..NodeDef::default() }
}

fn indexed(name: String, op: &str, position: usize, dtype: DataType) -> NodeDef {
    def(name, op, [("T", Value::Type(dtype as i32)), ("index", Value::I(position as i64))])
}

fn edge_attrs(key: &RendezvousKey, type_attr: &'static str, dtype: DataType) -> [(&'static str, Value); 6] {
    let text = |text: &String| Value::S(text.clone().into());
    [
        (type_attr, Value::Type(dtype as i32)),
        ("tensor_name", text(&key.name)),
        ("send_device", text(&key.sender)),
        ("send_device_incarnation", Value::I(key.incarnation as i64)),
        ("recv_device", text(&key.receiver)),
        ("client_terminated", Value::B(key.sender == key.receiver)),
    ]
}

/// An attribute that says which of the user's steps a node is a part of. TensorFlow ignores names that start with `_`.
pub(in crate::graph) const PART_OF: &str = "_allcall_part_of";

pub(in crate::graph) fn part_of(def: &NodeDef) -> Option<&str> {
    match def.attr.get(PART_OF)?.value.as_ref()? {
        Value::S(text) => str::from_utf8(text).ok(),
        _ => None,
    }
}

/// Names where a fault is: the user's step if the node is a part of one, or else the node.
pub(in crate::graph) fn at_node(def: &NodeDef, status: &Status) -> Status {
    match part_of(def) {
        Some(step) => within(step, status),
        None => within(format_args!("node `{}` ({})", def.name, def.op), status),
    }
}

pub(in crate::graph) fn in_function(name: &str, status: &Status) -> Status {
    within(format_args!("function `{name}`"), status)
}
