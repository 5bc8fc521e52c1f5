//! Finds where a graph ends: the tensors that a step gives, and the nodes that only have an effect.

use super::compile::{builtin_signature, split_port};
use super::outline::{attr, is_input, is_result};
use super::proto::{GraphDef, NodeDef, attr_value::Value};
use super::{Ops, Signature};
use crate::tensor::DataType;
use std::collections::{BTreeSet, HashMap};

/// The list stops here. One attribute can give a node 65,536 outputs, and a graph with this many does not run.
const MAX_LISTED: usize = 1 << 21;

/// A node at the end of a graph.
pub(super) struct End<'a> {
    pub(super) node: &'a NodeDef,
    /// The outputs that can be fetched. A target has none.
    pub(super) outputs: Vec<usize>,
}

/// The nodes that no other reads and that run in every step, and those whose values a partition gives to its client.
pub(super) fn find<'a>(graph: &'a GraphDef, ops: &Ops, edges: &[(usize, usize, bool)]) -> Vec<End<'a>> {
    let nodes = &graph.node;
    let mut is_read = vec![false; nodes.len()];
    let mut returned: HashMap<usize, BTreeSet<usize>> = HashMap::new();
    for &(from, to, is_control) in edges {
        is_read[from] = true;
        if is_result(&nodes[to]) && !is_control {
            returned.entry(from).or_default().insert(nodes[to].input.first().map_or(0, |input| split_port(input).1));
        }
    }
    let functions = graph.library.iter().flat_map(|library| &library.function);
    let functions: HashMap<&str, Signature> = functions
        .filter_map(|function| function.signature.as_ref())
        .filter_map(|def| Some((&*def.name, Signature::from_op_def(def).ok()?)))
        .collect();

    let (mut ends, mut listed) = (Vec::new(), 0);
    for ((index, node), nesting) in nodes.iter().enumerate().zip(nestings(nodes, edges)) {
        if is_input(node) || listed > MAX_LISTED {
            continue;
        }
        if let Some(outputs) = returned.remove(&index) {
            ends.push(End { node, outputs: outputs.into_iter().collect() });
            continue;
        }
        let is_plumbing = matches!(&*node.op, "Const" | "_Retval" | "_Send" | "_HostSend");
        if is_read[index] || is_plumbing || nesting != Nesting::default() {
            continue;
        }
        let signature = builtin_signature(&node.op)
            .or_else(|| Some(ops.get(&node.op)?.signature()))
            .or_else(|| functions.get(&*node.op));
        let has_value = outputs_with_a_value(node, signature);
        listed += has_value.len();
        let outputs: Vec<usize> = (0..has_value.len()).filter(|&output| has_value[output]).collect();
        // A variable's handle is neither a value nor an effect.
        if !outputs.is_empty() || has_value.is_empty() {
            ends.push(End { node, outputs });
        }
    }
    ends
}

/// For each output of a node, whether it is a value and not a handle.
fn outputs_with_a_value(node: &NodeDef, signature: Option<&Signature>) -> Vec<bool> {
    if let Some(bound) = signature.and_then(|signature| signature.bind(node).ok()) {
        return bound.output_types().iter().map(|&dtype| dtype != DataType::Resource).collect();
    }
    // The node may still run on a TensorFlow cluster. Most ops have one output.
    match (signature, attr(node, "_output_shapes")) {
        (Some(signature), _) if signature.def().output_arg.is_empty() => Vec::new(),
        (_, Some(Value::List(shapes))) => vec![true; shapes.shape.len()],
        _ => vec![true],
    }
}

/// How many loops and branches a node's outputs are inside. The body of a loop is also a branch.
#[derive(Clone, Copy, Default, PartialEq)]
struct Nesting {
    loops: usize,
    branches: usize,
}

/// The nesting of each node. One in a cycle that is not a loop counts as outside all.
fn nestings(nodes: &[NodeDef], edges: &[(usize, usize, bool)]) -> Vec<Nesting> {
    let op = |index: usize| nodes[index].op.strip_prefix("Ref").unwrap_or(&nodes[index].op);
    let (mut sources, mut readers) = (vec![Vec::new(); nodes.len()], vec![Vec::new(); nodes.len()]);
    let mut starts_loop = vec![false; nodes.len()];
    for &(from, to, is_control) in edges {
        if op(from) == "NextIteration" && op(to) == "Merge" {
            starts_loop[to] = true;
        } else {
            sources[to].push((from, is_control));
            readers[from].push(to);
        }
    }
    let mut waiting: Vec<usize> = sources.iter().map(Vec::len).collect();
    let mut ready: Vec<usize> = (0..nodes.len()).filter(|&index| waiting[index] == 0).collect();
    let mut found = vec![Nesting::default(); nodes.len()];
    while let Some(index) = ready.pop() {
        let inputs = sources[index].iter().map(|&(from, is_control)| (found[from], is_control));
        let loops = inputs.clone().map(|(input, _)| input.loops).max().unwrap_or(0);
        let branches = inputs.clone().map(|(input, _)| input.branches).max().unwrap_or(0);
        found[index] = match op(index) {
            "Enter" => Nesting { loops: loops + 1, branches },
            "Exit" => Nesting { loops: loops.saturating_sub(1), branches: branches.saturating_sub(1) },
            "Switch" | "_SwitchN" => Nesting { loops, branches: branches + 1 },
            "Merge" if !starts_loop[index] => {
                let outermost = inputs.filter(|(_, is_control)| !is_control).map(|(input, _)| input.branches).min();
                Nesting { loops, branches: outermost.unwrap_or(0).saturating_sub(1) }
            }
            "ControlTrigger" if loops == 0 => Nesting::default(),
            _ => Nesting { loops, branches },
        };
        for &reader in &readers[index] {
            waiting[reader] -= 1;
            if waiting[reader] == 0 {
                ready.push(reader);
            }
        }
    }
    found
}
