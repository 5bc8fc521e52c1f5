//! The form that the executor runs: the nodes of one device or one function, each with the edges to its consumers.

use super::action::Action;
use super::loops::Loops;
use super::node::LinkedNode;
use crate::graph::proto::NodeDef;
use crate::graph::rendezvous::frame_name_hash;
use allcall_batch::Status;
use std::sync::Arc;

pub(in crate::graph) struct Program {
    /// The function's name, or `None` for an execution unit.
    pub(in crate::graph) function: Option<String>,
    pub(in crate::graph) instructions: Vec<Instruction>,
    /// The layout of the root frame, and then that of each loop.
    pub(in crate::graph) layouts: Vec<FrameLayout>,
    /// The nodes without inputs, in the order in which they are pushed on the stack of ready nodes.
    pub(in crate::graph) roots: Vec<u32>,
    pub(in crate::graph) results: usize,
}

pub(in crate::graph) struct Instruction {
    pub(in crate::graph) action: Action,
    pub(in crate::graph) def: Arc<NodeDef>,
    /// The index of its [`Countdown`] in its frame.
    pub(in crate::graph) countdown: u32,
    /// The slots of its frame that hold its inputs.
    pub(in crate::graph) slots: std::ops::Range<usize>,
    pub(in crate::graph) outputs: usize,
    /// Data edges in order of output, then control edges.
    pub(in crate::graph) edges: Vec<Edge>,
    /// For `Enter`, its loop's layout. For `Exit`, its position among the layout's exits.
    pub(in crate::graph) link: usize,
    /// The outputs that a debug watch asked for.
    pub(in crate::graph) watched: Vec<usize>,
}

#[derive(Clone, Copy)]
pub(in crate::graph) struct Edge {
    /// The output that it carries, or [`Edge::CONTROL`].
    pub(in crate::graph) output: u32,
    pub(in crate::graph) consumer: u32,
    pub(in crate::graph) countdown: u32,
    pub(in crate::graph) slot: u32,
    /// How many edges carry the same output.
    pub(in crate::graph) sharers: u32,
    /// Whether it is the last of them, and so may take the tensor rather than share it.
    pub(in crate::graph) last: bool,
    pub(in crate::graph) into_merge: bool,
}

impl Edge {
    pub(in crate::graph) const CONTROL: u32 = u32::MAX;
}

/// The initial state of each iteration of a frame.
#[derive(Default)]
pub(in crate::graph) struct FrameLayout {
    pub(in crate::graph) countdowns: Vec<Countdown>,
    pub(in crate::graph) slots: usize,
    pub(in crate::graph) enters: u32,
    pub(in crate::graph) exits: Vec<u32>,
    pub(in crate::graph) parallel_iterations: usize,
    pub(in crate::graph) name_hash: u64,
}

/// What a node still waits for, in one iteration.
#[derive(Clone, Copy)]
pub(in crate::graph) struct Countdown {
    /// Inputs still to come. All the data inputs of a `Merge` count as one.
    pub(in crate::graph) pending: u32,
    /// For a `Merge`, how many data inputs could still arrive live. It is 0 once one has.
    pub(in crate::graph) candidates: u32,
    pub(in crate::graph) dead: bool,
}

impl Program {
    pub(super) fn new(nodes: &[LinkedNode], function: Option<String>) -> Result<Self, Status> {
        let loops = Loops::of(nodes)?;
        let mut layouts: Vec<FrameLayout> = (0..loops.count).map(|_| FrameLayout::default()).collect();
        let mut instructions = Vec::with_capacity(nodes.len());
        for (index, node) in nodes.iter().enumerate() {
            let mut instruction = layouts[loops.runs_in[index]].add(node, index);
            if let Action::Enter(entry) = &node.action {
                instruction.link = loops.feeds[index];
                let inner = &mut layouts[instruction.link];
                inner.enters += 1;
                inner.parallel_iterations = entry.parallel_iterations;
                inner.name_hash = frame_name_hash(&entry.frame_name);
            }
            instructions.push(instruction);
        }
        connect(nodes, &mut instructions);

        let mut roots: Vec<u32> = (0..nodes.len() as u32).rev().collect();
        roots.retain(|&index| nodes[index as usize].sources().next().is_none());
        // Receives go first, so that a missing input is found before any work is done.
        roots.sort_by_key(|&index| matches!(nodes[index as usize].action, Action::Recv(..)));
        let results = nodes.iter().filter(|node| matches!(node.action, Action::Result(_))).count();
        Ok(Self { function, instructions, layouts, roots, results })
    }
}

impl FrameLayout {
    fn add(&mut self, node: &LinkedNode, index: usize) -> Instruction {
        let (inputs, controls) = (node.inputs.len() as u32, node.controls.len() as u32);
        let instruction = Instruction {
            action: node.action.clone(),
            def: node.def.clone(),
            countdown: self.countdowns.len() as u32,
            slots: self.slots..self.slots + node.inputs.len(),
            outputs: node.outputs.len(),
            edges: Vec::new(),
            link: self.exits.len(),
            watched: node.watched.clone(),
        };
        let pending = controls + if matches!(node.action, Action::Merge) { 1 } else { inputs };
        self.countdowns.push(Countdown { pending, candidates: inputs, dead: false });
        self.slots = instruction.slots.end;
        if matches!(node.action, Action::Exit) {
            self.exits.push(index as u32);
        }
        instruction
    }
}

fn connect(nodes: &[LinkedNode], instructions: &mut [Instruction]) {
    // Backwards, because the executor's ready list is a stack and earlier nodes should run first.
    for (index, node) in nodes.iter().enumerate().rev() {
        let (countdown, slots) = (instructions[index].countdown, instructions[index].slots.clone());
        let into_merge = matches!(node.action, Action::Merge);
        let control = Edge {
            output: Edge::CONTROL,
            consumer: index as u32,
            countdown,
            slot: 0,
            sharers: 1,
            last: false,
            into_merge,
        };
        for (port, slot) in node.inputs.iter().zip(slots) {
            instructions[port.node].edges.push(Edge { output: port.output as u32, slot: slot as u32, ..control });
        }
        for &source in &node.controls {
            instructions[source].edges.push(control);
        }
    }
    for Instruction { edges, .. } in instructions {
        edges.sort_by_key(|edge| edge.output);
        for sharing in edges.chunk_by_mut(|a, b| a.output == b.output) {
            let sharers = sharing.len();
            for (position, edge) in sharing.iter_mut().enumerate() {
                (edge.sharers, edge.last) = (sharers as u32, position + 1 == sharers);
            }
        }
    }
}
