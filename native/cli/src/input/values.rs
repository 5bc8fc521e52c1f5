//! Splits JSON Lines, concatenated JSON or one array into values, without holding the whole.

use crate::whole::USUAL_MIB;
use allcall::Status;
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
pub(crate) struct Values<R> {
    reader: BufReader<R>,
    name: String,
    line: u64,
    /// The values so far. In minified JSON this says more than the line.
    rows: u64,
    expect: Expect,
}

impl<R: Read> Values<R> {
    /// `name` is the input's, for messages.
    pub(crate) fn new(reader: R, name: String) -> Self {
        Self { reader: BufReader::with_capacity(64 << 10, reader), name, line: 1, rows: 0, expect: Expect::Start }
    }

    fn read(&mut self) -> Result<Option<(u64, Box<str>)>, String> {
        use Expect::{Comma, Element, FirstElement, Nothing, Start, Value};
        loop {
            let next = self.peek().map_err(|error| error.to_string())?;
            self.expect = match (self.expect, next) {
                (Nothing, _) | (Start | Value, None) => return Ok(None),
                (FirstElement | Element | Comma, None) => return Err("broken JSON: the array is not closed".into()),
                (Start, Some(b'[')) => FirstElement,
                (Comma, Some(b',')) => Element,
                // Files that are joined give one array after another.
                (FirstElement | Comma, Some(b']')) => Start,
                (Comma, Some(_)) => return Err("broken JSON: expected `,` or `]`".into()),
                (Element, Some(b']')) => return Err("broken JSON: a comma follows the last element".into()),
                (Value, Some(b',')) => {
                    return Err("broken JSON: a comma between rows needs `[` and `]` round them".into());
                }
                (expect, Some(first)) => {
                    let (line, json) = (self.line, self.value(first)?);
                    self.line += json.bytes().filter(|&byte| byte == b'\n').count() as u64;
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

    fn value(&mut self, first: u8) -> Result<Box<str>, String> {
        if !matches!(first, b'{' | b'[' | b'"') {
            return self.bare_value(first);
        }
        if let Ok(value) = <&RawValue>::deserialize(&mut serde_json::Deserializer::from_slice(self.reader.buffer())) {
            let json: Box<str> = value.get().into();
            self.reader.consume(json.len());
            return Ok(json);
        }
        // It is broken, or goes on past the buffer. This parser is slower, but can wait for more.
        let mut limited = (&mut self.reader).take(USUAL_MIB << 20);
        match Box::<RawValue>::deserialize(&mut serde_json::Deserializer::from_reader(&mut limited)) {
            Ok(value) => Ok(value.into()),
            Err(_) if limited.limit() == 0 => Err("a row is larger than 256 MiB".into()),
            Err(error) => Err(self.explain(&error)),
        }
    }

    /// A number or a word. serde_json would swallow the byte that ends it.
    fn bare_value(&mut self, first: u8) -> Result<Box<str>, String> {
        let mut word = String::new();
        while let Some(&byte) = self.reader.fill_buf().map_err(|error| error.to_string())?.first()
            && (byte.is_ascii_alphanumeric() || b"+-.".contains(&byte))
            && word.len() < 1024
        {
            word.push(byte.into());
            self.reader.consume(1);
        }
        let cause = match (first, self.expect) {
            (b'/' | b'#', _) => "JSON has no comments",
            (b'`', _) => "a Markdown fence is not part of JSON",
            (_, Expect::Start) => "expected a value; a table needs the extension .csv or --input-format csv",
            _ => "expected a value",
        };
        RawValue::from_string(word).map(Into::into).map_err(|_| format!("broken JSON: {cause}"))
    }

    fn explain(&self, error: &serde_json::Error) -> String {
        let text = error.to_string();
        let cause = match text.split(" at line ").next().unwrap_or_default() {
            "key must be a string" => "expected a name in double quotes, and no comma after the last member",
            "expected value" | "expected ident" => "expected a value; text, NaN and Infinity go in double quotes",
            cause => cause,
        };
        match error.line() as u64 {
            _ if error.is_io() => cause.to_owned(),
            _ if error.is_eof() => "broken JSON: the input ends inside the row that starts here".to_owned(),
            _ if cause.contains("unicode code point") => {
                "the text is not UTF-8; name its encoding with --encoding".to_owned()
            }
            0 | 1 => format!("broken JSON at byte {} of row {}: {cause}", error.column(), self.rows + 1),
            line => format!("broken JSON at line {}, in the row that starts here: {cause}", self.line + line - 1),
        }
    }
}

impl<R: Read> Iterator for Values<R> {
    type Item = Result<(u64, Box<str>), Status>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.expect == Expect::Nothing {
            return None;
        }
        let value = self.read().transpose();
        if !matches!(value, Some(Ok(_))) {
            self.expect = Expect::Nothing;
        }
        let located = |cause| Status::invalid_argument(format!("{}, line {}: {cause}", self.name, self.line));
        Some(value?.map_err(located))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The values as `line:json`, and any error. They must not depend on where the input is split.
    fn split(text: &str) -> Vec<String> {
        let read = |at| -> Vec<String> {
            let (head, tail) = text.as_bytes().split_at(at);
            let values = Values::new(head.chain(tail), "in".into());
            values
                .map(|value| value.map_or_else(|error| error.message().into(), |(line, json)| format!("{line}:{json}")))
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
        assert_eq!(split("[{},"), ["1:{}", "in, line 1: broken JSON: the array is not closed"]);
        assert_eq!(split("\n{\"a\":"), ["in, line 2: broken JSON: the input ends inside the row that starts here"]);
        assert_eq!(
            split("{\"a\":1\n{}"),
            ["in, line 1: broken JSON at line 2, in the row that starts here: expected `,` or `}`"]
        );
    }

    #[test]
    fn deep_nesting_needs_no_stack() {
        let text = "{\"a\":".repeat(200_000) + "1" + &"}".repeat(200_000);
        assert_eq!(
            Values::new(text.as_bytes(), "in".into()).map(|value| value.unwrap().1.len()).sum::<usize>(),
            text.len()
        );
    }
}
