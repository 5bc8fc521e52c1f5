//! Stats, the cost model and debug watches.

use crate::control_flow::{ZERO_AND_N, counting_loop};
use crate::*;
use allcall_core::graph::proto::GraphDef;
use allcall_core::graph::{Registration, Step, Watch, Watched};
use std::sync::{Arc, Mutex};
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

#[test]
fn stats_give_each_nodes_time_and_bytes() {
    let (sim, graphs) = world(GraphOptions::new().devices(2));
    let session = graphs.session(graph(&format!("{CALL}\nafter Const [1,2,3] ^reply @/cpu:1"))).unwrap();
    let stats = sim.run(session.run(Run::new().feed("to", "slow").fetch("after").stats(true))).unwrap().stats;
    let of = |name: &str| stats.nodes.iter().find(|node| node.node == name).unwrap();
    assert_eq!((of("reply").op.as_str(), of("reply").start, of("reply").elapsed), ("Rpc", ms(0), ms(1000)));
    assert_eq!((of("after").start, of("after").bytes, &of("after").device), (ms(1000), 12, &graphs.devices()[1].name));
}

#[test]
fn costs_and_statistics_add_up_over_steps() {
    let (sim, graphs) = world(GraphOptions::new());
    let registration = Registration::new().fetch("reply").cost_model(true).collective_graph_key(42);
    let handle = graphs.register("s", graph(CALL), registration).unwrap();
    for (id, to) in (0..).zip(["a", "slow", "down"]) {
        assert_eq!(sim.run(graphs.execute(&handle, Step::new(id).input("to", to))).is_ok(), to != "down");
    }
    let registered = graphs.graph(&handle).unwrap();
    let cost = registered.cost_model().into_iter().find(|cost| cost.node == "reply").unwrap();
    assert_eq!((cost.runs, cost.total_time, cost.max_time), (2, ms(1005), ms(1000)));
    assert_eq!(cost.max_output_bytes, [Tensor::from("slow").byte_size() as u64]);
    let runs = registered.statistics();
    assert_eq!((runs.running, runs.succeeded, runs.failed, runs.total_time), (0, 2, 1, ms(1015)));
    assert_eq!((runs.last_error.unwrap().code(), registered.collective_graph_key()), (Code::DataLoss, Some(42)));
}

#[test]
fn a_watch_publishes_tensors_and_partitions_that_run() {
    let (sim, graphs) = world(GraphOptions::new().devices(2));
    let seen = Arc::new(Mutex::new((GraphDef::default(), Vec::new())));
    let log = seen.clone();
    let watch = Watch::new(move |event| match event {
        Watched::Partition { graph, .. } => log.lock().unwrap().0.node.extend(graph.node.clone()),
        Watched::Tensor { step_id, node, iteration, tensor, .. } => {
            log.lock().unwrap().1.push(format!("{step_id} {node} {iteration} {}", tensor.item::<i32>().unwrap()));
        }
        _ => {}
    });
    let text = format!(
        "{ZERO_AND_N}{}\nout Neg l ^zero int32 @/cpu:1",
        counting_loop("l", "zero", "n", 1, "l_step Const 2 ^l_i")
    );
    let register = |watch| graphs.register("s", graph(&text), Registration::new().fetch("out").watch(watch));
    assert_fails(register(watch.clone().tensor("ghost")), Code::InvalidArgument, "ghost");
    let handle = register(watch.tensor("l_switch:1").tensor("l")).unwrap();
    sim.run(graphs.execute(&handle, Step::new(9).input("n", 3))).unwrap();

    let (partitions, tensors) = seen.lock().unwrap().clone();
    assert_eq!(tensors, ["9 l_switch 0 0", "9 l_switch 1 2", "9 l 2 4"]);
    let again = graphs.register("s", partitions, Registration::new()).unwrap();
    let ran = sim.run(graphs.execute(&again, Step::new(10).input("n", 3).output("out")));
    assert_eq!(ran.unwrap().outputs, [(-4).into()]);
}
