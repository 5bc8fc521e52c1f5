//! From result rows to text.

#[cfg(feature = "arrow")]
pub(crate) mod arrow;
mod columns;
mod csv;
mod groups;
mod jsonl;

pub(crate) use csv::write_cells;

use crate::{Notes, Preview, ResultRow, json};
use allcall_batch::{Outcome, Status};
use std::borrow::Cow;
use std::time::Duration;

/// The most rows without a response that wait for the one that settles a CSV's columns.
const MOST_WAITING: usize = 1000;

/// What the rows that are written hold.
#[derive(Clone, Debug)]
#[must_use]
pub struct WriteOptions {
    has_metadata: bool,
    has_formula_guard: bool,
    has_stamp: bool,
    has_input_lines: bool,
    separator: u8,
    clock_start: Option<Duration>,
    wording: Option<fn(&Status) -> String>,
    notes: Notes,
}

impl WriteOptions {
    /// The defaults, which each method states.
    pub fn new() -> Self {
        Self {
            has_metadata: false,
            has_formula_guard: true,
            has_stamp: false,
            has_input_lines: false,
            separator: b',',
            clock_start: None,
            wording: None,
            notes: Notes::default(),
        }
    }

    /// Whether rows have the server's `headers` and `trailers`, which the batch must
    /// [keep](allcall_batch::Options::keep_metadata). Defaults to false.
    pub fn metadata(self, metadata: bool) -> Self {
        Self { has_metadata: metadata, ..self }
    }

    /// Gives each row its `time` of arrival. `clock_start` is the time since 1970 at which the dispatcher's
    /// [clock](allcall_batch::Clock) read zero. Defaults to none.
    pub fn timestamps(self, clock_start: impl Into<Option<Duration>>) -> Self {
        Self { clock_start: clock_start.into(), ..self }
    }

    /// A row's `time`, if rows have one: RFC 3339 in UTC, with milliseconds.
    pub fn time_of(&self, row: &ResultRow) -> Option<String> {
        let time = self.clock_start?.saturating_add(row.time());
        let seconds = prost_types::Timestamp { seconds: time.as_secs().try_into().ok()?, nanos: 0 };
        Some(format!("{}.{:03}Z", seconds.to_string().trim_end_matches('Z'), time.subsec_millis()))
    }

    /// Whether a CSV cell that a spreadsheet would run as a formula gets a leading `'`. Defaults to true.
    pub fn formula_guard(self, guard: bool) -> Self {
        Self { has_formula_guard: guard, ..self }
    }

    /// Whether tabs stand between the cells of a CSV, which makes it TSV. Cells are quoted alike. Defaults to false.
    pub fn tabs(self, tabs: bool) -> Self {
        Self { separator: if tabs { b'\t' } else { b',' }, ..self }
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

    /// Whether each row has the `line` of its input row.
    #[doc(hidden)]
    pub fn input_lines(self, lines: bool) -> Self {
        Self { has_input_lines: lines, ..self }
    }

    fn line_of(&self, row: &ResultRow) -> Option<u64> {
        if self.has_input_lines { row.input_line() } else { None }
    }

    fn message<'a>(&self, outcome: &'a Outcome) -> Cow<'a, str> {
        outcome.result.as_ref().map_or_else(|status| self.worded(status), |_| "".into())
    }

    fn worded<'a>(&self, status: &'a Status) -> Cow<'a, str> {
        match self.wording.filter(|_| status.hint().is_some()) {
            Some(wording) => wording(status).into(),
            None => status.message().into(),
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
    form: Form,
}

#[derive(Debug)]
enum Form {
    JsonLines,
    Responses,
    Csv(csv::Csv),
    /// A CSV whose columns wait for the first response, with the rows before it and their stamps.
    UnsettledCsv(Box<Preview>, Vec<(ResultRow, Option<String>)>),
}

impl Writer {
    /// One JSON object on each line.
    pub fn json_lines(options: WriteOptions) -> Self {
        Self { options, form: Form::JsonLines }
    }

    /// Only the responses, one JSON value on each line. A call that failed gets no line.
    pub fn responses() -> Self {
        Self { options: WriteOptions::new(), form: Form::Responses }
    }

    /// CSV with a column for each field of the responses that `preview` has seen. Write its [header](Self::header) first.
    ///
    /// If the responses are selected, the first one settles the columns, and the header comes with its row.
    pub fn csv(preview: &Preview, options: WriteOptions) -> Self {
        let form = match preview.is_reshaped {
            true => Form::UnsettledCsv(Box::new(preview.clone()), Vec::new()),
            false => Form::Csv(csv::Csv::new(columns::names(preview, &options), &options)),
        };
        Self { form, options }
    }

    /// CSV that goes on under an earlier header, with these `columns`.
    ///
    /// # Errors
    /// If the rows have a value for which that header has no column.
    pub fn csv_under(columns: Vec<String>, preview: &Preview, options: WriteOptions) -> Result<Self, Status> {
        columns::check_fit(&columns, preview, &options)?;
        Ok(Self { form: Form::Csv(csv::Csv::new(columns, &options)), options })
    }

    /// What to write before the first row: a CSV's header line if that is settled, or else nothing.
    pub fn header(&self) -> &[u8] {
        if let Form::Csv(csv) = &self.form { csv.header() } else { &[] }
    }

    /// Appends one row, with its line end.
    pub fn write(&mut self, row: &ResultRow, out: &mut Vec<u8>) {
        self.write_stamped(row, None, out);
    }

    /// As [`write`](Self::write), with the field `job` that ties a row of the command's result files to its input.
    #[doc(hidden)]
    pub fn write_stamped(&mut self, row: &ResultRow, stamp: Option<&str>, out: &mut Vec<u8>) {
        match &mut self.form {
            Form::JsonLines => jsonl::write(row, stamp, &self.options, out),
            Form::Csv(csv) => csv.write(row, stamp, &self.options, out),
            Form::Responses => {
                if let Some(response) = row.response().filter(|_| crate::Only::Ok.takes(row)) {
                    out.extend(response.bytes().chain([b'\n']));
                }
            }
            Form::UnsettledCsv(preview, waiting) => {
                waiting.push((row.clone(), stamp.map(str::to_owned)));
                let response = row.response().filter(|_| !row.is_unselected());
                // The members that were foreseen include the fields that this response leaves out. But where the names
                // are data, as the keys of a map are, they were only those of an example.
                if let Some(members) = response.as_deref().and_then(json::members) {
                    let names = Vec::from_iter(members.into_iter().map(|(name, _)| name.into_owned()));
                    if !preview.members.as_ref().is_some_and(|known| names.iter().all(|name| known.contains(name))) {
                        preview.members = Some(names);
                    }
                }
                let is_settled = response.is_some() || (preview.members.is_some() && crate::Only::Ok.takes(row));
                if is_settled || waiting.len() >= MOST_WAITING {
                    self.finish(out);
                }
            }
        }
    }

    /// Appends what it has held back. Call it after the last row.
    pub fn finish(&mut self, out: &mut Vec<u8>) {
        let Form::UnsettledCsv(preview, waiting) = &self.form else { return };
        let mut csv = csv::Csv::new(columns::names(preview, &self.options), &self.options);
        out.extend_from_slice(csv.header());
        for (row, stamp) in waiting {
            csv.write(row, stamp.as_deref(), &self.options, out);
        }
        self.form = Form::Csv(csv);
    }
}

/// `time` in milliseconds, with three decimals, in three pieces for `push`.
fn milliseconds(time: Duration, mut push: impl FnMut(&str)) {
    push(itoa::Buffer::new().format(time.as_millis() as u64));
    push(".");
    // The leading 1 keeps the zeros after it.
    push(&itoa::Buffer::new().format(1000 + time.subsec_micros() % 1000)[1..]);
}
