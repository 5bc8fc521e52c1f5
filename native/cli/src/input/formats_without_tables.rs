//! From a file or a pipe to its rows, in a build that reads only text.

use super::args::Format;
use super::listing::Part;
use super::{ReadArgs, Rows};
use allcall::Status;
use allcall::rows::{InputFormat, Reader};
use std::io::Read;

/// What the flags say of the format of each file.
#[derive(Clone, Default)]
pub(crate) struct Decoding(Option<Format>);

impl Decoding {
    pub(super) fn new(args: &ReadArgs) -> Self {
        Self(args.input_format)
    }

    /// Whether the extension of a file's name is that of a format.
    pub(super) fn knows(name: &str) -> bool {
        name.ends_with(".json") || name.ends_with(".jsonl") || InputFormat::of_name(name) != InputFormat::Json
    }

    pub(super) fn file_rows(&self, part: &Part, reader: &Reader) -> Result<Rows, Status> {
        self.pipe_rows(&part.name, Box::new(part.open()?), reader)
    }

    pub(super) fn pipe_rows(&self, name: &str, pipe: Box<dyn Read + Send>, reader: &Reader) -> Result<Rows, Status> {
        let format = match self.0 {
            Some(Format::Json) => InputFormat::Json,
            Some(Format::Csv) => InputFormat::Csv,
            Some(Format::Tsv) => InputFormat::Tsv,
            Some(_) => return Err(Status::invalid_argument("this build of allcall reads only JSON, CSV and TSV")),
            None if Self::knows(name) => InputFormat::of_name(name),
            None => reader.format(),
        };
        Ok(Box::new(reader.for_file(name, format).rows(pipe)))
    }
}
