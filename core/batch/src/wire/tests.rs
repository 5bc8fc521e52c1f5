//! Properties of the wire rules that do not depend on a transport. The replies of real and faulty
//! servers are in the conformance table.

use super::*;
use crate::transport::{Attempt, Failure, Piece, Progress, Reply};
use crate::{Code, Metadata};
use base64::{Engine, engine::general_purpose::STANDARD};
use bytes::{Buf, Bytes};
use futures_util::{FutureExt, StreamExt};
use std::task::{Context, Poll};
use std::time::Duration;
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

const BINARY: &[u8] = b"content-type: application/grpc-web+proto\ngrpc-encoding: gzip";
const TEXT: &[u8] = b"content-type: application/grpc-web-text";

struct Chunks(std::vec::IntoIter<Bytes>);

impl Body for Chunks {
    type Fields = HeaderLines<'static>;

    fn poll_part(&mut self, _: &mut Context<'_>) -> Poll<Part<Self::Fields>> {
        Poll::Ready(self.0.next().map_or(Part::End, Part::Data))
    }
}

fn attempt() -> Attempt {
    let mut attempt = Attempt::new("localhost:1", "a.B/C", "request");
    attempt.keep_metadata = true;
    attempt.max_reply_size = 1 << 20;
    attempt
}

fn frame(flags: u8, payload: &[u8]) -> Vec<u8> {
    [&[flags][..], &(payload.len() as u32).to_be_bytes(), payload].concat()
}

fn ok() -> Vec<u8> {
    frame(0x80, b"grpc-status: 0\r\nx-last: 1\r\n")
}

fn response(headers: &'static [u8], chunks: Vec<Bytes>) -> Response<Chunks> {
    Response::new(Protocol::GrpcWeb, &attempt(), 200, HeaderLines::new(headers), Chunks(chunks.into_iter())).unwrap()
}

fn unary(chunks: Vec<Bytes>) -> Result<Reply, Failure> {
    response(BINARY, chunks).unary().now_or_never().unwrap()
}

type Answers = (Result<Reply, Failure>, Vec<Result<Piece, Failure>>);

fn answers<'a>(headers: &'static [u8], chunks: impl IntoIterator<Item = &'a [u8]>) -> Answers {
    let chunks: Vec<_> = chunks.into_iter().map(Bytes::copy_from_slice).collect();
    let pieces = response(headers, chunks.clone()).stream().collect().now_or_never().unwrap();
    (response(headers, chunks).unary().now_or_never().unwrap(), pieces)
}

/// Bodies with the code that a unary call gives them.
fn samples() -> Vec<(&'static [u8], Vec<u8>, Code)> {
    let hello = || frame(0, b"hello");
    let error = || frame(0x80, b"Grpc-Status:5\nGrpc-Message:caf%C3%A9 100%\nx-bin: AA, AQ");
    vec![
        (BINARY, [hello(), ok()].concat(), Code::Ok),
        (BINARY, [frame(0, b""), ok(), b"left over".to_vec()].concat(), Code::Ok),
        (BINARY, [hello(), error()].concat(), Code::NotFound),
        (BINARY, [hello(), hello(), ok()].concat(), Code::Unimplemented),
        (BINARY, ok(), Code::Unimplemented),
        (BINARY, hello(), Code::Unknown),
        (BINARY, hello()[..7].to_vec(), Code::Internal),
        (BINARY, [hello(), ok()[..9].to_vec()].concat(), Code::Internal),
        (BINARY, [frame(2, b"hello"), ok()].concat(), Code::Internal),
        (BINARY, [frame(1, b"not gzip"), ok()].concat(), Code::Internal),
        (BINARY, b"\x00\xff\xff\xff\xff".to_vec(), Code::ResourceExhausted),
        (BINARY, b"\x80\x00\x10\x00\x01".to_vec(), Code::ResourceExhausted),
        (TEXT, [STANDARD.encode(hello()), STANDARD.encode(ok())].join("\r\n").into(), Code::Ok),
        (TEXT, [STANDARD.encode(hello()), "!!!!".into(), STANDARD.encode(ok())].concat().into(), Code::Internal),
    ]
}

#[test]
fn the_answer_is_the_same_wherever_the_body_is_split() {
    for (headers, body, code) in samples() {
        let whole = answers(headers, [&body[..]]);
        assert_eq!(whole.0.as_ref().map_or_else(|failure| failure.status.code(), |_| Code::Ok), code, "{body:?}");
        assert_eq!(answers(headers, body.chunks(1)), whole, "{body:?} byte by byte");
        for first in 0..=body.len() {
            for second in first..=body.len() {
                let parts = [&body[..first], &body[first..second], &body[second..]];
                assert_eq!(answers(headers, parts), whole, "{body:?} split at {first} and {second}");
            }
        }
    }
}

#[test]
fn a_mutated_body_ends_once_and_does_not_depend_on_its_chunks() {
    let mut random = fastrand::Rng::with_seed(7);
    for (headers, sample, _) in samples() {
        for _ in 0..300 {
            let mut body = sample.clone();
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..body.len());
                match random.u8(..3) {
                    0 => body[at] = random.u8(..),
                    1 => body.insert(at, random.u8(..)),
                    _ => drop(body.remove(at)),
                }
            }
            let whole = answers(headers, [&body[..]]);
            assert_eq!(answers(headers, body.chunks(random.usize(1..9))), whole, "{body:?}");
            let ends = |piece: &Result<Piece, Failure>| matches!(piece, Ok(Piece::End(_)) | Err(_));
            assert_eq!(whole.1.iter().position(ends), Some(whole.1.len() - 1), "{body:?}");
        }
    }
}

#[test]
fn a_small_reply_is_copied_out_of_its_chunk_and_a_large_one_is_not() {
    for (size, shared) in [(32, false), (100_000, true)] {
        let chunk = Bytes::from([frame(0, &vec![7; size]), ok()].concat());
        let message = unary(vec![chunk.clone()]).unwrap().message;
        assert_eq!((message.len(), chunk.as_ptr_range().contains(&message.as_ptr())), (size, shared));
    }
}

#[test]
fn a_reply_may_be_as_large_as_the_limit_and_no_larger() {
    let of_size = |size| {
        let body = [frame(0, &vec![7; size]), ok()].concat();
        unary(body.chunks(10_000).map(Bytes::copy_from_slice).collect())
    };
    assert_eq!(of_size(1 << 20).unwrap().message, vec![7; 1 << 20]);
    let failure = of_size((1 << 20) + 1).unwrap_err();
    assert_eq!(failure.status.message(), "the reply has 1048577 bytes, more than the limit of 1048576");
    assert_eq!((failure.progress, failure.from_server), (Progress::Committed, false));
}

#[cfg(feature = "gzip")]
#[test]
fn the_limit_holds_after_decompression() {
    let of_size = |size| {
        let mut attempt = Attempt::new("localhost:1", "a.B/C", vec![0; size]);
        attempt.gzip = true;
        let compressed = RequestBody::new(&attempt).unwrap().to_vec();
        assert!(compressed.len() < 10_000);
        unary(vec![compressed.into(), ok().into()])
    };
    assert_eq!(of_size(1 << 20).unwrap().message.len(), 1 << 20);
    assert_eq!(of_size((1 << 20) + 1).unwrap_err().status.code(), Code::ResourceExhausted);
}

#[test]
fn a_request_reads_the_same_in_any_steps() {
    let whole = RequestBody::new(&attempt()).unwrap();
    assert_eq!(whole.to_vec(), frame(0, b"request"));
    for step in 0..=12 {
        let mut body = whole.clone();
        body.advance(step);
        assert_eq!(body.copy_to_bytes(body.remaining()), whole.to_vec()[step..]);
    }
}

fn headers_of(protocol: Protocol, attempt: &Attempt) -> Vec<String> {
    let mut lines = Vec::new();
    request_headers(protocol, attempt, |name, value| lines.push(format!("{name}: {value}")));
    lines
}

#[test]
fn a_timeout_is_rounded_up_to_at_most_eight_digits() {
    for (left, text) in [
        (Duration::ZERO, "1m"),
        (Duration::from_nanos(1), "1m"),
        (Duration::from_nanos(29_999_000_001), "30000m"),
        (Duration::from_secs(30), "30000m"),
        (Duration::from_millis(99_999_999), "99999999m"),
        (Duration::from_millis(100_000_001), "100001S"),
        (Duration::from_secs(100_000_000), "1666667M"),
        (Duration::from_secs(6_000_000_000), "1666667H"),
        (Duration::MAX, "99999999H"),
    ] {
        let mut attempt = attempt();
        attempt.timeout = Some(left);
        assert_eq!(headers_of(Protocol::Grpc, &attempt).last(), Some(&format!("grpc-timeout: {text}")));
    }
}

#[test]
fn a_plain_web_request_has_only_headers_that_cors_rules_usually_allow() {
    let expected = ["content-type: application/grpc-web+proto", "x-grpc-web: 1", "accept: application/grpc-web+proto"];
    assert_eq!(headers_of(Protocol::GrpcWeb, &attempt()), expected);
}

#[test]
fn a_callers_user_agent_replaces_ours() {
    let mut attempt = attempt();
    attempt.metadata = Metadata::new();
    attempt.metadata.append("User-Agent", "mine").unwrap();
    let mut agents = headers_of(Protocol::Grpc, &attempt);
    agents.retain(|line| line.starts_with("user-agent"));
    assert_eq!(agents, ["user-agent: mine"]);
}
