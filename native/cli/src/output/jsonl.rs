//! Rows as JSON Lines. They are put together by hand, because their larger parts are JSON already.

use super::{Kind, Row, metadata_json};
use crate::json::push_string;
use std::time::Duration;

pub(super) fn write(row: &Row<'_>, out: &mut Vec<u8>) {
    number(out, "{\"index\":", row.index);
    text(out, ",\"address\":", row.address);
    match row.kind {
        Kind::Message { seq } => {
            number(out, ",\"seq\":", seq);
            json(out, ",\"response\":", row.response);
        }
        Kind::Outcome { outcome, shows_metadata } => {
            text(out, ",\"method\":", outcome.method.as_str());
            number(out, ",\"code\":", outcome.code() as u64);
            text(out, ",\"status\":", outcome.code().name());
            text(out, ",\"message\":", outcome.message());
            json(out, ",\"response\":", row.response);
            json(out, ",\"details\":", row.details);
            number(out, ",\"attempts\":", outcome.attempts.into());
            out.extend_from_slice(b",\"elapsed_ms\":");
            push_milliseconds(out, outcome.elapsed);
            json(out, ",\"sent\":", (!outcome.is_ok()).then_some(if outcome.sent { "true" } else { "false" }));
            if shows_metadata {
                json(out, ",\"headers\":", Some(&metadata_json(&outcome.headers)));
                json(out, ",\"trailers\":", Some(&metadata_json(&outcome.trailers)));
            }
        }
    }
    json(out, ",\"input\":", row.input);
    if let Some(job) = row.job {
        text(out, ",\"job\":", job);
    }
    out.extend_from_slice(b"}\n");
}

/// Appends `time` in milliseconds, with three decimals.
pub(super) fn push_milliseconds(out: &mut Vec<u8>, time: Duration) {
    number(out, "", time.as_millis() as u64);
    let micros = time.subsec_micros();
    out.push(b'.');
    out.extend([micros / 100, micros / 10, micros].map(|digit| b'0' + (digit % 10) as u8));
}

fn number(out: &mut Vec<u8>, key: &str, value: u64) {
    json(out, key, Some(itoa::Buffer::new().format(value)));
}

fn text(out: &mut Vec<u8>, key: &str, value: &str) {
    out.extend_from_slice(key.as_bytes());
    push_string(out, value);
}

fn json(out: &mut Vec<u8>, key: &str, value: Option<&str>) {
    if let Some(value) = value {
        out.extend_from_slice(key.as_bytes());
        out.extend_from_slice(value.as_bytes());
    }
}
