//! Rows as CSV, under a given header.

use super::columns::parents;
use super::{WriteOptions, milliseconds};
use crate::result_row::Response;
use crate::{ResultRow, json};
use base64::{Engine, engine::general_purpose::STANDARD};
use rustc_hash::FxHashMap;
use std::borrow::Cow;

/// What a name stands for in the header.
#[derive(Clone, Copy, Debug, Default)]
struct Column {
    position: Option<usize>,
    /// Whether its members have columns, as for `response` beside `response.id`.
    has_members: bool,
}

#[derive(Debug)]
pub(super) struct Csv {
    header: Vec<u8>,
    columns: FxHashMap<String, Column>,
    /// The cells of the row at hand.
    cells: Vec<String>,
    /// The dotted name of the value at hand.
    name: String,
    /// The names and JSON of the row's values that have no column.
    leftovers: Vec<(String, String)>,
    has_warned: bool,
}

impl Csv {
    pub(super) fn new(names: Vec<String>, options: &WriteOptions) -> Self {
        let (mut header, mut columns) = (Vec::new(), FxHashMap::<String, Column>::default());
        write_record(&names, options.separator, false, &mut header);
        for (position, name) in names.iter().enumerate() {
            columns.entry(name.clone()).or_default().position = Some(position);
            for parent in parents(name).take(64) {
                columns.entry(parent.to_owned()).or_default().has_members = true;
            }
        }
        let cells = vec![String::new(); names.len()];
        Self { header, columns, cells, name: String::new(), leftovers: Vec::new(), has_warned: false }
    }

    pub(super) fn header(&self) -> &[u8] {
        &self.header
    }

    pub(super) fn write(&mut self, row: &ResultRow, stamp: Option<&str>, options: &WriteOptions, out: &mut Vec<u8>) {
        self.set("index", itoa::Buffer::new().format(row.index()));
        self.set("address", &row.address());
        if let Some(seq) = row.seq() {
            self.set("seq", itoa::Buffer::new().format(seq));
        }
        if let Some(outcome) = row.outcome() {
            self.set("method", outcome.method.as_str());
            self.set("code", itoa::Buffer::new().format(outcome.code() as u8));
            self.set("status", outcome.code().name());
            self.set("message", &options.message(outcome));
            self.set("attempts", itoa::Buffer::new().format(outcome.attempts));
            if let Some(cell) = self.cell("elapsed_ms") {
                milliseconds(outcome.elapsed, |piece| cell.push_str(piece));
            }
            if !outcome.is_ok() {
                self.set("sent", if outcome.sent { "true" } else { "false" });
            }
        }
        if let Some(time) = options.time_of(row) {
            self.set("time", &time);
        }
        if options.has_metadata
            && let Some([headers, trailers]) = row.metadata()
        {
            self.set("headers", &headers);
            self.set("trailers", &trailers);
        }
        match row.response_to_write() {
            // Its fields must not be taken for the selected members that have the same names.
            Some(Response::Json(json)) if row.is_unselected() => match self.cell("response") {
                Some(cell) => cell.push_str(json),
                None => self.leftovers.push(("response".to_owned(), json.to_owned())),
            },
            Some(Response::Json(json)) => self.place_whole("response", json),
            Some(Response::Raw(bytes)) => self.set("response", &STANDARD.encode(bytes)),
            None => {}
        }
        if let Some(line) = options.line_of(row) {
            self.set("line", itoa::Buffer::new().format(line));
        }
        if let Some(input) = row.input() {
            self.place_whole("input", input);
        }
        self.set("job", stamp.unwrap_or_default());
        self.set_details(row.details(), options);
        write_record(&self.cells, options.separator, options.has_formula_guard, out);
        for cell in &mut self.cells {
            // Each column would otherwise keep the memory of its largest cell.
            cell.clear();
            cell.shrink_to(1024);
        }
    }

    /// Values without a column, such as the fields that only a newer server has, are kept in `details`.
    fn set_details(&mut self, details: Option<&str>, options: &WriteOptions) {
        let mut leftovers = std::mem::take(&mut self.leftovers);
        let Some((name, _)) = leftovers.first() else { return self.set("details", details.unwrap_or_default()) };
        if !std::mem::replace(&mut self.has_warned, true) {
            let warning =
                format!("the CSV has no column for `{name}`, so such values are in the column `details`, as JSON");
            options.notes.warn(warning, None);
        }
        leftovers.extend(details.map(|details| ("details".to_owned(), details.to_owned())));
        self.set("details", &json::object(leftovers));
    }

    fn place_whole(&mut self, name: &str, json: &str) {
        name.clone_into(&mut self.name);
        self.place(json);
    }

    /// Spreads a JSON value over its members' columns. If some member has none, the value goes whole into its own.
    fn place(&mut self, json: &str) {
        let Column { position, has_members } = self.columns.get(&self.name).copied().unwrap_or_default();
        if has_members && let Some(members) = json::members(json) {
            let (length, leftovers_before) = (self.name.len(), self.leftovers.len());
            for (member, value) in members {
                self.name.extend([".", &member]);
                self.place(value);
                self.name.truncate(length);
                if position.is_some() && self.leftovers.len() > leftovers_before {
                    break;
                }
            }
            if position.is_none() || self.leftovers.len() == leftovers_before {
                return;
            }
            self.leftovers.truncate(leftovers_before);
        }
        match position {
            Some(_) if json == "null" => {}
            Some(position) => {
                json::string(json).unwrap_or(Cow::Borrowed(json)).as_ref().clone_into(&mut self.cells[position])
            }
            None => self.leftovers.push((self.name.clone(), json.to_owned())),
        }
    }

    fn cell(&mut self, name: &str) -> Option<&mut String> {
        Some(&mut self.cells[self.columns.get(name)?.position?])
    }

    fn set(&mut self, name: &str, text: &str) {
        if !text.is_empty()
            && let Some(cell) = self.cell(name)
        {
            cell.push_str(text);
        }
    }
}

/// Whether a spreadsheet would run `text`, by OWASP's rule on CSV injection. A negative number is not run.
fn is_formula(text: &str) -> bool {
    let is_negative_number =
        || text.starts_with('-') && text.ends_with(|c: char| c.is_ascii_digit()) && text.parse::<f64>().is_ok();
    (text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@'])) && !is_negative_number()
}

/// Appends one line, with its end.
pub(super) fn write_record(cells: &[String], separator: u8, has_formula_guard: bool, out: &mut Vec<u8>) {
    write_cells(cells, separator, has_formula_guard, out);
    out.push(b'\n');
}

/// Appends the cells of one line, quoted as RFC 4180 has it.
pub(crate) fn write_cells(cells: &[String], separator: u8, has_formula_guard: bool, out: &mut Vec<u8>) {
    for (position, cell) in cells.iter().enumerate() {
        if position > 0 {
            out.push(separator);
        }
        let guard: &[u8] = if has_formula_guard && is_formula(cell) { b"'" } else { b"" };
        // Folding, unlike searching, is vectorised.
        if !cell.bytes().fold(false, |found, byte| found | (byte == separator) | matches!(byte, b'"' | b'\r' | b'\n')) {
            out.extend_from_slice(guard);
            out.extend_from_slice(cell.as_bytes());
            continue;
        }
        out.push(b'"');
        out.extend_from_slice(guard);
        for piece in cell.split_inclusive('"') {
            out.extend_from_slice(piece.as_bytes());
            if piece.ends_with('"') {
                out.push(b'"');
            }
        }
        out.push(b'"');
    }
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
