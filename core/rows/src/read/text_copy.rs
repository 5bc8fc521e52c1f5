//! Writes some of an input's rows again, as that input had them.

use super::encoding::{self, Encoding};
use super::json_values::JsonValues;
use super::text_messages::TextMessages;
use super::{InputFormat, MergedHeader, Reader, Row};
use crate::json;
use crate::write::write_cells;
use allcall_batch::Status;
use std::io::{self, BufRead, BufReader, Read, Write};

/// How much of an input is looked at for its line ends.
const SAMPLE_BYTES: u64 = 64 << 10;

/// Gives an input from its start, each time that it is called.
type Open<'a> = &'a dyn Fn() -> io::Result<Box<dyn Read + Send>>;

/// A file of rows from one or more inputs of one text format. It has the encoding, the line ends, the separator and
/// the brackets of the first.
#[doc(hidden)]
pub struct TextCopy<W> {
    out: W,
    header: MergedHeader,
    /// Known once the first input has been looked at.
    style: Option<Style>,
    /// That of a table, once its header is written.
    separator: Option<u8>,
    rows: u64,
}

#[derive(Clone, Copy)]
struct Style {
    /// `None` is UTF-8.
    encoding: Option<Encoding>,
    line_end: &'static str,
    is_array: bool,
}

/// Where the rows of an input ended in an error.
struct Break {
    error: Status,
    /// How many lines stand before the broken row, if the text from there on can follow the rows that were written.
    good_lines: Option<u64>,
}

impl<W: Write> TextCopy<W> {
    /// `header` has the columns of all the inputs, if they are tables.
    pub fn new(out: W, header: MergedHeader) -> Self {
        Self { out, header, style: None, separator: None, rows: 0 }
    }

    /// Adds each row for which `is_wanted` says so. It is asked once for each.
    ///
    /// What follows a broken row cannot be split into rows, so it is added as it stands. Where that cannot be done,
    /// the inner error says where the rows end.
    pub fn add(
        &mut self,
        reader: &Reader,
        open: Open<'_>,
        is_wanted: &mut dyn FnMut() -> bool,
    ) -> io::Result<Result<(), Status>> {
        let text = || open().map(|bytes| encoding::decoded(bytes, reader.0.options.encoding));
        if self.style.is_none() {
            self.start(reader, open)?;
        }
        let format = reader.0.options.format;
        let broken = match format {
            InputFormat::Json => self.add_json(reader, text()?, is_wanted)?,
            InputFormat::Text => self.add_messages(reader, text()?, is_wanted)?,
            InputFormat::Csv | InputFormat::Tsv => self.add_table(reader.rows(open()?), is_wanted)?,
        };
        let Some(Break { error, good_lines }) = broken else { return Ok(Ok(())) };
        let Some(good_lines) =
            good_lines.filter(|_| text().and_then(|mut all| io::copy(&mut all, &mut io::sink())).is_ok())
        else {
            return Ok(Err(error));
        };
        let mut rest = BufReader::new(text()?);
        skip_lines(&mut rest, good_lines, format != InputFormat::Json)?;
        self.add_rest(rest).map(Ok)
    }

    /// Ends the file.
    pub fn finish(mut self) -> io::Result<W> {
        if let Some(Style { is_array: true, line_end, .. }) = self.style {
            self.write(&[if self.rows == 0 { "[" } else { line_end }, "]", line_end])?;
        }
        Ok(self.out)
    }

    fn start(&mut self, reader: &Reader, open: Open<'_>) -> io::Result<()> {
        let (mut bytes, mut text, options) = (Vec::new(), Vec::new(), &reader.0.options);
        // An input that breaks off is reported when its rows are read.
        let _ = open()?.take(SAMPLE_BYTES).read_to_end(&mut bytes);
        encoding::decoded(&bytes[..], options.encoding).read_to_end(&mut text)?;
        let (encoding, mark) = encoding::sniffed(&bytes, options.encoding);
        let first_line = text.split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
        let line_end = if first_line.ends_with(b"\r\n") { "\r\n" } else { "\n" };
        let is_array = options.format == InputFormat::Json && text.trim_ascii_start().starts_with(b"[");
        self.style = Some(Style { encoding, line_end, is_array });
        self.out.write_all(&bytes[..mark])
    }

    fn style(&self) -> Style {
        self.style.expect("the first input has been looked at")
    }

    fn add_json(
        &mut self,
        reader: &Reader,
        text: impl Read,
        is_wanted: &mut dyn FnMut() -> bool,
    ) -> io::Result<Option<Break>> {
        let (Style { line_end, is_array, .. }, mut good_lines) = (self.style(), 0);
        for value in JsonValues::new(text) {
            let (line, json) = match value {
                Ok(value) => value,
                Err(broken) => {
                    let good_lines = (!is_array && broken.line > good_lines).then_some(good_lines);
                    return Ok(Some(Break { error: reader.0.located(broken), good_lines }));
                }
            };
            good_lines = line + json.matches('\n').count() as u64;
            if is_wanted() {
                match is_array {
                    true => self.write(&[if self.rows == 0 { "[" } else { "," }, line_end, &json])?,
                    false => self.write(&[&json, line_end])?,
                }
                self.rows += 1;
            }
        }
        Ok(None)
    }

    fn add_messages(
        &mut self,
        reader: &Reader,
        text: impl Read,
        is_wanted: &mut dyn FnMut() -> bool,
    ) -> io::Result<Option<Break>> {
        for message in TextMessages::new(text) {
            match message {
                Ok((_, json)) if is_wanted() => {
                    self.write(&[
                        if self.rows == 0 { "" } else { "\u{1e}" },
                        &json::string(&json).unwrap_or_default(),
                    ])?;
                    self.rows += 1;
                }
                Ok(_) => {}
                Err(broken) => return Ok(Some(Break { error: reader.0.located(broken), good_lines: None })),
            }
        }
        Ok(None)
    }

    fn add_table(
        &mut self,
        rows: impl Iterator<Item = Result<Row, Status>>,
        is_wanted: &mut dyn FnMut() -> bool,
    ) -> io::Result<Option<Break>> {
        let line_end = self.style().line_end;
        // Where this input's cells go, unless its lines fit under the header as they are.
        let (mut places, mut good_lines, mut is_first) = (None, None, true);
        for row in rows {
            let row = match row {
                Ok(row) => row,
                Err(error) => return Ok(Some(Break { error, good_lines })),
            };
            let Some(cells) = row.cells() else { continue };
            if std::mem::take(&mut is_first) {
                let (names, own_separator) = (cells.header_names(), cells.separator());
                let separator = self.separator.unwrap_or(own_separator);
                let is_same = names == self.header.names() && own_separator == separator;
                places = (!is_same).then(|| self.header.places(names));
                if self.separator.replace(separator).is_none() {
                    let header =
                        if is_same { cells.header_source().to_owned() } else { joined(self.header.names(), separator) };
                    self.write(&[&header, line_end])?;
                }
            }
            let source = cells.source();
            if places.is_none() {
                let inner_ends = source.matches(['\n', '\r']).count() - source.matches("\r\n").count();
                good_lines = row.line().map(|line| line + inner_ends as u64);
            }
            if is_wanted() {
                match (&places, self.separator) {
                    (Some(places), Some(separator)) => {
                        let placed = self.header.arrange(places, cells.source_cells());
                        self.write(&[&joined(&placed, separator), line_end])?;
                    }
                    _ => self.write(&[source, line_end])?,
                }
            }
        }
        Ok(None)
    }

    fn add_rest(&mut self, mut rest: impl BufRead) -> io::Result<()> {
        let mut line = Vec::new();
        while rest.read_until(b'\n', &mut line)? > 0 {
            if !line.ends_with(b"\n") {
                line.extend(self.style().line_end.bytes());
            }
            match self.style().encoding {
                // Bytes that are not UTF-8 may be what broke the row.
                None => self.out.write_all(&line)?,
                Some(_) => self.write(&[&String::from_utf8_lossy(&line).replace('\u{fffd}', "?")])?,
            }
            line.clear();
        }
        Ok(())
    }

    fn write(&mut self, parts: &[&str]) -> io::Result<()> {
        for part in parts {
            match self.style().encoding {
                None => self.out.write_all(part.as_bytes())?,
                Some(encoding) => self.out.write_all(&encoding.encode(part)?)?,
            }
        }
        Ok(())
    }
}

/// A line of a table, without its end.
fn joined(cells: &[String], separator: u8) -> String {
    let mut line = Vec::new();
    write_cells(cells, separator, false, &mut line);
    String::from_utf8(line).expect("the cells are text, and the separator is ASCII")
}

fn skip_lines(text: &mut impl BufRead, count: u64, cr_ends_lines: bool) -> io::Result<()> {
    let mut left = count;
    while left > 0 {
        let available = text.fill_buf()?;
        let end = available.iter().position(|&byte| byte == b'\n' || (cr_ends_lines && byte == b'\r'));
        let (length, is_cr) = end.map_or((available.len(), false), |end| (end + 1, available[end] == b'\r'));
        if length == 0 {
            break;
        }
        text.consume(length);
        if is_cr && text.fill_buf()?.starts_with(b"\n") {
            text.consume(1);
        }
        left -= u64::from(end.is_some());
    }
    Ok(())
}
