//! The outputs and targets that are listed for a graph.

use crate::control_flow::{ZERO_AND_N, counting_loop};
use crate::*;
use allcall_core::graph::{Ops, Outline};
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

/// The outputs and the targets, each joined by spaces.
fn listed(text: &str) -> [String; 2] {
    let (graph, ops) = (graph(text), Ops::standard());
    let outline = Outline::new(&graph, &ops);
    let outputs = Vec::from_iter(outline.fetches().into_iter().map(|(name, _)| name));
    [outputs.join(" "), Vec::from_iter(outline.targets().into_iter().map(|(name, _)| name)).join(" ")]
}

#[test]
fn every_output_of_a_last_node_is_listed_and_a_node_without_one_is_a_target() {
    let text = "
        x Const [3,1,2]
        k Const 2
        unused Const 0
        top TopKV2 x k int32
        pair twice x
        done NoOp ^x
        handle VarHandleOp dtype=int32
        foreign Frobnicate x
        fn twice a:int32 -> b:int32=a c:int32=a";
    assert_eq!(listed(text), ["top top:1 pair pair:1 foreign", "done"]);
}

#[test]
fn what_is_inside_a_loop_or_on_a_branch_is_not_listed() {
    let looped = counting_loop("l", "zero", "n", 1, "l_step Const 2 ^l_i\nseen Neg l_i int32\nnoted NoOp ^l_i");
    assert_eq!(listed(&format!("{ZERO_AND_N}{looped}")), ["l", ""]);
    let branched = "
        x Const 1
        yes Const true
        outer Switch x yes int32
        inner Switch outer:1 yes int32
        pivot Identity outer int32
        some Merge inner inner:1 N=2 int32
        all Merge outer inner inner:1 N=3 int32
        out Neg all int32";
    assert_eq!(listed(branched), ["out", ""]);
}

#[test]
fn each_listed_output_of_the_recorded_graphs_is_a_tensor_that_a_session_has() {
    let (ops, mut checked) = (Ops::standard(), 0);
    for (_, bytes) in recorded::CASES {
        let graph = allcall_core::graph::read(bytes).unwrap();
        let Ok(session) = world(GraphOptions::new().devices(2)).1.session(graph.clone()) else { continue };
        for (name, _) in Outline::new(&graph, &ops).fetches() {
            assert!(session.dtype(&name).is_ok(), "{name}");
            checked += 1;
        }
    }
    assert!(checked > 100, "{checked}");
}

#[test]
fn only_a_target_that_assigns_without_feeds_or_reads_is_an_initializer() {
    let text = "
        v VarHandleOp dtype=int32
        zero Const 0
        first AssignVariableOp v zero dtype=int32
        init NoOp ^first
        fed Placeholder dtype=int32
        set AssignVariableOp v fed dtype=int32
        old ReadVariableOp v dtype=int32
        negated Neg old int32
        flip AssignVariableOp v negated dtype=int32
        train NoOp ^flip ^first
        nothing NoOp";
    let (graph, ops) = (graph(text), Ops::standard());
    assert_eq!(Outline::new(&graph, &ops).initializers(), ["init"]);
}

/// Each input gets its value in the first recorded step that succeeded with it.
#[test]
fn each_recorded_graph_runs_with_its_default_fetches() {
    let (ops, mut ran, mut failed) = (Ops::standard(), 0, Vec::new());
    for (case, bytes) in recorded::CASES {
        let case: serde_json::Value = serde_json::from_slice(case).unwrap();
        let (name, graph) = (case["name"].as_str().unwrap(), allcall_core::graph::read(bytes).unwrap());
        if name.starts_with("invalid_") {
            continue;
        }
        let outline = Outline::new(&graph, &ops);
        let (sim, graphs) = world(GraphOptions::new().devices(2));
        let session = graphs.session(graph.clone()).unwrap();
        let mut feeds = std::collections::BTreeMap::new();
        for step in replay::list(&case["steps"]).iter().rev().filter(|step| step["outcome"]["kind"] == "ok") {
            feeds.extend(replay::feeds(step));
        }
        let is_input = |fed: &str| outline.inputs().iter().any(|input| fed.strip_suffix(":0") == Some(input.name));
        let mut run = outline.initializers().into_iter().fold(Run::new(), Run::initializer);
        run = feeds.into_iter().filter(|(fed, _)| is_input(fed)).fold(run, |run, (fed, value)| run.feed(fed, value));
        run = outline.fetches().into_iter().fold(run, |run, (fetch, _)| run.fetch(fetch));
        match sim.run(session.run(run)) {
            Ok(_) => ran += 1,
            Err(status) => failed.push(format!("{name}: {}", status.message())),
        }
    }
    assert_eq!((ran, failed), (36, Vec::<String>::new()));
}

#[test]
fn initializers_run_only_while_no_variable_has_a_value() {
    let bytes = include_bytes!("../../../tests/fixtures/tensorflow/graphs/variable_counter/graph.pb");
    let (sim, graphs) = world(GraphOptions::new());
    let session = graphs.session(allcall_core::graph::read(bytes).unwrap()).unwrap();
    let count = || sim.run(session.run(Run::new().initializer("init").feed("by", 2).fetch("out_value"))).unwrap();
    assert_eq!([count().outputs, count().outputs], [[Tensor::scalar(2)], [Tensor::scalar(4)]]);
}
