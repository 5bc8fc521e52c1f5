//! The Connect protocol, with protobuf messages: <https://connectrpc.com/docs/protocol>.
//!
//! A unary call is a plain `POST`, with any error as JSON. A stream is framed as in gRPC-Web, and its last frame is JSON.

mod json;
mod reader;

pub(super) use reader::Reader;

use super::Protocol;
use crate::transport::Attempt;

/// The most that `connect-timeout-ms` may say.
const MOST_MILLISECONDS: u128 = 9_999_999_999;

/// The flag of a stream's last frame.
pub(super) const END_OF_STREAM: u8 = 0x02;

/// Whether a call with one request and one reply must still be sent as a stream, because its method is one.
pub(super) fn is_always_stream(attempt: &Attempt) -> bool {
    attempt.method.service().starts_with("grpc.reflection.")
}

/// The headers that say what the body is, and those that say how it and the reply are compressed.
pub(super) fn content_headers(protocol: Protocol) -> ((&'static str, &'static str), [&'static str; 2]) {
    if protocol == Protocol::Connect {
        (("content-type", "application/proto"), ["content-encoding", "accept-encoding"])
    } else {
        (("content-type", "application/connect+proto"), ["connect-content-encoding", "connect-accept-encoding"])
    }
}

/// It is rounded up, so that the client's own timer fires first.
pub(super) fn timeout_header(attempt: &Attempt) -> Option<(&'static str, String)> {
    let milliseconds = attempt.timeout?.as_nanos().div_ceil(1_000_000).clamp(1, MOST_MILLISECONDS);
    Some(("connect-timeout-ms", (milliseconds as u64).to_string()))
}
