//! Finds the loop that each node is in, and refuses any cycle that is not a loop.

use super::action::Action;
use super::node::LinkedNode;
use allcall_batch::Status;
use std::collections::HashMap;

/// The frame of the nodes that are in no loop.
pub(super) const ROOT: usize = 0;

/// The frames of a graph: one for each loop, after [`ROOT`].
pub(super) struct Loops {
    /// How many frames there are.
    pub(super) count: usize,
    /// For each node, the frame that its inputs are in.
    pub(super) runs_in: Vec<usize>,
    /// For each node, the frame that its outputs go to. It differs for `Enter` and `Exit`.
    pub(super) feeds: Vec<usize>,
}

impl Loops {
    pub(super) fn of(nodes: &[LinkedNode]) -> Result<Self, Status> {
        let mut parents = vec![ROOT];
        let mut by_name = HashMap::new();
        let (mut runs_in, mut feeds) = (vec![ROOT; nodes.len()], vec![ROOT; nodes.len()]);
        for index in forward_order(nodes)? {
            let node = &nodes[index];
            let frame = forward_sources(nodes, index).next().map_or(ROOT, |source| feeds[source]);
            runs_in[index] = frame;
            feeds[index] = match &node.action {
                Action::Enter(entry) => *by_name.entry((frame, &entry.frame_name)).or_insert_with(|| {
                    parents.push(frame);
                    parents.len() - 1
                }),
                Action::Exit | Action::NextIteration if frame == ROOT => {
                    return Err(node.invalid("it is in no loop; its inputs must come from an Enter node"));
                }
                Action::Placeholder | Action::Result(_) if frame != ROOT => {
                    return Err(node.invalid("it cannot be inside a loop"));
                }
                Action::Exit => parents[frame],
                _ => frame,
            };
        }
        for (node, &frame) in nodes.iter().zip(&runs_in) {
            if let Some(source) = node.sources().find(|&source| feeds[source] != frame) {
                let other = &nodes[source].def.name;
                return Err(node.invalid(format!("it has inputs from different frames: `{other}` is in another loop")));
            }
        }
        Ok(Self { count: parents.len(), runs_in, feeds })
    }
}

/// A node's sources, without the edges that close a loop.
fn forward_sources(nodes: &[LinkedNode], index: usize) -> impl Iterator<Item = usize> {
    let node = &nodes[index];
    let closes_loop =
        |source: usize| matches!((&node.action, &nodes[source].action), (Action::Merge, Action::NextIteration));
    let data = node.inputs.iter().map(|port| port.node).filter(move |&source| !closes_loop(source));
    data.chain(node.controls.iter().copied())
}

fn forward_order(nodes: &[LinkedNode]) -> Result<Vec<usize>, Status> {
    let mut waiting = vec![0_usize; nodes.len()];
    let mut consumers = vec![Vec::new(); nodes.len()];
    for (index, waits) in waiting.iter_mut().enumerate() {
        for source in forward_sources(nodes, index) {
            *waits += 1;
            consumers[source].push(index);
        }
    }
    let mut order: Vec<usize> = (0..nodes.len()).filter(|&index| waiting[index] == 0).collect();
    let mut next = 0;
    while let Some(&index) = order.get(next) {
        for &consumer in &consumers[index] {
            waiting[consumer] -= 1;
            if waiting[consumer] == 0 {
                order.push(consumer);
            }
        }
        next += 1;
    }
    let Some(mut stuck) = waiting.iter().position(|&waits| waits > 0) else { return Ok(order) };
    // A node may be stuck only because it comes after the cycle. To name one that is in it, walk back until a node
    // repeats.
    let mut seen = vec![false; nodes.len()];
    while !std::mem::replace(&mut seen[stuck], true) {
        stuck = forward_sources(nodes, stuck).find(|&source| waiting[source] > 0).unwrap_or(stuck);
    }
    Err(nodes[stuck].invalid("it is in a cycle that does not pass from NextIteration to Merge"))
}
