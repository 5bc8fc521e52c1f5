//! A file that several readers go through at once.

use allcall_batch::support::lock;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::{Arc, Mutex};

trait Source: Read + Seek + Send {}
impl<T: Read + Seek + Send> Source for T {}

/// A reader of an open file. Each clone has a position of its own.
#[doc(hidden)]
#[derive(Clone)]
pub struct SharedFile {
    file: Arc<Mutex<Box<dyn Source>>>,
    position: u64,
}

impl SharedFile {
    /// A reader at the start of `file`.
    pub fn new(file: impl Read + Seek + Send + 'static) -> Self {
        Self { file: Arc::new(Mutex::new(Box::new(file))), position: 0 }
    }

    /// Another reader, at `position`.
    pub fn at(&self, position: u64) -> Self {
        Self { file: self.file.clone(), position }
    }

    /// The size of the file.
    pub fn length(&self) -> io::Result<u64> {
        lock(&self.file).seek(SeekFrom::End(0))
    }
}

impl Read for SharedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = lock(&self.file);
        file.seek(SeekFrom::Start(self.position))?;
        let length = file.read(buffer)?;
        self.position += length as u64;
        Ok(length)
    }
}

impl Seek for SharedFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(offset) => self.length()?.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
        };
        self.position = position.ok_or_else(|| io::Error::other("the file is shorter than it says"))?;
        Ok(self.position)
    }
}
