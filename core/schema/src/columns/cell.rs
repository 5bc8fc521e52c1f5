//! One cell as the JSON for its field.

use super::{CellOptions, number, time};
use crate::json::{self, push_string};
use crate::suggest::folded;
use allcall_batch::Status;
use prost_reflect::{EnumDescriptor, Kind};

#[derive(Clone, Debug)]
pub(super) enum CellType {
    /// A string or bytes, kept exactly.
    Text,
    /// A duration or a field mask.
    TrimmedText,
    Integer,
    Float,
    Bool,
    Enum(EnumDescriptor),
    Timestamp,
    Json,
    /// A `google.protobuf.Value`, which has no type to go by.
    JsonOrText,
}

impl CellType {
    pub(super) fn of(kind: &Kind) -> Self {
        match kind {
            Kind::String | Kind::Bytes => Self::Text,
            Kind::Double | Kind::Float => Self::Float,
            Kind::Bool => Self::Bool,
            Kind::Enum(values) => Self::Enum(values.clone()),
            Kind::Message(message) => match message.full_name().strip_prefix("google.protobuf.") {
                Some("Timestamp") => Self::Timestamp,
                Some("Duration" | "FieldMask") => Self::TrimmedText,
                Some("Value") => Self::JsonOrText,
                Some(name) if name.ends_with("Value") => {
                    let wrapped = message.get_field_by_name("value");
                    wrapped.map_or(Self::Json, |field| Self::of(&field.kind()))
                }
                _ => Self::Json,
            },
            _ => Self::Integer,
        }
    }

    /// Appends the value, and tells whether there was one. An error's message is the rest of a sentence about the cell.
    pub(super) fn write(&self, cell: &str, options: &CellOptions, out: &mut String) -> Result<bool, Status> {
        let text = if matches!(self, Self::Text) { cell } else { cell.trim() };
        if text.is_empty() {
            return Ok(false);
        }
        let is_any_of = |words: &[&str]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
        match self {
            Self::Text | Self::TrimmedText => push_string(out, text),
            Self::Float if is_any_of(&["nan"]) => push_string(out, "NaN"),
            Self::Float if is_any_of(&["inf", "infinity"]) => push_string(out, "Infinity"),
            Self::Float if is_any_of(&["-inf", "-infinity"]) => push_string(out, "-Infinity"),
            Self::Float => push_string(out, &number::float(text, options.decimal_mark)?),
            Self::Integer => push_string(out, &number::integer(text, options.decimal_mark)?),
            Self::Bool if is_any_of(&["true", "yes", "1"]) => out.push_str("true"),
            Self::Bool if is_any_of(&["false", "no", "0"]) => out.push_str("false"),
            Self::Bool => return Err(Status::invalid_argument("is not true, false, yes, no, 1 or 0")),
            Self::Enum(values) if values.get_value_by_name(text).is_some() => push_string(out, text),
            Self::Enum(values) => {
                let name = folded(text);
                let mut alike = values.values().filter(|value| folded(value.name()) == name);
                let only = alike.next().filter(|_| alike.next().is_none());
                push_string(out, only.as_ref().map_or(text, |value| value.name()));
            }
            Self::Timestamp => push_string(out, &time::rfc_3339(text, options)?),
            Self::Json => {
                out.push_str(json::value(text).map_err(|fault| Status::invalid_argument(format!("is {fault}")))?)
            }
            Self::JsonOrText => match json::value(text) {
                Ok(value) => out.push_str(value),
                Err(_) => push_string(out, cell),
            },
        }
        Ok(true)
    }
}
