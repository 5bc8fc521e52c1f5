//! Splits text into lines, whichever line end it has.

use crate::read::{Broken, LONGEST_ROW};
use allcall_batch::Hint;
use std::collections::VecDeque;
use std::io::{self, BufRead};

/// A line with its end, which is LF or CR.
///
/// The LF of a CRLF comes as a line of its own, with the same number. Waiting for it would hold up a row from a pipe.
#[derive(Clone)]
pub(super) struct Line {
    pub(super) number: u64,
    pub(super) text: String,
    /// Whether it is only the LF of a CRLF.
    pub(super) is_rest_of_crlf: bool,
    /// For a row of a sheet, the type of each cell.
    pub(super) types: Vec<SheetType>,
}

/// What the text of a sheet's cell stands for.
#[derive(Clone, Copy, PartialEq)]
#[cfg_attr(not(feature = "arrow"), expect(dead_code, reason = "only sheets have types"))]
pub(super) enum SheetType {
    Empty,
    Text,
    Number,
    Bool,
    Error,
}

type GivenLines = Box<dyn Iterator<Item = Result<Line, Broken>> + Send>;

pub(super) struct Lines<R> {
    bytes: R,
    /// Whether a decoder may have put U+FFFD for bytes that it did not know.
    is_decoded: bool,
    number: u64,
    after_cr: bool,
    ahead: VecDeque<Result<Line, Broken>>,
    /// The rows of a sheet, in place of `bytes`.
    pub(super) given: Option<GivenLines>,
}

impl<R: BufRead> Lines<R> {
    pub(super) fn new(bytes: R, is_decoded: bool) -> Self {
        Self { bytes, is_decoded, number: 0, after_cr: false, ahead: VecDeque::new(), given: None }
    }

    /// Makes `line` the next one.
    pub(super) fn put_back(&mut self, line: Result<Line, Broken>) {
        self.ahead.push_front(line);
    }

    /// Never waits for more than the line itself.
    pub(super) fn next(&mut self) -> Result<Option<Line>, Broken> {
        if let Some(line) = self.ahead.pop_front() {
            return line.map(Some);
        }
        if let Some(given) = &mut self.given {
            return given.next().transpose();
        }
        let mut bytes = Vec::new();
        while !matches!(bytes.last(), Some(b'\n' | b'\r')) {
            let available = match self.bytes.fill_buf() {
                Ok([]) => break,
                Ok(available) => available,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => return Err(Broken::new(self.number + 1, error.to_string())),
            };
            let length = memchr::memchr2(b'\n', b'\r', available).map_or(available.len(), |end| end + 1);
            bytes.extend_from_slice(&available[..length]);
            self.bytes.consume(length);
            if bytes.len() > LONGEST_ROW {
                return Err(Broken::new(self.number + 1, "the line is longer than 256 MiB"));
            }
        }
        if bytes.is_empty() {
            return Ok(None);
        }
        let is_rest_of_crlf = self.after_cr && bytes == b"\n";
        self.number += u64::from(!is_rest_of_crlf);
        self.after_cr = bytes.ends_with(b"\r");
        let cause = match String::from_utf8(bytes) {
            Ok(text) if self.is_decoded && text.contains('\u{fffd}') => {
                "the text is not in the encoding that was given"
            }
            Ok(text) => return Ok(Some(Line { number: self.number, text, is_rest_of_crlf, types: Vec::new() })),
            Err(_) => "the text is not UTF-8",
        };
        Err(Broken::new(self.number, cause).with_hint(Hint::GiveEncoding))
    }
}
