//! What the pool needs from an adapter.

use crate::native::{Alpn, Socket};
use allcall_core::{Address, Status};
use std::task::Context;
use std::{io, time::Duration};

/// Most streams on a connection, whatever its server allows.
const MOST_STREAMS: usize = 4096;

/// Starts one version of HTTP on sockets.
pub(in crate::native) trait Connector: Send + Sync + Sized + 'static {
    /// What TLS offers.
    const ALPN: Alpn;

    /// What attempts send their requests through.
    type Handle: Send + Sync + 'static;
    /// What the connection's task polls.
    type Connection: Connection;

    /// Finishes a dial. It is ready once the server has shown, as far as the protocol lets it, that it takes calls.
    fn greet(
        &self,
        socket: Socket,
        target: &Target<'_>,
    ) -> impl Future<Output = io::Result<(Self::Handle, Self::Connection)>> + Send;
}

/// What a connection is for.
pub(in crate::native) struct Target<'a> {
    pub(in crate::native) address: &'a Address,
    pub(in crate::native) uses_tls: bool,
    pub(in crate::native) authority: &'a str,
    pub(in crate::native) path_prefix: &'a str,
    pub(in crate::native) keepalive: Option<Duration>,
}

/// The half of a connection that does its I/O. Dropping it ends the requests that are open on it.
pub(in crate::native) trait Connection: Send + 'static {
    /// Reads and writes what it can. `now` is the connection's age, and `attempts` counts those of the whole pool.
    fn poll(&mut self, cx: &mut Context<'_>, now: Duration, attempts: usize) -> Report;

    /// Why it takes no more calls, once its health says so.
    fn refusal(&self) -> Status;

    /// Tells the server that it is closing, if that needs no waiting.
    fn say_goodbye(&mut self, _: &mut Context<'_>) {}
}

/// A connection's state after a poll.
#[derive(Clone, Copy, Debug)]
pub(in crate::native) struct Report {
    pub(in crate::native) health: Health,
    pub(in crate::native) limit: StreamLimit,
    /// How many of the permits that were left with it have become free since its last report.
    pub(in crate::native) freed: usize,
    /// The age at which to poll it again, even if nothing wakes it.
    pub(in crate::native) next_wake: Option<Duration>,
    /// Whether the server has objected to its keepalive pings.
    pub(in crate::native) pings_too_often: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::native) enum Health {
    Fit,
    /// It takes calls, but should be replaced.
    Worn,
    /// It takes no more calls, and finishes those that it has.
    Draining,
    Ended,
}

/// How many requests may be open on a connection at once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::native) struct StreamLimit {
    pub(in crate::native) count: usize,
    /// False if the server would take more, so that another connection would gain little.
    pub(in crate::native) is_servers: bool,
}

impl StreamLimit {
    /// The limit at a server that has `announced` one, or none.
    pub(in crate::native) fn new(announced: Option<usize>) -> Self {
        match announced {
            Some(count @ ..=MOST_STREAMS) => Self { count, is_servers: true },
            _ => Self { count: MOST_STREAMS, is_servers: false },
        }
    }

    /// Whether the server takes up as many streams as it allows. gRPC's C core cancels some of those.
    pub(in crate::native) fn is_reliable(self, is_c_core: bool) -> bool {
        self.is_servers && !is_c_core
    }
}
