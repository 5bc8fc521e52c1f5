//! `--failed`: the input rows that a run has left undone, as a file that can be mended and given back.
//!
//! The run only notes their positions. They are copied from the input when it has ended, so a pipe is recorded.

use super::args::CallArgs;
use crate::device::is_device;
use crate::exit::cannot;
use crate::input::paths::{is_written_as, real_path};
use crate::input::{Decoding, Recording, Source};
use crate::terminal::{self, counted};
use allcall::Status;
use allcall::rows::{FailedRows, Job, Reader, ResultRow, Run};
use allcall::tables::{Compression, FileFormat, Subset};
use std::cell::Cell;
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// The file of `--failed`, if that was given.
#[derive(Default)]
pub(super) struct FailedFile {
    path: Option<PathBuf>,
    /// From when the job has its reader.
    input: Option<(Origin, FailedRows)>,
}

enum Origin {
    Files(Box<Subset>),
    Pipe { name: String, decoding: Decoding, reader: Reader, recording: Recording },
}

impl FailedFile {
    /// Checks the path, and changes nothing.
    pub(super) fn open(args: &CallArgs, input: Option<&Source>) -> Result<Self, Status> {
        let Some(path) = args.output.failed.clone() else { return Ok(Self::default()) };
        let refuse = |cause: &str| Err(Status::invalid_argument(format!("--failed {}: {cause}", path.display())));
        match input.filter(|_| !args.input.row_files().is_empty()) {
            None => refuse("it takes rows of --requests or --calls, and there are none"),
            Some(_) if path == Path::new("-") => refuse("it takes a file"),
            Some(source) if source.is_at(&path) => refuse("it is the input, or in the input's folder"),
            Some(_) if is_written_as(&path, args.output.output.as_deref()) => refuse("it is the output"),
            Some(_) if path.is_dir() => refuse("it is a folder"),
            Some(_) if is_device(&path) || args.rollout.dry_run => Ok(Self { path: Some(path), input: None }),
            Some(_) => match spare_file(&real_path(&path)) {
                Ok(_) => Ok(Self { path: Some(path), input: None }),
                Err(error) => Err(cannot(format_args!("write {}", path.display()), error.kind())),
            },
        }
    }

    /// Makes sure that the rows of `source` can be written. The job must be ready to start.
    pub(super) fn follow(&mut self, source: &Source, reader: &Reader, job: &Job) -> Result<(), Status> {
        let Some(name) = self.path.as_ref().map(|path| path.display().to_string()) else { return Ok(()) };
        let origin = if source.is_file() {
            // An input that cannot be read is the run's to report.
            if let Some(Err(_)) = source.rows_again(reader).and_then(|mut rows| rows.next()) {
                return Ok(());
            }
            let subset = Subset::of(source.files(), reader);
            let subset =
                subset.map_err(|error| error.within(format_args!("--failed {name} cannot hold these rows")))?;
            let (format, named) = (subset.format(), FileFormat::of_name(&name).filter(|_| !source.decoding.is_given()));
            if let Some(named) = named.filter(|named| !named.is_like(format)) {
                let cause = format!("the rows keep the format of the input, which is {format} and not {named}");
                return Err(Status::invalid_argument(format!("--failed {name}: {cause}")));
            }
            Origin::Files(Box::new(subset))
        } else {
            let recording = Recording::new().map_err(|error| cannot("make a temporary file", error))?;
            Origin::Pipe {
                name: source.name.clone(),
                decoding: source.decoding.clone(),
                reader: reader.clone(),
                recording,
            }
        };
        self.input = Some((origin, job.failed_rows()));
        Ok(())
    }

    /// Records a pipe as it is read.
    pub(super) fn watch(&self, pipe: Box<dyn Read + Send>) -> Box<dyn Read + Send> {
        match &self.input {
            Some((Origin::Pipe { recording, .. }, _)) => Box::new(recording.watch(pipe)),
            _ => pipe,
        }
    }

    /// Removes the file of an earlier run, now that this one will make calls.
    pub(super) fn begin(&self) -> Result<(), Status> {
        let Some(path) = self.path.as_deref().filter(|path| path.is_file() && !is_device(path)) else { return Ok(()) };
        fs::remove_file(real_path(path)).map_err(|error| cannot(format_args!("replace {}", path.display()), error))
    }

    pub(super) fn note(&mut self, row: &ResultRow) {
        if let Some((_, failed)) = &mut self.input {
            failed.add(row);
        }
    }

    /// Writes the file, unless the work was done. `has_ended` says whether all the rows of `run` were taken.
    pub(super) fn finish(self, run: &Run, has_ended: bool) -> Result<(), Status> {
        let (Some(path), Some((origin, failed)), report) = (self.path, self.input, run.report()) else { return Ok(()) };
        let name = path.display().to_string();
        if !has_ended {
            terminal::warn(format_args!("{name} is not written, since the output broke off before the rows ended"));
            return Ok(());
        }
        if report.is_success() || (report.failed() == 0 && report.first_unread().is_none()) {
            return Ok(());
        }
        let subset = origin.into_subset().map_err(|error| error.within(format_args!("cannot write {name}")))?;
        let rows = Cell::new(0);
        let is_wanted = |position| {
            let is_failed = failed.contains(position, report);
            rows.set(rows.get() + u64::from(is_failed));
            is_failed
        };
        // Parquet and the others are compressed inside.
        let compression = Compression::of_name(&name).0.filter(|_| matches!(subset.format(), FileFormat::Text(_)));
        let gaps = write_whole(&path, |out| match compression {
            Some(compression) => compression.write(out, |out| subset.write(is_wanted, out)),
            None => subset.write(is_wanted, out),
        });
        for gap in gaps.map_err(|error| cannot(format_args!("write {name}"), error))? {
            terminal::warn(format_args!(
                "{name} has {}, and lacks those that cannot be read: {}",
                counted(rows.get(), "row"),
                gap.message()
            ));
        }
        Ok(())
    }
}

impl Origin {
    fn into_subset(self) -> Result<Subset, Status> {
        let (name, decoding, reader, recording) = match self {
            Self::Files(subset) => return Ok(*subset),
            Self::Pipe { name, decoding, reader, recording } => (name, decoding, reader, recording),
        };
        let replay = recording.stop();
        Subset::of(vec![Box::new(move || Ok(decoding.pipe(&name, replay.reader())))], &reader)
    }
}

/// A hidden file beside `path`. Only its owner can read it, since rows may hold tokens.
fn spare_file(path: &Path) -> io::Result<NamedTempFile> {
    NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))
}

/// Writes a file that is whole or not there.
fn write_whole<T>(path: &Path, write: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<T>) -> io::Result<T> {
    let fill = |file: &File| {
        let mut out = BufWriter::with_capacity(64 << 10, file);
        write(&mut out).and_then(|written| out.flush().map(|()| written))
    };
    if is_device(path) {
        return fill(&File::options().append(true).open(path)?);
    }
    let path = real_path(path);
    let spare = spare_file(&path)?;
    let written = fill(spare.as_file())?;
    spare.persist(path)?;
    Ok(written)
}
