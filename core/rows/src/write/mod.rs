//! From result rows to text.

mod columns;
mod csv;
mod jsonl;

use crate::{Notes, Preview, ResultRow};
use allcall_batch::{Outcome, Status};
use std::borrow::Cow;
use std::time::Duration;

/// What the rows that are written hold.
#[derive(Clone, Debug)]
#[must_use]
pub struct WriteOptions {
    has_metadata: bool,
    has_formula_guard: bool,
    has_stamp: bool,
    wording: Option<fn(&Status) -> String>,
    notes: Notes,
}

impl WriteOptions {
    /// The defaults, which each method states.
    pub fn new() -> Self {
        Self { has_metadata: false, has_formula_guard: true, has_stamp: false, wording: None, notes: Notes::default() }
    }

    /// Whether rows have the server's `headers` and `trailers`, which the batch must
    /// [keep](allcall_batch::Options::keep_metadata). Defaults to false.
    pub fn metadata(self, metadata: bool) -> Self {
        Self { has_metadata: metadata, ..self }
    }

    /// Whether a CSV cell that a spreadsheet would run as a formula gets a leading `'`. Defaults to true.
    pub fn formula_guard(self, guard: bool) -> Self {
        Self { has_formula_guard: guard, ..self }
    }

    /// Gives the `message` of a failure that has a [hint](Status::hint). By default that is the status's message alone.
    pub fn wording(self, wording: fn(&Status) -> String) -> Self {
        Self { wording: Some(wording), ..self }
    }

    /// Where to warn of a value that has no column in a CSV's header, such as a job's [notes](crate::Job::notes).
    pub fn notes(self, notes: &Notes) -> Self {
        Self { notes: notes.clone(), ..self }
    }

    /// Whether a CSV has the column `job`, for [`Writer::write_stamped`].
    #[doc(hidden)]
    pub fn stamped(self, stamped: bool) -> Self {
        Self { has_stamp: stamped, ..self }
    }

    fn message<'a>(&self, outcome: &'a Outcome) -> Cow<'a, str> {
        match (&outcome.result, self.wording) {
            (Err(status), Some(wording)) if status.hint().is_some() => wording(status).into(),
            _ => outcome.message().into(),
        }
    }
}

impl Default for WriteOptions {
    fn default() -> Self {
        Self::new()
    }
}

/// Turns result rows into UTF-8 text.
#[derive(Debug)]
pub struct Writer {
    options: WriteOptions,
    /// `None` for JSON Lines.
    csv: Option<csv::Csv>,
}

impl Writer {
    /// One JSON object on each line.
    pub fn json_lines(options: WriteOptions) -> Self {
        Self { options, csv: None }
    }

    /// CSV with a column for each field of the responses that `preview` has seen. Write its [header](Self::header) first.
    pub fn csv(preview: &Preview, options: WriteOptions) -> Self {
        Self { csv: Some(csv::Csv::new(columns::names(preview, &options))), options }
    }

    /// CSV that goes on under an earlier header, with these `columns`.
    ///
    /// # Errors
    /// If the rows have a value for which that header has no column.
    pub fn csv_under(columns: Vec<String>, preview: &Preview, options: WriteOptions) -> Result<Self, Status> {
        columns::check_fit(&columns, preview, &options)?;
        Ok(Self { csv: Some(csv::Csv::new(columns)), options })
    }

    /// What stands before the first row: a CSV's header line, or else nothing.
    pub fn header(&self) -> &[u8] {
        self.csv.as_ref().map_or(&[], csv::Csv::header)
    }

    /// Appends one row, with its line end.
    pub fn write(&mut self, row: &ResultRow, out: &mut Vec<u8>) {
        self.write_stamped(row, None, out);
    }

    /// As [`write`](Self::write), with the field `job` that ties a row of the command's result files to its input.
    #[doc(hidden)]
    pub fn write_stamped(&mut self, row: &ResultRow, stamp: Option<&str>, out: &mut Vec<u8>) {
        match &mut self.csv {
            Some(csv) => csv.write(row, stamp, &self.options, out),
            None => jsonl::write(row, stamp, &self.options, out),
        }
    }
}

/// `time` in milliseconds, with three decimals, in three pieces for `push`.
fn milliseconds(time: Duration, mut push: impl FnMut(&str)) {
    push(itoa::Buffer::new().format(time.as_millis() as u64));
    push(".");
    // The leading 1 keeps the zeros after it.
    push(&itoa::Buffer::new().format(1000 + time.subsec_micros() % 1000)[1..]);
}
