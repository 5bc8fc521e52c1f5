//! How an attempt failed, and how far it got.

use crate::{Metadata, Status};
use std::{fmt, time::Duration};

/// How far a failed attempt got. Safe resending and an outcome's `sent` rest on it, and no status
/// code implies it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Progress {
    /// The client would not send it, and trying again cannot help: a malformed address, say.
    Rejected,
    /// There was no connection. The call can wait for one, or move to another replica.
    NotConnected,
    /// The server surely did not take it: a refused stream, or one above a GOAWAY. It is resent.
    Unprocessed,
    /// The server may have run it, but sent no headers apart from a status. It can be retried.
    MaybeProcessed,
    /// The server's headers came, so by gRFC A6 it is not retried.
    Committed,
}

impl Progress {
    /// Whether the server may have run the call.
    pub fn may_have_run(self) -> bool {
        matches!(self, Self::MaybeProcessed | Self::Committed)
    }
}

/// The end of an attempt that did not succeed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Failure {
    /// Why it failed.
    pub status: Status,
    /// How far it got.
    pub progress: Progress,
    /// Whether the status is the server's own, and not one made up for a broken connection or a proxy's page.
    pub from_server: bool,
    /// The server's headers, if any came.
    pub headers: Metadata,
    /// The server's trailers, with `grpc-retry-pushback-ms` if it sent one.
    pub trailers: Metadata,
    /// With [`Progress::NotConnected`]: how long until the transport will dial again.
    pub redial_after: Option<Duration>,
    /// Whether the answer was HTTP 429 or 503 without a gRPC status, as proxies refuse overload.
    #[doc(hidden)]
    pub is_busy_page: bool,
}

impl Failure {
    /// A failure that the client found, without metadata.
    pub fn new(status: Status, progress: Progress) -> Self {
        let (headers, trailers) = (Metadata::new(), Metadata::new());
        Self { status, progress, from_server: false, headers, trailers, redial_after: None, is_busy_page: false }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.status.fmt(f)
    }
}

impl std::error::Error for Failure {}
