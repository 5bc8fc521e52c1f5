//! An HTTP/2 connection, under any frames from the server and any order of calls, reads and writes.
//!
//! Every call ends, and ends the same way wherever the input is cut and whether or not the short path for a plain
//! success is taken. The output is whole frames, and a call that is said to be unprocessed has no answer.

#![no_main]

use allcall_core::Bytes;
use allcall_core::transport::{Attempt, Failure};
use allcall_core::wire::{Body, Part, Protocol, RequestBody, Response};
use allcall_transports::http2::frame::{self, HEADER_SIZE, Header, flag, kind};
use allcall_transports::http2::{Connection, Headers, Kind, Memory, Origin, Start, StreamId};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

const PREFACE_SIZE: usize = 24;
const HEAD: &[u8] = b"\x88\x5f\x10application/grpc";
const OK: &[u8] = b"\x00\x0bgrpc-status\x010";

struct Parts<'a>(&'a mut Connection, StreamId);

impl Body for Parts<'_> {
    type Fields = Headers;

    fn poll_part(&mut self, cx: &mut Context<'_>) -> Poll<Part<Headers>> {
        self.0.poll_part(self.1, cx.waker())
    }
}

struct Run {
    connection: Connection,
    calls: Vec<StreamId>,
    written: Vec<u8>,
    now: Duration,
    chunk_size: usize,
    /// Whether calls read before the end, which makes their results depend on the cuts.
    reads_early: bool,
}

fn attempt(size: usize) -> Attempt {
    let mut attempt = Attempt::new("localhost:1", "a.B/C", vec![0; size]);
    (attempt.max_reply_size, attempt.buffer_size) = (1 << 16, 1 << 16);
    attempt
}

impl Run {
    fn new(chunk_size: usize, reads_early: bool) -> Self {
        let origin = Origin { name: "s".into(), uses_tls: false, authority: "s".into(), path_prefix: String::new() };
        let connection = Connection::new(Protocol::Grpc, origin, Memory::default(), Some(Duration::from_secs(60)));
        let mut run =
            Self { connection, calls: Vec::new(), written: Vec::new(), now: Duration::ZERO, chunk_size, reads_early };
        run.frame(kind::SETTINGS, 0, 0, &[]);
        run
    }

    fn receive(&mut self, bytes: &[u8]) {
        bytes.chunks(self.chunk_size).for_each(|chunk| self.connection.receive(chunk));
    }

    fn frame(&mut self, kind: u8, flags: u8, stream: u32, payload: &[u8]) {
        let mut bytes = Vec::new();
        frame::write(&mut bytes, kind, flags, stream, payload);
        self.receive(&bytes);
    }

    fn open(&mut self, kind: Kind, size: Option<usize>) {
        let body = size.map(|size| RequestBody::new(&attempt(size)).expect("it is small"));
        self.calls.extend(self.connection.open(&attempt(0), kind, body, Waker::noop()));
    }

    fn write(&mut self, most: usize) {
        self.connection.advance(self.now, 0);
        let output = self.connection.output();
        let count = output.len().min(most);
        self.written.extend_from_slice(&output[..count]);
        self.connection.wrote(count);
    }

    fn step(&mut self, [step, a, b]: [u8; 3], input: &mut &[u8]) {
        let mut payload = || input.split_off(..usize::from(b).min(input.len())).unwrap_or_default();
        let (stream, size) = (u32::from(a % 16) * 2 + 1, usize::from(b) * usize::from(b));
        let position = usize::from(a).checked_rem(self.calls.len());
        match (step % 32, position.map(|position| self.calls[position])) {
            (kind @ 0..10, _) => {
                self.frame(kind, a >> 4 | (step & 0x20), if step >= 0x80 { 0 } else { stream }, payload())
            }
            (10, _) => self.receive(payload()),
            (11 | 12, _) => self.frame(kind::HEADERS, flag::END_HEADERS, stream, HEAD),
            (13 | 14, _) => self.frame(kind::HEADERS, flag::END_HEADERS | flag::END_STREAM, stream, OK),
            (15, _) => {
                self.frame(kind::DATA, 0, stream, &RequestBody::new(&attempt(size)).expect("it is small").to_vec())
            }
            (16, _) => {
                self.frame(kind::WINDOW_UPDATE, 0, if a < 128 { stream } else { 0 }, &(size as u32).to_be_bytes())
            }
            (17..20, _) => self.open(Kind::Unary, Some(size)),
            (20, _) => self.open(Kind::Streaming, Some(size).filter(|_| a < 128)),
            (21 | 22, _) => self.write(usize::MAX),
            (23, _) => self.write(size),
            (24, _) => self.now += Duration::from_millis(size as u64),
            (25, Some(id)) => {
                self.calls.retain(|call| *call != id);
                self.connection.release(id);
            }
            (26 | 27, Some(id)) if self.connection.poll_room(id, Waker::noop()) == Poll::Ready(true) => {
                self.connection.send(id, RequestBody::new(&attempt(size)).ok().filter(|_| b > 0));
            }
            (28, Some(id)) if self.reads_early => drop(self.connection.poll_part(id, Waker::noop())),
            (29, Some(id)) if self.reads_early => self.connection.make_room(id, size << (step >> 5 << 1)),
            _ => {}
        }
    }

    fn result(&mut self, id: StreamId, may_be_plain: bool) -> Result<Bytes, Failure> {
        let Poll::Ready(start) = self.connection.poll_start(id, may_be_plain, Waker::noop()) else {
            panic!("no start")
        };
        let headers = match start? {
            Start::Plain(message) => return Ok(message),
            Start::Headers(headers) => headers,
        };
        let (status, body) = (headers.http_status().expect("headers have one"), Parts(&mut self.connection, id));
        let mut response = Response::new(Protocol::Grpc, &attempt(0), status, headers, body)?;
        let Poll::Ready(result) = response.poll_unary(&mut Context::from_waker(Waker::noop())) else {
            panic!("no end")
        };
        assert!(result.as_ref().err().is_none_or(|failure| failure.progress.may_have_run()));
        result.map(|reply| reply.message)
    }

    fn play(mut self, mut input: &[u8], may_be_plain: bool) -> Vec<Result<Bytes, Failure>> {
        while let Some(&[step, a, b]) = input.split_off(..3) {
            self.step([step, a, b], &mut input);
        }
        if self.connection.ended().is_none() {
            while self.connection.has_work() && !self.connection.output().is_empty() {
                self.write(usize::MAX);
            }
            // Keepalive may have ended it meanwhile, in the middle of a frame.
            if self.connection.ended().is_none() {
                assert_whole_frames(&self.written[PREFACE_SIZE..]);
            }
        }
        self.connection.lose("the input has ended");
        self.calls.clone().into_iter().map(|id| self.result(id, may_be_plain)).collect()
    }
}

/// Also checks that no data follows the end or the reset of its stream.
fn assert_whole_frames(mut output: &[u8]) {
    let mut ended = std::collections::HashSet::new();
    while !output.is_empty() {
        let header = Header::parse(output.first_chunk().expect("a whole header"));
        output = &output[HEADER_SIZE + header.length..];
        assert!(header.kind <= kind::CONTINUATION);
        assert!(header.kind != kind::DATA || !ended.contains(&header.stream));
        if header.kind == kind::RST_STREAM || (header.kind == kind::DATA && header.has(flag::END_STREAM)) {
            ended.insert(header.stream);
        }
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [chunk_size, input @ ..] = input else { return };
    let chunk_size = usize::from(*chunk_size) * 16 + 3;
    assert_eq!(Run::new(usize::MAX, false).play(input, true), Run::new(chunk_size, false).play(input, false));
    Run::new(chunk_size, true).play(input, true);
});
