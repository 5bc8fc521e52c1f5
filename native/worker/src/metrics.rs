//! Prometheus metrics, and the HTTP endpoint that serves them.

use super::service::WorkerService;
use allcall_core::{Bytes, Code};
use http::{Request, Response, StatusCode, header};
use http_body_util::Full;
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Registry, Unit};
use std::{convert::Infallible, time::Duration};
use tokio::{net::TcpListener, task::JoinSet};

/// Most scrapers connected at once.
const MAX_CONNECTIONS: usize = 64;

type Counts<const N: usize> = Family<[(&'static str, &'static str); N], Counter>;

pub(super) struct Metrics {
    registry: Registry,
    requests: Counts<2>,
    steps: Counts<1>,
    attempts: Counts<1>,
    step_time: Histogram,
    pub(super) running_steps: Gauge,
    /// How many sessions, graphs, step ids and bytes the worker holds, in that order.
    held: [Gauge; 4],
}

impl Metrics {
    pub(super) fn new() -> Self {
        let (requests, steps, attempts) = (Counts::default(), Counts::default(), Counts::default());
        let (step_time, running_steps) = (Histogram::new(exponential_buckets(0.000_25, 4.0, 11)), Gauge::default());
        let mut registry = Registry::with_prefix("allcall_worker");
        registry.register("requests", "Requests to the worker, by method and gRPC status", requests.clone());
        registry.register("steps_ended", "Steps that have ended, by status", steps.clone());
        registry.register("attempts", "Attempts that Rpc and TryRpc nodes finished, by status", attempts.clone());
        registry.register_with_unit("step_duration", "The time of a step", Unit::Seconds, step_time.clone());
        registry.register("running_steps", "Steps under way", running_steps.clone());
        let held = [
            ("sessions", "Open sessions"),
            ("graphs", "Registered graphs"),
            ("steps", "Step ids that have not been cleaned up"),
            ("held_bytes", "Bytes in graphs, variables and tensors that wait to be received"),
        ];
        let held = held.map(|(name, help)| {
            let gauge = Gauge::default();
            registry.register(name, help, gauge.clone());
            gauge
        });
        Self { registry, requests, steps, attempts, step_time, running_steps, held }
    }

    pub(super) fn count_request(&self, method: &'static str, code: Code) {
        self.requests.get_or_create(&[("method", method), ("code", code.name())]).inc();
    }

    pub(super) fn count_step(&self, code: Code, elapsed: Duration) {
        self.steps.get_or_create(&[("code", code.name())]).inc();
        self.step_time.observe(elapsed.as_secs_f64());
    }

    pub(super) fn count_attempt(&self, code: Code) {
        self.attempts.get_or_create(&[("code", code.name())]).inc();
    }

    /// The OpenMetrics text, with what is held now.
    pub(super) fn render(&self, held: [u64; 4]) -> String {
        for (gauge, value) in self.held.iter().zip(held) {
            gauge.set(value.try_into().unwrap_or(i64::MAX));
        }
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry).expect("a string takes any text");
        text
    }
}

/// Serves `/metrics` until it is dropped.
pub(super) async fn serve(listener: TcpListener, worker: WorkerService) -> Infallible {
    let mut connections = JoinSet::new();
    loop {
        while connections.try_join_next().is_some() {}
        if connections.len() >= MAX_CONNECTIONS {
            connections.join_next().await;
        }
        let Ok((socket, _)) = listener.accept().await else {
            // Out of file descriptors, most likely: trying again at once would spin.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let worker = worker.clone();
        let answer = service_fn(move |request| std::future::ready(respond(&request, &worker)));
        connections
            .spawn(http1::Builder::new().timer(TokioTimer::new()).serve_connection(TokioIo::new(socket), answer));
    }
}

fn respond<B>(request: &Request<B>, worker: &WorkerService) -> http::Result<Response<Full<Bytes>>> {
    if request.uri().path() != "/metrics" {
        return Response::builder().status(StatusCode::NOT_FOUND).body("the metrics are at /metrics\n".into());
    }
    let open_metrics = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    Response::builder().header(header::CONTENT_TYPE, open_metrics).body(worker.metrics().into())
}
