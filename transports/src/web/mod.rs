//! Transports and a clock for WebAssembly, in pages, workers and Node.

mod clock;
mod fetch;
mod host;
mod origins;
#[cfg(feature = "grpc-web-tonic")]
mod tonic_client;

pub use clock::{JsClock, JsSpawner};
pub use fetch::{Credentials, Fetch};
#[cfg(feature = "grpc-web-tonic")]
pub use tonic_client::TonicWeb;
