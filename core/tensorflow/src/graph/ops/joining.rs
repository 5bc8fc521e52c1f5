//! Ops that join tensors along an axis, or split one along it.

use super::{
    arguments::{self, around, axis, counts, integers, single},
    copy::assemble,
};
use crate::{
    graph::{Kernel, Ops},
    tensor::{Limit, Tensor, dimension, invalid},
};
use allcall_batch::Status;

pub(super) fn register(ops: &mut Ops) {
    ops.plain(
        "ConcatV2(values: N*T, axis: Tidx) -> (output: T); N: int, T: type, Tidx: index = int32",
        |inputs, limit| {
            let (values, axis) = inputs.split_at(inputs.len() - 1);
            concat(values, single(&axis[0], "the axis")?, limit)
        },
    );
    ops.plain("Concat(concat_dim: int32, values: N*T) -> (output: T); N: int, T: type", |inputs, limit| {
        concat(&inputs[1..], single(&inputs[0], "the axis")?, limit)
    });
    ops.define(
        "ConcatOffset(concat_dim: int32, shape: N*shape_type) -> (offset: N*shape_type); N: int,
         shape_type: index = int32",
        |_, _| Ok(Kernel::many(concat_offset)),
    );
    ops.define("Pack(values: N*T) -> (output: T); N: int, T: type, axis: int = 0", |node, _| {
        let axis = node.int("axis")?;
        Ok(Kernel::new(move |inputs, limit| pack(inputs, axis, limit)))
    });
    ops.define("Unpack(value: T) -> (output: num*T); num: int, T: type, axis: int = 0", |node, _| {
        let (axis, parts) = (node.int("axis")?, node.output_types().len());
        Ok(Kernel::many(move |inputs, limit| unpack(&inputs[0], axis, parts, limit)))
    });
    ops.define("Split(split_dim: int32, value: T) -> (output: num_split*T); num_split: int, T: type", |node, _| {
        let parts = node.output_types().len();
        Ok(Kernel::many(move |inputs, limit| {
            let axis = axis(single(&inputs[0], "the axis")?, inputs[1].rank())?;
            split(&inputs[1], axis, &vec![inputs[1].shape()[axis] / parts.max(1); parts], limit)
        }))
    });
    ops.define(
        "SplitV(value: T, size_splits: Tlen, split_dim: int32) -> (output: num_split*T); num_split: int, T: type,
         Tlen: integer = int64",
        |node, _| {
            let parts = node.output_types().len();
            Ok(Kernel::many(move |inputs, limit| split_by_sizes(inputs, parts, limit)))
        },
    );
}

fn first_of(values: &[Tensor]) -> Result<&Tensor, Status> {
    values.first().ok_or_else(|| invalid!("there is nothing to join"))
}

fn check_fit(first: &[usize], other: &[usize], axis: usize) -> Result<(), Status> {
    if other.len() != first.len() || other[..axis] != first[..axis] || other[axis + 1..] != first[axis + 1..] {
        return Err(invalid!("the shapes {first:?} and {other:?} cannot be joined along the axis {axis}"));
    }
    Ok(())
}

fn concat(values: &[Tensor], along: i64, limit: Limit) -> Result<Tensor, Status> {
    let first = first_of(values)?.shape();
    let axis = axis(along, first.len())?;
    let mut shape = first.to_vec();
    shape[axis] = 0;
    for value in values {
        check_fit(first, value.shape(), axis)?;
        shape[axis] = shape[axis].saturating_add(value.shape()[axis]);
    }
    let (outer, _, inner) = around(first, axis);
    let widths = values.iter().map(|value| value.shape()[axis] * inner);
    let filled: Vec<(usize, usize)> = widths.enumerate().filter(|&(_, width)| width > 0).collect();
    let row = |row: usize| filled.iter().map(move |&(source, width)| (source, row * width..(row + 1) * width));
    assemble(values, &shape, &mut (0..outer).flat_map(row), limit)
}

fn concat_offset(inputs: &[Tensor], _: Limit) -> Result<Vec<Tensor>, Status> {
    let first = arguments::shape(first_of(&inputs[1..])?)?;
    let axis = axis(single(&inputs[0], "the axis")?, first.len())?;
    let mut offset = vec![0; first.len()];
    let each = inputs[1..].iter().map(|input| {
        let shape = arguments::shape(input)?;
        check_fit(&first, &shape, axis)?;
        let output = counts(input.dtype(), &[offset.len()], &offset);
        offset[axis] = offset[axis].saturating_add(shape[axis]);
        output
    });
    each.collect()
}

fn pack(values: &[Tensor], along: i64, limit: Limit) -> Result<Tensor, Status> {
    let first = first_of(values)?.shape();
    if let Some(other) = values.iter().find(|value| value.shape() != first) {
        return Err(invalid!("the inputs must have one shape, not {first:?} and {:?}", other.shape()));
    }
    let mut shape = first.to_vec();
    shape.insert(axis(along, first.len() + 1)?, 1);
    concat(&values.iter().map(|value| value.reshape(&shape)).collect::<Result<Vec<_>, _>>()?, along, limit)
}

fn split(input: &Tensor, axis: usize, sizes: &[usize], limit: Limit) -> Result<Vec<Tensor>, Status> {
    let (outer, whole, inner) = around(input.shape(), axis);
    if sizes.iter().try_fold(0_usize, |sum, &size| sum.checked_add(size)) != Some(whole) {
        return Err(invalid!(
            "the axis {axis} of the shape {:?} does not split into these {} parts",
            input.shape(),
            sizes.len()
        ));
    }
    let (mut shape, mut offset) = (input.shape().to_vec(), 0);
    let parts = sizes.iter().map(|&size| {
        let first = offset;
        (shape[axis], offset) = (size, offset + size);
        let mut pieces =
            (0..outer).map(|row| (row * whole + first) * inner).map(|start| (0, start..start + size * inner));
        assemble(std::slice::from_ref(input), &shape, &mut pieces, limit)
    });
    parts.collect()
}

fn split_by_sizes(inputs: &[Tensor], parts: usize, limit: Limit) -> Result<Vec<Tensor>, Status> {
    let (input, wanted) = (&inputs[0], &inputs[1]);
    let axis = axis(single(&inputs[2], "the axis")?, input.rank())?;
    if wanted.shape() != [parts] {
        return Err(invalid!("{parts} parts need as many sizes, not {:?}", wanted.shape()));
    }
    let rest = integers(wanted).position(|size| size == -1);
    let sizes =
        integers(wanted).enumerate().map(|(part, size)| if Some(part) == rest { Ok(0) } else { dimension(size) });
    let mut sizes = sizes.collect::<Result<Vec<_>, _>>()?;
    if let Some(rest) = rest {
        sizes[rest] = sizes.iter().fold(input.shape()[axis], |left, &size| left.saturating_sub(size));
    }
    split(input, axis, &sizes, limit)
}

fn unpack(input: &Tensor, along: i64, parts: usize, limit: Limit) -> Result<Vec<Tensor>, Status> {
    let axis = axis(along, input.rank())?;
    let mut shape = input.shape().to_vec();
    shape.remove(axis);
    split(input, axis, &vec![1; parts], limit)?.iter().map(|part| part.reshape(&shape)).collect()
}
