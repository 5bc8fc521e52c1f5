//! From a `GraphDef` to a plan. Nothing here recurses over nodes or functions.
//!
//! A [`Graph`] is checked once, with the functions that it calls. For each choice of feeds and
//! fetches it is pruned, split by device, and turned into the [`Program`]s of a [`Plan`].

mod action;
mod builtins;
mod fused;
mod graph;
mod library;
mod link;
mod loops;
mod node;
mod partition;
mod plan;
mod program;
mod prune;

pub(super) use action::{Action, FunctionId, SendRecvEdge, Source};
pub(super) use builtins::builtin_signature;
pub(super) use graph::Graph;
pub(super) use link::split_port;
pub(super) use node::{PART_OF, at_node, in_function, part_of};
pub(super) use plan::Plan;
pub(super) use program::{Countdown, Edge, Instruction, Program};
pub(super) use prune::Selection;
