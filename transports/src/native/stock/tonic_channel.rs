//! gRPC over a tonic `Channel` for each address.
//!
//! A channel that dials for itself fails one call for each dial, in series. So each channel here is
//! given one socket from the dialler, and is replaced when that closes.

use super::greeting::Watched;
use super::pool::{self, Client, Kind, Lease, Pool};
use super::tonic_service::{self, Holding, Spent};
use crate::native::{Alpn, Dialer, lock};
use crate::service::{self, ServiceBody};
use allcall_core::transport::{Attempt, Endpoint, Failure, Progress, Replies, Reply, Stage, async_trait};
use allcall_core::wire::{self, Protocol, Response};
use allcall_core::{BoxFuture, Status, Transport};
use hyper_util::rt::TokioIo;
use std::future::{Ready, ready};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::{fmt, io, time::Duration};
use tokio::{runtime::Handle, sync::Semaphore, time::Instant};
use tonic::{body::Body, transport::Channel};
use tower_service::Service;

const STREAM_WINDOW: u32 = 1 << 20;
const CONNECTION_WINDOW: u32 = i32::MAX as u32;
/// With no more streams than this, those that stall cannot use up the connection's window.
const MAX_STREAMS: u32 = CONNECTION_WINDOW / STREAM_WINDOW;
const MAX_HEADERS_SIZE: u32 = 1 << 20;
/// A server built on h2 drops the connection once more than 20 streams are reset before it has accepted them.
const EARLY_RESETS: usize = 16;
/// The age at which a stream is taken to be accepted.
const SETTLED: Duration = Duration::from_millis(500);

/// The `grpc-tonic` protocol: gRPC on tonic's `Channel`, with one for each address.
///
/// For channels of your own, see [`TonicService`](crate::TonicService).
pub struct GrpcTonic {
    pool: Arc<Pool<OneConnection>>,
}

impl GrpcTonic {
    /// A transport whose channels run on the caller's tokio runtime.
    pub fn new(dialer: Dialer) -> Self {
        Self { pool: Pool::new(dialer, pool::DEFAULT_SIZE) }
    }

    /// Unused channels are closed to keep to this many. Defaults to 512.
    #[must_use]
    pub fn max_connections(self, limit: usize) -> Self {
        Self { pool: Pool::new(self.pool.dialer().clone(), limit) }
    }

    async fn exchange(
        &self,
        attempt: Attempt,
        kind: Kind,
    ) -> Result<Response<ServiceBody<Body, Holding<Place>>>, Failure> {
        let endpoint = attempt.address.endpoint().map_err(|status| Failure::new(status, Progress::Rejected))?;
        let request = service::request(Protocol::Grpc, &attempt, endpoint.path_prefix())?.map(Body::new);
        let lease = self.pool.lease(&attempt, endpoint, kind).await?;
        attempt.report(Stage::Sent);
        let answer = Box::pin(tonic_service::send(lease.client().channel.clone(), request));
        let (response, lease) = Unanswered { open: Some((answer, lease)), sent_at: Instant::now() }.answer().await;
        // Only a refused stream leaves the connection fit for the calls that are sent again.
        let response = response.inspect_err(|failure| {
            if !failure.progress.may_have_run()
                && failure.status != wire::reset_status(h2::Reason::REFUSED_STREAM.into())
            {
                lease.retire();
            }
        })?;
        service::response(Protocol::Grpc, &attempt, response, Holding(lease))
    }
}

#[async_trait]
impl Transport for GrpcTonic {
    async fn unary(&self, attempt: Attempt) -> Result<Reply, Failure> {
        self.exchange(attempt, Kind::Unary).await?.unary().await
    }

    async fn server_stream(&self, attempt: Attempt) -> Result<Replies, Failure> {
        Ok(self.exchange(attempt, Kind::Stream).await?.stream())
    }
}

impl fmt::Debug for GrpcTonic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GrpcTonic").finish_non_exhaustive()
    }
}

type Place = Lease<OneConnection>;
type Answer = Result<http::Response<Body>, Failure>;

struct OneConnection {
    channel: Channel,
    /// When each stream that was reset early would have settled.
    early_resets: Mutex<Vec<Instant>>,
}

impl Client for OneConnection {
    const MULTIPLEXES: bool = true;

    async fn dial(dialer: &Dialer, to: &Endpoint, places: Arc<Semaphore>) -> Result<Self, Status> {
        let scheme = if dialer.uses_tls(to) { "https" } else { "http" };
        let greet = |socket| async {
            let origin = format!("{scheme}://{}", to.authority()).parse().map_err(io::Error::other)?;
            let (socket, greeting) = Watched::new(socket, places.clone());
            // This URI is never dialled. With `https` in it, tonic would add TLS of its own.
            let settings = Channel::from_static("http://localhost")
                .origin(origin)
                .initial_stream_window_size(STREAM_WINDOW)
                .initial_connection_window_size(CONNECTION_WINDOW)
                .http2_max_header_list_size(MAX_HEADERS_SIZE)
                .http2_max_local_error_reset_streams(None);
            let channel = settings.connect_with_connector(OneSocket(Some(socket))).await;
            places.add_permits(greeting.await?.clamp(1, MAX_STREAMS) as usize);
            Ok(Self { channel: channel.map_err(io::Error::other)?, early_resets: Mutex::default() })
        };
        dialer.connect_then(to, Alpn::Http2, greet).await.map_err(|fault| dialer.explain(to, &fault))
    }
}

/// A connector that connects once.
struct OneSocket(Option<Watched>);

impl Service<http::Uri> for OneSocket {
    type Response = TokioIo<Watched>;
    type Error = Spent;
    type Future = Ready<Result<Self::Response, Spent>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Spent>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: http::Uri) -> Self::Future {
        ready(self.0.take().map(TokioIo::new).ok_or(Spent))
    }
}

/// A request whose headers are awaited. If many are dropped at once, most are only reset once they have settled.
struct Unanswered {
    open: Option<(BoxFuture<'static, Answer>, Place)>,
    sent_at: Instant,
}

impl Unanswered {
    async fn answer(mut self) -> (Answer, Place) {
        const OPEN: &str = "the request is open until it is answered";
        let answer = self.open.as_mut().expect(OPEN).0.as_mut().await;
        (answer, self.open.take().expect(OPEN).1)
    }
}

impl Drop for Unanswered {
    fn drop(&mut self) {
        let Some((answer, lease)) = self.open.take() else { return };
        let (now, settled) = (Instant::now(), self.sent_at + SETTLED);
        if settled <= now {
            return;
        }
        let mut early = lock(&lease.client().early_resets);
        early.retain(|settled| *settled > now);
        if early.len() < EARLY_RESETS {
            return early.push(settled);
        }
        drop(early);
        if let Ok(runtime) = Handle::try_current() {
            runtime.spawn(async move { drop((tokio::time::timeout_at(settled, answer).await, lease)) });
        }
    }
}
