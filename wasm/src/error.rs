//! A status as a JavaScript exception.

use crate::hints;
use allcall_core::Status;
use wasm_bindgen::prelude::*;

// The path is relative to the generated glue.
#[wasm_bindgen(raw_module = "../status.js")]
extern "C" {
    /// The package's one error class.
    pub type StatusError;

    /// `hint` is empty if there is none.
    #[wasm_bindgen(js_name = errorOf)]
    fn error_of(code: i32, problem: &str, hint: &str) -> StatusError;
}

impl From<Status> for StatusError {
    fn from(status: Status) -> Self {
        error_of(status.code() as i32, status.message(), hints::name_of(&status))
    }
}
