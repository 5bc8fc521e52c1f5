//! What a conversion met that its schema does not have.

use prost_reflect::{EnumDescriptor, MessageDescriptor};
use std::collections::BTreeSet;
use std::fmt;

#[derive(Default)]
pub(crate) struct Missing {
    /// The types inside `Any` messages.
    pub(super) types: BTreeSet<String>,
    /// The first number without a name. A field comes before an enum's value, since only the field is left out.
    pub(super) unnamed: Option<Unnamed>,
    /// Whether the payload of an `Any` is damaged, or nested too deep.
    pub(super) has_odd_payload: bool,
}

impl Missing {
    pub(super) fn has_field(&self) -> bool {
        matches!(self.unnamed, Some(Unnamed::Field(..)))
    }

    #[cold]
    pub(super) fn field(&mut self, message: &MessageDescriptor, number: u32) {
        if !self.has_field() {
            self.unnamed = Some(Unnamed::Field(message.clone(), number));
        }
    }

    #[cold]
    pub(super) fn value(&mut self, values: &EnumDescriptor, number: i32) {
        self.unnamed.get_or_insert_with(|| Unnamed::Value(values.clone(), number));
    }
}

#[derive(Clone)]
pub(super) enum Unnamed {
    Field(MessageDescriptor, u32),
    Value(EnumDescriptor, i32),
}

impl fmt::Display for Unnamed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Field(message, number) => write!(
                f,
                "fields that the schema lacks, such as number {number} of {}; they are left out",
                message.full_name()
            ),
            Self::Value(values, number) => write!(
                f,
                "enum values that the schema lacks, such as {number} of {}; they are shown as numbers",
                values.full_name()
            ),
        }
    }
}
