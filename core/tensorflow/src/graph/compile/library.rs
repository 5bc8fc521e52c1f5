//! Compiles the functions that a graph calls. The others in its library are not even checked.

use super::action::Action;
use super::link::{Linker, split_port};
use super::node::{LinkedNode, Port, at_node, in_function};
use super::program::Program;
use super::prune::keep_needed;
use crate::graph::proto::{AttrValue, FunctionDef, NodeDef, attr_value::Value, op_def::ArgDef};
use crate::graph::{Node, Signature};
use crate::tensor::invalid;
use allcall_batch::Status;
use std::collections::HashMap;
use std::ops::Range;

/// Compiles each function that a linked node calls, and those that they call in turn. The position is the function's
/// id.
pub(super) fn compile(linker: &mut Linker<'_>) -> Result<Vec<Program>, Status> {
    let mut programs = Vec::new();
    while let Some(call) = linker.instances.get_mut(programs.len()).map(std::mem::take) {
        programs.push(instantiate(&call, linker).map_err(|status| in_function(&call.op, &status))?);
    }
    Ok(programs)
}

fn instantiate(call: &NodeDef, linker: &mut Linker<'_>) -> Result<Program, Status> {
    let catalog = linker.catalog;
    let (function, signature) = catalog.function(&call.op)?;
    let (mut defs, returned) = flatten(function, signature, call, linker)?;
    let call = signature.bind(call)?;
    let result_types = call.output_types();
    if returned.len() != result_types.len() {
        return Err(invalid!("it returns {} tensors, but its signature has {}", returned.len(), result_types.len()));
    }

    let argument = |(position, &dtype)| LinkedNode::argument(argument_name(position), position, dtype);
    let mut nodes: Vec<LinkedNode> = call.input_types().iter().enumerate().map(argument).collect();
    linker.count(nodes.len() + result_types.len(), 0)?;
    defs.push(NodeDef { name: "_idle".to_owned(), op: "ControlTrigger".to_owned(), ..NodeDef::default() });
    let positions = linker.link(defs, &mut nodes)?;
    let mut roots = effects(function, &nodes, &positions, linker)?;
    if result_types.is_empty() {
        // A call ends when its last node does, so it needs at least one.
        roots.push(nodes.len() - 1);
    }
    for (position, (tensor, &dtype)) in returned.iter().zip(result_types).enumerate() {
        let (name, output) = split_port(tensor);
        let node = positions.get(name).copied().filter(|&node| nodes[node].outputs.get(output) == Some(&dtype));
        let node = node.ok_or_else(|| invalid!("its result {position} must be {dtype}, which `{tensor}` is not"))?;
        roots.push(nodes.len());
        nodes.push(LinkedNode::result(format!("_result_{position}"), position, dtype, Port { node, output }));
    }
    Program::new(&keep_needed(nodes, roots), Some(signature.name().to_owned()))
}

/// Rewrites a function's nodes and results to name tensors as a graph does (`node:1`), with the attributes of `call`
/// filled in.
fn flatten(
    function: &FunctionDef,
    signature: &Signature,
    call: &NodeDef,
    linker: &mut Linker<'_>,
) -> Result<(Vec<NodeDef>, Vec<String>), Status> {
    let (catalog, bound) = (linker.catalog, signature.bind(call)?);
    let mut scope = Scope(HashMap::new());
    scope.declare(None, &signature.def().input_arg, signature, call);
    let mut defs = function.node_def.clone();
    for (def, original) in defs.iter_mut().zip(&function.node_def) {
        let filled = def.attr.values_mut().try_for_each(|attr| fill_placeholders(attr, &bound));
        filled.map_err(|status| at_node(def, &status))?;
        let op = catalog.signature(def)?;
        linker.count(0, op.def().output_arg.len().saturating_sub(1))?;
        scope.declare(Some(&original.name), &op.def().output_arg, op, def);
    }
    let mut resolve_all = |inputs: &mut dyn Iterator<Item = &String>| {
        let mut tensors = Vec::new();
        for input in inputs {
            let list = scope.resolve(input)?;
            // One name can expand to a long list of tensors, which counts against the graph's limit.
            linker.count(0, list.len().saturating_sub(1))?;
            tensors.extend(list);
        }
        Ok::<_, Status>(tensors)
    };
    for def in &mut defs {
        def.input = resolve_all(&mut def.input.iter()).map_err(|status| at_node(def, &status))?;
    }
    let source =
        |arg: &ArgDef| function.ret.get(&arg.name).ok_or_else(|| invalid!("it returns nothing for `{}`", arg.name));
    let sources = signature.def().output_arg.iter().map(source).collect::<Result<Vec<_>, _>>()?;
    Ok((defs, resolve_all(&mut sources.into_iter())?))
}

/// The nodes that run even if no result needs them: the control outputs, and any other with an effect.
fn effects(
    function: &FunctionDef,
    nodes: &[LinkedNode],
    positions: &HashMap<String, usize>,
    linker: &Linker<'_>,
) -> Result<Vec<usize>, Status> {
    let find = |name: &String| {
        positions.get(name).copied().ok_or_else(|| invalid!("its control output `{name}` is not a node"))
    };
    let mut roots = function.control_ret.values().map(find).collect::<Result<Vec<_>, _>>()?;
    for (position, node) in nodes.iter().enumerate() {
        let op = node.def.op.as_str();
        let has_effect = match node.action {
            Action::Placeholder | Action::Result(_) | Action::Send(_) | Action::Recv(..) => {
                return Err(node.invalid("this op cannot be in a function"));
            }
            Action::Rpc(_) | Action::Variable(_) => true,
            _ if matches!(op, "Assert" | "If" | "Case" | "While" | "StatefulPartitionedCall") => true,
            Action::Call(_) => linker.catalog.function(op).is_ok_and(|(_, signature)| signature.def().is_stateful),
            _ => false,
        };
        if has_effect {
            roots.push(position);
        }
    }
    Ok(roots)
}

/// Replaces each `$name` by the call's attribute of that name, also inside the attributes of a `func` value.
fn fill_placeholders(attr: &mut AttrValue, call: &Node<'_>) -> Result<(), Status> {
    let functions = match &mut attr.value {
        Some(Value::Placeholder(name)) => return call.attr(name).cloned().map(|value| attr.value = Some(value)),
        Some(Value::Func(function)) => std::slice::from_mut(function),
        Some(Value::List(list)) => &mut list.func[..],
        _ => &mut [],
    };
    functions
        .iter_mut()
        .flat_map(|function| function.attr.values_mut())
        .try_for_each(|attr| fill_placeholders(attr, call))
}

fn argument_name(position: usize) -> String {
    format!("_argument_{position}")
}

/// Maps a name in a function's body to positions: `(Some(node), output)` among that node's outputs, and `(None, name)`
/// among the arguments.
struct Scope<'a>(HashMap<(Option<&'a str>, &'a str), Range<usize>>);

impl<'a> Scope<'a> {
    /// Adds the names of `args`. A malformed count or type list is passed over here, because linking the node refuses
    /// it.
    fn declare(&mut self, node: Option<&'a str>, args: &'a [ArgDef], signature: &Signature, def: &NodeDef) {
        let attr =
            |name: &str| def.attr.get(name).or_else(|| signature.attr(name)?.default_value.as_ref())?.value.as_ref();
        let mut start = 0_usize;
        for arg in args {
            let count = match (attr(&arg.type_list_attr), attr(&arg.number_attr)) {
                (Some(Value::List(types)), _) => types.r#type.len(),
                (_, Some(&Value::I(count))) => count.clamp(0, 1 << 16) as usize,
                _ => usize::from(arg.type_list_attr.is_empty()),
            };
            let end = start.saturating_add(count);
            self.0.insert((node, &arg.name), start..end);
            start = end;
        }
    }

    /// From `argument`, `argument:1`, `node:output`, `node:output:1` or `^node` to the tensors that it stands for.
    fn resolve(&self, input: &str) -> Result<Vec<String>, Status> {
        if let Some(name) = input.strip_prefix('^') {
            let argument = self.0.get(&(None, name)).map(|range| argument_name(range.start));
            return Ok(vec![argument.map_or_else(|| input.to_owned(), |name| format!("^{name}"))]);
        }
        let unknown = || invalid!("`{input}` is neither an argument nor a node's output");
        let (whole, index) = split_port(input);
        let (node, arg) = whole.split_once(':').map_or((None, whole), |(node, output)| (Some(node), output));
        let mut range = self.0.get(&(node, arg)).cloned().ok_or_else(unknown)?;
        if whole != input {
            let position = range.nth(index).ok_or_else(unknown)?;
            range = position..position + 1;
        }
        Ok(range
            .map(|position| node.map_or_else(|| argument_name(position), |node| format!("{node}:{position}")))
            .collect())
    }
}
