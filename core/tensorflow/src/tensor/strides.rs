//! The positions of a strided view's elements in the tensor that it views.

/// One axis of a view: its size, and the distance in the source between neighbours along it.
pub(crate) type StridedAxis = (usize, isize);

/// The positions, in a source's row order, of each element of a strided view of it.
pub(crate) struct StridedPositions {
    /// Innermost first, each with the current index along it.
    axes: Vec<(StridedAxis, usize)>,
    position: usize,
    left: usize,
}

impl StridedPositions {
    /// `axes` come outermost first. The caller must have checked the product of their sizes against the limit.
    pub(crate) fn new(start: usize, axes: &[StridedAxis]) -> StridedPositions {
        let left = axes.iter().map(|step| step.0).product();
        StridedPositions {
            axes: axes.iter().rev().filter(|step| step.0 != 1).map(|&step| (step, 0)).collect(),
            position: start,
            left,
        }
    }

    /// Reads a tensor of shape `from` as though it had the shape `to`, to which it broadcasts.
    pub(crate) fn broadcast(from: &[usize], to: &[usize]) -> StridedPositions {
        let mut axes: Vec<StridedAxis> = to.iter().map(|&size| (size, 0)).collect();
        for (step, (size, stride)) in axes.iter_mut().rev().zip(row_order_axes(from).into_iter().rev()) {
            step.1 = if size == 1 { 0 } else { stride };
        }
        StridedPositions::new(0, &axes)
    }
}

impl Iterator for StridedPositions {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        self.left = self.left.checked_sub(1)?;
        let current = self.position;
        for ((size, stride), taken) in &mut self.axes {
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

/// The axes of a tensor of this shape, in row order.
pub(crate) fn row_order_axes(shape: &[usize]) -> Vec<StridedAxis> {
    let mut axes = vec![(0, 0); shape.len()];
    let mut stride = 1;
    for (step, &size) in axes.iter_mut().zip(shape).rev() {
        *step = (size, stride);
        stride *= size as isize;
    }
    axes
}
