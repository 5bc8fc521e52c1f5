//! Definitions as JSON, for `allcall describe --format json` and for the console's form.

use crate::has_presence;
use prost_reflect::{Cardinality, EnumDescriptor, FieldDescriptor, FileDescriptor, Kind};
use prost_reflect::{MessageDescriptor, MethodDescriptor, ServiceDescriptor};
use serde_json::{Value, json};
use std::collections::HashSet;

/// A method as `call` takes it.
pub fn method_name(method: &MethodDescriptor) -> String {
    format!("{}/{}", method.parent_service().full_name(), method.name())
}

/// A service with its methods.
pub fn service(service: &ServiceDescriptor) -> Value {
    let methods: Vec<_> = service.methods().map(|one| method(&one)).collect();
    commented(json!({"name": service.full_name(), "methods": methods}), &service.parent_file(), service.path())
}

/// A method, with the names of its types.
pub fn method(method: &MethodDescriptor) -> Value {
    let described = json!({
        "name": method_name(method),
        "input": method.input().full_name(),
        "output": method.output().full_name(),
        "clientStreaming": method.is_client_streaming(),
        "serverStreaming": method.is_server_streaming(),
    });
    commented(described, &method.parent_file(), method.path())
}

/// A method with its request's type, and every type that the request uses.
pub fn request(of: &MethodDescriptor) -> Value {
    let mut described = json!({"method": method(of)});
    add_types(&mut described, &with_used_types(vec![Kind::Message(of.input())]));
    described
}

/// Gives the object `described` the members `messages` and `enums`.
pub fn add_types(described: &mut Value, kinds: &[Kind]) {
    described["messages"] = kinds.iter().filter_map(Kind::as_message).map(message).collect();
    described["enums"] = kinds.iter().filter_map(Kind::as_enum).map(enumeration).collect();
}

fn message(message: &MessageDescriptor) -> Value {
    let has_presence = has_presence(message);
    let own = message.fields().map(|one| field(&one, has_presence(&one)));
    let extensions = message.extensions().map(|extension| {
        json!({
            "name": extension.json_name(),
            "jsonName": extension.json_name(),
            "number": extension.number(),
            "type": format!("{:?}", extension.kind()),
            "label": if extension.is_list() { "repeated" } else { "optional" },
        })
    });
    let fields: Vec<_> = own.chain(extensions).collect();
    commented(json!({"name": message.full_name(), "fields": fields}), &message.parent_file(), message.path())
}

fn field(field: &FieldDescriptor, has_presence: bool) -> Value {
    let label = match field.cardinality() {
        Cardinality::Repeated if field.is_map() => "map",
        Cardinality::Repeated => "repeated",
        Cardinality::Required => "required",
        Cardinality::Optional if has_presence => "optional",
        Cardinality::Optional => "implicit",
    };
    let mut described = json!({
        "name": field.name(),
        "jsonName": field.json_name(),
        "number": field.number(),
        "type": format!("{:?}", value_kind(field)),
        "label": label,
    });
    if let (Kind::Message(entry), true) = (field.kind(), field.is_map()) {
        described["keyType"] = format!("{:?}", entry.map_entry_key_field().kind()).into();
    }
    if let Some(oneof) = field.containing_oneof().filter(|oneof| !oneof.is_synthetic()) {
        described["oneof"] = oneof.name().into();
    }
    commented(described, &field.parent_file(), field.path())
}

fn enumeration(values: &EnumDescriptor) -> Value {
    let all: Vec<_> = values
        .enum_descriptor_proto()
        .value
        .iter()
        .map(|value| json!({"name": value.name(), "number": value.number()}))
        .collect();
    commented(json!({"name": values.full_name(), "values": all}), &values.parent_file(), values.path())
}

fn commented(mut described: Value, file: &FileDescriptor, path: &[i32]) -> Value {
    let lines: Vec<_> = comment(file, path).lines().map(|line| line.strip_prefix(' ').unwrap_or(line)).collect();
    if !lines.is_empty() {
        described["comment"] = lines.join("\n").into();
    }
    described
}

/// A field's kind, or that of a map's values.
pub fn value_kind(field: &FieldDescriptor) -> Kind {
    match field.kind() {
        Kind::Message(entry) if field.is_map() => entry.map_entry_value_field().kind(),
        kind => kind,
    }
}

/// The comment above a definition, if the schema has kept it.
pub fn comment<'a>(file: &'a FileDescriptor, path: &[i32]) -> &'a str {
    let mut locations = file.file_descriptor_proto().source_code_info.iter().flat_map(|source| &source.location);
    locations.find(|location| location.path == path).map_or("", |location| location.leading_comments())
}

/// `kinds` and the types that they use, nearest first and each once, other than the well-known ones.
pub fn with_used_types(mut kinds: Vec<Kind>) -> Vec<Kind> {
    // A kind's debug form is its full name.
    let mut seen = HashSet::new();
    kinds.retain(|kind| seen.insert(format!("{kind:?}")));
    let mut next = 0;
    while let Some(kind) = kinds.get(next).cloned() {
        next += 1;
        let Kind::Message(message) = kind else { continue };
        let of_extensions = message.extensions().map(|extension| extension.kind());
        for used in message.fields().map(|field| value_kind(&field)).chain(of_extensions) {
            let (name, is_named) = (format!("{used:?}"), matches!(used, Kind::Message(_) | Kind::Enum(_)));
            if is_named && !name.starts_with("google.protobuf.") && seen.insert(name) {
                kinds.push(used);
            }
        }
    }
    kinds
}
