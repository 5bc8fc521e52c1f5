//! The forms of file that cannot be appended to row by row, and so are made of a journal when a run ends.

use super::file::from_start;
use allcall::Status;
use allcall::rows::{Preview, ResultTypes};
use allcall::schema::BytesAs;
use allcall::tables::{Compression, ParquetResults, write_parquet};
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::Path;

/// How a journal becomes its file.
#[derive(Clone, Copy)]
pub(crate) enum Packing {
    Compressed(Compression),
    /// From JSON Lines, whose `bytes` fields have this form.
    Parquet(BytesAs),
}

/// A file that an earlier run has packed.
pub(super) enum Finished {
    Compressed(File, Compression),
    /// Its rows as JSON Lines, since they are read more than once, and its types.
    Parquet(File, ResultTypes),
}

impl Packing {
    pub(crate) fn parquet(bytes: BytesAs) -> Result<Self, Status> {
        Ok(Self::Parquet(bytes))
    }

    /// The compression that the name asks for.
    pub(crate) fn compression_of(path: &Path) -> Result<Option<Self>, Status> {
        Ok(Compression::of_name(&path.to_string_lossy()).0.map(Self::Compressed))
    }

    /// Writes all of `journal` in this form to a pipe or a device.
    pub(crate) fn pour(self, journal: &File, preview: &Preview, out: &mut impl Write) -> io::Result<()> {
        let packed = tempfile::tempfile()?;
        self.pack(journal, preview, None, &packed)?;
        io::copy(&mut from_start(&packed)?, out)?;
        out.flush()
    }

    /// Writes all of `journal` in this form to an empty file. `earlier` is the file that it replaces.
    pub(super) fn pack(
        self,
        journal: &File,
        preview: &Preview,
        earlier: Option<&Finished>,
        out: &File,
    ) -> io::Result<()> {
        let mut rows = from_start(journal)?;
        match self {
            Self::Compressed(compression) => compression.write(out, |out| io::copy(&mut rows, out).map(drop)),
            Self::Parquet(_) => {
                let types = match earlier {
                    Some(Finished::Parquet(_, earlier)) => preview.result_types().or(earlier.clone()),
                    _ => preview.result_types(),
                };
                write_parquet(rows, &mut out.try_clone()?, &types).map_err(failure)
            }
        }
    }

    /// Opens a file of this form. `scratch` gives an empty temporary file.
    pub(super) fn open(self, file: File, scratch: impl FnOnce() -> io::Result<File>) -> io::Result<Finished> {
        match self {
            Self::Compressed(compression) => Ok(Finished::Compressed(file, compression)),
            Self::Parquet(bytes) => {
                let results = ParquetResults::open(file).map_err(failure)?;
                let (types, mut rows) = (results.types(), BufWriter::new(scratch()?));
                results.write_json_lines(bytes, &mut rows).map_err(failure)?;
                Ok(Finished::Parquet(rows.into_inner()?, types))
            }
        }
    }
}

impl Finished {
    /// The journal that it was made of.
    pub(super) fn rows(&self) -> io::Result<Box<dyn BufRead + '_>> {
        Ok(match self {
            Self::Compressed(file, compression) => {
                Box::new(BufReader::with_capacity(64 << 10, compression.reader(from_start(file)?)?))
            }
            Self::Parquet(rows, _) => Box::new(from_start(rows)?),
        })
    }
}

fn failure(error: Status) -> io::Error {
    io::Error::other(error.message().to_owned())
}
