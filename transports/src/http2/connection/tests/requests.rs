//! What is sent, and replies that are in order.

use super::*;
use crate::http2::frame::setting;
use crate::http2::hpack::Decoder;
use allcall_core::transport::Progress;
use allcall_core::{Code, Metadata};

fn with_header(name: &str, value: &str) -> Attempt {
    let mut attempt = attempt("");
    attempt.metadata = Metadata::new();
    attempt.metadata.append(name, value).unwrap();
    attempt
}

fn fields(decoder: &mut Decoder, block: &[u8]) -> Vec<String> {
    let mut fields = Vec::new();
    decoder
        .decode(block, |name, value| fields.push(format!("{}: {}", name.escape_ascii(), value.escape_ascii())))
        .unwrap();
    fields
}

#[test]
fn replies_are_the_same_wherever_their_bytes_are_cut() {
    let padded = [&[3][..], &framed(b"padded"), &[0; 3]].concat();
    let with_priority = [&[2, 0, 0, 0, 0, 9], &HEAD[..7], &[0; 2]].concat();
    let bytes = [
        success(1, b"plain"),
        frame(kind::HEADERS, flag::END_HEADERS, 3, b"\x08\x03100"),
        frame(kind::HEADERS, flag::PADDED | flag::PRIORITY, 3, &with_priority),
        frame(kind::CONTINUATION, flag::END_HEADERS, 3, &HEAD[7..]),
        frame(0xee, 0xff, 8, b"an unknown type"),
        frame(kind::DATA, 0, 3, &[]),
        frame(kind::DATA, flag::PADDED, 3, &padded),
        trailers(3, OK),
    ]
    .concat();
    for size in 1..=bytes.len() {
        let mut client = Client::greeted(&[]);
        let ids = [client.call(""), client.call("")];
        bytes.chunks(size).for_each(|chunk| client.receive(chunk));
        assert_eq!(ids.map(|id| client.result(id).unwrap()), ["plain", "padded"], "{size}");
        assert!(client.connection.streams.is_empty());
    }
}

#[test]
fn a_repeated_block_is_decoded_again_once_the_table_has_changed() {
    let mut client = Client::greeted(&[]);
    let ids = [(); 4].map(|()| client.call(""));
    let blocks: [&[u8]; 4] = [b"\x40\x0bgrpc-status\x010", b"\xbe", b"\x7e\x015", b"\xbe"];
    for (id, block) in ids.iter().zip(blocks) {
        client.receive(&[head(id.0), frame(kind::DATA, 0, id.0, &framed(b"")), trailers(id.0, block)].concat());
    }
    let codes = ids.map(|id| client.result(id).map_or_else(|failure| failure.status.code(), |_| Code::Ok));
    assert_eq!(codes, [Code::Ok, Code::Ok, Code::NotFound, Code::NotFound]);
}

#[test]
fn no_header_of_the_caller_enters_a_table() {
    let (mut client, mut decoder) = (Client::greeted(&[]), Decoder::default());
    client.call("");
    fields(&mut decoder, &client.sent_of_kind(kind::HEADERS)[0].1);
    let changes = decoder.changes();
    for (name, start) in [("authorization", &[0x1f, 0x08][..]), ("x-api-key", b"\x10\x09x-api-key")] {
        for _ in 0..2 {
            client.open(&with_header(name, "secret"), Kind::Unary);
            let block = client.sent_of_kind(kind::HEADERS).remove(0).1;
            assert!(block.ends_with(&[start, b"\x06secret"].concat()), "it is never to be indexed");
            assert_eq!(fields(&mut decoder, &block).last().unwrap(), &format!("{name}: secret"));
        }
    }
    assert_eq!(decoder.changes(), changes);
}

#[test]
fn kept_heads_follow_the_timeout_and_the_servers_table() {
    let (mut client, mut decoder) = (Client::greeted(&[]), Decoder::default());
    let mut sizes = Vec::new();
    for (round, millis) in [900, 900, 900, 800, 900, 900, 900].into_iter().enumerate() {
        if round == 5 {
            client.receive(&settings(&[(setting::HEADER_TABLE_SIZE, 0)]));
        }
        let mut attempt = attempt("");
        attempt.timeout = Some(Duration::from_millis(millis) - Duration::from_micros(round as u64));
        client.open(&attempt, Kind::Unary);
        let block = client.sent_of_kind(kind::HEADERS).remove(0).1;
        let fields = fields(&mut decoder, &block);
        assert_eq!(fields[..4], [":method: POST", ":scheme: http", ":path: /a.B/C", ":authority: localhost:1"]);
        assert_eq!(fields.last().unwrap(), &format!("grpc-timeout: {millis}m"));
        sizes.push(block.len());
    }
    assert_eq!(sizes[1..5], [8, 8, 14, 8]);
    assert_eq!(sizes[5], sizes[6] + 1, "the change of size is told once");
}

#[test]
fn large_headers_are_continued_and_those_over_the_servers_limit_stay_unsent() {
    let mut client = Client::greeted(&[(setting::MAX_HEADER_LIST_SIZE, 50_000)]);
    let too_large = with_header("x-a", &"a".repeat(50_000));
    let failure = client.connection.open(&too_large, Kind::Unary, None, Waker::noop()).unwrap_err();
    assert_eq!((failure.status.code(), failure.progress), (Code::ResourceExhausted, Progress::Rejected));
    client.open(&with_header("x-a", &"a".repeat(40_000)), Kind::Unary);
    let sent = client.sent();
    let kinds: Vec<_> = sent[..3].iter().map(|(header, _)| (header.kind, header.flags, header.stream)).collect();
    assert_eq!(kinds, [(kind::HEADERS, 0, 1), (kind::CONTINUATION, 0, 1), (kind::CONTINUATION, flag::END_HEADERS, 1)]);
    let block: Vec<u8> = sent[..3].iter().flat_map(|(_, payload)| payload.clone()).collect();
    assert_eq!(fields(&mut Decoder::default(), &block).last().unwrap().len(), 40_005);
}

#[test]
fn streamed_requests_share_frames_and_end_with_a_half_close() {
    let mut client = Client::greeted(&[]);
    let id = client.connection.open(&attempt(""), Kind::Streaming, None, Waker::noop()).unwrap();
    assert!(client.sent_of_kind(kind::DATA).is_empty());
    for message in [Some("a"), Some("b"), None] {
        assert_eq!(client.connection.poll_room(id, Waker::noop()), Poll::Ready(true));
        client.connection.send(id, message.map(|message| RequestBody::new(&attempt(message)).unwrap()));
    }
    let header = Header { length: 12, kind: kind::DATA, flags: flag::END_STREAM, stream: 1 };
    assert_eq!(client.sent(), [(header, [framed(b"a"), framed(b"b")].concat())]);
}

#[test]
fn an_early_reply_stops_the_request_and_stands() {
    let mut client = Client::greeted(&[]);
    let id = client.call(vec![0; 100_000]);
    client.sent();
    client.receive(&[success(1, b"early"), window_update(0, 100_000), window_update(1, 100_000)].concat());
    let sent: Vec<_> = client.sent().iter().map(|(header, _)| header.kind).collect();
    assert_eq!(sent, [kind::RST_STREAM]);
    assert_eq!(client.result(id).unwrap(), "early");
}
