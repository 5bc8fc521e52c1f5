//! Splits lines into records of cells.
//!
//! The `csv` crate is not used, because it reads a quote that never closes as one long cell, which
//! loses rows without a word, and because the separator is only known once the header is found.

use super::lines::{Line, SheetType};
use crate::read::{Broken, LONGEST_ROW};
use allcall_batch::Hint;
use std::ops::Range;

/// The most cells in one record; a spreadsheet has 16,384 columns.
pub(super) const WIDEST: usize = 16_384;

/// How the cells of a table are set apart.
#[derive(Clone, Copy)]
pub(super) struct Dialect {
    /// An ASCII character.
    pub(super) separator: u8,
    /// Whether a space follows each separator, as people type.
    pub(super) is_padded: bool,
    pub(super) has_quotes: bool,
}

#[derive(Default)]
pub(super) struct Record {
    /// The line that it starts on.
    pub(super) line: u64,
    /// Its lines as they were read, and after them a copy of each cell that had doubled quotes, with those undone.
    text: String,
    /// The length of its lines in `text`.
    source_length: usize,
    cells: Vec<Range<usize>>,
    /// The position of a cell that has text after its closing quote.
    pub(super) misquoted: Option<usize>,
    /// Whether a quoted cell goes on past the first line.
    pub(super) spans_lines: bool,
    /// For a row of a sheet, the type of each cell.
    #[cfg_attr(not(feature = "arrow"), allow(dead_code))]
    pub(super) types: Vec<SheetType>,
}

impl Record {
    pub(super) fn cells(&self) -> impl ExactSizeIterator<Item = &str> + Clone {
        self.cells.iter().map(|range| &self.text[range.clone()])
    }

    /// A cell that the record lacks is empty.
    pub(super) fn cell(&self, position: usize) -> &str {
        self.cells.get(position).map_or("", |range| &self.text[range.clone()])
    }

    pub(super) fn width(&self) -> usize {
        self.cells.len()
    }

    /// Its lines as they were read.
    pub(super) fn source(&self) -> &str {
        &self.text[..self.source_length]
    }

    pub(super) fn is_blank(&self) -> bool {
        self.cells().all(|cell| cell.trim().is_empty())
    }

    /// Adds empty cells until it has `width`.
    pub(super) fn pad(&mut self, width: usize) {
        self.cells.resize(self.cells.len().max(width), 0..0);
    }

    #[cfg(feature = "arrow")]
    pub(super) fn set_cell(&mut self, position: usize, text: &str) {
        self.pad(position + 1);
        self.cells[position] = self.text.len()..self.text.len() + text.len();
        self.text.push_str(text);
    }

    pub(super) fn clear_cell(&mut self, position: usize) {
        self.cells[position] = 0..0;
    }

    pub(super) fn size(&self) -> usize {
        self.text.len() + self.cells.len() * size_of::<Range<usize>>()
    }
}

impl Dialect {
    /// Reads the record that starts with `first`. A quoted cell takes further lines from `more`.
    pub(super) fn record(
        self,
        first: Line,
        mut more: impl FnMut() -> Result<Option<Line>, Broken>,
    ) -> Result<Record, Broken> {
        let Line { number: line, mut text, types, .. } = first;
        let bad_quote = |cause| Broken::new(line, cause).with_hint(Hint::QuotesAsText);
        let mut cells =
            Vec::with_capacity(memchr::memchr_iter(self.separator, text.as_bytes()).take(WIDEST).count() + 1);
        let (mut with_doubled_quotes, mut misquoted) = (Vec::new(), None);
        let (first_length, mut at) = (text.len(), 0);
        loop {
            if self.is_padded && at > 0 && text[at..].starts_with(' ') {
                at += 1;
            }
            let mut end = self.end_of_cell(&text, at);
            let mut cell = at..end;
            if self.has_quotes && text[at..].starts_with('"') {
                let length = text.len();
                let closing = closing_quote(&mut text, at + 1, &mut more)?;
                let closing = closing.ok_or_else(|| bad_quote("a quote opens a cell here, and never closes"))?;
                let after = self.end_of_cell(&text, closing + 1);
                if text[closing + 1..after].trim().is_empty() {
                    (cell, end) = (at + 1..closing, after);
                    if text[cell.clone()].contains('"') {
                        with_doubled_quotes.push(cells.len());
                    }
                } else if text.len() > length {
                    return Err(bad_quote(
                        "a quote opens a cell here, and the next one is in the middle of a later line",
                    ));
                } else if self.separator != b'\t' {
                    // Programs write TSV without any quoting, so there the cell stays as it is.
                    misquoted.get_or_insert(cells.len());
                    (cell, end) = (at..after, after);
                }
            }
            cells.push(cell);
            if text.as_bytes().get(end) != Some(&self.separator) {
                break;
            }
            if cells.len() > WIDEST {
                return Err(Broken::new(line, "the row has more than 16,384 cells"));
            }
            at = end + 1;
        }
        let source_length = text.len();
        for position in with_doubled_quotes {
            let plain = text[cells[position].clone()].replace("\"\"", "\"");
            cells[position] = text.len()..text.len() + plain.len();
            text.push_str(&plain);
        }
        Ok(Record { line, text, source_length, cells, misquoted, spans_lines: source_length > first_length, types })
    }

    fn end_of_cell(self, text: &str, from: usize) -> usize {
        let rest = &text.as_bytes()[from..];
        from + memchr::memchr3(self.separator, b'\n', b'\r', rest).unwrap_or(rest.len())
    }
}

/// The position of the first quote from `at` that is not doubled, with as many more lines as that takes.
fn closing_quote(
    text: &mut String,
    mut at: usize,
    more: &mut impl FnMut() -> Result<Option<Line>, Broken>,
) -> Result<Option<usize>, Broken> {
    loop {
        match text[at..].find('"').map(|offset| at + offset) {
            Some(quote) if text[quote + 1..].starts_with('"') => at = quote + 2,
            Some(quote) => return Ok(Some(quote)),
            None => match more()? {
                Some(line) if text.len() + line.text.len() <= LONGEST_ROW => {
                    at = text.len();
                    text.push_str(&line.text);
                }
                _ => return Ok(None),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::lines::Lines;
    use super::*;
    use fastrand::Rng;

    fn read(text: &[u8], separator: u8, chunk: usize) -> Result<Vec<Vec<String>>, Broken> {
        let mut lines = Lines::new(std::io::BufReader::with_capacity(chunk, text), false);
        let mut records = Vec::new();
        while let Some(first) = lines.next()? {
            let record = Dialect { separator, is_padded: false, has_quotes: true }.record(first, || lines.next())?;
            records.push(Vec::from_iter(record.cells().map(str::to_owned)));
        }
        records.retain(|cells| cells != &[""]);
        Ok(records)
    }

    #[test]
    fn what_the_csv_crate_writes_reads_back_and_damage_never_panics() {
        let mut rng = Rng::with_seed(1);
        for _ in 0..2000 {
            let separator = rng.choice([b',', b';', b'\t']).unwrap();
            let mut cell = || {
                (0..rng.usize(..5))
                    .map(|_| rng.choice(['a', 'é', '"', ',', ';', '\t', '\r', '\n', ' ']).unwrap())
                    .collect()
            };
            let table: Vec<Vec<String>> = (0..3).map(|_| vec![cell(), cell()]).collect();
            let mut writer = csv::WriterBuilder::new()
                .delimiter(separator)
                .terminator(csv::Terminator::CRLF)
                .from_writer(Vec::new());
            table.iter().for_each(|cells| writer.write_record(cells).unwrap());
            let mut text = writer.into_inner().unwrap();
            assert_eq!(read(&text, separator, rng.usize(1..9)).unwrap(), table);

            text.remove(rng.usize(..text.len()));
            assert_eq!(read(&text, separator, 1).ok(), read(&text, separator, 64).ok());
        }
    }
}
