//! Opening, locking and replacing a result file.

use super::job::{Job, partial_length, split_readings};
use super::records::{Record, Remainder, Syntax, scan};
use crate::exit::cannot;
use crate::input::Source;
use crate::output::Format;
use allcall::Status;
use rustc_hash::FxHashMap;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, TryLockError};
use std::io::{self, BufReader, BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

/// What to do with a file that is not empty.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Existing {
    Refuse,
    Overwrite,
    Resume,
}

/// A set of call indices, at about a bit for each.
#[derive(Default)]
pub(crate) struct IndexSet(FxHashMap<u64, u64>);

impl IndexSet {
    /// Says whether `index` is new.
    fn insert(&mut self, index: u64) -> bool {
        let is_new = !self.contains(index);
        *self.0.entry(index / 64).or_default() |= 1 << (index % 64);
        is_new
    }

    /// Whether the set has `index`.
    pub(crate) fn contains(&self, index: u64) -> bool {
        self.0.get(&(index / 64)).is_some_and(|bits| bits >> (index % 64) & 1 == 1)
    }

    /// How many indices it has.
    pub(crate) fn len(&self) -> u64 {
        self.0.values().map(|bits| u64::from(bits.count_ones())).sum()
    }
}

/// A regular file that this process alone has locked.
pub(crate) struct ResultFile {
    name: String,
    /// Without symbolic links, so that a replacement lands on the file itself.
    path: PathBuf,
    file: File,
    syntax: Syntax,
    header: Vec<u8>,
    /// How the input was read for the rows that stay.
    readings: BTreeSet<String>,
    /// The length of the file's start, if all that stays lies there. It can then be cut in place, even on a full disk.
    kept_length: Option<u64>,
    /// Whether this run made the file and has not begun to use it.
    is_unused: bool,
}

impl ResultFile {
    /// Opens or creates the file, and changes nothing in it.
    pub(crate) fn open(path: &Path, format: Format, existing: Existing) -> Result<Self, Status> {
        let name = path.display().to_string();
        let failed = |error| cannot(format_args!("write {name}"), error);
        let is_unused = !path.exists();
        let file = open_locked(path).map_err(failed)?;
        if existing == Existing::Refuse && file.metadata().map_err(failed)?.len() > 0 {
            let message = format!("{name} exists; add --resume to finish its job, or --overwrite to replace it");
            return Err(Status::invalid_argument(message));
        }
        let path = path.canonicalize().map_err(failed)?;
        let syntax = if format == Format::Csv { Syntax::Csv } else { Syntax::Jsonl };
        Ok(Self {
            name,
            path,
            file,
            syntax,
            header: Vec::new(),
            readings: BTreeSet::new(),
            kept_length: Some(0),
            is_unused,
        })
    }

    /// The calls that have an OK row. Fails if the rows are of another job.
    pub(crate) fn read(&mut self, job: &Job, input: Option<&Source>) -> Result<IndexSet, Status> {
        let mut done = IndexSet::default();
        let (mut has_rows_to_drop, mut length) = (false, 0);
        // A stamp for more of a pipe vouches for those before it.
        let mut longest_partial = (0, None);
        let (mut checked, mut all_readings) = (String::new(), BTreeSet::new());
        let remainder = self.scan(|Record { index, code, job: stamp }, bytes| {
            let (stamp, readings) = split_readings(stamp);
            if code == Some(0) && !all_readings.contains(readings) {
                all_readings.insert(readings.to_owned());
            }
            match partial_length(stamp) {
                Some(length) if length >= longest_partial.0 => longest_partial = (length, Some(stamp.to_owned())),
                None if stamp != checked || stamp.is_empty() => {
                    job.check(stamp, input).map_err(io::Error::other)?;
                    stamp.clone_into(&mut checked);
                }
                _ => {}
            }
            has_rows_to_drop |= !(code == Some(0) && done.insert(index));
            length += bytes.len() as u64;
            Ok(())
        });
        let refuse = |cause: String| cannot(format_args!("resume {}", self.name), cause);
        let remainder = remainder.map_err(|error| refuse(error.to_string()))?;
        for stamp in longest_partial.1.iter().chain(&remainder.unended_job) {
            job.check(split_readings(stamp).0, input).map_err(refuse)?;
        }
        self.readings = all_readings;
        if done.len() > 0 {
            length += remainder.header.len() as u64;
            let is_torn_within = remainder.torn_at.is_some_and(|offset| offset < length);
            self.kept_length = (!has_rows_to_drop && !is_torn_within).then_some(length);
            self.header = remainder.header;
        }
        Ok(done)
    }

    /// Fails if the rows that stay meant something else than `job` would make of them.
    pub(crate) fn check_readings(&self, job: &Job) -> Result<(), Status> {
        let checked = self.readings.iter().try_for_each(|earlier| job.check_readings(earlier));
        checked.map_err(|cause| cannot(format_args!("resume {}", self.name), cause))
    }

    /// The columns of the CSV rows that stay, which new rows must follow.
    pub(crate) fn columns(&self) -> Option<Vec<String>> {
        let mut reader = csv::Reader::from_reader(self.header.as_slice());
        let names = reader.headers().ok().filter(|names| !names.is_empty())?;
        Some(names.iter().map(str::to_owned).collect())
    }

    /// Drops everything but the rows of the calls that are `done`, and returns a handle that appends.
    pub(crate) fn begin(&mut self, done: &IndexSet) -> Result<File, Status> {
        self.is_unused = false;
        let mut begin = || {
            remove_if_present(&self.spare_path())?;
            if let Some(length) = self.kept_length {
                self.file.set_len(length)?;
            } else {
                let mut ended = IndexSet::default();
                self.replace(|this, out| {
                    out.write_all(&this.header)?;
                    this.scan(|Record { index, code, .. }, bytes| match code {
                        None if done.contains(index) => out.write_all(bytes),
                        Some(0) if ended.insert(index) => out.write_all(bytes),
                        _ => Ok(()),
                    })
                })?;
            }
            self.file.seek(SeekFrom::End(0))?;
            self.file.try_clone()
        };
        begin().map_err(|error| cannot(format_args!("write {}", self.name), error))
    }

    /// Puts the rows in input order, with 8 bytes of memory for each call. Every `stride`th index is in use.
    pub(crate) fn sort(&mut self, stride: u64) -> io::Result<()> {
        const PAGE: u64 = 256;
        let place = |index: u64| (index / stride / PAGE, (index / stride % PAGE) as usize);
        let mut offsets = BTreeMap::<u64, Box<[u64; PAGE as usize]>>::new();
        let (mut last, mut is_sorted) = (0, true);
        let Remainder { header, .. } = self.scan(|Record { index, .. }, bytes| {
            is_sorted &= std::mem::replace(&mut last, index) <= index;
            let (page, slot) = place(index);
            offsets.entry(page).or_insert_with(|| Box::new([0; PAGE as usize]))[slot] += bytes.len() as u64;
            Ok(())
        })?;
        if is_sorted {
            return Ok(());
        }
        // Each call's length becomes the offset at which its rows start.
        let mut end = header.len() as u64;
        for length in offsets.values_mut().flat_map(|page| page.iter_mut()) {
            end += std::mem::replace(length, end);
        }
        self.replace(|this, out| {
            out.write_all(&header)?;
            let mut position = header.len() as u64;
            this.scan(|Record { index, .. }, bytes| {
                let (page, slot) = place(index);
                let offset = &mut offsets.get_mut(&page).ok_or_else(|| io::Error::other("it has changed"))?[slot];
                if *offset != position {
                    out.seek(SeekFrom::Start(*offset))?;
                }
                *offset += bytes.len() as u64;
                position = *offset;
                out.write_all(bytes)
            })
        })
    }

    fn scan(&self, each: impl FnMut(Record<'_>, &[u8]) -> io::Result<()>) -> io::Result<Remainder> {
        let mut reader = BufReader::with_capacity(64 << 10, &self.file);
        reader.rewind()?;
        scan(reader, self.syntax, each)
    }

    /// The name is fixed, so that the next run clears away what a crash left.
    fn spare_path(&self) -> PathBuf {
        self.path.with_file_name(format!(".{}.allcall-new", self.path.file_name().unwrap_or_default().display()))
    }

    /// Swaps in what `write` writes, whole or not at all. The new file is locked before it is seen.
    fn replace<T>(&mut self, write: impl FnOnce(&Self, &mut BufWriter<&File>) -> io::Result<T>) -> io::Result<()> {
        let spare = self.spare_path();
        let file = File::create_new(&spare)?;
        let fill = || {
            lock(&file)?;
            file.set_permissions(self.file.metadata()?.permissions())?;
            let mut out = BufWriter::with_capacity(64 << 10, &file);
            write(self, &mut out)?;
            out.flush()?;
            file.sync_data()?;
            fs::rename(&spare, &self.path)
        };
        fill().inspect_err(|_| drop(fs::remove_file(&spare)))?;
        self.file = file;
        Ok(())
    }
}

impl Drop for ResultFile {
    /// A run that is refused leaves no empty file behind.
    fn drop(&mut self) {
        if self.is_unused && self.file.metadata().is_ok_and(|file| file.len() == 0) {
            let _ = fs::remove_file(&self.path);
        }
    }
}

fn open_locked(path: &Path) -> io::Result<File> {
    loop {
        let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        lock(&file)?;
        // The run that held the lock may have replaced the file between the opening and the locking.
        if same_file::Handle::from_file(file.try_clone()?)? == same_file::Handle::from_path(path)? {
            return Ok(file);
        }
    }
}

fn lock(file: &File) -> io::Result<()> {
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Err(io::Error::other("another run is writing to it")),
        Err(TryLockError::Error(error)) if error.kind() != io::ErrorKind::Unsupported => Err(error),
        _ => Ok(()),
    }
}

fn remove_if_present(path: &Path) -> io::Result<()> {
    if path.symlink_metadata().is_ok() { fs::remove_file(path) } else { Ok(()) }
}
