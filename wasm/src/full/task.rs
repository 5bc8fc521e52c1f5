//! Work that JavaScript awaits and may cancel.

use super::values::promise;
use allcall_core::{Cancel, Status};
use js_sys::Promise;
use wasm_bindgen::prelude::*;

/// A step of a graph, or a batch of XLA runs.
#[wasm_bindgen]
pub struct Task {
    cancel: Cancel,
    result: Promise,
}

impl Task {
    /// `work` starts in a microtask, and must heed `cancel`.
    pub(super) fn new(cancel: Cancel, work: impl Future<Output = Result<JsValue, Status>> + 'static) -> Self {
        Self { cancel, result: promise(work) }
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
}
