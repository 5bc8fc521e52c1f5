//! An HTTP/2 client for gRPC, as a state machine without I/O (RFC 9113).
//!
//! A [`Connection`] is given the bytes that arrive and the time. It says which bytes to write and when to wake it,
//! and wakes each call whose reply can be read. It has no runtime and reads no clock, so any host can drive it.
//!
//! It sends only `POST`s, and has no server push and no priorities. The calls of a batch are nearly all alike, so a
//! request's headers are encoded once, and a reply's are decoded once.

mod connection;
pub mod frame;
mod headers;
pub mod hpack;
mod keepalive;
mod request_heads;
mod spare_buffers;
mod stream;
mod stream_table;
mod window_budget;

pub use connection::{Connection, GoAway, Memory, Start};
pub use headers::Headers;
pub use keepalive::ping_timeout;
pub use request_heads::Origin;
pub use stream::{Kind, StreamId};
