//! `Rpc` and `TryRpc` among the other nodes of a step.

use crate::*;
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

const TWO_NODES: &str = "
    these Placeholder dtype=string
    those Placeholder dtype=string
    method Const \"/pkg.Service/Method\"
    strict Rpc these method these protocol='grpc'
    lenient TryRpc those method those protocol='grpc' timeout_in_ms=100 @/cpu:1";

fn both(these: &[&str], those: &[&str]) -> Run {
    let run = Run::new().feed("these", Tensor::strings(these)).feed("those", Tensor::strings(those));
    run.fetch("strict").fetch("lenient").fetch("lenient:1")
}

#[test]
fn the_limits_of_a_batch_hold_across_nodes_and_devices() {
    let sim = Sim::new();
    let dispatcher = sim.dispatcher(|attempt| Script::reply(attempt.request.clone()).after(5));
    let graphs = GraphManager::new(&dispatcher.with(|options| options.concurrency(3)), GraphOptions::new().devices(2));
    let (these, those) = (["a", "b", "c", "d"], ["e", "f", "g", "h", "i"]);
    let ran = sim.run(graphs.session(graph(TWO_NODES)).unwrap().run(both(&these, &those))).unwrap();
    assert_eq!(ran.outputs, [Tensor::strings(these), Tensor::strings(those), vec![0; 5].into()]);
    assert_eq!((sim.attempts().iter().map(|record| record.running).max(), sim.now_ms()), (Some(3), 15));
}

#[test]
fn each_node_has_its_own_timeout_and_try_rpc_reports_failures_as_data() {
    let outputs = run(TWO_NODES, both(&["slow"], &["slow", "a", "down"])).unwrap();
    assert_eq!(outputs, [Tensor::strings(["slow"]), Tensor::strings(["", "a", ""]), vec![4, 0, 15].into()]);
}

#[test]
fn a_node_without_a_timeout_has_only_one_that_the_client_was_given() {
    let sim = Sim::new();
    let patient = sim.dispatcher(|_| Script::reply("").after(3_600_000));
    let ask = |dispatcher| {
        let session = GraphManager::new(dispatcher, GraphOptions::new()).session(graph(CALL)).unwrap();
        sim.run(session.run(Run::new().feed("to", "a").fetch("reply"))).map(|ran| ran.outputs)
    };
    assert_eq!(ask(&patient), Ok(vec!["".into()]));
    assert_fails(ask(&patient.with(|options| options.timeout(ms(50)))), Code::DeadlineExceeded, "");
}

#[test]
fn a_failing_node_stops_the_calls_of_another_device() {
    let (sim, graphs) = world(GraphOptions::new().devices(2));
    let status = sim.run(graphs.session(graph(TWO_NODES)).unwrap().run(both(&["down"], &["slow"]))).unwrap_err();
    assert_eq!((status.code(), sim.now_ms()), (Code::DataLoss, 10));
    sim.run(sim.sleep(1));
    let aborted: Vec<_> = sim.attempts().into_iter().filter(|record| record.aborted).collect();
    assert_eq!(aborted.iter().map(|record| record.attempt.address.as_str()).collect::<Vec<_>>(), ["slow"]);
}

#[test]
fn a_bare_address_is_plaintext() {
    let (sim, graphs) = world(GraphOptions::new());
    let run = Run::new().feed("to", Tensor::strings(["far.example:1", "https://far.example"])).fetch("reply");
    sim.run(graphs.session(graph(CALL)).unwrap().run(run)).unwrap();
    let uses_tls = |record: &allcall_core::sim::Record| record.attempt.address.endpoint().unwrap().uses_tls(None);
    assert_eq!(sim.attempts().iter().map(uses_tls).collect::<Vec<_>>(), [false, true]);
}
