//! The rewriting of `.proto` files of an edition, before they are parsed.

#![no_main]
#![allow(dead_code)]

#[path = "../../../native/cli/src/schema/dialect.rs"]
mod dialect;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let _ = dialect::prepare(&format!("edition = \"2023\";{}", String::from_utf8_lossy(input)));
});
