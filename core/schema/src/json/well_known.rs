//! The well-known types that have JSON forms of their own.

use super::fault::{Converted, Fault};
use prost::Message;
use prost_reflect::MessageDescriptor;
use prost_reflect::prost_types::{Duration, FieldMask, Timestamp};
use std::ops::RangeInclusive;

/// The years 1 to 9999, and 10,000 years either way, as the types' definitions say.
const TIMESTAMP_SECONDS: RangeInclusive<i64> = -62_135_596_800..=253_402_300_799;
const DURATION_SECONDS: RangeInclusive<i64> = -315_576_000_000..=315_576_000_000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    /// An object of its fields, as any other message.
    Object,
    Any,
    /// Any JSON value.
    Value,
    /// The same as its one field: `Struct`, `ListValue` and the wrappers.
    OnlyField,
    Text(Textual),
}

/// A message that is written as one string.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Textual {
    Timestamp,
    Duration,
    FieldMask,
}

impl Form {
    pub(super) fn of(message: &MessageDescriptor) -> Self {
        match message.full_name().strip_prefix("google.protobuf.") {
            Some("Any") => Self::Any,
            Some("Value") => Self::Value,
            Some("Timestamp") => Self::Text(Textual::Timestamp),
            Some("Duration") => Self::Text(Textual::Duration),
            Some("FieldMask") => Self::Text(Textual::FieldMask),
            Some(
                "Struct" | "ListValue" | "BoolValue" | "StringValue" | "BytesValue" | "FloatValue" | "DoubleValue"
                | "Int32Value" | "UInt32Value" | "Int64Value" | "UInt64Value",
            ) => Self::OnlyField,
            _ => Self::Object,
        }
    }
}

impl Textual {
    /// The encoded message for the JSON string `json`.
    pub(super) fn read(self, json: &str) -> Converted<Vec<u8>> {
        let text = super::text::string(json)?;
        match self {
            Self::Timestamp => {
                // prost-types would take a time without a zone as UTC, which is a guess.
                let has_zone = text.get(19..).is_some_and(|rest| rest.contains(['Z', 'z', '+', '-']));
                let time =
                    text.parse::<Timestamp>().ok().filter(|time| has_zone && TIMESTAMP_SECONDS.contains(&time.seconds));
                let expected = || Fault::expected(r#"a time with its zone, such as "2030-01-31T09:30:00Z""#, json);
                time.map(|time| time.encode_to_vec()).ok_or_else(expected)
            }
            Self::Duration => {
                let span = text.parse::<Duration>().ok().filter(|span| DURATION_SECONDS.contains(&span.seconds));
                span.map(|span| span.encode_to_vec())
                    .ok_or_else(|| Fault::expected(r#"a duration such as "1.5s""#, json))
            }
            Self::FieldMask => {
                let paths = text.split(',').map(str::trim_ascii).filter(|path| !path.is_empty());
                Ok(FieldMask { paths: paths.map(snake_case).collect() }.encode_to_vec())
            }
        }
    }

    /// The text for an encoded message, unless no text would read back as the same message.
    pub(super) fn write(self, encoded: &[u8]) -> Option<String> {
        match self {
            Self::Timestamp => {
                let time = Timestamp::decode(encoded).ok()?;
                let valid = TIMESTAMP_SECONDS.contains(&time.seconds) && (0..1_000_000_000).contains(&time.nanos);
                valid.then(|| time.to_string())
            }
            Self::Duration => {
                let span = Duration::decode(encoded).ok()?;
                (DURATION_SECONDS.contains(&span.seconds) && span.normalized() == span).then(|| span.to_string())
            }
            Self::FieldMask => {
                let paths = FieldMask::decode(encoded).ok()?.paths;
                let written: Vec<String> = paths.iter().map(|path| camel_case(path)).collect();
                let reads_back = |(path, written): (&String, &String)| {
                    !path.is_empty() && !path.contains(',') && snake_case(written.trim_ascii()) == *path
                };
                paths.iter().zip(&written).all(reads_back).then(|| written.join(","))
            }
        }
    }
}

fn snake_case(path: &str) -> String {
    let mut snake = String::with_capacity(path.len());
    for letter in path.chars() {
        if letter.is_ascii_uppercase() {
            snake.push('_');
        }
        snake.push(letter.to_ascii_lowercase());
    }
    snake
}

pub(crate) fn camel_case(path: &str) -> String {
    let mut words = path.split('_');
    let mut camel = words.next().unwrap_or_default().to_owned();
    for mut letters in words.map(str::chars) {
        camel.extend(letters.next().map(|initial| initial.to_ascii_uppercase()));
        camel.extend(letters);
    }
    camel
}
