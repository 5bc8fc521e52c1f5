//! Where the rows come from: a file or a pipe.

use crate::exit::cannot;
use allcall::Status;
use same_file::Handle;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

/// An open input that has not been read.
pub(crate) struct Source {
    /// The path as it was given, or `stdin`.
    pub(crate) name: String,
    bytes: Bytes,
    is_stdin: bool,
}

enum Bytes {
    /// A regular file, with its path unless it came by stdin or is a copy of a pipe.
    File(File, Option<PathBuf>),
    Pipe(Box<dyn Read + Send>),
}

impl Source {
    /// Opens `path`, or stdin for `-`.
    pub(crate) fn open(path: &Path) -> Result<Self, Status> {
        if path == Path::new("-") {
            let bytes =
                redirected_file().map_or_else(|| Bytes::Pipe(Box::new(io::stdin())), |file| Bytes::File(file, None));
            return Ok(Self { name: "stdin".into(), bytes, is_stdin: true });
        }
        let name = path.display().to_string();
        let open = || -> io::Result<Bytes> {
            let file = File::open(path)?;
            match file.metadata()?.file_type() {
                kind if kind.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
                kind if kind.is_file() => Ok(Bytes::File(file, Some(path.to_owned()))),
                _ => Ok(Bytes::Pipe(Box::new(file))),
            }
        };
        Ok(Self { bytes: open().map_err(|error| cannot(format_args!("read {name}"), error))?, name, is_stdin: false })
    }

    /// Text from the command line, as a file of its own.
    pub(crate) fn of_text(name: &str, text: &str) -> Result<Self, Status> {
        let bytes = Bytes::Pipe(Box::new(io::Cursor::new(text.to_owned())));
        let mut source = Self { name: name.to_owned(), bytes, is_stdin: false };
        source.spool().map(|()| source)
    }

    pub(crate) fn is_stdin(&self) -> bool {
        self.is_stdin
    }

    /// Whether it surely ends, and can be read more than once.
    pub(crate) fn is_file(&self) -> bool {
        matches!(self.bytes, Bytes::File(..))
    }

    /// Whether it is the file at `path`, by any name or through stdin.
    pub(crate) fn is_at(&self, path: &Path) -> bool {
        let Bytes::File(file, _) = &self.bytes else { return false };
        let own = file.try_clone().and_then(Handle::from_file);
        own.is_ok_and(|own| Handle::from_path(path).is_ok_and(|other| own == other))
    }

    /// Copies a pipe, to its end, into a temporary file.
    pub(crate) fn spool(&mut self) -> Result<(), Status> {
        let Bytes::Pipe(pipe) = &mut self.bytes else { return Ok(()) };
        let copy = tempfile::tempfile().and_then(|mut file| {
            io::copy(pipe, &mut file)?;
            file.rewind().map(|()| file)
        });
        let copy = copy.map_err(|error| cannot(format_args!("copy {} to a temporary file", self.name), error))?;
        self.bytes = Bytes::File(copy, None);
        Ok(())
    }

    /// Lets `read` look at a file, and leaves the file unread. A pipe gives `None`.
    pub(crate) fn peek<T>(&self, read: impl FnOnce(&File) -> T) -> Result<Option<T>, Status> {
        let Bytes::File(file, _) = &self.bytes else { return Ok(None) };
        let found = read(file);
        self.rewind(file).map(|()| Some(found))
    }

    /// As [`peek`](Self::peek), for reading that takes a while. `read` must be done with the file when it returns.
    pub(crate) async fn read_through(&self, read: impl AsyncFnOnce(File)) -> Result<(), Status> {
        let Bytes::File(file, _) = &self.bytes else { return Ok(()) };
        read(file.try_clone().map_err(|error| self.unreadable(error))?).await;
        self.rewind(file)
    }

    /// Copies the first `limit` bytes of a file to `out`, and leaves the file unread. A pipe gives none.
    pub(crate) fn copy_start(&self, limit: u64, out: &mut impl io::Write) -> Result<(), Status> {
        self.peek(|file| io::copy(&mut file.take(limit), out))?
            .transpose()
            .map(drop)
            .map_err(|error| self.unreadable(error))
    }

    fn rewind(&self, mut file: &File) -> Result<(), Status> {
        file.rewind().map_err(|error| self.unreadable(error))
    }

    fn unreadable(&self, error: io::Error) -> Status {
        cannot(format_args!("read {}", self.name), error)
    }

    /// A second reader of the same file.
    pub(crate) fn reopen(&self) -> Option<File> {
        let Bytes::File(_, Some(path)) = &self.bytes else { return None };
        // Some systems share one position among all who open /dev/stdin or /dev/fd/N.
        if path.starts_with("/dev") { None } else { File::open(path).ok() }
    }

    /// The bytes.
    pub(crate) fn into_reader(self) -> Box<dyn Read + Send> {
        match self.bytes {
            Bytes::File(file, _) => Box::new(file),
            Bytes::Pipe(pipe) => pipe,
        }
    }
}

/// Stdin, if it is a regular file that nobody has read from.
fn redirected_file() -> Option<File> {
    let mut file = Handle::stdin().ok()?.as_file().try_clone().ok()?;
    (file.metadata().ok()?.is_file() && file.stream_position().ok()? == 0).then_some(file)
}
