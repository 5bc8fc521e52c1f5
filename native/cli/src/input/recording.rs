//! A copy of what has been read from a pipe, so that its rows can be read again after the run.

use allcall::rows::SharedFile;
use allcall_core::support::lock;
use std::fs::File;
use std::io::{self, Read, Write};
use std::sync::{Arc, Mutex};

/// Copies a pipe into a temporary file as it is read. It holds `None` once it has been stopped.
pub(crate) struct Recording(Arc<Mutex<Option<Recorded>>>);

struct Recorded {
    file: File,
    /// Whether the pipe has been read to its end.
    is_whole: bool,
}

/// What a [`Recording`] has copied.
pub(crate) struct Replay {
    file: SharedFile,
    end: End,
}

impl Recording {
    pub(crate) fn new() -> io::Result<Self> {
        let recorded = Recorded { file: tempfile::tempfile()?, is_whole: false };
        Ok(Self(Arc::new(Mutex::new(Some(recorded)))))
    }

    /// `pipe`, with all that is read from it recorded.
    pub(crate) fn watch(&self, pipe: Box<dyn Read + Send>) -> impl Read + Send + use<> {
        Watched { pipe, recorded: self.0.clone() }
    }

    /// Records no more, though the pipe's thread may go on reading.
    pub(crate) fn stop(self) -> Replay {
        let Recorded { file, is_whole } = lock(&self.0).take().expect("a recording is stopped only once");
        Replay { file: SharedFile::new(file), end: End { is_whole } }
    }
}

impl Replay {
    /// The bytes from their start.
    pub(crate) fn reader(&self) -> impl Read + Send + use<> {
        self.file.at(0).chain(self.end)
    }
}

struct Watched {
    pipe: Box<dyn Read + Send>,
    recorded: Arc<Mutex<Option<Recorded>>>,
}

impl Read for Watched {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.pipe.read(buffer)?;
        if let Some(recorded) = &mut *lock(&self.recorded) {
            let written = recorded.file.write_all(&buffer[..length]);
            written.map_err(|error| io::Error::other(format!("cannot copy it to a temporary file: {error}")))?;
            recorded.is_whole = length == 0 && !buffer.is_empty();
        }
        Ok(length)
    }
}

/// What follows a recording. If the pipe had more, that is an error, so that half a row is not taken for a whole one.
#[derive(Clone, Copy)]
struct End {
    is_whole: bool,
}

impl Read for End {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        if self.is_whole { Ok(0) } else { Err(io::Error::other("the run ended before the input did")) }
    }
}
