//! One cell as the JSON for its field.

use super::{CellOptions, array, duration, number, time};
use crate::json::{self, push_string};
use crate::suggest::folded;
use allcall_batch::Status;
use prost_reflect::{EnumDescriptor, Kind};
use std::collections::HashMap;
use std::sync::OnceLock;

#[derive(Clone, Debug)]
pub(super) enum CellType {
    /// A string or bytes, kept exactly.
    Text,
    FieldMask,
    Duration,
    Integer,
    Float,
    Bool,
    Enum(EnumNames),
    Timestamp,
    Json,
    /// JSON, or an array of PostgreSQL with items of this type.
    List(Box<Self>),
    /// A `google.protobuf.Value`, which has no type to go by.
    JsonOrText,
}

/// A cell as `true` or `false`, or `None` if it is unset. An error's message is the rest of a sentence about the cell.
#[doc(hidden)]
pub fn bool_of_cell(cell: &str, options: &CellOptions) -> Result<Option<String>, Status> {
    let mut json = String::new();
    Ok(CellType::Bool.write(cell, options, &mut json)?.then_some(json))
}

/// As [`bool_of_cell`], for a JSON number.
#[doc(hidden)]
pub fn number_of_cell(cell: &str, options: &CellOptions) -> Result<Option<String>, Status> {
    let Some(text) = CellType::Float.content(cell) else { return Ok(None) };
    let plain = number::float(text, options.decimal_mark)?;
    match (plain.parse::<i128>(), plain.parse::<f64>()) {
        (Ok(whole), _) => Ok(Some(whole.to_string())),
        (_, Ok(float)) if float.is_finite() => Ok(Some(format!("{float:?}"))),
        _ => Err(Status::invalid_argument("is not a number")),
    }
}

impl CellType {
    pub(super) fn of(kind: &Kind) -> Self {
        match kind {
            Kind::String | Kind::Bytes => Self::Text,
            Kind::Double | Kind::Float => Self::Float,
            Kind::Bool => Self::Bool,
            Kind::Enum(values) => Self::Enum(EnumNames::new(values)),
            Kind::Message(message) => match message.full_name().strip_prefix("google.protobuf.") {
                Some("Timestamp") => Self::Timestamp,
                Some("Duration") => Self::Duration,
                Some("FieldMask") => Self::FieldMask,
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

    /// The text of the cell's value, or `None` if it is unset.
    pub(super) fn content<'a>(&self, cell: &'a str) -> Option<&'a str> {
        let text = if matches!(self, Self::Text) { cell } else { cell.trim() };
        // Databases write these for a missing value. In a cell for text they may be meant as they stand.
        let is_null = matches!(text, "NULL" | "null" | "\\N")
            && match self {
                Self::Text | Self::JsonOrText => false,
                Self::Enum(names) => names.find(text).is_none(),
                _ => true,
            };
        (!text.is_empty() && !is_null).then_some(text)
    }

    /// Appends the value, and tells whether there was one. An error's message is the rest of a sentence about the cell.
    pub(super) fn write(&self, cell: &str, options: &CellOptions, out: &mut String) -> Result<bool, Status> {
        let Some(text) = self.content(cell) else { return Ok(false) };
        let is_any_of = |words: &[&str]| words.iter().any(|word| text.eq_ignore_ascii_case(word));
        match self {
            Self::Text | Self::FieldMask => push_string(out, text),
            Self::Duration => push_string(out, &duration::in_seconds(text)),
            Self::Float if is_any_of(&["nan"]) => push_string(out, "NaN"),
            Self::Float if is_any_of(&["inf", "infinity"]) => push_string(out, "Infinity"),
            Self::Float if is_any_of(&["-inf", "-infinity"]) => push_string(out, "-Infinity"),
            Self::Float => push_string(out, &number::float(text, options.decimal_mark)?),
            Self::Integer => push_string(out, &number::integer(text, options.decimal_mark)?),
            Self::Bool if is_any_of(&["true", "t", "yes", "y", "1"]) => out.push_str("true"),
            Self::Bool if is_any_of(&["false", "f", "no", "n", "0"]) => out.push_str("false"),
            Self::Bool => return Err(Status::invalid_argument("is not true, false, yes, no, 1 or 0")),
            Self::Enum(names) => push_string(out, names.find(text).unwrap_or(text)),
            Self::Timestamp => time::write(text, options, out)?,
            Self::List(kind) if text.starts_with('{') && array::items(text).is_some() => {
                kind.write_list(&array::items(text).unwrap_or_default(), options, out)?
            }
            Self::Json | Self::List(_) => {
                out.push_str(json::value(text).map_err(|fault| Status::invalid_argument(format!("is {fault}")))?)
            }
            Self::JsonOrText => match json::value(text) {
                Ok(value) => out.push_str(value),
                Err(_) => push_string(out, cell),
            },
        }
        Ok(true)
    }

    fn write_list(&self, items: &[Option<String>], options: &CellOptions, out: &mut String) -> Result<(), Status> {
        // A database writes its numbers with a point, whatever the rest of the file has.
        let options = options.clone().decimal_mark(super::DecimalMark::Point);
        let within = |problem: Status| problem.clone().with_message(format!("has an item that {}", problem.message()));
        out.push('[');
        for (at, item) in items.iter().enumerate() {
            out.push_str(if at > 0 { "," } else { "" });
            match (self, item) {
                (Self::Text, Some(text)) => push_string(out, text),
                (_, Some(text)) if self.write(text, &options, out).map_err(within)? => {}
                _ => return Err(Status::invalid_argument("has an item without a value, which a list cannot hold")),
            }
        }
        out.push(']');
        Ok(())
    }
}

/// The JSON of a cell for a value of this `kind`, or for a list of them. `None` if the cell is unset.
pub(crate) fn cell_json(
    kind: &Kind,
    is_list: bool,
    cell: &str,
    options: &CellOptions,
) -> Result<Option<String>, Status> {
    let kind = if is_list { CellType::List(Box::new(CellType::of(kind))) } else { CellType::of(kind) };
    let mut json = String::new();
    Ok(kind.write(cell, options, &mut json)?.then_some(json))
}

/// The names of an enum's values, in any letter case.
#[derive(Clone, Debug)]
pub(super) struct EnumNames {
    values: EnumDescriptor,
    /// A folded name that two values share has none.
    by_folded_name: OnceLock<HashMap<String, Option<String>>>,
}

impl EnumNames {
    fn new(values: &EnumDescriptor) -> Self {
        Self { values: values.clone(), by_folded_name: OnceLock::new() }
    }

    /// The name that is spelled exactly so, or else the only one that differs just in case and word marks.
    fn find<'a>(&'a self, text: &'a str) -> Option<&'a str> {
        if self.values.get_value_by_name(text).is_some() {
            return Some(text);
        }
        let names = self.by_folded_name.get_or_init(|| {
            let mut names = HashMap::new();
            for value in self.values.values() {
                let name = value.name();
                names.entry(folded(name)).and_modify(|only| *only = None).or_insert_with(|| Some(name.to_owned()));
            }
            names
        });
        names.get(&folded(text))?.as_deref()
    }
}
