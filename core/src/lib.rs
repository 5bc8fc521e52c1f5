//! The runtime-agnostic core of allcall, gathered from its crates.
//!
//! A **job** turns **rows** into a **batch** of **calls**; a call makes **attempts** and ends in one **outcome**.
//! A [`Dispatcher`] runs batches over a [`Transport`], with the time from a [`Clock`]. Nothing here opens a socket or
//! reads the system's time, so the same code runs natively, in WebAssembly and under a simulated clock.
//!
//! Most programs want the `allcall` crate, which adds the transports. Only what that re-exports is stable.

pub use allcall_batch::*;
#[cfg(feature = "flow")]
#[doc(inline)]
pub use allcall_flow as flow;
#[cfg(feature = "rows")]
#[doc(inline)]
pub use allcall_rows as rows;
#[cfg(feature = "schema")]
#[doc(inline)]
pub use allcall_schema as schema;
#[cfg(feature = "graph")]
pub use allcall_tensorflow::graph;
#[cfg(feature = "tensor")]
pub use allcall_tensorflow::tensor;
#[cfg(feature = "xla")]
pub use allcall_tensorflow::xla;
