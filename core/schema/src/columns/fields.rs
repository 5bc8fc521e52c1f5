//! Finds the field that a column's name stands for.

use super::cell::CellType;
use crate::json::excerpt;
use crate::suggest::{self, folded};
use allcall_batch::Status;
use prost_reflect::{FieldDescriptor, Kind, MessageDescriptor};
use std::collections::HashMap;

const DEEPEST: usize = 32;

/// Matches any number of names to the fields of one message, in a time that does not depend on how many it has.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct FieldFinder {
    message: MessageDescriptor,
    /// For each message met so far, its fields by their folded names. A name that two fields share has none.
    by_folded_name: HashMap<String, HashMap<String, Option<FieldDescriptor>>>,
}

/// Why a column names no field. Wording it looks through all the fields, so that waits until it is shown.
#[derive(Clone, Debug)]
pub(super) enum Unknown {
    NoField(MessageDescriptor, String),
    InsideList(String),
    InsideScalar(String),
    TooDeep,
}

impl FieldFinder {
    /// A finder for the columns of `message`.
    pub fn new(message: &MessageDescriptor) -> Self {
        Self { message: message.clone(), by_folded_name: HashMap::new() }
    }

    /// Whether a column of this name would go into the message.
    pub fn is_field(&mut self, column: &str) -> bool {
        self.resolve(column.trim()).is_ok()
    }

    /// The JSON keys that lead to a column's value, and its type.
    pub(super) fn resolve(&mut self, column: &str) -> Result<(Vec<String>, CellType), Unknown> {
        let (mut message, mut rest, mut path) = (self.message.clone(), column, Vec::new());
        while path.len() < DEEPEST {
            let (name, inner) = rest.split_once('.').map_or((rest, None), |(name, inner)| (name, Some(inner.trim())));
            let Some(field) = self.find(&message, name.trim()) else {
                return Err(Unknown::NoField(message, name.to_owned()));
            };
            path.push(field.json_name().to_owned());
            match (inner, field.kind()) {
                (None, kind) if field.is_list() => return Ok((path, CellType::List(Box::new(CellType::of(&kind))))),
                (None, _) if field.is_map() => return Ok((path, CellType::Json)),
                (None, kind) => return Ok((path, CellType::of(&kind))),
                (Some(_), _) if field.is_list() => return Err(Unknown::InsideList(name.to_owned())),
                (Some(key), Kind::Message(entry)) if field.is_map() => {
                    path.push(key.to_owned());
                    return Ok((path, CellType::of(&entry.map_entry_value_field().kind())));
                }
                (Some(key), Kind::Message(nested)) if nested.full_name() == "google.protobuf.Struct" => {
                    path.push(key.to_owned());
                    return Ok((path, CellType::JsonOrText));
                }
                (Some(inner), Kind::Message(nested)) => (message, rest) = (nested, inner),
                (Some(_), _) => return Err(Unknown::InsideScalar(name.to_owned())),
            }
        }
        Err(Unknown::TooDeep)
    }

    /// The field spelled exactly so, or else the only one that differs just in case and word marks.
    fn find(&mut self, message: &MessageDescriptor, name: &str) -> Option<FieldDescriptor> {
        message.get_field_by_name(name).or_else(|| message.get_field_by_json_name(name)).or_else(|| {
            let fields = self.by_folded_name.entry(message.full_name().to_owned());
            fields.or_insert_with(|| by_folded_name(message)).get(&folded(name))?.clone()
        })
    }
}

fn by_folded_name(message: &MessageDescriptor) -> HashMap<String, Option<FieldDescriptor>> {
    let mut fields = HashMap::new();
    for field in message.fields() {
        for name in [field.name(), field.json_name()] {
            let only = fields.entry(folded(name)).or_insert_with(|| Some(field.clone()));
            only.take_if(|other| *other != field);
        }
    }
    fields
}

impl Unknown {
    pub(super) fn status(&self, column: &str) -> Status {
        let why = match self {
            Self::NoField(message, name) => {
                let suggestion = suggest::hint(name, message.fields().map(|field| field.name().to_owned()));
                format!("{} has no field `{}`{suggestion}", message.full_name(), excerpt(name))
            }
            Self::InsideList(name) => format!("the list `{name}` takes JSON in one column"),
            Self::InsideScalar(name) => format!("`{name}` has no fields of its own"),
            Self::TooDeep => format!("it is nested more than {DEEPEST} deep"),
        };
        Status::invalid_argument(format!("unknown column `{}`: {why}", excerpt(column)))
    }
}
