//! Server streams, and flow control.

use crate::checks::*;
use allcall::transport::{Attempt, Piece};
use allcall::{Client, Code, Event, encode};
use allcall_tests::echo::{Behaviour, Echo, METHOD, Order};
use futures_util::StreamExt;

fn stream_of(replies: u32, reply_size: u32) -> Order {
    Order { replies, reply_size, ..Order::default() }
}

#[tokio::test]
async fn stalled_streams_hold_back_their_server_but_not_their_connection() {
    const SIZE: usize = 64 << 10;
    let (server, client) = (Echo::healthy(), Client::new());
    let transport = client.registry().get("grpc").unwrap();
    let mut stalled = Vec::new();
    for _ in 0..20 {
        let attempt = Attempt::new(server.address(), METHOD, encode(&stream_of(u32::MAX, SIZE as u32)));
        stalled.push(transport.server_stream(attempt).await.unwrap());
    }
    server.until(|tally| tally.replies >= 20 * 3).await;
    assert_ok(&client.call(Order { reply_size: 8 << 20, ..Order::default() }.to(server.address())).await);
    assert!(server.tally().replies * SIZE < 64 << 20, "{} replies", server.tally().replies);

    let resumed =
        stalled.pop().unwrap().take(200).filter(|piece| std::future::ready(matches!(piece, Ok(Piece::Message(_)))));
    assert_eq!(resumed.count().await, 199);
    drop(stalled);
    server.until(|tally| tally.cancelled == 20).await;
    assert_eq!(server.tally().connections, 1);
}

#[tokio::test]
async fn a_paused_consumer_of_tiny_messages_loses_none() {
    const MESSAGES: u32 = 30_000;
    let server = Echo::healthy();
    let client = Client::new().with(|options| options.window(8));
    let mut events = client.streams([stream_of(MESSAGES, 1).to(server.address())]);
    assert!(matches!(events.next().await, Some(Event::Message(_))));
    server.until(|tally| tally.running == 0).await;
    let rest: Vec<_> = events.collect().await;
    assert_eq!(rest.len(), MESSAGES as usize);
    assert!(matches!(rest.last(), Some(Event::Outcome(outcome)) if outcome.is_ok()), "{:?}", rest.last());
}

#[tokio::test]
async fn endless_streams_beyond_the_servers_limit_get_more_connections() {
    let server = Echo::start(Behaviour { max_streams: Some(4), ..Behaviour::default() });
    let events = Client::new().streams((0..10).map(|id| Order::slow(id, FOR_EVER).to(server.address())));
    tokio::select! {
        _ = events.count() => unreachable!("the streams never end"),
        () = server.until(|tally| tally.running == 10) => assert_eq!(server.tally().connections, 3),
    }
}

#[tokio::test]
async fn a_stream_whose_server_dies_is_unavailable() {
    let server = Echo::healthy();
    let mut events = Client::new().streams([stream_of(u32::MAX, 1000).to(server.address())]);
    assert!(matches!(events.next().await, Some(Event::Message(_))));
    drop(server);
    let last = events.fold(None, async |_, event| Some(event)).await;
    let Some(Event::Outcome(outcome)) = last else { panic!("{last:?}") };
    assert_eq!((outcome.code(), outcome.sent), (Code::Unavailable, true));
}

#[tokio::test]
async fn a_first_wave_of_large_replies_stays_at_the_servers_until_there_is_room() {
    const MIB: usize = 1 << 20;
    for ports in [1, 200] {
        let server = Echo::start_on(vec!["127.0.0.1:0"; ports], Behaviour::default());
        let call = |id| Order { reply_size: MIB as u32, ..Order::new(id) }.to(&server.addresses[id as usize % ports]);
        let client = Client::new().with(|options| options.buffer_size(4 * MIB).timeout(None).unordered(true));
        let mut sizes = client.scatter((0..200).map(call)).map(|outcome| outcome.result.map(|reply| reply.len()));
        assert_eq!(sizes.next().await, Some(Ok(MIB)));
        server.until(|tally| tally.started == 200 && tally.written >= 4 * MIB).await;
        // Each of these round trips would let more through, if anything did.
        for _ in 0..20 {
            assert_ok(&crate::checks::call(&client, server.address()).await);
        }
        assert!(server.tally().written < 16 * MIB, "{} MiB", server.tally().written / MIB);
        assert_eq!(sizes.collect::<Vec<_>>().await, vec![Ok(MIB); 199]);
    }
}

/// The most that a server has written to a batch of streams whose consumer took one message and then stalled.
async fn written_to_a_stalled_consumer(streams: u32, order: Order, buffer_size: usize) -> usize {
    let server = Echo::healthy();
    let client = Client::new().with(|options| options.buffer_size(buffer_size).concurrency(streams as usize));
    let mut events = client.streams((0..streams).map(|_| order.to(server.address())));
    assert!(matches!(events.next().await, Some(Event::Message(_))));
    server.until(|tally| tally.written >= buffer_size / 4).await;
    let mut written = 0;
    // Each of these round trips would let more through, if anything did.
    while std::mem::replace(&mut written, server.tally().written) + 10_000 < written {
        for _ in 0..20 {
            assert_ok(&call(&client, server.address()).await);
        }
    }
    written
}

#[tokio::test]
async fn large_messages_of_many_streams_wait_at_their_server() {
    const MIB: usize = 1 << 20;
    let written = written_to_a_stalled_consumer(48, stream_of(1, 2 * MIB as u32), 8 * MIB).await;
    assert!((2 * MIB..20 * MIB).contains(&written), "{} MiB", written / MIB);
}

#[tokio::test]
async fn the_windows_of_many_stalled_streams_share_the_buffer_size() {
    const MIB: usize = 1 << 20;
    let written = written_to_a_stalled_consumer(400, stream_of(u32::MAX, 1000), 2 * MIB).await;
    // The buffer, the windows' budget, and 8 KiB each.
    assert!((MIB..8 * MIB).contains(&written), "{} MiB", written / MIB);
}
