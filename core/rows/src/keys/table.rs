//! The keys of a whole input.

use super::{CallKey, KeyHash, RowKey};
use allcall_batch::Status;
use hashbrown::HashTable;
use std::fmt;

/// The key of each row of an input, from [`Job::read_keys`](crate::Job::read_keys). It takes at most 42 bytes a row.
#[derive(Default)]
pub struct Keys {
    /// In input order.
    rows: Vec<Entry>,
    /// Positions in `rows`. A table of whole entries would take twice the memory, in its empty buckets and as it grows.
    by_key: HashTable<u32>,
    /// Most inputs have one, since each of their rows makes as many calls.
    stretches: Vec<Stretch>,
    calls: u64,
}

struct Entry {
    row: RowKey,
    /// Or 0 if that is not known.
    line: u32,
}

/// Neighbouring rows that each make the same number of calls.
struct Stretch {
    first_row: u32,
    first_index: u64,
    calls_per_row: u64,
}

/// What an earlier result is to today's input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum KeyMatch {
    /// It was made from the same row as the call that has this index today.
    Same(u64),
    /// Its key is there, with other content.
    Changed,
    /// Its key has left the input.
    Gone,
}

impl Keys {
    /// How many calls the whole input makes.
    pub fn calls(&self) -> u64 {
        self.calls
    }

    /// Finds the call that an earlier result [was for](crate::ResultRow::key).
    pub fn find(&self, earlier: &CallKey) -> KeyMatch {
        let Some(position) = self.position(earlier.row.key) else { return KeyMatch::Gone };
        let stretch = &self.stretches[self.stretches.partition_point(|stretch| stretch.first_row <= position) - 1];
        if self.rows[position as usize].row != earlier.row || earlier.position >= stretch.calls_per_row {
            return KeyMatch::Changed;
        }
        let first_index = stretch.first_index + u64::from(position - stretch.first_row) * stretch.calls_per_row;
        KeyMatch::Same(first_index + earlier.position)
    }

    /// `Some` if a row has this key, with that row's line if it is known.
    pub(crate) fn line_of(&self, key: KeyHash) -> Option<Option<u64>> {
        let line = self.rows[self.position(key)? as usize].line;
        Some((line > 0).then_some(line.into()))
    }

    /// Adds the next row, whose key is new.
    pub(crate) fn push(&mut self, row: RowKey, line: Option<u64>, calls: u64) -> Result<(), Status> {
        let too_many = |_| Status::invalid_argument("a job with a key takes at most 4,294,967,296 rows");
        let position = u32::try_from(self.rows.len()).map_err(too_many)?;
        if self.stretches.last().is_none_or(|last| last.calls_per_row != calls) {
            self.stretches.push(Stretch { first_row: position, first_index: self.calls, calls_per_row: calls });
        }
        self.calls += calls;
        self.rows.push(Entry { row, line: line.and_then(|line| line.try_into().ok()).unwrap_or(0) });
        self.by_key.insert_unique(row.key.bucket(), position, |&at| self.rows[at as usize].row.key.bucket());
        Ok(())
    }

    fn position(&self, key: KeyHash) -> Option<u32> {
        self.by_key.find(key.bucket(), |&at| self.rows[at as usize].row.key == key).copied()
    }
}

impl fmt::Debug for Keys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Keys").field("rows", &self.rows.len()).finish_non_exhaustive()
    }
}
