//! Ops that make a tensor from a few values.

use super::{
    arguments::{self, per_axis},
    broadcast::joint_shape,
    copy::{broadcast_to, strided},
    number::Number,
    unsupported,
};
use crate::{
    graph::{Kernel, Ops},
    tensor::{Limit, Scalar, StridedAxis, Tensor, Widen, dimension, invalid, row_order_axes, with_type},
};
use allcall_batch::Status;
use std::iter;

pub(super) fn register(ops: &mut Ops) {
    ops.plain("Fill(dims: index_type, value: T) -> (output: T); T: type, index_type: index = int32", fill);
    ops.plain("ZerosLike(x: T) -> (y: T); T: type", |inputs, _| like(&inputs[0], 0));
    ops.plain("OnesLike(x: T) -> (y: T); T: number|bool", |inputs, _| like(&inputs[0], 1));
    ops.define("Range(start: Tidx, limit: Tidx, delta: Tidx) -> (output: Tidx); Tidx: number = int32", |node, _| {
        let accumulates = node.is_legacy;
        Ok(Kernel::new(move |inputs, limit| range(inputs, accumulates, limit)))
    });
    ops.plain("Tile(input: T, multiples: Tmultiples) -> (output: T); T: type, Tmultiples: index = int32", tile);
    ops.plain("BroadcastTo(input: T, shape: Tidx) -> (output: T); T: type, Tidx: index = int32", |inputs, limit| {
        let (from, to) = (inputs[0].shape(), arguments::shape(&inputs[1])?);
        if joint_shape(from, &to)? != to {
            return Err(invalid!("the shape {from:?} does not broadcast to {to:?}"));
        }
        broadcast_to(&inputs[0], &to, limit)
    });
}

fn fill(inputs: &[Tensor], limit: Limit) -> Result<Tensor, Status> {
    let value =
        inputs[1].reshape(&[]).map_err(|_| invalid!("the value must be a scalar, not {:?}", inputs[1].shape()))?;
    broadcast_to(&value, &arguments::shape(&inputs[0])?, limit)
}

fn like(input: &Tensor, value: i128) -> Result<Tensor, Status> {
    Tensor::from_scalars(input.dtype(), input.shape(), &mut iter::repeat_n(Scalar::Int(value), input.len()))
}

fn range(inputs: &[Tensor], accumulates: bool, limit: Limit) -> Result<Tensor, Status> {
    with_type!(inputs[0].dtype(), numbers T => {
        let [start, end, delta] = [0, 1, 2].map(|index| inputs[index].reshape(&[])?.item::<T>());
        typed_range(start?, end?, delta?, accumulates, limit)
    }, else Err(unsupported(inputs[0].dtype())))
}

fn typed_range<T: Number>(start: T, end: T, delta: T, accumulates: bool, limit: Limit) -> Result<Tensor, Status> {
    if !((delta > T::ZERO && start <= end) || (delta < T::ZERO && start >= end)) {
        return Err(invalid!("steps of {delta:?} do not lead from {start:?} to {end:?}"));
    }
    let count = match (start.widen(), end.widen(), delta.widen()) {
        (Scalar::Int(start), Scalar::Int(end), Scalar::Int(delta)) => {
            usize::try_from(end.abs_diff(start).div_ceil(delta.unsigned_abs())).unwrap_or(usize::MAX)
        }
        // Rounding in the tensor's own type decides whether a last value is included.
        _ => f64::narrow(end.minus(start).over(delta).widen()).ceil() as usize,
    };
    limit.elements(T::DTYPE, &[count])?;
    let mut sum = start;
    let value = |index: usize| match accumulates {
        true => {
            let next = sum.plus(delta);
            std::mem::replace(&mut sum, next)
        }
        false => start.plus(T::narrow(index.into()).times(delta)),
    };
    Ok(Tensor::vector((0..count).map(value).collect()))
}

fn tile(inputs: &[Tensor], limit: Limit) -> Result<Tensor, Status> {
    let (input, multiples) = (&inputs[0], &inputs[1]);
    if multiples.shape() != [input.rank()] {
        return Err(invalid!(
            "the shape {:?} needs {} multiples, not {:?}",
            input.shape(),
            input.rank(),
            multiples.shape()
        ));
    }
    let (mut shape, mut steps) = (Vec::new(), Vec::<StridedAxis>::new());
    for (multiple, step) in per_axis(multiples, "the multiples")?.into_iter().zip(row_order_axes(input.shape())) {
        let multiple = dimension(multiple)?;
        shape.push(multiple.saturating_mul(step.0));
        steps.extend([(multiple, 0), step]);
    }
    strided(input, &shape, 0, &steps, limit)
}
