//! Records that line up with the header, but may not be the rows that the user means.

use super::columns::TableColumns;
use super::records::Record;
use super::totals::{Total, Totals};
use allcall_batch::{Hint, Status};

pub(super) enum Doubt {
    /// It is all but sure, so the row fails unsent.
    Refuse(Status),
    /// It could well be data, so the row is sent.
    Warn(Status),
}

#[derive(Default)]
pub(super) struct Doubts {
    totals: Totals,
}

impl Doubts {
    /// Judges the next record of a table.
    pub(super) fn about(&mut self, record: &Record, columns: &TableColumns) -> Option<Doubt> {
        if record.spans_lines
            && let Some(doubt) = stray_quote(record, columns)
        {
            return Some(doubt);
        }
        if columns.setup.options.reads_all_rows {
            return None;
        }
        let refuse = |cause| {
            let status = Status::invalid_argument(format!("the row {cause}; take it out of the file"));
            Some(Doubt::Refuse(status.with_hint(Hint::SendAllRows)))
        };
        let warn = |kind| {
            Some(Doubt::Warn(Status::invalid_argument(format!("the row looks like {kind}, but is sent as data"))))
        };
        if columns.width > 1 && repeats_header(record, columns) {
            return refuse("repeats the header");
        }
        if is_rule(record) {
            return warn("a rule of dashes");
        }
        if is_row_count(record) {
            return warn("a count of the rows");
        }
        match self.totals.add(record)? {
            Total::Exact => refuse("only totals the rows above it"),
            Total::Likely => warn("a total of the rows above it"),
        }
    }
}

/// A quoted cell of several lines may really be a stray quote on one row and an inch mark on a later one. That is
/// likely if the cell holds separators and, with the quotes read as text, most of the lines look like rows.
fn stray_quote(record: &Record, columns: &TableColumns) -> Option<Doubt> {
    let dialect = columns.header.dialect;
    let separator = char::from(dialect.separator);
    // In prose a space follows each comma.
    let starts_cell =
        |after: &str| separator == '\t' || dialect.is_padded || after.starts_with(|mark: char| !mark.is_whitespace());
    let has_cells = |text: &str| text.split(separator).skip(1).any(starts_cell);
    let lines = Vec::from_iter(record.source().split(['\n', '\r']).filter(|line| !line.is_empty()));
    let widths = columns.width..=columns.header.names.len();
    let is_whole = lines.iter().all(|line| widths.contains(&line.split(separator).count()));
    let is_likely = if columns.width == 1 {
        separator == '\t' && is_whole
    } else {
        record.cells().any(|cell| cell.contains(['\n', '\r']) && has_cells(cell))
            && 2 * lines.iter().filter(|line| has_cells(line)).count() > lines.len()
    };
    if lines.len() < 2 || !is_likely {
        return None;
    }
    let sign = if is_whole { "each line has the cells of a whole row" } else { "the lines look like rows" };
    let cause = format!("a quote joins {} lines into one row, though {sign}", lines.len());
    let status = Status::invalid_argument(cause).with_hint(Hint::QuotesAsText);
    // CSV has a standard, which says that this is one row. TSV is often written with no quoting at all.
    Some(if separator == '\t' && columns.width > 1 && is_whole { Doubt::Refuse(status) } else { Doubt::Warn(status) })
}

/// Files that are joined keep their headers, and their byte-order marks.
fn repeats_header(record: &Record, columns: &TableColumns) -> bool {
    columns
        .header
        .names
        .iter()
        .zip(record.cells())
        .all(|(name, cell)| name == cell.trim_start_matches('\u{feff}').trim())
}

/// What database shells and Markdown put under a header. A lone `-` is more likely a missing value.
fn is_rule(record: &Record) -> bool {
    let is_drawn = |cell: &str| cell.bytes().all(|byte| b"-=+:|_ ".contains(&byte));
    record.cells().all(is_drawn) && record.cells().any(|cell| cell.contains("--") || cell.contains("=="))
}

/// What database shells put at the end: `(2 rows)`, `(2 rows affected)`, `2 rows in set`, `2 rows selected.`
fn is_row_count(record: &Record) -> bool {
    let text = record.cell(0).trim();
    let Some((number, words)) = text.trim_start_matches('(').split_once(" row") else { return false };
    let ending = words.strip_prefix('s').or(words.strip_prefix("(s)")).unwrap_or(words);
    number.parse::<u64>().is_ok()
        && [")", " affected", " in set", " selected"].iter().any(|known| ending.starts_with(known))
        && record.cells().skip(1).all(|cell| cell.trim().is_empty())
}
