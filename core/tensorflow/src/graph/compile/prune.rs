//! Cuts a graph down to what some fetches and targets need, given some feeds.

use super::action::Action;
use super::graph::Graph;
use super::node::{LinkedNode, Port};
use crate::tensor::DataType;
use allcall_batch::Status;
use std::collections::HashMap;

/// The feeds, fetches and targets that a plan is made for.
#[derive(Clone, Copy)]
pub(in crate::graph) struct Selection<'a> {
    pub(in crate::graph) feeds: &'a [String],
    pub(in crate::graph) fetches: &'a [String],
    pub(in crate::graph) targets: &'a [String],
}

impl Selection<'_> {
    pub(super) fn asks_for_nothing(&self) -> bool {
        self.fetches.is_empty() && self.targets.is_empty()
    }
}

/// Makes the nodes through which tensors enter and leave a plan.
pub(super) trait Boundary {
    fn feed(&self, position: usize, name: &str, dtype: DataType) -> LinkedNode;
    fn fetch(&self, position: usize, name: &str, dtype: DataType, from: Port) -> LinkedNode;
}

/// The nodes that are needed, with one more for each feed and fetch. With nothing asked for, all are needed.
pub(super) fn select(
    graph: &Graph,
    selection: Selection<'_>,
    boundary: &dyn Boundary,
) -> Result<Vec<LinkedNode>, Status> {
    let mut nodes = graph.nodes.clone();
    let mut fed = HashMap::new();
    for (position, name) in selection.feeds.iter().enumerate() {
        let port = graph.feed_port(name)?;
        if fed.insert(port, nodes.len()).is_some() {
            return Err(Status::invalid_argument(format!("`{name}` is fed twice")));
        }
        nodes.push(boundary.feed(position, name, graph.dtype(port)));
    }
    // A placeholder or `_Recv` that is fed is replaced altogether, so control edges and targets must point at the feed.
    let stand_in = |node: usize| {
        let is_input = matches!(graph.nodes[node].action, Action::Placeholder | Action::Recv(..));
        fed.get(&Port { node, output: 0 }).filter(|_| is_input).map_or(node, |&feed| feed)
    };
    for node in &mut nodes {
        for port in &mut node.inputs {
            *port = fed.get(port).map_or(*port, |&node| Port { node, output: 0 });
        }
        node.controls.iter_mut().for_each(|control| *control = stand_in(*control));
    }

    let mut roots = Vec::new();
    for (position, name) in selection.fetches.iter().enumerate() {
        let port = graph.port(name)?;
        if fed.contains_key(&port) {
            return Err(Status::invalid_argument(format!("`{name}` is both fed and fetched")));
        }
        roots.push(nodes.len());
        nodes.push(boundary.fetch(position, name, graph.dtype(port), port));
    }
    for name in selection.targets {
        roots.push(stand_in(graph.target(name)?));
    }
    if selection.asks_for_nothing() {
        roots.extend((0..graph.nodes.len()).map(stand_in));
    }
    Ok(keep_needed(nodes, roots))
}

/// Keeps `roots` and all that they depend on, in their old order. A `_Recv` depends on its `_Send`.
pub(super) fn keep_needed(nodes: Vec<LinkedNode>, mut roots: Vec<usize>) -> Vec<LinkedNode> {
    let mut senders: HashMap<&str, Vec<usize>> = HashMap::new();
    for (index, node) in nodes.iter().enumerate() {
        if let Action::Send(send_recv) = &node.action {
            senders.entry(&send_recv.slot.edge).or_default().push(index);
        }
    }
    let mut needed = vec![false; nodes.len()];
    while let Some(index) = roots.pop() {
        if !std::mem::replace(&mut needed[index], true) {
            roots.extend(nodes[index].sources());
            if let Action::Recv(send_recv, _) = &nodes[index].action {
                roots.extend(senders.remove(&*send_recv.slot.edge).unwrap_or_default());
            }
        }
    }
    let count_before = |count: &mut usize, &kept: &bool| Some(std::mem::replace(count, *count + usize::from(kept)));
    let positions: Vec<usize> = needed.iter().scan(0, count_before).collect();
    let kept = nodes.into_iter().zip(needed).filter(|(_, needed)| *needed);
    kept.map(|(node, _)| node.renumbered(&positions)).collect()
}
