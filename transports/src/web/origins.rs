//! Queues calls for each origin, so that they never wait inside the browser, where their clocks would run.
//!
//! A browser opens six HTTP/1.1 connections to an origin and silently holds back further requests.
//! It does not tell a script which HTTP version is in use, so an origin counts as HTTP/1.1 until
//! Resource Timing or a seventh open response shows otherwise.

use super::host;
use allcall_core::Status;
use allcall_core::transport::{Attempt, Failure, Progress, Stage};
use futures_channel::oneshot;
use js_sys::Object;
use std::cell::{Cell, RefCell};
use std::{collections::VecDeque, rc::Rc};
use wasm_bindgen::prelude::*;

const HTTP1_CONNECTIONS: usize = 6;
/// The least that RFC 9113 recommends servers to allow.
const HTTP2_STREAMS: usize = 100;
/// Idle origins are forgotten once there are this many.
const REMEMBERED: usize = 256;

thread_local! {
    /// The browser's connections are shared by every client in the page.
    static SHARED: Origins = Origins::with_limit(if host::is_browser() { None } else { Some(usize::MAX) });
    static OBSERVING: Cell<bool> = const { Cell::new(false) };
}

/// Where an attempt goes.
pub(super) struct Target {
    /// As browsers write it, without a default port.
    origin: String,
    /// The URL that goes before the method's path.
    pub(super) base_url: String,
}

impl Target {
    pub(super) fn of(attempt: &Attempt, tls: Option<bool>) -> Result<Self, Failure> {
        let reject = |status| Failure::new(status, Progress::Rejected);
        let endpoint = attempt.address.endpoint().map_err(reject)?;
        if endpoint.unix_path().is_some() || endpoint.pinned_ip().is_some() {
            let message = format!("fetch cannot reach `{}`; give a URL or host:port", attempt.address);
            return Err(reject(Status::invalid_argument(message)));
        }
        let (scheme, default_port) = if endpoint.uses_tls(tls) { ("https", 443) } else { ("http", 80) };
        let host = endpoint.host();
        let mut origin = if host.contains(':') { format!("{scheme}://[{host}]") } else { format!("{scheme}://{host}") };
        if endpoint.port() != default_port {
            origin = format!("{origin}:{}", endpoint.port());
        }
        Ok(Self { base_url: [&origin, endpoint.path_prefix()].concat(), origin })
    }
}

/// The queues of all origins.
#[derive(Clone)]
pub(super) struct Origins {
    /// `None` finds out for each origin.
    limit: Option<usize>,
    known: Rc<RefCell<Vec<Rc<Origin>>>>,
}

impl Origins {
    pub(super) fn shared() -> Self {
        SHARED.with(Self::clone)
    }

    pub(super) fn with_limit(limit: Option<usize>) -> Self {
        Self { limit, known: Rc::default() }
    }

    /// Waits, with the call's clock stopped, until a request to `target` would leave at once.
    pub(super) async fn admit(&self, target: &Target, attempt: &Attempt, kind: Kind) -> Place {
        let origin = self.find(&target.origin);
        let (grant, mut granted) = oneshot::channel();
        origin.enqueue(kind, grant);
        if let Ok(Some(place)) = granted.try_recv() {
            return place;
        }
        attempt.report(Stage::Queued);
        let place = granted.await.expect("an origin keeps its waiters until it grants them a place");
        attempt.report(Stage::Sent);
        place
    }

    fn find(&self, name: &str) -> Rc<Origin> {
        let mut known = self.known.borrow_mut();
        if let Some(origin) = known.iter().find(|origin| origin.name == name) {
            return origin.clone();
        }
        if known.len() >= REMEMBERED {
            known.retain(|origin| Rc::strong_count(origin) > 1);
        }
        // Browsers only speak HTTP/2 over TLS.
        let may_multiplex = self.limit.is_none() && name.starts_with("https:");
        if may_multiplex && !OBSERVING.replace(true) {
            observe_protocols();
        }
        let origin = Rc::new(Origin {
            name: name.to_owned(),
            limit: self.limit.unwrap_or(HTTP1_CONNECTIONS).into(),
            may_multiplex: may_multiplex.into(),
            running: 0.into(),
            streams: 0.into(),
            answered: 0.into(),
            waiting: RefCell::default(),
        });
        known.push(origin.clone());
        origin
    }
}

/// Resource Timing names the protocol of the page's own origin, and of any that sends `Timing-Allow-Origin`.
fn observe_protocols() {
    let callback = Closure::<dyn FnMut(JsValue)>::new(|list: JsValue| {
        for entry in list.unchecked_into::<host::PerformanceEntries>().entries() {
            let (Some(url), Some(protocol)) = (host::text(&entry, "name"), host::text(&entry, "nextHopProtocol"))
            else {
                continue;
            };
            let serves =
                |origin: &&Rc<Origin>| url.strip_prefix(&origin.name).is_some_and(|path| path.starts_with('/'));
            let origin = Origins::shared().known.borrow().iter().find(serves).cloned();
            if let Some(origin) = origin.filter(|_| !protocol.is_empty()) {
                origin.settle(if protocol.starts_with("http/1") { HTTP1_CONNECTIONS } else { HTTP2_STREAMS });
            }
        }
    });
    let options = Object::new();
    host::set(&options, "type", &"resource".into());
    host::set(&options, "buffered", &JsValue::TRUE);
    // Without an observer, origins only keep the safe limit.
    let _ = host::PerformanceObserver::new(&callback.into_js_value()).and_then(|observer| observer.observe(&options));
}

/// Whether a request is expected to end by itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Unary,
    Stream,
}

struct Origin {
    name: String,
    limit: Cell<usize>,
    /// Whether the HTTP version is still unknown.
    may_multiplex: Cell<bool>,
    running: Cell<usize>,
    /// Those of `running` that are streams.
    streams: Cell<usize>,
    /// Those of `streams` whose headers have come.
    answered: Cell<usize>,
    waiting: RefCell<VecDeque<(Kind, oneshot::Sender<Place>)>>,
}

impl Origin {
    fn enqueue(self: &Rc<Self>, kind: Kind, grant: oneshot::Sender<Place>) {
        let mut waiting = self.waiting.borrow_mut();
        if waiting.len() == waiting.capacity() {
            waiting.retain(|(_, grant)| !grant.is_canceled());
        }
        waiting.push_back((kind, grant));
        drop(waiting);
        self.grant_places();
    }

    fn settle(self: &Rc<Self>, limit: usize) {
        self.limit.set(limit);
        self.may_multiplex.set(false);
        self.grant_places();
    }

    fn grant_places(self: &Rc<Self>) {
        while let Some((kind, grant)) = self.next_to_start() {
            if !grant.is_canceled() {
                self.running.update(|count| count + 1);
                self.streams.update(|count| count + usize::from(kind == Kind::Stream));
                drop(grant.send(Place { origin: self.clone(), kind, answered: false }));
            }
        }
    }

    fn next_to_start(&self) -> Option<(Kind, oneshot::Sender<Place>)> {
        let limit = self.limit.get();
        // Behind open streams a call could wait for ever, so one is sent to see if there is room after all.
        let probe = self.may_multiplex.get() && self.answered.get() >= limit;
        if self.running.get() >= limit.saturating_add(probe.into()) {
            return None;
        }
        // A stream that took the last place would shut out the unary calls behind it.
        let mut waiting = self.waiting.borrow_mut();
        let last_place = self.streams.get() + 1 >= limit;
        let unary = last_place.then(|| waiting.iter().position(|(kind, _)| *kind == Kind::Unary)).flatten();
        waiting.remove(unary.unwrap_or(0))
    }
}

/// The right to have one request open at an origin, until this is dropped.
pub(super) struct Place {
    origin: Rc<Origin>,
    kind: Kind,
    answered: bool,
}

impl Place {
    /// Notes that the response's headers have come.
    pub(super) fn answer(&mut self) {
        let origin = &self.origin;
        if origin.may_multiplex.get() && origin.answered.get() >= HTTP1_CONNECTIONS {
            origin.settle(HTTP2_STREAMS);
        }
        if self.kind == Kind::Stream {
            self.answered = true;
            origin.answered.update(|count| count + 1);
            origin.grant_places();
        }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let origin = &self.origin;
        origin.running.update(|count| count - 1);
        origin.streams.update(|count| count - usize::from(self.kind == Kind::Stream));
        origin.answered.update(|count| count - usize::from(self.answered));
        origin.grant_places();
    }
}
