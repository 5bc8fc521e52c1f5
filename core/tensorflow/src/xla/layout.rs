//! Moves elements between row order, which tensors use, and any dense layout.

use crate::tensor::{StridedPositions, invalid};
use allcall_batch::Status;

/// The order in which an array's dimensions vary in memory, from fastest to slowest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Layout(Vec<usize>);

impl Layout {
    pub(super) fn row_order(rank: usize) -> Self {
        Self((0..rank).rev().collect())
    }

    pub(super) fn new(minor_to_major: &[usize], rank: usize) -> Result<Self, Status> {
        if minor_to_major.len() != rank {
            return Err(invalid!("the layout orders {} dimensions, but the array has {rank}", minor_to_major.len()));
        }
        match (0..rank).find(|axis| !minor_to_major.contains(axis)) {
            Some(missing) => Err(invalid!("the layout {minor_to_major:?} leaves out dimension {missing}")),
            None => Ok(Self(minor_to_major.to_vec())),
        }
    }

    pub(super) fn minor_to_major(&self) -> &[usize] {
        &self.0
    }

    /// `stored` must have one value for each element.
    pub(super) fn read<T: Copy>(&self, dimensions: &[usize], stored: Vec<T>) -> Vec<T> {
        if self.is_row_order() { stored } else { self.offsets(dimensions).map(|offset| stored[offset]).collect() }
    }

    /// `rows` must have one value for each element.
    pub(super) fn write<T: Copy>(&self, dimensions: &[usize], rows: &[T]) -> Vec<T> {
        let mut stored = rows.to_vec();
        if !self.is_row_order() {
            self.offsets(dimensions).zip(rows).for_each(|(offset, &value)| stored[offset] = value);
        }
        stored
    }

    fn is_row_order(&self) -> bool {
        self.0.iter().rev().copied().eq(0..self.0.len())
    }

    /// Where each element is stored, in row order.
    fn offsets(&self, dimensions: &[usize]) -> StridedPositions {
        let (mut steps, mut stride) = (vec![(0, 0); dimensions.len()], 1);
        for &axis in &self.0 {
            steps[axis] = (dimensions[axis], stride);
            stride *= dimensions[axis] as isize;
        }
        StridedPositions::new(0, &steps)
    }
}
