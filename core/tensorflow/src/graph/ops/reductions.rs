//! Ops that combine many elements into one: over axes, cumulatively, or by segment.

use super::{
    arguments::{around, axis, integers, position, single},
    copy::permuted,
    indexing::row_shape,
    number::Number,
    shapes::distinct_axes,
    unsupported,
};
use crate::{
    graph::{Kernel, Node, Ops},
    tensor::{Element, Limit, Scalar, Tensor, dimension, invalid, with_type},
};
use allcall_batch::Status;

/// Calls a generic kernel builder with the node's numeric type as `T`. `legacy` marks the argument to use for a graph
/// of TensorFlow 1.
macro_rules! numeric {
    ($build:ident($($argument:expr),*) $(, legacy $old:expr)?) => {
        |node, _| {
            let dtype = node.dtype("T")?;
            with_type!(dtype, numbers T => {
                $(if node.is_legacy { $build::<T>(node, $old) } else)? { $build::<T>(node, $($argument),*) }
            }, else Err(unsupported(dtype)))
        }
    };
}

pub(super) fn register(ops: &mut Ops) {
    const OPTIONS: &str = "Tidx: index = int32, keep_dims: bool = false";
    let over_axes =
        |name: &str| format!("{name}(input: T, reduction_indices: Tidx) -> (output: T); T: number, {OPTIONS}");
    ops.define(&over_axes("Sum"), numeric!(reduce(sum)));
    ops.define(&over_axes("Mean"), numeric!(reduce(mean), legacy wrapping_mean));
    ops.define(&over_axes("Prod"), numeric!(reduce(|group| fold(group, T::ONE, T::times))));
    ops.define(
        &over_axes("Max"),
        numeric!(
            reduce(|group| fold(group, T::LOWEST, T::larger)),
            legacy | group | fold(group, T::LOWEST, T::at_least)
        ),
    );
    ops.define(
        &over_axes("Min"),
        numeric!(
            reduce(|group| fold(group, T::HIGHEST, T::smaller)),
            legacy | group | fold(group, T::HIGHEST, T::at_most)
        ),
    );
    let logical = |name: &str| format!("{name}(input: bool, reduction_indices: Tidx) -> (output: bool); {OPTIONS}");
    ops.define(&logical("All"), |node, _| reduce(node, |group| !group.contains(&false)));
    ops.define(&logical("Any"), |node, _| reduce(node, |group| group.contains(&true)));

    let running = |name: &str| {
        format!(
            "{name}(x: T, axis: Tidx) -> (out: T); T: number, Tidx: index = int32, exclusive: bool = false, reverse: bool = false"
        )
    };
    ops.define(&running("Cumsum"), numeric!(scan(T::ZERO, T::plus)));
    ops.define(&running("Cumprod"), numeric!(scan(T::ONE, T::times)));

    ops.define(
        "UnsortedSegmentSum(data: T, segment_ids: Tindices, num_segments: Tnumsegments) -> (output: T); T: number,
         Tindices: index|int16, Tnumsegments: index = int32",
        |_, _| {
            Ok(Kernel::new(|inputs, limit| {
                let dtype = inputs[0].dtype();
                with_type!(dtype, numbers T => segment_sum::<T>(inputs, limit), else Err(unsupported(dtype)))
            }))
        },
    );
}

/// A tensor rearranged so that the elements to be combined lie side by side.
pub(super) struct Groups {
    pub(super) values: Tensor,
    /// The result's shape, which has one element for each group.
    pub(super) shape: Vec<usize>,
    /// The elements in each group.
    pub(super) size: usize,
}

impl Groups {
    /// Within a group, the last of `axes` varies fastest.
    pub(super) fn new(input: &Tensor, axes: &[usize], keep_dims: bool, limit: Limit) -> Result<Groups, Status> {
        let sizes = input.shape();
        let mut order: Vec<usize> = (0..sizes.len()).filter(|axis| !axes.contains(axis)).collect();
        let shape: Vec<usize> = match keep_dims {
            true => (0..sizes.len()).map(|axis| if axes.contains(&axis) { 1 } else { sizes[axis] }).collect(),
            false => order.iter().map(|&axis| sizes[axis]).collect(),
        };
        limit.elements(input.dtype(), &shape)?;
        order.extend(axes);
        Ok(Groups {
            values: permuted(input, &order, limit)?,
            shape,
            size: axes.iter().map(|&axis| sizes[axis]).product(),
        })
    }

    /// The positions of each group's elements in `values`.
    pub(super) fn ranges(&self) -> impl Iterator<Item = std::ops::Range<usize>> {
        (0..self.shape.iter().product()).map(|group: usize| group * self.size..(group + 1) * self.size)
    }
}

fn reduce<T: Element>(node: &Node<'_>, combine: fn(&[T]) -> T) -> Result<Kernel, Status> {
    let (keep_dims, may_repeat) = (node.bool("keep_dims")?, node.is_legacy);
    Ok(Kernel::new(move |inputs, limit| {
        let mut axes = distinct_axes(&inputs[1], inputs[0].rank(), may_repeat)?;
        if axes.is_empty() {
            return Ok(inputs[0].clone());
        }
        axes.sort_unstable();
        let groups = Groups::new(&inputs[0], &axes, keep_dims, limit)?;
        let values = groups.values.as_slice::<T>()?;
        Tensor::new(&groups.shape, groups.ranges().map(|range| combine(&values[range])).collect())
    }))
}

fn fold<T: Number>(group: &[T], identity: T, combine: fn(T, T) -> T) -> T {
    group.iter().copied().fold(identity, combine)
}

/// Adds in halves, so that the rounding error of a long float sum stays small.
fn sum<T: Number>(group: &[T]) -> T {
    if group.len() <= 16 {
        return fold(group, T::ZERO, T::plus);
    }
    let (front, back) = group.split_at(group.len() / 2);
    sum(front).plus(sum(back))
}

fn wrapping_mean<T: Number>(group: &[T]) -> T {
    sum(group).over(T::narrow(group.len().into()))
}

fn mean<T: Number>(group: &[T]) -> T {
    if T::DTYPE.is_float() {
        return wrapping_mean(group);
    }
    // The sum of narrow integers need not fit their type.
    let total: i128 = group.iter().map(|value| if let Scalar::Int(value) = value.widen() { value } else { 0 }).sum();
    T::narrow(Scalar::Int(total / group.len().max(1) as i128))
}

fn scan<T: Number>(node: &Node<'_>, identity: T, combine: fn(T, T) -> T) -> Result<Kernel, Status> {
    let (exclusive, reverse) = (node.bool("exclusive")?, node.bool("reverse")?);
    Ok(Kernel::new(move |inputs, _| {
        let input = &inputs[0];
        let (outer, length, inner) = around(input.shape(), axis(single(&inputs[1], "the axis")?, input.rank())?);
        let mut values = input.as_slice::<T>()?.to_vec();
        for lane in 0..if values.is_empty() { 0 } else { outer * inner } {
            let mut total = identity;
            for step in 0..length {
                let step = if reverse { length - 1 - step } else { step };
                let value = &mut values[(lane / inner * length + step) * inner + lane % inner];
                let before = total;
                total = combine(total, *value);
                *value = if exclusive { before } else { total };
            }
        }
        Tensor::new(input.shape(), values)
    }))
}

fn segment_sum<T: Number>(inputs: &[Tensor], limit: Limit) -> Result<Tensor, Status> {
    let row = row_shape(&inputs[0], &inputs[1])?;
    let segments = dimension(single(&inputs[2], "the number of segments")?)?;
    let (shape, width) = ([&[segments], row].concat(), row.iter().product::<usize>());
    let mut totals = vec![T::ZERO; limit.elements(T::DTYPE, &shape)?];
    // A negative id drops its row.
    for (id, values) in
        integers(&inputs[1]).zip(inputs[0].as_slice::<T>()?.chunks(width.max(1))).filter(|row| row.0 >= 0)
    {
        let segment = position(id, segments).ok_or_else(|| invalid!("the segment {id} is not in [0, {segments})"))?;
        totals[segment * width..].iter_mut().zip(values).for_each(|(total, &value)| *total = total.plus(value));
    }
    Tensor::new(&shape, totals)
}
