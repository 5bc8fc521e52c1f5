//! Splits nodes by device, and joins the parts with `_Send` and `_Recv`.

use super::loops::{Loops, ROOT};
use super::node::{LinkedNode, Port};
use crate::graph::RendezvousKey;
use crate::graph::device::Devices;
use crate::tensor::DataType;
use allcall_batch::Status;
use std::collections::{BTreeMap, HashMap};

/// The nodes of each device that has any.
pub(super) fn split(mut nodes: Vec<LinkedNode>, devices: &Devices) -> Result<BTreeMap<usize, Vec<LinkedNode>>, Status> {
    let place =
        |node: &LinkedNode| devices.place(&node.def.device).map_err(|status| super::at_node(&node.def, &status));
    let mut placement = nodes.iter().map(place).collect::<Result<Vec<_>, _>>()?;
    if placement.iter().any(|&device| device != placement[0]) {
        keep_loops_together(&nodes, &mut placement)?;
        DeviceEdges { nodes: &mut nodes, placement: &mut placement, devices, built: HashMap::new() }.build();
    }
    let mut sizes = vec![0; devices.all.len()];
    let next_position = |&device: &usize| {
        sizes[device] += 1;
        sizes[device] - 1
    };
    let positions: Vec<usize> = placement.iter().map(next_position).collect();
    let mut parts: BTreeMap<usize, Vec<LinkedNode>> = BTreeMap::new();
    for (node, device) in nodes.into_iter().zip(placement) {
        parts.entry(device).or_default().push(node.renumbered(&positions));
    }
    Ok(parts)
}

/// Moves each loop to the device of its first node. The devices share one CPU and one memory, so
/// splitting a loop would only add a handshake to every iteration.
fn keep_loops_together(nodes: &[LinkedNode], placement: &mut [usize]) -> Result<(), Status> {
    let loops = Loops::of(nodes)?;
    let mut leaders: Vec<usize> = (0..nodes.len()).collect();
    let leader = |leaders: &mut [usize], mut node: usize| {
        while leaders[node] != node {
            leaders[node] = leaders[leaders[node]];
            node = leaders[node];
        }
        node
    };
    for (index, node) in nodes.iter().enumerate().filter(|&(index, _)| loops.runs_in[index] != ROOT) {
        for source in node.sources() {
            let (a, b) = (leader(&mut leaders, index), leader(&mut leaders, source));
            leaders[a.max(b)] = a.min(b);
        }
    }
    for index in 0..nodes.len() {
        placement[index] = placement[leader(&mut leaders, index)];
    }
    Ok(())
}

struct DeviceEdges<'a> {
    nodes: &'a mut Vec<LinkedNode>,
    placement: &'a mut Vec<usize>,
    devices: &'a Devices,
    /// The nodes added so far, by source node, output (`None` for a control edge) and receiving device.
    built: HashMap<(usize, Option<usize>, usize), usize>,
}

impl DeviceEdges<'_> {
    fn build(&mut self) {
        for index in 0..self.nodes.len() {
            let device = self.placement[index];
            for position in 0..self.nodes[index].inputs.len() {
                let Port { node, output } = self.nodes[index].inputs[position];
                if self.placement[node] != device {
                    self.nodes[index].inputs[position] =
                        Port { node: self.connect(node, Some(output), device), output: 0 };
                }
            }
            for position in 0..self.nodes[index].controls.len() {
                let source = self.nodes[index].controls[position];
                if self.placement[source] != device {
                    self.nodes[index].controls[position] = self.connect(source, None, device);
                }
            }
        }
    }

    fn connect(&mut self, source: usize, output: Option<usize>, to: usize) -> usize {
        if let Some(&built) = self.built.get(&(source, output, to)) {
            return built;
        }
        let (from, number) = (self.placement[source], self.built.len());
        let source_name = self.nodes[source].def.name.clone();
        let name = |role: &str| format!("{source_name}/_{role}_{number}");
        let (port, dtype) = match output {
            Some(output) => (Port { node: source, output }, self.nodes[source].outputs[output]),
            // A control edge crosses as a token, which is dead if its source is.
            None => {
                (Port { node: self.add(LinkedNode::token(name("token"), source), from), output: 0 }, DataType::Bool)
            }
        };
        let (sender, receiver) = (&self.devices.all[from], &self.devices.all[to]);
        let key = RendezvousKey {
            sender: sender.name.clone(),
            incarnation: sender.incarnation,
            receiver: receiver.name.clone(),
            name: format!("_edge_{number}_{source_name}"),
            frame: 0,
            iteration: 0,
        };
        self.add(LinkedNode::send(name("send"), key.clone(), dtype, port), from);
        let mut end = self.add(LinkedNode::recv(name("recv"), key, dtype), to);
        if output.is_none() {
            // A `_Recv` is never dead itself; only a node that reads its dead output is.
            let input = Port { node: end, output: 0 };
            end = self.add(LinkedNode::identity(name("control"), dtype, input), to);
        }
        self.built.insert((source, output, to), end);
        end
    }

    fn add(&mut self, node: LinkedNode, device: usize) -> usize {
        self.nodes.push(node);
        self.placement.push(device);
        self.nodes.len() - 1
    }
}
