//! Writes a run's rows, and shows its progress and how it ended.

mod byte_files;
mod ending;
mod grouped;
mod indented;
mod printer;
mod progress;
mod sink;
mod summary;
mod table;

pub(crate) use byte_files::{ByteFiles, FilePattern};
pub(crate) use ending::Ending;
pub(crate) use grouped::Grouped;
pub(crate) use printer::{Formatter, Printer};
pub(crate) use progress::Progress;
pub(crate) use sink::{Sink, Target};
pub(crate) use summary::Summary;
pub(crate) use table::{Table, TableOptions};

use crate::advice;
use allcall::rows::WriteOptions;
use std::time::Duration;

/// The value of `--format`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    /// One JSON object on each line
    #[value(alias = "json", alias = "ndjson")]
    Jsonl,
    /// A column for each field of the response
    Csv,
    /// As csv, with tabs between the cells
    Tsv,
    /// Typed columns, written when the run ends
    Parquet,
    /// Aligned columns, for reading
    Table,
    /// Only the responses, one JSON value on each line; failures go to stderr
    Responses,
    /// The bytes of the selected field; in --output, {address} or {index} gives each call a file
    Bytes,
}

impl Format {
    /// Whether it is CSV or TSV.
    pub(crate) fn has_cells(self) -> bool {
        matches!(self, Self::Csv | Self::Tsv)
    }
}

/// The options for rows whose hints are worded with the command's flags.
pub(crate) fn write_options() -> WriteOptions {
    WriteOptions::new().wording(advice::explained)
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
