//! What Node adds: plain gRPC, and streams of requests. No browser downloads it.

mod grpc;
mod requests;

pub(crate) use grpc::NodeGrpc;
pub use grpc::connection_backoff_ms;
pub(crate) use requests::with_requests;

use crate::fields::Fields;
use js_sys::Promise;
use wasm_bindgen::JsCast;
use wasm_bindgen_futures::JsFuture;

/// What a promise of ours resolves to. They never reject.
async fn answer(promise: Promise) -> Fields {
    let (Ok(answer) | Err(answer)) = JsFuture::from(promise).await;
    answer.unchecked_into()
}
