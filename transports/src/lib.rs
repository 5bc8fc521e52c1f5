//! The transports that carry allcall's calls.
//!
//! This crate is a part of `allcall`. Only what `allcall` re-exports is stable.

pub mod http2;
#[cfg(not(target_arch = "wasm32"))]
mod native;
mod reset_guard;
#[cfg(any(
    all(not(target_arch = "wasm32"), any(feature = "grpc-tonic", feature = "grpc-web")),
    all(target_arch = "wasm32", feature = "grpc-web-tonic")
))]
mod service;
#[cfg(target_arch = "wasm32")]
mod web;

use allcall_core::support::lock;
#[cfg(not(target_arch = "wasm32"))]
pub use native::*;
#[cfg(target_arch = "wasm32")]
pub use web::*;
