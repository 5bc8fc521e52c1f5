//! A reply's body: any bytes end in one status, and give the same pieces wherever they are split.

#![no_main]

use allcall_core::Bytes;
use allcall_core::transport::{Attempt, Failure, Piece};
use allcall_core::wire::{Body, HeaderLines, Part, Protocol, Response};
use futures_util::{FutureExt, StreamExt};
use std::task::{Context, Poll};

const HEADERS: [&[u8]; 2] =
    [b"content-type: application/grpc\ngrpc-encoding: gzip", b"content-type: application/grpc-web-text"];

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
    let protocol = if form & 2 == 0 { Protocol::GrpcWeb } else { Protocol::Grpc };
    let (headers, body) = (HeaderLines::new(HEADERS[usize::from(form & 1)]), Bytes::copy_from_slice(body));
    let response = Response::new(protocol, &attempt, 200, headers, Chunks(body, chunk_size)).expect("they are gRPC");
    response.stream().collect().now_or_never().expect("the body never waits")
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [form, chunk_size, body @ ..] = input else { return };
    let whole = pieces(*form, body, usize::MAX);
    assert!(matches!(whole.last(), Some(Ok(Piece::End(_)) | Err(_))));
    assert_eq!(pieces(*form, body, usize::from(*chunk_size) + 1), whole);
});
