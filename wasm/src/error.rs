//! A status as a JavaScript exception.

use allcall_core::Status;
use wasm_bindgen::prelude::*;

// The path is relative to the generated glue.
#[wasm_bindgen(raw_module = "../status.js")]
extern "C" {
    /// The package's one error class.
    pub type StatusError;

    #[wasm_bindgen(constructor)]
    fn new(code: i32, message: &str) -> StatusError;
}

impl From<Status> for StatusError {
    fn from(status: Status) -> Self {
        Self::new(status.code() as i32, status.message())
    }
}
