//! NumPy's broadcasting, and functions that are applied element by element.

use crate::tensor::{Element, Limit, StridedPositions, Tensor, invalid};
use allcall_batch::Status;

/// The shape that both shapes broadcast to.
pub(super) fn joint_shape(a: &[usize], b: &[usize]) -> Result<Vec<usize>, Status> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut shape = long.to_vec();
    for (size, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        if *size == 1 {
            *size = other;
        } else if other != 1 && other != *size {
            return Err(invalid!("incompatible shapes: {a:?} and {b:?}"));
        }
    }
    Ok(shape)
}

/// Combines the elements of two tensors in pairs, with broadcasting.
///
/// It takes a function pointer so that it is compiled once per type and not once per op.
pub(super) fn zip<T: Element, U: Element>(
    a: &Tensor,
    b: &Tensor,
    limit: Limit,
    combine: fn(T, T) -> U,
) -> Result<Tensor, Status> {
    let (left, right) = (a.as_slice::<T>()?, b.as_slice::<T>()?);
    if a.shape() == b.shape() {
        return Tensor::new(a.shape(), left.iter().zip(right).map(|(x, y)| combine(x.clone(), y.clone())).collect());
    }
    let shape = joint_shape(a.shape(), b.shape())?;
    limit.elements(U::DTYPE, &shape)?;
    let pairs = StridedPositions::broadcast(a.shape(), &shape).zip(StridedPositions::broadcast(b.shape(), &shape));
    Tensor::new(&shape, pairs.map(|(i, j)| combine(left[i].clone(), right[j].clone())).collect())
}

/// Applies a function to each element.
pub(super) fn map<T: Element, U: Element>(input: &Tensor, apply: fn(T) -> U) -> Result<Tensor, Status> {
    Tensor::new(input.shape(), input.as_slice::<T>()?.iter().cloned().map(apply).collect())
}
