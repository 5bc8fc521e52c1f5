//! From YAML or JSON to a tree in which each node knows its line. The tree is bounded, also with its aliases written out.

use allcall_rows::json;
use saphyr_parser::{Event, Parser, ScalarStyle, ScanError};
use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

const MOST_BYTES: usize = 1 << 20;
const DEEPEST: usize = 64;
/// What a node counts for besides its text, towards [`MOST_EXPANDED`].
const NODE_SIZE: usize = 16;
const MOST_EXPANDED: usize = 4 << 20;

/// What is wrong with a flow, and where.
pub(super) struct Fault {
    pub(super) line: usize,
    pub(super) message: String,
}

pub(super) type Read<T> = Result<T, Fault>;

#[derive(Clone)]
pub(super) struct Node {
    pub(super) line: usize,
    pub(super) kind: Rc<Kind>,
    size: usize,
    depth: usize,
}

pub(super) enum Kind {
    /// One that is plain has no quotes, so it may be a number, `true`, `false` or `null`.
    Scalar {
        text: String,
        is_plain: bool,
    },
    List(Vec<Node>),
    Map(Vec<Member>),
}

#[derive(Clone)]
pub(super) struct Member {
    pub(super) name: String,
    pub(super) line: usize,
    pub(super) value: Node,
}

pub(super) fn fault<T>(line: usize, message: impl Into<String>) -> Read<T> {
    Err(Fault { line, message: message.into() })
}

/// A list or a mapping whose end has not come. The parts of a mapping are its keys and values in turn.
struct Open {
    line: usize,
    anchor: usize,
    parts: Vec<Node>,
}

pub(super) fn parse(text: &str) -> Read<Node> {
    if text.len() > MOST_BYTES {
        return fault(1, format!("a flow has at most {} MiB", MOST_BYTES >> 20));
    }
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    if let Some(position) = text.find('\0') {
        return fault(text[..position].matches('\n').count() + 1, "a flow is text, and this has a zero byte");
    }
    let text = &*with_yaml_escapes(text);
    let (mut open, mut anchors, mut root, mut total) = (Vec::<Open>::new(), HashMap::<usize, Node>::new(), None, 0);
    for event in Parser::new_from_str(text) {
        let (event, span) = event.or_else(|error| malformed(text, &error))?;
        let line = span.start.line();
        let (node, anchor) = match event {
            Event::Scalar(text, style, anchor, tag) => {
                if tag.as_ref().is_some_and(|tag| !tag.is_yaml_core_schema()) {
                    return fault(line, "a flow has no tags; put quotes round a value that starts with `!`");
                }
                let is_plain = style == ScalarStyle::Plain && tag.is_none_or(|tag| tag.suffix != "str");
                let (size, kind) = (NODE_SIZE + text.len(), Kind::Scalar { text: text.into_owned(), is_plain });
                total += size;
                (Node { line, kind: Rc::new(kind), size, depth: 0 }, anchor)
            }
            Event::Alias(anchor) => {
                let Some(node) = anchors.get(&anchor) else {
                    return fault(line, "an alias cannot be inside its anchor");
                };
                total += node.size;
                (Node { line, ..node.clone() }, 0)
            }
            Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                open.push(Open { line, anchor, parts: Vec::new() });
                total += NODE_SIZE;
                if open.len() > DEEPEST {
                    return too_deep(line);
                }
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let Some(Open { line, anchor, parts }) = open.pop() else { continue };
                let size = NODE_SIZE + parts.iter().map(|part| part.size).sum::<usize>();
                let depth = 1 + parts.iter().map(|part| part.depth).max().unwrap_or(0);
                let kind = if event == Event::SequenceEnd { Kind::List(parts) } else { Kind::Map(members(&parts)?) };
                (Node { line, kind: Rc::new(kind), size, depth }, anchor)
            }
            _ => continue,
        };
        if total > MOST_EXPANDED {
            return fault(line, format!("with any aliases written out, the flow is over {} MiB", MOST_EXPANDED >> 20));
        }
        if open.len() + node.depth > DEEPEST {
            return too_deep(line);
        }
        if anchor != 0 {
            anchors.insert(anchor, node.clone());
        }
        match open.last_mut() {
            Some(parent) => parent.parts.push(node),
            None if root.is_none() => root = Some(node),
            None if node.is_null() => {}
            None => return fault(node.line, "a file holds one flow, and this is a second document"),
        }
    }
    root.map_or_else(|| fault(1, "the flow is empty; it needs `steps`"), Ok)
}

/// JSON may spell one character as two `\u` escapes, as Python does for an emoji. YAML spells it as one `\U` escape.
fn with_yaml_escapes(text: &str) -> Cow<'_, str> {
    if !text.contains("\\u") || serde_json::from_str::<serde::de::IgnoredAny>(text).is_err() {
        return text.into();
    }
    let (mut yaml, mut rest) = (String::new(), text);
    while let Some(start) = rest.find('\\') {
        let pair = rest.get(start..start + 12).and_then(|pair| serde_json::from_str(&format!("\"{pair}\"")).ok());
        let (escape, length) = match pair.filter(|letter: &char| letter.len_utf16() == 2) {
            Some(letter) => (format!("\\U{:08x}", u32::from(letter)), 12),
            None => (rest[start..start + 2].to_owned(), 2),
        };
        yaml.extend([&rest[..start], &escape]);
        rest = &rest[start + length..];
    }
    (yaml + rest).into()
}

fn too_deep<T>(line: usize) -> Read<T> {
    fault(line, format!("the flow is nested more than {DEEPEST} deep"))
}

fn malformed<T>(text: &str, error: &ScanError) -> Read<T> {
    let line = error.marker().line().clamp(1, text.lines().count().max(1));
    // The parser may name the line before the one with the tab.
    let mut near = text.lines().zip(1..).skip(line - 1).take(2);
    let tabbed = near.find(|(text, _)| text.trim_start_matches(' ').starts_with('\t'));
    // JSON may be indented with tabs.
    if let Some((_, line)) = tabbed.filter(|_| !text.trim_start().starts_with('{')) {
        return fault(line, format!("this is not valid YAML: {}; indent with spaces, not tabs", error.info()));
    }
    let has_variable = text.lines().nth(line - 1).is_some_and(|line| line.contains('$'));
    let advice = if has_variable { "; an expression with brackets or `: ` needs single quotes round it" } else { "" };
    fault(line, format!("this is not valid YAML or JSON: {}{advice}", error.info()))
}

/// The members of a mapping, with those of `<<` that it lacks itself.
fn members(parts: &[Node]) -> Read<Vec<Member>> {
    let (mut members, mut merged, mut names) = (Vec::new(), Vec::new(), HashSet::new());
    for pair in parts.chunks_exact(2) {
        let (line, value) = (pair[0].line, &pair[1]);
        let Kind::Scalar { text: name, is_plain } = &*pair[0].kind else {
            return fault(line, "a key must be a name; an expression with brackets needs single quotes round it");
        };
        if name == "<<" && *is_plain {
            for other in value.items() {
                let Kind::Map(others) = &*other.kind else { return fault(line, "`<<` takes a mapping") };
                merged.extend(others);
            }
        } else if names.insert(name.as_str()) {
            // An empty value has the position of whatever follows it.
            let value = if value.is_null() { Node { line, ..value.clone() } } else { value.clone() };
            members.push(Member { name: name.clone(), line, value });
        } else {
            return fault(line, format!("`{}` is given twice", shortened(name)));
        }
    }
    members.extend(merged.into_iter().filter(|member| names.insert(&member.name)).cloned());
    Ok(members)
}

/// The start of a name that may be long, on one line.
pub(super) fn shortened(name: &str) -> String {
    name.chars().take(80).map(|letter| if letter.is_control() { ' ' } else { letter }).collect()
}

impl Node {
    pub(super) fn is_null(&self) -> bool {
        self.plain().is_some_and(|text| matches!(text, "" | "~" | "null" | "Null" | "NULL"))
    }

    /// The text of a scalar.
    pub(super) fn text(&self) -> Option<&str> {
        if let Kind::Scalar { text, .. } = &*self.kind { Some(text) } else { None }
    }

    fn plain(&self) -> Option<&str> {
        if let Kind::Scalar { text, is_plain: true } = &*self.kind { Some(text) } else { None }
    }

    pub(super) fn members(&self) -> Option<&[Member]> {
        if let Kind::Map(members) = &*self.kind { Some(members) } else { None }
    }

    /// The items of a list. Null has none, and anything else is a list of itself.
    pub(super) fn items(&self) -> &[Self] {
        match &*self.kind {
            Kind::List(items) => items,
            _ if self.is_null() => &[],
            _ => std::slice::from_ref(self),
        }
    }

    pub(super) fn to_json(&self) -> String {
        self.written(&|_| None)
    }

    /// As JSON, but `instead` may give other text for a string.
    pub(super) fn written(&self, instead: &dyn Fn(&str) -> Option<String>) -> String {
        match &*self.kind {
            Kind::Scalar { text, .. } => self.literal().or_else(|| instead(text)).unwrap_or_else(|| json::quoted(text)),
            Kind::List(items) => {
                format!("[{}]", Vec::from_iter(items.iter().map(|one| one.written(instead))).join(","))
            }
            Kind::Map(members) => {
                let member = |one: &Member| format!("{}:{}", json::quoted(&one.name), one.value.written(instead));
                format!("{{{}}}", Vec::from_iter(members.iter().map(member)).join(","))
            }
        }
    }

    /// The JSON of a scalar that is no string. Only what JSON calls a number is one, so `007` keeps its zeros.
    fn literal(&self) -> Option<String> {
        let text = self.plain()?;
        let is_number = text.starts_with(|first: char| first == '-' || first.is_ascii_digit())
            && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
        match text {
            _ if self.is_null() => Some("null".to_owned()),
            "true" | "True" | "TRUE" | "false" | "False" | "FALSE" => Some(text.to_ascii_lowercase()),
            _ => is_number.then(|| text.to_owned()),
        }
    }
}
