//! Ops that pick, scatter or group rows by index.

use super::{
    arguments::{axis, integers, position, single},
    copy::{assemble, blocks},
};
use crate::{
    graph::{Kernel, Ops},
    tensor::{DataType, Limit, Scalar, Tensor, dimension, invalid, row_order_axes},
};
use allcall_batch::Status;

pub(super) fn register(ops: &mut Ops) {
    ops.plain(
        "Gather(params: Tparams, indices: Tindices) -> (output: Tparams); Tparams: type, Tindices: index,
         validate_indices: bool = true",
        |inputs, limit| gather(&inputs[0], &inputs[1], 0, 0, limit),
    );
    ops.define(
        "GatherV2(params: Tparams, indices: Tindices, axis: Taxis) -> (output: Tparams); Tparams: type,
         Tindices: index|int16, Taxis: index, batch_dims: int = 0",
        |node, _| {
            let batch = node.int("batch_dims")?;
            Ok(Kernel::new(move |inputs, limit| {
                gather(&inputs[0], &inputs[1], single(&inputs[2], "the axis")?, batch, limit)
            }))
        },
    );
    ops.define(
        "GatherNd(params: Tparams, indices: Tindices) -> (output: Tparams); Tparams: type, Tindices: index|int16,
         bad_indices_policy: string = ''",
        |node, _| match node.string("bad_indices_policy")? {
            "" | "DEFAULT" | "ERROR" => Ok(Kernel::new(gather_nd)),
            other => Err(invalid!("the bad_indices_policy {other:?} is not supported")),
        },
    );
    ops.plain("Where(input: T) -> (index: int64); T: number|bool = bool", nonzero);
    ops.define(
        "DynamicPartition(data: T, partitions: int32) -> (outputs: num_partitions*T); num_partitions: int, T: type",
        |node, _| {
            let parts = node.output_types().len();
            Ok(Kernel::many(move |inputs, limit| partition(&inputs[0], &inputs[1], parts, limit)))
        },
    );
    ops.define(
        "DynamicStitch|ParallelDynamicStitch(indices: N*int32, data: N*T) -> (merged: T); N: int, T: type",
        |_, _| Ok(Kernel::new(stitch)),
    );
}

fn checked(index: i64, size: usize, at: usize) -> Result<usize, Status> {
    position(index, size).ok_or_else(|| invalid!("indices[{at}] = {index} is not in [0, {size})"))
}

fn positions(indices: &Tensor, size: usize) -> Result<Vec<usize>, Status> {
    integers(indices).enumerate().map(|(at, index)| checked(index, size, at)).collect()
}

/// The shape of one row of `data`: its dimensions after those of `indices`.
pub(super) fn row_shape<'a>(data: &'a Tensor, indices: &Tensor) -> Result<&'a [usize], Status> {
    data.shape().strip_prefix(indices.shape()).ok_or_else(|| {
        invalid!("the data's shape {:?} does not start with the indices' shape {:?}", data.shape(), indices.shape())
    })
}

fn gather(params: &Tensor, indices: &Tensor, along: i64, batch: i64, limit: Limit) -> Result<Tensor, Status> {
    let (from, axis) = (params.shape(), axis(along, params.rank())?);
    let batch = position(if batch < 0 { batch + indices.rank() as i64 } else { batch }, axis.min(indices.rank()) + 1)
        .filter(|&batch| from[..batch] == indices.shape()[..batch])
        .ok_or_else(|| invalid!("the shapes {from:?} and {:?} do not share {batch} batch axes", indices.shape()))?;
    let shape = [&from[..axis], &indices.shape()[batch..], &from[axis + 1..]].concat();
    let chosen =
        if limit.elements(params.dtype(), &shape)? == 0 { Vec::new() } else { positions(indices, from[axis])? };

    let product = |sizes: &[usize]| sizes.iter().product::<usize>();
    let (rows_per_batch, per_batch) = (product(&from[batch..axis]), product(&indices.shape()[batch..]));
    let mut picked = (0..product(&from[..axis])).flat_map(|row| {
        chosen[row / rows_per_batch * per_batch..][..per_batch].iter().map(move |index| row * from[axis] + index)
    });
    blocks(params, &shape, product(&from[axis + 1..]), &mut picked, limit)
}

fn gather_nd(inputs: &[Tensor], limit: Limit) -> Result<Tensor, Status> {
    let (params, indices) = (&inputs[0], &inputs[1]);
    let (&depth, outer) =
        indices.shape().split_last().filter(|&(&depth, _)| params.rank() > 0 && depth <= params.rank()).ok_or_else(
            || invalid!("indices of shape {:?} do not fit the shape {:?}", indices.shape(), params.shape()),
        )?;
    let (indexed, row) = params.shape().split_at(depth);
    let count = limit.elements(DataType::Int64, outer)?;
    if count > 0 && params.is_empty() {
        return Err(invalid!("nothing can be gathered from the shape {:?}", params.shape()));
    }
    let mut chosen = vec![0; count];
    for (at, index) in integers(indices).enumerate() {
        let size = indexed[at % depth];
        chosen[at / depth] = chosen[at / depth] * size + checked(index, size, at)?;
    }
    blocks(params, &[outer, row].concat(), row.iter().product(), &mut chosen.into_iter(), limit)
}

fn nonzero(inputs: &[Tensor], limit: Limit) -> Result<Tensor, Status> {
    let input = &inputs[0];
    if input.rank() == 0 {
        return Err(invalid!("the input cannot be a scalar"));
    }
    let found = || input.scalars().enumerate().filter(|(_, value)| !value.is_zero()).map(|(position, _)| position);
    let (shape, steps) = ([found().count(), input.rank()], row_order_axes(input.shape()));
    limit.elements(DataType::Int64, &shape)?;
    let index = |position: usize| steps.iter().map(move |&(size, stride)| position / stride.unsigned_abs() % size);
    Tensor::from_scalars(DataType::Int64, &shape, &mut found().flat_map(index).map(Scalar::from))
}

fn partition(data: &Tensor, partitions: &Tensor, parts: usize, limit: Limit) -> Result<Vec<Tensor>, Status> {
    let row = row_shape(data, partitions)?;
    let mut members = vec![Vec::new(); parts];
    for (at, part) in positions(partitions, parts)?.into_iter().enumerate() {
        members[part].push(at);
    }
    let part = |rows: Vec<usize>| {
        blocks(data, &[&[rows.len()], row].concat(), row.iter().product(), &mut rows.into_iter(), limit)
    };
    members.into_iter().map(part).collect()
}

fn stitch(inputs: &[Tensor], limit: Limit) -> Result<Tensor, Status> {
    let (indices, data) = inputs.split_at(inputs.len() / 2);
    let first = data.first().ok_or_else(|| invalid!("there is nothing to stitch"))?;
    let row = row_shape(first, &indices[0])?;
    let count = dimension(indices.iter().flat_map(integers).fold(-1, i64::max) + 1)?;
    let shape = [&[count], row].concat();
    limit.elements(first.dtype(), &shape)?;
    limit.check(count.saturating_mul(size_of::<(usize, usize)>()))?;

    // A row that no index names comes from an extra source, which holds one row of zeros.
    let mut origins = vec![(data.len(), 0); count];
    for (source, (indices, data)) in indices.iter().zip(data).enumerate() {
        if row_shape(data, indices)? != row {
            return Err(invalid!("the rows of input {source} do not have the shape {row:?}"));
        }
        for (at, target) in positions(indices, count)?.into_iter().enumerate() {
            origins[target] = (source, at);
        }
    }
    let width = if count == 0 { 0 } else { row.iter().product() };
    let zeros = Tensor::from_scalars(first.dtype(), &[width], &mut std::iter::repeat_n(Scalar::Int(0), width))?;
    let mut pieces = origins.into_iter().map(|(source, at)| (source, at * width..(at + 1) * width));
    assemble(&[data, &[zeros]].concat(), &shape, &mut pieces, limit)
}
