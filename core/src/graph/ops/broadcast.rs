//! Walking a tensor's elements by strides, and NumPy's broadcasting on top of that.

use crate::{
    Status,
    tensor::{Element, Limit, Tensor, invalid},
};

/// One dimension of a walk: how many steps it takes, and how far each moves in the source.
pub(super) type Step = (usize, isize);

/// The positions, in a source's row order, of each element of a strided view of it.
pub(super) struct Walk {
    /// Innermost first, each with the steps taken so far.
    steps: Vec<(Step, usize)>,
    position: usize,
    left: usize,
}

impl Walk {
    /// `steps` come outermost first. The product of their sizes must have passed the limit.
    pub(super) fn new(start: usize, steps: &[Step]) -> Walk {
        let left = steps.iter().map(|step| step.0).product();
        Walk {
            steps: steps.iter().rev().filter(|step| step.0 != 1).map(|&step| (step, 0)).collect(),
            position: start,
            left,
        }
    }

    /// Reads a tensor of shape `from` as though it had the shape `to`, to which it broadcasts.
    pub(super) fn broadcast(from: &[usize], to: &[usize]) -> Walk {
        let mut steps: Vec<Step> = to.iter().map(|&size| (size, 0)).collect();
        for (step, (size, stride)) in steps.iter_mut().rev().zip(row_steps(from).into_iter().rev()) {
            step.1 = if size == 1 { 0 } else { stride };
        }
        Walk::new(0, &steps)
    }
}

impl Iterator for Walk {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        self.left = self.left.checked_sub(1)?;
        let current = self.position;
        for ((size, stride), taken) in &mut self.steps {
            *taken += 1;
            if taken < size {
                self.position = self.position.wrapping_add_signed(*stride);
                break;
            }
            self.position = self.position.wrapping_add_signed(-*stride * (*size as isize - 1));
            *taken = 0;
        }
        Some(current)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

/// The steps that read a tensor of this shape in row order.
pub(super) fn row_steps(shape: &[usize]) -> Vec<Step> {
    let mut steps = vec![(0, 0); shape.len()];
    let mut stride = 1;
    for (step, &size) in steps.iter_mut().zip(shape).rev() {
        *step = (size, stride);
        stride *= size as isize;
    }
    steps
}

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
    let pairs = Walk::broadcast(a.shape(), &shape).zip(Walk::broadcast(b.shape(), &shape));
    Tensor::new(&shape, pairs.map(|(i, j)| combine(left[i].clone(), right[j].clone())).collect())
}

/// Applies a function to each element.
pub(super) fn map<T: Element, U: Element>(input: &Tensor, apply: fn(T) -> U) -> Result<Tensor, Status> {
    Tensor::new(input.shape(), input.as_slice::<T>()?.iter().cloned().map(apply).collect())
}
