//! The worker's own server: listening, health checks and a graceful stop.

use super::metrics;
use super::service::{WorkerService, stopping};
use allcall_core::{BoxFuture, Code, Status};
use futures_util::FutureExt;
use http::{Request, Response};
use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll};
use std::time::Duration;
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};
use tonic::body::Body;
use tonic::server::NamedService;
use tonic::transport::server::TcpIncoming;
use tonic_health::ServingStatus;
use tower_service::Service;

/// How long finished steps get for their last tensors to be fetched, and connections to close.
const LINGER: Duration = Duration::from_secs(1);
/// A master has one request open for each running step and each tensor that it awaits, all on one connection.
const MAX_STREAMS: u32 = 65_536;
/// With HTTP/2's default of 16 KiB, a large request would cost a read and a wake-up for each.
const MAX_FRAME_BYTES: u32 = 256 << 10;
/// A health check holds only the name of a service.
const MAX_HEALTH_REQUEST_BYTES: usize = 4096;

/// A worker that is listening, from [`Worker::bind`](super::Worker::bind).
#[derive(Debug)]
pub struct Server {
    pub(super) service: WorkerService,
    pub(super) transport: tonic::transport::Server,
    pub(super) listener: TcpListener,
    pub(super) metrics: Option<TcpListener>,
    pub(super) grace: Duration,
}

impl Server {
    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.listener.local_addr().expect("the listener is bound")
    }

    /// Where it serves `/metrics`, if it does.
    pub fn metrics_address(&self) -> Option<SocketAddr> {
        self.metrics.as_ref()?.local_addr().ok()
    }

    /// Serves until `stop` finishes. It then takes no new work, lets running steps finish within
    /// [`Worker::grace`](super::Worker::grace), and fails the rest as UNAVAILABLE.
    pub async fn serve(self, stop: impl Future<Output = ()>) -> Result<(), Status> {
        let (address, metrics_address) = (self.address(), self.metrics_address());
        let Self { service, transport, listener, metrics, grace } = self;
        let (reporter, health) = tonic_health::server::health_reporter();
        reporter.set_serving::<WorkerService>().await;
        let (closing, closed) = tokio::sync::oneshot::channel::<()>();
        let serving = transport
            .initial_stream_window_size(16 << 20)
            .initial_connection_window_size(64 << 20)
            .max_frame_size(MAX_FRAME_BYTES)
            .max_concurrent_streams(MAX_STREAMS)
            // A failed step makes the master reset all of its requests at once.
            .http2_max_pending_accept_reset_streams(Some(MAX_STREAMS as usize))
            .serve_with_incoming_shutdown(
                Routes { worker: service.clone(), health: health.max_decoding_message_size(MAX_HEALTH_REQUEST_BYTES) },
                // Keepalive frees the steps of a master whose host has vanished.
                TcpIncoming::from(listener).with_nodelay(Some(true)).with_keepalive(Some(Duration::from_secs(60))),
                closed.map(drop),
            );
        let stopped = async {
            stop.await;
            tracing::info!(running_steps = service.0.metrics.running_steps.get(), "stopping");
            service.0.stopping.store(true, Ordering::Relaxed);
            for name in ["", WorkerService::NAME] {
                reporter.set_service_status(name, ServingStatus::NotServing).await;
            }
            // The listener stays open meanwhile, since other tasks have yet to ask for these steps' tensors.
            wait_until(grace, || service.0.metrics.running_steps.get() == 0).await;
            wait_until(LINGER, || service.0.graphs.usage().steps == 0).await;
            service.0.graphs.abort_steps(&stopping());
            drop(closing);
            // Do not wait for every connection to close: a client that watches health never closes its own.
            sleep(LINGER).await;
        };
        let device = service.0.graphs.devices()[0].name.as_str();
        tracing::info!(%address, device, metrics = metrics_address.map(tracing::field::display), "listening");
        let result = tokio::select! {
            result = serving => result.map_err(|error| Status::new(Code::Internal, format!("the server failed: {error}"))),
            () = stopped => Ok(()),
            never = expire_and_serve_metrics(&service, metrics) => match never {},
        };
        tracing::info!("stopped");
        result
    }
}

async fn wait_until(limit: Duration, is_done: impl Fn() -> bool) {
    let done = async {
        while !is_done() {
            sleep(Duration::from_millis(10)).await;
        }
    };
    timeout(limit, done).await.ok();
}

async fn expire_and_serve_metrics(service: &WorkerService, metrics: Option<TcpListener>) -> Infallible {
    let mut scraping = pin!(async {
        match metrics {
            Some(listener) => metrics::serve(listener, service.clone()).await,
            None => std::future::pending().await,
        }
    });
    loop {
        timeout(Duration::from_secs(1), &mut scraping).await.ok();
        service.expire();
    }
}

/// Health checks, and the worker for every other path.
#[derive(Clone)]
struct Routes<Health> {
    worker: WorkerService,
    health: Health,
}

impl<Health> Service<Request<Body>> for Routes<Health>
where
    Health: Service<Request<Body>, Response = Response<Body>, Error = Infallible, Future: Send + 'static>,
{
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response<Body>, Infallible>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        self.health.poll_ready(context)
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        match request.uri().path().starts_with("/grpc.health.v1.Health/") {
            true => Box::pin(self.health.call(request)),
            false => self.worker.call(request),
        }
    }
}
