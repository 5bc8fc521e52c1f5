//! What a step's trace says of each node, and feeds as people type them.

use crate::*;
use allcall_core::graph::{Ending, Trace};
use allcall_core::tensor::{DataType, Limit};
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

const CALLS: &str = "
    these Placeholder dtype=string
    those Placeholder dtype=string
    method Const \"/pkg.Service/Method\"
    strict Rpc these method these protocol='grpc'
    lenient TryRpc those method those protocol='grpc'
    after Identity strict string";

fn traced(text: &str, run: Run) -> (Option<Code>, Trace) {
    let (sim, graphs) = world(GraphOptions::new());
    let (ran, trace) = sim.run(graphs.session(graph(text)).unwrap().run_traced(run));
    (ran.err().map(|status| status.code()), trace)
}

fn calls(these: &[&str], those: &[&str]) -> Run {
    let run = Run::new().feed("these", Tensor::strings(these)).feed("those", Tensor::strings(those));
    run.fetch("after").fetch("lenient")
}

#[test]
fn the_failed_calls_of_a_node_that_succeeds_are_listed() {
    let (code, trace) = traced(CALLS, calls(&["a"], &["down", "b", "down"]));
    let node = &trace["lenient"];
    assert_eq!((code, node.ending, node.elapsed, node.calls, node.failed), (None, Ending::Done, ms(10), 3, 2));
    assert!(node.failures.iter().map(|call| (&*call.address, call.status.code())).eq([("down", Code::DataLoss); 2]));
    assert!(node.methods.len() == 1 && node.methods[0].as_str().ends_with("pkg.Service/Method"));
}

#[test]
fn a_failed_step_marks_its_node_and_keeps_the_times_of_the_others() {
    let (code, trace) = traced(CALLS, calls(&["down"], &["a", "slow"]));
    assert_eq!(code, Some(Code::DataLoss));
    assert_eq!((trace["strict"].ending, trace["strict"].elapsed), (Ending::Failed, ms(10)));
    assert_eq!((trace["lenient"].ending, trace["lenient"].calls), (Ending::Stopped, 1));
    assert!(!trace.contains_key("after"));

    let (code, trace) = traced(CALLS, calls(&["slow"], &["a"]).timeout(ms(50)));
    assert_eq!(code, Some(Code::DeadlineExceeded));
    assert_eq!((trace["strict"].ending, trace["strict"].elapsed), (Ending::Stopped, ms(50)));
    assert_eq!((trace["lenient"].ending, trace["lenient"].elapsed), (Ending::Done, ms(5)));
}

#[test]
fn a_failure_inside_a_function_marks_the_node_that_called_it() {
    let text = "
        x Const [1,2]
        y Const [1,2,3]
        total sum x y
        fn sum a:int32 b:int32 -> c:int32=added:z:0
        added Add a b int32";
    let (code, trace) = traced(text, Run::new().fetch("total"));
    assert_eq!((code, trace["total"].ending), (Some(Code::InvalidArgument), Ending::Failed));
    assert!(!trace.contains_key("added"));
}

#[test]
fn a_typed_string_needs_no_quotes_unless_all_of_it_is_json() {
    let typed = |text, dtype| Tensor::from_typed_text(text, Some(dtype), Limit::default());
    for text in [r#""green tea" rust"#, "[draft] rust", "{x} y", "[::1]:80", "007", "true", " padded "] {
        assert_eq!(typed(text, DataType::String), Ok(text.into()));
    }
    assert_eq!(typed(r#""[1]""#, DataType::String), Ok("[1]".into()));
    assert_eq!(typed(r#"["a", "b"]"#, DataType::String), Ok(Tensor::strings(["a", "b"])));
    assert_eq!(typed(" inf", DataType::Float32), Ok(Tensor::scalar(f32::INFINITY)));
    assert_fails(typed("[1, 2", DataType::Int32), Code::InvalidArgument, "JSON");
}
