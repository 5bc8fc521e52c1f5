//! Opening, locking and replacing a result file.

use super::placement::{Placement, PlacementCheck};
use super::records::{Record, Remainder, Syntax, scan};
use super::stamp::{Stamp, partial_length, split_input_row, split_readings};
use crate::exit::cannot;
use crate::input::Source;
use crate::output::Format;
use allcall::Status;
use allcall::rows::IndexSet;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::fs::{self, File, TryLockError};
use std::io::{self, BufReader, BufWriter, Seek, SeekFrom, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

/// What to do with a file that is not empty.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Existing {
    Refuse { can_resume: bool },
    Overwrite,
    Resume,
}

/// What kinds of call a file's rows are from.
#[derive(Default)]
struct Kinds {
    has_streams: bool,
    has_unary: bool,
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
    /// The calls whose rows stay.
    done: IndexSet,
    placement: Placement,
    kinds: Kinds,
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
        if let Existing::Refuse { can_resume } = existing
            && file.metadata().map_err(failed)?.len() > 0
        {
            let resume = if can_resume { "--resume to finish its job, or " } else { "" };
            let message = format!("{name} exists; add {resume}--overwrite to replace it");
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
            done: IndexSet::default(),
            placement: Placement::default(),
            kinds: Kinds::default(),
            kept_length: Some(0),
            is_unused,
        })
    }

    /// The calls that have an OK row. Fails if the rows are of another job.
    pub(crate) fn read(&mut self, stamp: &Stamp, input: Option<&Source>) -> Result<IndexSet, Status> {
        let (mut done, mut placement, mut kinds) = (IndexSet::default(), Placement::default(), Kinds::default());
        let (mut has_rows_to_drop, mut length) = (false, 0);
        // Of the stamps from an open pipe, only the one that covers most of it is checked, since it covers the others.
        let mut longest_partial = (0, None);
        let (mut checked, mut all_readings) = (String::new(), BTreeSet::new());
        let remainder = self.scan(|Record { index, address, code, has_response, job }, bytes| {
            let (job, input_row) = split_input_row(job);
            let (digest, readings) = split_readings(job);
            let is_ok = code == Some(0);
            if is_ok && !all_readings.contains(readings) {
                all_readings.insert(readings.to_owned());
            }
            match partial_length(digest) {
                Some(length) if length >= longest_partial.0 => longest_partial = (length, Some(digest.to_owned())),
                None if digest != checked || digest.is_empty() => {
                    stamp.check(digest, input).map_err(io::Error::other)?;
                    digest.clone_into(&mut checked);
                }
                _ => {}
            }
            // A row of an older file does not name its input row. Its index could then have the same address by chance,
            // so the addresses of failed rows are compared too.
            if stamp.names_input_rows() && (is_ok || (input_row.is_none() && address.parse::<SocketAddr>().is_ok())) {
                placement.add(index, input_row, &address);
            }
            // In CSV, an empty reply cannot be told from none.
            kinds.has_streams |= code.is_none() || (is_ok && !has_response && self.syntax == Syntax::Jsonl);
            kinds.has_unary |= is_ok && has_response;
            has_rows_to_drop |= !(is_ok && done.insert(index));
            length += bytes.len() as u64;
            Ok(())
        });
        let remainder = remainder.map_err(|error| self.refusal(error))?;
        for job in longest_partial.1.iter().chain(&remainder.unended_job) {
            stamp.check(split_readings(job).0, input).map_err(|cause| self.refusal(cause))?;
        }
        if !done.is_empty() {
            length += remainder.header.len() as u64;
            let is_torn_within = remainder.torn_at.is_some_and(|offset| offset < length);
            self.kept_length = (!has_rows_to_drop && !is_torn_within).then_some(length);
            (self.header, self.readings, self.placement, self.kinds) =
                (remainder.header, all_readings, placement, kinds);
            self.done.clone_from(&done);
        }
        Ok(done)
    }

    /// Without a schema only `--stream` tells the kind of the calls. Fails if the rows that stay are of the other kind.
    pub(crate) fn check_kind(&self, is_stream: bool) -> Result<(), Status> {
        let Kinds { has_streams, has_unary } = self.kinds;
        if has_streams == has_unary || has_streams == is_stream {
            return Ok(());
        }
        let before = if has_streams { "with" } else { "without" };
        Err(self.refusal(format_args!("its rows were made {before} --stream, which must stay the same")))
    }

    /// Fails if the rows that stay were read otherwise than `stamp` says.
    pub(crate) fn check_readings(&self, stamp: &Stamp) -> Result<(), Status> {
        self.readings.iter().try_for_each(|earlier| stamp.check_readings(earlier)).map_err(|cause| self.refusal(cause))
    }

    pub(crate) fn placement_check(&self) -> Option<PlacementCheck<'_>> {
        self.placement.check()
    }

    fn refusal(&self, cause: impl Display) -> Status {
        cannot(format_args!("resume {}", self.name), cause)
    }

    /// The columns of the CSV rows that stay, which new rows must follow.
    pub(crate) fn columns(&self) -> Option<Vec<String>> {
        let mut reader = csv::Reader::from_reader(self.header.as_slice());
        let names = reader.headers().ok().filter(|names| !names.is_empty())?;
        Some(names.iter().map(str::to_owned).collect())
    }

    /// Drops everything but the rows of the calls that are done, and returns a handle that appends.
    pub(crate) fn begin(&mut self) -> Result<File, Status> {
        let done = std::mem::take(&mut self.done);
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
