//! The words, numbers, strings and marks of a `.proto` file.

use super::{Parsed, SourceError};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sort {
    Word,
    Number,
    String,
    Mark,
    End,
}

#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub(super) sort: Sort,
    pub(super) text: &'a str,
    /// From 0.
    pub(super) line: usize,
    /// The comments directly above it, with their marks.
    comments: &'a str,
}

impl Token<'_> {
    /// The text of the comments directly above it.
    pub(super) fn comment(&self) -> Option<String> {
        let mut text = String::new();
        match self.comments.strip_prefix("/*").and_then(|block| block.strip_suffix("*/")) {
            Some(block) => {
                for line in block.trim_start_matches('*').trim_end().trim_start_matches('\n').lines() {
                    text.extend([line.trim_start().strip_prefix('*').unwrap_or(line), "\n"]);
                }
            }
            None => {
                for line in self.comments.lines() {
                    text.extend([line.trim_start().strip_prefix("//").unwrap_or(line), "\n"]);
                }
            }
        }
        Some(text).filter(|text| !text.is_empty())
    }
}

/// Gives one token at a time. Cloning it is the way to look ahead.
#[derive(Clone)]
pub(super) struct Tokens<'a> {
    source: &'a str,
    offset: usize,
    line: usize,
}

impl<'a> Tokens<'a> {
    pub(super) fn new(source: &'a str) -> Self {
        Self { source, offset: 0, line: 0 }
    }

    pub(super) fn next(&mut self) -> Parsed<Token<'a>> {
        let comments = self.skip_space()?;
        let rest = &self.source[self.offset..];
        let is_of_word = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
        let (sort, length) = match rest.as_bytes() {
            [] => (Sort::End, 0),
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (Sort::Number, number_length(rest.as_bytes())),
            [b'"' | b'\'', ..] => {
                let length = string_length(rest.as_bytes());
                (Sort::String, length.ok_or_else(|| self.error("a string does not end on its line"))?)
            }
            _ if rest.starts_with(is_of_word) => (Sort::Word, rest.len() - rest.trim_start_matches(is_of_word).len()),
            _ => (Sort::Mark, rest.chars().next().map_or(0, char::len_utf8)),
        };
        self.offset += length;
        Ok(Token { sort, text: &rest[..length], line: self.line, comments })
    }

    /// Passes over space and comments, and gives the comments that belong to the next token.
    fn skip_space(&mut self) -> Parsed<&'a str> {
        // A comment after a token on its line is that token's.
        let previous_line = (self.offset > 0).then_some(self.line);
        // Where the latest comment, or run of line comments, starts and ends, and its last line.
        let mut latest: Option<(usize, usize, usize)> = None;
        loop {
            let rest = &self.source[self.offset..];
            let length = match rest.as_bytes() {
                [b'/', b'/', ..] => rest.find('\n').unwrap_or(rest.len()),
                [b'/', b'*', ..] => rest[2..].find("*/").ok_or_else(|| self.error("a comment does not end"))? + 4,
                [b' ' | b'\t' | b'\n' | b'\r' | 0x0b | 0x0c, ..] => 1,
                _ => break,
            };
            let (start, first_line) = (self.offset, self.line);
            self.offset += length;
            self.line += rest[..length].bytes().filter(|&byte| byte == b'\n').count();
            if length > 1 && previous_line != Some(first_line) {
                let is_line_comment = |start: usize| self.source[start..].starts_with("//");
                let run =
                    latest.filter(|run| run.2 + 1 == first_line && is_line_comment(run.0) && is_line_comment(start));
                latest = Some((run.map_or(start, |run| run.0), self.offset, self.line));
            }
        }
        Ok(latest.filter(|&(.., line)| line + 1 >= self.line).map_or("", |(start, end, _)| &self.source[start..end]))
    }

    fn error(&self, cause: &str) -> SourceError {
        SourceError::new(self.line, cause)
    }
}

fn number_length(bytes: &[u8]) -> usize {
    let is_hex = matches!(bytes, [b'0', b'x' | b'X', ..]);
    let goes_on = |pair: &&[u8]| match pair {
        [b'e' | b'E', b'+' | b'-'] => !is_hex,
        _ => pair[1].is_ascii_alphanumeric() || pair[1] == b'.',
    };
    1 + bytes.windows(2).take_while(goes_on).count()
}

fn string_length(bytes: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        match bytes.get(at..)? {
            [] | [b'\n', ..] | [b'\\', b'\n', ..] => return None,
            [b'\\', ..] => at += 2,
            [quote, ..] if *quote == bytes[0] => return Some(at + 1),
            _ => at += 1,
        }
    }
}

/// An integer in decimal, hex or octal.
pub(super) fn integer(text: &str) -> Option<u64> {
    match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => u64::from_str_radix(&text[2..], 16).ok(),
        [b'0', ..] => u64::from_str_radix(text, 8).ok(),
        _ => text.parse().ok(),
    }
}

/// Appends the bytes that a string token stands for. `None` is a malformed escape.
pub(super) fn unescape(token: &str, out: &mut Vec<u8>) -> Option<()> {
    let mut rest = &token[1..token.len() - 1];
    while let Some((plain, escape)) = rest.split_once('\\') {
        out.extend_from_slice(plain.as_bytes());
        rest = escape;
        if rest.starts_with(|first: char| first.is_digit(8)) {
            out.push(take_digits(&mut rest, 8, 1, 3)? as u8);
            continue;
        }
        let (letter, after) = rest.split_at_checked(1)?;
        rest = after;
        match letter {
            "x" | "X" => out.push(take_digits(&mut rest, 16, 1, 2)? as u8),
            "u" | "U" => {
                let count = if letter == "u" { 4 } else { 8 };
                let mut code = take_digits(&mut rest, 16, count, count)?;
                if let (0xd800..0xdc00, Some(mut after)) = (code, rest.strip_prefix("\\u"))
                    && let Some(low @ 0xdc00..0xe000) = take_digits(&mut after, 16, 4, 4)
                {
                    (code, rest) = (0x10000 + ((code & 0x3ff) << 10 | low & 0x3ff), after);
                }
                let letter = char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER);
                out.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes());
            }
            _ => out.push(b"\x07\x08\x0c\n\r\t\x0b\\?'\""["abfnrtv\\?'\"".find(letter)?]),
        }
    }
    out.extend_from_slice(rest.as_bytes());
    Some(())
}

fn take_digits(rest: &mut &str, radix: u32, least: usize, most: usize) -> Option<u32> {
    let count = rest.chars().take(most).take_while(|digit| digit.is_digit(radix)).count();
    let (digits, after) = rest.split_at(count);
    *rest = after;
    u32::from_str_radix(digits, radix).ok().filter(|_| count >= least)
}
