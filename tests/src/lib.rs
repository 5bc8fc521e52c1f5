//! Servers and fixtures that the tests and benchmarks share.

#[cfg(not(target_arch = "wasm32"))]
pub mod echo;
#[cfg(not(target_arch = "wasm32"))]
pub mod recorded;
#[cfg(not(target_arch = "wasm32"))]
pub mod servers;
