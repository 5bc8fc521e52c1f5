//! Scatter-gather gRPC.

pub use allcall_core::*;
