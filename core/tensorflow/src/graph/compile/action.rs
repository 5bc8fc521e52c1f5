//! What the executor does for a node, with the node's attributes already read.

use crate::graph::executor::{CountedTensor, RpcOp};
use crate::graph::rendezvous::SlotKey;
use crate::graph::variables::VariableOp;
use crate::graph::{Kernel, RendezvousKey};
use crate::tensor::DataType;
use allcall_batch::Status;
use std::sync::Arc;

/// A function's position among the compiled functions of its graph.
pub(in crate::graph) type FunctionId = usize;

#[derive(Clone)]
pub(in crate::graph) enum Action {
    Kernel(Kernel),
    Const(Arc<CountedTensor>),
    /// Hands its inputs on as they are.
    Pass,
    /// `ControlTrigger`: it runs, and counts as live, even when a control input is dead.
    Trigger,
    /// An input of the graph. Planning replaces it by the node that supplies the feed.
    Placeholder,
    /// Yields the step's or the function's argument at this position.
    Argument(usize),
    /// Sets the step's or the function's result at this position.
    Result(usize),
    Send(Arc<SendRecvEdge>),
    Recv(Arc<SendRecvEdge>, Source),
    /// Sends its input to the output that a bool picks.
    Switch,
    /// Sends its input to the output that an index picks.
    SwitchN,
    Merge,
    Enter(Arc<LoopEntry>),
    Exit,
    NextIteration,
    Call(FunctionId),
    If {
        then: FunctionId,
        otherwise: FunctionId,
    },
    Case(Arc<[FunctionId]>),
    While {
        condition: FunctionId,
        body: FunctionId,
    },
    Rpc(Arc<RpcOp>),
    Variable(VariableOp),
    /// The node's kernel could not be made. As in TensorFlow, this only fails the steps that need it.
    Broken(Status),
}

/// An edge from a `_Send` node to a `_Recv` node, whose tensor passes through the rendezvous.
pub(in crate::graph) struct SendRecvEdge {
    pub(in crate::graph) key: RendezvousKey,
    pub(in crate::graph) slot: SlotKey,
    pub(in crate::graph) dtype: DataType,
}

/// Where a `_Recv` node's tensor comes from.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::graph) enum Source {
    Client,
    /// A `_Send` node of the same plan.
    Graph,
    /// Another task.
    Peer,
}

/// The attributes of an `Enter` node.
pub(in crate::graph) struct LoopEntry {
    pub(in crate::graph) frame_name: Vec<u8>,
    /// Whether every iteration gets the value, rather than only the first.
    pub(in crate::graph) constant: bool,
    pub(in crate::graph) parallel_iterations: usize,
}

impl SendRecvEdge {
    pub(super) fn new(key: RendezvousKey, dtype: DataType) -> Arc<Self> {
        Arc::new(Self { slot: key.slot(), key, dtype })
    }
}
