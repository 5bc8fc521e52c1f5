//! Checks nodes against their ops, and joins them by their inputs' names.

use super::action::{Action, FunctionId};
use super::builtins::{self, Compile};
use super::node::{LinkedNode, Port, at_node};
use crate::graph::executor::CountedTensor;
use crate::graph::kernel::Op;
use crate::graph::memory_budget::Reservation;
use crate::graph::options::Host;
use crate::graph::proto::{AttrValue, FunctionDef, NodeDef, attr_value::Value};
use crate::graph::{Kernel, Node, Ops, Signature};
use crate::tensor::{DataType, Limit, invalid};
use allcall_batch::{Code, Status};
use prost::Message;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

/// What a node costs in memory, apart from its encoded size. Most of it is the map of its attributes.
const NODE_BYTES: usize = 2048;
/// How many inputs and outputs a graph may have for each node that it may have.
const PORTS_PER_NODE: usize = 4;
/// Most bytes in the attributes of one call of a function. This stops a recursive function whose attributes grow with
/// each call.
const MAX_FUNCTION_ATTR_BYTES: usize = 4096;

/// Every op that one graph may use.
pub(super) struct Catalog<'a> {
    ops: &'a Ops,
    functions: HashMap<&'a str, (&'a FunctionDef, Signature)>,
}

enum Provider<'a> {
    Executor(Compile),
    Registry(&'a Op),
    Library,
}

impl<'a> Catalog<'a> {
    pub(super) fn new(ops: &'a Ops, library: &'a [FunctionDef]) -> Result<Self, Status> {
        let mut functions = HashMap::new();
        for function in library {
            let signature = function.signature.as_ref().ok_or_else(|| invalid!("a function has no signature"))?;
            let earlier = functions.insert(signature.name.as_str(), (function, Signature::from_op_def(signature)?));
            if earlier.is_some_and(|(earlier, _)| earlier != function) {
                return Err(invalid!("two different functions are called `{}`", signature.name));
            }
        }
        Ok(Self { ops, functions })
    }

    /// An op wins over a function of the same name, because `Rpc` and `TryRpc` are declared to TensorFlow as functions.
    fn find(&self, op: &str) -> Option<(&Signature, Provider<'a>)> {
        let builtin = builtins::get(op).map(|(signature, read)| (signature, Provider::Executor(*read)));
        builtin
            .or_else(|| self.ops.get(op).map(|op| (op.signature(), Provider::Registry(op))))
            .or_else(|| self.functions.get(op).map(|(_, signature)| (signature, Provider::Library)))
    }

    pub(super) fn signature(&self, def: &NodeDef) -> Result<&Signature, Status> {
        let unsupported = || at_node(def, &Status::new(Code::NotFound, format!("the op {} is not supported", def.op)));
        Ok(self.find(&def.op).ok_or_else(unsupported)?.0)
    }

    pub(super) fn function(&self, name: &str) -> Result<&(&'a FunctionDef, Signature), Status> {
        let missing = || Status::new(Code::NotFound, format!("the graph's library has no function `{name}`"));
        self.functions.get(name).ok_or_else(missing)
    }
}

/// Links one graph and its functions, within one set of limits.
pub(super) struct Linker<'a> {
    pub(super) host: &'a Host,
    pub(super) catalog: &'a Catalog<'a>,
    /// A calling node for each distinct pair of a function and its attributes. The position is its [`FunctionId`].
    pub(super) instances: Vec<NodeDef>,
    by_attrs: HashMap<(String, Vec<u8>), FunctionId>,
    nodes: usize,
    ports: usize,
    pub(super) reservation: Reservation,
    is_legacy: bool,
}

impl<'a> Linker<'a> {
    pub(super) fn new(host: &'a Host, catalog: &'a Catalog<'a>, is_legacy: bool) -> Result<Self, Status> {
        let reservation = host.budget.reserve(0)?;
        Ok(Self {
            host,
            catalog,
            instances: Vec::new(),
            by_attrs: HashMap::new(),
            nodes: 0,
            ports: 0,
            reservation,
            is_legacy,
        })
    }

    /// Counts more nodes, and more inputs and outputs, against the graph's limits.
    pub(super) fn count(&mut self, nodes: usize, ports: usize) -> Result<(), Status> {
        let limit = self.host.options.max_nodes;
        (self.nodes, self.ports) = (self.nodes + nodes, self.ports + ports);
        if self.nodes > limit || self.ports > limit * PORTS_PER_NODE {
            let message = format!(
                "the graph passes the limit of {limit} nodes, or {} inputs and outputs",
                limit * PORTS_PER_NODE
            );
            return Err(Status::new(Code::ResourceExhausted, message));
        }
        self.reservation.grow(nodes.saturating_mul(NODE_BYTES))
    }

    /// Appends `defs`, whose inputs are `node`, `node:1` or `^node`, to `nodes`, and gives every node's position.
    pub(super) fn link(
        &mut self,
        defs: Vec<NodeDef>,
        nodes: &mut Vec<LinkedNode>,
    ) -> Result<HashMap<String, usize>, Status> {
        self.count(defs.len(), 0)?;
        // A constant's one value may be repeated to fill a huge shape, so all constants are counted before any is
        // allocated.
        let limit = self.host.options.max_tensor_bytes;
        self.reservation
            .grow(defs.iter().filter_map(|def| constant_size(def, limit)).fold(0, usize::saturating_add))?;
        let mut expected = vec![Vec::new(); nodes.len()];
        for def in defs {
            let mut bound = self.catalog.signature(&def)?.bind(&def)?;
            bound.is_legacy = self.is_legacy;
            self.count(0, def.input.len() + bound.output_types().len())?;
            self.reservation.grow(def.encoded_len())?;
            let action = self.action(&def, &bound).map_err(|status| at_node(&def, &status))?;
            expected.push(bound.input_types().to_vec());
            let outputs = bound.output_types().to_vec();
            nodes.push(LinkedNode::new(def, action, Vec::new(), outputs));
        }
        let mut positions = HashMap::with_capacity(nodes.len());
        for (position, node) in nodes.iter().enumerate() {
            if node.def.name.is_empty() || positions.insert(node.def.name.clone(), position).is_some() {
                return Err(node.invalid("its name is empty, or is also another node's"));
            }
        }
        for (position, expected) in expected.iter().enumerate() {
            let node = &nodes[position];
            let (inputs, controls) =
                connect(&node.def, expected, nodes, &positions).map_err(|cause| node.invalid(cause))?;
            (nodes[position].inputs, nodes[position].controls) = (inputs, controls);
        }
        Ok(positions)
    }

    fn action(&mut self, def: &NodeDef, node: &Node<'_>) -> Result<Action, Status> {
        let limit = self.host.options.max_tensor_bytes;
        let op = match self.catalog.find(&def.op).map(|(_, provider)| provider) {
            Some(Provider::Executor(read)) => return read(node, self),
            Some(Provider::Registry(op)) => op,
            _ => return Ok(Action::Call(self.function(&def.op, &def.attr, node.input_types())?.0)),
        };
        let kernel = match op.kernel(node, limit) {
            Ok(kernel) => kernel,
            Err(status) => return Ok(Action::Broken(at_node(def, &status))),
        };
        Ok(match (def.op.as_str(), node.input_types(), node.output_types()) {
            ("Identity" | "IdentityN", inputs, outputs) if inputs == outputs => Action::Pass,
            ("Const", [], [_]) => {
                let mut value = Vec::new();
                kernel.run(&mut value, limit)?;
                self.reservation.grow(value[0].byte_size().saturating_sub(constant_size(def, limit).unwrap_or(0)))?;
                Action::Const(Arc::new(CountedTensor::borrowed(value.remove(0))))
            }
            _ => Action::Kernel(kernel),
        })
    }

    /// Notes that a function is called with `arguments`, and gives its id and its results' types.
    pub(super) fn function(
        &mut self,
        name: &str,
        attrs: &BTreeMap<String, AttrValue>,
        arguments: &[DataType],
    ) -> Result<(FunctionId, Vec<DataType>), Status> {
        let (_, signature) = self.catalog.function(name)?;
        let declared = attrs.iter().filter(|(name, _)| signature.attr(name).is_some());
        let mut call = NodeDef {
            attr: declared.map(|(name, value)| (name.clone(), value.clone())).collect(),
            ..NodeDef::default()
        };
        let key = (name.to_owned(), call.encode_to_vec());
        if key.1.len() > MAX_FUNCTION_ATTR_BYTES {
            let message = format!("the attributes for `{name}` pass the limit of {MAX_FUNCTION_ATTR_BYTES} bytes");
            return Err(Status::new(Code::ResourceExhausted, message));
        }
        (call.name, call.op, call.input) = (name.to_owned(), name.to_owned(), vec![String::new(); arguments.len()]);
        let bound = signature.bind(&call)?;
        if bound.input_types() != arguments {
            return Err(invalid!("`{name}` takes {:?}, but is given {arguments:?}", bound.input_types()));
        }
        let results = bound.output_types().to_vec();
        self.count(0, arguments.len() + results.len())?;
        let id = *self.by_attrs.entry(key).or_insert_with(|| {
            self.instances.push(call);
            self.instances.len() - 1
        });
        Ok((id, results))
    }

    /// The kernel of an op such as `Sub`.
    pub(super) fn binary_kernel(&self, op: &str, dtype: DataType) -> Result<Kernel, Status> {
        let attr = [("T".to_owned(), Value::Type(dtype as i32).into())].into();
        let def = NodeDef { op: op.to_owned(), input: vec![String::new(); 2], attr, ..NodeDef::default() };
        let op = self.catalog.ops.get(op).ok_or_else(|| invalid!("it needs the op {op}"))?;
        op.kernel(&op.signature().bind(&def)?, self.host.options.max_tensor_bytes)
    }
}

/// The memory that a `Const` node's value will take, apart from the text of strings.
fn constant_size(def: &NodeDef, limit: Limit) -> Option<usize> {
    let ("Const", Value::Tensor(tensor)) = (&*def.op, def.attr.get("value")?.value.as_ref()?) else { return None };
    let dtype = DataType::from_proto(tensor.dtype).ok()?;
    Some(limit.elements(dtype, &tensor.shape().ok()?).ok()? * dtype.size())
}

/// Splits `node:1` into its parts. A bare name means output 0.
pub(in crate::graph) fn split_port(tensor: &str) -> (&str, usize) {
    match tensor.rsplit_once(':') {
        Some((node, digits)) if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) => {
            (node, digits.parse().unwrap_or(usize::MAX))
        }
        _ => (tensor, 0),
    }
}

/// A node's data inputs and control inputs.
fn connect(
    def: &NodeDef,
    expected: &[DataType],
    nodes: &[LinkedNode],
    positions: &HashMap<String, usize>,
) -> Result<(Vec<Port>, Vec<usize>), String> {
    let find = |name: &str| positions.get(name).copied().ok_or_else(|| format!("its input `{name}` is not a node"));
    let (mut inputs, mut controls) = (Vec::with_capacity(expected.len()), Vec::new());
    for input in &def.input {
        if let Some(name) = input.strip_prefix('^') {
            controls.push(find(name)?);
            continue;
        }
        if !controls.is_empty() {
            return Err("its control inputs must come after its data inputs".to_owned());
        }
        let (name, output) = split_port(input);
        let (node, wanted) = (find(name)?, expected[inputs.len()]);
        match nodes[node].outputs.get(output) {
            Some(&given) if given == wanted => inputs.push(Port { node, output }),
            Some(given) => return Err(format!("its input `{input}` is {given}, where it takes {wanted}")),
            None => return Err(format!("it reads `{input}`, but that node has {} outputs", nodes[node].outputs.len())),
        }
    }
    Ok((inputs, controls))
}
