//! The runtime-agnostic core of allcall.
//!
//! A **batch** has **calls**; a call makes **attempts** and ends in one **outcome**. A
//! [`Dispatcher`] runs batches over a [`Transport`], with the time from a [`Clock`]. Nothing here
//! opens a socket or reads the system's time, so the same code runs natively, in WebAssembly and
//! under a simulated clock.
//!
//! Most programs want the `allcall` crate, which adds the transports.

mod address;
mod batch;
mod call;
mod cancel;
mod clock;
mod container;
mod dispatcher;
#[cfg(feature = "graph")]
pub mod graph;
mod metadata;
mod method;
#[cfg(any(feature = "graph", feature = "xla"))]
mod nested;
mod options;
mod outcome;
mod platform;
mod registry;
#[cfg(feature = "schema")]
pub mod schema;
#[cfg(any(test, feature = "sim"))]
pub mod sim;
mod status;
#[cfg(feature = "tensor")]
pub mod tensor;
pub mod transport;
pub mod wire;
#[cfg(feature = "xla")]
pub mod xla;

pub use address::Address;
pub use batch::{Batch, Broadcast, Calls};
pub use bytes::Bytes;
pub use call::{Call, encode, encode_all};
pub use cancel::Cancel;
pub use clock::{Clock, Spawner};
pub use container::{Events, Outcomes};
pub use dispatcher::Dispatcher;
pub use metadata::Metadata;
pub use method::Method;
pub use options::Options;
pub use outcome::{Event, Outcome, Stop, StreamMessage};
pub use platform::{BoxFuture, BoxStream, MaybeSend, MaybeSendSync};
pub use registry::Registry;
pub use status::{Code, Detail, Status};
pub use transport::Transport;
