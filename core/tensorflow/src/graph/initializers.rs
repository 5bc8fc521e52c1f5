//! Finds the targets that give a graph's variables their first values.

use super::outline::is_input;
use super::proto::{AttrValue, GraphDef, attr_value::Value};
use std::collections::HashSet;

/// For each node, whether it assigns variables, or groups such nodes, and needs nothing from outside: no feed, no call
/// and no variable's value. A node in a cycle is none.
pub(super) fn find(graph: &GraphDef, edges: impl Iterator<Item = (usize, usize, bool)>) -> Vec<bool> {
    let nodes = &graph.node;
    let (mut sources, mut readers) = (vec![Vec::new(); nodes.len()], vec![Vec::new(); nodes.len()]);
    for (from, to, _) in edges {
        sources[to].push(from);
        readers[from].push(to);
    }
    let mut waiting = Vec::from_iter(sources.iter().map(Vec::len));
    let mut ready = Vec::from_iter((0..nodes.len()).filter(|&index| waiting[index] == 0));
    let functions = graph.library.iter().flat_map(|library| &library.function);
    let functions: HashSet<&str> = functions.filter_map(|function| Some(&*function.signature.as_ref()?.name)).collect();
    let mut initializes = vec![false; nodes.len()];
    while let Some(index) = ready.pop() {
        let node = &nodes[index];
        let needs_feed = is_input(node) && node.op != "PlaceholderWithDefault";
        // A function may hold a call or a read.
        let calls_function = node.attr.values().any(names_function) || functions.contains(&*node.op);
        let reads_outside = matches!(
            &*node.op,
            "Rpc" | "TryRpc" | "ReadVariableOp" | "AssignAddVariableOp" | "AssignSubVariableOp" | "_Recv" | "_HostRecv"
        );
        if needs_feed || calls_function || reads_outside {
            // Its readers never become ready.
            continue;
        }
        initializes[index] = match &*node.op {
            "AssignVariableOp" => true,
            "NoOp" => sources[index].iter().any(|&source| initializes[source]),
            _ => false,
        };
        for &reader in &readers[index] {
            waiting[reader] -= 1;
            if waiting[reader] == 0 {
                ready.push(reader);
            }
        }
    }
    initializes
}

fn names_function(attr: &AttrValue) -> bool {
    match &attr.value {
        Some(Value::Func(_)) => true,
        Some(Value::List(list)) => !list.func.is_empty(),
        _ => false,
    }
}
