//! Hands messages and outcomes to JavaScript, which copies the bytes out.

use allcall_core::{Outcome, StreamMessage};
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
    fn message(this: &EventSink, index: f64, address: &str, seq: f64, response: &[u8]);

    #[wasm_bindgen(method)]
    fn detail(this: &EventSink, type_url: &str, value: &[u8]);

    #[wasm_bindgen(method)]
    fn header(this: &EventSink, is_trailer: bool, name: &str, value: &str);

    #[wasm_bindgen(method)]
    #[allow(clippy::too_many_arguments, reason = "an outcome crosses the boundary in one call")]
    fn outcome(
        this: &EventSink,
        index: f64,
        address: &str,
        method: &str,
        code: i32,
        message: &str,
        response: &[u8],
        sent: bool,
        attempts: u32,
        elapsed_ms: f64,
    );
}

impl EventSink {
    pub(crate) fn send_message(&self, message: &StreamMessage) {
        self.message(message.index as f64, message.address.as_str(), message.seq as f64, &message.response);
    }

    pub(crate) fn send_outcome(&self, outcome: &Outcome) {
        for detail in outcome.details() {
            self.detail(&detail.type_url, &detail.value);
        }
        for (is_trailer, metadata) in [(false, &outcome.headers), (true, &outcome.trailers)] {
            metadata.iter().for_each(|(name, value)| self.header(is_trailer, name, value));
        }
        self.outcome(
            outcome.index as f64,
            outcome.address.as_str(),
            outcome.method.as_str(),
            outcome.code() as i32,
            outcome.message(),
            outcome.response().map_or(&[], |response| response),
            outcome.sent,
            outcome.attempts,
            millis(outcome.elapsed),
        );
    }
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
