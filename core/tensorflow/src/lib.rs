//! What allcall takes over from TensorFlow: tensors, graphs of calls and the XLA client.
//!
//! This crate is a part of `allcall`. Only what `allcall` re-exports is stable.

#[cfg(feature = "graph")]
pub mod graph;
#[cfg(any(feature = "graph", feature = "xla"))]
mod message_walk;
pub mod tensor;
#[cfg(feature = "xla")]
pub mod xla;
