//! Rows, and what is shown beside them.

mod csv;
mod jsonl;
mod progress;
mod sink;
mod summary;
mod table;

pub(crate) use self::csv::{Csv, CsvColumns};
pub(crate) use progress::Progress;
pub(crate) use sink::{Destination, Sink};
pub(crate) use summary::Summary;
pub(crate) use table::Table;

use allcall::{Metadata, Outcome};
use std::collections::BTreeMap;
use std::time::Duration;

/// The value of `--format`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    /// One JSON object on each line
    #[value(alias = "json", alias = "ndjson")]
    Jsonl,
    /// A column for each field of the response
    Csv,
    /// Aligned columns, for reading
    Table,
}

/// One row of output. Its `response`, `details` and `input` are JSON on one line.
pub(crate) struct Row<'a> {
    /// The call's position in the whole input.
    pub(crate) index: u64,
    pub(crate) address: &'a str,
    pub(crate) kind: Kind<'a>,
    pub(crate) response: Option<&'a str>,
    pub(crate) details: Option<&'a str>,
    pub(crate) input: Option<&'a str>,
    /// In a result file, the stamp of the job that wrote the row.
    pub(crate) job: Option<&'a str>,
}

/// What a row reports.
#[derive(Clone, Copy)]
pub(crate) enum Kind<'a> {
    /// One message of a server stream.
    Message { seq: u64 },
    /// The end of a call.
    Outcome { outcome: &'a Outcome, shows_metadata: bool },
}

/// Turns rows into text.
pub(crate) enum Formatter {
    Jsonl,
    Csv(Csv),
    Table(Table),
}

impl Formatter {
    /// Appends one row, with its line end.
    pub(crate) fn write(&mut self, row: &Row<'_>, out: &mut Vec<u8>) {
        match self {
            Self::Jsonl => jsonl::write(row, out),
            Self::Csv(csv) => csv.write(row, out),
            Self::Table(table) => table.write(row, out),
        }
    }
}

/// Headers as a JSON object. A name that repeats has its values joined by commas, as HTTP allows.
fn metadata_json(metadata: &Metadata) -> String {
    let mut joined = BTreeMap::<&str, String>::new();
    for (name, value) in metadata.iter() {
        joined.entry(name).and_modify(|values| values.extend([",", value])).or_insert_with(|| value.to_owned());
    }
    serde_json::to_string(&joined).expect("a map of strings is JSON")
}

/// A span of time in three digits or so, for people.
fn short_time(time: Duration) -> String {
    match time.as_secs_f64() {
        seconds @ ..0.01 => format!("{:.2} ms", seconds * 1e3),
        seconds @ ..0.1 => format!("{:.1} ms", seconds * 1e3),
        seconds @ ..1.0 => format!("{:.0} ms", seconds * 1e3),
        seconds @ ..100.0 => format!("{seconds:.2} s"),
        seconds => format!("{seconds:.0} s"),
    }
}
