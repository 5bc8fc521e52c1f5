//! A descriptor set that loads has messages that can be converted.

#![no_main]

use allcall_core::schema::{Schema, template};
use futures_util::FutureExt;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(schema) = Schema::from_descriptor_set(input) else { return };
    let json = schema.json().default_values(true);
    for message in schema.pool().all_messages().filter(|message| !message.full_name().starts_with("google.")) {
        let encoded = json.encode(&message, &template(&message)).now_or_never().unwrap().unwrap_or_default();
        let _ = json.decode(&message, &encoded, &mut String::new()).now_or_never();
    }
});
