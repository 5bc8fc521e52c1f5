//! Walking a tensor's elements by strides.

/// One dimension of a walk: how many steps it takes, and how far each moves in the source.
pub(crate) type Step = (usize, isize);

/// The positions, in a source's row order, of each element of a strided view of it.
pub(crate) struct Walk {
    /// Innermost first, each with the steps taken so far.
    steps: Vec<(Step, usize)>,
    position: usize,
    left: usize,
}

impl Walk {
    /// `steps` come outermost first. The product of their sizes must have passed the limit.
    pub(crate) fn new(start: usize, steps: &[Step]) -> Walk {
        let left = steps.iter().map(|step| step.0).product();
        Walk {
            steps: steps.iter().rev().filter(|step| step.0 != 1).map(|&step| (step, 0)).collect(),
            position: start,
            left,
        }
    }

    /// Reads a tensor of shape `from` as though it had the shape `to`, to which it broadcasts.
    pub(crate) fn broadcast(from: &[usize], to: &[usize]) -> Walk {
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
pub(crate) fn row_steps(shape: &[usize]) -> Vec<Step> {
    let mut steps = vec![(0, 0); shape.len()];
    let mut stride = 1;
    for (step, &size) in steps.iter_mut().zip(shape).rev() {
        *step = (size, stride);
        stride *= size as isize;
    }
    steps
}
