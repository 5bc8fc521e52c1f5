//! The type of a column: an Arrow type, and what else it takes to fill one.

use super::cell::NULL;
use super::from_json::FromJson;
use allcall_schema::folded_name;
use arrow_schema::{DataType, Field, Fields};
use rustc_hash::FxHashMap;
use std::collections::HashMap;
use std::sync::Arc;

/// Deeper parts of a value are JSON text. Arrow's C interface stops at 64 levels, and a map takes two.
pub(super) const DEEPEST: usize = 12;

/// The key of a field's metadata that tells what its Arrow type does not, and the values of that key.
const FORM: &str = "allcall";
const JSON: &str = "json";
const BASE64: &str = "base64";
const UNKNOWN: &str = "unknown";

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Type {
    /// Only null fits it, until a value is seen.
    #[default]
    Unknown,
    Guessed(Guess),
    /// Any value, as JSON text.
    Json,
    /// An Arrow type that has no parts.
    Plain(DataType),
    /// Bytes that JSON has as base64, whatever the job's form of bytes.
    Base64(DataType),
    /// The name of an enum's value, or its digits if it has none.
    Enum,
    List(Box<Type>, Length),
    /// The type of the keys, and of the values.
    Map(DataType, Box<Type>),
    Struct(Members),
}

/// A type that was inferred from values. Unlike a declared one, it takes no quoted number and rounds no integer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Guess {
    /// Only `"NaN"` and the infinities so far, which may be text or floats.
    NotFinite,
    Int64,
    UInt64,
    Float64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Length {
    Any,
    /// Any, with Arrow's 64-bit offsets.
    Large,
    Fixed(i32),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Members {
    all: Vec<Member>,
    positions: FxHashMap<String, usize>,
    by_folded_name: FxHashMap<String, usize>,
    /// Whether they start with a message's fields by number, and then its extensions.
    pub(super) is_message: bool,
    /// How many of them were added for values that had more members than the earlier ones.
    pub(super) added: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Member {
    pub(super) name: String,
    pub(super) of_type: Type,
    /// Its JSON when a value does not have it, with bytes as base64. Without one, it is then null.
    pub(super) default: Option<String>,
}

impl Member {
    pub(super) fn new(name: impl Into<String>, of_type: Type) -> Self {
        Self { name: name.into(), of_type, default: None }
    }

    /// Its cell when a value does not have it.
    pub(super) fn unset(&self) -> Vec<u8> {
        let mut cell = Vec::new();
        match self.default.as_deref().map(|json| FromJson::default().text(&self.of_type, json, &mut cell)) {
            Some(Ok(())) => cell,
            _ => vec![NULL],
        }
    }
}

impl Members {
    pub(super) fn all(&self) -> &[Member] {
        &self.all
    }

    pub(super) fn position(&self, name: &str) -> Option<usize> {
        self.positions.get(name).copied()
    }

    /// The member whose name is another spelling of `name`, as `db_size` is of `dbSize`.
    pub(super) fn position_by_any_spelling(&self, name: &str) -> Option<usize> {
        self.by_folded_name.get(&folded_name(name)).copied()
    }

    pub(super) fn push(&mut self, member: Member) -> usize {
        self.positions.entry(member.name.clone()).or_insert(self.all.len());
        self.by_folded_name.entry(folded_name(&member.name)).or_insert(self.all.len());
        self.all.push(member);
        self.all.len() - 1
    }

    pub(super) fn type_mut(&mut self, position: usize) -> &mut Type {
        &mut self.all[position].of_type
    }

    pub(super) fn fields(&self) -> Fields {
        self.all.iter().map(|member| member.of_type.field(&member.name)).collect()
    }
}

impl FromIterator<Member> for Members {
    fn from_iter<I: IntoIterator<Item = Member>>(all: I) -> Self {
        let mut members = Self::default();
        for member in all {
            members.push(member);
        }
        members
    }
}

impl Type {
    pub(super) const TEXT: Self = Self::Plain(DataType::Utf8);

    pub(super) fn list_of(items: Self) -> Self {
        Self::List(Box::new(items), Length::Any)
    }

    /// The type that holds the values of an Arrow field. A dictionary or a view becomes the plain type of its values.
    /// A part that cannot be built, such as a union, is unknown.
    pub(super) fn of_field(field: &Field) -> Self {
        match field.metadata().get(FORM).map(String::as_str) {
            Some(JSON) => Self::Json,
            Some(UNKNOWN) => Self::Unknown,
            Some(BASE64) if field.data_type().is_binary() => Self::of_arrow(field.data_type()).with_base64(),
            // A row has these as text.
            _ if matches!(field.extension_type_name(), Some("arrow.uuid" | "parquet.interval")) => Self::TEXT,
            _ => Self::of_arrow(field.data_type()),
        }
    }

    pub(super) fn of_arrow(data_type: &DataType) -> Self {
        use DataType::*;
        use arrow_schema::TimeUnit::*;
        let list = |items, length| Self::List(Box::new(Self::of_field(items)), length);
        match data_type {
            Null | Interval(_) | Union(..) => Self::Unknown,
            // Rust can name these, but Arrow has no such types.
            FixedSizeBinary(..0) | FixedSizeList(_, ..0) => Self::Unknown,
            Time32(Microsecond | Nanosecond) | Time64(Second | Millisecond) => Self::Unknown,
            Utf8View => Self::TEXT,
            BinaryView => Self::Plain(Binary),
            Dictionary(_, values) => Self::of_arrow(values),
            RunEndEncoded(_, values) => Self::of_field(values),
            List(items) | ListView(items) => list(items, Length::Any),
            LargeList(items) | LargeListView(items) => list(items, Length::Large),
            FixedSizeList(items, length) => list(items, Length::Fixed(*length)),
            Struct(fields) => {
                Self::Struct(fields.iter().map(|field| Member::new(field.name(), Self::of_field(field))).collect())
            }
            Map(entries, _) => match entries.data_type() {
                Struct(pair) if pair.len() == 2 => match Self::of_arrow(pair[0].data_type()) {
                    Self::Plain(keys) if !keys.is_binary() => Self::Map(keys, Box::new(Self::of_field(&pair[1]))),
                    _ => Self::Unknown,
                },
                _ => Self::Unknown,
            },
            _ => Self::Plain(data_type.clone()),
        }
    }

    /// The same type, in which JSON has all bytes as base64.
    pub(super) fn with_base64(mut self) -> Self {
        self.change_leaves(&|leaf| match leaf {
            Self::Plain(plain) if plain.is_binary() => *leaf = Self::Base64(plain.clone()),
            _ => {}
        });
        self
    }

    pub(super) fn change_leaves(&mut self, change: &impl Fn(&mut Self)) {
        match self {
            Self::List(inner, _) | Self::Map(_, inner) => inner.change_leaves(change),
            Self::Struct(members) => members.all.iter_mut().for_each(|member| member.of_type.change_leaves(change)),
            leaf => change(leaf),
        }
    }

    /// Whether no part of it is unknown.
    pub(super) fn is_known(&self) -> bool {
        match self {
            Self::List(inner, _) | Self::Map(_, inner) => inner.is_known(),
            Self::Struct(members) => members.all.iter().all(|member| member.of_type.is_known()),
            leaf => *leaf != Self::Unknown,
        }
    }

    /// How many columns it makes in a file.
    pub(super) fn leaves(&self) -> usize {
        match self {
            Self::List(items, _) => items.leaves(),
            Self::Map(_, values) => 1 + values.leaves(),
            Self::Struct(members) => members.all.iter().map(|member| member.of_type.leaves()).sum::<usize>().max(1),
            _ => 1,
        }
    }

    /// Whether its column has JSON text. Parquet has no struct without members.
    pub(super) fn is_json(&self) -> bool {
        matches!(self, Self::Json) || matches!(self, Self::Struct(members) if members.all.is_empty())
    }

    pub(super) fn field(&self, name: &str) -> Field {
        let form = match self {
            Self::Unknown => Some(UNKNOWN),
            Self::Base64(_) => Some(BASE64),
            _ => self.is_json().then_some(JSON),
        };
        let metadata: HashMap<_, _> = form.map(|form| (FORM.to_owned(), form.to_owned())).into_iter().collect();
        Field::new(name, self.data_type(), true).with_metadata(metadata)
    }

    pub(super) fn data_type(&self) -> DataType {
        match self {
            Self::Plain(plain) | Self::Base64(plain) => plain.clone(),
            Self::Guessed(Guess::Int64) => DataType::Int64,
            Self::Guessed(Guess::UInt64) => DataType::UInt64,
            Self::Guessed(Guess::Float64) => DataType::Float64,
            Self::List(items, length) => {
                let items = Arc::new(items.field(Field::LIST_FIELD_DEFAULT_NAME));
                match length {
                    Length::Any => DataType::List(items),
                    Length::Large => DataType::LargeList(items),
                    Length::Fixed(length) => DataType::FixedSizeList(items, *length),
                }
            }
            Self::Map(keys, values) => {
                let pair = vec![Field::new("key", keys.clone(), false), values.field("value")];
                DataType::Map(Arc::new(Field::new_struct("entries", pair, false)), false)
            }
            Self::Struct(members) if !self.is_json() => DataType::Struct(members.fields()),
            _ => DataType::Utf8,
        }
    }
}

/// Whether a field's text is JSON.
pub(super) fn holds_json(field: &Field) -> bool {
    field.metadata().get(FORM).is_some_and(|form| form == JSON)
}

/// Whether a field's bytes are base64 in JSON, whatever the job's form of bytes.
pub(super) fn holds_base64(field: &Field) -> bool {
    field.metadata().get(FORM).is_some_and(|form| form == BASE64)
}
