//! Where the rows come from: a pipe, or one or more files.

use super::formats::Decoding;
use super::listing::{self, Part, unreadable};
use super::paths::{real_path, regular_file};
use super::{ReadArgs, Rows};
use crate::exit::cannot;
use allcall::Status;
use allcall::rows::{Reader, SharedFile};
use same_file::Handle;
use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::iter;
use std::path::{Path, PathBuf};

type Pipe = Box<dyn Read + Send>;

/// An open input that has not been read.
pub(crate) struct Source {
    /// The path as it was given, or `stdin`.
    pub(crate) name: String,
    bytes: Bytes,
    is_stdin: bool,
    /// The folders that were listed, without links in their paths.
    folders: Vec<PathBuf>,
    pub(crate) decoding: Decoding,
}

enum Bytes {
    /// At least one.
    Files(Vec<Part>),
    Pipe(Pipe),
}

impl Source {
    /// Opens the file at `path`, or stdin for `-`.
    pub(crate) fn open(path: &Path) -> Result<Self, Status> {
        let of_file = |name: &str, file| Bytes::Files(vec![Part::of_file(name.to_owned(), file)]);
        if path == Path::new("-") {
            let bytes =
                redirected_file().map_or_else(|| Bytes::Pipe(Box::new(io::stdin())), |file| of_file("stdin", file));
            return Ok(Self { is_stdin: true, ..Self::new("stdin".into(), bytes) });
        }
        let name = path.display().to_string();
        let open = || -> io::Result<Bytes> {
            let file = File::open(path)?;
            match file.metadata()?.file_type() {
                kind if kind.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
                kind if kind.is_file() => Ok(of_file(&name, file)),
                _ => Ok(Bytes::Pipe(Box::new(file))),
            }
        };
        let bytes = open().map_err(|error| unreadable(&name, error))?;
        Ok(Self::new(name, bytes))
    }

    /// Opens files of rows. Each of `paths` is a file, a folder or a pattern, and there must be at least one.
    pub(crate) fn of_rows(paths: &[PathBuf], args: &ReadArgs) -> Result<Self, Status> {
        let found = paths.iter().map(|path| listing::matches(path)).collect::<Result<Vec<_>, _>>()?.concat();
        let decoding = Decoding::new(args);
        if let [only] = found.as_slice()
            && !only.is_dir()
        {
            return Ok(Self { decoding, ..Self::open(only)? });
        }
        let (mut parts, mut folders, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        for path in found {
            let real = real_path(&path);
            if !seen.insert(real.clone()) {
                return Err(Status::invalid_argument(format!("{} is given twice", path.display())));
            }
            if path.is_dir() {
                parts.extend(listing::in_folder(&path)?);
                folders.push(real);
            } else if path.is_file() {
                parts.push(Part::at(path));
            } else {
                let mut pipe = Self::open(&path)?;
                pipe.spool()?;
                parts.extend_from_slice(pipe.parts());
            }
        }
        let others = if paths.len() > 1 { format!(" with {} more", paths.len() - 1) } else { String::new() };
        Ok(Self { folders, decoding, ..Self::new(format!("{}{others}", paths[0].display()), Bytes::Files(parts)) })
    }

    /// Text from the command line, as a file of its own.
    pub(crate) fn of_text(name: &str, text: &str) -> Result<Self, Status> {
        let mut source = Self::new(name.to_owned(), Bytes::Pipe(Box::new(io::Cursor::new(text.to_owned()))));
        source.spool().map(|()| source)
    }

    fn new(name: String, bytes: Bytes) -> Self {
        Self { name, bytes, is_stdin: false, folders: Vec::new(), decoding: Decoding::default() }
    }

    pub(crate) fn is_stdin(&self) -> bool {
        self.is_stdin
    }

    /// Whether it surely ends, and can be read more than once.
    pub(crate) fn is_file(&self) -> bool {
        matches!(self.bytes, Bytes::Files(_))
    }

    /// Whether the file at `path` is a part of it, by any name or through stdin, or would be one in a later run.
    pub(crate) fn is_at(&self, path: &Path) -> bool {
        let real = real_path(path);
        let would_be_listed = |folder: &PathBuf| {
            real.starts_with(folder) && !real.ancestors().take_while(|path| path != folder).any(listing::is_hidden)
        };
        self.folders.iter().any(would_be_listed)
            || regular_file(path).is_some_and(|file| self.parts().iter().any(|part| part.is(&file)))
    }

    /// Copies a pipe, to its end, into a temporary file.
    pub(crate) fn spool(&mut self) -> Result<(), Status> {
        let Bytes::Pipe(pipe) = &mut self.bytes else { return Ok(()) };
        let copy = tempfile::tempfile().and_then(|mut file| io::copy(pipe, &mut file).map(|_| file));
        let copy = copy.map_err(|error| cannot(format_args!("copy {} to a temporary file", self.name), error))?;
        self.bytes = Bytes::Files(vec![Part::of_file(self.name.clone(), copy)]);
        Ok(())
    }

    /// Lets `read` look at the first file. A pipe gives `None`.
    pub(crate) fn peek<T>(&self, read: impl FnOnce(SharedFile) -> T) -> Result<Option<T>, Status> {
        Ok(self.parts().first().map(Part::open).transpose()?.map(read))
    }

    /// Copies the first `limit` bytes of each file to `out`. A pipe gives none. If there are several files, what
    /// stands before each tells them apart.
    pub(crate) fn copy_start(&self, limit: u64, out: &mut impl io::Write) -> Result<(), Status> {
        for part in self.parts() {
            let file = part.open()?;
            let copy = || {
                if self.parts().len() > 1 || !part.partition.is_empty() {
                    writeln!(out, "{} {}", file.length()?, serde_json::json!(part.partition))?;
                }
                io::copy(&mut io::BufReader::with_capacity(64 << 10, file.take(limit)), out)
            };
            copy().map_err(|error| unreadable(&part.name, error))?;
        }
        Ok(())
    }

    /// The rows. A pipe's bytes go through `watch`.
    pub(crate) fn rows(self, reader: &Reader, watch: impl FnOnce(Pipe) -> Pipe) -> Rows {
        let (name, decoding, reader) = (self.name, self.decoding, reader.clone());
        match self.bytes {
            Bytes::Pipe(pipe) => {
                let pipe = watch(pipe);
                opened_lazily(move || decoding.pipe_rows(&name, pipe, &reader))
            }
            Bytes::Files(parts) => opened_lazily(move || {
                // A file that is not what it seems, or whose header does not fit, is refused before the first call.
                for part in &parts[1..] {
                    decoding.file_rows(part, &reader.with_own_notes())?.next().transpose()?;
                }
                Ok(rows_of_files(parts, decoding, reader))
            }),
        }
    }

    /// The rows of files, for a look before the run or beside it. They leave no notes. A pipe gives `None`.
    pub(crate) fn rows_again(&self, reader: &Reader) -> Option<Rows> {
        self.is_file().then(|| rows_of_files(self.parts().to_vec(), self.decoding.clone(), reader.with_own_notes()))
    }

    /// What opens each of its files.
    #[cfg(feature = "tables")]
    pub(crate) fn files(&self) -> Vec<allcall::tables::Open> {
        let open = |part: &Part| -> allcall::tables::Open {
            let (part, decoding) = (part.clone(), self.decoding.clone());
            Box::new(move || decoding.file(&part))
        };
        self.parts().iter().map(open).collect()
    }

    /// The bytes of a pipe, or of the first file.
    pub(crate) fn into_reader(self) -> Result<Pipe, Status> {
        match self.bytes {
            Bytes::Files(parts) => Ok(Box::new(parts[0].open()?)),
            Bytes::Pipe(pipe) => Ok(pipe),
        }
    }

    fn parts(&self) -> &[Part] {
        if let Bytes::Files(parts) = &self.bytes { parts } else { &[] }
    }
}

/// Rows that are not opened until the first is asked for, since that may wait for a pipe.
fn opened_lazily(open: impl FnOnce() -> Result<Rows, Status> + Send + 'static) -> Rows {
    Box::new(iter::once_with(open).flat_map(|rows| rows.unwrap_or_else(|error| Box::new(iter::once(Err(error))))))
}

fn rows_of_files(parts: Vec<Part>, decoding: Decoding, reader: Reader) -> Rows {
    let mut rows = parts.into_iter().flat_map(move |part| {
        let (decoding, reader) = (decoding.clone(), reader.clone());
        opened_lazily(move || decoding.file_rows(&part, &reader))
    });
    let mut has_failed = false;
    Box::new(iter::from_fn(
        move || if has_failed { None } else { rows.next().inspect(|row| has_failed = row.is_err()) },
    ))
}

/// Stdin, if it is a regular file that nobody has read from.
fn redirected_file() -> Option<File> {
    let mut file = Handle::stdin().ok()?.as_file().try_clone().ok()?;
    (file.metadata().ok()?.is_file() && file.stream_position().ok()? == 0).then_some(file)
}
