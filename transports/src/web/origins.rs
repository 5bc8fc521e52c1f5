//! Queues calls for each origin. A call that waited inside the browser would use up its timeout; one that waits here
//! does not.
//!
//! A browser opens six HTTP/1.1 connections to an origin and silently holds back further requests.
//! It does not tell a script which HTTP version is in use, so an origin counts as HTTP/1.1 until
//! Resource Timing or a seventh open response shows otherwise.

use super::host;
use allcall_core::transport::{Attempt, Failure, Progress, Stage};
use allcall_core::{CallKind, Status};
use futures_channel::oneshot;
use js_sys::Object;
use std::cell::{Cell, RefCell};
use std::{collections::VecDeque, rc::Rc};
use wasm_bindgen::prelude::*;

const HTTP1_CONNECTIONS: usize = 6;
/// The least that RFC 9113 recommends servers to allow.
const HTTP2_STREAMS: usize = 100;
/// Idle origins are forgotten once there are this many.
const MAX_REMEMBERED: usize = 256;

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
    /// The most requests open at one origin. With `None`, it follows the HTTP version that each origin is seen to
    /// speak.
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

    /// Waits for a permit to open a request to `target`. The call is reported as queued meanwhile, which pauses its
    /// timeout.
    pub(super) async fn acquire(&self, target: &Target, attempt: &Attempt, kind: CallKind) -> Permit {
        // Without a limit one queue serves every origin, however many a batch has.
        let origin = self.find(if self.limit == Some(usize::MAX) { "" } else { &target.origin });
        let (grant, mut granted) = oneshot::channel();
        origin.enqueue(kind, grant);
        if let Ok(Some(permit)) = granted.try_recv() {
            return permit;
        }
        attempt.report(Stage::Queued);
        let permit = granted.await.expect("an origin keeps its waiters until it grants them a permit");
        attempt.report(Stage::Sent);
        permit
    }

    fn find(&self, name: &str) -> Rc<Origin> {
        let mut known = self.known.borrow_mut();
        if let Some(origin) = known.iter().find(|origin| origin.name == name) {
            return origin.clone();
        }
        if known.len() >= MAX_REMEMBERED {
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
                origin.set_known_limit(if protocol.starts_with("http/1") { HTTP1_CONNECTIONS } else { HTTP2_STREAMS });
            }
        }
    });
    let options = Object::new();
    host::set(&options, "type", &"resource".into());
    host::set(&options, "buffered", &JsValue::TRUE);
    // If the host has no `PerformanceObserver`, origins just keep the limit for HTTP/1.1.
    let _ = host::PerformanceObserver::new(&callback.into_js_value()).and_then(|observer| observer.observe(&options));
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
    waiting: RefCell<VecDeque<(CallKind, oneshot::Sender<Permit>)>>,
}

impl Origin {
    fn enqueue(self: &Rc<Self>, kind: CallKind, grant: oneshot::Sender<Permit>) {
        let mut waiting = self.waiting.borrow_mut();
        if waiting.len() == waiting.capacity() {
            waiting.retain(|(_, grant)| !grant.is_canceled());
        }
        waiting.push_back((kind, grant));
        drop(waiting);
        self.grant_permits();
    }

    fn set_known_limit(self: &Rc<Self>, limit: usize) {
        self.limit.set(limit);
        self.may_multiplex.set(false);
        self.grant_permits();
    }

    fn grant_permits(self: &Rc<Self>) {
        while let Some((kind, grant)) = self.next_to_start() {
            if !grant.is_canceled() {
                self.running.update(|count| count + 1);
                self.streams.update(|count| count + usize::from(kind == CallKind::ServerStream));
                drop(grant.send(Permit { origin: self.clone(), kind, answered: false }));
            }
        }
    }

    fn next_to_start(&self) -> Option<(CallKind, oneshot::Sender<Permit>)> {
        let limit = self.limit.get();
        // If open streams hold all six permits, a call could wait for ever. While the origin might speak HTTP/2, send a
        // seventh request: an answer to it proves that it does.
        let probe = self.may_multiplex.get() && self.answered.get() >= limit;
        if self.running.get() >= limit.saturating_add(probe.into()) {
            return None;
        }
        // The last permit goes to a unary call if one waits, since a stream might never give it back.
        let mut waiting = self.waiting.borrow_mut();
        let is_last_permit = self.streams.get() + 1 >= limit;
        let first_unary = |(kind, _): &(CallKind, _)| *kind == CallKind::Unary;
        let position = if is_last_permit { waiting.iter().position(first_unary).unwrap_or(0) } else { 0 };
        waiting.remove(position)
    }
}

/// A permit to have one request open at an origin. Dropping it lets the next call start.
pub(super) struct Permit {
    origin: Rc<Origin>,
    kind: CallKind,
    answered: bool,
}

impl Permit {
    /// Notes that the response's headers have come.
    pub(super) fn answer(&mut self) {
        let origin = &self.origin;
        if origin.may_multiplex.get() && origin.answered.get() >= HTTP1_CONNECTIONS {
            origin.set_known_limit(HTTP2_STREAMS);
        }
        if self.kind == CallKind::ServerStream {
            self.answered = true;
            origin.answered.update(|count| count + 1);
            origin.grant_permits();
        }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let origin = &self.origin;
        origin.running.update(|count| count - 1);
        origin.streams.update(|count| count - usize::from(self.kind == CallKind::ServerStream));
        origin.answered.update(|count| count - usize::from(self.answered));
        origin.grant_permits();
    }
}
