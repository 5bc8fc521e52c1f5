//! Tensors as JSON and as `TensorProto`, and graphs as text.
#![no_main]

use allcall_core::graph::{self, proto::attr_value::Value};
use allcall_core::tensor::{Limit, Tensor};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let limit = Limit::new(1 << 20);
    if let Ok(tensor) = Tensor::from_json(&String::from_utf8_lossy(data), None, limit) {
        let json = tensor.to_json();
        assert_eq!(Tensor::from_json(&json, None, limit).unwrap().to_json(), json);
        assert_eq!(Tensor::from_proto(&tensor.to_proto(), limit).unwrap().to_json(), json);
    }
    for node in graph::read(data).map(|graph| graph.node).unwrap_or_default() {
        for attr in node.attr.into_values() {
            if let Some(Value::Tensor(proto)) = attr.value {
                let _ = Tensor::from_proto(&proto, limit);
            }
        }
    }
});
