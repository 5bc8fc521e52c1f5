//! Splits JSON Lines, concatenated JSON or one array into values, without holding the whole.

use super::{Broken, LONGEST_ROW};
use allcall_batch::{Hint, Status};
use serde::Deserialize;
use serde_json::value::RawValue;
use std::io::{self, BufRead, BufReader, Read};

/// What the next token may be.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Expect {
    /// `[` starts an array of rows; anything else is the first of a sequence.
    Start,
    Value,
    FirstElement,
    Element,
    Comma,
    Nothing,
}

/// Yields each value's text with the line that it starts on. A value is yielded as soon as its last
/// byte has come.
pub(super) struct JsonValues<R> {
    reader: BufReader<R>,
    line: u64,
    /// The values so far. In minified JSON this says more than the line.
    rows: u64,
    expect: Expect,
}

impl<R: Read> JsonValues<R> {
    pub(super) fn new(reader: R) -> Self {
        Self { reader: BufReader::with_capacity(64 << 10, reader), line: 1, rows: 0, expect: Expect::Start }
    }

    fn read(&mut self) -> Result<Option<(u64, Box<str>)>, Status> {
        use Expect::{Comma, Element, FirstElement, Nothing, Start, Value};
        loop {
            let next = self.peek().map_err(|error| Status::invalid_argument(error.to_string()))?;
            self.expect = match (self.expect, next) {
                (Nothing, _) | (Start | Value, None) => return Ok(None),
                (FirstElement | Element | Comma, None) => return Err(broken("the array is not closed")),
                (Start, Some(b'[')) => FirstElement,
                (Comma, Some(b',')) => Element,
                // Files that are joined give one array after another.
                (FirstElement | Comma, Some(b']')) => Start,
                (Comma, Some(_)) => return Err(broken("expected `,` or `]`")),
                (Element, Some(b']')) => return Err(broken("a comma follows the last element")),
                (Value, Some(b',')) => {
                    return Err(broken("a comma between rows needs `[` and `]` round them"));
                }
                (expect, Some(first)) => {
                    let (line, json) = (self.line, self.value(first)?);
                    self.line += memchr::memchr_iter(b'\n', json.as_bytes()).count() as u64;
                    self.expect = if matches!(expect, Start | Value) { Value } else { Comma };
                    self.rows += 1;
                    return Ok(Some((line, json)));
                }
            };
            self.reader.consume(1);
        }
    }

    /// The next byte that is not white space.
    fn peek(&mut self) -> io::Result<Option<u8>> {
        loop {
            match self.reader.fill_buf()? {
                // Files that are joined keep their byte-order marks.
                [0xef, 0xbb, 0xbf, ..] => self.reader.consume(3),
                [byte @ (b' ' | b'\t' | b'\r' | b'\n'), ..] => {
                    self.line += u64::from(*byte == b'\n');
                    self.reader.consume(1);
                }
                rest => return Ok(rest.first().copied()),
            }
        }
    }

    fn value(&mut self, first: u8) -> Result<Box<str>, Status> {
        if !matches!(first, b'{' | b'[' | b'"') {
            return self.bare_value(first);
        }
        if let Ok(value) = <&RawValue>::deserialize(&mut serde_json::Deserializer::from_slice(self.reader.buffer())) {
            let json: Box<str> = value.get().into();
            self.reader.consume(json.len());
            return Ok(json);
        }
        // It is broken, or goes on past the buffer. This parser is slower, but can wait for more.
        let mut limited = LastByte { reader: &mut self.reader, last: 0 }.take(LONGEST_ROW as u64);
        match Box::<RawValue>::deserialize(&mut serde_json::Deserializer::from_reader(&mut limited)) {
            Ok(value) => Ok(value.into()),
            Err(_) if limited.limit() == 0 => Err(Status::invalid_argument("a row is larger than 256 MiB")),
            Err(error) => {
                let is_comment = error.is_syntax() && matches!(limited.get_ref().last, b'/' | b'#');
                Err(self.explain(&error, is_comment))
            }
        }
    }

    /// A number or a word. serde_json would swallow the byte that ends it.
    fn bare_value(&mut self, first: u8) -> Result<Box<str>, Status> {
        let mut word = String::new();
        while let Some(&byte) =
            self.reader.fill_buf().map_err(|error| Status::invalid_argument(error.to_string()))?.first()
            && (byte.is_ascii_alphanumeric() || b"+-.".contains(&byte))
            && word.len() < 1024
        {
            word.push(byte.into());
            self.reader.consume(1);
        }
        RawValue::from_string(word).map(Into::into).map_err(|_| match (first, self.expect) {
            (b'/' | b'#', _) => broken("JSON has no comments"),
            (b'`', _) => broken("a Markdown fence is not part of JSON"),
            (_, Expect::Start) => broken("expected a value").with_hint(Hint::ReadAsTable),
            _ => broken("expected a value"),
        })
    }

    /// serde_json keeps the kind of a syntax error private, so its text is all that there is to go by. If that text
    /// changes, it is shown as it is.
    fn explain(&self, error: &serde_json::Error, is_comment: bool) -> Status {
        let text = error.to_string();
        let cause = match text.split(" at line ").next().unwrap_or_default() {
            _ if is_comment => "JSON has no comments",
            "key must be a string" => "expected a name in double quotes, and no comma after the last member",
            "expected value" | "expected ident" => "expected a value; text, NaN and Infinity go in double quotes",
            cause => cause,
        };
        Status::invalid_argument(match error.line() as u64 {
            _ if error.is_io() => cause.to_owned(),
            _ if error.is_eof() => "broken JSON: the input ends inside the row that starts here".to_owned(),
            _ if cause.contains("unicode code point") => {
                return Status::invalid_argument("the text is not UTF-8").with_hint(Hint::GiveEncoding);
            }
            0 | 1 => format!("broken JSON at byte {} of row {}: {cause}", error.column(), self.rows + 1),
            line => format!("broken JSON at line {}, in the row that starts here: {cause}", self.line + line - 1),
        })
    }
}

/// Remembers the last byte that was read. serde_json reads byte by byte, so that is the one at which it gave up.
struct LastByte<R> {
    reader: R,
    last: u8,
}

impl<R: Read> Read for LastByte<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.reader.read(buffer)?;
        self.last = buffer[..length].last().copied().unwrap_or(self.last);
        Ok(length)
    }
}

fn broken(cause: &str) -> Status {
    Status::invalid_argument(format!("broken JSON: {cause}"))
}

impl<R: Read> Iterator for JsonValues<R> {
    type Item = Result<(u64, Box<str>), Broken>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.expect == Expect::Nothing {
            return None;
        }
        let value = self.read().transpose();
        if !matches!(value, Some(Ok(_))) {
            self.expect = Expect::Nothing;
        }
        Some(value?.map_err(|cause| Broken { line: self.line, cause }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The values as `line:json`, and any error. They must not depend on where the input is split.
    fn split(text: &str) -> Vec<String> {
        let read = |at| -> Vec<String> {
            let (head, tail) = text.as_bytes().split_at(at);
            let values = JsonValues::new(head.chain(tail));
            values
                .map(|value| {
                    value.map_or_else(
                        |error| format!("in, line {}: {}", error.line, error.cause.message()),
                        |(line, json)| format!("{line}:{json}"),
                    )
                })
                .collect()
        };
        (1..text.len()).for_each(|at| assert_eq!(read(at), read(0), "split at {at}"));
        read(0)
    }

    #[test]
    fn lines_concatenation_and_arrays_give_the_same_values() {
        assert_eq!(split("{\"a\":\"é}\"}\r\n\r\n\"b\"\n12"), ["1:{\"a\":\"é}\"}", "3:\"b\"", "4:12"]);
        assert_eq!(split("{\n}{}{ }"), ["1:{\n}", "2:{}", "2:{ }"]);
        assert_eq!(split(" [{},\n 12,[1]]\n[]\n[{}]"), ["1:{}", "2:12", "2:[1]", "4:{}"]);
        assert!(split("").is_empty() && split(" [ ] ").is_empty());
    }

    #[test]
    fn broken_json_ends_the_values_with_its_line() {
        assert_eq!(split("{}\n{\"a\" 1}\n{}"), ["1:{}", "in, line 2: broken JSON at byte 6 of row 2: expected `:`"]);
        assert_eq!(split("[{}\n{}]"), ["1:{}", "in, line 2: broken JSON: expected `,` or `]`"]);
        assert_eq!(split("// rows\n{}"), ["in, line 1: broken JSON: JSON has no comments"]);
        for text in ["{\n// \"a\": 1\n}", "{\"a\": 1,\n/* b */}", "{\"a\": 1\n# b\n}"] {
            assert_eq!(
                split(text),
                ["in, line 1: broken JSON at line 2, in the row that starts here: JSON has no comments"]
            );
        }
        assert_eq!(split("[{},"), ["1:{}", "in, line 1: broken JSON: the array is not closed"]);
        assert_eq!(split("\n{\"a\":"), ["in, line 2: broken JSON: the input ends inside the row that starts here"]);
        assert_eq!(
            split("{\"a\":1\n{}"),
            ["in, line 1: broken JSON at line 2, in the row that starts here: expected `,` or `}`"]
        );
    }

    /// These causes are told by the text of serde_json's errors, which a new release of it may change.
    #[test]
    fn the_usual_slips_are_named() {
        let error = |text: &[u8]| JsonValues::new(text).next().unwrap().unwrap_err().cause;
        for (text, cause) in [
            ("{a: 1}", "expected a name in double quotes"),
            ("{'a': 1}", "expected a name in double quotes"),
            ("{\"a\": 1,}", "no comma after the last member"),
            ("{\"a\": NaN}", "text, NaN and Infinity go in double quotes"),
            ("{\"a\": tea}", "text, NaN and Infinity go in double quotes"),
        ] {
            let error = error(text.as_bytes());
            assert!(error.message().contains(cause), "{text}: {error}");
        }
        assert_eq!(error(b"{\"a\": \"Zo\xeb\"}").hint(), Some(Hint::GiveEncoding));
    }

    #[test]
    fn deep_nesting_needs_no_stack() {
        let text = "{\"a\":".repeat(200_000) + "1" + &"}".repeat(200_000);
        assert_eq!(JsonValues::new(text.as_bytes()).map(|value| value.unwrap().1.len()).sum::<usize>(), text.len());
    }
}
