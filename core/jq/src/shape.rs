//! What expressions need to know of a message's type, worked out once from its descriptor.

use crate::val::write_bytes;
use allcall_batch::support::lock;
use allcall_schema::prost_reflect::{self, DescriptorPool, FieldDescriptor};
use allcall_schema::{BytesAs, MessageDescriptor};
use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};

/// A type of message, and how its JSON was printed. Make it once for each type; it is cheap to clone.
#[derive(Clone)]
pub struct Shape(pub(crate) Arc<Types>);

/// A message's type and all the types that its fields lead to.
pub(crate) struct Types {
    pub(crate) root: Kind,
    pub(crate) bytes: BytesAs,
    /// Whether this is the type inside an `Any`. The next `Any` may hold another, so no name is an error there.
    pub(crate) is_payload: bool,
    messages: Vec<MessageType>,
    proto_names: bool,
    pool: DescriptorPool,
    payloads: Mutex<HashMap<String, Shape>>,
}

pub(crate) struct MessageType {
    pub(crate) name: String,
    /// In the order of their numbers, as they are printed.
    pub(crate) fields: Vec<Field>,
}

pub(crate) struct Field {
    /// The name as it is printed.
    pub(crate) name: String,
    other_name: String,
    pub(crate) kind: Kind,
    /// The JSON that it reads as when it is not printed.
    pub(crate) unset: Vec<u8>,
}

pub(crate) enum Kind {
    /// Read as it is printed. `example` is the JSON of one such value.
    Plain {
        example: String,
    },
    /// A number, which may be printed in quotes.
    Number,
    /// `bytes`, or a string, which proto2 lets hold any bytes.
    Text {
        is_bytes: bool,
    },
    /// A position in `Types::messages`.
    Message(usize),
    Any,
    List(Box<Kind>),
    Map(Box<Kind>),
}

impl Shape {
    /// The shape of `message`, when [`Json`](allcall_schema::Json) prints it with these two settings.
    pub fn new(message: MessageDescriptor, proto_names: bool, bytes: BytesAs) -> Self {
        Self(Arc::new(Types::new(message, proto_names, bytes)))
    }

    pub(crate) fn message(&self, position: usize) -> &MessageType {
        &self.0.messages[position]
    }

    pub(crate) fn descriptor(&self, position: usize) -> Option<MessageDescriptor> {
        self.0.pool.get_message_by_name(&self.message(position).name)
    }

    /// The shape of the message that an `Any`'s URL names, if the schema has it.
    pub(crate) fn payload(&self, url: &str) -> Option<Self> {
        let name = url.rsplit('/').next()?;
        let mut payloads = lock(&self.0.payloads);
        if let Some(known) = payloads.get(name) {
            return Some(known.clone());
        }
        let types = Types::new(self.0.pool.get_message_by_name(name)?, self.0.proto_names, self.0.bytes);
        let shape = Self(Arc::new(Types { is_payload: true, ..types }));
        payloads.insert(name.to_owned(), shape.clone());
        Some(shape)
    }
}

impl fmt::Debug for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Shape").field(&self.0.messages.first().map(|message| &message.name)).finish()
    }
}

impl MessageType {
    /// The position of the field that has `name` in either spelling.
    pub(crate) fn position(&self, name: &[u8]) -> Option<usize> {
        let printed = self.fields.iter().position(|field| field.name.as_bytes() == name);
        printed.or_else(|| self.fields.iter().position(|field| field.other_name.as_bytes() == name))
    }
}

impl Types {
    fn new(message: MessageDescriptor, proto_names: bool, bytes: BytesAs) -> Self {
        let pool = message.parent_pool().clone();
        let mut found = Found::default();
        let root = found.message(message);
        let mut messages = Vec::new();
        while let Some(message) = found.messages.get(messages.len()).cloned() {
            let fields = message.fields().map(|field| {
                let (json, proto) = (field.json_name().to_owned(), field.name().to_owned());
                let (name, other_name) = if proto_names { (proto, json) } else { (json, proto) };
                Field { name, other_name, kind: found.field(&field), unset: unset(&field, bytes) }
            });
            messages.push(MessageType { name: message.full_name().to_owned(), fields: fields.collect() });
        }
        Self { root, bytes, is_payload: false, messages, proto_names, pool, payloads: Mutex::default() }
    }
}

/// The messages that were met so far, in the order of their positions.
#[derive(Default)]
struct Found {
    messages: Vec<MessageDescriptor>,
    positions: HashMap<String, usize>,
}

impl Found {
    fn field(&mut self, field: &FieldDescriptor) -> Kind {
        match field.kind() {
            prost_reflect::Kind::Message(entry) if field.is_map() => {
                Kind::Map(Box::new(self.single(entry.map_entry_value_field().kind())))
            }
            kind if field.is_list() => Kind::List(Box::new(self.single(kind))),
            kind => self.single(kind),
        }
    }

    fn single(&mut self, kind: prost_reflect::Kind) -> Kind {
        match kind {
            prost_reflect::Kind::Message(message) => self.message(message),
            prost_reflect::Kind::Enum(values) => plain(&format!("\"{}\"", values.default_value().name())),
            prost_reflect::Kind::Bool => plain("true"),
            prost_reflect::Kind::String => Kind::Text { is_bytes: false },
            prost_reflect::Kind::Bytes => Kind::Text { is_bytes: true },
            _ => Kind::Number,
        }
    }

    fn message(&mut self, message: MessageDescriptor) -> Kind {
        match message.full_name().strip_prefix("google.protobuf.") {
            Some("Any") => Kind::Any,
            Some("Timestamp") => plain(r#""2000-01-01T00:00:00Z""#),
            Some("Duration") => plain(r#""1s""#),
            Some("FieldMask") => plain(r#""a""#),
            Some("Struct") => plain("{}"),
            Some("ListValue") => plain("[]"),
            Some("Value") => plain("null"),
            Some("BoolValue") => plain("true"),
            Some("StringValue") => Kind::Text { is_bytes: false },
            Some("BytesValue") => Kind::Text { is_bytes: true },
            Some("FloatValue" | "DoubleValue" | "Int32Value" | "UInt32Value" | "Int64Value" | "UInt64Value") => {
                Kind::Number
            }
            _ => Kind::Message(*self.positions.entry(message.full_name().to_owned()).or_insert_with(|| {
                self.messages.push(message);
                self.messages.len() - 1
            })),
        }
    }
}

fn plain(example: &str) -> Kind {
    Kind::Plain { example: example.to_owned() }
}

/// The JSON that a field reads as when it is not set.
pub fn unset(field: &FieldDescriptor, bytes_as: BytesAs) -> Vec<u8> {
    use prost_reflect::Value;
    // A proto3 `optional` field is the one member of a `oneof`.
    if field.containing_oneof().is_some() {
        return b"null".into();
    }
    let float = |number: f64, text: String| match number {
        f64::INFINITY => r#""Infinity""#.to_owned(),
        f64::NEG_INFINITY => r#""-Infinity""#.to_owned(),
        _ if number.is_nan() => r#""NaN""#.to_owned(),
        _ => text,
    };
    let text = |bytes: &[u8], form| {
        let mut json = String::new();
        write_bytes(bytes, form, &mut json);
        json
    };
    let json = match Value::default_value_for_field(field) {
        Value::Bool(value) => value.to_string(),
        Value::I32(number) => number.to_string(),
        Value::U32(number) => number.to_string(),
        Value::I64(number) => format!("\"{number}\""),
        Value::U64(number) => format!("\"{number}\""),
        Value::F32(number) => float(number.into(), number.to_string()),
        Value::F64(number) => float(number, number.to_string()),
        Value::String(string) => text(string.as_bytes(), BytesAs::Text),
        Value::Bytes(bytes) => text(&bytes, bytes_as),
        Value::EnumNumber(number) => enum_json(field, number),
        Value::List(_) => "[]".to_owned(),
        Value::Map(_) => "{}".to_owned(),
        Value::Message(_) => "null".to_owned(),
    };
    json.into_bytes()
}

fn enum_json(field: &FieldDescriptor, number: i32) -> String {
    match field.kind().as_enum() {
        Some(values) if values.full_name() != "google.protobuf.NullValue" => {
            // Of a number's aliases, the first that is declared is its name.
            let named = values.enum_descriptor_proto().value.iter().find(|value| value.number() == number);
            named.map_or_else(|| number.to_string(), |value| format!("\"{}\"", value.name()))
        }
        _ => "null".to_owned(),
    }
}
