//! Values that are shaped like JSON and need not be text, such as the results of an expression or an Arrow table's cells.

use super::text::{self, Scanner};
use std::borrow::Cow;

/// A value that can be walked.
pub trait Tree {
    /// What it is.
    fn node(&self) -> Node<'_>;

    /// Gives `visit` each member of an object, or each item of a list with an empty name, for as long as it returns true.
    fn parts(&self, visit: &mut dyn FnMut(&str, &dyn Tree) -> bool);

    /// The value as JSON.
    fn json(&self) -> Cow<'_, str>;
}

/// The kind of a [`Tree`], with the content of one that has no parts.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Node<'a> {
    Null,
    Bool(bool),
    Whole(i128),
    Float(f64),
    Text(Cow<'a, str>),
    /// The content itself, and not its base64.
    Bytes(Cow<'a, [u8]>),
    List,
    Object,
    /// Anything else. Only its [JSON](Tree::json) tells.
    Other,
}

/// One JSON value as a [`Tree`]. Its numbers stay text, so that no digit is lost.
#[derive(Clone, Copy, Debug)]
pub struct JsonTree<'a>(&'a str);

impl<'a> JsonTree<'a> {
    /// `None` if `json` is not one JSON value.
    pub fn new(json: &'a str) -> Option<Self> {
        text::value(json).ok().map(Self)
    }
}

impl Tree for JsonTree<'_> {
    fn node(&self) -> Node<'_> {
        match self.0.as_bytes().first() {
            Some(b'n') => Node::Null,
            Some(b't') => Node::Bool(true),
            Some(b'f') => Node::Bool(false),
            Some(b'[') => Node::List,
            Some(b'{') => Node::Object,
            Some(b'"') => Scanner::new(self.0).string().map_or(Node::Other, |token| Node::Text(token.text)),
            _ => Node::Other,
        }
    }

    fn parts(&self, visit: &mut dyn FnMut(&str, &dyn Tree) -> bool) {
        let (mut json, is_list) = (Scanner::new(self.0), self.0.starts_with('['));
        let mut more = if is_list { json.open_list() } else { json.open_object() };
        while matches!(more, Ok(true)) {
            // A name that is half of a surrogate pair cannot be read. It is passed on as one that nothing has.
            let name = if is_list { Ok("".into()) } else { json.name().map(|name| name.text) };
            let (name, part) = match name.and_then(|name| Ok((name, json.skip()?))) {
                Ok(member) => member,
                Err(_) => ("\u{fffd}".into(), ""),
            };
            if !visit(&name, &JsonTree(part)) || part.is_empty() {
                return;
            }
            more = json.has_more(if is_list { "]" } else { "}" });
        }
    }

    fn json(&self) -> Cow<'_, str> {
        self.0.into()
    }
}
