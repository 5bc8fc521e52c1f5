//! Splits messages in protobuf's text format at each record separator, as grpcurl does.

use super::{Broken, LONGEST_ROW};
use crate::json;
use allcall_batch::Hint;
use std::io::{BufRead, BufReader, Read};

const RECORD_SEPARATOR: u8 = 0x1e;

/// Yields each message as a JSON string, with the line that it starts on. After a separator there is always a message,
/// if only an empty one.
pub(super) struct TextMessages<R> {
    reader: BufReader<R>,
    line: u64,
    is_first: bool,
    has_ended: bool,
}

impl<R: Read> TextMessages<R> {
    pub(super) fn new(reader: R) -> Self {
        Self { reader: BufReader::new(reader), line: 1, is_first: true, has_ended: false }
    }

    fn read(&mut self) -> Result<Option<(u64, Box<str>)>, Broken> {
        let (line, mut bytes) = (self.line, Vec::new());
        self.has_ended = true;
        let read = (&mut self.reader).take(LONGEST_ROW as u64 + 1).read_until(RECORD_SEPARATOR, &mut bytes);
        let length = read.map_err(|error| Broken::new(line, error.to_string()))?;
        if std::mem::take(&mut self.is_first) && length == 0 {
            return Ok(None);
        }
        let is_last = bytes.pop_if(|last| *last == RECORD_SEPARATOR).is_none();
        if bytes.len() > LONGEST_ROW {
            return Err(Broken::new(line, "a row is larger than 256 MiB"));
        }
        let not_utf8 = |_| Broken::new(line, "the text is not UTF-8").with_hint(Hint::GiveEncoding);
        let text = String::from_utf8(bytes).map_err(not_utf8)?;
        self.line += text.matches('\n').count() as u64;
        self.has_ended = is_last;
        let blank_lines = text[..text.len() - text.trim_start().len()].matches('\n').count() as u64;
        Ok(Some((line + blank_lines, json::quoted(&text).into())))
    }
}

impl<R: Read> Iterator for TextMessages<R> {
    type Item = Result<(u64, Box<str>), Broken>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.has_ended { None } else { self.read().transpose() }
    }
}
