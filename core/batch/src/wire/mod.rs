//! The rules of gRPC, gRPC-Web and Connect, for those who write a [`Transport`](crate::Transport).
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
mod base64_body;
mod compression;
#[cfg(feature = "connect")]
mod connect;
mod error_body;
mod fields;
mod frames;
mod grpc;
#[cfg(feature = "http")]
mod header_map;
#[doc(hidden)]
pub mod plain;
mod request;
mod response;
mod status;
#[cfg(test)]
mod tests;

pub use fields::{Fields, HeaderLines};
#[cfg(feature = "http")]
pub use header_map::request_header_map;
pub use request::{RequestBody, request_headers};
pub use response::{Body, Part, Response};
pub use status::reset_status;

use crate::transport::Attempt;

/// How a transport puts calls on HTTP.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Protocol {
    /// gRPC over HTTP/2, with the status in HTTP trailers.
    Grpc,
    /// gRPC-Web over any HTTP, with the status in the body's last frame.
    GrpcWeb,
    /// Connect over any HTTP. This is the form of a unary call: see [`for_call`](Self::for_call).
    #[cfg(feature = "connect")]
    Connect,
    /// The form of Connect for a call that streams its requests or its replies.
    #[cfg(feature = "connect")]
    ConnectStream,
}

impl Protocol {
    /// The form to use for one attempt's headers, body and response. Only Connect has more than one.
    #[inline]
    #[must_use]
    #[cfg_attr(not(feature = "connect"), allow(unused_variables))]
    pub fn for_call(self, attempt: &Attempt, is_stream: bool) -> Self {
        match self {
            #[cfg(feature = "connect")]
            Self::Connect if is_stream || connect::is_always_stream(attempt) => Self::ConnectStream,
            _ => self,
        }
    }
}
