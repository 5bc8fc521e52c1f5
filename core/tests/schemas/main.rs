//! Schemas without a network: ProtoJSON, cells, descriptor sets and, on a simulated clock, reflection.
#![cfg(not(target_arch = "wasm32"))]

mod cells;
mod json;
mod linking;
mod mutations;
mod reflection;
mod trees;
mod versions;

use allcall_core::schema::prost_reflect::prost_types::{FileDescriptorProto, FileDescriptorSet};
use allcall_core::schema::{Json, MessageDescriptor, Schema, parse_proto};
use allcall_core::{Bytes, Status};
use futures_util::FutureExt;
use prost::Message;

fn parse(name: &str, source: &str) -> FileDescriptorProto {
    FileDescriptorProto { source_code_info: None, ..parse_proto(name, source).unwrap() }
}

fn fixture(name: &str) -> FileDescriptorProto {
    let path = format!("{}/../tests/fixtures/schemas/{name}", env!("CARGO_MANIFEST_DIR"));
    parse(name, &std::fs::read_to_string(path).unwrap())
}

fn set(files: impl IntoIterator<Item = FileDescriptorProto>) -> Vec<u8> {
    FileDescriptorSet { file: files.into_iter().collect() }.encode_to_vec()
}

fn shop_set() -> Vec<u8> {
    set(["shop.proto", "money.proto", "coupon.proto", "legacy.proto"].map(fixture))
}

/// Conversions for one message type.
struct Codec {
    json: Json,
    message: MessageDescriptor,
}

impl Codec {
    fn of(name: &str) -> Self {
        let schema = Schema::from_descriptor_set(&shop_set()).unwrap();
        Self { json: schema.json(), message: schema.message(name).unwrap() }
    }

    fn with(self, change: impl FnOnce(Json) -> Json) -> Self {
        Self { json: change(self.json), ..self }
    }

    fn encode(&self, text: &str) -> Result<Bytes, Status> {
        self.json.encode(&self.message, text).now_or_never().unwrap()
    }

    fn decode(&self, encoded: &[u8]) -> Result<String, Status> {
        let mut text = String::new();
        self.json.decode(&self.message, encoded, &mut text).now_or_never().unwrap().map(|()| text)
    }

    /// The text after a round trip, or the message that refuses it.
    fn through(&self, text: &str) -> String {
        self.encode(text).and_then(|encoded| self.decode(&encoded)).unwrap_or_else(|error| error.message().to_owned())
    }
}
