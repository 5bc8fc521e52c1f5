//! A block of trailers: whatever follows a status, the status survives.

#![no_main]

use allcall_core::Code;
use allcall_core::transport::Attempt;
use allcall_core::wire::{Body, HeaderLines, Part, Protocol, Response};
use std::marker::PhantomData;
use std::task::{Context, Poll};

struct Empty<'a>(PhantomData<&'a [u8]>);

impl<'a> Body for Empty<'a> {
    type Fields = HeaderLines<'a>;

    fn poll_part(&mut self, _: &mut Context<'_>) -> Poll<Part<Self::Fields>> {
        Poll::Ready(Part::End)
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let attempt = Attempt::new("localhost:1", "a.B/C", "");
    for name in ["", "grpc-message:", "grpc-status-details-bin:"] {
        let block = [b"grpc-status: 5\n", name.as_bytes(), input].concat();
        let response = Response::new(Protocol::GrpcWeb, &attempt, 200, HeaderLines::new(&block), Empty(PhantomData));
        assert_eq!(response.err().map(|failure| failure.status.code()), Some(Code::NotFound));
    }
});
