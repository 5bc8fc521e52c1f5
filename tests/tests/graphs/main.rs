//! Graphs that make real calls, and many steps on many threads.

#![cfg(not(target_arch = "wasm32"))]

mod recorded;
#[path = "../../../core/tests/graphs/replay.rs"]
mod replay;
mod stress;
