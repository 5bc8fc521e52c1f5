//! Checks that a resumed run gives the earlier calls the indices that they had.
//!
//! With `--calls --each-ip`, a row makes one call for each IP of its name. If a name gains or loses an IP between two
//! runs, every later index shifts, and an OK row would then stand for another call.

use allcall::rows::{IndexSet, RowCalls};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// Which call each of a file's rows stands for, in about a bit a row.
#[derive(Default)]
pub(super) struct Placement {
    /// The calls whose stamps name their input row, and those of older files that do not.
    with_row: IndexSet,
    without_row: IndexSet,
    /// The sum of a hash of each of them.
    sum: u64,
}

impl Placement {
    pub(super) fn add(&mut self, index: u64, input_row: Option<u64>, address: &str) {
        if !self.with_row.contains(index) && !self.without_row.contains(index) {
            let calls = if input_row.is_some() { &mut self.with_row } else { &mut self.without_row };
            calls.insert(index);
            self.sum = self.sum.wrapping_add(hash(index, input_row, address));
        }
    }

    /// `None` if there is nothing to check.
    pub(super) fn check(&self) -> Option<PlacementCheck<'_>> {
        (!self.with_row.is_empty() || !self.without_row.is_empty()).then_some(PlacementCheck { earlier: self, sum: 0 })
    }
}

/// Holds the calls that the input makes now against a file's rows.
pub(crate) struct PlacementCheck<'a> {
    earlier: &'a Placement,
    sum: u64,
}

impl PlacementCheck<'_> {
    pub(crate) fn add(&mut self, calls: RowCalls<'_>) {
        for (index, address) in (calls.first_index..).zip(calls.addresses) {
            let input_row = self.earlier.with_row.contains(index).then_some(calls.input_row);
            if input_row.is_some() || self.earlier.without_row.contains(index) {
                self.sum = self.sum.wrapping_add(hash(index, input_row, address.as_str()));
            }
        }
    }

    pub(crate) fn finish(self) -> Result<(), &'static str> {
        if self.sum == self.earlier.sum {
            return Ok(());
        }
        Err("with --each-ip, a name in the rows now has other IP addresses, so the earlier rows stand for other calls")
    }
}

fn hash(index: u64, input_row: Option<u64>, address: &str) -> u64 {
    let seed = xxh3_64_with_seed(&index.to_le_bytes(), input_row.unwrap_or(u64::MAX));
    xxh3_64_with_seed(address.as_bytes(), seed)
}
