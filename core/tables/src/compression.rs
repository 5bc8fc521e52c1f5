//! gzip and zstd round a file of text.

use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use std::fmt;
use std::io::{self, Read, Write};

/// How a whole file is compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compression {
    /// `.gz`
    Gzip,
    /// `.zst`
    Zstd,
}

impl Compression {
    /// The compression that the extension of a file's name stands for, and the name without that extension.
    pub fn of_name(name: &str) -> (Option<Self>, &str) {
        let Some((rest, extension)) = name.rsplit_once('.') else { return (None, name) };
        match extension.to_ascii_lowercase().as_str() {
            "gz" | "gzip" => (Some(Self::Gzip), rest),
            "zst" | "zstd" => (Some(Self::Zstd), rest),
            _ => (None, name),
        }
    }

    /// Unpacks `packed`, which may be several members or frames in a row.
    pub fn reader<'a>(self, packed: impl Read + Send + 'a) -> io::Result<Box<dyn Read + Send + 'a>> {
        Ok(match self {
            Self::Gzip => Box::new(Unpacking { compression: self, decoder: MultiGzDecoder::new(packed) }),
            Self::Zstd => Box::new(Unpacking { compression: self, decoder: zstd::Decoder::new(packed)? }),
        })
    }

    /// Packs what `write` writes into `out`, as one member or frame.
    pub fn write<T>(
        self,
        out: impl Write + Send,
        write: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<T>,
    ) -> io::Result<T> {
        match self {
            Self::Gzip => {
                let mut encoder = GzEncoder::new(out, flate2::Compression::default());
                let written = write(&mut encoder)?;
                encoder.finish().map(|_| written)
            }
            Self::Zstd => {
                let mut encoder = zstd::Encoder::new(out, zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.include_checksum(true)?;
                let written = write(&mut encoder)?;
                encoder.finish().map(|_| written)
            }
        }
    }
}

impl fmt::Display for Compression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::Gzip { "gzip" } else { "zstd" })
    }
}

/// Says of a decoder's errors that they are about the compression.
struct Unpacking<R> {
    compression: Compression,
    decoder: R,
}

impl<R: Read> Read for Unpacking<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let compression = self.compression;
        self.decoder.read(buffer).map_err(|error| match error.kind() {
            io::ErrorKind::Interrupted => error,
            io::ErrorKind::UnexpectedEof => io::Error::other(format!("the {compression} data is cut short")),
            _ => io::Error::other(format!("the {compression} data cannot be unpacked: {error}")),
        })
    }
}
