//! An immutable plan: one execution unit for each device, shared by any number of steps.

use super::action::{Action, Source};
use super::graph::{Graph, Library};
use super::node::{LinkedNode, Port, at_node};
use super::partition;
use super::program::{Edge, Program};
use super::prune::{Boundary, Selection, select};
use crate::graph::options::Host;
use crate::graph::proto::{GraphDef, NodeDef};
use crate::graph::{Device, DeviceName, RendezvousKey};
use crate::tensor::DataType;
use allcall_batch::Status;
use std::collections::HashSet;
use std::sync::Arc;

pub(in crate::graph) struct Plan {
    /// In order of device.
    pub(in crate::graph) units: Vec<Unit>,
    pub(in crate::graph) library: Arc<Library>,
    pub(in crate::graph) feed_types: Vec<DataType>,
    /// The edges of its `_Send` nodes.
    pub(in crate::graph) sends: HashSet<Arc<str>>,
    /// Whether any node uses the rendezvous.
    pub(in crate::graph) uses_rendezvous: bool,
}

pub(in crate::graph) struct Unit {
    pub(in crate::graph) device: usize,
    device_name: String,
    pub(in crate::graph) program: Program,
}

/// Passes feeds and fetches as the arguments and results of a step, as a session does.
struct AsArguments;

impl Boundary for AsArguments {
    fn feed(&self, position: usize, name: &str, dtype: DataType) -> LinkedNode {
        LinkedNode::argument(added_name("arg", name), position, dtype)
    }

    fn fetch(&self, position: usize, name: &str, dtype: DataType, from: Port) -> LinkedNode {
        LinkedNode::result(added_name("retval", name), position, dtype, from)
    }
}

/// Passes feeds and fetches through the rendezvous on this device, as a registered graph does.
struct ThroughRendezvous<'a>(&'a Device);

impl ThroughRendezvous<'_> {
    fn key(&self, name: &str) -> RendezvousKey {
        let (sender, incarnation) = (self.0.name.clone(), self.0.incarnation);
        RendezvousKey { receiver: sender.clone(), sender, incarnation, name: name.to_owned(), frame: 0, iteration: 0 }
    }
}

impl Boundary for ThroughRendezvous<'_> {
    fn feed(&self, _: usize, name: &str, dtype: DataType) -> LinkedNode {
        LinkedNode::recv(added_name("recv", name), self.key(name), dtype)
    }

    fn fetch(&self, _: usize, name: &str, dtype: DataType, from: Port) -> LinkedNode {
        LinkedNode::send(added_name("send", name), self.key(name), dtype, from)
    }
}

fn added_name(role: &str, tensor: &str) -> String {
    format!("_{role}_{}", tensor.replace(':', "_"))
}

impl Plan {
    pub(in crate::graph) fn for_session(graph: &Graph, selection: Selection<'_>, host: &Host) -> Result<Self, Status> {
        if selection.asks_for_nothing() {
            return Err(Status::invalid_argument("a step needs at least one tensor to fetch or one target to run"));
        }
        let mut nodes = select(graph, selection, &AsArguments)?;
        // The fetches come last. Any other result is a `_Retval` of the graph's own, run as a target.
        let fetches_from = nodes.len() - selection.fetches.len();
        for node in &mut nodes[..fetches_from] {
            match node.action {
                Action::Placeholder => {
                    let (name, dtype) = (&node.def.name, node.outputs[0]);
                    return Err(Status::invalid_argument(format!(
                        "placeholder `{name}` must be fed a tensor of {dtype}"
                    )));
                }
                Action::Result(_) => node.action = Action::Pass,
                _ => {}
            }
        }
        let feed_type = |name: &String| Ok(graph.dtype(graph.feed_port(name)?));
        let feed_types = selection.feeds.iter().map(feed_type).collect::<Result<_, Status>>()?;
        Ok(Self { feed_types, ..Self::new(nodes, graph, host, false)? })
    }

    pub(in crate::graph) fn for_registration(
        mut graph: Graph,
        selection: Selection<'_>,
        watched: &[String],
        host: &Host,
    ) -> Result<Self, Status> {
        for name in watched {
            let Port { node, output } = graph.any_port(name)?;
            graph.nodes[node].watched.push(output);
        }
        let boundary = ThroughRendezvous(&host.devices.all[0]);
        let mut nodes = select(&graph, selection, &boundary)?;
        for position in 0..nodes.len() {
            let node = &nodes[position];
            let (name, key) = (node.def.name.clone(), || boundary.key(&node.def.name));
            let replacement = match node.action {
                Action::Placeholder => LinkedNode::recv(name, key(), node.outputs[0]),
                Action::Result(_) => {
                    let input = node.inputs[0];
                    LinkedNode::send(name, key(), nodes[input.node].outputs[input.output], input)
                }
                _ => continue,
            };
            (nodes[position].def, nodes[position].action) = (replacement.def, replacement.action);
        }
        graph.library.programs.iter().try_for_each(check_kernels)?;
        Self::new(nodes, &graph, host, true)
    }

    fn new(nodes: Vec<LinkedNode>, graph: &Graph, host: &Host, with_peers: bool) -> Result<Self, Status> {
        let mut parts = partition::split(nodes, &host.devices)?;
        let edge_sent = |node: &LinkedNode| match &node.action {
            Action::Send(send_recv) => Some(send_recv.slot.edge.clone()),
            _ => None,
        };
        let sends: HashSet<_> = parts.values().flatten().filter_map(edge_sent).collect();
        let peers = host.options.peers.as_ref().filter(|_| with_peers);
        let mut uses_rendezvous = !sends.is_empty();
        for LinkedNode { action, def, .. } in parts.values_mut().flatten() {
            let Action::Recv(send_recv, source) = action else { continue };
            uses_rendezvous = true;
            if sends.contains(&send_recv.slot.edge) {
                *source = Source::Graph;
            } else if let Some(peers) = peers
                && !host.devices.is_local(&DeviceName::parse(&send_recv.key.sender)?)
            {
                peers.check(&send_recv.key.sender).map_err(|status| at_node(def, &status))?;
                *source = Source::Peer;
            }
        }
        let unit = |(device, nodes): (usize, Vec<LinkedNode>)| {
            let program = Program::new(&nodes, None)?;
            check_kernels(&program)?;
            Ok(Unit { device, device_name: host.devices.all[device].name.clone(), program })
        };
        let units = parts.into_iter().map(unit).collect::<Result<_, Status>>()?;
        Ok(Self { units, library: graph.library.clone(), feed_types: Vec::new(), sends, uses_rendezvous })
    }

    /// Each unit's device and nodes, as a graph that could be registered.
    pub(in crate::graph) fn partitions(&self) -> Vec<(String, GraphDef)> {
        let graph = |unit: &Unit| GraphDef { node: unit.node_defs(), ..self.library.rest_of_graph.clone() };
        self.units.iter().map(|unit| (unit.device_name.clone(), graph(unit))).collect()
    }
}

impl Unit {
    fn node_defs(&self) -> Vec<NodeDef> {
        let instructions = &self.program.instructions;
        let mut defs: Vec<NodeDef> = instructions.iter().map(|instruction| NodeDef::clone(&instruction.def)).collect();
        for (def, instruction) in defs.iter_mut().zip(instructions) {
            (def.device, def.input) = (self.device_name.clone(), vec![String::new(); instruction.slots.len()]);
        }
        for source in instructions {
            let name = &source.def.name;
            for edge in &source.edges {
                let inputs = &mut defs[edge.consumer as usize].input;
                let position = || edge.slot as usize - instructions[edge.consumer as usize].slots.start;
                match edge.output {
                    Edge::CONTROL => inputs.push(format!("^{name}")),
                    0 => inputs[position()] = name.clone(),
                    output => inputs[position()] = format!("{name}:{output}"),
                }
            }
        }
        defs
    }
}

fn check_kernels(program: &Program) -> Result<(), Status> {
    program.instructions.iter().try_for_each(|instruction| match &instruction.action {
        Action::Broken(status) => Err(status.clone()),
        _ => Ok(()),
    })
}
