//! Work that JavaScript awaits and may cancel.

use super::values::promise;
use allcall_core::{Cancel, Status};
use js_sys::Promise;
use wasm_bindgen::prelude::*;

/// A step of a graph, a run of a flow, a batch of XLA runs, or the start of a job.
#[wasm_bindgen]
pub struct Task {
    cancel: Cancel,
    drain: Cancel,
    result: Promise,
}

impl Task {
    /// `work` starts in a microtask, and must heed `cancel`.
    pub(crate) fn new(cancel: Cancel, work: impl Future<Output = Result<JsValue, Status>> + 'static) -> Self {
        Self { cancel, drain: Cancel::new(), result: promise(work) }
    }

    /// For work that also heeds `drain`.
    pub(super) fn drained_by(self, drain: Cancel) -> Self {
        Self { drain, ..self }
    }
}

#[wasm_bindgen]
impl Task {
    /// Settles once the work has ended.
    pub fn result(&self) -> Promise {
        self.result.clone()
    }

    /// Stops the work.
    pub fn cancel(&self) {
        self.cancel.cancel();
    }

    /// Starts no further call, and lets the running ones finish.
    pub fn drain(&self) {
        self.drain.cancel();
    }
}
