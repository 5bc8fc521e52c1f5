//! Helpers that read an op's integer inputs (axes, sizes and indices), and build outputs of that kind.

use crate::tensor::{DataType, Scalar, Tensor, Widen, dimension, integer, invalid};
use allcall_batch::Status;

/// Every element of an integer tensor.
pub(super) fn integers(tensor: &Tensor) -> impl Iterator<Item = i64> {
    tensor.scalars().map(i64::narrow)
}

/// The only element of an integer tensor. TensorFlow takes a vector of one for a scalar in most ops.
pub(super) fn single(tensor: &Tensor, what: &str) -> Result<i64, Status> {
    match integers(tensor).next() {
        Some(value) if tensor.len() == 1 && tensor.rank() <= 1 => Ok(value),
        _ => Err(invalid!("{what} must be a scalar, but has the shape {:?}", tensor.shape())),
    }
}

/// The elements of a vector that has at most one entry for each dimension of some tensor.
pub(super) fn per_axis(tensor: &Tensor, what: &str) -> Result<Vec<i64>, Status> {
    if tensor.rank() > 1 || tensor.len() > 1024 {
        return Err(invalid!("{what} must be a short vector, but has the shape {:?}", tensor.shape()));
    }
    Ok(integers(tensor).collect())
}

/// Reads a vector of sizes as a shape.
pub(super) fn shape(tensor: &Tensor) -> Result<Vec<usize>, Status> {
    per_axis(tensor, "a shape")?.into_iter().map(dimension).collect()
}

/// An axis among `rank` of them. A negative one counts from the end.
pub(super) fn axis(axis: i64, rank: usize) -> Result<usize, Status> {
    position(if axis < 0 { axis + rank as i64 } else { axis }, rank)
        .ok_or_else(|| invalid!("the axis {axis} is not in [-{rank}, {rank})"))
}

/// The index, if it lies in `0..size`.
pub(super) fn position(index: i64, size: usize) -> Option<usize> {
    usize::try_from(index).ok().filter(|&index| index < size)
}

/// The number of elements in the dimensions before `axis`, the size of `axis`, and the number of elements after it.
pub(super) fn around(shape: &[usize], axis: usize) -> (usize, usize, usize) {
    (shape[..axis].iter().product(), shape[axis], shape[axis + 1..].iter().product())
}

/// A tensor of sizes or positions, in the integer type that the node asks for.
pub(super) fn counts(dtype: DataType, shape: &[usize], values: &[usize]) -> Result<Tensor, Status> {
    let largest = values.iter().copied().max().unwrap_or(0);
    integer(dtype, largest as i128).ok_or_else(|| invalid!("{largest} does not fit {dtype}"))?;
    Tensor::from_scalars(dtype, shape, &mut values.iter().copied().map(Scalar::from))
}
