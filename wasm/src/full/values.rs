//! Values across the boundary that only this entry needs.

use crate::error::StatusError;
use crate::fields::Fields;
use crate::hints;
use allcall_core::Status;
use allcall_core::rows::Note;
use js_sys::{Array, Object, Promise};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::future_to_promise;

/// A plain object with these properties.
pub(crate) fn object<const N: usize>(properties: [(&str, JsValue); N]) -> JsValue {
    let entries: Array = properties.iter().map(|(name, value)| Array::of2(&(*name).into(), value)).collect();
    Object::from_entries(&entries).expect("each entry is a pair").into()
}

/// An array of strings.
pub(crate) fn texts(texts: impl IntoIterator<Item = impl AsRef<str>>) -> JsValue {
    texts.into_iter().map(|text| JsValue::from(text.as_ref())).collect::<Array>().into()
}

/// Notes whose hints are yet to be worded.
pub(crate) fn notes(notes: impl IntoIterator<Item = Note>) -> Array {
    let note = |note: Note| {
        let hint = hints::name(note.hint).into();
        object([("problem", note.message.into()), ("hint", hint), ("isWarning", note.is_warning.into())])
    };
    notes.into_iter().map(note).collect()
}

/// Runs `work`, which owns all that it needs, so that its object can be freed meanwhile.
pub(crate) fn promise(work: impl Future<Output = Result<JsValue, Status>> + 'static) -> Promise {
    future_to_promise(async { work.await.map_err(|status| StatusError::from(status).into()) })
}

impl Fields {
    /// A flag that defaults to false.
    pub(super) fn is_set(&self, name: &str) -> bool {
        self.flag(name) == Some(true)
    }

    /// An array of strings, where none is the same as an empty one.
    pub(crate) fn list(&self, name: &str) -> Vec<String> {
        self.texts(name).into_iter().flatten().collect()
    }
}
