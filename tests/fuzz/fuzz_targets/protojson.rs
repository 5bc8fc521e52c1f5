//! Any bytes as a reply, as JSON and as a cell: what is decoded is JSON that encodes again.

#![no_main]

use allcall_core::schema::{CellOptions, Columns, JsonTree, Schema};
use futures_util::FutureExt;
use std::sync::LazyLock;

static SCHEMA: LazyLock<Schema> = LazyLock::new(Schema::new);

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (json, text) = (SCHEMA.json(), String::from_utf8_lossy(input));
    for name in ["google.protobuf.Value", "google.rpc.Status", "google.rpc.QuotaFailure", "google.rpc.RetryInfo"] {
        let message = SCHEMA.message(name).unwrap();
        let _ = json.encode(&message, &text).now_or_never();
        if let Some(tree) = JsonTree::new(&text) {
            let cells = CellOptions::new();
            let _ =
                json.encode_trees(&message, |encoder| encoder.encode(&tree, Some(&text), Some(&cells))).now_or_never();
        }
        let mut decoded = String::new();
        if json.decode(&message, input, &mut decoded).now_or_never().unwrap().is_ok() {
            json.encode(&message, &decoded).now_or_never().unwrap().expect(&decoded);
        }
    }
    let option = SCHEMA.message("google.protobuf.UninterpretedOption").unwrap();
    for column in ["double_value", "negative_int_value", &text] {
        let _ = Columns::new(&option, &[column], &CellOptions::new()).map(|columns| columns.to_json(&[&text]));
    }
});
