//! The calls of a batch, pulled from JavaScript as the container has room for them.

use crate::fields::Fields;
use crate::severable::OpenStreams;
use crate::vetted::Vetted;
use allcall_core::{Address, Call, Transport};
use futures_util::Stream;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    /// Reads and encodes the caller's calls.
    pub type CallSource;

    /// A call; `undefined` while the next is not ready, and `null` after the last.
    #[wasm_bindgen(method)]
    fn pull(this: &CallSource) -> Fields;
}

pub(crate) struct Feed {
    source: CallSource,
    /// How many calls are left, if that is known.
    remaining: Option<usize>,
    /// A call without an address goes where the one before it went.
    address: Address,
    transport: Arc<dyn Transport>,
    streams: Option<OpenStreams>,
    /// Whether a call may have a `vetter`.
    vets: bool,
}

impl Feed {
    pub(crate) fn new(
        source: CallSource,
        settings: &Fields,
        transport: Arc<dyn Transport>,
        streams: Option<OpenStreams>,
    ) -> Self {
        let remaining = settings.number("length").map(|length| length as usize);
        let vets = settings.flag("vets") == Some(true);
        Self { source, remaining, address: Address::from(""), transport, streams, vets }
    }

    fn call(&mut self, fields: &Fields) -> Call {
        if let Some(text) = fields.text("address") {
            self.address = fields.texts("replicas").map_or_else(|| text.into(), Address::spread);
        }
        let method = fields.text("method").unwrap_or_default();
        let mut call = Call::new(self.address.clone(), method, fields.bytes("request").unwrap_or_default());
        if let Some(timeout) = fields.limit("timeoutMs") {
            call = call.timeout(timeout);
        }
        let mut own = self.streams.as_ref().map(OpenStreams::admit);
        if self.vets
            && let Some(vetter) = fields.object("vetter")
        {
            own = Some(Vetted::around(own.unwrap_or_else(|| self.transport.clone()), vetter.unchecked_into()));
        }
        if let Some(transport) = own {
            call = call.via(transport);
        }
        match fields.check().and_then(|()| fields.metadata()) {
            Ok(metadata) if metadata.is_empty() => call,
            Ok(metadata) => call.metadata(metadata),
            Err(status) => call.rejected(status),
        }
    }
}

impl Stream for Feed {
    type Item = Call;

    /// The source wakes the batch by itself, through the same sink as the waker would.
    fn poll_next(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Option<Call>> {
        let fields = self.source.pull();
        if fields.is_undefined() {
            return Poll::Pending;
        }
        if fields.is_null() {
            return Poll::Ready(None);
        }
        self.remaining = self.remaining.map(|count| count.saturating_sub(1));
        Poll::Ready(Some(self.call(&fields)))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.remaining.unwrap_or(0), self.remaining)
    }
}
