//! A connection against a server that each test plays by hand.

mod endings;
mod faults;
mod flow_control;
mod requests;

use super::{Connection, Memory, PREFACE, Start};
use crate::http2::frame::{self, HEADER_SIZE, Header, flag, kind};
use crate::http2::{Headers, Kind, Origin, StreamId};
use allcall_core::Bytes;
use allcall_core::transport::{Attempt, Failure};
use allcall_core::wire::{Body, Part, Protocol, RequestBody, Response};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

const HEAD: &[u8] = b"\x88\x00\x0ccontent-type\x10application/grpc";
const OK: &[u8] = b"\x00\x0bgrpc-status\x010";

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    frame::write(&mut bytes, kind, flags, stream, payload);
    bytes
}

fn settings(settings: &[(u16, u32)]) -> Vec<u8> {
    frame(kind::SETTINGS, 0, 0, &frame::settings_payload(settings))
}

fn window_update(stream: u32, increment: u32) -> Vec<u8> {
    frame(kind::WINDOW_UPDATE, 0, stream, &increment.to_be_bytes())
}

fn go_away(last_stream: u32, code: u32, text: &[u8]) -> Vec<u8> {
    frame(kind::GOAWAY, 0, 0, &[&last_stream.to_be_bytes()[..], &code.to_be_bytes(), text].concat())
}

fn head(stream: u32) -> Vec<u8> {
    frame(kind::HEADERS, flag::END_HEADERS, stream, HEAD)
}

fn trailers(stream: u32, block: &[u8]) -> Vec<u8> {
    frame(kind::HEADERS, flag::END_HEADERS | flag::END_STREAM, stream, block)
}

fn framed(message: &[u8]) -> Vec<u8> {
    [&[0][..], &(message.len() as u32).to_be_bytes(), message].concat()
}

fn success(stream: u32, message: &[u8]) -> Vec<u8> {
    [head(stream), frame(kind::DATA, 0, stream, &framed(message)), trailers(stream, OK)].concat()
}

fn attempt(request: impl Into<Bytes>) -> Attempt {
    Attempt::new("localhost:1", "a.B/C", request)
}

struct Client {
    connection: Connection,
    now: Duration,
}

impl Client {
    /// A connection whose server has sent these settings, and whose own are written and acknowledged.
    fn greeted(server_settings: &[(u16, u32)]) -> Self {
        Self::with(server_settings, Memory::default(), None)
    }

    fn with(server_settings: &[(u16, u32)], memory: Memory, keepalive: Option<Duration>) -> Self {
        let (name, authority) = ("the server".to_owned(), "localhost:1".to_owned());
        let origin = Origin { name, uses_tls: false, authority, path_prefix: String::new() };
        let mut client =
            Self { connection: Connection::new(Protocol::Grpc, origin, memory, keepalive), now: Duration::ZERO };
        assert!(client.connection.output().starts_with(PREFACE));
        client.connection.wrote(PREFACE.len());
        client.receive(&[settings(server_settings), frame(kind::SETTINGS, flag::ACK, 0, &[])].concat());
        client.sent();
        client
    }

    fn receive(&mut self, bytes: &[u8]) {
        self.connection.receive(bytes);
    }

    fn open(&mut self, attempt: &Attempt, kind: Kind) -> StreamId {
        self.connection.open(attempt, kind, Some(RequestBody::new(attempt).unwrap()), Waker::noop()).unwrap()
    }

    fn call(&mut self, request: impl Into<Bytes>) -> StreamId {
        self.open(&attempt(request), Kind::Unary)
    }

    /// Advances the connection, and takes all the frames that it has to write.
    fn sent(&mut self) -> Vec<(Header, Vec<u8>)> {
        self.connection.advance(self.now, 0);
        let mut bytes = Vec::new();
        while let output @ [_, ..] = self.connection.output() {
            let count = output.len();
            bytes.extend_from_slice(output);
            self.connection.wrote(count);
        }
        let (mut frames, mut rest) = (Vec::new(), &bytes[..]);
        while let Some(header) = rest.first_chunk().map(Header::parse) {
            frames.push((header, rest[HEADER_SIZE..][..header.length].to_vec()));
            rest = &rest[HEADER_SIZE + header.length..];
        }
        frames
    }

    fn sent_of_kind(&mut self, kind: u8) -> Vec<(Header, Vec<u8>)> {
        self.sent().into_iter().filter(|(header, _)| header.kind == kind).collect()
    }

    /// The result of a unary call, which must have ended. Its stream is released.
    fn result(&mut self, id: StreamId) -> Result<Bytes, Failure> {
        let Poll::Ready(start) = self.connection.poll_start(id, true, Waker::noop()) else {
            panic!("it has not started")
        };
        let result = match start {
            Ok(Start::Plain(message)) => return Ok(message),
            Ok(Start::Headers(headers)) => {
                let (status, body) = (headers.http_status().unwrap(), Parts(&mut self.connection, id));
                Response::new(Protocol::Grpc, &attempt(""), status, headers, body).and_then(|mut response| {
                    let polled = response.poll_unary(&mut Context::from_waker(Waker::noop()));
                    let Poll::Ready(result) = polled else { panic!("it has not ended") };
                    result.map(|reply| reply.message)
                })
            }
            Err(failure) => Err(failure),
        };
        self.connection.release(id);
        result
    }

    /// The bytes of replies, frames and output that the connection holds.
    fn held_bytes(&self) -> usize {
        let replies: usize = self.connection.streams.iter().map(|(_, stream)| stream.reply.body.capacity()).sum();
        replies + self.connection.input.held_bytes() + self.connection.output.unwritten().len()
    }
}

struct Parts<'a>(&'a mut Connection, StreamId);

impl Body for Parts<'_> {
    type Fields = Headers;

    fn poll_part(&mut self, cx: &mut Context<'_>) -> Poll<Part<Headers>> {
        self.0.poll_part(self.1, cx.waker())
    }
}
