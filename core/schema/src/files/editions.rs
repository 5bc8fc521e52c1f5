//! Lowers protobuf editions, which prost-reflect refuses, to proto2 or proto3.
//!
//! Four features bear on the wire format and on JSON: presence, packing, delimited messages and closed enums. Each may
//! be set on a file, and on a field or an enum. What has no older spelling becomes a [note](super::syntax).

use super::symbols::is_map_entry;
use super::syntax::{enum_type_note, json_name_note, no_presence_note};
use crate::source::add_oneofs_of_optional_fields;
use prost::Message;
use prost_reflect::prost_types::field_descriptor_proto::{Label, Type};
use prost_reflect::prost_types::{
    DescriptorProto, EnumDescriptorProto, FieldDescriptorProto, FileDescriptorProto, UninterpretedOption,
};
use std::collections::HashSet;

/// Each edition with its number in `google.protobuf.Edition`. They all have the same defaults for those features.
const EDITIONS: [(&str, i32); 3] = [("2023", 1000), ("2024", 1001), ("2026", 1002)];

// The numbers of `google.protobuf.FeatureSet`.
const IMPLICIT: i32 = 2;
const LEGACY_REQUIRED: i32 = 3;
const CLOSED: i32 = 2;
const EXPANDED: i32 = 2;
const DELIMITED: i32 = 2;

/// Fails for an edition that is not known, by its name in a `.proto` file.
pub(crate) fn check_edition(name: &str) -> Result<(), String> {
    if EDITIONS.iter().any(|(known, _)| *known == name) { Ok(()) } else { Err(unsupported(&format!("{name:?}"))) }
}

fn unsupported(edition: &str) -> String {
    format!("edition {edition} is not supported, only editions {}", EDITIONS.map(|(name, _)| name).join(", "))
}

/// The parts of a `FileDescriptorProto` that prost-types has no fields for.
#[derive(Message)]
struct NewerFile {
    #[prost(message, repeated, tag = "4")]
    messages: Vec<NewerMessage>,
    #[prost(message, repeated, tag = "5")]
    enums: Vec<NewerEnum>,
    #[prost(message, repeated, tag = "7")]
    extensions: Vec<NewerField>,
    #[prost(message, optional, tag = "8")]
    options: Option<NewerFileOptions>,
    #[prost(int32, optional, tag = "14")]
    edition: Option<i32>,
}

#[derive(Message)]
struct NewerMessage {
    #[prost(message, repeated, tag = "2")]
    fields: Vec<NewerField>,
    #[prost(message, repeated, tag = "3")]
    messages: Vec<NewerMessage>,
    #[prost(message, repeated, tag = "4")]
    enums: Vec<NewerEnum>,
    #[prost(message, repeated, tag = "6")]
    extensions: Vec<NewerField>,
}

#[derive(Message)]
struct NewerField {
    #[prost(message, optional, tag = "8")]
    options: Option<NewerFieldOptions>,
}

#[derive(Message)]
struct NewerFileOptions {
    #[prost(message, optional, tag = "50")]
    features: Option<Features>,
}

#[derive(Message)]
struct NewerFieldOptions {
    #[prost(message, optional, tag = "21")]
    features: Option<Features>,
}

#[derive(Message)]
struct NewerEnum {
    #[prost(message, repeated, tag = "2")]
    values: Vec<NewerValue>,
    #[prost(message, optional, tag = "3")]
    options: Option<NewerEnumOptions>,
}

#[derive(Message)]
struct NewerEnumOptions {
    #[prost(message, optional, tag = "7")]
    features: Option<Features>,
}

#[derive(Message)]
struct NewerValue {
    #[prost(message, optional, tag = "3")]
    options: Option<NewerValueOptions>,
}

#[derive(Message)]
struct NewerValueOptions {
    /// The option `pb.enumvalue.json`. A `String` is a message with one string, as that option's type is.
    #[prost(message, optional, tag = "998")]
    json_name: Option<String>,
}

/// Unset features mean explicit presence, open enums, packed lists and length-prefixed messages.
#[derive(Clone, Copy, Message)]
struct Features {
    #[prost(int32, optional, tag = "1")]
    presence: Option<i32>,
    #[prost(int32, optional, tag = "2")]
    enums: Option<i32>,
    #[prost(int32, optional, tag = "3")]
    lists: Option<i32>,
    #[prost(int32, optional, tag = "5")]
    messages: Option<i32>,
}

impl Features {
    /// These features, overridden by those that a compiler wrote or that a parser left uninterpreted.
    fn with(self, compiled: Option<Features>, parsed: &[UninterpretedOption]) -> Self {
        let own = compiled.unwrap_or_default();
        let written = |feature: &str, values: &[&str]| {
            let value = parsed.iter().find_map(|option| value_of(feature, option))?;
            (1..).zip(values).find_map(|(number, name)| (*name == value).then_some(number))
        };
        Self {
            presence: own
                .presence
                .or(written("field_presence", &["EXPLICIT", "IMPLICIT", "LEGACY_REQUIRED"]))
                .or(self.presence),
            enums: own.enums.or(written("enum_type", &["OPEN", "CLOSED"])).or(self.enums),
            lists: own.lists.or(written("repeated_field_encoding", &["PACKED", "EXPANDED"])).or(self.lists),
            messages: own.messages.or(written("message_encoding", &["LENGTH_PREFIXED", "DELIMITED"])).or(self.messages),
        }
    }
}

/// Reads `features.NAME = VALUE`, or `features = { NAME: VALUE }`.
fn value_of<'a>(feature: &str, option: &'a UninterpretedOption) -> Option<&'a str> {
    let is_named = |parts: &[&str]| option.name.iter().map(|name| &name.name_part).eq(parts);
    if is_named(&["features", feature]) {
        return Some(option.identifier_value());
    }
    let words = option.aggregate_value().split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    words.filter(|word| !word.is_empty()).skip_while(|&word| word != feature).nth(1).filter(|_| is_named(&["features"]))
}

/// Reads `(pb.enumvalue.json).string = "NAME"`, or `(pb.enumvalue.json) = { string: "NAME" }`.
fn json_name_of(option: &UninterpretedOption) -> Option<String> {
    if option.name.first()?.name_part.trim_start_matches('.') != "pb.enumvalue.json" {
        return None;
    }
    match &option.aggregate_value {
        Some(fields) => serde_json::from_str(fields.split_once(':')?.1).ok(),
        None => String::from_utf8(option.string_value.clone()?).ok(),
    }
}

/// Gives the number of the file's edition, which only a compiler writes.
pub(super) fn lower(file: &mut FileDescriptorProto, encoded: &[u8]) -> Result<Option<i32>, String> {
    let newer = NewerFile::decode(encoded).map_err(|error| format!("its features are damaged: {error}"))?;
    if let Some(number) = newer.edition.filter(|number| EDITIONS.iter().all(|(_, known)| known != number)) {
        return Err(unsupported(&format!("number {number}")));
    }
    let parsed = file.options.as_ref().map_or(&[][..], |options| &options.uninterpreted_option);
    let of_file = Features::default().with(newer.options.and_then(|options| options.features), parsed);
    let mut lowering = Lowering { of_file, has_implicit: false };
    lowering.messages(&mut file.message_type, &newer.messages);
    lowering.fields(&mut file.extension, &newer.extensions);
    lowering.enums(&mut file.enum_type, &newer.enums);
    file.syntax = Some(if lowering.has_implicit { "proto3" } else { "proto2" }.to_owned());
    if lowering.has_implicit {
        keep_explicit_presence(&mut file.message_type);
    }
    Ok(newer.edition)
}

struct Lowering {
    of_file: Features,
    has_implicit: bool,
}

impl Lowering {
    fn messages(&mut self, messages: &mut [DescriptorProto], newer: &[NewerMessage]) {
        for (message, newer) in messages.iter_mut().zip(newer) {
            let notes = self.fields(&mut message.field, &newer.fields);
            message.reserved_name.extend(notes);
            self.fields(&mut message.extension, &newer.extensions);
            self.enums(&mut message.enum_type, &newer.enums);
            self.messages(&mut message.nested_type, &newer.messages);
        }
    }

    /// Gives the notes for the fields' message.
    fn fields(&mut self, fields: &mut [FieldDescriptorProto], newer: &[NewerField]) -> Vec<String> {
        let mut notes = Vec::new();
        for (field, newer) in fields.iter_mut().zip(newer) {
            let compiled = newer.options.as_ref().and_then(|options| options.features);
            let features = self.of_file.with(compiled, &field.options.get_or_insert_default().uninterpreted_option);
            match (field.label(), features.presence) {
                (Label::Repeated, _) => {
                    field.options.get_or_insert_default().packed = Some(features.lists != Some(EXPANDED))
                }
                (_, Some(IMPLICIT)) if field.oneof_index.is_none() && field.extendee.is_none() => {
                    self.has_implicit = true;
                    notes.push(no_presence_note(field));
                }
                (_, Some(LEGACY_REQUIRED)) => field.set_label(Label::Required),
                _ => {}
            }
            // Linking undoes this for enums and maps, which are only told apart then.
            if features.messages == Some(DELIMITED) && field.type_name.is_some() {
                field.set_type(Type::Group);
            }
        }
        notes
    }

    fn enums(&self, enums: &mut [EnumDescriptorProto], newer: &[NewerEnum]) {
        for (values, newer) in enums.iter_mut().zip(newer) {
            let compiled = newer.options.as_ref().and_then(|options| options.features);
            let features = self.of_file.with(compiled, &values.options.get_or_insert_default().uninterpreted_option);
            values.reserved_name.push(enum_type_note(features.enums == Some(CLOSED)));
            for (value, newer) in values.value.iter().zip(&newer.values) {
                let mut parsed = value.options.iter().flat_map(|options| &options.uninterpreted_option);
                let compiled = newer.options.as_ref().and_then(|options| options.json_name.clone());
                if let Some(json_name) = compiled.or_else(|| parsed.find_map(json_name_of)) {
                    values.reserved_name.push(json_name_note(value.name(), &json_name));
                }
            }
        }
    }
}

/// For proto3, makes `optional` each field that has no note against it.
fn keep_explicit_presence(messages: &mut [DescriptorProto]) {
    for message in messages.iter_mut().filter(|message| !is_map_entry(message)) {
        let notes: HashSet<&String> = message.reserved_name.iter().collect();
        for field in &mut message.field {
            if field.label() == Label::Optional
                && field.oneof_index.is_none()
                && !notes.contains(&no_presence_note(field))
            {
                field.proto3_optional = Some(true);
            }
        }
        add_oneofs_of_optional_fields(message);
        keep_explicit_presence(&mut message.nested_type);
    }
}
