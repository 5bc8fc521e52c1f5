//! The forms of file that cannot be appended to row by row, and so are made of a journal when a run ends.

use super::file::from_start;
use allcall::Status;
use allcall::rows::Preview;
use flate2::{Compression, bufread::MultiGzDecoder, write::GzEncoder};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;

/// How a journal becomes its file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Packing {
    Gzip,
    #[cfg(feature = "tables")]
    Zstd,
}

impl Packing {
    pub(crate) fn parquet() -> Result<Self, Status> {
        Err(Status::invalid_argument("this build of allcall writes no Parquet"))
    }

    pub(crate) fn compression_of(path: &Path) -> Result<Option<Self>, Status> {
        Ok(match path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase().as_str() {
            "gz" => Some(Self::Gzip),
            #[cfg(feature = "tables")]
            "zst" => Some(Self::Zstd),
            _ => None,
        })
    }

    /// Writes all of `journal` in this form.
    pub(crate) fn pack(self, journal: &File, _preview: &Preview, out: &mut impl Write) -> io::Result<()> {
        let mut text = from_start(journal)?;
        match self {
            Self::Gzip => {
                let mut encoder = GzEncoder::new(out, Compression::default());
                io::copy(&mut text, &mut encoder)?;
                encoder.finish().map(drop)
            }
            #[cfg(feature = "tables")]
            Self::Zstd => {
                let mut encoder = zstd::Encoder::new(out, zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.include_checksum(true)?;
                io::copy(&mut text, &mut encoder)?;
                encoder.finish().map(drop)
            }
        }
    }

    /// The journal that `file` was made of.
    pub(super) fn unpacked(self, file: &File) -> io::Result<Box<dyn BufRead + '_>> {
        let packed = from_start(file)?;
        Ok(match self {
            Self::Gzip => Box::new(BufReader::with_capacity(64 << 10, MultiGzDecoder::new(packed))),
            #[cfg(feature = "tables")]
            Self::Zstd => Box::new(BufReader::with_capacity(64 << 10, zstd::Decoder::with_buffer(packed)?)),
        })
    }
}
