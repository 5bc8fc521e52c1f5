//! Servers that break the rules: one stream's fault stays with it, and no flood is held in memory.

use super::*;
use crate::http2::frame::setting;
use allcall_core::Code;

fn continued(stream: u32, block: &[u8]) -> Vec<u8> {
    let mut bytes = frame(kind::HEADERS, flag::END_STREAM, stream, &[]);
    block.chunks(16 << 10).for_each(|chunk| bytes.extend(frame(kind::CONTINUATION, 0, stream, chunk)));
    [bytes, frame(kind::CONTINUATION, flag::END_HEADERS, stream, &[])].concat()
}

/// A field that joins the table, and then `count` copies of it.
fn repeated_field(count: usize) -> Vec<u8> {
    [&b"\x40\x03x-a\x7f\xb9\x16"[..], &[b'a'; 3000], &vec![0xbe; count]].concat()
}

#[test]
fn a_malformed_reply_fails_alone() {
    let data = frame(kind::DATA, 0, 1, &framed(b""));
    let after_data = |block: &[u8]| [head(1), data.clone(), trailers(1, &[OK, block].concat())].concat();
    for (words, bytes) in [
        ("line end", after_data(b"\x00\x03x-a\x03a\nb")),
        ("zero byte", after_data(b"\x00\x03x-a\x01\x00")),
        ("malformed name", after_data(b"\x00\x03X-A\x01a")),
        ("malformed name", after_data(b"\x00\x00\x01a")),
        ("malformed name", after_data(b"\x88")),
        ("malformed name", trailers(1, b"\x08\x03abc")),
        ("no HTTP status", trailers(1, OK)),
        ("middle of its body", [head(1), head(1)].concat()),
        ("data before its headers", data.clone()),
        ("limit of 1 MiB", continued(1, &[HEAD, &repeated_field(1_000_000)].concat())),
        ("window update", window_update(1, 0)),
        ("window update", window_update(1, i32::MAX as u32)),
    ] {
        let mut client = Client::greeted(&[]);
        let ids = [client.call(""), client.call("")];
        client.receive(&[bytes, success(3, b"spared")].concat());
        let failure = client.result(ids[0]).unwrap_err();
        assert!(
            failure.status.code() == Code::Internal && failure.status.message().contains(words),
            "{words}: {failure}"
        );
        assert_eq!(client.result(ids[1]).unwrap(), "spared");
        assert!(client.connection.takes_streams());
        client.sent();
        assert!(client.connection.streams.is_empty(), "{words}");
    }
}

#[test]
fn a_long_status_message_in_small_frames_arrives_whole() {
    let mut client = Client::greeted(&[]);
    let id = client.call("");
    let message = [&b"\x00\x0cgrpc-message\x7f\xc1\xa8\x07"[..], &[b'e'; 120_000]].concat();
    client.receive(&continued(1, &[HEAD, b"\x00\x0bgrpc-status\x013", &message].concat()));
    let status = client.result(id).unwrap_err().status;
    assert_eq!((status.code(), status.message().len()), (Code::InvalidArgument, 120_000));
}

#[test]
fn a_fault_of_the_connection_ends_it_with_its_code() {
    for (code, bytes) in [
        (1, frame(kind::DATA, 0, 0, b"")),
        (1, head(2)),
        (1, head(3)),
        (1, frame(kind::PING, 0, 1, &[0; 8])),
        (1, frame(kind::PUSH_PROMISE, flag::END_HEADERS, 1, &[0, 0, 0, 2])),
        (1, frame(kind::CONTINUATION, 0, 1, b"")),
        (1, [frame(kind::HEADERS, 0, 1, b""), frame(kind::PING, 0, 0, &[0; 8])].concat()),
        (1, frame(kind::DATA, flag::PADDED, 1, &[1])),
        (1, settings(&[(setting::MAX_FRAME_SIZE, 100)])),
        (3, settings(&[(setting::INITIAL_WINDOW_SIZE, 1 << 31)])),
        (3, window_update(0, 0)),
        (3, window_update(0, i32::MAX as u32)),
        (6, frame(kind::SETTINGS, 0, 0, &[0; 5])),
        (6, frame(kind::SETTINGS, flag::ACK, 0, &[0; 6])),
        (6, frame(kind::PING, 0, 0, &[0; 7])),
        (6, frame(kind::RST_STREAM, 0, 1, &[0; 3])),
        (6, frame(kind::GOAWAY, 0, 0, &[0; 7])),
        (6, frame(kind::HEADERS, flag::PRIORITY, 1, &[0; 4])),
        (6, Header { length: 1 << 20, kind: kind::DATA, flags: 0, stream: 1 }.to_bytes().to_vec()),
        (9, trailers(1, b"\xff")),
    ] {
        let mut client = Client::greeted(&[]);
        let id = client.call("");
        client.sent();
        client.receive(&bytes);
        assert_eq!(client.sent_of_kind(kind::GOAWAY)[0].1, [0, 0, 0, 0, 0, 0, 0, code], "{bytes:?}");
        let failure = client.result(id).unwrap_err();
        assert!(failure.status.code() == Code::Internal && failure.progress.may_have_run(), "{failure}");
    }
}

/// Feeds `flood` over and over to a connection that cannot write. Returns the most that it held, and how it ended.
fn flooded(start: &[u8], flood: &[u8]) -> (usize, Option<String>) {
    let mut client = Client::greeted(&[]);
    client.open(&attempt(""), Kind::Streaming);
    client.sent();
    client.receive(start);
    let burst = flood.repeat((64 << 10) / flood.len());
    let held = (0..100).map(|_| {
        client.receive(&burst);
        client.held_bytes()
    });
    (held.max().unwrap(), client.connection.ended().map(|status| status.message().to_owned()))
}

#[test]
fn floods_that_would_pile_up_end_the_connection_first() {
    let unfinished = frame(kind::HEADERS, 0, 1, HEAD);
    for (start, flood, most, words) in [
        (&[][..], frame(kind::PING, 0, 0, &[0; 8]), 1 << 20, "does not read"),
        (&[], settings(&[(setting::INITIAL_WINDOW_SIZE, 1 << 20)]), 1 << 20, "does not read"),
        (&unfinished, frame(kind::CONTINUATION, 0, 1, &[]), 100, "does not end"),
        (&unfinished, frame(kind::CONTINUATION, 0, 1, &[0x88; 16_000]), 8 << 20, "does not end"),
    ] {
        let (held, ending) = flooded(start, &flood);
        assert!(held <= most && ending.as_ref().is_some_and(|message| message.contains(words)), "{held}, {ending:?}");
    }
}

#[test]
fn other_floods_are_dropped_as_they_come() {
    for (start, flood, most) in [
        (head(1), frame(kind::DATA, 0, 1, &[]), 100),
        (head(1), frame(kind::DATA, flag::PADDED, 1, &[0]), 100),
        (head(1), frame(kind::DATA, 0, 1, &[0; 1000]), 600 << 10),
        (Vec::new(), frame(kind::HEADERS, flag::END_HEADERS, 1, b"\x08\x03103"), 100),
        (Vec::new(), frame(kind::RST_STREAM, 0, 1, &[0; 4]), 100),
        (Vec::new(), go_away(1, 0, &[b'x'; 1000]), 100),
        (Vec::new(), frame(0xee, 0, 0, &[0; 1000]), 100),
    ] {
        let (held, ending) = flooded(&start, &flood);
        assert!(held <= most && ending.is_none(), "{held}, {ending:?}");
    }
}
