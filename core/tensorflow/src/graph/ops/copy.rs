//! Building a tensor from pieces of others: the one loop behind every op that only moves elements.

use crate::tensor::{Element, Limit, StridedAxis, StridedPositions, Tensor, invalid, row_order_axes, with_type};
use allcall_batch::Status;
use std::ops::Range;

/// Which source to copy from, and which of its elements in row order.
pub(super) type Piece = (usize, Range<usize>);

/// The pieces, one after the other, in this shape. They must lie within their sources.
pub(super) fn assemble(
    sources: &[Tensor],
    shape: &[usize],
    pieces: &mut dyn Iterator<Item = Piece>,
    limit: Limit,
) -> Result<Tensor, Status> {
    fn typed<T: Element>(
        sources: &[Tensor],
        count: usize,
        pieces: &mut dyn Iterator<Item = Piece>,
    ) -> Result<Vec<T>, Status> {
        let mut slices = Vec::new();
        for source in sources {
            slices.push(source.as_slice::<T>()?);
        }
        let mut values = Vec::with_capacity(count);
        while values.len() < count
            && let Some((source, range)) = pieces.next()
        {
            values.extend_from_slice(&slices[source][range]);
        }
        Ok(values)
    }
    let dtype = sources.first().ok_or_else(|| invalid!("the op needs at least one input"))?.dtype();
    let count = limit.elements(dtype, shape)?;
    let tensor = with_type!(dtype, T => Tensor::new(shape, typed::<T>(sources, count, pieces)?))?;
    // Copies of a string share memory, but are counted in full, since each is written out when the tensor is sent.
    limit.check(tensor.byte_size())?;
    Ok(tensor)
}

/// Blocks of `width` elements, chosen by their number.
pub(super) fn blocks(
    source: &Tensor,
    shape: &[usize],
    width: usize,
    chosen: &mut dyn Iterator<Item = usize>,
    limit: Limit,
) -> Result<Tensor, Status> {
    assemble(
        std::slice::from_ref(source),
        shape,
        &mut chosen.map(|block| (0, block * width..(block + 1) * width)),
        limit,
    )
}

/// A strided view of `source`, copied out. The axes must cover as many elements as the shape holds.
pub(super) fn strided(
    source: &Tensor,
    shape: &[usize],
    start: usize,
    steps: &[StridedAxis],
    limit: Limit,
) -> Result<Tensor, Status> {
    let steps = if limit.elements(source.dtype(), shape)? == 0 { &[] } else { steps };
    blocks(source, shape, 1, &mut StridedPositions::new(start, steps), limit)
}

/// The tensor with its axes in this order, which must be a permutation.
pub(super) fn permuted(source: &Tensor, order: &[usize], limit: Limit) -> Result<Tensor, Status> {
    if order.is_sorted() {
        return Ok(source.clone());
    }
    let rows = row_order_axes(source.shape());
    let steps: Vec<StridedAxis> = order.iter().map(|&axis| rows[axis]).collect();
    let shape: Vec<usize> = steps.iter().map(|step| step.0).collect();
    strided(source, &shape, 0, &steps, limit)
}

/// The tensor repeated to fill a shape that it broadcasts to.
pub(super) fn broadcast_to(source: &Tensor, shape: &[usize], limit: Limit) -> Result<Tensor, Status> {
    let count = limit.elements(source.dtype(), shape)?;
    if source.len() == 1 {
        limit.check(source.byte_size().saturating_mul(count))?;
        return with_type!(source.dtype(), T => Tensor::new(shape, repeated::<T>(source, count)?));
    }
    blocks(source, shape, 1, &mut StridedPositions::broadcast(source.shape(), shape), limit)
}

fn repeated<T: Element>(single: &Tensor, count: usize) -> Result<Vec<T>, Status> {
    Ok(vec![single.as_slice::<T>()?[0].clone(); count])
}
