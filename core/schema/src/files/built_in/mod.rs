//! The types that every schema has.

use prost::Message;
use prost_reflect::DescriptorPool;
use prost_reflect::prost_types::{FileDescriptorProto, FileDescriptorSet};

/// These have JSON forms of their own, which rely on their fields, so nothing may replace them.
const WITH_OWN_JSON: [&str; 7] = ["any", "duration", "empty", "field_mask", "struct", "timestamp", "wrappers"];

/// Made in this folder by `protoc -I. -ogrpc.binpb google/rpc/*.proto grpc/health/v1/*.proto`. A test checks that it is fresh.
const GRPC: &[u8] = include_bytes!("grpc.binpb");

pub(super) fn well_known() -> Vec<FileDescriptorProto> {
    google_protobuf(&WITH_OWN_JSON)
}

/// The files that give way to a user's or a server's version, which may be newer.
pub(super) fn fallbacks() -> Vec<FileDescriptorProto> {
    let mut files = google_protobuf(&["api", "descriptor", "source_context", "type"]);
    files.extend(FileDescriptorSet::decode(GRPC).expect("the built-in descriptor set is valid").file);
    files
}

/// Whether a file is one that nothing may replace, or one that only supplies options.
pub(crate) fn is_protobufs_own(file_name: &str) -> bool {
    let name = file_name.strip_prefix("google/protobuf/").and_then(|name| name.strip_suffix(".proto"));
    name.is_some_and(|name| name == "descriptor" || WITH_OWN_JSON.contains(&name))
}

fn google_protobuf(names: &[&str]) -> Vec<FileDescriptorProto> {
    let pool = DescriptorPool::global();
    let files = names.iter().filter_map(|name| pool.get_file_by_name(&format!("google/protobuf/{name}.proto")));
    files.map(|file| file.file_descriptor_proto().clone()).collect()
}
