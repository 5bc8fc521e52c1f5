//! The matrix product, for small matrices.

use super::{copy::permuted, number::Number, unsupported};
use crate::{
    graph::{Kernel, Ops},
    tensor::{Limit, Tensor, invalid, with_type},
};
use allcall_batch::{Code, Status};

/// The most multiplications in one product. A kernel cannot be cancelled, so it must end soon.
const MAX_WORK: usize = 1 << 31;

pub(super) fn register(ops: &mut Ops) {
    ops.define(
        "MatMul(a: T, b: T) -> (product: T); T: number, transpose_a: bool = false, transpose_b: bool = false,
         grad_a: bool = false, grad_b: bool = false",
        |node, _| {
            let (turn_a, turn_b) = (node.bool("transpose_a")?, node.bool("transpose_b")?);
            Ok(Kernel::new(move |inputs, limit| {
                let (a, b) = (matrix(&inputs[0], turn_a, limit)?, matrix(&inputs[1], turn_b, limit)?);
                let shape = product_shape(a.shape(), b.shape())?;
                limit.elements(a.dtype(), &shape)?;
                with_type!(a.dtype(), numbers T => {
                    Tensor::new(&shape, multiply::<T>(a.as_slice()?, b.as_slice()?, shape))
                }, else Err(unsupported(a.dtype())))
            }))
        },
    );
}

fn matrix(input: &Tensor, transpose: bool, limit: Limit) -> Result<Tensor, Status> {
    if input.rank() != 2 {
        return Err(invalid!("an input must be a matrix, but has the shape {:?}", input.shape()));
    }
    permuted(input, if transpose { &[1, 0] } else { &[0, 1] }, limit)
}

fn product_shape(a: &[usize], b: &[usize]) -> Result<[usize; 2], Status> {
    if a[1] != b[0] {
        return Err(invalid!("matrices of the shapes {a:?} and {b:?} cannot be multiplied"));
    }
    if (a[0] * a[1]).saturating_mul(b[1]) > MAX_WORK {
        let message = format!("the product of {a:?} and {b:?} takes more than {MAX_WORK} multiplications");
        return Err(Status::new(Code::ResourceExhausted, message));
    }
    Ok([a[0], b[1]])
}

// `ndarray`'s own product would panic when integers overflow.
fn multiply<T: Number>(a: &[T], b: &[T], [rows, columns]: [usize; 2]) -> Vec<T> {
    let mut product = vec![T::ZERO; rows * columns];
    if a.is_empty() || b.is_empty() {
        return product;
    }
    for (sums, factors) in product.chunks_mut(columns).zip(a.chunks(a.len() / rows)) {
        for (&factor, row) in factors.iter().zip(b.chunks(columns)) {
            sums.iter_mut().zip(row).for_each(|(sum, &value)| *sum = sum.plus(factor.times(value)));
        }
    }
    product
}
