//! Reads a result file back, however a crash left it.

use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};
use std::borrow::Cow;
use std::io::{self, BufRead, Read, Write};

const JSON_START: &[u8] = b"{\"index\":";
const CSV_START: &[u8] = b"index,address,method,code,status,message,";
const TSV_START: &[u8] = b"index\taddress\tmethod\tcode\tstatus\tmessage\t";

/// The syntax of a result file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Syntax {
    Jsonl,
    Csv,
    /// As CSV, with tabs for the commas.
    Tsv,
}

impl Syntax {
    /// What every file of this syntax starts with.
    pub(crate) fn start(self) -> &'static [u8] {
        match self {
            Self::Jsonl => JSON_START,
            Self::Csv => CSV_START,
            Self::Tsv => TSV_START,
        }
    }

    /// What stands between cells, if there are cells.
    pub(super) fn separator(self) -> Option<u8> {
        match self {
            Self::Jsonl => None,
            Self::Csv => Some(b','),
            Self::Tsv => Some(b'\t'),
        }
    }

    /// What a row has before its index, and right after it.
    fn around_index(self) -> (&'static [u8], &'static [u8]) {
        match self {
            Self::Jsonl => (JSON_START, b",\"address\":"),
            Self::Csv => (b"", b","),
            Self::Tsv => (b"", b"\t"),
        }
    }
}

/// What resuming needs to know of a row.
#[derive(Deserialize)]
pub(crate) struct Record<'a> {
    pub(crate) index: u64,
    #[serde(borrow, default)]
    pub(crate) address: Cow<'a, str>,
    /// A message of a stream has none.
    pub(crate) code: Option<u32>,
    /// In CSV: whether the column `response` is filled in.
    #[serde(default, rename = "response", deserialize_with = "is_present")]
    pub(crate) has_response: bool,
    pub(crate) job: &'a str,
    /// Where it starts in the file.
    #[serde(skip)]
    pub(crate) offset: u64,
}

fn is_present<'a, D: Deserializer<'a>>(value: D) -> Result<bool, D::Error> {
    IgnoredAny::deserialize(value).map(|_| true)
}

/// What a file holds besides its rows.
#[derive(Default)]
pub(crate) struct Remainder {
    /// The header line of a CSV file.
    pub(crate) header: Vec<u8>,
    /// The offset of the first row that was cut short or zeroed.
    pub(crate) torn_at: Option<u64>,
    /// The `job` of a last row of JSON that lacks only its line end.
    pub(crate) unended_job: Option<String>,
}

/// Gives `each` every whole row with its bytes. Fails for a file that `--output` did not write.
pub(crate) fn scan(
    mut file: impl BufRead,
    syntax: Syntax,
    mut each: impl FnMut(Record<'_>, &[u8]) -> io::Result<()>,
) -> io::Result<Remainder> {
    let mut remainder = Remainder::default();
    let (mut bytes, mut response_column) = (Vec::new(), None);
    let (mut line, mut offset, mut follows_zeros) = (1, 0, false);
    loop {
        bytes.clear();
        let start = syntax.start();
        // Another kind of file is refused before a line of it, perhaps endless, is read.
        if line == 1 {
            file.by_ref().take(start.len() as u64).read_until(b'\n', &mut bytes)?;
            if !start.starts_with(before_zeros(&bytes)) {
                return Err(foreign(line));
            }
        }
        let lines = read_record(&mut file, syntax, &mut bytes)?;
        if bytes.is_empty() {
            return Ok(remainder);
        }
        let (is_whole, is_header) = (lines > 0, syntax != Syntax::Jsonl && line == 1);
        if is_header && is_whole {
            let names = || bytes.trim_ascii_end().split(|&byte| Some(byte) == syntax.separator());
            if bytes.contains(&0) || names().next_back() != Some(b"job") {
                return Err(foreign(line));
            }
            response_column = names().position(|name| name == b"response");
            remainder.header.clone_from(&bytes);
        } else if is_whole && let Some(record) = parse(&bytes, syntax, response_column) {
            each(Record { offset, ..record }, &bytes)?;
            follows_zeros = false;
        } else {
            let is_binary = line == 1 && bytes[0] == 0 && bytes.iter().any(|&byte| byte != 0);
            if syntax == Syntax::Jsonl && is_json(&bytes) {
                remainder.unended_job = Some(parse(&bytes, syntax, None).ok_or_else(|| foreign(line))?.job.to_owned());
            } else if is_binary || !(is_header || is_debris(&bytes, syntax, is_whole, follows_zeros)) {
                return Err(foreign(line));
            }
            follows_zeros = bytes.contains(&0);
            remainder.torn_at.get_or_insert(offset);
        }
        line += lines.max(1);
        offset += bytes.len() as u64;
    }
}

/// Writes a row that [`scan`] gave, with `index` in place of its own.
pub(super) fn write_with_index(row: &[u8], syntax: Syntax, index: u64, out: &mut impl Write) -> io::Result<()> {
    let (before, _) = syntax.around_index();
    let rest = row.strip_prefix(before).ok_or_else(|| io::Error::other("a row does not start with its index"))?;
    let rest = rest.trim_ascii_start();
    out.write_all(before)?;
    write!(out, "{index}")?;
    out.write_all(&rest[rest.iter().take_while(|byte| byte.is_ascii_digit()).count()..])
}

/// A crash cuts the last row short, and after a loss of power some file systems show zeros.
fn is_debris(bytes: &[u8], syntax: Syntax, is_whole: bool, follows_zeros: bool) -> bool {
    let is_cut = (!is_whole || bytes.contains(&0)) && may_start_row(before_zeros(bytes), syntax);
    // Zeros can take the quote that opens a cell of several lines.
    let is_rest_of_cell = syntax != Syntax::Jsonl && follows_zeros && bytes.contains(&b'"');
    is_cut || is_rest_of_cell || bytes.trim_ascii().is_empty()
}

/// Whether `bytes`, as far as they go, are an index and what follows it.
fn may_start_row(bytes: &[u8], syntax: Syntax) -> bool {
    let (before, after) = syntax.around_index();
    let Some(rest) = bytes.strip_prefix(before) else { return before.starts_with(bytes) };
    let (index, rest) = rest.split_at(rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
    rest.is_empty() || (!index.is_empty() && (rest.starts_with(after) || after.starts_with(rest)))
}

fn before_zeros(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}

fn is_json(bytes: &[u8]) -> bool {
    serde_json::from_slice::<IgnoredAny>(bytes).is_ok()
}

fn foreign(line: u64) -> io::Error {
    io::Error::other(format!("line {line} is not a row that --output wrote in this format"))
}

/// Reads up to a line end outside quotes. Returns the number of lines, or 0 if the file ends first.
fn read_record(file: &mut impl BufRead, syntax: Syntax, bytes: &mut Vec<u8>) -> io::Result<u64> {
    let (mut lines, mut quotes, mut counted) = (0, 0, 0);
    while file.read_until(b'\n', bytes)? > 0 && bytes.ends_with(b"\n") {
        lines += 1;
        if syntax != Syntax::Jsonl {
            quotes += bytes[counted..].iter().filter(|&&byte| byte == b'"').count();
            counted = bytes.len();
        }
        if quotes % 2 == 0 {
            return Ok(lines);
        }
    }
    Ok(0)
}

fn parse(bytes: &[u8], syntax: Syntax, response_column: Option<usize>) -> Option<Record<'_>> {
    let text = std::str::from_utf8(bytes).ok()?;
    let Some(separator) = syntax.separator() else { return serde_json::from_str(text).ok() };
    let mut is_quoted = false;
    let mut cells = text.split(|c| {
        is_quoted ^= c == '"';
        c == char::from(separator) && !is_quoted
    });
    let index = cells.next()?.parse().ok()?;
    let address = cells.next()?;
    // Of the cells that matter here, only this one can be quoted.
    let unquoted = address.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    let address = unquoted.map_or(address.into(), |text| text.replace("\"\"", "\"").into());
    let code = match cells.nth(1)? {
        "" => None,
        code => Some(code.parse().ok()?),
    };
    let (mut has_response, mut last) = (false, None);
    for (column, cell) in (4..).zip(cells) {
        has_response |= Some(column) == response_column && !cell.is_empty();
        last = Some(cell);
    }
    Some(Record { index, address, code, has_response, job: last?.trim_end(), offset: 0 })
}

#[cfg(test)]
mod tests {
    use super::*;

    const JSONL: &str = "{\"index\":1,\"address\":\"a\",\"code\":0,\"job\":\"j\"}\n\
        {\"index\":0,\"address\":\"a\",\"seq\":0,\"response\":{\"code\":5},\"job\":\"j\"}\n\
        {\"index\":0,\"address\":\"a\",\"code\":14,\"message\":\"é\\n\",\"job\":\"j\"}\n";
    const CSV: &str = "index,address,method,code,status,message,job\n1,a,m,0,,,j\n0,\"a,b\",,,,,j\n\
        0,a,m,14,,\"é\"\"\n2,a,m,0,,j\n\",j\n";

    fn rows(bytes: &[u8], syntax: Syntax) -> io::Result<Vec<(u64, Option<u32>)>> {
        let mut rows = Vec::new();
        scan(bytes, syntax, |record, _| {
            rows.push((record.index, record.code));
            Ok(())
        })?;
        Ok(rows)
    }

    #[test]
    fn a_file_cut_anywhere_gives_its_whole_rows() {
        let all = [(1, Some(0)), (0, None), (0, Some(14))];
        for (text, syntax) in [(JSONL, Syntax::Jsonl), (CSV, Syntax::Csv), (&CSV.replace(',', "\t"), Syntax::Tsv)] {
            assert_eq!(rows(text.as_bytes(), syntax).unwrap(), all);
            for length in 0..text.len() {
                let read = rows(&text.as_bytes()[..length], syntax).unwrap();
                assert!(read.len() < all.len() && all.starts_with(&read), "cut at {length}");
            }
        }
    }

    #[test]
    fn other_files_are_refused() {
        for text in ["notes", "notes\n", "\n", "{\"key\":1}\n", "{\"index\":0,\"code\":0}\n", "\0\0\0 ftypisom", CSV] {
            assert!(rows(text.as_bytes(), Syntax::Jsonl).is_err(), "{text:?}");
        }
        assert!(rows(JSONL.as_bytes(), Syntax::Csv).is_err());
    }

    #[test]
    fn mutations_never_add_rows_to_json_lines_or_panic() {
        let mut seed = 1u32;
        let mut random = || {
            seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            (seed >> 8) as usize
        };
        for _ in 0..5000 {
            for (text, syntax, most) in [(JSONL, Syntax::Jsonl, 3), (CSV, Syntax::Csv, 7)] {
                let mut bytes = text.as_bytes().to_vec();
                for _ in 0..3 {
                    bytes[random() % text.len()] = b"\0\n\",{}9\xff"[random() % 8];
                }
                assert!(rows(&bytes, syntax).map_or(0, |rows| rows.len()) <= most);
            }
        }
    }
}
