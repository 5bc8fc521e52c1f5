//! The graphs recorded from TensorFlow that make no calls.

use crate::replay::{compare, feeds, list, names, replay};
use crate::*;
use allcall_core::graph::proto::GraphDef;
use allcall_core::graph::{Registration, Step};
use prost::Message;
use serde_json::Value;
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

/// Compiled in, since a browser has no files.
macro_rules! fixture {
    ($($part:expr),*) => {
        include_bytes!(concat!("../../../tests/fixtures/tensorflow/graphs/", $($part),*)).as_slice()
    };
}

macro_rules! cases {
    ($($name:ident)*) => {
        /// Each recording, and its graph.
        pub(crate) const CASES: &[(&[u8], &[u8])] =
            &[$((fixture!(stringify!($name), "/case.json"), fixture!(stringify!($name), "/graph.pb"))),*];
    };
}

cases! {
    add_a_b argmax_cumsum_matmul as_string broadcasting casts compare_and_logic concat_pack_split cond_dead_tensor
    cond_if cond_switch_merge constants control_assert feeds_and_pruning fill_range_tile function_by_name
    function_partitioned_call gather integer_division invalid_control_before_data invalid_cycle
    invalid_dtype_mismatch invalid_duplicate_name invalid_input_count invalid_missing_attr invalid_missing_feed
    invalid_output_index invalid_proto_attrs invalid_step invalid_unknown_attr invalid_unknown_device
    invalid_unknown_input invalid_unknown_op partition_stitch_unique proto_decode_repeated proto_decode_scalars
    proto_encode_repeated proto_encode_scalars proto_map_oneof_widening reductions shapes slices string_join
    string_tools top_k two_devices unary_math variable_counter where_select while_frames while_functional
}

pub(crate) const PARTITIONS: [&[u8]; 2] =
    [fixture!("two_devices/rendezvous_0.pb"), fixture!("two_devices/rendezvous_1.pb")];

#[test]
fn every_step_gives_what_tensorflow_gave() {
    let sim = Sim::new();
    let dispatcher = sim.dispatcher(|_| Script::hang());
    let replayed = |&(case, graph): &(&[u8], &[u8])| {
        sim.run(replay(&dispatcher, &serde_json::from_slice(case).unwrap(), graph, async |_| ()))
    };
    assert_eq!((CASES.len(), CASES.iter().map(replayed).sum::<usize>()), (50, 133));
}

#[test]
fn a_graph_from_tensorflow_1_keeps_the_edge_cases_of_its_ops() {
    let (sim, case) = (Sim::new(), serde_json::from_slice(fixture!("../edges/case.json")).unwrap());
    let dispatcher = sim.dispatcher(|_| Script::hang());
    assert_eq!(sim.run(replay(&dispatcher, &case, fixture!("../edges/graph.pb"), async |_| ())), 47);
}

/// Protobuf messages that are laid end to end decode as one.
fn joined(partitions: &[&[u8]]) -> GraphDef {
    GraphDef::decode(partitions.concat().as_slice()).unwrap()
}

fn first_step(case: &[u8]) -> Value {
    list(&serde_json::from_slice::<Value>(case).unwrap()["steps"])[0].clone()
}

#[test]
fn tensorflows_own_partitions_run_by_key_and_in_a_session() {
    let (sim, graphs) = world(GraphOptions::new().devices(2));
    let recorded = first_step(fixture!("two_devices/case.json"));
    let handle = graphs.register("s", joined(&PARTITIONS), Registration::new()).unwrap();

    let cpu = "/job:localhost/replica:0/task:0/device:CPU:0";
    let key = |name: &str| format!("{cpu};{:016x};{cpu};{name};0:0", 8_860_442_284_914_400_891_u64);
    let step = feeds(&recorded).fold(Step::new(1), |step, (name, value)| step.input(key(name), value));
    let step = names(&recorded["fetches"]).map(key).fold(step, Step::output);
    compare(sim.run(graphs.execute(&handle, step)).map(|ran| ran.outputs), &recorded["outcome"], false, "by key");

    let session = graphs.session(joined(&PARTITIONS)).unwrap();
    let ran = sim.run(session.run(replay::request(&recorded)));
    compare(ran.map(|ran| ran.outputs), &recorded["outcome"], false, "in a session");
}

#[test]
fn partitions_with_arguments_and_results_run_by_node_name() {
    let (sim, graphs) = world(GraphOptions::new().devices(2));
    let recorded = first_step(fixture!("two_devices/case.json"));
    let graph = joined(&[fixture!("two_devices/partition_0.pb"), fixture!("two_devices/partition_1.pb")]);
    let handle = graphs.register("s", graph, Registration::new()).unwrap();
    let inputs = ["_arg_a_0_0", "_arg_b_0_1"].into_iter().zip(feeds(&recorded));
    let step = inputs.fold(Step::new(1), |step, (name, (_, value))| step.input(name, value));
    let ran = sim.run(graphs.execute(&handle, step.output("_retval_e_0_0").output("_retval_d_0_1")));
    compare(ran.map(|ran| ran.outputs), &recorded["outcome"], false, "by name");
}

#[test]
fn a_graph_is_split_as_tensorflow_split_it() {
    let (_, graphs) = world(GraphOptions::new().devices(2));
    let graph = joined(&[fixture!("two_devices/graph.pb")]);
    let registration = Registration::new().feed("a").feed("b").fetch("e").fetch("d");
    let ours = graphs.graph(&graphs.register("s", graph, registration).unwrap()).unwrap().partitions();
    let ops = |graph: &GraphDef| {
        let mut ops: Vec<_> = graph.node.iter().map(|node| (node.device.clone(), node.op.clone())).collect();
        ops.sort();
        ops
    };
    let theirs = PARTITIONS.map(|partition| ops(&joined(&[partition])));
    assert_eq!(ours.iter().map(|(_, graph)| ops(graph)).collect::<Vec<_>>(), theirs);
}
