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
