//! Puts a journal's rows in input order, in memory that does not grow with them.
//!
//! It is a merge sort on disk. Only the rows' places are sorted, and each row is then copied once.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;

/// How many places are sorted in memory, and how many of each such run are read back at once.
const RUN: usize = if cfg!(test) { 64 } else { 1 << 17 };
const READ_AHEAD: usize = if cfg!(test) { 8 } else { 256 };
/// Rows are copied in groups of about this many bytes, so that neighbours take one read between them.
const GROUP_SIZE: u64 = if cfg!(test) { 256 } else { 2 << 20 };

/// Where a row stands. The rows of one call have one index, and keep their order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    index: u64,
    offset: u64,
    length: u64,
}

impl Place {
    const SIZE: usize = 24;

    fn to_bytes(self) -> [[u8; 8]; 3] {
        [self.index, self.offset, self.length].map(u64::to_le_bytes)
    }

    fn from_bytes(bytes: [[u8; 8]; 3]) -> Self {
        let [index, offset, length] = bytes.map(u64::from_le_bytes);
        Self { index, offset, length }
    }
}

/// Takes the places of a file's rows, and then copies the rows in order.
pub(super) struct Sorter<MakeFile> {
    make_file: MakeFile,
    /// Sorted runs of places, one after the other. A small journal needs no such file.
    runs: Option<File>,
    run_count: u64,
    latest: Vec<Place>,
    last_index: u64,
    is_sorted: bool,
}

/// The places of one run that are yet to be merged.
struct Run {
    ahead: VecDeque<Place>,
    /// Its bytes in the file of runs, after those.
    rest: Range<u64>,
}

impl<MakeFile: Fn() -> io::Result<File>> Sorter<MakeFile> {
    /// `make_file` gives an empty temporary file.
    pub(super) fn new(make_file: MakeFile) -> Self {
        Self { make_file, runs: None, run_count: 0, latest: Vec::new(), last_index: 0, is_sorted: true }
    }

    pub(super) fn add(&mut self, index: u64, offset: u64, length: u64) -> io::Result<()> {
        self.is_sorted &= self.last_index <= index;
        self.last_index = index;
        self.latest.push(Place { index, offset, length });
        if self.latest.len() < RUN {
            return Ok(());
        }
        self.latest.sort_unstable();
        let bytes = Vec::from_iter(self.latest.drain(..).flat_map(Place::to_bytes));
        self.run_count += 1;
        match &mut self.runs {
            Some(runs) => runs.write_all(bytes.as_flattened()),
            None => self.runs.insert((self.make_file)()?).write_all(bytes.as_flattened()),
        }
    }

    pub(super) fn is_sorted(&self) -> bool {
        self.is_sorted
    }

    /// Copies the rows from `journal` to `out`.
    pub(super) fn copy(mut self, journal: &File, out: &mut impl Write) -> io::Result<()> {
        const RUN_SIZE: u64 = (RUN * Place::SIZE) as u64;
        self.latest.sort_unstable();
        let on_disk =
            (0..self.run_count).map(|run| Run { ahead: VecDeque::new(), rest: run * RUN_SIZE..(run + 1) * RUN_SIZE });
        let mut runs = Vec::from_iter(on_disk.chain([Run { ahead: self.latest.into(), rest: 0..0 }]));
        let mut firsts = BinaryHeap::new();
        for (number, run) in runs.iter_mut().enumerate() {
            firsts.extend(run.next(self.runs.as_ref())?.map(|place| Reverse((place, number))));
        }
        let (mut group, mut group_size) = (Vec::new(), 0);
        while let Some(Reverse((place, number))) = firsts.pop() {
            firsts.extend(runs[number].next(self.runs.as_ref())?.map(|place| Reverse((place, number))));
            group.push(place);
            group_size += place.length;
            if group_size >= GROUP_SIZE || firsts.is_empty() {
                copy_group(&group, journal, out)?;
                group.clear();
                group_size = 0;
            }
        }
        Ok(())
    }
}

impl Run {
    fn next(&mut self, runs: Option<&File>) -> io::Result<Option<Place>> {
        if let Some(runs) = runs.filter(|_| self.ahead.is_empty() && !self.rest.is_empty()) {
            let mut bytes = [[[0; 8]; 3]; READ_AHEAD];
            read_at(runs, self.rest.start, bytes.as_flattened_mut().as_flattened_mut())?;
            self.rest.start += size_of_val(&bytes) as u64;
            self.ahead.extend(bytes.map(Place::from_bytes));
        }
        Ok(self.ahead.pop_front())
    }
}

/// Reads the rows in the order in which they stand, and writes them in the order of `group`.
fn copy_group(group: &[Place], journal: &File, out: &mut impl Write) -> io::Result<()> {
    let mut by_offset = Vec::from_iter(0..group.len());
    by_offset.sort_unstable_by_key(|&row| group[row].offset);
    let (mut bytes, mut starts) = (Vec::new(), vec![0; group.len()]);
    for neighbours in by_offset.chunk_by(|&one, &next| group[one].offset + group[one].length == group[next].offset) {
        let (start, mut end) = (bytes.len(), bytes.len());
        for &row in neighbours {
            starts[row] = end;
            end += group[row].length as usize;
        }
        bytes.resize(end, 0);
        read_at(journal, group[neighbours[0]].offset, &mut bytes[start..])?;
    }
    group.iter().zip(starts).try_for_each(|(place, start)| out.write_all(&bytes[start..][..place.length as usize]))
}

fn read_at(mut file: &File, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
    file.seek(SeekFrom::Start(offset))?;
    file.read_exact(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_stable_sort_in_memory() {
        let mut random = fastrand::Rng::with_seed(1);
        for count in [0, 1, RUN - 1, RUN, RUN + 1, 5 * RUN, 7 * RUN + 3] {
            for disorder in [1, 4, 1000] {
                let row =
                    |n| (n as u64 / 2 + random.u64(..disorder), format!("{n}{}\n", " ".repeat(random.usize(..40))));
                let mut rows = Vec::from_iter((0..count).map(row));
                let (mut journal, mut sorter, mut offset) =
                    (tempfile::tempfile().unwrap(), Sorter::new(tempfile::tempfile), 0);
                for (index, text) in &rows {
                    journal.write_all(text.as_bytes()).unwrap();
                    sorter.add(*index, offset, text.len() as u64).unwrap();
                    offset += text.len() as u64;
                }
                assert_eq!(sorter.is_sorted(), rows.is_sorted_by_key(|row| row.0));
                let mut sorted = Vec::new();
                sorter.copy(&journal, &mut sorted).unwrap();
                rows.sort_by_key(|row| row.0);
                assert_eq!(String::from_utf8(sorted).unwrap(), String::from_iter(rows.into_iter().map(|row| row.1)));
            }
        }
    }
}
