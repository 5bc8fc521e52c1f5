//! Computations on XLA servers.

use super::{Task, with_drain};
use crate::Connections;
use crate::error::StatusError;
use crate::fields::Fields;
use crate::sink::EventSink;
use allcall_core::tensor::Limit;
use allcall_core::xla::{self, Computation, Literal, Xla};
use allcall_core::{Address, Bytes, Cancel};
use js_sys::Array;
use wasm_bindgen::prelude::*;

/// Runs `settings.computation` on each of `settings.addresses`.
///
/// The sink gets the outcomes without their responses, and the task resolves to those, in the same order.
#[wasm_bindgen(js_name = runComputation)]
pub fn run_computation(connections: &Connections, settings: &Fields, sink: EventSink) -> Result<Task, StatusError> {
    let computation = Computation::new(settings.bytes("computation").unwrap_or_default())?;
    let arguments =
        computation.arguments_from_json(&settings.text("arguments").unwrap_or_default(), Limit::default())?;
    let mut addresses: Vec<Address> = settings.list("addresses").into_iter().map(Address::from).collect();
    if settings.is_set("spread") {
        addresses = vec![Address::spread(addresses)];
    }
    let cancel = Cancel::new();
    let (dispatcher, drain) = with_drain(&connections.dispatcher(settings)?, settings);
    let client = Xla::new(&dispatcher.with(|options| options.cancel(cancel.clone())));
    let runs = async move {
        let responses = Array::new();
        for mut outcome in client.run(addresses, &computation, &arguments).await? {
            let literal = xla::result(&outcome);
            responses.push(&literal.as_ref().map_or(JsValue::NULL, as_json));
            outcome.result = literal.map(|_| Bytes::new());
            sink.send_outcome(&outcome);
        }
        Ok(responses.into())
    };
    Ok(Task::new(cancel, runs).drained_by(drain))
}

/// A tensor's JSON, an array for a tuple, or `null` for a token.
fn as_json(literal: &Literal) -> JsValue {
    match (literal.tensor(), literal.elements()) {
        (Some(tensor), _) => tensor.to_json().into(),
        (_, Some(elements)) => elements.iter().map(as_json).collect::<Array>().into(),
        _ => JsValue::NULL,
    }
}
