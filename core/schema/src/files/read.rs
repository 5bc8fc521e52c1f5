//! Decodes one file descriptor, and keeps only the options that bear on the wire format.

use super::{Invalid, editions, syntax};
use crate::json::camel_case;
use crate::source::boolean;
use allcall_batch::Status;
use bytes::Bytes;
use prost::Message;
use prost_reflect::prost_types::field_descriptor_proto::{Label, Type};
use prost_reflect::prost_types::{
    DescriptorProto, EnumDescriptorProto, EnumOptions, FieldDescriptorProto, FieldOptions, FileDescriptorProto,
    MessageOptions,
};
use std::collections::{HashMap, HashSet};

#[derive(Clone)]
pub(crate) struct File {
    /// In a form that prost-reflect takes.
    pub(crate) descriptor: FileDescriptorProto,
    /// The file as it came, unless a compiler has yet to resolve its names and options.
    pub(super) compiled: Option<Bytes>,
}

impl PartialEq for File {
    fn eq(&self, other: &Self) -> bool {
        self.descriptor == other.descriptor
    }
}

/// `None` is a placeholder, which Go servers send for an import that they do not have.
pub(crate) fn read(encoded: Vec<u8>) -> Result<Option<File>, Invalid> {
    let mut file = FileDescriptorProto::decode(&*encoded)
        .map_err(|error| (String::new(), Status::invalid_argument(format!("a file descriptor is damaged: {error}"))))?;
    let name = file.name().to_owned();
    let in_file = |cause| (name.clone(), Status::invalid_argument(format!("{}: {cause}", name.escape_debug())));
    let mut is_compiled = is_resolved(&file);
    match file.syntax() {
        "" => file.syntax = None,
        "proto2" | "proto3" => {}
        "editions" => is_compiled &= editions::lower(&mut file, &encoded).map_err(in_file)?.is_some(),
        _ => return Ok(None),
    }
    simplify_file(&mut file).map_err(in_file)?;
    syntax::fit(&mut file);
    Ok(Some(File { descriptor: file, compiled: is_compiled.then(|| encoded.into()) }))
}

/// Whether every type is named in full, and every option of a field or an enum is interpreted.
fn is_resolved(file: &FileDescriptorProto) -> bool {
    fn is_full(name: &str) -> bool {
        name.is_empty() || name.starts_with('.')
    }
    fn scope(fields: &[FieldDescriptorProto], enums: &[EnumDescriptorProto], messages: &[DescriptorProto]) -> bool {
        let is_field_resolved = |field: &FieldDescriptorProto| {
            let is_interpreted = field.options.as_ref().is_none_or(|options| options.uninterpreted_option.is_empty());
            field.r#type.is_some() && is_full(field.type_name()) && is_full(field.extendee()) && is_interpreted
        };
        fields.iter().all(is_field_resolved)
            && enums.iter().flat_map(|values| &values.options).all(|options| options.uninterpreted_option.is_empty())
            && messages.iter().all(|message| {
                scope(&message.field, &message.enum_type, &message.nested_type) && scope(&message.extension, &[], &[])
            })
    }
    let mut methods = file.service.iter().flat_map(|service| &service.method);
    methods.all(|method| is_full(method.input_type()) && is_full(method.output_type()))
        && file.options.as_ref().is_none_or(|options| options.uninterpreted_option.is_empty())
        && scope(&file.extension, &file.enum_type, &file.message_type)
}

fn simplify_file(file: &mut FileDescriptorProto) -> Result<(), String> {
    if !file.package().is_empty() && !is_full_name(file.package()) {
        return Err(format!("{:?} is not a package name", file.package()));
    }
    file.options = None;
    if let Some(source) = &mut file.source_code_info {
        source
            .location
            .retain(|location| matches!(location.span.len(), 3 | 4) && location.span.iter().all(|&n| n >= 0));
    }
    for service in &mut file.service {
        check_name(service.name())?;
        service.options = None;
        for method in &mut service.method {
            check_name(method.name())?;
            method.options = None;
        }
    }
    simplify_scope(&mut file.message_type, &mut file.enum_type, &mut file.extension)
}

fn simplify_scope(
    messages: &mut [DescriptorProto],
    enums: &mut [EnumDescriptorProto],
    extensions: &mut [FieldDescriptorProto],
) -> Result<(), String> {
    messages.iter_mut().try_for_each(simplify_message)?;
    enums.iter_mut().try_for_each(simplify_enum)?;
    extensions.iter_mut().try_for_each(simplify_field)
}

fn simplify_message(message: &mut DescriptorProto) -> Result<(), String> {
    check_name(message.name())?;
    let options = message.options.take().unwrap_or_default();
    if options.map_entry.or(boolean(&options.uninterpreted_option, "map_entry")) == Some(true) {
        // prost-reflect panics on an entry without these.
        if !message.field.iter().map(FieldDescriptorProto::number).eq([1, 2]) {
            return Err(format!("the map entry `{}` must have exactly the fields 1 and 2", message.name()));
        }
        let key = &message.field[0];
        if !key.type_name().is_empty() || matches!(key.r#type(), Type::Float | Type::Double | Type::Bytes) {
            return Err(format!(
                "the key of the map entry `{}` must be an integer, a bool or a string",
                message.name()
            ));
        }
        message.options = Some(MessageOptions { map_entry: Some(true), ..Default::default() });
    }
    for oneof in &mut message.oneof_decl {
        check_name(oneof.name())?;
        oneof.options = None;
    }
    message.extension_range.iter_mut().for_each(|range| range.options = None);
    message.reserved_range.clear();
    message.field.iter_mut().try_for_each(simplify_field)?;
    separate_json_names(&mut message.field);
    simplify_scope(&mut message.nested_type, &mut message.enum_type, &mut message.extension)
}

/// proto2 allows `user_name` beside `userName`. Fields whose JSON names clash go by their own names.
fn separate_json_names(fields: &mut [FieldDescriptorProto]) {
    // A field's own name may in turn be another's JSON name. Then all of them go by their own names.
    for renames_all in [false, true] {
        let json_name =
            |field: &FieldDescriptorProto| field.json_name.clone().unwrap_or_else(|| camel_case(field.name()));
        let mut counts = HashMap::new();
        for field in &*fields {
            *counts.entry(json_name(field)).or_insert(0) += 1;
        }
        if counts.len() == fields.len() {
            return;
        }
        for field in fields.iter_mut().filter(|field| renames_all || counts[&json_name(field)] > 1) {
            field.json_name.clone_from(&field.name);
        }
    }
}

fn simplify_enum(values: &mut EnumDescriptorProto) -> Result<(), String> {
    check_name(values.name())?;
    // Node's reflection leaves this option out.
    let is_forbidden = values.options.as_ref().is_some_and(|options| options.allow_alias == Some(false));
    let mut numbers = HashSet::new();
    let has_alias = !values.value.iter().all(|value| numbers.insert(value.number()));
    values.options =
        (has_alias && !is_forbidden).then(|| EnumOptions { allow_alias: Some(true), ..Default::default() });
    values.reserved_range.clear();
    values.value.iter_mut().try_for_each(|value| {
        value.options = None;
        check_name(value.name())
    })
}

fn simplify_field(field: &mut FieldDescriptorProto) -> Result<(), String> {
    let options = field.options.take().unwrap_or_default();
    let packed = options.packed.or(boolean(&options.uninterpreted_option, "packed"));
    field.options = packed.map(|packed| FieldOptions { packed: Some(packed), ..Default::default() });
    if !has_usable_default(field) {
        field.default_value = None;
    }
    check_name(field.name())
}

/// A default value never reaches the wire, so one that is written oddly, such as an enum's as a number, is no error.
fn has_usable_default(field: &FieldDescriptorProto) -> bool {
    let text = field.default_value();
    match field.r#type() {
        _ if field.label() == Label::Repeated => false,
        _ if !field.type_name().is_empty() => text.starts_with(|first: char| first.is_alphabetic() || first == '_'),
        Type::String | Type::Bytes => true,
        Type::Bool => matches!(text, "true" | "false"),
        Type::Double | Type::Float => text.parse::<f64>().is_ok(),
        Type::Int32 | Type::Sint32 | Type::Sfixed32 => text.parse::<i32>().is_ok(),
        Type::Uint32 | Type::Fixed32 => text.parse::<u32>().is_ok(),
        Type::Uint64 | Type::Fixed64 => text.parse::<u64>().is_ok(),
        _ => text.parse::<i64>().is_ok(),
    }
}

/// Names reach terminals and messages, so a server must not be able to put just anything in them.
fn check_name(name: &str) -> Result<(), String> {
    if is_name(name) { Ok(()) } else { Err(format!("{name:?} is not a protobuf name")) }
}

fn is_name(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

pub(crate) fn is_full_name(name: &str) -> bool {
    name.split('.').all(is_name)
}
