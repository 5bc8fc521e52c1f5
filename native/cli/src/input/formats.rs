//! From a file or a pipe to its rows, in whichever format it has.

use super::args::Format;
use super::listing::Part;
use super::{ReadArgs, Rows};
use allcall::Status;
use allcall::rows::{InputFormat, Reader};
use allcall::tables::{FileFormat, Input};
use std::io::Read;
use std::sync::Once;

/// What the flags say of the format of each file.
#[derive(Clone, Default)]
pub(crate) struct Decoding {
    format: Option<FileFormat>,
    sheet: Option<String>,
}

impl Decoding {
    pub(super) fn new(args: &ReadArgs) -> Self {
        // A decoder's panic at a damaged file is reported as an error.
        static QUIET_HOOK: Once = Once::new();
        QUIET_HOOK.call_once(|| {
            let usual = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                if !allcall::tables::is_guarded() {
                    usual(panic);
                }
            }));
        });
        let format = args.input_format.map(|format| match format {
            Format::Json => FileFormat::Text(InputFormat::Json),
            Format::Csv => FileFormat::Text(InputFormat::Csv),
            Format::Tsv => FileFormat::Text(InputFormat::Tsv),
            Format::Parquet => FileFormat::Parquet,
            Format::Arrow => FileFormat::Arrow,
            Format::Xlsx => FileFormat::Xlsx,
        });
        Self { format, sheet: args.sheet.clone() }
    }

    /// Whether the extension of a file's name is that of a format.
    pub(super) fn knows(name: &str) -> bool {
        FileFormat::of_name(name).is_some()
    }

    /// Whether the names of files are not looked at.
    pub(crate) fn is_given(&self) -> bool {
        self.format.is_some()
    }

    pub(super) fn file_rows(&self, part: &Part, reader: &Reader) -> Result<Rows, Status> {
        self.file(part)?.rows(reader)
    }

    pub(super) fn pipe_rows(&self, name: &str, pipe: Box<dyn Read + Send>, reader: &Reader) -> Result<Rows, Status> {
        self.pipe(name, pipe).rows(reader)
    }

    pub(super) fn file(&self, part: &Part) -> Result<Input, Status> {
        Ok(self.with_flags(Input::file(&part.name, part.open()?), &part.name).partition(part.partition.clone()))
    }

    pub(crate) fn pipe(&self, name: &str, pipe: impl Read + Send + 'static) -> Input {
        self.with_flags(Input::pipe(name, pipe), name)
    }

    fn with_flags(&self, input: Input, name: &str) -> Input {
        input.format(self.format.or_else(|| FileFormat::of_name(name))).sheet(self.sheet.clone())
    }
}
