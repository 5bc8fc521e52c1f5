//! Expressions and their input: any text is run or refused, and what is printed reads back as itself.

#![no_main]

use allcall_core::schema::{BytesAs, Schema};
use allcall_jq::{Expression, Shape, Value};
use std::sync::LazyLock;

static SHAPE: LazyLock<Shape> = LazyLock::new(|| {
    Shape::new(Schema::new().message("google.protobuf.Type").expect("it is built in"), false, BytesAs::Text)
});
static WALK: LazyLock<Expression> = LazyLock::new(|| Expression::parse("[..] | length").expect("it is valid"));

libfuzzer_sys::fuzz_target!(|text: &str| {
    WALK.run(&Value::message(text, &SHAPE)).expect("a message's text is never refused");
    let printed = Value::json(text).to_json();
    assert_eq!(Value::json(&printed).to_json(), printed);
    if let Ok(expression) = Expression::parse(text) {
        // A trial has few steps, so even an endless expression is quick.
        for result in expression.check(&Value::example(&SHAPE)).unwrap_or_default() {
            serde_json::from_str::<serde::de::IgnoredAny>(&result.to_json()).expect("a result is JSON");
        }
    }
});
