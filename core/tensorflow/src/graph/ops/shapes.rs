//! Ops that read or rearrange a shape.

use super::{
    arguments::{self, axis, counts, per_axis, single},
    broadcast::joint_shape,
    copy::{permuted, strided},
};
use crate::{
    graph::{Kernel, Node, Ops},
    tensor::{DataType, Limit, Tensor, dimension, element_count, invalid, row_order_axes},
};
use allcall_batch::Status;

pub(super) fn register(ops: &mut Ops) {
    ops.define("Shape(input: T) -> (output: out_type); T: type, out_type: index = int32", shapes);
    ops.define("ShapeN(input: N*T) -> (output: N*out_type); N: int, T: type, out_type: index = int32", shapes);
    ops.define("Size(input: T) -> (output: out_type); T: type, out_type: index = int32", |node, _| {
        let dtype = node.dtype("out_type")?;
        Ok(Kernel::new(move |inputs, _| counts(dtype, &[], &[inputs[0].len()])))
    });
    ops.plain("Rank(input: T) -> (output: int32); T: type", |inputs, _| {
        counts(DataType::Int32, &[], &[inputs[0].rank()])
    });
    ops.plain("BroadcastArgs(s0: T, s1: T) -> (r0: T); T: index = int32", |inputs, _| {
        let shape = joint_shape(&arguments::shape(&inputs[0])?, &arguments::shape(&inputs[1])?)?;
        counts(inputs[0].dtype(), &[shape.len()], &shape)
    });
    ops.plain("Reshape(tensor: T, shape: Tshape) -> (output: T); T: type, Tshape: index = int32", reshape);
    ops.plain("ExpandDims(input: T, dim: Tdim) -> (output: T); T: type, Tdim: index = int32", |inputs, _| {
        let mut shape = inputs[0].shape().to_vec();
        shape.insert(axis(single(&inputs[1], "the axis")?, shape.len() + 1)?, 1);
        inputs[0].reshape(&shape)
    });
    ops.define("Squeeze(input: T) -> (output: T); T: type, squeeze_dims: list(int) = []", |node, _| {
        let axes = node.ints("squeeze_dims")?.to_vec();
        Ok(Kernel::new(move |inputs, _| squeeze(&inputs[0], &axes)))
    });
    ops.plain("Transpose(x: T, perm: Tperm) -> (y: T); T: type, Tperm: index = int32", transpose);
    ops.plain("ReverseV2(tensor: T, axis: Tidx) -> (output: T); T: type, Tidx: index = int32", reverse);
}

fn shapes(node: &Node<'_>, _: Limit) -> Result<Kernel, Status> {
    let dtype = node.dtype("out_type")?;
    Ok(Kernel::many(move |inputs, _| {
        inputs.iter().map(|input| counts(dtype, &[input.rank()], input.shape())).collect()
    }))
}

fn reshape(inputs: &[Tensor], _: Limit) -> Result<Tensor, Status> {
    let (input, wanted) = (&inputs[0], per_axis(&inputs[1], "the shape")?);
    let unknown = wanted.iter().position(|&size| size == -1);
    let known =
        wanted.iter().enumerate().map(|(axis, &size)| if Some(axis) == unknown { Ok(1) } else { dimension(size) });
    let mismatch = || invalid!("a tensor of shape {:?} cannot take the shape {wanted:?}", input.shape());
    let mut shape = known.collect::<Result<Vec<_>, _>>().map_err(|_| mismatch())?;
    if let Some(unknown) = unknown {
        // If both shapes have a 0, any size would fit the -1. TensorFlow then infers it from the dimensions that are
        // not 0.
        let skip_zeros = shape.contains(&0);
        let product = |sizes: &[usize]| {
            element_count(&sizes.iter().map(|&size| if skip_zeros { size.max(1) } else { size }).collect::<Vec<_>>())
        };
        shape[unknown] = product(input.shape())? / product(&shape).map_err(|_| mismatch())?;
    }
    input.reshape(&shape).map_err(|_| mismatch())
}

fn squeeze(input: &Tensor, axes: &[i64]) -> Result<Tensor, Status> {
    let mut dropped: Vec<bool> = input.shape().iter().map(|&size| axes.is_empty() && size == 1).collect();
    for &given in axes {
        let axis = axis(given, input.rank())?;
        if input.shape()[axis] != 1 {
            return Err(invalid!("the axis {given} of the shape {:?} does not have the size 1", input.shape()));
        }
        dropped[axis] = true;
    }
    let kept = input.shape().iter().zip(dropped).filter(|(_, dropped)| !dropped);
    input.reshape(&kept.map(|(&size, _)| size).collect::<Vec<_>>())
}

/// The axes that a vector names, each once.
pub(super) fn distinct_axes(axes: &Tensor, rank: usize, may_repeat: bool) -> Result<Vec<usize>, Status> {
    let mut seen = Vec::new();
    for given in arguments::integers(axes) {
        let axis = axis(given, rank)?;
        if !seen.contains(&axis) {
            seen.push(axis);
        } else if !may_repeat {
            return Err(invalid!("the axis {axis} is given twice"));
        }
    }
    Ok(seen)
}

fn transpose(inputs: &[Tensor], limit: Limit) -> Result<Tensor, Status> {
    let (input, order) = (&inputs[0], &inputs[1]);
    if order.shape() != [input.rank()] {
        return Err(invalid!(
            "the shape {:?} needs {} axes in order, not {:?}",
            input.shape(),
            input.rank(),
            order.shape()
        ));
    }
    permuted(input, &distinct_axes(order, input.rank(), false)?, limit)
}

fn reverse(inputs: &[Tensor], limit: Limit) -> Result<Tensor, Status> {
    let input = &inputs[0];
    if input.is_empty() || input.rank() == 0 {
        return Ok(input.clone());
    }
    let (mut start, mut steps) = (0, row_order_axes(input.shape()));
    for axis in distinct_axes(&inputs[1], input.rank(), false)? {
        let (size, stride) = &mut steps[axis];
        start += (*size - 1) * stride.unsigned_abs();
        *stride = -*stride;
    }
    strided(input, input.shape(), start, &steps, limit)
}
