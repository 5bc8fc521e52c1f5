//! Graphs under the simulated clock, natively and in a browser.

mod builder;
mod calls;
mod control_flow;
mod inspection;
mod limits;
mod mutations;
mod notation;
mod outline;
mod recorded;
mod replay;
mod steps;
mod tracing;

use allcall_core::graph::{GraphManager, GraphOptions, Run};
use allcall_core::sim::{Script, Sim};
use allcall_core::tensor::Tensor;
use allcall_core::{Code, Status};
use notation::graph;
use std::time::Duration;

#[cfg(target_arch = "wasm32")]
wasm_bindgen_test::wasm_bindgen_test_configure!(run_in_browser);

const ADD: &str = "
    a Placeholder dtype=int32
    b Placeholder dtype=int32
    c Add a b int32";

/// `reply` is a call to the address that `to` is fed.
const CALL: &str = "
    to Placeholder dtype=string
    method Const \"/pkg.Service/Method\"
    reply Rpc to method to protocol='grpc'";

fn ms(ms: u64) -> Duration {
    Duration::from_millis(ms)
}

/// A manager whose servers echo: `slow` after a second, `down` with an error after 10 ms, and others after 5 ms.
fn world(options: GraphOptions) -> (Sim, GraphManager) {
    let sim = Sim::new();
    let dispatcher = sim.dispatcher(|attempt| match attempt.address.as_str() {
        "slow" => Script::reply(attempt.request.clone()).after(1000),
        "down" => Script::status(Code::DataLoss).after(10),
        _ => Script::reply(attempt.request.clone()).after(5),
    });
    (sim, GraphManager::new(&dispatcher, options))
}

/// The outputs of one step of the graph that `text` describes.
fn run_with(options: GraphOptions, text: &str, run: Run) -> Result<Vec<Tensor>, Status> {
    let (sim, graphs) = world(options);
    Ok(sim.run(graphs.session(graph(text))?.run(run))?.outputs)
}

fn run(text: &str, run: Run) -> Result<Vec<Tensor>, Status> {
    run_with(GraphOptions::new().devices(2), text, run)
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T, Status>, code: Code, words: &str) {
    let status = result.expect_err("it should fail");
    assert!(status.code() == code && status.message().contains(words), "expected {code} with `{words}`, got {status}");
}
