//! Ops that find the largest, the smallest or the distinct elements.

use super::{
    arguments::{axis, counts, single},
    copy::blocks,
    reductions::Groups,
};
use crate::{
    graph::{Kernel, Node, Ops},
    tensor::{DataType, Limit, Tensor, invalid},
};
use allcall_batch::Status;
use std::{cmp::Ordering, collections::BTreeMap};

pub(super) fn register(ops: &mut Ops) {
    let arg = |name: &str| {
        format!(
            "{name}(input: T, dimension: Tidx) -> (output: output_type); T: number|bool, Tidx: integer = int32,
             output_type: integer = int64"
        )
    };
    ops.define(&arg("ArgMax"), |node, _| extreme(node, Ordering::Greater));
    ops.define(&arg("ArgMin"), |node, _| extreme(node, Ordering::Less));
    ops.define(
        "TopKV2(input: T, k: Tk) -> (values: T, indices: index_type); T: number, sorted: bool = true,
         Tk: integer = int32, index_type: integer = int32",
        |node, _| {
            let dtype = node.dtype("index_type")?;
            Ok(Kernel::many(move |inputs, limit| top_k(&inputs[0], single(&inputs[1], "k")?, dtype, limit)))
        },
    );
    ops.define("Unique(x: T) -> (y: T, idx: out_idx); T: type, out_idx: index = int32", unique);
    ops.define(
        "UniqueWithCounts(x: T) -> (y: T, idx: out_idx, count: out_idx); T: type, out_idx: index = int32",
        unique,
    );
}

/// Finds the position of the first largest, or first smallest, element. A number wins over NaN.
fn extreme(node: &Node<'_>, better: Ordering) -> Result<Kernel, Status> {
    let dtype = node.dtype("output_type")?;
    Ok(Kernel::new(move |inputs, limit| {
        let axis = axis(single(&inputs[1], "the axis")?, inputs[0].rank())?;
        let groups = Groups::new(&inputs[0], &[axis], false, limit)?;
        if groups.size == 0 {
            return Err(invalid!("the axis {axis} of the shape {:?} is empty", inputs[0].shape()));
        }
        limit.elements(DataType::Int64, &groups.shape)?;
        let read = groups.values.reader();
        let winners = groups.ranges().map(|range| {
            let start = range.start;
            let numbers = range.filter(|&at| !read(at).is_nan());
            numbers.reduce(|best, at| if read(at).cmp(&read(best)) == better { at } else { best }).unwrap_or(start)
                - start
        });
        counts(dtype, &groups.shape, &winners.collect::<Vec<_>>())
    }))
}

fn top_k(input: &Tensor, k: i64, dtype: DataType, limit: Limit) -> Result<Vec<Tensor>, Status> {
    let (&columns, outer) = input.shape().split_last().ok_or_else(|| invalid!("the input cannot be a scalar"))?;
    let k = usize::try_from(k)
        .ok()
        .filter(|&k| k <= columns)
        .ok_or_else(|| invalid!("k is {k}, but the input has {columns} columns"))?;
    let shape = [outer, &[k]].concat();
    let mut chosen = Vec::with_capacity(limit.elements(DataType::Int64, &shape)?);
    limit.elements(DataType::Int64, &[columns])?;
    let read = input.reader();
    // Of equal values the first comes first.
    let order = |a: &usize, b: &usize| read(*b).cmp(&read(*a)).then(a.cmp(b));
    for start in (0..if k == 0 { 0 } else { input.len() }).step_by(columns.max(1)) {
        let mut row: Vec<usize> = (start..start + columns).collect();
        row.select_nth_unstable_by(k - 1, order);
        row[..k].sort_unstable_by(order);
        chosen.extend_from_slice(&row[..k]);
    }
    let values = blocks(input, &shape, 1, &mut chosen.iter().copied(), limit)?;
    chosen.iter_mut().for_each(|position| *position %= columns);
    Ok(vec![values, counts(dtype, &shape, &chosen)?])
}

fn unique(node: &Node<'_>, _: Limit) -> Result<Kernel, Status> {
    let (dtype, outputs) = (node.dtype("out_idx")?, node.output_types().len());
    Ok(Kernel::many(move |inputs, limit| {
        let input = &inputs[0];
        if input.rank() != 1 {
            return Err(invalid!("the input must be a vector, but has the shape {:?}", input.shape()));
        }
        let mut indices = Vec::with_capacity(limit.elements(DataType::Int64, input.shape())?);
        let (mut seen, mut firsts, mut totals) = (BTreeMap::new(), Vec::new(), Vec::new());
        for (at, value) in input.scalars().enumerate() {
            // NaN equals nothing, not even itself.
            let index = if value.is_nan() { firsts.len() } else { *seen.entry(value).or_insert(firsts.len()) };
            if index == firsts.len() {
                firsts.push(at);
                totals.push(0);
            }
            totals[index] += 1;
            indices.push(index);
        }
        let shape = [firsts.len()];
        let values = blocks(input, &shape, 1, &mut firsts.into_iter(), limit)?;
        let mut all = vec![values, counts(dtype, input.shape(), &indices)?, counts(dtype, &shape, &totals)?];
        all.truncate(outputs);
        Ok(all)
    }))
}
