//! Hands messages and outcomes to JavaScript, which copies the bytes out.

use crate::fields::Fields;
use crate::hints;
use allcall_core::{Address, Outcome, StreamMessage};
use std::cell::RefCell;
use std::sync::Arc;
use std::task::Wake;
use std::time::Duration;
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    /// Builds plain objects from a batch's events.
    pub type EventSink;

    #[wasm_bindgen(method, js_name = wake)]
    fn resume(this: &EventSink);

    #[wasm_bindgen(method)]
    fn attached(this: &EventSink, tag: Option<&Fields>, decoded: Option<&Fields>);

    #[wasm_bindgen(method)]
    fn message(this: &EventSink, index: f64, address: &JsValue, seq: f64, response: &[u8]);

    #[wasm_bindgen(method)]
    fn detail(this: &EventSink, type_url: &str, value: &[u8]);

    #[wasm_bindgen(method)]
    fn header(this: &EventSink, is_trailer: bool, name: &str, value: &str);

    #[wasm_bindgen(method)]
    #[allow(clippy::too_many_arguments, reason = "an outcome crosses the boundary in one call")]
    fn outcome(
        this: &EventSink,
        index: f64,
        address: &JsValue,
        method: &str,
        code: i32,
        message: &str,
        hint: &str,
        response: &[u8],
        sent: bool,
        attempts: u32,
        elapsed_ms: f64,
    );
}

impl EventSink {
    pub(crate) fn send_message(&self, message: &StreamMessage) {
        self.attached(message.tag(), message.value());
        self.message(message.index as f64, &text_of(&message.address), message.seq as f64, &message.response);
    }

    pub(crate) fn send_outcome(&self, outcome: &Outcome) {
        for detail in outcome.details() {
            self.detail(&detail.type_url, &detail.value);
        }
        for (is_trailer, metadata) in [(false, &outcome.headers), (true, &outcome.trailers)] {
            for (name, value) in metadata.iter() {
                self.header(is_trailer, name, value);
            }
        }
        self.attached(outcome.tag(), outcome.value());
        self.outcome(
            outcome.index as f64,
            &text_of(&outcome.address),
            outcome.method.as_str(),
            outcome.code() as i32,
            outcome.message(),
            outcome.result.as_ref().err().map_or("", hints::name_of),
            outcome.response().map_or(&[], |response| response),
            outcome.sent,
            outcome.attempts,
            millis(outcome.elapsed),
        );
    }
}

/// An address as a JavaScript string. The last one is kept, because each call that was never sent names its whole set
/// of replicas.
fn text_of(address: &Address) -> JsValue {
    thread_local! {
        static LAST: RefCell<Option<(Address, JsValue)>> = const { RefCell::new(None) };
    }
    LAST.with_borrow_mut(|last| match last {
        Some((known, text)) if known == address => text.clone(),
        _ => last.insert((address.clone(), address.as_str().into())).1.clone(),
    })
}

impl Wake for EventSink {
    fn wake(self: Arc<Self>) {
        self.resume();
    }
}

/// Milliseconds, to the microsecond.
pub(crate) fn millis(time: Duration) -> f64 {
    (time.as_secs_f64() * 1e6).round() / 1e3
}
