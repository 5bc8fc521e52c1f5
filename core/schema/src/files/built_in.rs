//! The types that every schema has.

use crate::json::camel_case;
use allcall_batch::Code;
use prost_reflect::DescriptorPool;
use prost_reflect::prost_types::field_descriptor_proto::{Label, Type};
use prost_reflect::prost_types::{
    DescriptorProto, EnumDescriptorProto, EnumValueDescriptorProto, FieldDescriptorProto, FileDescriptorProto,
    MessageOptions, MethodDescriptorProto, OneofDescriptorProto, ServiceDescriptorProto,
};

/// These have JSON forms of their own, which rely on their fields, so nothing may replace them.
const WITH_OWN_JSON: [&str; 7] = ["any", "duration", "empty", "field_mask", "struct", "timestamp", "wrappers"];

pub(super) fn well_known() -> Vec<FileDescriptorProto> {
    google_protobuf(&WITH_OWN_JSON)
}

/// The files that give way to a user's or a server's version, which may be newer.
pub(super) fn fallbacks() -> Vec<FileDescriptorProto> {
    let mut files = google_protobuf(&["api", "descriptor", "source_context", "type"]);
    files.extend([error_details(), status(), code(), health()]);
    files
}

fn google_protobuf(names: &[&str]) -> Vec<FileDescriptorProto> {
    let pool = DescriptorPool::global();
    let files = names.iter().filter_map(|name| pool.get_file_by_name(&format!("google/protobuf/{name}.proto")));
    files.map(|file| file.file_descriptor_proto().clone()).collect()
}

fn error_details() -> FileDescriptorProto {
    let quota = message(
        "Violation",
        "subject description api_service quota_metric quota_id quota_dimensions:{string} quota_value:int64 \
         future_quota_value:int64?",
    );
    let field = message("FieldViolation", "field description reason localized_message:LocalizedMessage");
    let messages = vec![
        message("ErrorInfo", "reason domain metadata:{string}"),
        message("RetryInfo", "retry_delay:.google.protobuf.Duration"),
        message("DebugInfo", "stack_entries:[string] detail"),
        list_of("QuotaFailure", "violations", quota),
        list_of("PreconditionFailure", "violations", message("Violation", "type subject description")),
        list_of("BadRequest", "field_violations", field),
        message("RequestInfo", "request_id serving_data"),
        message("ResourceInfo", "resource_type resource_name owner description"),
        list_of("Help", "links", message("Link", "description url")),
        message("LocalizedMessage", "locale message"),
    ];
    file("google/rpc/error_details.proto", "google.rpc", messages)
}

fn status() -> FileDescriptorProto {
    let status = message("Status", "code:int32 message details:[.google.protobuf.Any]");
    file("google/rpc/status.proto", "google.rpc", vec![status])
}

fn code() -> FileDescriptorProto {
    let enum_type = vec![enumeration("Code", &Code::ALL.map(Code::name))];
    FileDescriptorProto { enum_type, ..file("google/rpc/code.proto", "google.rpc", Vec::new()) }
}

/// Many servers that have no reflection do have this.
fn health() -> FileDescriptorProto {
    let mut response = message("HealthCheckResponse", "status:ServingStatus");
    response.enum_type.push(enumeration("ServingStatus", &["UNKNOWN", "SERVING", "NOT_SERVING", "SERVICE_UNKNOWN"]));
    let messages = vec![
        message("HealthCheckRequest", "service"),
        response,
        message("HealthListRequest", ""),
        message("HealthListResponse", "statuses:{HealthCheckResponse}"),
    ];
    let method =
        [("Check", "Check"), ("List", "List"), ("Watch", "Check")].map(|(name, types)| MethodDescriptorProto {
            name: Some(name.to_owned()),
            input_type: Some(format!("Health{types}Request")),
            output_type: Some(format!("Health{types}Response")),
            server_streaming: Some(name == "Watch"),
            ..Default::default()
        });
    let service = ServiceDescriptorProto { name: Some("Health".to_owned()), method: method.into(), options: None };
    FileDescriptorProto { service: vec![service], ..file("grpc/health/v1/health.proto", "grpc.health.v1", messages) }
}

fn file(name: &str, package: &str, message_type: Vec<DescriptorProto>) -> FileDescriptorProto {
    FileDescriptorProto {
        name: Some(name.to_owned()),
        package: Some(package.to_owned()),
        syntax: Some("proto3".to_owned()),
        message_type,
        ..Default::default()
    }
}

/// Fields are numbered from 1, and are `name` (a string), `name:type`, `name:type?` (optional),
/// `name:[type]` (a list) or `name:{type}` (a map from strings).
fn message(name: &str, fields: &str) -> DescriptorProto {
    let mut built = DescriptorProto { name: Some(name.to_owned()), ..Default::default() };
    for (number, field) in (1..).zip(fields.split_ascii_whitespace()) {
        let (name, form) = field.split_once(':').unwrap_or((field, "string"));
        let mut field =
            FieldDescriptorProto { name: Some(name.to_owned()), number: Some(number), ..Default::default() };
        field.set_label(if form.starts_with(['[', '{']) { Label::Repeated } else { Label::Optional });
        if form.ends_with('?') {
            (field.proto3_optional, field.oneof_index) = (Some(true), Some(built.oneof_decl.len() as i32));
            built.oneof_decl.push(OneofDescriptorProto { name: Some(format!("_{name}")), options: None });
        }
        match form.trim_matches(['[', ']', '{', '}', '?']) {
            values if form.starts_with('{') => {
                let mut entry = message(&camel_case(&format!("_{name}_entry")), &format!("key value:{values}"));
                entry.options = Some(MessageOptions { map_entry: Some(true), ..Default::default() });
                field.type_name.clone_from(&entry.name);
                built.nested_type.push(entry);
            }
            "string" => field.set_type(Type::String),
            "int32" => field.set_type(Type::Int32),
            "int64" => field.set_type(Type::Int64),
            other => field.type_name = Some(other.to_owned()),
        }
        built.field.push(field);
    }
    built
}

/// A message whose one field is a list of its one nested type.
fn list_of(name: &str, field: &str, element: DescriptorProto) -> DescriptorProto {
    let outer = message(name, &format!("{field}:[{}]", element.name()));
    DescriptorProto { nested_type: vec![element], ..outer }
}

fn enumeration(name: &str, values: &[&str]) -> EnumDescriptorProto {
    let value = |(number, name): (i32, &&str)| EnumValueDescriptorProto {
        name: Some((*name).to_owned()),
        number: Some(number),
        options: None,
    };
    EnumDescriptorProto {
        name: Some(name.to_owned()),
        value: (0..).zip(values).map(value).collect(),
        ..Default::default()
    }
}
