//! A call's stream of requests, from JavaScript.

use super::answer;
use crate::fields::Fields;
use allcall_core::{Bytes, Call};
use futures_util::stream;
use js_sys::{Array, Promise, Uint8Array};
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    type RequestSource;

    /// Resolves to a `request`, a failure, or an empty object after the last.
    #[wasm_bindgen(method)]
    fn next(this: &RequestSource) -> Promise;

    #[wasm_bindgen(method)]
    fn close(this: &RequestSource);
}

/// Lets the caller's iterator clean up, however the call ends.
struct OpenSource(RequestSource);

impl Drop for OpenSource {
    fn drop(&mut self) {
        self.0.close();
    }
}

/// Gives `call` the `listedRequests` or the `liveRequests` of `fields`, if there are any.
pub(crate) fn with_requests(call: Call, fields: &Fields) -> Call {
    if let Some(list) = fields.object("listedRequests") {
        let list: Array = list.unchecked_into();
        return call.requests(list.iter().map(|request| request.unchecked_into::<Uint8Array>().to_vec()));
    }
    let Some(source) = fields.object("liveRequests") else { return call };
    call.live_requests(stream::unfold(OpenSource(source.unchecked_into()), async |source| {
        let next = answer(source.0.next()).await;
        let request = next.check().map(|()| next.bytes("request").map(Bytes::from)).transpose()?;
        Some((request, source))
    }))
}
