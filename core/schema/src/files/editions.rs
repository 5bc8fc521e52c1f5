//! Lowers protobuf editions, which prost-reflect refuses, to proto2 or proto3.
//!
//! Three features bear on the wire format and on JSON: presence, packing and delimited messages.
//! Each may be set on a file or a field, and has an older spelling.

use prost::Message;
use prost_reflect::prost_types::field_descriptor_proto::{Label, Type};
use prost_reflect::prost_types::{
    DescriptorProto, EnumDescriptorProto, FieldDescriptorProto, FileDescriptorProto, UninterpretedOption,
};

// The numbers of `google.protobuf.Edition` and `FeatureSet`.
const EDITION_2023: i32 = 1000;
const EDITION_2024: i32 = 1001;
const IMPLICIT: i32 = 2;
const LEGACY_REQUIRED: i32 = 3;
const EXPANDED: i32 = 2;
const DELIMITED: i32 = 2;

/// The parts of a `FileDescriptorProto` that prost-types has no fields for.
#[derive(Message)]
struct NewerFile {
    #[prost(message, repeated, tag = "4")]
    messages: Vec<NewerMessage>,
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

/// Unset features mean explicit presence, packed lists and length-prefixed messages.
#[derive(Clone, Copy, Message)]
struct Features {
    #[prost(int32, optional, tag = "1")]
    presence: Option<i32>,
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

pub(super) fn lower(file: &mut FileDescriptorProto, encoded: &[u8]) -> Result<(), String> {
    let newer = NewerFile::decode(encoded).map_err(|error| format!("its features are damaged: {error}"))?;
    if let Some(edition) = newer.edition.filter(|edition| !(EDITION_2023..=EDITION_2024).contains(edition)) {
        return Err(format!("protobuf edition number {edition} is not supported, only editions 2023 and 2024"));
    }
    let parsed = file.options.as_ref().map_or(&[][..], |options| &options.uninterpreted_option);
    let of_file = Features::default().with(newer.options.and_then(|options| options.features), parsed);
    let mut lowering = Lowering { of_file, has_implicit: false };
    lowering.messages(&mut file.message_type, &newer.messages);
    lowering.fields(&mut file.extension, &newer.extensions);

    // Only proto3 can say implicit presence, and only proto2 an enum that does not start at zero.
    if let (true, Some(closed)) = (lowering.has_implicit, first_not_zero(&file.enum_type, &file.message_type)) {
        return Err(format!(
            "this edition file is not supported, because it has both fields with implicit presence and a closed \
             enum, {closed:?}, that does not start at zero; move the enum to another file"
        ));
    }
    file.syntax = Some(if lowering.has_implicit { "proto3" } else { "proto2" }.to_owned());
    Ok(())
}

struct Lowering {
    of_file: Features,
    has_implicit: bool,
}

impl Lowering {
    fn messages(&mut self, messages: &mut [DescriptorProto], newer: &[NewerMessage]) {
        for (message, newer) in messages.iter_mut().zip(newer) {
            self.fields(&mut message.field, &newer.fields);
            self.fields(&mut message.extension, &newer.extensions);
            self.messages(&mut message.nested_type, &newer.messages);
        }
    }

    fn fields(&mut self, fields: &mut [FieldDescriptorProto], newer: &[NewerField]) {
        for (field, newer) in fields.iter_mut().zip(newer) {
            let compiled = newer.options.as_ref().and_then(|options| options.features);
            let features = self.of_file.with(compiled, &field.options.get_or_insert_default().uninterpreted_option);
            match (field.label(), features.presence) {
                (Label::Repeated, _) => {
                    field.options.get_or_insert_default().packed = Some(features.lists != Some(EXPANDED))
                }
                (_, Some(IMPLICIT)) => self.has_implicit = true,
                (_, Some(LEGACY_REQUIRED)) => field.set_label(Label::Required),
                _ => {}
            }
            if field.label() != Label::Repeated && field.oneof_index.is_none() && features.presence != Some(IMPLICIT) {
                field.proto3_optional = Some(true);
            }
            // Linking undoes this for enums and maps, which are only told apart then.
            if features.messages == Some(DELIMITED) && field.type_name.is_some() {
                field.set_type(Type::Group);
            }
        }
    }
}

fn first_not_zero<'a>(enums: &'a [EnumDescriptorProto], messages: &'a [DescriptorProto]) -> Option<&'a str> {
    let here = enums.iter().find(|values| values.value.first().is_some_and(|first| first.number() != 0));
    let nested = || messages.iter().find_map(|message| first_not_zero(&message.enum_type, &message.nested_type));
    here.map(EnumDescriptorProto::name).or_else(nested)
}
