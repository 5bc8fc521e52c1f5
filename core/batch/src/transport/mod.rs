//! The interface between the core and whatever carries its calls.
//!
//! A transport makes single attempts. Queueing, deadlines and retries are the core's work.

mod attempt;
mod failure;

pub use crate::address::Endpoint;
pub use async_trait::async_trait;
pub use attempt::{Attempt, Stage, StageWatch};
pub(crate) use attempt::{HOLDS_REPLIES, StageCell};
pub use failure::{Failure, Progress};

use crate::{BoxStream, Code, MaybeSendSync, Metadata, Status};
use bytes::Bytes;

/// Carries attempts to servers.
///
/// Implement it under [`macro@async_trait`], or `async_trait(?Send)` on WebAssembly.
#[cfg_attr(not(target_arch = "wasm32"), async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait(?Send))]
pub trait Transport: MaybeSendSync + 'static {
    /// Sends one request and reads one reply. Dropping the future cancels the attempt.
    async fn unary(&self, attempt: Attempt) -> Result<Reply, Failure>;

    /// Sends one request, half-closes, and returns once the server's headers have come.
    ///
    /// Dropping the future or the replies cancels the attempt.
    async fn server_stream(&self, attempt: Attempt) -> Result<Replies, Failure> {
        let message = format!("{} streams its replies, which this transport cannot carry", attempt.method);
        Err(Failure::new(Status::new(Code::Unimplemented, message), Progress::Rejected))
    }

    /// Sends each of `requests` in place of [`Attempt::request`], half-closes when they end, and returns once the
    /// server's headers have come. The sending goes on while the replies are polled.
    ///
    /// Take a request only when a stream is open and flow control has room for it: a call whose requests cannot be
    /// replayed is not sent again once the first is taken. Dropping the future or the replies cancels the attempt, and
    /// must not half-close it.
    async fn request_stream(&self, attempt: Attempt, requests: Requests) -> Result<Replies, Failure> {
        drop(requests);
        let message = format!("{} streams its requests, which this transport cannot carry", attempt.method);
        Err(Failure::new(Status::new(Code::Unimplemented, message), Progress::Rejected))
    }
}

/// The encoded requests of an attempt that streams them, without framing.
pub type Requests = BoxStream<'static, Bytes>;

/// A successful answer to a unary attempt.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reply {
    /// The encoded response.
    pub message: Bytes,
    /// May be left empty unless [`Attempt::keep_metadata`] is set.
    pub headers: Metadata,
    /// May be left empty unless [`Attempt::keep_metadata`] is set.
    pub trailers: Metadata,
}

impl Reply {
    /// A reply without metadata.
    pub fn new(message: impl Into<Bytes>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }
}

/// The answer to a server-streaming attempt. It is only polled while the consumer has room.
///
/// It ends with [`Piece::End`] or a failure. Ending without either counts as a broken stream. A failure that
/// comes before any piece may be retried, as its [`Progress`] says; a later one is not.
pub type Replies = BoxStream<'static, Result<Piece, Failure>>;

/// One item of [`Replies`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Piece {
    /// The server's headers. If present, they come first.
    Headers(Metadata),
    /// An encoded response.
    Message(Bytes),
    /// The status was OK, with these trailers.
    End(Metadata),
}
