//! A result file through one run: opened, read, cleared of what does not stay, and finished.

use super::earlier::Earlier;
use super::locked::{LockedFile, remove_if_present, remove_spare, replace, sync_name};
use super::packing::{Finished, Packing};
use super::placement::PlacementCheck;
use super::records::{Record, Syntax, scan};
use super::sort::Sorter;
use super::stamp::Stamp;
use crate::exit::cannot;
use crate::input::Source;
use crate::terminal::{self, counted};
use allcall::Status;
use allcall::rows::{IndexSet, Keys, Preview};
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

/// What to do with a file that is not empty.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Existing {
    Refuse { can_resume: bool },
    Overwrite,
    Resume,
}

/// The file that a journal is packed into.
struct Packed {
    path: PathBuf,
    packing: Packing,
    is_overwritten: bool,
    /// The file as an earlier run finished it, if that is resumed.
    finished: Option<Finished>,
    /// The journal's length, if it began as a mere copy of that file.
    copied_length: Option<u64>,
}

/// The file of `--output`, which no other run can use meanwhile.
pub(crate) struct ResultFile {
    name: String,
    journal: LockedFile,
    syntax: Syntax,
    /// Unless the journal is the file itself.
    packed: Option<Packed>,
    earlier: Earlier,
}

impl ResultFile {
    /// Opens or creates the journal, and changes nothing that is there.
    pub(crate) fn open(
        path: &Path,
        syntax: Syntax,
        packing: Option<Packing>,
        existing: Existing,
    ) -> Result<Self, Status> {
        let name = path.display().to_string();
        let failed = |error| cannot(format_args!("write {name}"), error);
        let (journal, packed) = match packing {
            None => (LockedFile::open(path).map_err(failed)?, None),
            Some(packing) => open_packed(path, packing, existing)?,
        };
        if let Existing::Refuse { can_resume } = existing {
            let found = match (journal.length().map_err(failed)? > 0, &packed) {
                (true, Some(_)) => Some(format!("an unfinished run left {name}{JOURNAL_ENDING}")),
                _ => path.metadata().is_ok_and(|file| file.len() > 0).then(|| format!("{name} exists")),
            };
            if let Some(found) = found {
                let resume = if can_resume { "--resume to finish its job, or " } else { "" };
                return Err(Status::invalid_argument(format!("{found}; add {resume}--overwrite to replace it")));
            }
        }
        Ok(Self { name, journal, syntax, packed, earlier: Earlier::default() })
    }

    /// The stamp of the first row, if there is one.
    pub(crate) fn first_stamp(&self) -> Result<Option<String>, Status> {
        let mut first = None;
        let stop_at_first = |Record { job, .. }: Record<'_>, _: &[u8]| {
            first = Some(job.to_owned());
            Err(io::ErrorKind::Other.into())
        };
        match self.earlier_rows().and_then(|rows| scan(rows, self.syntax, stop_at_first)) {
            _ if first.is_some() => Ok(first),
            Ok(remainder) => Ok(remainder.unended_job),
            Err(error) => Err(self.refusal(error)),
        }
    }

    /// The calls that have an OK row. Fails if the rows are of another job.
    pub(crate) fn read(
        &mut self,
        stamp: &Stamp,
        input: Option<&Source>,
        keys: Option<Keys>,
    ) -> Result<IndexSet, Status> {
        let earlier = self.earlier_rows().and_then(|rows| Earlier::read(rows, self.syntax, stamp, input, keys));
        self.earlier = earlier.map_err(|error| self.refusal(error))?;
        Ok(self.earlier.done.clone())
    }

    /// Without a schema only `--stream` tells the kind of the calls. Fails if the rows that stay are of the other kind.
    pub(crate) fn check_kind(&self, is_stream: bool) -> Result<(), Status> {
        let Earlier { has_streams, has_unary, .. } = self.earlier;
        if has_streams == has_unary || has_streams == is_stream {
            return Ok(());
        }
        let before = if has_streams { "with" } else { "without" };
        Err(self.refusal(format_args!("its rows were made {before} --stream, which must stay the same")))
    }

    /// Fails if the rows that stay were read otherwise than `stamp` says.
    pub(crate) fn check_readings(&self, stamp: &Stamp) -> Result<(), Status> {
        let checked = self.earlier.readings.iter().try_for_each(|earlier| stamp.check_readings(earlier));
        checked.map_err(|cause| self.refusal(cause))
    }

    pub(crate) fn placement_check(&self) -> Option<PlacementCheck<'_>> {
        self.earlier.placement.check()
    }

    pub(crate) fn refusal(&self, cause: impl Display) -> Status {
        cannot(format_args!("resume {}", self.name), cause)
    }

    /// The columns of the CSV rows that stay, which new rows must follow.
    pub(crate) fn columns(&self) -> Option<Vec<String>> {
        let header = self.earlier.header.as_slice();
        let mut reader = csv::ReaderBuilder::new().delimiter(self.syntax.separator()?).from_reader(header);
        let names = reader.headers().ok().filter(|names| !names.is_empty())?;
        Some(names.iter().map(str::to_owned).collect())
    }

    /// Drops everything but the rows that stay, and returns a handle that appends.
    pub(crate) fn begin(&mut self) -> Result<File, Status> {
        let earlier = std::mem::take(&mut self.earlier);
        let file = self.keep(&earlier).map_err(|error| cannot(format_args!("write {}", self.name), error))?;
        let name = &self.name;
        if !earlier.left_over.is_empty() {
            let results = counted(earlier.left_over.len() as u64, "OK result");
            terminal::warn(format_args!("{name} keeps {results} whose key is not in this input, after the others"));
        }
        if earlier.failed_and_gone > 0 {
            let results = counted(earlier.failed_and_gone, "failed result");
            terminal::warn(format_args!("{name} drops {results} whose key is not in this input"));
        }
        Ok(file)
    }

    fn keep(&mut self, earlier: &Earlier) -> io::Result<File> {
        self.journal.is_unused = false;
        remove_spare(&self.journal.path)?;
        let is_unpacked = self.packed.as_ref().is_some_and(|packed| packed.finished.is_some());
        if earlier.needs_rewriting || (is_unpacked && earlier.length > 0) {
            let rows = self.earlier_rows()?;
            let copy = replace(&self.journal.path, &self.journal.file, |out| earlier.copy(rows, self.syntax, out))?;
            self.journal.file = copy;
        } else {
            // This works even on a full disk.
            self.journal.file.set_len(earlier.length)?;
        }
        let length = self.journal.file.seek(SeekFrom::End(0))?;
        if let Some(packed) = &mut self.packed {
            packed.copied_length = (is_unpacked && length > 0 && !earlier.needs_rewriting).then_some(length);
            remove_spare(&packed.path)?;
            if let Ok(file) = packed.path.metadata() {
                self.journal.file.set_permissions(file.permissions())?;
            }
            if packed.is_overwritten {
                remove_if_present(&packed.path)?;
            }
        }
        self.journal.file.try_clone()
    }

    /// Puts the journal's rows in input order.
    pub(crate) fn sort(&mut self) -> io::Result<()> {
        let journal = &self.journal;
        let mut sorter = Sorter::new(|| journal.scratch());
        let add =
            |Record { index, offset, .. }: Record<'_>, bytes: &[u8]| sorter.add(index, offset, bytes.len() as u64);
        let header = scan(from_start(&journal.file)?, self.syntax, add)?.header;
        if sorter.is_sorted() {
            return Ok(());
        }
        self.journal.file = replace(&journal.path, &journal.file, |out| {
            out.write_all(&header)?;
            sorter.copy(&journal.file, out)
        })?;
        if let Some(packed) = &mut self.packed {
            packed.copied_length = None;
        }
        Ok(())
    }

    /// Makes the file of the journal, if the two are not the same.
    pub(crate) fn finish(&mut self, preview: &Preview) -> io::Result<()> {
        let (journal, Some(packed)) = (&self.journal, &self.packed) else { return Ok(()) };
        if packed.copied_length != Some(journal.length()?) {
            replace(&packed.path, &journal.file, |out| {
                packed.packing.pack(&journal.file, preview, packed.finished.as_ref(), out.get_ref())
            })?;
            // After a loss of power, one of the two must be there.
            sync_name(&packed.path)?;
        }
        fs::remove_file(&journal.path)
    }

    /// The text that earlier runs left, from its start.
    fn earlier_rows(&self) -> io::Result<Box<dyn BufRead + '_>> {
        Ok(match &self.packed {
            Some(Packed { finished: Some(finished), .. }) => finished.rows()?,
            _ => Box::new(from_start(&self.journal.file)?),
        })
    }
}

/// What a journal's name has after that of its packed file.
const JOURNAL_ENDING: &str = ".allcall-journal";

fn open_packed(given: &Path, packing: Packing, existing: Existing) -> Result<(LockedFile, Option<Packed>), Status> {
    let failed = |error| cannot(format_args!("write {}", given.display()), error);
    let path = if given.exists() { given.canonicalize().map_err(failed)? } else { given.to_owned() };
    let mut journal_path = path.clone().into_os_string();
    journal_path.push(JOURNAL_ENDING);
    let mut journal = LockedFile::open(journal_path.as_ref()).map_err(failed)?;
    journal.is_unused = true;
    // It is opened for writing only to refuse a file that the user has protected.
    let file = path.exists().then(|| File::options().read(true).write(true).open(&path)).transpose().map_err(failed)?;
    let is_resumed = existing == Existing::Resume && journal.length().map_err(failed)? == 0;
    let file = file.filter(|file| is_resumed && file.metadata().is_ok_and(|file| file.len() > 0));
    let finished = file.map(|file| packing.open(file, || journal.scratch())).transpose();
    let finished = finished.map_err(|error| cannot(format_args!("resume {}", given.display()), error))?;
    let is_overwritten = existing == Existing::Overwrite;
    Ok((journal, Some(Packed { path, packing, is_overwritten, finished, copied_length: None })))
}

pub(super) fn from_start(mut file: &File) -> io::Result<BufReader<&File>> {
    file.rewind()?;
    Ok(BufReader::with_capacity(64 << 10, file))
}
