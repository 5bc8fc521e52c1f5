//! Messages, whose fields are read from their JSON when they are asked for, or made up for an example.

use super::{Array, Computed, Error, Object, Origin, Text, Val, read, scan, write_bytes};
use crate::shape::{Field, Kind, MessageType, Shape};
use crate::trial;
use std::cell::OnceCell;
use std::rc::Rc;

/// An example's messages are unset below this depth, so that `recurse(.child)` ends.
const DEEPEST_EXAMPLE: usize = 16;

#[derive(Clone)]
pub(crate) struct Type {
    pub(super) shape: Shape,
    pub(super) position: usize,
}

impl Type {
    pub(super) fn message(&self) -> &MessageType {
        self.shape.message(self.position)
    }

    fn is_payload(&self) -> bool {
        self.shape.0.is_payload && self.position == 0
    }

    pub(super) fn field(&self, name: &[u8]) -> Option<&Field> {
        let message = self.message();
        message.position(name).map(|position| &message.fields[position])
    }

    /// What `name` reads as when the message does not have it.
    pub(super) fn absent(&self, name: &[u8]) -> Computed {
        match self.field(name) {
            Some(field) => {
                let json = Text::from(field.unset.clone());
                Ok(read(&json, &json, &field.kind, &self.shape))
            }
            // Extensions are named in brackets, and differ from one schema to the next.
            None if name.starts_with(b"[") || self.is_payload() => Ok(Val::Null),
            None => Err(self.no_such_field(name)),
        }
    }

    #[cold]
    fn no_such_field(&self, name: &[u8]) -> Error {
        let (message, shown) = (self.message(), String::from_utf8_lossy(name));
        let hint = allcall_schema::suggestion(&shown, message.fields.iter().map(|field| field.name.clone()));
        let text = Text::from(format!("`{}` has no field `{shown}`{hint}", message.name));
        trial::note_missed(name, &text);
        Error::new(Val::String(text, Origin::NoSuchField))
    }
}

pub(crate) struct Message {
    of_type: Type,
    source: Source,
    /// Each member that is printed. A message among them is still unread.
    members: OnceCell<Rc<Object>>,
}

enum Source {
    Printed(Text),
    Example { depth: usize },
}

impl Message {
    pub(super) fn printed(of_type: Type, json: Text) -> Self {
        Self { of_type, source: Source::Printed(json), members: OnceCell::new() }
    }

    /// The text that the decoder printed. An example has none.
    pub(super) fn json(&self) -> Option<&Text> {
        match &self.source {
            Source::Printed(json) => Some(json),
            Source::Example { .. } => None,
        }
    }

    /// The members, which are read once and kept.
    pub(super) fn object(&self) -> Rc<Object> {
        let read_all = || {
            let mut object: Object = match &self.source {
                Source::Printed(json) => {
                    let keyed = scan::members(json).map(|(key, value)| (read::string(json, key), value));
                    keyed
                        .map(|(key, value)| (key.clone(), self.member(json, self.of_type.field(&key), value)))
                        .collect()
                }
                Source::Example { depth } => {
                    self.each_field(|field| example(&field.kind, &self.of_type.shape, depth + 1))
                }
            };
            object.of_type = Some(self.of_type.clone());
            Rc::new(object)
        };
        self.members.get_or_init(read_all).clone()
    }

    /// The members for `.[]`, comparing and printing.
    ///
    /// An example's are all null: its type may be recursive, and a real reply has only some of them.
    pub(super) fn listed(&self) -> Rc<Object> {
        match self.source {
            Source::Printed(_) => self.object(),
            Source::Example { .. } => Rc::new(self.each_field(|_| Val::Null)),
        }
    }

    /// `None` for the payload of an `Any`, which is printed with its `@type`.
    pub(crate) fn descriptor(&self) -> Option<allcall_schema::MessageDescriptor> {
        self.of_type.shape.descriptor(self.of_type.position).filter(|_| !self.of_type.is_payload())
    }

    /// The names of all its fields, as they are printed.
    pub(crate) fn field_names(&self) -> Vec<String> {
        let own = self.of_type.message().fields.iter().map(|field| field.name.clone());
        self.of_type.is_payload().then(|| "@type".to_owned()).into_iter().chain(own).collect()
    }

    /// One field, with no other read or kept. Gives nothing if it takes more than that.
    pub(crate) fn field_once(&self, name: &[u8]) -> Option<Val> {
        let (json, field) = (self.json()?, self.of_type.field(name)?);
        for (key, value) in scan::members(json) {
            let key = scan::unquoted(key).filter(|key| !key.contains(&b'\\'))?;
            if key == field.name.as_bytes() {
                return Some(self.member(json, Some(field), value));
            }
        }
        self.of_type.absent(name).ok()
    }

    fn member(&self, json: &Text, field: Option<&Field>, value: &[u8]) -> Val {
        match field {
            Some(field) => read(json, value, &field.kind, &self.of_type.shape),
            None => read::plain(json, value),
        }
    }

    fn each_field(&self, value: impl Fn(&Field) -> Val) -> Object {
        self.of_type.message().fields.iter().map(|field| (field.name.as_str().into(), value(field))).collect()
    }
}

/// A value of this kind in which everything is set. Numbers and strings are 1, which most functions take.
pub(crate) fn example(kind: &Kind, shape: &Shape, depth: usize) -> Val {
    let from_json = |json: &str| {
        let json = Text::from(json);
        read(&json, &json, kind, shape)
    };
    match kind {
        Kind::Plain { example } => from_json(example),
        Kind::Number => from_json("1"),
        Kind::Text { is_bytes: false } => Val::text("1"),
        Kind::Text { is_bytes: true } => {
            let mut json = String::new();
            write_bytes(b"1", shape.0.bytes, &mut json);
            from_json(&json)
        }
        Kind::Any => Object::default().into(),
        Kind::Message(_) if depth > DEEPEST_EXAMPLE => Val::Null,
        Kind::Message(position) => {
            let of_type = Type { shape: shape.clone(), position: *position };
            Val::Message(Rc::new(Message { of_type, source: Source::Example { depth }, members: OnceCell::new() }))
        }
        Kind::List(kind) => {
            let mut array = Array::default();
            if depth <= DEEPEST_EXAMPLE {
                array.push(example(kind, shape, depth));
                array.is_example = true;
            }
            array.into()
        }
        Kind::Map(kind) => {
            let mut object = Object::default();
            if depth <= DEEPEST_EXAMPLE {
                object.insert("1".into(), example(kind, shape, depth));
                object.is_example = true;
            }
            object.into()
        }
    }
}
