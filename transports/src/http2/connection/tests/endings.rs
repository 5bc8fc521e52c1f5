//! GOAWAY, lost sockets, cancellation and keepalive.

use super::*;
use allcall_core::Code;
use allcall_core::transport::Progress;

const SECOND: Duration = Duration::from_secs(1);

#[test]
fn a_call_is_unprocessed_only_if_none_of_it_was_written() {
    let start = |client: &mut Client| {
        let mut offsets = Vec::new();
        let ids = ["first", "second", "third"].map(|request| {
            offsets.push(client.connection.output().len());
            client.call(request)
        });
        (ids, offsets, client.connection.output().len())
    };
    for cut in 0..=start(&mut Client::greeted(&[])).2 {
        let mut client = Client::greeted(&[]);
        let (ids, offsets, _) = start(&mut client);
        client.connection.wrote(cut);
        client.connection.lose("it was cut");
        for (id, offset) in ids.into_iter().zip(offsets) {
            let failure = client.result(id).unwrap_err();
            assert_eq!((failure.status.code(), failure.progress.may_have_run()), (Code::Unavailable, cut > offset));
        }
        assert!(client.connection.output().is_empty(), "what will be resent must not leave");
    }
}

#[test]
fn a_goaway_clears_the_later_calls_and_says_why_the_others_failed() {
    let mut client = Client::greeted(&[]);
    let ids = [(); 4].map(|()| client.call(""));
    client.sent();
    client.receive(&[go_away(i32::MAX as u32, 0, b""), head(7), go_away(3, 11, b"too_many_pings")].concat());
    assert!(client.connection.go_away().unwrap().is_for_too_many_pings());
    let refused = client.connection.open(&attempt(""), Kind::Unary, None, Waker::noop()).unwrap_err();
    assert_eq!(refused.progress, Progress::Unprocessed);

    client.receive(&success(1, b"finished"));
    client.connection.lose("the server closed it");
    assert_eq!(client.result(ids[0]).unwrap(), "finished");
    let failures = [1, 2, 3].map(|position| client.result(ids[position]).unwrap_err());
    // A call that was answered has run, whatever the GOAWAY says.
    let expected = [Progress::MaybeProcessed, Progress::Unprocessed, Progress::Committed];
    assert_eq!(failures.each_ref().map(|failure| failure.progress), expected);
    let words = "lost the connection to the server: the server sent GOAWAY with ENHANCE_YOUR_CALM (too_many_pings)";
    assert_eq!(failures[0].status.message(), words);
}

#[test]
fn a_goaways_text_cannot_reach_a_terminal_as_control_codes() {
    let mut client = Client::greeted(&[]);
    client.receive(&go_away(0, 99, &[&b"\x1b[2J\n"[..], &[b'x'; 5000]].concat()));
    let message = client.connection.refusal().message().to_owned();
    assert!(message.contains(r"error 99 (\x1b[2J\nxxx") && message.len() < 400, "{message}");
}

#[test]
fn the_last_stream_id_ends_the_connections_use() {
    let mut client = Client::greeted(&[]);
    client.connection.next_stream = i32::MAX as u32;
    let id = client.call("");
    assert!(!client.connection.takes_streams());
    client.receive(&success(id.0, b"last"));
    assert_eq!(client.result(id).unwrap(), "last");
}

#[test]
fn cancelled_streams_count_until_they_are_reset_or_answered() {
    let mut client = Client::greeted(&[]);
    let ids = [(); 40].map(|()| client.call(""));
    client.sent();
    assert!(ids.into_iter().all(|id| client.connection.release(id)));
    assert_eq!((client.sent_of_kind(kind::RST_STREAM).len(), client.connection.take_freed()), (16, 16));

    client.now = client.connection.next_wake().unwrap();
    assert_eq!(client.sent_of_kind(kind::SETTINGS).len(), 1, "the probe");
    client.receive(&[frame(kind::RST_STREAM, 0, 79, &[0; 4]), frame(kind::SETTINGS, flag::ACK, 0, &[])].concat());
    assert_eq!((client.sent().len(), client.connection.take_freed()), (0, 1));
    client.now = client.connection.next_wake().unwrap();
    assert_eq!((client.sent_of_kind(kind::RST_STREAM).len(), client.connection.take_freed()), (23, 23));
    assert!(client.connection.streams.is_empty() && client.connection.next_wake().is_none());
}

#[test]
fn a_cancelled_request_stream_is_reset_and_never_half_closed() {
    let mut client = Client::greeted(&[]);
    let id = client.connection.open(&attempt(""), Kind::Streaming, None, Waker::noop()).unwrap();
    client.connection.send(id, Some(RequestBody::new(&attempt(vec![0; 100_000])).unwrap()));
    client.connection.send(id, None);
    client.connection.release(id);
    client.receive(&[window_update(0, 100_000), window_update(1, 100_000)].concat());
    let sent = client.sent();
    assert!(!sent.iter().any(|(header, _)| header.kind == kind::DATA && header.has(flag::END_STREAM)));
    assert_eq!(sent.last().unwrap().0.kind, kind::RST_STREAM);
}

#[test]
fn keepalive_pings_only_a_quiet_server_that_has_calls() {
    let mut client = Client::with(&[], Memory::default(), Some(30 * SECOND));
    assert_eq!(client.connection.next_wake(), None);
    let id = client.call("");
    client.sent();
    client.now = 20 * SECOND;
    client.receive(&head(1));
    client.sent();
    for (seconds, is_answered) in [(50, true), (80, false)] {
        client.now = client.connection.next_wake().unwrap();
        assert_eq!((client.now, client.sent_of_kind(kind::PING).len()), (seconds * SECOND, 1));
        if is_answered {
            client.receive(&frame(kind::PING, flag::ACK, 0, &[0; 8]));
            client.sent();
        }
    }
    client.now = client.connection.next_wake().unwrap();
    client.sent();
    let status = client.result(id).unwrap_err().status;
    assert_eq!((client.now, status.code()), (100 * SECOND, Code::Unavailable));
    assert!(status.message().ends_with("a keepalive ping got no answer in 20s"), "{status}");
}
