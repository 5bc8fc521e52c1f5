//! The calls of a batch, pulled from JavaScript as the container has room for them.

use crate::fields::{Fields, LastAddress};
use allcall_core::{Call, Check, Received, Verdict};
use futures_util::{FutureExt, Stream};
use js_sys::Promise;
use std::pin::Pin;
use std::task::{Context, Poll};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;

#[wasm_bindgen]
extern "C" {
    /// Reads and encodes the caller's calls.
    pub type CallSource;

    /// A call; `undefined` while the next is not ready, and `null` after the last.
    #[wasm_bindgen(method)]
    fn pull(this: &CallSource) -> Fields;

    type ReplyCheck;

    /// Resolves to the decoded reply with its `size`, or to a failure.
    #[wasm_bindgen(method)]
    fn check(this: &ReplyCheck, reply: &[u8], server: &str) -> Promise;
}

pub(crate) struct Feed {
    source: CallSource,
    /// How many calls are left, if that is known.
    remaining: Option<usize>,
    address: LastAddress,
}

impl Feed {
    pub(crate) fn new(source: CallSource, settings: &Fields) -> Self {
        let remaining = settings.number("length").map(|length| length as usize);
        Self { source, remaining, address: LastAddress::new() }
    }

    fn call(&mut self, fields: &Fields) -> Call {
        let method = fields.text("method").unwrap_or_default();
        let mut call = Call::new(self.address.of(fields), method, fields.bytes("request").unwrap_or_default());
        if let Some(timeout) = fields.limit("timeoutMs") {
            call = call.timeout(timeout);
        }
        #[cfg(feature = "node")]
        {
            call = crate::node::with_requests(call, fields);
        }
        if let Some(tag) = fields.object("tag") {
            call = call.tag(tag);
        }
        if let Some(check) = fields.object("check") {
            let check: ReplyCheck = check.unchecked_into();
            call = call.check(Check::new(move |reply: Received| {
                JsFuture::from(check.check(&reply.response, reply.address.as_str())).map(verdict)
            }));
        }
        match fields.check().and_then(|()| fields.metadata()) {
            Ok(metadata) if metadata.is_empty() => call,
            Ok(metadata) => call.metadata(metadata),
            Err(status) => call.rejected(status),
        }
    }
}

fn verdict(settled: Result<JsValue, JsValue>) -> Verdict {
    let (Ok(answer) | Err(answer)) = settled;
    let answer: Fields = answer.unchecked_into();
    let size = answer.number("size").unwrap_or(0.0) as usize;
    match answer.check() {
        Ok(()) => Verdict::accept().with_value(answer, size),
        Err(status) => Verdict::reject(status),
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
