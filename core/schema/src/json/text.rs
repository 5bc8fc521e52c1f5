//! Reads JSON text from left to right, and writes strings.
//!
//! A value stays as text until the schema says what it is, so no number is rounded on the way.

use super::fault::{Converted, Fault};
use serde_json::value::RawValue;
use std::borrow::Cow;
use std::collections::BTreeMap;

/// A position in JSON text. Its syntax errors are vague, and [`syntax_error`] gives the exact one.
#[derive(Clone)]
pub struct Scanner<'a> {
    rest: &'a str,
}

/// One value.
pub struct Token<'a> {
    /// As it was written.
    pub json: &'a str,
    /// The contents of a string, and otherwise the same as `json`.
    pub text: Cow<'a, str>,
}

impl<'a> Scanner<'a> {
    /// A scanner at the start of `json`.
    pub fn new(json: &'a str) -> Self {
        Self { rest: json }
    }

    /// The first byte of what comes next, after any space.
    #[inline]
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            match self.rest.as_bytes().first() {
                Some(b' ' | b'\n' | b'\r' | b'\t') => self.rest = &self.rest[1..],
                next => return next.copied(),
            }
        }
    }

    /// Takes `text`, if that is what comes next.
    #[inline]
    pub fn take(&mut self, text: &str) -> bool {
        self.peek();
        let Some(rest) = self.rest.strip_prefix(text) else { return false };
        self.rest = rest;
        true
    }

    /// Steps into an object, and tells whether it has a member.
    pub fn open_object(&mut self) -> Converted<bool> {
        if self.take("{") { Ok(!self.take("}")) } else { Err(self.unexpected("an object")) }
    }

    /// Steps into a list, and tells whether it has an element.
    pub fn open_list(&mut self) -> Converted<bool> {
        if self.take("[") { Ok(!self.take("]")) } else { Err(self.unexpected("a list")) }
    }

    /// After a member or an element: tells whether another follows, and otherwise takes `closing`.
    #[inline]
    pub fn has_more(&mut self, closing: &str) -> Converted<bool> {
        match self.take(",") {
            true => Ok(true),
            false if self.take(closing) => Ok(false),
            false => Err(malformed()),
        }
    }

    /// A member's name, with the colon after it.
    pub fn name(&mut self) -> Converted<Token<'a>> {
        let name = self.string()?;
        if self.take(":") { Ok(name) } else { Err(malformed()) }
    }

    /// Reads a string, and fails at any other value.
    #[inline]
    pub fn string(&mut self) -> Converted<Token<'a>> {
        if self.peek() != Some(b'"') {
            return Err(self.unexpected("a string"));
        }
        let end = 1 + plain_length(&self.rest.as_bytes()[1..]);
        if self.rest.as_bytes().get(end) == Some(&b'"') {
            let json = self.advance(end + 1);
            return Ok(Token { json, text: json[1..end].into() });
        }
        self.escaped_string()
    }

    fn escaped_string(&mut self) -> Converted<Token<'a>> {
        let mut strings = serde_json::Deserializer::from_str(self.rest).into_iter::<String>();
        let text = strings.next().ok_or_else(malformed)?.map_err(broken)?;
        Ok(Token { json: self.advance(strings.byte_offset()), text: text.into() })
    }

    /// The next value, of any type.
    #[inline]
    pub fn token(&mut self) -> Converted<Token<'a>> {
        let json = match self.peek() {
            Some(b'"') => return self.string(),
            Some(b'-' | b'0'..=b'9') => self.advance(number_length(self.rest.as_bytes()).ok_or_else(malformed)?),
            Some(b't') if self.take("true") => "true",
            Some(b'f') if self.take("false") => "false",
            _ => self.skip()?,
        };
        Ok(Token { json, text: json.into() })
    }

    /// The next value as it is written, after checking it.
    pub fn skip(&mut self) -> Converted<&'a str> {
        let mut values = serde_json::Deserializer::from_str(self.rest).into_iter::<&RawValue>();
        let value = values.next().ok_or_else(malformed)?.map_err(broken)?;
        self.advance(values.byte_offset());
        Ok(value.get())
    }

    /// The members of an object, in order and with any repeats, each with the text of its value.
    pub fn members(&mut self) -> Converted<Vec<(Cow<'a, str>, &'a str)>> {
        let mut members = Vec::new();
        let mut more = self.open_object()?;
        while more {
            members.push((self.name()?.text, self.skip()?));
            more = self.has_more("}")?;
        }
        Ok(members)
    }

    /// Fails unless only white space is left.
    pub fn end(&mut self) -> Converted {
        if self.peek().is_none() { Ok(()) } else { Err(malformed()) }
    }

    #[cold]
    fn unexpected(&mut self, expected: &str) -> Fault {
        match self.skip() {
            Ok(found) => Fault::expected(expected, found),
            Err(fault) => fault,
        }
    }

    #[inline]
    fn advance(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }
}

/// The length of the number that `bytes` start with, by RFC 8259, section 6.
fn number_length(bytes: &[u8]) -> Option<usize> {
    let after_digits = |start: usize| {
        let count = bytes.get(start..)?.iter().take_while(|byte| byte.is_ascii_digit()).count();
        (count > 0).then_some(start + count)
    };
    let start = usize::from(bytes.first() == Some(&b'-'));
    let mut end = if bytes.get(start) == Some(&b'0') { start + 1 } else { after_digits(start)? };
    if bytes.get(end) == Some(&b'.') {
        end = after_digits(end + 1)?;
    }
    if let Some(b'e' | b'E') = bytes.get(end) {
        end = after_digits(end + 1 + usize::from(matches!(bytes.get(end + 1), Some(b'+' | b'-'))))?;
    }
    Some(end)
}

/// How many of `bytes` come before the first quote, backslash or control character.
#[inline]
fn plain_length(bytes: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 0xff;
    // Eight bytes at a time. The lowest byte that is below `limit` gets its top bit set, and no byte before it does.
    let below = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word & (ONES << 7);
    let equal = |word: u64, byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
    let special = |bytes: &[u8; 8]| {
        let word = u64::from_le_bytes(*bytes);
        below(word, b' ') | equal(word, b'"') | equal(word, b'\\')
    };
    let (words, tail) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let found = special(word);
        if found != 0 {
            return index * 8 + found.trailing_zeros() as usize / 8;
        }
    }
    if bytes.last_chunk().is_some_and(|last| special(last) == 0) {
        return bytes.len();
    }
    words.len() * 8 + tail.iter().take_while(|&&byte| byte >= b' ' && byte != b'"' && byte != b'\\').count()
}

/// The one value in `json`, checked and without the space around it.
pub(crate) fn value(json: &str) -> Converted<&str> {
    serde_json::from_str::<&RawValue>(json).map(RawValue::get).map_err(broken)
}

/// What is wrong with the syntax of `json`, if anything.
pub(super) fn syntax_error(json: &str) -> Option<Fault> {
    let skipped = value(json).err()?;
    // serde_json words an error better when it reads an object than when it skips one.
    let read = serde_json::from_str::<BTreeMap<String, &RawValue>>(json).err();
    Some(read.filter(|error| !error.is_data()).map_or(skipped, broken))
}

#[cold]
fn malformed() -> Fault {
    Fault::new("not valid JSON")
}

fn broken(error: serde_json::Error) -> Fault {
    Fault::new(format!("not valid JSON: {error}"))
}

/// Appends `text` as a JSON string.
pub fn push_string(out: &mut String, mut text: &str) {
    out.reserve(text.len() + 2);
    out.push('"');
    loop {
        let (plain, rest) = text.split_at(plain_length(text.as_bytes()));
        out.push_str(plain);
        let Some(&special) = rest.as_bytes().first() else { break };
        push_escape(out, special);
        text = &rest[1..];
    }
    out.push('"');
}

fn push_escape(out: &mut String, byte: u8) {
    match byte {
        b'"' => out.push_str("\\\""),
        b'\\' => out.push_str("\\\\"),
        b'\n' => out.push_str("\\n"),
        b'\r' => out.push_str("\\r"),
        b'\t' => out.push_str("\\t"),
        0x08 => out.push_str("\\b"),
        0x0c => out.push_str("\\f"),
        _ => {
            out.push_str("\\u00");
            push_hex(out, byte);
        }
    }
}

pub(super) fn push_hex(out: &mut String, byte: u8) {
    out.extend([byte >> 4, byte & 15].map(|digit| char::from(b"0123456789abcdef"[usize::from(digit)])));
}
