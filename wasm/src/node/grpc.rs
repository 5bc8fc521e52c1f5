//! Plain gRPC over `node:http2`. The connections are in `ts/node`; this hands their bytes to the core's wire rules.

use super::answer;
use crate::fields::Fields;
use crate::full::object;
use crate::sink::millis;
use allcall_core::transport::{Attempt, Failure, Progress, Replies, Reply, Requests, Stage, async_trait};
use allcall_core::wire::{self, Body, HeaderLines, Part, Protocol, RequestBody, Response};
use allcall_core::{BoxFuture, Clock, Transport};
use allcall_transports::JsClock;
use futures_util::{FutureExt, StreamExt, future};
use js_sys::{Array, Promise};
use std::borrow::Cow;
use std::task::{Context, Poll, ready};
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    /// A client's connections. `ts/node/pool.ts` and `ts/node/exchange.ts` describe these methods.
    type Pool;

    #[wasm_bindgen(method)]
    fn exchange(this: &Pool, target: &JsValue, longest_redial_wait_ms: Option<f64>) -> Exchange;

    #[derive(Clone)]
    type Exchange;

    #[wasm_bindgen(method)]
    fn state(this: &Exchange) -> Fields;

    #[wasm_bindgen(method)]
    fn changed(this: &Exchange) -> Promise;

    #[wasm_bindgen(method)]
    fn send(this: &Exchange, path: &str, headers: &Array, whole_body: Option<Vec<u8>>);

    #[wasm_bindgen(method)]
    fn write(this: &Exchange, frame: Vec<u8>) -> Promise;

    #[wasm_bindgen(method)]
    fn end(this: &Exchange);

    #[wasm_bindgen(method)]
    fn read(this: &Exchange) -> Promise;

    #[wasm_bindgen(method)]
    fn close(this: &Exchange);
}

/// The milliseconds to wait before dialling a server again, when `earlier` dials had failed before the last one.
#[wasm_bindgen(js_name = connectionBackoffMs)]
pub fn connection_backoff_ms(earlier: u32) -> f64 {
    millis(allcall_core::support::connection_backoff(earlier, JsClock::new().seed()))
}

pub(crate) struct NodeGrpc {
    pool: Pool,
    /// Whether an address without a scheme means TLS.
    tls: Option<bool>,
}

impl NodeGrpc {
    /// The transport on `settings.pool`, if there is one.
    pub(crate) fn new(settings: &Fields) -> Option<Self> {
        Some(Self { pool: settings.object("pool")?.unchecked_into(), tls: settings.flag("usesTls") })
    }

    async fn exchange(
        &self,
        mut attempt: Attempt,
        requests: Option<Requests>,
    ) -> Result<Response<OpenExchange>, Failure> {
        let address = attempt.address.clone();
        let endpoint = address.endpoint().map_err(|status| Failure::new(status, Progress::Rejected))?;
        let whole_body = if requests.is_none() { Some(RequestBody::new(&attempt)?.to_vec()) } else { None };
        let exchange = self.pool.exchange(
            &object([
                ("host", endpoint.host().into()),
                ("port", endpoint.port().into()),
                ("authority", endpoint.authority().into()),
                ("socketPath", endpoint.unix_path().into()),
                ("usesTls", endpoint.uses_tls(self.tls).into()),
            ]),
            attempt.longest_redial_wait.map(millis),
        );
        let mut open = OpenExchange { exchange: exchange.clone(), sending: None, reading: None };
        wait_for_connection(&exchange, &mut attempt).await?;

        let headers = Array::new();
        wire::request_headers(Protocol::Grpc, &attempt, |name, value| {
            headers.push(&Array::of2(&name.into(), &value.into()));
        });
        exchange.send(&[endpoint.path_prefix(), attempt.method.path()].concat(), &headers, whole_body);
        // A request must not be taken from its stream unless it can leave.
        if let (Some(requests), None) = (requests, failure_in(&exchange.state())) {
            open.sending = Some(Box::pin(send_all(exchange, attempt.clone(), requests)));
        }
        let head = future::poll_fn(|cx| open.poll_read(cx)).await;
        if let Some(failure) = failure_in(&head) {
            return Err(failure);
        }
        let http_status = head.number("httpStatus").unwrap_or(0.0) as u16;
        Response::new(Protocol::Grpc, &attempt, http_status, Lines(head.bytes("headers").unwrap_or_default()), open)
    }
}

#[async_trait(?Send)]
impl Transport for NodeGrpc {
    async fn unary(&self, attempt: Attempt) -> Result<Reply, Failure> {
        self.exchange(attempt, None).await?.unary().await
    }

    async fn server_stream(&self, attempt: Attempt) -> Result<Replies, Failure> {
        Ok(self.exchange(attempt, None).await?.stream())
    }

    async fn request_stream(&self, attempt: Attempt, requests: Requests) -> Result<Replies, Failure> {
        Ok(self.exchange(attempt, Some(requests)).await?.stream())
    }
}

/// Reports the stages on the way, and takes the time spent connecting off what the server is told.
async fn wait_for_connection(exchange: &Exchange, attempt: &mut Attempt) -> Result<(), Failure> {
    let clock = JsClock::new();
    loop {
        let state = exchange.state();
        if let Some(failure) = failure_in(&state) {
            return Err(failure);
        }
        let stage = match state.text("stage").as_deref() {
            Some("connecting") => Stage::Connecting,
            Some("queued") => Stage::Queued,
            _ => Stage::Sent,
        };
        attempt.report(stage);
        if stage == Stage::Sent {
            return Ok(());
        }
        let began = clock.now();
        answer(exchange.changed()).await;
        if stage == Stage::Connecting {
            attempt.timeout = attempt.timeout.map(|left| left.saturating_sub(clock.now().saturating_sub(began)));
        }
    }
}

async fn send_all(exchange: Exchange, mut attempt: Attempt, mut requests: Requests) {
    while let Some(request) = requests.next().await {
        attempt.request = request;
        // Only a request of 4 GiB has no frame, and WebAssembly's memory cannot hold one.
        let Ok(frame) = RequestBody::new(&attempt) else { return exchange.close() };
        if !answer(exchange.write(frame.to_vec())).await.is_truthy() {
            return;
        }
    }
    exchange.end();
}

/// The failure that `fields` stand for, if they have a `progress`.
fn failure_in(fields: &Fields) -> Option<Failure> {
    let progress = match fields.text("progress")?.as_str() {
        "rejected" => Progress::Rejected,
        "notConnected" => Progress::NotConnected,
        "unprocessed" => Progress::Unprocessed,
        _ => Progress::MaybeProcessed,
    };
    let status =
        fields.check().err().unwrap_or_else(|| wire::reset_status(fields.number("reset").unwrap_or(0.0) as u32));
    let mut failure = Failure::new(status, progress);
    failure.redial_after = fields.duration("redialAfterMs");
    Some(failure)
}

/// One attempt's HTTP/2 stream. Dropping it resets the stream, unless that has ended.
struct OpenExchange {
    exchange: Exchange,
    sending: Option<BoxFuture<'static, ()>>,
    reading: Option<BoxFuture<'static, Fields>>,
}

impl OpenExchange {
    /// The next part of the response. Meanwhile any further requests are sent.
    fn poll_read(&mut self, cx: &mut Context<'_>) -> Poll<Fields> {
        self.sending.take_if(|sending| sending.poll_unpin(cx).is_ready());
        let part = ready!(self.reading.get_or_insert_with(|| Box::pin(answer(self.exchange.read()))).poll_unpin(cx));
        self.reading = None;
        Poll::Ready(part)
    }
}

impl Body for OpenExchange {
    type Fields = Lines;

    fn poll_part(&mut self, cx: &mut Context<'_>) -> Poll<Part<Lines>> {
        let part = ready!(self.poll_read(cx));
        Poll::Ready(if let Some(data) = part.bytes("data") {
            Part::Data(data.into())
        } else if let Some(trailers) = part.bytes("trailers") {
            Part::Trailers(Lines(trailers))
        } else {
            failure_in(&part).map_or(Part::End, |failure| Part::Broken(failure.status))
        })
    }
}

impl Drop for OpenExchange {
    fn drop(&mut self) {
        self.exchange.close();
    }
}

/// Headers or trailers, as lines of `name: value`.
struct Lines(Vec<u8>);

impl wire::Fields for Lines {
    fn get(&self, name: &str) -> Option<Cow<'_, [u8]>> {
        Some(HeaderLines::new(&self.0).get(name)?.into_owned().into())
    }

    fn for_each(&self, visit: &mut dyn FnMut(&str, &[u8])) {
        HeaderLines::new(&self.0).for_each(visit);
    }
}
