//! The rules of gRPC and gRPC-Web, for those who write a [`Transport`](crate::Transport).
//!
//! An adapter only moves bytes. It sends [`request_headers`] and a [`RequestBody`], and hands what
//! comes back to a [`Response`], so that every transport gives the same answer to the same reply.
//!
//! ```
//! use allcall_core::transport::Attempt;
//! use allcall_core::wire::{Body, HeaderLines, Part, Protocol, Response};
//! use futures_util::FutureExt;
//! use std::task::{Context, Poll};
//!
//! struct Canned(Option<&'static [u8]>);
//!
//! impl Body for Canned {
//!     type Fields = HeaderLines<'static>;
//!
//!     fn poll_part(&mut self, _: &mut Context<'_>) -> Poll<Part<Self::Fields>> {
//!         Poll::Ready(self.0.take().map_or(Part::End, |bytes| Part::Data(bytes.into())))
//!     }
//! }
//!
//! let attempt = Attempt::new("localhost:8080", "demo.Greeter/Hello", "");
//! let headers = HeaderLines::new(b"content-type: application/grpc-web");
//! let body = Canned(Some(b"\x00\0\0\0\x02hi\x80\0\0\0\x0egrpc-status: 0"));
//! let response = Response::new(Protocol::GrpcWeb, &attempt, 200, headers, body)?;
//! assert_eq!(response.unary().now_or_never().unwrap()?.message, "hi");
//! # Ok::<(), allcall_core::transport::Failure>(())
//! ```

mod admission;
mod compression;
mod fields;
mod frames;
#[cfg(feature = "http")]
mod header_map;
#[doc(hidden)]
pub mod plain;
mod request;
mod response;
mod status;
#[cfg(test)]
mod tests;
mod text;

pub use fields::{Fields, HeaderLines};
#[cfg(feature = "http")]
pub use header_map::request_header_map;
pub use request::{RequestBody, request_headers};
pub use response::{Body, Part, Response};
pub use status::reset_status;

/// The form of gRPC that a transport speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Protocol {
    /// gRPC over HTTP/2, with the status in HTTP trailers.
    Grpc,
    /// gRPC-Web over any HTTP, with the status in the body's last frame.
    GrpcWeb,
}
