//! Expressions, through the crate's public functions.

// The tests share one schema between threads.
#![cfg(not(target_arch = "wasm32"))]

mod like_jq;
mod limits;
mod messages;
mod shortcuts;
mod tables;
mod trials;

use allcall_batch::{Code, Status};
use allcall_jq::{Expression, Shape, Value};
use allcall_schema::{BytesAs, Json, MessageDescriptor, Schema};
use futures_util::FutureExt;
use prost::Message;
use std::sync::LazyLock;

static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/expressions");
    let set = protox::compile(["reply.proto", "old.proto"], [folder]).unwrap();
    Schema::from_descriptor_set(&set.encode_to_vec()).unwrap()
});

fn message(name: &str) -> MessageDescriptor {
    SCHEMA.message(name).unwrap()
}

fn shape() -> Shape {
    Shape::new(message("test.Reply"), false, BytesAs::Base64)
}

/// What the decoder prints for the message that `json` describes.
fn printed(name: &str, json: &str, settings: Json) -> String {
    let encoded = SCHEMA.json().encode(&message(name), json).now_or_never().unwrap().unwrap();
    let mut text = String::new();
    settings.decode(&message(name), &encoded, &mut text).now_or_never().unwrap().unwrap();
    text
}

fn decoded(name: &str, json: &str, proto_names: bool, bytes: BytesAs) -> Value {
    let text = printed(name, json, SCHEMA.json().proto_names(proto_names).bytes(bytes));
    Value::message(&text, &Shape::new(message(name), proto_names, bytes))
}

fn reply(json: &str) -> Value {
    decoded("test.Reply", json, false, BytesAs::Base64)
}

/// The results with spaces between them, or the error's message.
fn shown(results: Result<Vec<Value>, Status>) -> Result<String, String> {
    match results {
        Ok(results) => Ok(results.iter().map(Value::to_json).collect::<Vec<_>>().join(" ")),
        Err(status) => {
            assert_eq!(status.code(), Code::InvalidArgument);
            Err(status.message().to_owned())
        }
    }
}

fn run(code: &str, input: &Value) -> Result<String, String> {
    shown(Expression::parse(code).and_then(|expression| expression.run(input)))
}

#[track_caller]
fn assert_gives(input: &Value, cases: &[(&str, &str)]) {
    for (code, expected) in cases {
        assert_eq!(run(code, input).as_deref(), Ok(*expected), "{code}");
    }
}

#[track_caller]
fn assert_fails(input: &Value, cases: &[(&str, &str)]) {
    for (code, expected) in cases {
        let outcome = run(code, input);
        assert!(outcome.as_ref().is_err_and(|message| message.contains(expected)), "{code:.200}: {outcome:.200?}");
    }
}

#[test]
fn expressions_and_shapes_can_be_shared_between_threads() {
    fn shared(_: impl Clone + Send + Sync + std::fmt::Debug) {}
    let expression = Expression::parse(" .a ").unwrap();
    assert_eq!(expression.text(), " .a ");
    shared(expression);
    shared(shape());
}
