//! The recorded runs of one `Rpc` or `TryRpc` node, and the comparison with them.

use super::RecordedServers;
use crate::servers::fixture;
use allcall::{Bytes, Status};
use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};
use std::time::Duration;

/// One recorded run.
pub struct RpcCase(Value);

/// One input of the node.
pub struct Input {
    /// Empty for a scalar.
    pub shape: Vec<usize>,
    /// In row order.
    pub values: Vec<Bytes>,
}

/// The outputs of a node that succeeded.
pub struct Gathered {
    /// Empty for a scalar.
    pub shape: Vec<usize>,
    /// Empty where a call failed.
    pub responses: Vec<Bytes>,
    /// The code and message of each call. `Rpc` has none.
    pub statuses: Vec<(i32, String)>,
}

impl RpcCase {
    /// Every recorded case.
    pub fn all() -> Vec<Self> {
        let file = std::fs::read(fixture("tensorflow/rpc_cases.json")).expect("the cases are there");
        let mut file: Value = serde_json::from_slice(&file).expect("the cases are JSON");
        list(&file["cases"].take()).iter().cloned().map(Self).collect()
    }

    /// The case's name, such as `dead.try`.
    pub fn name(&self) -> &str {
        text(&self.0["name"])
    }

    /// `Rpc` or `TryRpc`.
    pub fn op(&self) -> &str {
        text(&self.0["op"])
    }

    /// The `protocol` attribute.
    pub fn protocol(&self) -> &str {
        text(&self.0["attrs"]["protocol"])
    }

    /// The `fail_fast` attribute.
    pub fn fail_fast(&self) -> bool {
        self.0["attrs"]["fail_fast"] == true
    }

    /// The `timeout_in_ms` attribute.
    pub fn timeout_in_ms(&self) -> i64 {
        self.0["attrs"]["timeout_in_ms"].as_i64().expect("a number")
    }

    /// `step_timeout_ms`, `cancel_after_ms` or `steps`, if the case has it.
    pub fn step(&self, setting: &str) -> Option<u64> {
        self.0["step"][setting].as_u64()
    }

    /// The recorded outcome.
    pub fn recorded(&self) -> &Value {
        &self.0["outcome"]
    }

    /// The address, the method and the request. Call this just before the run: see [`RecordedServers::resolve`].
    pub fn inputs(&self, servers: &mut RecordedServers) -> [Input; 3] {
        ["address", "method", "request"].map(|name| {
            let input = &self.0["inputs"][name];
            let value = |value| if name == "request" { bytes(value) } else { servers.resolve(text(value)).into() };
            let shape = serde_json::from_value(input["shape"].clone()).expect("a shape");
            Input { shape, values: list(&input["values"]).iter().map(value).collect() }
        })
    }

    /// Awaits `run`, and returns the stable fields in which it differs from the recording.
    ///
    /// Where TensorFlow crashed or hung through a bug of its own, the run only has to end.
    pub async fn differences(&self, run: impl Future<Output = Result<Gathered, Status>>) -> Vec<(String, Value)> {
        let stable = list(&self.0["stable"]);
        let waits_for_ever = self.recorded()["kind"] == "hang" && !stable.is_empty();
        let Ok(result) = tokio::time::timeout(Duration::from_secs(if waits_for_ever { 2 } else { 60 }), run).await
        else {
            return if waits_for_ever { Vec::new() } else { vec![("kind".to_owned(), json!("hang"))] };
        };
        let seen = |field| match (field, &result) {
            ("kind", _) => json!(if result.is_ok() { "ok" } else { "error" }),
            ("code", Err(status)) => json!(status.code() as i32),
            ("code_name", Err(status)) => json!(status.code().name()),
            ("message", Err(status)) => json!(status.message()),
            (_, Err(status)) => json!(status.to_string()),
            ("shape", Ok(ran)) => json!(ran.shape),
            ("status_code", Ok(ran)) => ran.statuses.iter().map(|status| status.0).collect(),
            ("status_message", Ok(ran)) => ran.statuses.iter().map(|status| status.1.as_str()).collect(),
            // Field 1 of the probe's `CallInfo`.
            ("has_deadline", Ok(ran)) => json!(ran.responses[0].starts_with(&[8, 1])),
            ("response", Ok(ran)) if list(&self.recorded()[field]).iter().map(bytes).eq(ran.responses.clone()) => {
                self.recorded()[field].clone()
            }
            (_, Ok(ran)) => ran.responses.iter().map(|bytes| STANDARD.encode(&bytes[..bytes.len().min(48)])).collect(),
        };
        let fields = stable.iter().map(text).map(|field| (field.to_owned(), seen(field)));
        fields.filter(|(field, seen)| *seen != self.recorded()[field]).collect()
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().expect("a list")
}

fn text(value: &Value) -> &str {
    value.as_str().expect("a string")
}

fn bytes(value: &Value) -> Bytes {
    let mut bytes = STANDARD.decode(value.as_str().unwrap_or_else(|| text(&value["prefix"]))).expect("base64");
    bytes.resize(bytes.len() + value["then_x_times"].as_u64().unwrap_or(0) as usize, b'x');
    bytes.into()
}
