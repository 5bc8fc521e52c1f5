//! One call of a batch.

use crate::attached::Attached;
use crate::options::HAS_FLEET;
use crate::request_stream::{ListedRequests, LiveRequests, RequestStream};
use crate::sequel::Sequel;
use crate::{Address, Cancel, Check, MaybeSend, Metadata, Method, Status, Transport};
use bytes::Bytes;
use futures_util::Stream;
use std::{any::Any, fmt, sync::Arc, time::Duration};

/// How many replies a call gets. For a stream of requests, add [`Call::requests`] or [`Call::live_requests`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CallKind {
    /// One, which is the response of its outcome.
    Unary,
    /// Any number. Only [`Dispatcher::streams`](crate::Dispatcher::streams) can yield them.
    ServerStream,
    /// One for each page of a unary method. The call's [check](Call::check) gives the
    /// [next request](crate::Verdict::next_request), and the pages are yielded as the messages of a stream are.
    ///
    /// Each page has its own timeout, retries and hedge. A request that repeats fails the call as INTERNAL.
    #[cfg(any(feature = "fleet", not(target_arch = "wasm32")))]
    Paged,
}

/// An address, a method and an encoded request, with any settings of its own.
#[derive(Clone)]
pub struct Call {
    pub(crate) address: Address,
    pub(crate) method: Method,
    pub(crate) request: Bytes,
    pub(crate) kind: Option<CallKind>,
    pub(crate) tag: Option<Attached>,
    pub(crate) check: Option<Check>,
    /// Boxed, because nearly every call has none.
    own: Option<Box<OwnSettings>>,
}

#[derive(Clone, Default)]
pub(crate) struct OwnSettings {
    pub(crate) metadata: Metadata,
    pub(crate) timeout: Option<Option<Duration>>,
    pub(crate) wait_for_ready: Option<bool>,
    pub(crate) transport: Option<Arc<dyn Transport>>,
    pub(crate) rejection: Option<Status>,
    pub(crate) cancel: Option<Cancel>,
    pub(crate) requests: Option<Arc<dyn RequestStream>>,
    pub(crate) keeps_open: bool,
    pub(crate) sequel: Option<Arc<dyn Sequel>>,
}

impl Call {
    /// A call that follows its batch's [`Options`](crate::Options).
    pub fn new(address: impl Into<Address>, method: impl Into<Method>, request: impl Into<Bytes>) -> Self {
        let (address, method, request) = (address.into(), method.into(), request.into());
        Self { address, method, request, kind: None, tag: None, check: None, own: None }
    }

    /// Headers for this call. They replace the batch's headers of the same names.
    #[must_use]
    pub fn metadata(self, metadata: Metadata) -> Self {
        self.with(|own| own.metadata = metadata)
    }

    /// Replaces [`Options::timeout`](crate::Options::timeout) for this call. `None` is no limit.
    #[must_use]
    pub fn timeout(self, timeout: impl Into<Option<Duration>>) -> Self {
        self.with(|own| own.timeout = Some(timeout.into()))
    }

    /// Replaces [`Options::wait_for_ready`](crate::Options::wait_for_ready) for this call.
    #[must_use]
    pub fn wait_for_ready(self, wait: bool) -> Self {
        self.with(|own| own.wait_for_ready = Some(wait))
    }

    /// Sends this call over another transport, such as one from [`Registry::get`](crate::Registry::get).
    #[must_use]
    pub fn via(self, transport: Arc<dyn Transport>) -> Self {
        self.with(|own| own.transport = Some(transport))
    }

    /// Says how many replies this call gets. By default it is a server stream under
    /// [`Dispatcher::streams`](crate::Dispatcher::streams), and unary otherwise.
    #[must_use]
    pub fn kind(self, kind: CallKind) -> Self {
        Self { kind: Some(kind), ..self }
    }

    /// Keeps this call unary among the server streams of [`Dispatcher::streams`](crate::Dispatcher::streams).
    #[must_use]
    pub fn unary(self) -> Self {
        self.kind(CallKind::Unary)
    }

    /// Attaches a value that comes back with this call's [outcome](crate::Outcome::tag) and
    /// [messages](crate::StreamMessage::tag), such as the row that it was made from.
    #[must_use]
    pub fn tag<T: Any + Send + Sync>(self, tag: T) -> Self {
        self.sized_tag(tag, 0)
    }

    /// As [`tag`](Self::tag), for a value that points to `heap_size` bytes. They count against the batch's
    /// [budget](crate::Options::buffer_size) until the outcome is consumed.
    #[must_use]
    pub fn sized_tag<T: Any + Send + Sync>(self, tag: T, heap_size: usize) -> Self {
        Self { tag: Some(Attached::new(tag, heap_size)), ..self }
    }

    /// Lets `check` decide whether each reply is a success.
    #[must_use]
    pub fn check(self, check: Check) -> Self {
        Self { check: Some(check), ..self }
    }

    /// Ends this call as CANCELLED when `cancel` is given, whether it is running or still queued. The batch goes on.
    #[must_use]
    pub fn cancel(self, cancel: Cancel) -> Self {
        self.with(|own| own.cancel = Some(cancel))
    }

    /// Sends these messages as one stream of requests, in place of the call's single request.
    ///
    /// The list can be sent again, so retries, hedging and spreading apply as to any call. A transport that cannot
    /// stream requests fails the call as UNIMPLEMENTED, and sends none of them.
    #[must_use]
    pub fn requests(self, requests: impl IntoIterator<Item = impl Into<Bytes>>) -> Self {
        let requests = Arc::new(ListedRequests::new(requests.into_iter().map(Into::into).collect()));
        Self { request: Bytes::new(), ..self }.with(|own| own.requests = Some(requests))
    }

    /// Sends messages as `requests` yields them, as fast as the server takes them, in place of the call's single request.
    ///
    /// Once its first message has left, the call is neither resent nor retried. It is never hedged, and has no timeout
    /// unless one is given. An `Err` fails the call with that status, and resets the stream, so that the server does
    /// not take a part for the whole. Of a call that is cloned, only the first copy to be read is sent.
    #[must_use]
    pub fn live_requests(self, requests: impl Stream<Item = Result<Bytes, Status>> + MaybeSend + 'static) -> Self {
        let requests = Arc::new(LiveRequests::new(Box::pin(requests)));
        Self { request: Bytes::new(), ..self }.with(|own| own.requests = Some(requests))
    }

    /// Does not tell the server that the last request has been sent, for a server that ends its replies when told.
    /// The call then ends when the server ends it, or by a timeout or a cancel. It has no timeout unless one is given.
    #[must_use]
    pub fn keep_open(self) -> Self {
        let single = self.request_stream().is_none().then(|| self.request.clone());
        let call = if let Some(request) = single { self.requests([request]) } else { self };
        call.with(|own| own.keeps_open = true)
    }

    /// Makes this call fail with `status` and never be sent, so that a bad input row still gets its outcome.
    #[must_use]
    pub fn rejected(self, status: Status) -> Self {
        self.with(|own| own.rejection = Some(status))
    }

    /// Lets `sequel` go on with other requests when this one has ended.
    #[doc(hidden)]
    #[must_use]
    pub fn sequel(self, sequel: Arc<dyn Sequel>) -> Self {
        self.with(|own| own.sequel = Some(sequel))
    }

    /// Where it goes.
    pub fn get_address(&self) -> &Address {
        &self.address
    }

    /// What it calls.
    pub fn get_method(&self) -> &Method {
        &self.method
    }

    /// The encoded request, which is empty for a call that streams its requests.
    pub fn get_request(&self) -> &Bytes {
        &self.request
    }

    /// The [kind](Self::kind) that it was given, if any.
    pub fn get_kind(&self) -> Option<CallKind> {
        self.kind
    }

    /// Its own [headers](Self::metadata).
    pub fn get_metadata(&self) -> Metadata {
        self.own().map(|own| own.metadata.clone()).unwrap_or_default()
    }

    /// Its [tag](Self::tag), if it has one of this type.
    pub fn get_tag<T: Any>(&self) -> Option<&T> {
        Attached::get(&self.tag)
    }

    pub(crate) fn own(&self) -> Option<&OwnSettings> {
        self.own.as_deref()
    }

    pub(crate) fn is_server_stream(&self) -> bool {
        self.kind == Some(CallKind::ServerStream)
    }

    pub(crate) fn is_paged(&self) -> bool {
        HAS_FLEET && self.yields_messages() && !self.is_server_stream()
    }

    /// Whether its replies are yielded one by one, before its outcome.
    pub(crate) fn yields_messages(&self) -> bool {
        self.kind.is_some_and(|kind| kind != CallKind::Unary)
    }

    pub(crate) fn has_live_requests(&self) -> bool {
        self.request_stream().is_some_and(|requests| requests.is_live())
    }

    pub(crate) fn request_stream(&self) -> Option<&Arc<dyn RequestStream>> {
        self.own()?.requests.as_ref()
    }

    /// Whether it ends after one reply and can be sent twice, which the default timeout and hedging assume.
    pub(crate) fn is_short(&self) -> bool {
        !self.is_server_stream() && !self.has_live_requests() && !self.own().is_some_and(|own| own.keeps_open)
    }

    /// Why it cannot be sent at all, if that is so.
    pub(crate) fn rejection(&self) -> Option<Status> {
        self.own().and_then(|own| own.rejection.clone()).or_else(|| self.method.check().err())
    }

    /// The memory that it frees when it ends. Its tag lives on in its outcome.
    pub(crate) fn size(&self) -> usize {
        let own_size = |own: &OwnSettings| {
            own.metadata.size()
                + own.rejection.as_ref().map_or(0, Status::size)
                + own.requests.as_ref().map_or(0, |requests| requests.size())
        };
        self.request.len() + self.own().map_or(0, own_size)
    }

    fn with(mut self, change: impl FnOnce(&mut OwnSettings)) -> Self {
        change(self.own.get_or_insert_default());
        self
    }
}

impl fmt::Debug for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Call({} {}, {} bytes)", self.address, self.method, self.request.len())
    }
}

/// Encodes a prost message as a request.
pub fn encode(message: &impl prost::Message) -> Bytes {
    message.encode_to_vec().into()
}

/// Encodes prost messages as a vector of requests.
pub fn encode_all<'a, M: prost::Message + 'a>(messages: impl IntoIterator<Item = &'a M>) -> Vec<Bytes> {
    messages.into_iter().map(encode).collect()
}
