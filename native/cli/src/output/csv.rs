//! Rows as CSV, with a column for each field of the response.

use super::{Kind, Row, jsonl::push_milliseconds, metadata_json};
use crate::json;
use allcall::schema::MessageDescriptor;
use rustc_hash::{FxHashMap, FxHashSet};
use std::borrow::Cow;

/// Nested messages get columns of their own down to this depth, unless that makes too many.
const MAX_DEPTH: usize = 4;
const MAX_RESPONSE_COLUMNS: usize = 200;

/// What the rows of a run will hold. The header comes first, so this is settled before any call.
pub(crate) struct CsvColumns {
    /// The type of the responses, if it is known.
    pub(crate) response: Option<MessageDescriptor>,
    /// Whether later rows may call a method of another type.
    pub(crate) may_vary: bool,
    pub(crate) proto_names: bool,
    pub(crate) has_streams: bool,
    pub(crate) shows_metadata: bool,
    /// The columns for `--copy-input`.
    pub(crate) input: Vec<String>,
    pub(crate) has_job: bool,
}

impl CsvColumns {
    /// The header's names.
    pub(crate) fn names(self) -> Vec<String> {
        let some =
            |wanted: bool, names: &[&str]| Vec::from_iter(names.iter().filter(|_| wanted).map(|&name| name.to_owned()));
        let fields = self.response.as_ref().map_or_else(Vec::new, |message| self.response_columns(message));
        let has_extensions = self.response.as_ref().is_some_and(|message| message.extensions().len() > 0);
        let needs_whole = self.response.is_none() || self.may_vary || has_extensions;
        [
            some(true, &["index", "address", "method", "code", "status", "message"]),
            some(self.has_streams || self.may_vary, &["seq"]),
            some(needs_whole && fields != ["response"], &["response"]),
            fields,
            some(true, &["details", "attempts", "elapsed_ms", "sent"]),
            some(self.shows_metadata, &["headers", "trailers"]),
            self.input,
            some(self.has_job, &["job"]),
        ]
        .concat()
    }

    fn response_columns(&self, message: &MessageDescriptor) -> Vec<String> {
        let mut columns = self.flatten("response".into(), message, 1);
        for depth in 2..=MAX_DEPTH {
            match self.flatten("response".into(), message, depth) {
                deeper if deeper.len() <= MAX_RESPONSE_COLUMNS => columns = deeper,
                _ => break,
            }
        }
        columns
    }

    fn flatten(&self, name: String, message: &MessageDescriptor, depth: usize) -> Vec<String> {
        // The well-known types have JSON forms of their own.
        if depth == 0 || message.package_name() == "google.protobuf" || message.fields().len() == 0 {
            return vec![name];
        }
        let columns = message.fields().flat_map(|field| {
            let name = format!("{name}.{}", if self.proto_names { field.name() } else { field.json_name() });
            match field.kind().as_message() {
                Some(inner) if !field.is_list() && !field.is_map() && inner != message => {
                    self.flatten(name, inner, depth - 1)
                }
                _ => vec![name],
            }
        });
        columns.collect()
    }
}

/// Writes rows under a given header.
pub(crate) struct Csv {
    positions: FxHashMap<String, usize>,
    /// The objects whose members have columns, as `response` and `response.header`.
    parents: FxHashSet<String>,
    cells: Vec<String>,
}

impl Csv {
    /// A writer for these columns, and their header line.
    pub(crate) fn new(columns: Vec<String>) -> (Self, Vec<u8>) {
        let mut header = Vec::new();
        write_record(&columns, &mut header);
        let parents = columns.iter().flat_map(|name| name.match_indices('.').map(|(at, _)| name[..at].to_owned()));
        let (parents, cells) = (parents.collect(), vec![String::new(); columns.len()]);
        (Self { parents, cells, positions: columns.into_iter().zip(0..).collect() }, header)
    }

    pub(super) fn write(&mut self, row: &Row<'_>, out: &mut Vec<u8>) {
        self.cells.iter_mut().for_each(String::clear);
        self.set("index", itoa::Buffer::new().format(row.index));
        self.set("address", row.address);
        match row.kind {
            Kind::Message { seq } => {
                self.set("seq", itoa::Buffer::new().format(seq));
            }
            Kind::Outcome { outcome, shows_metadata } => {
                let mut elapsed = Vec::new();
                push_milliseconds(&mut elapsed, outcome.elapsed);
                self.set("method", outcome.method.as_str());
                self.set("code", itoa::Buffer::new().format(outcome.code() as u8));
                self.set("status", outcome.code().name());
                self.set("message", outcome.message());
                self.set("attempts", itoa::Buffer::new().format(outcome.attempts));
                self.set("elapsed_ms", &String::from_utf8_lossy(&elapsed));
                if !outcome.is_ok() {
                    self.set("sent", if outcome.sent { "true" } else { "false" });
                }
                if shows_metadata {
                    self.set("headers", &metadata_json(&outcome.headers));
                    self.set("trailers", &metadata_json(&outcome.trailers));
                }
            }
        }
        for (name, json) in [("response", row.response), ("details", row.details), ("input", row.input)] {
            if let Some(json) = json {
                self.place(name, json);
            }
        }
        self.set("job", row.job.unwrap_or_default());
        write_record(&self.cells, out);
    }

    /// Spreads a JSON value over its members' columns, or else puts it in its own. Says whether either worked.
    fn place(&mut self, name: &str, json: &str) -> bool {
        let members = self.parents.contains(name).then(|| json::members(json)).flatten();
        members
            .is_some_and(|members| members.iter().all(|(member, value)| self.place(&format!("{name}.{member}"), value)))
            || self.set(name, &json::string(json).unwrap_or(Cow::Borrowed(json)))
    }

    fn set(&mut self, column: &str, text: &str) -> bool {
        let Some(&position) = self.positions.get(column) else { return false };
        let cell = &mut self.cells[position];
        cell.clear();
        cell.extend([if is_formula(text) { "'" } else { "" }, text]);
        true
    }
}

/// Whether a spreadsheet would run `text`, by OWASP's rule on CSV injection. A negative number is not run.
fn is_formula(text: &str) -> bool {
    let is_negative_number =
        || text.starts_with('-') && text.ends_with(|c: char| c.is_ascii_digit()) && text.parse::<f64>().is_ok();
    (text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@'])) && !is_negative_number()
}

fn write_record(cells: &[String], out: &mut Vec<u8>) {
    let mut writer = ::csv::WriterBuilder::new().buffer_capacity(256).from_writer(out);
    writer.write_record(cells).expect("a record can be written to memory");
}

#[cfg(test)]
mod tests {
    use super::is_formula;

    #[test]
    fn only_negative_numbers_may_start_like_a_formula() {
        for text in ["=1+1", "+1", "-1+1", "@SUM(A1)", " =1", "\tx", "\n=1", "-inf", "-"] {
            assert!(is_formula(text), "{text:?}");
        }
        for text in ["-5", "-0.25", "-1e-7", "a=b", "007", ""] {
            assert!(!is_formula(text), "{text:?}");
        }
    }
}
