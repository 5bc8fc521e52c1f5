//! Regular expressions in RE2's syntax, which the `regex` crate nearly shares.

use super::strings::{TextUnit, rewrite};
use crate::{
    graph::{Kernel, Ops},
    tensor::{Limit, Tensor, invalid},
};
use allcall_batch::Status;
use bytes::Bytes;
use regex::bytes::{Captures, Regex, RegexBuilder};

/// The longest pattern, and the most memory for its compiled form, in bytes.
const MAX_PATTERN: usize = 1 << 14;
const MAX_COMPILED: usize = 1 << 21;
const MAX_REWRITE: usize = 1 << 20;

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

/// Translates a pattern from RE2's syntax to the `regex` crate's. In RE2, `\d`, `\s`, `\w` and `\b` are ASCII, there
/// are `\Q...\E` and octal escapes, classes have no operators, and a `{` that starts no count is a literal.
fn translate(pattern: &[u8]) -> Result<String, Status> {
    if pattern.len() > MAX_PATTERN {
        return Err(invalid!("a pattern has at most {MAX_PATTERN} bytes, not {}", pattern.len()));
    }
    let mut rest = str::from_utf8(pattern).map_err(|_| invalid!("the pattern is not UTF-8"))?;
    // Where the members of the open class begin in `translated`.
    let (mut translated, mut class) = (String::new(), None);
    while let Some(letter) = rest.chars().next() {
        rest = &rest[letter.len_utf8()..];
        match (letter, class) {
            ('\\', _) => translated += &translate_escape(&mut rest),
            ('{', None) if !starts_count(rest) => translated += r"\{",
            ('[', None) => {
                let negation = usize::from(rest.starts_with('^'));
                translated.extend(["[", take(&mut rest, negation)]);
                class = Some(translated.len());
            }
            ('[', Some(_)) if rest.starts_with(':') && rest.contains(":]") => {
                let length = rest.find(":]").map_or(0, |end| end + 2);
                translated.extend(["[", take(&mut rest, length)]);
            }
            (']', Some(start)) if translated.len() > start => {
                translated.push(letter);
                class = None;
            }
            ('[' | ']' | '&' | '~', Some(_)) => translated.extend(['\\', letter]),
            ('-', Some(_)) if translated.ends_with('-') => translated += r"\-",
            _ => translated.push(letter),
        }
    }
    Ok(translated)
}

fn take<'a>(rest: &mut &'a str, length: usize) -> &'a str {
    let taken;
    (taken, *rest) = rest.split_at(length);
    taken
}

/// Whether the text after a `{` is `2}`, `2,}` or `2,3}`.
fn starts_count(rest: &str) -> bool {
    let is_digit = |letter: char| letter.is_ascii_digit();
    let after = rest.trim_start_matches(is_digit);
    after.len() < rest.len() && after.strip_prefix(',').unwrap_or(after).trim_start_matches(is_digit).starts_with('}')
}

/// Translates the escape at the start of `rest`, which follows a backslash, and advances past it.
fn translate_escape(rest: &mut &str) -> String {
    let octal = rest.bytes().take(3).take_while(|digit| (b'0'..=b'7').contains(digit)).count();
    if octal > 1 || rest.starts_with('0') {
        return format!(r"\x{{{:x}}}", u32::from_str_radix(take(rest, octal), 8).unwrap_or_default());
    }
    match take(rest, rest.chars().next().map_or(0, char::len_utf8)) {
        "d" => "[0-9]".into(),
        "D" => "[^0-9]".into(),
        "s" => r"[\t\n\f\r ]".into(),
        "S" => r"[^\t\n\f\r ]".into(),
        "w" => "[0-9A-Za-z_]".into(),
        "W" => "[^0-9A-Za-z_]".into(),
        letter @ ("b" | "B") => format!(r"(?-u:\{letter})"),
        letter @ ("<" | ">") => letter.into(),
        "Q" => {
            let literal;
            (literal, *rest) = rest.split_once(r"\E").unwrap_or((rest, ""));
            regex::escape(literal)
        }
        letter @ ("p" | "P" | "x") if rest.starts_with('{') => {
            let name = take(rest, rest.find('}').map_or(0, |end| end + 1));
            name.strip_prefix("{^").map_or_else(|| format!(r"\{letter}{name}"), |name| format!(r"[^\{letter}{{{name}]"))
        }
        letter => format!(r"\{letter}"),
    }
}

fn compile(pattern: &str) -> Result<Regex, Status> {
    RegexBuilder::new(pattern)
        .size_limit(MAX_COMPILED)
        .nest_limit(64)
        .build()
        // Keep only the cause. The lines above it show the translated pattern, which the user did not write.
        .map_err(|error| invalid!("bad pattern: {}", error.to_string().rsplit("\nerror: ").next().unwrap_or_default()))
}

fn compile_whole(pattern: &[u8]) -> Result<Regex, Status> {
    let pattern = translate(pattern)?;
    // Compile it alone first, since an invalid pattern such as `a)(b` would become valid once it is put in a group.
    compile(&pattern)?;
    compile(&format!(r"\A(?:{pattern})\z"))
}

fn matches(input: &Tensor, regex: &Regex) -> Result<Tensor, Status> {
    Tensor::new(input.shape(), input.as_slice::<Bytes>()?.iter().map(|text| regex.is_match(text)).collect())
}

struct Replace {
    regex: Regex,
    template: Vec<TemplatePart>,
    most: usize,
}

enum TemplatePart {
    Text(Bytes),
    Group(usize),
}

/// `\0` to `\9` stand for the groups, and `\\` for a backslash. Any other escape ends the template.
fn pieces(template: &Bytes) -> Vec<TemplatePart> {
    let (mut pieces, mut rest) = (Vec::new(), &template[..]);
    while let Some(at) = memchr::memchr(b'\\', rest) {
        pieces.push(TemplatePart::Text(template.slice_ref(&rest[..at])));
        pieces.push(match rest.get(at + 1) {
            Some(digit @ b'0'..=b'9') => TemplatePart::Group(usize::from(digit - b'0')),
            Some(b'\\') | None => TemplatePart::Text(Bytes::from_static(b"\\")),
            Some(_) => return pieces,
        });
        rest = rest.get(at + 2..).unwrap_or_default();
    }
    pieces.push(TemplatePart::Text(template.slice_ref(rest)));
    pieces
}

impl Replace {
    fn new(pattern: &[u8], template: &Bytes, everywhere: bool) -> Result<Replace, Status> {
        if template.len() > MAX_REWRITE {
            return Err(invalid!("a rewrite has at most {MAX_REWRITE} bytes, not {}", template.len()));
        }
        let most = if everywhere { usize::MAX } else { 1 };
        Ok(Replace { regex: compile(&translate(pattern)?)?, template: pieces(template), most })
    }

    fn apply(&self, text: &Bytes, limit: Limit) -> Result<Bytes, Status> {
        let (mut output, mut copied) = (Vec::new(), 0);
        // An empty match must not split a character.
        let whole = |found: &Captures<'_>| {
            text.get(found.get_match().start()).is_none_or(|&byte| TextUnit::Character.starts_at(byte))
        };
        for found in self.regex.captures_iter(text).filter(whole).take(self.most) {
            output.extend_from_slice(&text[copied..found.get_match().start()]);
            copied = found.get_match().end();
            for piece in &self.template {
                let piece = match *piece {
                    TemplatePart::Text(ref piece) => piece,
                    // RE2 leaves the text alone when the template names a group that does not exist.
                    TemplatePart::Group(group) if group >= found.len() => return Ok(text.clone()),
                    TemplatePart::Group(group) => found.get(group).map_or(&[][..], |group| group.as_bytes()),
                };
                limit.check(output.len() + piece.len())?;
                output.extend_from_slice(piece);
            }
        }
        output.extend_from_slice(&text[copied..]);
        Ok(output.into())
    }
}
