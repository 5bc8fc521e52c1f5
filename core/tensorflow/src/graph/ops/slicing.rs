//! Ops that cut a box out of a tensor.

use super::{
    arguments::{per_axis, position},
    copy::strided,
};
use crate::{
    graph::{Kernel, Ops},
    tensor::{Limit, Tensor, invalid, row_order_axes},
};
use allcall_batch::Status;

pub(super) fn register(ops: &mut Ops) {
    ops.plain("Slice(input: T, begin: Index, size: Index) -> (output: T); T: type, Index: index", slice);
    ops.define(
        "StridedSlice(input: T, begin: Index, end: Index, strides: Index) -> (output: T); T: type, Index: integer,
         begin_mask: int = 0, end_mask: int = 0, ellipsis_mask: int = 0, new_axis_mask: int = 0,
         shrink_axis_mask: int = 0",
        |node, _| {
            let masks = Masks {
                open_begin: node.int("begin_mask")?,
                open_end: node.int("end_mask")?,
                ellipsis: node.int("ellipsis_mask")?,
                new_axis: node.int("new_axis_mask")?,
                shrink: node.int("shrink_axis_mask")?,
            };
            Ok(Kernel::new(move |inputs, limit| strided_slice(inputs, &masks, limit)))
        },
    );
}

/// What is taken along one axis of the input.
struct Cut {
    first: usize,
    count: usize,
    stride: isize,
}

impl Cut {
    fn run(first: usize, count: usize) -> Cut {
        Cut { first, count, stride: 1 }
    }

    /// Python's `begin:end:stride`, where `None` is an open end.
    fn range(begin: Option<i64>, end: Option<i64>, stride: i64, size: usize) -> Cut {
        let size = size as i64;
        let (from, to) = if stride > 0 { (0, size) } else { (size - 1, -1) };
        let place = |index: i64| (if index < 0 { index + size } else { index }).clamp(from.min(to), from.max(to));
        let (begin, end) = (begin.map_or(from, place), end.map_or(to, place));
        let count = ((end - begin) * stride.signum()).max(0).unsigned_abs().div_ceil(stride.unsigned_abs()) as usize;
        // With one element the stride is unused. It is replaced, since a huge one would overflow later.
        Cut { first: begin.max(0) as usize, count, stride: if count > 1 { stride as isize } else { 1 } }
    }
}

fn cut(input: &Tensor, cuts: &[Cut], shape: &[usize], limit: Limit) -> Result<Tensor, Status> {
    let (mut start, mut steps) = (0, row_order_axes(input.shape()));
    for (step, cut) in steps.iter_mut().zip(cuts) {
        start += cut.first * step.1.unsigned_abs();
        *step = (cut.count, step.1 * cut.stride);
    }
    strided(input, shape, start, &steps, limit)
}

fn slice(inputs: &[Tensor], limit: Limit) -> Result<Tensor, Status> {
    let input = &inputs[0];
    let (begin, size) = (per_axis(&inputs[1], "the begin")?, per_axis(&inputs[2], "the size")?);
    let outside = || invalid!("a slice at {begin:?} of size {size:?} does not fit the shape {:?}", input.shape());
    if inputs[1].shape() != [input.rank()] || inputs[2].shape() != [input.rank()] {
        return Err(outside());
    }
    let cuts = input.shape().iter().zip(begin.iter().zip(&size)).map(|(&whole, (&begin, &size))| {
        let first = position(begin, whole + 1)?;
        Some(Cut::run(first, if size == -1 { whole - first } else { position(size, whole - first + 1)? }))
    });
    let cuts: Vec<Cut> = cuts.collect::<Option<_>>().ok_or_else(outside)?;
    cut(input, &cuts, &cuts.iter().map(|cut| cut.count).collect::<Vec<_>>(), limit)
}

/// Bit `i` of each says how to read entry `i` of `begin`, `end` and `strides`.
struct Masks {
    open_begin: i64,
    open_end: i64,
    ellipsis: i64,
    new_axis: i64,
    shrink: i64,
}

fn strided_slice(inputs: &[Tensor], masks: &Masks, limit: Limit) -> Result<Tensor, Status> {
    let input = &inputs[0];
    let entries = inputs[1].len();
    if entries >= 32 || inputs[1..].iter().any(|bound| bound.shape() != [entries]) {
        return Err(invalid!("begin, end and strides must be vectors of one length, less than 32"));
    }
    if masks.ellipsis.count_ones() > 1 {
        return Err(invalid!("a slice can have only one ellipsis"));
    }
    let [begin, end, strides] = [1, 2, 3].map(|index| per_axis(&inputs[index], "a bound"));
    let (begin, end, strides) = (begin?, end?, strides?);
    let has = |mask: i64, entry: usize| mask >> entry & 1 == 1;
    let indexed = (0..entries).filter(|&entry| !has(masks.ellipsis | masks.new_axis, entry)).count();
    let too_many = || invalid!("{indexed} indices are too many for the shape {:?}", input.shape());
    let untouched = input.rank().checked_sub(indexed).ok_or_else(too_many)?;

    let mut sizes = input.shape().iter().copied();
    let (mut cuts, mut shape) = (Vec::new(), Vec::new());
    // An ellipsis is implied after the last entry, and takes the remaining dimensions whole.
    for entry in 0..=entries {
        if entry == entries || has(masks.ellipsis, entry) {
            for size in sizes.by_ref().take(untouched) {
                cuts.push(Cut::run(0, size));
                shape.push(size);
            }
        } else if has(masks.new_axis, entry) {
            shape.push(1);
        } else {
            let (size, stride, shrink) = (sizes.next().ok_or_else(too_many)?, strides[entry], has(masks.shrink, entry));
            if stride == 0 || (shrink && stride < 0) {
                return Err(invalid!("entry {entry} of the slice cannot have the stride {stride}"));
            }
            let (begin, end) = (begin[entry], end[entry]);
            if shrink {
                let first = position(if begin < 0 { begin + size as i64 } else { begin }, size);
                cuts.push(Cut::run(first.ok_or_else(|| invalid!("the index {begin} is not in [-{size}, {size})"))?, 1));
            } else {
                let bound = |open: i64, index: i64| (!has(open, entry)).then_some(index);
                let cut = Cut::range(bound(masks.open_begin, begin), bound(masks.open_end, end), stride, size);
                shape.push(cut.count);
                cuts.push(cut);
            }
        }
    }
    cut(input, &cuts, &shape, limit)
}
