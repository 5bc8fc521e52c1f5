//! Values across the boundary that only this entry needs.

use crate::error::StatusError;
use crate::fields::Fields;
use allcall_core::Status;
use js_sys::{Array, Object, Promise};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::future_to_promise;

/// A plain object with these properties.
pub(crate) fn object<const N: usize>(properties: [(&str, JsValue); N]) -> JsValue {
    let entries: Array = properties.iter().map(|(name, value)| Array::of2(&(*name).into(), value)).collect();
    Object::from_entries(&entries).expect("each entry is a pair").into()
}

/// Runs `work`, which owns all that it needs, so that its object can be freed meanwhile.
pub(super) fn promise(work: impl Future<Output = Result<JsValue, Status>> + 'static) -> Promise {
    future_to_promise(async { work.await.map_err(|status| StatusError::from(status).into()) })
}

impl Fields {
    /// A flag that defaults to false.
    pub(super) fn is_set(&self, name: &str) -> bool {
        self.flag(name) == Some(true)
    }

    /// An array of strings, where none is the same as an empty one.
    pub(super) fn list(&self, name: &str) -> Vec<String> {
        self.texts(name).into_iter().flatten().collect()
    }
}
