//! Splits text into records of cells.
//!
//! The `csv` crate is not used, because it reads a quote that never closes as one long cell, which
//! loses rows without a word, and because the separator is only known once the header is found.

use std::collections::VecDeque;
use std::io::{self, BufRead};

/// The most bytes in one record.
const LONGEST: usize = 256 << 20;
/// The most cells in one record; a spreadsheet has 16,384 columns.
pub(super) const WIDEST: usize = 16_384;

/// Why reading cannot go on.
#[derive(Debug)]
pub(super) struct Broken {
    pub(super) line: u64,
    pub(super) cause: String,
}

/// A line with its end, which may be LF or CR. The LF of a CRLF is a line of its own, with the same number.
#[derive(Clone)]
pub(super) struct Line {
    pub(super) number: u64,
    pub(super) text: String,
}

pub(super) struct Lines<R> {
    bytes: R,
    /// Whether a decoder may have put U+FFFD for bytes that it did not know.
    is_decoded: bool,
    number: u64,
    after_cr: bool,
    ahead: VecDeque<Result<Line, Broken>>,
}

impl<R: BufRead> Lines<R> {
    pub(super) fn new(bytes: R, is_decoded: bool) -> Self {
        Self { bytes, is_decoded, number: 0, after_cr: false, ahead: VecDeque::new() }
    }

    pub(super) fn put_back(&mut self, line: Result<Line, Broken>) {
        self.ahead.push_front(line);
    }

    /// Never waits for more than the line itself, so that rows from a pipe go out at once.
    pub(super) fn next(&mut self) -> Result<Option<Line>, Broken> {
        if let Some(line) = self.ahead.pop_front() {
            return line.map(Some);
        }
        let broken = |line, cause: &str| Broken { line, cause: cause.to_owned() };
        let mut bytes = Vec::new();
        while !matches!(bytes.last(), Some(b'\n' | b'\r')) {
            let available = match self.bytes.fill_buf() {
                Ok([]) => break,
                Ok(available) => available,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => return Err(broken(self.number + 1, &error.to_string())),
            };
            let length =
                available.iter().position(|byte| matches!(byte, b'\n' | b'\r')).map_or(available.len(), |end| end + 1);
            bytes.extend_from_slice(&available[..length]);
            self.bytes.consume(length);
            if bytes.len() > LONGEST {
                return Err(broken(self.number + 1, "the line is longer than 256 MiB"));
            }
        }
        if bytes.is_empty() {
            return Ok(None);
        }
        self.number += u64::from(!(self.after_cr && bytes == b"\n"));
        self.after_cr = bytes.ends_with(b"\r");
        match String::from_utf8(bytes) {
            Ok(text) if self.is_decoded && text.contains('\u{fffd}') => {
                Err(broken(self.number, "the text is not in the --encoding given"))
            }
            Ok(text) => Ok(Some(Line { number: self.number, text })),
            Err(_) => {
                Err(broken(self.number, "the text is not UTF-8; name its encoding, as in --encoding windows-1252"))
            }
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub(super) separator: char,
    /// Whether a space follows each separator, as people type.
    pub(super) is_padded: bool,
}

pub(super) struct Record {
    pub(super) line: u64,
    pub(super) cells: Vec<String>,
    /// The position of a cell that has text after its closing quote.
    pub(super) misquoted: Option<usize>,
}

impl Dialect {
    /// Reads the record that starts with `first`. A quoted cell takes further lines from `more`.
    pub(super) fn record(
        self,
        first: Line,
        mut more: impl FnMut() -> Result<Option<Line>, Broken>,
    ) -> Result<Record, Broken> {
        let mut record = Record { line: first.number, cells: Vec::new(), misquoted: None };
        let broken = |cause: &str| Broken { line: first.number, cause: cause.to_owned() };
        let (mut text, mut at) = (first.text, 0);
        loop {
            if self.is_padded && at > 0 && text[at..].starts_with(' ') {
                at += 1;
            }
            let mut end = self.end_of_cell(&text, at);
            if text[at..].starts_with('"') {
                let length = text.len();
                let closing = closing_quote(&mut text, at + 1, &mut more)?;
                let closing = closing.ok_or_else(|| broken("a quote opens a cell here, and never closes"))?;
                let after = self.end_of_cell(&text, closing + 1);
                if text[closing + 1..after].trim().is_empty() {
                    record.cells.push(text[at + 1..closing].replace("\"\"", "\""));
                    end = after;
                } else if text.len() > length {
                    return Err(broken("a quote opens a cell here, and the next one is in the middle of a later line"));
                } else if self.separator == '\t' {
                    // Programs write TSV without any quoting.
                    record.cells.push(text[at..end].to_owned());
                } else {
                    record.misquoted.get_or_insert(record.cells.len());
                    record.cells.push(text[at..after].to_owned());
                    end = after;
                }
            } else {
                record.cells.push(text[at..end].to_owned());
            }
            if !text[end..].starts_with(self.separator) {
                return Ok(record);
            }
            if record.cells.len() > WIDEST {
                return Err(broken("the row has more than 16,384 cells"));
            }
            at = end + self.separator.len_utf8();
        }
    }

    fn end_of_cell(self, text: &str, from: usize) -> usize {
        text[from..].find([self.separator, '\n', '\r']).map_or(text.len(), |offset| from + offset)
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
                Some(line) if text.len() + line.text.len() <= LONGEST => {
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
    use super::*;
    use fastrand::Rng;

    fn read(text: &[u8], separator: char, chunk: usize) -> Result<Vec<Vec<String>>, Broken> {
        let mut lines = Lines::new(io::BufReader::with_capacity(chunk, text), false);
        let mut records = Vec::new();
        while let Some(first) = lines.next()? {
            records.push(Dialect { separator, is_padded: false }.record(first, || lines.next())?.cells);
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
            assert_eq!(read(&text, separator.into(), rng.usize(1..9)).unwrap(), table);

            text.remove(rng.usize(..text.len()));
            assert_eq!(read(&text, separator.into(), 1).ok(), read(&text, separator.into(), 64).ok());
        }
    }
}
