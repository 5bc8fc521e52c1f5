//! A whole graph, checked and with its functions compiled.

use super::action::Action;
use super::library;
use super::link::{Catalog, Linker, split_port};
use super::loops::{Loops, ROOT};
use super::node::{LinkedNode, Port};
use super::program::Program;
use crate::graph::memory_budget::Reservation;
use crate::graph::ops::legacy;
use crate::graph::options::Host;
use crate::graph::proto::GraphDef;
use crate::graph::rendezvous::SlotKey;
use crate::tensor::{DataType, invalid};
use allcall_batch::{Code, Status};
use prost::Message;
use std::{collections::HashMap, sync::Arc};

pub(in crate::graph) struct Graph {
    pub(super) nodes: Vec<LinkedNode>,
    positions: HashMap<String, usize>,
    /// The `_Recv` nodes of a graph that is already partitioned, by the name under which a client feeds them.
    receivers: HashMap<Arc<str>, usize>,
    loops: Loops,
    pub(super) library: Arc<Library>,
}

/// What every plan of a graph shares.
pub(in crate::graph) struct Library {
    /// By [`FunctionId`](super::FunctionId).
    pub(in crate::graph) programs: Vec<Program>,
    /// The graph without its nodes.
    pub(super) rest_of_graph: GraphDef,
    _reservation: Reservation,
}

impl Graph {
    pub(in crate::graph) fn new(mut def: GraphDef, host: &Host) -> Result<Self, Status> {
        let defs = std::mem::take(&mut def.node);
        let catalog = Catalog::new(&host.options.ops, def.library.as_ref().map_or(&[], |library| &library.function))?;
        let mut linker = Linker::new(host, &catalog, legacy::wrote(&def))?;
        linker.reservation.grow(def.encoded_len())?;
        let mut nodes = Vec::new();
        let positions = linker.link(defs, &mut nodes)?;
        let loops = Loops::of(&nodes)?;
        let programs = library::compile(&mut linker)?;
        let receiver = |(position, node): (usize, &LinkedNode)| match &node.action {
            Action::Recv(send_recv, _) => Some((send_recv.slot.edge.clone(), position)),
            _ => None,
        };
        let receivers = nodes.iter().enumerate().filter_map(receiver).collect();
        let library = Arc::new(Library { programs, _reservation: linker.reservation, rest_of_graph: def });
        Ok(Self { nodes, positions, receivers, loops, library })
    }

    pub(in crate::graph) fn dtype(&self, port: Port) -> DataType {
        self.nodes[port.node].outputs[port.output]
    }

    /// Finds a tensor by name. The errors have TensorFlow's codes.
    pub(super) fn any_port(&self, tensor: &str) -> Result<Port, Status> {
        let (name, output) = split_port(tensor);
        let node = *self.positions.get(name).ok_or_else(|| invalid!("the graph has no tensor `{tensor}`"))?;
        match self.nodes[node].outputs.len() {
            outputs if output < outputs => Ok(Port { node, output }),
            outputs => {
                Err(Status::new(Code::OutOfRange, format!("there is no `{tensor}`: that node has {outputs} outputs")))
            }
        }
    }

    /// Finds a tensor that can be fed or fetched, which one inside a loop cannot.
    pub(super) fn port(&self, tensor: &str) -> Result<Port, Status> {
        let port = self.any_port(tensor)?;
        match self.loops.feeds[port.node] {
            ROOT => Ok(port),
            _ => Err(invalid!("`{tensor}` is inside a loop, so it can be neither fed nor fetched")),
        }
    }

    pub(in crate::graph) fn feed_port(&self, tensor: &str) -> Result<Port, Status> {
        self.port(tensor).or_else(|status| {
            let node = *self.receivers.get(&SlotKey::named(tensor).edge).ok_or(status)?;
            self.port(&format!("{}:0", self.nodes[node].def.name))
        })
    }

    pub(super) fn target(&self, name: &str) -> Result<usize, Status> {
        let node = self.positions.get(split_port(name.strip_prefix('^').unwrap_or(name)).0);
        node.copied().ok_or_else(|| Status::new(Code::NotFound, format!("the graph has no node `{name}` to run")))
    }
}
