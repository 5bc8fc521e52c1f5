//! The type of a job's responses, from the schema and the expressions. It never depends on a reply.

use super::from_json::FromJson;
use super::types::{DEEPEST, Member, Members, Type};
use crate::Expression;
use allcall_jq::outline::{Literal, Step};
use allcall_schema::prost_reflect::{FieldDescriptor, Kind};
use allcall_schema::{BytesAs, MessageDescriptor};
use arrow_schema::{DataType, TimeUnit};

/// A message's deeper levels are JSON text, if it would otherwise make more columns than this.
const MOST_LEAVES: usize = 1000;

/// What the responses of one method are made from.
#[derive(Clone, Debug, Default)]
pub(crate) struct ResponseSource {
    /// The type of the replies. A raw job has none.
    pub(crate) reply: Option<MessageDescriptor>,
    /// The job's `each`, and then each `select`.
    pub(crate) expressions: Vec<Expression>,
    pub(crate) has_each: bool,
    pub(crate) gives_bytes: bool,
    /// Whether whole replies are shown in the text format.
    pub(crate) shows_text: bool,
    pub(crate) proto_names: bool,
    pub(crate) bytes: BytesAs,
}

/// What is known of a value. A message stays closed until it is needed, since it may be recursive or huge.
#[derive(Clone, PartialEq)]
enum Known {
    Leaf(Type),
    /// A part of a message that can hold any JSON.
    InsideJson,
    Literal(Literal),
    Message(MessageDescriptor),
    List(Box<Known>),
    Map(DataType, Box<Known>),
    Object(Vec<(String, Known)>),
}

impl Known {
    fn size(&self) -> usize {
        match self {
            Self::List(inner) | Self::Map(_, inner) => inner.size(),
            Self::Object(members) => 1 + members.iter().map(|(_, known)| known.size()).sum::<usize>(),
            _ => 1,
        }
    }
}

const UNKNOWN: Known = Known::Leaf(Type::Unknown);

impl ResponseSource {
    /// The type, with unknown parts where only the values can tell. What a path finds inside a `Struct` or an `Any` has
    /// the type `inside_json`.
    pub(super) fn foresee(&self, inside_json: &Type) -> Type {
        if !self.has_values() {
            return if self.gives_bytes || self.reply.is_none() { Type::Base64(DataType::Binary) } else { Type::TEXT };
        }
        let steps = Vec::from_iter(self.expressions.iter().flat_map(Expression::outline));
        self.type_of(after(&steps, self.reply.clone().map_or(UNKNOWN, of_message), &[]), inside_json, 0)
    }

    /// Whether the responses are something other than bytes or messages in the text format.
    pub(super) fn has_values(&self) -> bool {
        !self.gives_bytes && (!self.expressions.is_empty() || (self.reply.is_some() && !self.shows_text))
    }

    fn type_of(&self, known: Known, inside_json: &Type, depth: usize) -> Type {
        let inner = |known| self.type_of(known, inside_json, depth + 1);
        match known {
            Known::Leaf(leaf) => leaf,
            Known::InsideJson => inside_json.clone(),
            Known::Literal(literal) => of_literal(&literal),
            _ if depth >= DEEPEST => Type::Json,
            Known::List(items) => Type::list_of(inner(*items)),
            Known::Map(keys, values) => Type::Map(keys, Box::new(inner(*values))),
            Known::Object(members) => {
                Type::Struct(members.into_iter().map(|(name, known)| Member::new(name, inner(known))).collect())
            }
            Known::Message(_) => {
                let within = |levels, mut leaves| self.opened(&known, levels, &mut Vec::new(), &mut leaves);
                let deepest = (2..=DEEPEST - depth).rev().find_map(|levels| within(levels, MOST_LEAVES));
                deepest.or_else(|| within(1, usize::MAX)).unwrap_or(Type::Json)
            }
        }
    }

    /// The type of a part of a message, with structs down to `levels`, unless that takes more `leaves` than are left.
    fn opened(
        &self,
        known: &Known,
        levels: usize,
        outer: &mut Vec<MessageDescriptor>,
        leaves: &mut usize,
    ) -> Option<Type> {
        Some(match known {
            Known::List(items) => Type::list_of(self.opened(items, levels, outer, leaves)?),
            Known::Map(keys, values) => Type::Map(keys.clone(), Box::new(self.opened(values, levels, outer, leaves)?)),
            Known::Message(message) if levels > 0 && message.fields().len() > 0 && !outer.contains(message) => {
                outer.push(message.clone());
                let mut members = Members::default();
                members.is_message = true;
                for field in message.fields() {
                    let name = if self.proto_names { field.name() } else { field.json_name() };
                    members.push(member(name, &field, self.opened(&of_field(&field), levels - 1, outer, leaves)?));
                }
                for extension in message.extensions() {
                    let known = repeated(of_kind(extension.kind()), extension.is_list());
                    members.push(Member::new(extension.json_name(), self.opened(&known, levels - 1, outer, leaves)?));
                }
                outer.pop();
                Type::Struct(members)
            }
            other => {
                *leaves = leaves.checked_sub(1)?;
                if let Known::Leaf(leaf) = other { leaf.clone() } else { Type::Json }
            }
        })
    }
}

/// A field, which is null or its default when it is unset, as an expression sees it.
fn member(name: &str, field: &FieldDescriptor, of_type: Type) -> Member {
    let default = allcall_jq::unset_json(field, BytesAs::Base64);
    Member { default: Some(String::from_utf8_lossy(&default).into_owned()), ..Member::new(name, of_type) }
}

fn of_field(field: &FieldDescriptor) -> Known {
    match field.kind() {
        Kind::Message(entry) if field.is_map() => {
            let Known::Leaf(keys) = of_kind(entry.map_entry_key_field().kind()) else { return UNKNOWN };
            Known::Map(keys.data_type(), Box::new(of_kind(entry.map_entry_value_field().kind())))
        }
        kind => repeated(of_kind(kind), field.is_list()),
    }
}

fn repeated(known: Known, is_list: bool) -> Known {
    if is_list { Known::List(Box::new(known)) } else { known }
}

fn of_kind(kind: Kind) -> Known {
    plain(match kind {
        Kind::Message(message) => return of_message(message),
        Kind::Enum(values) if values.full_name() == "google.protobuf.NullValue" => return Known::Leaf(Type::Json),
        Kind::Enum(_) => return Known::Leaf(Type::Enum),
        Kind::Bool => DataType::Boolean,
        Kind::String => DataType::Utf8,
        Kind::Bytes => DataType::Binary,
        Kind::Float => DataType::Float32,
        Kind::Double => DataType::Float64,
        Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => DataType::Int32,
        Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 => DataType::Int64,
        Kind::Uint32 | Kind::Fixed32 => DataType::UInt32,
        Kind::Uint64 | Kind::Fixed64 => DataType::UInt64,
    })
}

fn of_message(message: MessageDescriptor) -> Known {
    match message.full_name().strip_prefix("google.protobuf.") {
        Some("Any" | "Struct" | "ListValue" | "Value") => Known::Leaf(Type::Json),
        Some("Timestamp") => plain(DataType::Timestamp(TimeUnit::Nanosecond, Some("UTC".into()))),
        Some("Duration") => plain(DataType::Duration(TimeUnit::Nanosecond)),
        Some("FieldMask") => plain(DataType::Utf8),
        Some(
            "BoolValue" | "StringValue" | "BytesValue" | "FloatValue" | "DoubleValue" | "Int32Value" | "UInt32Value"
            | "Int64Value" | "UInt64Value",
        ) => message.get_field(1).map_or(UNKNOWN, |value| of_field(&value)),
        _ => Known::Message(message),
    }
}

fn of_literal(literal: &Literal) -> Type {
    match literal {
        Literal::Null => Type::Unknown,
        Literal::Bool(_) => Type::Plain(DataType::Boolean),
        Literal::Whole(_) => Type::Plain(DataType::Int64),
        Literal::Text(_) => Type::TEXT,
    }
}

fn plain(data_type: DataType) -> Known {
    Known::Leaf(Type::Plain(data_type))
}

/// The type of the numbers that `unpack` gives. Few readers of tables know a float of 16 bits.
pub(super) fn unpacked(name: &str) -> Option<DataType> {
    Some(match name {
        "i8" => DataType::Int8,
        "i16" => DataType::Int16,
        "i32" => DataType::Int32,
        "i64" => DataType::Int64,
        "u8" => DataType::UInt8,
        "u16" => DataType::UInt16,
        "u32" => DataType::UInt32,
        "u64" => DataType::UInt64,
        "f16" | "bf16" | "f32" => DataType::Float32,
        "f64" => DataType::Float64,
        _ => return None,
    })
}

/// What is known of the results of `steps`. Of two `variables` with one name, the later counts.
fn after(steps: &[Step], input: Known, variables: &[(&str, Known)]) -> Known {
    steps.iter().fold(input, |known, step| match (step, known) {
        (Step::Name(name), Known::Message(message)) => {
            match message.get_field_by_json_name(name).or_else(|| message.get_field_by_name(name)) {
                Some(field) => of_field(&field),
                None => message
                    .get_extension_by_json_name(name)
                    .map_or(UNKNOWN, |extension| repeated(of_kind(extension.kind()), extension.is_list())),
            }
        }
        (Step::Name(name), Known::Object(members)) => {
            members.into_iter().find(|(own, _)| own == name).map_or(UNKNOWN, |(_, known)| known)
        }
        (Step::Name(_) | Step::Each, Known::Map(_, inner)) | (Step::Index(_) | Step::Each, Known::List(inner)) => {
            *inner
        }
        (Step::Name(_) | Step::Index(_) | Step::Each | Step::Slice, Known::Leaf(Type::Json) | Known::InsideJson) => {
            Known::InsideJson
        }
        (Step::Slice, known @ (Known::List(_) | Known::Leaf(Type::Plain(DataType::Utf8)))) | (Step::Same, known) => {
            known
        }
        // Each `{a: ., b: .}` of a pipe doubles the size.
        (Step::Object(members), known) if known.size() * members.len() <= 100 * MOST_LEAVES => Known::Object(
            members.iter().map(|(name, steps)| (name.clone(), after(steps, known.clone(), variables))).collect(),
        ),
        (Step::Collect(steps), known) => Known::List(Box::new(after(steps, known, variables))),
        (Step::Bind(None, _, body), known) => after(body, known, &[]),
        (Step::Bind(Some(name), source, body), known) => {
            let bound = (name.as_str(), after(source, known.clone(), variables));
            // As for objects, since each binding could double the size too.
            if bound.1.size() > MOST_LEAVES { UNKNOWN } else { after(body, known, &[variables, &[bound]].concat()) }
        }
        (Step::Variable(name), _) => {
            variables.iter().rfind(|(own, _)| own == name).map_or(UNKNOWN, |(_, known)| known.clone())
        }
        // The length of a number is its size.
        (Step::Length, Known::Leaf(Type::Plain(number))) if number.is_numeric() => UNKNOWN,
        (Step::Length, _) => plain(DataType::Int64),
        (Step::Unpack(name), _) => unpacked(name).map_or(UNKNOWN, |number| Known::List(Box::new(plain(number)))),
        (Step::Literal(literal), _) => Known::Literal(literal.clone()),
        (Step::Compare(..) | Step::Bool, _) => plain(DataType::Boolean),
        (Step::Text, _) => plain(DataType::Utf8),
        (Step::Either(branches), known) => {
            branches.iter().map(|steps| after(steps, known.clone(), variables)).reduce(either).unwrap_or(UNKNOWN)
        }
        _ => UNKNOWN,
    })
}

/// What is known of a value that is one of two.
fn either(left: Known, right: Known) -> Known {
    match (left, right) {
        (left, right) if left == right => left,
        (Known::Literal(Literal::Null), other) | (other, Known::Literal(Literal::Null)) => other,
        (Known::Literal(left), right @ Known::Literal(_)) => either(Known::Leaf(of_literal(&left)), right),
        (Known::Literal(literal), Known::Leaf(leaf)) | (Known::Leaf(leaf), Known::Literal(literal)) => {
            let fits = match (&literal, &leaf) {
                (Literal::Whole(whole), Type::Plain(number)) if number.is_numeric() => {
                    super::widen::fits(&leaf, &whole.to_string(), FromJson::default())
                }
                (Literal::Text(_), Type::Enum) => true,
                _ => of_literal(&literal) == leaf,
            };
            if fits { Known::Leaf(leaf) } else { UNKNOWN }
        }
        _ => UNKNOWN,
    }
}
