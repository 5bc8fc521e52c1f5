//! gRPC-Web over hyper's HTTP/1.1 client.

use super::pool::{self, Client, Kind, Lease, Pool};
use super::{broken_connection, root_cause};
use crate::native::{Alpn, Dialer, lock};
use crate::service::{self, Exchange, ServiceBody};
use allcall_core::transport::{Attempt, Endpoint, Failure, Progress, Replies, Reply, Stage, async_trait};
use allcall_core::wire::{Part, Protocol, Response};
use allcall_core::{Bytes, Code, Hint, Status, Transport};
use http::{HeaderMap, HeaderValue, header};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::{fmt, future::poll_fn};
use tokio::sync::Semaphore;

/// The `grpc-web` protocol, over HTTP/1.1 with or without TLS. It reaches the proxies that pages use.
///
/// Each running call has a connection to itself, and connections are reused.
pub struct GrpcWeb {
    pool: Arc<Pool<Http1>>,
}

impl GrpcWeb {
    /// A transport whose connections run on the caller's tokio runtime.
    pub fn new(dialer: Dialer) -> Self {
        Self { pool: Pool::new(dialer, pool::DEFAULT_SIZE) }
    }

    /// Unused connections are closed to keep to this many. Defaults to 512.
    #[must_use]
    pub fn max_connections(self, limit: usize) -> Self {
        Self { pool: Pool::new(self.pool.dialer().clone(), limit) }
    }

    async fn exchange(
        &self,
        attempt: Attempt,
        kind: Kind,
    ) -> Result<Response<ServiceBody<Incoming, Lease<Http1>>>, Failure> {
        let endpoint = attempt.address.endpoint().map_err(|status| Failure::new(status, Progress::Rejected))?;
        let mut request = service::request(Protocol::GrpcWeb, &attempt, endpoint.path_prefix())?;
        let host = HeaderValue::from_str(endpoint.authority()).expect("an endpoint's authority is printable ASCII");
        request.headers_mut().insert(header::HOST, host);
        let lease = loop {
            let lease = self.pool.lease(&attempt, endpoint, kind).await?;
            let Err(error) = poll_fn(|cx| lock(&lease.client().sender).poll_ready(cx)).await else { break lease };
            lease.retire();
            // An earlier call closes its connection by leaving early. A new one was closed by the server.
            if !lease.client().is_used.load(Ordering::Relaxed) {
                return Err(Failure::new(no_response(&error), Progress::Unprocessed));
            }
        };
        lease.client().is_used.store(true, Ordering::Relaxed);
        attempt.report(Stage::Sent);
        let answer = lock(&lease.client().sender).try_send_request(request);
        let response = answer.await.map_err(|mut error| {
            lease.retire();
            let progress =
                if error.take_message().is_some() { Progress::Unprocessed } else { Progress::MaybeProcessed };
            Failure::new(no_response(&error.into_error()), progress)
        })?;
        service::response(Protocol::GrpcWeb, &attempt, response, lease)
    }
}

#[async_trait]
impl Transport for GrpcWeb {
    async fn unary(&self, attempt: Attempt) -> Result<Reply, Failure> {
        self.exchange(attempt, Kind::Unary).await?.unary().await
    }

    async fn server_stream(&self, attempt: Attempt) -> Result<Replies, Failure> {
        Ok(self.exchange(attempt, Kind::Stream).await?.stream())
    }
}

impl fmt::Debug for GrpcWeb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GrpcWeb").finish_non_exhaustive()
    }
}

fn no_response(error: &hyper::Error) -> Status {
    if !error.is_parse() {
        return broken_connection(error);
    }
    let message = format!("the server's answer is not HTTP/1.1 ({})", root_cause(error));
    Status::new(Code::Unavailable, message).with_hint(Hint::UseTlsOrGrpc)
}

struct Http1 {
    sender: Mutex<SendRequest<Full<Bytes>>>,
    is_used: AtomicBool,
}

impl Client for Http1 {
    const MULTIPLEXES: bool = false;

    async fn dial(dialer: &Dialer, to: &Endpoint, places: Arc<Semaphore>) -> Result<Self, Status> {
        let socket = TokioIo::new(dialer.connect(to, Alpn::Http1).await?);
        let (sender, connection) = http1::handshake(socket).await.map_err(|error| broken_connection(&error))?;
        places.add_permits(1);
        tokio::spawn(async move {
            // Its error goes to the request that is open, if there is one.
            let _ = connection.await;
            places.close();
        });
        Ok(Self { sender: sender.into(), is_used: false.into() })
    }
}

impl Exchange<hyper::Error> for Lease<Http1> {
    fn broken(&mut self, error: hyper::Error) -> Part<HeaderMap> {
        Part::Broken(broken_connection(&error))
    }
}
