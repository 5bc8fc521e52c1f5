//! Calls over hyper's HTTP/1.1 client.

use super::errors::{broken_connection, root_cause};
use super::pool::{Connection, Connector, Health, Permit, Pool, Report, StreamLimit, Target};
use super::{Alpn, Dialer, Executor, PoolOptions, Socket};
use crate::http2::Kind;
use crate::lock;
use crate::service::{self, Exchange, ServiceBody};
use allcall_core::transport::{Attempt, Failure, Progress, Replies, Reply, Stage, async_trait};
use allcall_core::wire::{Part, Protocol, Response};
use allcall_core::{Bytes, Code, Hint, Status, Transport};
use futures_util::FutureExt;
use http::{HeaderMap, HeaderValue, header};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Context;
use std::{fmt, future::poll_fn, io, time::Duration};
use tokio::time::Instant;

/// A wire protocol over HTTP/1.1, with or without TLS. With gRPC-Web, it reaches the proxies that pages use.
///
/// Each running call has a connection to itself, and connections are reused.
pub struct Http1 {
    protocol: Protocol,
    pool: Pool<Http1Connector>,
}

impl Http1 {
    /// A transport whose connections run on `executor`.
    pub fn new(protocol: Protocol, dialer: Dialer, executor: Executor, options: PoolOptions) -> Self {
        Self { protocol, pool: Pool::new(Http1Connector, dialer, executor, options) }
    }

    async fn exchange(
        &self,
        mut attempt: Attempt,
        kind: Kind,
    ) -> Result<Response<ServiceBody<Incoming, Permit<Http1Connector>>>, Failure> {
        let permit = self.ready_connection(&mut attempt, kind).await?;
        let handle = permit.handle();
        let protocol = self.protocol.for_call(&attempt, kind != Kind::Unary);
        let mut request = service::request(protocol, &attempt, &handle.path_prefix)?;
        request.headers_mut().insert(header::HOST, handle.host.clone());
        handle.is_used.store(true, Ordering::Relaxed);
        attempt.report(Stage::Sent);
        let answer = lock(&handle.sender).try_send_request(request);
        let response = answer.await.map_err(|mut error| {
            permit.retire_connection();
            let progress =
                if error.take_message().is_some() { Progress::Unprocessed } else { Progress::MaybeProcessed };
            Failure::new(no_response(&error.into_error()), progress)
        })?;
        service::response(protocol, &attempt, response, permit)
    }

    /// A permit on a connection that has finished with its last request.
    async fn ready_connection(&self, attempt: &mut Attempt, kind: Kind) -> Result<Permit<Http1Connector>, Failure> {
        loop {
            let permit = self.pool.permit(attempt, kind).await?;
            attempt.report(Stage::Connecting);
            let since = Instant::now();
            let ready = poll_fn(|cx| lock(&permit.handle().sender).poll_ready(cx)).await;
            // Whole milliseconds, so that a wait too short to matter does not round the timeout down.
            let waited = Duration::from_millis(since.elapsed().as_millis() as u64);
            attempt.timeout = attempt.timeout.map(|left| left.saturating_sub(waited));
            let Err(error) = ready else { return Ok(permit) };
            permit.retire_connection();
            // An earlier call closes its connection by leaving early. A new one was closed by the server.
            if !permit.handle().is_used.load(Ordering::Relaxed) {
                return Err(Failure::new(no_response(&error), Progress::Unprocessed));
            }
        }
    }
}

#[async_trait]
impl Transport for Http1 {
    async fn unary(&self, attempt: Attempt) -> Result<Reply, Failure> {
        self.exchange(attempt, Kind::Unary).await?.unary().await
    }

    async fn server_stream(&self, attempt: Attempt) -> Result<Replies, Failure> {
        Ok(self.exchange(attempt, Kind::Streaming).await?.stream())
    }
}

impl fmt::Debug for Http1 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Http1").field("protocol", &self.protocol).finish_non_exhaustive()
    }
}

fn no_response(error: &hyper::Error) -> Status {
    if !error.is_parse() {
        return broken_connection(error);
    }
    let message = format!("the server's answer is not HTTP/1.1 ({})", root_cause(error));
    Status::new(Code::Unavailable, message).with_hint(Hint::UseTlsOrGrpc)
}

impl Exchange<hyper::Error> for Permit<Http1Connector> {
    fn broken(&mut self, error: hyper::Error) -> Part<HeaderMap> {
        Part::Broken(broken_connection(&error))
    }
}

struct Http1Connector;

struct Handle {
    sender: Mutex<SendRequest<Full<Bytes>>>,
    host: HeaderValue,
    path_prefix: String,
    is_used: AtomicBool,
}

impl Connector for Http1Connector {
    const ALPN: Alpn = Alpn::Http1;
    type Handle = Handle;
    type Connection = HyperConnection;

    async fn greet(&self, socket: Socket, target: &Target<'_>) -> io::Result<(Handle, HyperConnection)> {
        let host = HeaderValue::from_str(target.authority).map_err(io::Error::other)?;
        let (sender, connection) = http1::handshake(TokioIo::new(socket)).await.map_err(io::Error::other)?;
        let path_prefix = target.path_prefix.to_owned();
        let handle = Handle { sender: sender.into(), host, path_prefix, is_used: false.into() };
        Ok((handle, HyperConnection { connection, error: None }))
    }
}

struct HyperConnection {
    connection: http1::Connection<TokioIo<Socket>, Full<Bytes>>,
    /// An error that came while no request was open to take it.
    error: Option<hyper::Error>,
}

impl Connection for HyperConnection {
    fn poll(&mut self, cx: &mut Context<'_>, _: Duration, _: usize) -> Report {
        let mut health = Health::Fit;
        if let std::task::Poll::Ready(ended) = self.connection.poll_unpin(cx) {
            (health, self.error) = (Health::Ended, ended.err());
        }
        Report { health, limit: StreamLimit::new(Some(1)), freed: 0, next_wake: None, pings_too_often: false }
    }

    fn refusal(&self) -> Status {
        let closed = || Status::new(Code::Unavailable, "the server closed the connection before the call");
        self.error.as_ref().map_or_else(closed, no_response)
    }
}
