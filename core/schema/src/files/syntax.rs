//! Gives each file a syntax under which prost-reflect takes it, and keeps the facts that this syntax cannot state.
//!
//! prost-reflect knows only proto2 and proto3, and is stricter about proto3 than protoc is. What the syntax does not say
//! is kept as a *note*: a reserved name of the message or enum that no `.proto` file would have. So it stays with the
//! descriptor, wherever that goes.

use crate::suggest::folded;
use prost_reflect::prost_types::field_descriptor_proto::Label;
use prost_reflect::prost_types::{DescriptorProto, EnumDescriptorProto, FieldDescriptorProto, FileDescriptorProto};
use prost_reflect::{EnumDescriptor, FieldDescriptor, MessageDescriptor, Syntax};
use std::collections::HashSet;

const OPEN: &str = "enum type: open";
const CLOSED: &str = "enum type: closed";
/// A field's name follows.
const NO_PRESENCE: &str = "no presence: ";
/// A value's name, a space and its JSON name follow.
const JSON_NAME: &str = "JSON name: ";

/// Tells for each field of `message` whether "unset" differs from its default value.
pub fn has_presence(message: &MessageDescriptor) -> impl Fn(&FieldDescriptor) -> bool {
    let notes = message.descriptor_proto().reserved_name.iter();
    let without: HashSet<&str> = notes.filter_map(|note| note.strip_prefix(NO_PRESENCE)).collect();
    move |field| field.supports_presence() && (field.kind().as_message().is_some() || !without.contains(field.name()))
}

/// Whether an enum takes only the numbers that it names.
pub(crate) fn is_closed(values: &EnumDescriptor) -> bool {
    let has_note = |note| values.enum_descriptor_proto().reserved_name.iter().any(|name| name == note);
    has_note(CLOSED) || values.parent_file().syntax() == Syntax::Proto2 && !has_note(OPEN)
}

/// The values of an enum that have another name in JSON, each with that name.
pub(crate) fn json_names(values: &EnumDescriptor) -> impl Iterator<Item = (&str, &str)> {
    let notes = values.enum_descriptor_proto().reserved_name.iter();
    notes.filter_map(|note| note.strip_prefix(JSON_NAME)?.split_once(' '))
}

pub(super) fn no_presence_note(field: &FieldDescriptorProto) -> String {
    format!("{NO_PRESENCE}{}", field.name())
}

pub(super) fn enum_type_note(is_closed: bool) -> String {
    if is_closed { CLOSED } else { OPEN }.to_owned()
}

pub(super) fn json_name_note(value: &str, json_name: &str) -> String {
    format!("{JSON_NAME}{value} {json_name}")
}

/// Turns a proto3 file into proto2, if it has something that proto3 cannot have.
pub(super) fn fit(file: &mut FileDescriptorProto) {
    if file.syntax() != "proto3" {
        return;
    }
    let (mut is_proto2, mut has_alike_names) = (file.enum_type.iter().any(starts_off_zero), false);
    each_message(&mut file.message_type, &mut |message| {
        let is_of_proto2 =
            |field: &FieldDescriptorProto| field.label() == Label::Required || field.default_value.is_some();
        is_proto2 |= message.field.iter().any(is_of_proto2) || message.enum_type.iter().any(starts_off_zero);
        let mut names = HashSet::new();
        has_alike_names |= !message.field.iter().all(|field| names.insert(folded(field.name())));
    });
    if !is_proto2 && !has_alike_names {
        return;
    }
    file.syntax = Some("proto2".to_owned());
    keep_meaning(&mut file.extension, &mut file.enum_type);
    each_message(&mut file.message_type, &mut |message| {
        keep_meaning(&mut message.extension, &mut message.enum_type);
        keep_meaning(&mut message.field, &mut []);
        // Node's reflection calls proto2 files proto3. Their fields do have presence.
        if !is_proto2 {
            let has_none = |field: &&FieldDescriptorProto| field.oneof_index.is_none() && !field.proto3_optional();
            message.reserved_name.extend(message.field.iter().filter(has_none).map(no_presence_note));
        }
    });
}

/// Spells out what proto3 means by default, and proto2 does not.
fn keep_meaning(fields: &mut [FieldDescriptorProto], enums: &mut [EnumDescriptorProto]) {
    for field in fields.iter_mut().filter(|field| field.label() == Label::Repeated) {
        field.options.get_or_insert_default().packed.get_or_insert(true);
    }
    for values in enums.iter_mut().filter(|values| !starts_off_zero(values)) {
        values.reserved_name.push(OPEN.to_owned());
    }
}

fn starts_off_zero(values: &EnumDescriptorProto) -> bool {
    values.value.first().is_some_and(|first| first.number() != 0)
}

fn each_message(messages: &mut [DescriptorProto], visit: &mut dyn FnMut(&mut DescriptorProto)) {
    for message in messages {
        visit(message);
        each_message(&mut message.nested_type, visit);
    }
}
