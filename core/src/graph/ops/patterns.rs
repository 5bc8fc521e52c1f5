//! Regular expressions in RE2's syntax, which the `regex` crate nearly shares.

use super::strings::{Unit, rewrite};
use crate::{
    Status,
    graph::{Kernel, Ops},
    tensor::{Limit, Tensor, invalid},
};
use bytes::Bytes;
use regex::bytes::{Captures, Regex, RegexBuilder};

/// The longest pattern, and the most memory for its compiled form, in bytes.
const MAX_PATTERN: usize = 1 << 14;
const MAX_COMPILED: usize = 1 << 21;

pub(super) fn register(ops: &mut Ops) {
    ops.define("StaticRegexFullMatch(input: string) -> (output: bool); pattern: string", |node, _| {
        let regex = compile_whole(node.bytes("pattern")?)?;
        Ok(Kernel::new(move |inputs, _| matches(&inputs[0], &regex)))
    });
    ops.plain("RegexFullMatch(input: string, pattern: string) -> (output: bool)", |inputs, _| {
        matches(&inputs[0], &compile_whole(&inputs[1].item::<Bytes>()?)?)
    });
    ops.define(
        "StaticRegexReplace(input: string) -> (output: string); pattern: string, rewrite: string,
         replace_global: bool = true",
        |node, _| {
            let replace = Replace::new(node.bytes("pattern")?, node.bytes("rewrite")?, node.bool("replace_global")?)?;
            Ok(Kernel::new(move |inputs, limit| rewrite(&inputs[0], limit, &|text| replace.apply(text, limit))))
        },
    );
    ops.define(
        "RegexReplace(input: string, pattern: string, rewrite: string) -> (output: string); replace_global: bool = true",
        |node, _| {
            let everywhere = node.bool("replace_global")?;
            Ok(Kernel::new(move |inputs, limit| {
                let replace = Replace::new(&inputs[1].item::<Bytes>()?, &inputs[2].item()?, everywhere)?;
                rewrite(&inputs[0], limit, &|text| replace.apply(text, limit))
            }))
        },
    );
}

/// Respells what RE2 reads differently: its `\d`, `\s`, `\w` and `\b` are ASCII, and it has `\Q...\E`.
fn translate(pattern: &[u8]) -> Result<String, Status> {
    if pattern.len() > MAX_PATTERN {
        return Err(invalid!("a pattern has at most {MAX_PATTERN} bytes, not {}", pattern.len()));
    }
    let mut rest = str::from_utf8(pattern).map_err(|_| invalid!("the pattern is not UTF-8"))?;
    let mut translated = String::new();
    while let Some((before, escaped)) = rest.split_once('\\') {
        let (letter, after) = escaped.split_at(escaped.chars().next().map_or(0, char::len_utf8));
        translated += before;
        rest = after;
        match letter {
            "d" => translated += "[0-9]",
            "D" => translated += "[^0-9]",
            "s" => translated += r"[\t\n\f\r ]",
            "S" => translated += r"[^\t\n\f\r ]",
            "w" => translated += "[0-9A-Za-z_]",
            "W" => translated += "[^0-9A-Za-z_]",
            "b" | "B" => translated.extend([r"(?-u:\", letter, ")"]),
            "<" | ">" => translated += letter,
            "Q" => {
                let (literal, after) = rest.split_once(r"\E").unwrap_or((rest, ""));
                translated += &regex::escape(literal);
                rest = after;
            }
            _ => translated.extend(["\\", letter]),
        }
    }
    Ok(translated + rest)
}

fn compile(pattern: &str) -> Result<Regex, Status> {
    RegexBuilder::new(pattern)
        .size_limit(MAX_COMPILED)
        .nest_limit(64)
        .build()
        .map_err(|error| invalid!("bad pattern: {error}"))
}

fn compile_whole(pattern: &[u8]) -> Result<Regex, Status> {
    let pattern = translate(pattern)?;
    // On its own first, since a pattern such as `a)(b` would become valid between brackets.
    compile(&pattern)?;
    compile(&format!(r"\A(?:{pattern})\z"))
}

fn matches(input: &Tensor, regex: &Regex) -> Result<Tensor, Status> {
    Tensor::new(input.shape(), input.as_slice::<Bytes>()?.iter().map(|text| regex.is_match(text)).collect())
}

struct Replace {
    regex: Regex,
    /// `\0` to `\9` stand for the groups, and `\\` for a backslash.
    template: Bytes,
    most: usize,
}

impl Replace {
    fn new(pattern: &[u8], template: &Bytes, everywhere: bool) -> Result<Replace, Status> {
        let most = if everywhere { usize::MAX } else { 1 };
        Ok(Replace { regex: compile(&translate(pattern)?)?, template: template.clone(), most })
    }

    fn apply(&self, text: &Bytes, limit: Limit) -> Result<Bytes, Status> {
        let (mut output, mut copied) = (Vec::new(), 0);
        // An empty match must not split a character.
        let whole = |found: &Captures<'_>| {
            text.get(found.get_match().start()).is_none_or(|&byte| Unit::Character.starts_at(byte))
        };
        for found in self.regex.captures_iter(text).filter(whole).take(self.most) {
            output.extend_from_slice(&text[copied..found.get_match().start()]);
            copied = found.get_match().end();
            let mut template = self.template.iter();
            while let Some(byte) = template.next() {
                let piece = match if *byte == b'\\' { template.next() } else { None } {
                    Some(digit @ b'0'..=b'9') => match usize::from(digit - b'0') {
                        // RE2 leaves the text alone when the template names a group that does not exist.
                        group if group >= found.len() => return Ok(text.clone()),
                        group => found.get(group).map_or(&[][..], |group| group.as_bytes()),
                    },
                    Some(b'\\') | None => std::slice::from_ref(byte),
                    Some(_) => break,
                };
                limit.check(output.len() + piece.len())?;
                output.extend_from_slice(piece);
            }
        }
        output.extend_from_slice(&text[copied..]);
        Ok(output.into())
    }
}
