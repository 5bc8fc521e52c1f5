//! Any bytes are refused as a graph, or run to an end and leave nothing behind.
//!
//! The `.pb` files under `tests/fixtures/tensorflow/graphs` make a good corpus.

#![no_main]

use allcall_core::graph::proto::{GraphDef, attr_value::Value};
use allcall_core::graph::{GraphManager, GraphOptions, Registration, Step, Usage};
use allcall_core::sim::{Script, Sim};
use allcall_core::tensor::{DataType, Tensor};
use prost::Message;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(graph) = GraphDef::decode(bytes) else { return };
    let mut step = Step::new(0).stats(true);
    for node in graph.node.iter().filter(|node| node.op == "Placeholder") {
        let value = match node.attr.get("dtype").and_then(|attr| attr.value.as_ref()) {
            Some(&Value::Type(dtype)) if dtype == DataType::String as i32 => Tensor::from("a:1"),
            Some(&Value::Type(dtype)) if dtype == DataType::Float32 as i32 => Tensor::from(vec![1.5_f32, -2.0]),
            Some(&Value::Type(dtype)) if dtype == DataType::Bool as i32 => Tensor::from(true),
            _ => Tensor::from(3),
        };
        step = step.input(&node.name, value);
    }
    let sim = Sim::new();
    let options = GraphOptions::new().devices(2).max_iterations(1000).max_tensor_bytes(1 << 16);
    let graphs = GraphManager::new(&sim.dispatcher(|attempt| Script::reply(attempt.request.clone())), options);
    if let Ok(handle) = graphs.register("", graph, Registration::new()) {
        sim.run(graphs.execute(&handle, step)).ok();
    }
    graphs.deregister_all();
    graphs.clean_up(0);
    assert_eq!(graphs.usage(), Usage::default());
});
