//! Rows as JSON Lines. They are put together by hand, because their larger parts are JSON already.

use super::{WriteOptions, milliseconds};
use crate::ResultRow;
use crate::json::push_string;
use crate::result_row::Response;
use base64::{Engine, engine::general_purpose::STANDARD};

pub(super) fn write(row: &ResultRow, stamp: Option<&str>, options: &WriteOptions, out: &mut Vec<u8>) {
    number(out, "{\"index\":", row.index());
    text(out, ",\"address\":", &row.address());
    if let Some(seq) = row.seq() {
        number(out, ",\"seq\":", seq);
    }
    if let Some(outcome) = row.outcome() {
        text(out, ",\"method\":", outcome.method.as_str());
        number(out, ",\"code\":", outcome.code() as u64);
        text(out, ",\"status\":", outcome.code().name());
        text(out, ",\"message\":", &options.message(outcome));
    }
    match row.response_to_write() {
        Some(Response::Json(response)) => json(out, ",\"response\":", response),
        Some(Response::Raw(bytes)) => base64(out, ",\"response\":", bytes),
        None => {}
    }
    if let Some(details) = row.details() {
        json(out, ",\"details\":", details);
    }
    if let Some(outcome) = row.outcome() {
        number(out, ",\"attempts\":", outcome.attempts.into());
        out.extend_from_slice(b",\"elapsed_ms\":");
        milliseconds(outcome.elapsed, |piece| out.extend_from_slice(piece.as_bytes()));
        if !outcome.is_ok() {
            json(out, ",\"sent\":", if outcome.sent { "true" } else { "false" });
        }
    }
    if let Some(time) = options.time_of(row) {
        text(out, ",\"time\":", &time);
    }
    if options.has_metadata
        && let Some([headers, trailers]) = row.metadata()
    {
        json(out, ",\"headers\":", &headers);
        json(out, ",\"trailers\":", &trailers);
    }
    if let Some(line) = options.line_of(row) {
        number(out, ",\"line\":", line);
    }
    if let Some(input) = row.input() {
        json(out, ",\"input\":", input);
    }
    if let Some(stamp) = stamp {
        text(out, ",\"job\":", stamp);
    }
    out.extend_from_slice(b"}\n");
}

fn number(out: &mut Vec<u8>, key: &str, value: u64) {
    json(out, key, itoa::Buffer::new().format(value));
}

fn text(out: &mut Vec<u8>, key: &str, value: &str) {
    out.extend_from_slice(key.as_bytes());
    push_string(out, value);
}

fn json(out: &mut Vec<u8>, key: &str, value: &str) {
    out.extend_from_slice(key.as_bytes());
    out.extend_from_slice(value.as_bytes());
}

fn base64(out: &mut Vec<u8>, key: &str, bytes: &[u8]) {
    json(out, key, "\"");
    let start = out.len();
    out.resize(start + bytes.len().div_ceil(3) * 4, 0);
    STANDARD.encode_slice(bytes, &mut out[start..]).expect("there are four characters for every three bytes");
    out.push(b'"');
}
