//! What the Graph view opens, and what its flows and graphs have in common.

use crate::error::StatusError;
use crate::full::values::{object, texts};
use crate::sink::millis;
use allcall_core::flow::GraphFile;
use allcall_core::graph::{Ending, FailedCall};
use js_sys::{Array, Uint8Array};
use std::time::Duration;
use wasm_bindgen::prelude::*;

/// The text of a flow, or the bytes of a `GraphDef`, as the command would take the file.
#[wasm_bindgen(js_name = readGraphFile)]
pub fn read_graph_file(name: &str, bytes: Vec<u8>) -> Result<JsValue, StatusError> {
    Ok(match GraphFile::read(name, bytes)? {
        GraphFile::Flow(text) => text.into(),
        GraphFile::Graph(_, bytes) => Uint8Array::from(&bytes[..]).into(),
    })
}

/// Edges as `[from, to, onlyOrders]`.
pub(super) fn edges(edges: impl IntoIterator<Item = (usize, usize, bool)>) -> JsValue {
    let edge =
        |(from, to, only_orders): (usize, usize, bool)| Array::of3(&from.into(), &to.into(), &only_orders.into());
    edges.into_iter().map(edge).collect::<Array>().into()
}

/// What became of one step of a flow, or one node of a graph.
pub(super) struct StepReport<'a> {
    pub(super) name: &'a str,
    pub(super) methods: Vec<&'a str>,
    pub(super) ending: Ending,
    pub(super) elapsed: Duration,
    pub(super) runs: u64,
    pub(super) calls: u64,
    pub(super) failed: u64,
    pub(super) failures: &'a [FailedCall],
}

impl From<StepReport<'_>> for JsValue {
    fn from(step: StepReport<'_>) -> Self {
        let failure = |FailedCall { address, status }: &FailedCall| {
            let error = StatusError::from(status.clone());
            object([("address", address.into()), ("status", status.code().name().into()), ("error", error.into())])
        };
        let ending = match step.ending {
            Ending::Done => "done",
            Ending::Stopped => "stopped",
            Ending::Failed => "failed",
        };
        object([
            ("name", step.name.into()),
            ("methods", texts(step.methods)),
            ("ending", ending.into()),
            ("elapsedMs", millis(step.elapsed).into()),
            ("runs", (step.runs as f64).into()),
            ("calls", (step.calls as f64).into()),
            ("failed", (step.failed as f64).into()),
            ("failures", step.failures.iter().map(failure).collect::<Array>().into()),
        ])
    }
}
