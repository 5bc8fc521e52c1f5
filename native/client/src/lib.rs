//! [`Client`] and its builder, which join the core to the built-in transports, natively and on WebAssembly.
//!
//! This crate is a part of `allcall`. Only what `allcall` re-exports is stable.

#[cfg(not(target_arch = "wasm32"))]
mod builder;
#[cfg(not(target_arch = "wasm32"))]
mod client;
#[cfg(not(target_arch = "wasm32"))]
mod logged;
#[cfg(target_arch = "wasm32")]
mod web;

#[cfg(target_arch = "wasm32")]
pub use web::{Client, ClientBuilder};
#[cfg(not(target_arch = "wasm32"))]
pub use {builder::ClientBuilder, client::Client};
