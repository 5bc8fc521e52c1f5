//! Transports and a clock for WebAssembly, in pages, workers and Node.

mod clock;
mod fetch;
mod host;
mod origins;

pub use clock::{JsClock, JsSpawner};
pub use fetch::{Credentials, Fetch};
