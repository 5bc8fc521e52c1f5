//! A reply's body: any bytes end in one status, and give the same pieces wherever they are split.

#![no_main]

use allcall_core::Bytes;
use allcall_core::transport::{Attempt, Failure, Piece};
use allcall_core::wire::{Body, HeaderLines, Part, Protocol, Response};
use futures_util::{FutureExt, StreamExt};
use std::task::{Context, Poll};

const FORMS: [(Protocol, u16, &[u8]); 8] = [
    (Protocol::Grpc, 200, b"content-type: application/grpc\ngrpc-encoding: gzip"),
    (Protocol::Grpc, 503, b"content-type: text/html"),
    (Protocol::GrpcWeb, 200, b"content-type: application/grpc-web\ngrpc-encoding: deflate"),
    (Protocol::GrpcWeb, 200, b"content-type: application/grpc-web\ngrpc-status: 5"),
    (Protocol::GrpcWeb, 200, b"content-type: application/grpc-web-text"),
    (Protocol::Connect, 200, b"content-type: application/proto\ncontent-encoding: gzip"),
    (Protocol::Connect, 404, b"content-type: application/json"),
    (Protocol::ConnectStream, 200, b"content-type: application/connect+proto\nconnect-content-encoding: gzip"),
];

struct Chunks(Bytes, usize);

impl Body for Chunks {
    type Fields = HeaderLines<'static>;

    fn poll_part(&mut self, _: &mut Context<'_>) -> Poll<Part<Self::Fields>> {
        let chunk = self.0.split_to(self.1.min(self.0.len()));
        Poll::Ready(if chunk.is_empty() { Part::End } else { Part::Data(chunk) })
    }
}

fn pieces(form: u8, body: &[u8], chunk_size: usize) -> Vec<Result<Piece, Failure>> {
    let mut attempt = Attempt::new("localhost:1", "a.B/C", "");
    (attempt.keep_metadata, attempt.max_reply_size) = (true, 1 << 16);
    let (protocol, http_status, headers) = FORMS[usize::from(form) % FORMS.len()];
    let body = Chunks(Bytes::copy_from_slice(body), chunk_size);
    let response = Response::new(protocol, &attempt, http_status, HeaderLines::new(headers), body);
    let response = response.expect("these headers settle nothing");
    response.stream().collect().now_or_never().expect("the body never waits")
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [form, chunk_size, body @ ..] = input else { return };
    let whole = pieces(*form, body, usize::MAX);
    assert!(matches!(whole.last(), Some(Ok(Piece::End(_)) | Err(_))));
    assert_eq!(pieces(*form, body, usize::from(*chunk_size) + 1), whole);
});
