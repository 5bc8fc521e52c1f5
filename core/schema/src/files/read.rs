//! Decodes one file descriptor, and keeps only the options that bear on the wire format.

use super::editions;
use allcall_batch::Status;
use prost::Message;
use prost_reflect::prost_types::{
    DescriptorProto, EnumDescriptorProto, EnumOptions, FieldDescriptorProto, FieldOptions, FileDescriptorProto,
    MessageOptions, UninterpretedOption,
};

/// `None` is a placeholder, which Go servers send for an import that they do not have.
pub(crate) fn read(encoded: &[u8]) -> Result<Option<FileDescriptorProto>, Status> {
    let mut file = FileDescriptorProto::decode(encoded)
        .map_err(|error| Status::invalid_argument(format!("a file descriptor is damaged: {error}")))?;
    let name = file.name().escape_debug().to_string();
    let in_file = |cause| Status::invalid_argument(format!("{name}: {cause}"));
    match file.syntax() {
        "" => file.syntax = None,
        "proto2" | "proto3" => {}
        "editions" => editions::lower(&mut file, encoded).map_err(in_file)?,
        _ => return Ok(None),
    }
    simplify_file(&mut file).map_err(in_file)?;
    Ok(Some(file))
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
    if options.map_entry.or(flag(&options.uninterpreted_option, "map_entry")) == Some(true) {
        // prost-reflect panics on an entry without these.
        if !message.field.iter().map(FieldDescriptorProto::number).eq([1, 2]) {
            return Err(format!("the map entry `{}` must have exactly the fields 1 and 2", message.name()));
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
    simplify_scope(&mut message.nested_type, &mut message.enum_type, &mut message.extension)
}

fn simplify_enum(values: &mut EnumDescriptorProto) -> Result<(), String> {
    check_name(values.name())?;
    let options = values.options.take().unwrap_or_default();
    let allow_alias = options.allow_alias.or(flag(&options.uninterpreted_option, "allow_alias"));
    values.options = allow_alias.map(|_| EnumOptions { allow_alias, ..Default::default() });
    values.reserved_range.clear();
    values.value.iter_mut().try_for_each(|value| {
        value.options = None;
        check_name(value.name())
    })
}

fn simplify_field(field: &mut FieldDescriptorProto) -> Result<(), String> {
    let options = field.options.take().unwrap_or_default();
    let packed = options.packed.or(flag(&options.uninterpreted_option, "packed"));
    field.options = packed.map(|packed| FieldOptions { packed: Some(packed), ..Default::default() });
    check_name(field.name())
}

/// A boolean option as a parser leaves it, before a compiler has interpreted it.
fn flag(options: &[UninterpretedOption], name: &str) -> Option<bool> {
    let option = options
        .iter()
        .find(|option| matches!(&option.name[..], [only] if !only.is_extension && only.name_part == name))?;
    Some(option.identifier_value() == "true")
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
