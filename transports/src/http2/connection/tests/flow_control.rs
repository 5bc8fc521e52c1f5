//! Windows, in both directions.

use super::*;
use crate::http2::frame::setting;

const MIB: usize = 1 << 20;
const LEAST: usize = 8 << 10;

fn data_sent(client: &mut Client) -> Vec<u8> {
    client.sent_of_kind(kind::DATA).into_iter().flat_map(|(_, payload)| payload).collect()
}

/// The sum of the increments of the streams' windows.
fn credit_sent(client: &mut Client) -> usize {
    let updates = client.sent_of_kind(kind::WINDOW_UPDATE).into_iter().filter(|(header, _)| header.stream > 0);
    updates.map(|(_, payload)| frame::number(&payload).unwrap() as usize).sum()
}

#[test]
fn a_request_leaves_through_windows_of_no_bytes_and_of_one() {
    let mut client = Client::greeted(&[(setting::INITIAL_WINDOW_SIZE, 0)]);
    let id = client.call("hello");
    assert_eq!(data_sent(&mut client), b"");
    for byte in framed(b"hello") {
        client.receive(&window_update(1, 1));
        assert_eq!(data_sent(&mut client), [byte]);
    }
    client.receive(&success(1, b"done"));
    assert_eq!(client.result(id).unwrap(), "done");
}

#[test]
fn a_window_that_settings_have_made_negative_must_be_paid_back_first() {
    let mut client = Client::greeted(&[(setting::INITIAL_WINDOW_SIZE, 100)]);
    client.call(vec![7; 1000]);
    assert_eq!(data_sent(&mut client).len(), 100);
    client.receive(&[settings(&[(setting::INITIAL_WINDOW_SIZE, 10)]), window_update(1, 90)].concat());
    assert_eq!(data_sent(&mut client).len(), 0);
    client.receive(&window_update(1, 5));
    assert_eq!(data_sent(&mut client).len(), 5);
    client.receive(&settings(&[(setting::INITIAL_WINDOW_SIZE, 5000)]));
    assert_eq!(data_sent(&mut client).len(), 900);
}

#[test]
fn streams_share_the_connections_window_and_a_blocked_one_holds_up_no_other() {
    let mut client = Client::greeted(&[(setting::INITIAL_WINDOW_SIZE, 50_000)]);
    for _ in 0..3 {
        client.call(vec![0; 59_995]);
    }
    assert_eq!(data_sent(&mut client).len(), 65_535);
    client.receive(&window_update(0, MIB as u32));
    assert_eq!(data_sent(&mut client).len(), 150_000 - 65_535);
    client.call("small");
    assert_eq!(data_sent(&mut client), framed(b"small"));
}

#[test]
fn a_huge_request_lets_small_ones_pass() {
    let mut client = Client::greeted(&[(setting::INITIAL_WINDOW_SIZE, 1 << 30)]);
    client.receive(&window_update(0, 1 << 30));
    client.call(vec![0; 8 * MIB]);
    client.call("small");
    let before = client.sent_of_kind(kind::DATA).into_iter().take_while(|(header, _)| header.stream == 1);
    assert!(before.map(|(header, _)| header.length).sum::<usize>() < MIB / 2);
}

#[test]
fn a_request_stream_has_no_room_while_a_window_is_closed() {
    let mut client = Client::greeted(&[(setting::INITIAL_WINDOW_SIZE, 0)]);
    let id = client.connection.open(&attempt(""), Kind::Streaming, None, Waker::noop()).unwrap();
    assert_eq!(client.connection.poll_room(id, Waker::noop()), Poll::Pending);
    client.receive(&window_update(1, MIB as u32));
    assert_eq!(client.connection.poll_room(id, Waker::noop()), Poll::Ready(true));
    client.connection.send(id, Some(RequestBody::new(&attempt(vec![0; 65_530])).unwrap()));
    assert_eq!(data_sent(&mut client).len(), 65_535);
    assert_eq!(client.connection.poll_room(id, Waker::noop()), Poll::Pending);
    client.receive(&window_update(0, 1));
    assert_eq!(client.connection.poll_room(id, Waker::noop()), Poll::Ready(true));
    client.receive(&trailers(1, &[HEAD, OK].concat()));
    assert_eq!(client.connection.poll_room(id, Waker::noop()), Poll::Ready(false));
}

#[test]
fn the_windows_of_all_connections_stay_within_one_budget() {
    let memory = Memory::default();
    let mut clients = [(); 3].map(|()| Client::with(&[], memory.clone(), None));
    let mut attempt = attempt("");
    attempt.buffer_size = 4 * MIB;
    let ids = clients.each_mut().map(|client| [(); 8].map(|()| client.open(&attempt, Kind::Unary)));
    assert_eq!(clients.each_mut().map(credit_sent), [4 * MIB - 8 * LEAST, 8 * LEAST, 0]);

    for id in ids[0] {
        clients[0].connection.release(id);
    }
    clients[2].open(&attempt, Kind::Unary);
    assert_eq!(credit_sent(&mut clients[2]), 4 * MIB / 9 - LEAST);
}

#[test]
fn a_streams_window_opens_only_as_it_is_read_and_then_grows() {
    let mut client = Client::greeted(&[]);
    let id = client.open(&attempt(""), Kind::Streaming);
    client.receive(&head(1));
    let mut windows = vec![LEAST + credit_sent(&mut client)];
    for _ in 0..4 {
        let window = *windows.last().unwrap();
        vec![0; window].chunks(16 << 10).for_each(|chunk| client.receive(&frame(kind::DATA, 0, 1, chunk)));
        assert_eq!((credit_sent(&mut client), client.held_bytes()), (0, window));
        assert!(matches!(client.connection.poll_part(id, Waker::noop()), Poll::Ready(Part::Data(_))));
        assert_eq!(credit_sent(&mut client), 0, "the reader still holds that part");
        assert!(client.connection.poll_part(id, Waker::noop()).is_pending());
        windows.push(credit_sent(&mut client));
    }
    assert_eq!(windows, [MIB / 4, MIB, 4 * MIB, 8 * MIB, 8 * MIB]);
}

#[test]
fn small_replies_end_the_credit_and_a_large_one_is_let_in_by_one_update() {
    let mut client = Client::greeted(&[]);
    for _ in 0..128 {
        let id = client.call("");
        assert!(credit_sent(&mut client) > 0);
        client.receive(&success(id.0, b"small"));
        client.result(id).unwrap();
    }
    let id = client.call("");
    assert_eq!(credit_sent(&mut client), 0);
    client.receive(&[head(id.0), frame(kind::DATA, 0, id.0, &framed(&vec![0; 20 * MIB])[..100])].concat());
    assert!(matches!(client.connection.poll_start(id, true, Waker::noop()), Poll::Ready(Ok(Start::Headers(_)))));
    assert!(matches!(client.connection.poll_part(id, Waker::noop()), Poll::Ready(Part::Data(_))));
    client.connection.make_room(id, 20 * MIB - 95);
    assert_eq!(credit_sent(&mut client), 20 * MIB + 5);
    client.call("");
    assert!(credit_sent(&mut client) > 0);
}

#[test]
fn the_connections_window_is_given_back_even_for_data_that_nobody_wants() {
    let mut client = Client::greeted(&[]);
    let id = client.call("");
    client.connection.release(id);
    client.sent();
    let data = frame(kind::DATA, 0, 1, &vec![0; MIB / 4]);
    (0..4096).for_each(|_| client.receive(&data));
    let updates = client.sent_of_kind(kind::WINDOW_UPDATE);
    assert_eq!((updates[0].0.stream, frame::number(&updates[0].1)), (0, Ok(1 << 30)));
}
