//! One call of a batch.

use crate::{Address, Metadata, Method, Status, Transport};
use bytes::Bytes;
use std::{fmt, sync::Arc, time::Duration};

/// An address, a method and an encoded request, with any settings of its own.
#[derive(Clone)]
pub struct Call {
    pub(crate) address: Address,
    pub(crate) method: Method,
    pub(crate) request: Bytes,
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
    pub(crate) unary: bool,
}

impl Call {
    /// A call that follows its batch's [`Options`](crate::Options).
    pub fn new(address: impl Into<Address>, method: impl Into<Method>, request: impl Into<Bytes>) -> Self {
        Self { address: address.into(), method: method.into(), request: request.into(), own: None }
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

    /// Keeps this call unary among the server streams of [`Dispatcher::streams`](crate::Dispatcher::streams).
    #[must_use]
    pub fn unary(self) -> Self {
        self.with(|own| own.unary = true)
    }

    /// Makes this call fail with `status` and never be sent, so that a bad input row keeps its place.
    #[must_use]
    pub fn rejected(self, status: Status) -> Self {
        self.with(|own| own.rejection = Some(status))
    }

    pub(crate) fn own(&self) -> Option<&OwnSettings> {
        self.own.as_deref()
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
