//! Converts a step's timings and a graph's costs to TensorFlow's messages.

use allcall_core::graph::proto::{
    AllocationDescription, CostGraph, CostNode, DeviceStepStats, NodeExecStats, NodeOutput, OutputInfo, StepStats,
    TensorDescription,
};
use allcall_core::graph::{NodeCost, NodeStats};
use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

pub(super) fn micros(time: Duration) -> i64 {
    time.as_micros().try_into().unwrap_or(i64::MAX)
}

/// The time since 1970, by which the timelines of different tasks line up.
pub(super) fn wall_time() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

pub(super) fn step_stats(nodes: Vec<NodeStats>, began: Duration) -> StepStats {
    let mut devices: BTreeMap<String, Vec<NodeExecStats>> = BTreeMap::new();
    for node in nodes {
        let output = |(slot, &requested_bytes)| {
            let allocation_description = Some(AllocationDescription { requested_bytes });
            NodeOutput { slot, tensor_description: Some(TensorDescription { allocation_description }) }
        };
        devices.entry(node.device).or_default().push(NodeExecStats {
            all_start_micros: micros(began + node.start),
            op_end_rel_micros: micros(node.elapsed),
            all_end_rel_micros: micros(node.elapsed),
            output: (0..).zip(&node.output_bytes).map(output).collect(),
            // TensorFlow's timeline finds the op in a label of this form.
            timeline_label: format!("{} = {}()", node.node, node.op),
            node_name: node.node,
        });
    }
    StepStats {
        dev_stats: devices.into_iter().map(|(device, node_stats)| DeviceStepStats { device, node_stats }).collect(),
    }
}

pub(super) fn cost_graph(costs: Vec<NodeCost>) -> CostGraph {
    let node = |(id, cost): (i32, NodeCost)| CostNode {
        name: cost.node,
        device: cost.device,
        id,
        output_info: cost.max_output_bytes.into_iter().map(|size| OutputInfo { size, alias_input_port: -1 }).collect(),
        compute_cost: micros(cost.max_time),
    };
    CostGraph { node: (0..).zip(costs).map(node).collect() }
}
