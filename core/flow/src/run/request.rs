//! A request that an expression has made. Unlike the expression's own value, it can pass between threads.

use allcall_jq::Value;
use allcall_rows::{GivenRequest, json};
use allcall_schema::{Node, Tree};
use base64::{Engine, engine::general_purpose::STANDARD};
use std::borrow::Cow;
use std::sync::Arc;

/// It is cheap to clone, since one may serve every call of a step.
#[derive(Clone)]
pub(super) struct Request {
    root: Arc<Part>,
    /// Roughly its memory.
    pub(super) size: usize,
}

enum Part {
    Plain(Node<'static>),
    List(Vec<Part>),
    Object(Vec<(String, Part)>),
    Json(String),
}

impl Request {
    pub(super) fn empty() -> Self {
        Self { root: Arc::new(Part::Object(Vec::new())), size: 0 }
    }

    pub(super) fn of(value: &Value) -> Self {
        let mut size = 0;
        Self { root: Arc::new(Part::of(value, &mut size)), size }
    }

    pub(super) fn given(self) -> GivenRequest {
        GivenRequest::Tree { size: self.size, tree: Box::new(self) }
    }
}

impl Part {
    fn of(tree: &dyn Tree, size: &mut usize) -> Self {
        let node = tree.node();
        *size += size_of::<Self>()
            + match &node {
                Node::Text(text) => text.len(),
                Node::Bytes(bytes) => bytes.len(),
                _ => 0,
            };
        Self::Plain(match node {
            Node::Null => Node::Null,
            Node::Bool(value) => Node::Bool(value),
            Node::Whole(whole) => Node::Whole(whole),
            Node::Float(float) => Node::Float(float),
            Node::Text(text) => Node::Text(text.into_owned().into()),
            Node::Bytes(bytes) => Node::Bytes(bytes.into_owned().into()),
            Node::Other => return Self::Json(tree.json().into_owned()),
            Node::List => {
                let mut items = Vec::new();
                tree.parts(&mut |_, item| {
                    items.push(Self::of(item, size));
                    true
                });
                return Self::List(items);
            }
            Node::Object => {
                let mut members = Vec::new();
                tree.parts(&mut |name, member| {
                    members.push((name.to_owned(), Self::of(member, size)));
                    true
                });
                return Self::Object(members);
            }
        })
    }
}

impl Tree for Part {
    fn node(&self) -> Node<'_> {
        match self {
            Self::Plain(Node::Text(text)) => Node::Text(Cow::Borrowed(text)),
            Self::Plain(Node::Bytes(bytes)) => Node::Bytes(Cow::Borrowed(bytes)),
            Self::Plain(node) => node.clone(),
            Self::List(_) => Node::List,
            Self::Object(_) => Node::Object,
            Self::Json(_) => Node::Other,
        }
    }

    fn parts(&self, visit: &mut dyn FnMut(&str, &dyn Tree) -> bool) {
        match self {
            Self::List(items) => drop(items.iter().all(|item| visit("", item))),
            Self::Object(members) => drop(members.iter().all(|(name, member)| visit(name, member))),
            Self::Plain(_) | Self::Json(_) => {}
        }
    }

    fn json(&self) -> Cow<'_, str> {
        match self {
            Self::Json(json) => json.into(),
            Self::Plain(Node::Bool(value)) => value.to_string().into(),
            Self::Plain(Node::Whole(whole)) => whole.to_string().into(),
            Self::Plain(Node::Float(float)) => Value::float(*float).to_json().into(),
            Self::Plain(Node::Text(text)) => json::quoted(text).into(),
            Self::Plain(Node::Bytes(bytes)) => json::quoted(&STANDARD.encode(bytes)).into(),
            Self::Plain(_) => "null".into(),
            Self::List(items) => format!("[{}]", Vec::from_iter(items.iter().map(Tree::json)).join(",")).into(),
            Self::Object(members) => {
                let members = members.iter().map(|(name, member)| format!("{}:{}", json::quoted(name), member.json()));
                format!("{{{}}}", Vec::from_iter(members).join(",")).into()
            }
        }
    }
}

impl Tree for Request {
    fn node(&self) -> Node<'_> {
        self.root.node()
    }

    fn parts(&self, visit: &mut dyn FnMut(&str, &dyn Tree) -> bool) {
        self.root.parts(visit);
    }

    fn json(&self) -> Cow<'_, str> {
        self.root.json()
    }
}
