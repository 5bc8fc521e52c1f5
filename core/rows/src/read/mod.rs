//! From the bytes of a file to rows.

#[cfg(feature = "arrow")]
pub(crate) mod arrow;
mod encoding;
#[cfg(feature = "jq")]
mod given;
mod json_call;
mod json_values;
mod merged_header;
pub(crate) mod names;
mod options;
mod row;
mod setup;
mod shared_file;
mod table;
mod text_copy;
mod text_messages;

pub use encoding::Encoding;
#[cfg(feature = "jq")]
pub use given::{Given, GivenRequest};
pub use json_call::add_metadata;
pub use merged_header::MergedHeader;
pub use options::{InputFormat, Layout, ReadOptions};
pub use row::Row;
pub(crate) use row::{Parts, Request};
pub(crate) use setup::Setup;
pub use shared_file::SharedFile;
#[cfg(feature = "arrow")]
pub use table::SheetCell;
pub use table::check_cells;
pub use text_copy::TextCopy;

use crate::Notes;
use allcall_batch::{Bytes, Status};
use json_values::JsonValues;
use std::io::Read;
use std::sync::Arc;
use table::Table;
use text_messages::TextMessages;

/// The most bytes in one row.
pub const LONGEST_ROW: usize = 256 << 20;

/// Splits bytes into rows. [`Job::reader`](crate::Job::reader) gives one that knows the type of the requests, by which
/// it tells a table's header from the titles above it.
#[derive(Clone, Debug)]
pub struct Reader(Arc<Setup>);

impl Reader {
    /// A reader that knows no schema.
    pub fn new(options: ReadOptions) -> Self {
        Self::of(Setup::new(options))
    }

    pub(crate) fn of(setup: Setup) -> Self {
        Self(Arc::new(setup))
    }

    /// Where it leaves its notes. For a job's reader, these are the job's.
    pub fn notes(&self) -> Notes {
        self.0.notes.clone()
    }

    /// The same reader with notes of its own, for reading an input a second time.
    #[must_use]
    pub fn with_own_notes(&self) -> Self {
        Self::of(Setup { notes: Notes::default(), ..Setup::clone(&self.0) })
    }

    /// The same reader for another file of the input, which messages call `name`.
    #[must_use]
    pub fn for_file(&self, name: &str, format: InputFormat) -> Self {
        let options = ReadOptions { name: name.to_owned(), format, ..self.0.options.clone() };
        Self::of(Setup { options, ..Setup::clone(&self.0) })
    }

    /// The format that it reads text in.
    pub fn format(&self) -> InputFormat {
        self.0.options.format
    }

    /// Leaves a warning about the input among its notes.
    #[doc(hidden)]
    pub fn warn(&self, message: String, hint: Option<allcall_batch::Hint>) {
        self.0.notes.warn(message, hint);
    }

    /// The rows of `bytes`, which are read as the rows are asked for.
    pub fn rows<R: Read>(&self, bytes: R) -> Rows<R> {
        Rows(self.split(encoding::decoded(bytes, self.0.options.encoding)))
    }

    /// A whole input as UTF-8, for [`utf8_rows`](Self::utf8_rows). `decode` gets the standard's name for any other encoding.
    ///
    /// This pair is for a host with decoders of its own, such as a browser, which then need not download ours.
    #[doc(hidden)]
    pub fn to_utf8<E>(&self, bytes: Bytes, decode: impl FnOnce(&str, &[u8]) -> Result<String, E>) -> Result<Bytes, E> {
        match encoding::sniffed(&bytes, self.0.options.encoding) {
            (Some(other), mark) => decode(other.name(), &bytes[mark..]).map(Bytes::from),
            (None, mark) => Ok(bytes.slice(mark..)),
        }
    }

    /// As [`rows`](Self::rows), for what [`to_utf8`](Self::to_utf8) gave.
    #[doc(hidden)]
    pub fn utf8_rows<R: Read>(&self, text: R) -> impl Iterator<Item = Result<Row, Status>> + use<R> {
        self.split(text)
    }

    fn split<R: Read>(&self, text: R) -> Utf8Rows<R> {
        let format = match self.0.options.format {
            InputFormat::Json => Format::Json(JsonValues::new(text)),
            InputFormat::Text => Format::Text(TextMessages::new(text)),
            InputFormat::Csv | InputFormat::Tsv => Format::Table(Table::new(text, self.0.clone())),
        };
        Utf8Rows { setup: self.0.clone(), format }
    }
}

/// The rows of one input. An error is the last item.
pub struct Rows<R>(Utf8Rows<encoding::Decoded<R>>);

impl<R: Read> Iterator for Rows<R> {
    type Item = Result<Row, Status>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.next()
    }
}

struct Utf8Rows<R> {
    setup: Arc<Setup>,
    format: Format<R>,
}

enum Format<R> {
    Json(JsonValues<R>),
    Text(TextMessages<R>),
    Table(Table<R>),
}

impl<R: Read> Iterator for Utf8Rows<R> {
    type Item = Result<Row, Status>;

    fn next(&mut self) -> Option<Self::Item> {
        let row = match &mut self.format {
            Format::Json(values) => values.next()?.map(|(line, json)| Row::of_json(&self.setup, line, json)),
            Format::Text(messages) => messages.next()?.map(|(line, json)| Row::of_json(&self.setup, line, json)),
            Format::Table(table) => return table.next(),
        };
        Some(row.map_err(|broken| self.setup.located(broken)))
    }
}

/// Why reading cannot go on.
#[derive(Debug)]
struct Broken {
    line: u64,
    cause: Status,
}

impl Broken {
    fn new(line: u64, cause: impl Into<String>) -> Self {
        Self { line, cause: Status::invalid_argument(cause) }
    }

    fn with_hint(self, hint: allcall_batch::Hint) -> Self {
        Self { cause: self.cause.with_hint(hint), ..self }
    }
}
