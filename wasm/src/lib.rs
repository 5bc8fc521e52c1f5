//! The WebAssembly binding behind the npm package.
//!
//! It only moves values across the boundary. The package's API is the TypeScript in `../ts`, which
//! checks the type of everything that it passes in; `ts/binding.ts` is the other side of this crate.
#![cfg(target_arch = "wasm32")]

mod connections;
#[cfg(feature = "console")]
mod console;
mod error;
mod feed;
mod fields;
#[cfg(feature = "full")]
mod full;
mod hints;
#[cfg(feature = "node")]
mod node;
mod run;
mod settings;
mod sink;

pub use connections::Connections;
#[cfg(feature = "console")]
pub use console::*;
#[cfg(feature = "full")]
pub use full::*;
#[cfg(feature = "node")]
pub use node::connection_backoff_ms;
pub use run::Run;

/// It has much less code than the standard allocator.
#[global_allocator]
static ALLOCATOR: talc::wasm::WasmDynamicTalc = talc::wasm::new_wasm_dynamic_allocator();
