//! The transports that carry allcall's calls.
//!
//! This crate is a part of `allcall`. Only what `allcall` re-exports is stable.

#[cfg(not(target_arch = "wasm32"))]
mod native;
#[cfg(any(
    all(not(target_arch = "wasm32"), any(feature = "grpc-tonic", feature = "grpc-web")),
    all(target_arch = "wasm32", feature = "grpc-web-tonic")
))]
mod service;
#[cfg(target_arch = "wasm32")]
mod web;

#[cfg(not(target_arch = "wasm32"))]
pub use native::*;
#[cfg(target_arch = "wasm32")]
pub use web::*;
