//! Definitions as JSON, for `--format json`.

use super::notation::{comment, value_kind};
use allcall::schema::prost_reflect::{Cardinality, EnumDescriptor, FieldDescriptor, FileDescriptor, Kind};
use allcall::schema::{MessageDescriptor, MethodDescriptor, ServiceDescriptor, has_presence};
use serde_json::{Value, json};

/// A method as `call` takes it.
pub(super) fn method_name(method: &MethodDescriptor) -> String {
    format!("{}/{}", method.parent_service().full_name(), method.name())
}

pub(super) fn service(service: &ServiceDescriptor) -> Value {
    let methods: Vec<_> = service.methods().map(|one| method(&one)).collect();
    commented(json!({"name": service.full_name(), "methods": methods}), &service.parent_file(), service.path())
}

pub(super) fn method(method: &MethodDescriptor) -> Value {
    let described = json!({
        "name": method_name(method),
        "input": method.input().full_name(),
        "output": method.output().full_name(),
        "clientStreaming": method.is_client_streaming(),
        "serverStreaming": method.is_server_streaming(),
    });
    commented(described, &method.parent_file(), method.path())
}

pub(super) fn message(message: &MessageDescriptor) -> Value {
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

pub(super) fn enumeration(values: &EnumDescriptor) -> Value {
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
