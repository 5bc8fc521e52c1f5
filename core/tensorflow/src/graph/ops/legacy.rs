//! Graphs that TensorFlow 1 wrote, whose ops keep the edge cases that they had then.

use crate::graph::{Kernel, Node, proto::GraphDef};
use crate::tensor::invalid;

/// The graph version of TensorFlow 1.15, the last with the `Rpc` ops.
pub(in crate::graph) const PRODUCER: i32 = 134;

pub(in crate::graph) fn wrote(graph: &GraphDef) -> bool {
    graph.versions.as_ref().is_some_and(|versions| (1..=PRODUCER).contains(&versions.producer))
}

/// Adds TensorFlow 1's stricter checks: it refuses a vector of one element where it wants a scalar, and the reverse.
pub(in crate::graph) fn with_rank_checks(op: &str, node: &Node<'_>, kernel: Kernel) -> Kernel {
    let ranks = match op {
        "Assert" | "Split" => vec![(0, 0)],
        "ArgMax" | "ArgMin" | "Cumsum" | "Cumprod" | "TopKV2" => vec![(1, 0)],
        "GatherV2" | "UnsortedSegmentSum" => vec![(2, 0)],
        "ConcatV2" => vec![(node.input_types().len().saturating_sub(1), 0)],
        "Range" => vec![(0, 0), (1, 0), (2, 0)],
        "Fill" => vec![(0, 1), (1, 0)],
        "Reshape" => vec![(1, 1)],
        _ => return kernel,
    };
    Kernel::in_place(move |values, limit| {
        for &(input, rank) in &ranks {
            if let Some(shape) = values.get(input).map(|value| value.shape()).filter(|shape| shape.len() != rank) {
                let wanted = if rank == 0 { "a scalar" } else { "a vector" };
                return Err(invalid!("input {input} must be {wanted}, but has the shape {shape:?}"));
            }
        }
        kernel.run(values, limit)
    })
}
