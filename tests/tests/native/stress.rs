//! Loads and faults under which a plain `join_all` over a channel loses or misreports calls.

use crate::checks::*;
use allcall::{Client, Code};
use allcall_tests::echo::{Behaviour, Echo, Mishap, Order, Proxy, soak};
use allcall_tests::servers::dead_address;
use futures_util::StreamExt;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

fn allowing(max_streams: u32, delay_ms: u64) -> Behaviour {
    Behaviour { max_streams: Some(max_streams), delay: Duration::from_millis(delay_ms), ..Behaviour::default() }
}

fn unbounded() -> Client {
    Client::new().with(|options| options.concurrency(usize::MAX))
}

#[tokio::test]
async fn calls_are_only_made_as_they_are_needed() {
    let (server, made) = (Echo::healthy(), AtomicU32::new(0));
    let calls = numbered(u32::MAX, server.address()).inspect(|_| _ = made.fetch_add(1, Ordering::Relaxed));
    let outcomes: Vec<_> = Client::new().with(|options| options.window(500)).scatter(calls).take(3000).collect().await;
    assert_each_ran_once(&outcomes, 3000, &server);
    assert!(made.into_inner() <= 3500);
}

#[tokio::test]
async fn a_flood_of_small_calls_trips_no_guard_on_either_side() {
    let server = Echo::start(Behaviour { delay: Duration::from_millis(20), ..Behaviour::default() });
    assert_each_ran_once(&unbounded().gather(numbered(20_000, server.address())).await, 20_000, &server);
    assert_eq!(server.tally().connections, 1);
}

#[tokio::test]
async fn calls_behind_the_servers_limit_neither_time_out_nor_are_refused() {
    for (limit, count) in [(100, 2500), (10, 250)] {
        let server = Echo::start(allowing(limit, 100));
        // Together they take longer than each one's timeout.
        let outcomes =
            unbounded().with(|options| options.timeout(AMPLE)).gather(numbered(count, server.address())).await;
        assert_each_ran_once(&outcomes, count as usize, &server);
        assert_eq!(server.tally().connections, 1);
    }
}

#[tokio::test]
async fn a_graceful_goaway_loses_no_call() {
    for (max_streams, client) in [(None, Client::new()), (Some(100), Client::new()), (Some(100), unbounded())] {
        let server = Echo::start(Behaviour { max_streams, mishap: Some((300, Mishap::GoAway)), ..allowing(0, 5) });
        assert_each_ran_once(&client.gather(numbered(3000, server.address())).await, 3000, &server);
        assert!(server.tally().connections > 1);
    }
}

#[tokio::test]
async fn calls_that_race_a_goaway_move_to_a_new_connection_and_run_once() {
    for client in [Client::new(), unbounded()] {
        let server = Echo::healthy();
        let balancer = Proxy::retiring(&server, 100);
        assert_each_ran_once(&client.gather(numbered(1000, &balancer.address)).await, 1000, &server);
        assert!(balancer.connections() >= 10);
    }
}

#[tokio::test]
async fn a_killed_server_gives_only_unavailable() {
    let dies = Some((1000, Mishap::Restart(Duration::from_millis(FOR_EVER.into()))));
    let server = Echo::start_on([dead_address()], Behaviour { mishap: dies, ..allowing(1000, 5) });
    let outcomes = Client::new().gather(numbered(5000, server.address())).await;
    let failed: Vec<_> = outcomes.iter().filter(|outcome| !outcome.is_ok()).collect();
    for outcome in &failed {
        assert_eq!(outcome.code(), Code::Unavailable, "{outcome:?}");
        assert!(server.tally().runs(outcome.index) <= outcome.sent.into(), "{outcome:?}");
    }
    assert!(failed[0].sent && failed[0].message().contains("lost the connection"), "{:?}", failed[0]);
    assert_unreached(&outcomes[4999], "");
}

#[tokio::test]
async fn a_server_that_never_answers_gives_deadline_exceeded() {
    let server = Echo::healthy();
    let calls = |count| (0..count).map(|id| Order::slow(id, FOR_EVER).to(server.address()));
    let client = Client::new().with(|options| options.timeout(Duration::from_millis(200)));
    assert!(client.gather(calls(10)).await.iter().all(|outcome| outcome.code() == Code::DeadlineExceeded));

    // One deadline for the batch, so that later waves do not each start a new clock.
    let client = Client::new().with(|options| options.timeout(None).deadline(Duration::from_millis(300)));
    let outcomes = client.gather(calls(2000)).await;
    assert!(outcomes.iter().all(|outcome| outcome.code() == Code::DeadlineExceeded));
    assert!(outcomes.iter().filter(|outcome| outcome.sent).count() <= 256);
}

#[tokio::test]
async fn the_timeout_covers_a_connect_that_hangs() {
    let silent = Proxy::silent();
    let client = unbounded().with(|options| options.timeout(Duration::from_millis(300)));
    for outcome in client.gather(numbered(10_000, &silent.address)).await {
        assert_eq!((outcome.code(), outcome.sent), (Code::DeadlineExceeded, false));
    }
    assert!(silent.connections() <= 1);
}

#[tokio::test]
async fn one_stuck_address_in_ten_does_not_hold_up_the_others() {
    let server = Echo::start_on(["127.0.0.1:0"; 10], Behaviour::default());
    let call = |id| Order::slow(id, if id % 10 == 0 { FOR_EVER } else { 0 }).to(&server.addresses[id as usize % 10]);
    let client = Client::new().with(|options| options.unordered(true).timeout(None));
    let others = client.scatter((0..4000).map(call)).take(3600).collect::<Vec<_>>();
    assert_each_ran_once(&tokio::time::timeout(30 * AMPLE, others).await.unwrap(), 3600, &server);
}

#[tokio::test]
async fn a_reply_over_the_limit_fails_alone() {
    const LIMIT: u32 = 4 << 20;
    let server = Echo::healthy();
    let size = |id| [LIMIT, LIMIT + 1].get(id as usize % 50).copied().unwrap_or(10);
    let calls = (0..200).map(|id| Order { reply_size: size(id), ..Order::new(id) }.to(server.address()));
    for outcome in Client::new().with(|options| options.max_reply_size(LIMIT as usize)).gather(calls).await {
        let expected = Some(size(outcome.index as u32) as usize).filter(|&size| size <= LIMIT as usize);
        assert_eq!(
            outcome.result.map(|reply| reply.len()).map_err(|status| status.code()),
            expected.ok_or(Code::ResourceExhausted)
        );
    }
    assert_eq!(server.tally().connections, 1);
}

#[tokio::test]
async fn requests_larger_than_every_window_and_buffer_come_back_whole() {
    let server = Echo::healthy();
    let order = Order { payload: (0..20_000_000u32).map(|at| (at % 251) as u8).collect(), ..Order::default() };
    for outcome in Client::new().gather([order.to(server.address()), order.to(server.address())]).await {
        assert!(outcome.decode::<Order>().unwrap() == order);
    }
}

#[tokio::test]
async fn under_every_fault_at_once_each_call_has_one_true_outcome() {
    let soaked = soak(12_000).await;
    for server in ["cutting", "restarting"] {
        assert!(soaked.contains_key(&(server, "UNAVAILABLE", true)), "{soaked:#?}");
    }
    for &(server, status, _) in soaked.keys() {
        let may_break = matches!(server, "cutting" | "restarting");
        assert!(matches!(status, "OK" | "DEADLINE_EXCEEDED") || (may_break && status == "UNAVAILABLE"), "{soaked:#?}");
    }
}
