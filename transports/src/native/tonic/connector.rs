//! Makes a tonic `Channel` of each of the pool's sockets.
//!
//! A channel that dials for itself fails one call for each dial, in series. So each channel here is given one socket,
//! and is replaced when that closes.

use super::errors::NoSecondSocket;
use super::socket_watch::{Seen, WatchedSocket};
use crate::http2::{GoAway, ping_timeout};
use crate::lock;
use crate::native::pool::{Connection, Connector, Health, Report, StreamLimit, Target};
use crate::native::{Alpn, Socket};
use crate::reset_guard::ResetGuard;
use allcall_core::{Code, Status};
use hyper_util::rt::TokioIo;
use std::future::{Ready, poll_fn, ready};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::{io, time::Duration};
use tonic::transport::Channel;
use tower_service::Service;

const STREAM_WINDOW: u32 = 1 << 20;
const CONNECTION_WINDOW: u32 = i32::MAX as u32;
/// With no more streams than this, those that stall cannot use up the connection's window.
const MOST_STREAMS: usize = (CONNECTION_WINDOW / STREAM_WINDOW) as usize;
const MAX_HEADERS_SIZE: u32 = 1 << 20;
/// tonic cannot send the reset guard's probe, so the server is taken to answer one in this time.
const ASSUMED_ROUND_TRIP: Duration = Duration::from_millis(400);
/// A longer time between pings could overflow in hyper.
const LONGEST_KEEPALIVE: Duration = Duration::from_secs(365 * 24 * 60 * 60);

pub(super) struct TonicConnector;

/// A channel, as its calls reach it.
pub(super) struct Handle {
    pub(super) channel: Channel,
    pub(super) path_prefix: String,
    opened: AtomicU64,
    shared: Arc<Shared>,
}

struct Shared {
    server: String,
    seen: Arc<Mutex<Seen>>,
    resets: Mutex<Resets>,
}

struct Resets {
    /// Dropping what it holds resets the stream.
    guard: ResetGuard<Box<dyn Send>>,
    task: Option<Waker>,
}

impl Handle {
    /// The number of a new request, in the order of opening.
    pub(super) fn next_number(&self) -> u64 {
        self.opened.fetch_add(1, Ordering::Relaxed) + 1
    }

    pub(super) fn has_reliable_limit(&self) -> bool {
        let seen = lock(&self.shared.seen);
        StreamLimit::new(seen.max_streams).is_reliable(seen.is_c_core)
    }

    /// Notes that the server has answered a request.
    pub(super) fn answered(&self, number: u64) {
        lock(&self.shared.resets).guard.answered(number);
    }

    /// Keeps what holds a request open until it is safe to reset.
    pub(super) fn cancel(&self, number: u64, request: Box<dyn Send>) {
        let mut resets = lock(&self.shared.resets);
        resets.guard.cancel(number, request);
        if let Some(task) = resets.task.take() {
            task.wake();
        }
    }

    /// The status for a broken connection, if the server has said why it broke it.
    pub(super) fn complaint(&self) -> Option<Status> {
        let seen = lock(&self.shared.seen);
        seen.go_away.as_ref().filter(|go_away| go_away.code.0 != 0).map(|go_away| self.shared.lost(go_away))
    }
}

impl Shared {
    fn lost(&self, cause: impl std::fmt::Display) -> Status {
        Status::new(Code::Unavailable, format!("lost the connection to {}: {cause}", self.server))
    }
}

impl Connector for TonicConnector {
    const ALPN: Alpn = Alpn::Http2;
    type Handle = Handle;
    type Connection = TonicConnection;

    async fn greet(&self, socket: Socket, target: &Target<'_>) -> io::Result<(Handle, TonicConnection)> {
        let scheme = if target.uses_tls { "https" } else { "http" };
        // This URI is never dialled. With `https` in it, tonic would add TLS of its own.
        let mut settings = Channel::from_static("http://localhost")
            .origin(format!("{scheme}://{}", target.authority).parse().map_err(io::Error::other)?)
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .http2_max_header_list_size(MAX_HEADERS_SIZE)
            .http2_max_local_error_reset_streams(None);
        if let Some(interval) = target.keepalive.map(|interval| interval.min(LONGEST_KEEPALIVE)) {
            settings = settings.http2_keep_alive_interval(interval).keep_alive_timeout(ping_timeout(interval));
        }
        let seen = Arc::<Mutex<Seen>>::default();
        let channel = settings.connect_with_connector(OneSocket(Some(WatchedSocket::new(socket, seen.clone())))).await;
        poll_fn(|cx| poll_settings(cx, &mut lock(&seen))).await?;

        let resets = Mutex::new(Resets { guard: ResetGuard::new(), task: None });
        let shared = Arc::new(Shared { server: target.address.to_string(), seen, resets });
        let (channel, path_prefix) = (channel.map_err(io::Error::other)?, target.path_prefix.to_owned());
        Ok((
            Handle { channel, path_prefix, opened: AtomicU64::new(0), shared: shared.clone() },
            TonicConnection(shared),
        ))
    }
}

fn poll_settings(cx: &mut Context<'_>, seen: &mut Seen) -> Poll<io::Result<()>> {
    if let Some(error) = seen.error.take() {
        Poll::Ready(Err(error))
    } else if seen.has_settings {
        Poll::Ready(Ok(()))
    } else if seen.is_closed {
        Poll::Ready(Err(io::ErrorKind::UnexpectedEof.into()))
    } else {
        seen.watcher = Some(cx.waker().clone());
        Poll::Pending
    }
}

/// tonic's own tasks do the I/O, and close the socket once the channel and its requests are dropped.
pub(super) struct TonicConnection(Arc<Shared>);

impl Connection for TonicConnection {
    fn poll(&mut self, cx: &mut Context<'_>, now: Duration, _: usize) -> Report {
        let Resets { guard, task } = &mut *lock(&self.0.resets);
        *task = Some(cx.waker().clone());
        if guard.advance(now) {
            guard.probe_answered(now + ASSUMED_ROUND_TRIP);
        }
        let freed = std::iter::from_fn(|| guard.next_reset(now, |_| true)).count();

        let mut seen = lock(&self.0.seen);
        seen.watcher = Some(cx.waker().clone());
        let health = if seen.is_closed {
            Health::Ended
        } else if seen.go_away.is_some() || guard.is_spent() {
            Health::Draining
        } else if guard.is_worn() {
            Health::Worn
        } else {
            Health::Fit
        };
        let limit = StreamLimit::new(seen.max_streams);
        Report {
            health,
            limit: StreamLimit { count: limit.count.min(MOST_STREAMS), ..limit },
            freed,
            next_wake: guard.next_wake(),
            pings_too_often: seen.go_away.as_ref().is_some_and(GoAway::is_for_too_many_pings),
        }
    }

    fn refusal(&self) -> Status {
        match &lock(&self.0.seen).go_away {
            Some(go_away) => self.0.lost(go_away),
            None => self.0.lost("the server closed it"),
        }
    }
}

/// A connector that connects once.
struct OneSocket(Option<WatchedSocket>);

impl Service<http::Uri> for OneSocket {
    type Response = TokioIo<WatchedSocket>;
    type Error = NoSecondSocket;
    type Future = Ready<Result<Self::Response, NoSecondSocket>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), NoSecondSocket>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: http::Uri) -> Self::Future {
        ready(self.0.take().map(TokioIo::new).ok_or(NoSecondSocket))
    }
}
