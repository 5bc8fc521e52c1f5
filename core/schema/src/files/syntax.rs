//! Presence and closed enums.

use prost_reflect::{EnumDescriptor, FieldDescriptor, MessageDescriptor, Syntax};

/// Tells for each field of `message` whether "unset" differs from its default value.
pub(crate) fn has_presence(_: &MessageDescriptor) -> impl Fn(&FieldDescriptor) -> bool {
    FieldDescriptor::supports_presence
}

/// Whether an enum takes only the numbers that it names.
pub(crate) fn is_closed(values: &EnumDescriptor) -> bool {
    values.parent_file().syntax() == Syntax::Proto2
}
