//! Any text as a `.proto` file: one that parses is refused by a schema, or loads and can be saved.

#![no_main]

use allcall_core::schema::prost_reflect::prost_types::FileDescriptorSet;
use allcall_core::schema::{Schema, parse_proto};
use prost::Message;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(file) = parse_proto("a.proto", &String::from_utf8_lossy(input)) else { return };
    let Ok(schema) = Schema::from_descriptor_set(&FileDescriptorSet { file: vec![file] }.encode_to_vec()) else {
        return;
    };
    Schema::from_descriptor_set(&schema.export()).unwrap();
});
