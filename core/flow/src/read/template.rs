//! An expression that is written as a YAML mapping or list. It stands for itself, except that its strings may be jq.

use super::document::{Kind, Node, shortened};
use allcall_rows::json;

const QUOTES: &str = "if this is jq, put single quotes round the whole expression";

pub(super) fn jq(node: &Node) -> String {
    node.written(&embedded)
}

/// Why `node` looks like jq that has lost its quotes, which as data would do something else without any error.
///
/// `key` is the step's key that holds it, and `names` are those of the inputs and the steps.
pub(super) fn mistake(node: &Node, key: Option<&str>, names: &[String]) -> Option<String> {
    match key {
        Some("when" | "expect") => Some(format!("a list or a mapping is not true or false; {QUOTES}")),
        _ => mistake_within(node, matches!(key, Some("select" | "each" | "next")), names),
    }
}

fn mistake_within(node: &Node, sees_reply: bool, names: &[String]) -> Option<String> {
    match &*node.kind {
        Kind::List(items) => items.iter().find_map(|item| mistake_within(item, sees_reply, names)),
        Kind::Map(members) => members.iter().find_map(|member| match &*member.value.kind {
            Kind::Scalar { text, is_plain: true } if text.is_empty() => {
                Some(format!("`{}` has no value; {QUOTES}", shortened(&member.name)))
            }
            _ => mistake_within(&member.value, sees_reply, names),
        }),
        Kind::Scalar { text, .. } if embedded(text).is_some() => None,
        Kind::Scalar { text, is_plain: true } if sees_reply && text.starts_with('.') => {
            Some(format!("`{}` would be text; {QUOTES}", shortened(text)))
        }
        Kind::Scalar { text, .. } => text.split('$').skip(1).find_map(|rest| {
            let name = rest.trim_start_matches('{').split(|letter| !is_in_name(letter)).next()?;
            let advice = || format!("`${name}` would be text; for its value write `\\(${name})`, or {QUOTES}");
            names.iter().any(|known| known == name).then(advice)
        }),
    }
}

fn is_in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

/// The jq for a string that starts with a variable or has a `\(…)` in it.
fn embedded(text: &str) -> Option<String> {
    let variable = text.strip_prefix('$');
    if variable.is_some_and(|name| name.starts_with(|first: char| is_in_name(first) && !first.is_ascii_digit())) {
        // The line end closes any comment.
        return Some(format!("({text}\n)"));
    }
    text.contains("\\(").then(|| interpolated(text))
}

/// A jq string in which everything outside `\(…)` is as it stands in `text`, also quotes and backslashes.
fn interpolated(mut text: &str) -> String {
    let inner = |text: &str| {
        let quoted = json::quoted(text);
        quoted[1..quoted.len() - 1].to_owned()
    };
    let mut code = String::from('"');
    while let Some(start) = text.find("\\(") {
        let end = start + interpolation_length(&text[start..]);
        code += &inner(&text[..start]);
        code += &text[start..end];
        text = &text[end..];
    }
    code + &inner(text) + "\""
}

/// The length of the `\(…)` that `text` starts with, or of all of it if that is never closed.
fn interpolation_length(text: &str) -> usize {
    let (mut open, mut bytes) = (vec![b'('], text.bytes().enumerate().skip(2));
    while let Some((at, byte)) = bytes.next() {
        match (open.last(), byte) {
            (Some(b'"'), b'\\') => open.extend(bytes.next().map(|(_, next)| next).filter(|&next| next == b'(')),
            (Some(b'"'), b'"') | (Some(b'('), b')') => drop(open.pop()),
            (Some(b'('), b'"' | b'(') => open.push(byte),
            _ => {}
        }
        if open.is_empty() {
            return at + 1;
        }
    }
    text.len()
}
