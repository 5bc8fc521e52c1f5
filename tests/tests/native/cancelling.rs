//! Cancelled calls end on the server too, and cost no other call anything.

use crate::checks::*;
use allcall::{Cancel, Client, Code};
use allcall_tests::echo::{Behaviour, Echo, Mishap, Order};
use std::time::Duration;

/// Runs `disturb` while an unrelated call is open on the same connection, and checks that both last.
///
/// Up to `held_back` cancelled calls may stay open until the bystander has ended, and the connection with it.
async fn beside_a_bystander(server: &Echo, held_back: usize, disturb: impl AsyncFnOnce(Client)) {
    let client = Client::builder().connections(1).build().unwrap();
    let bystander = client.call(Order::slow(0, FOR_EVER).to(server.address()).timeout(None));
    let disturbing = async {
        server.until(|tally| tally.running == 1).await;
        disturb(client.clone()).await;
        assert_ok(&call(&client, server.address()).await);
        server.until(|tally| (1..=1 + held_back).contains(&tally.running)).await;
    };
    tokio::select! {
        outcome = bystander => panic!("the bystander ended: {outcome:?}"),
        () = disturbing => {}
    }
    server.until(|tally| tally.running == 0).await;
    assert_eq!(server.tally().guard_trips, 0);
}

#[tokio::test]
async fn cancelling_calls_that_were_only_just_sent_spares_the_connection() {
    let server = Echo::healthy();
    beside_a_bystander(&server, 0, async |client| {
        for turns in 1..=6 {
            let batch = client.gather((1..=256).map(|id| Order::slow(id, FOR_EVER).to(server.address())));
            let moment = async {
                for _ in 0..turns {
                    tokio::task::yield_now().await;
                }
            };
            tokio::select! { biased; _ = batch => unreachable!("no call is answered"), () = moment => {} }
        }
    })
    .await;
    assert!(server.tally().cancelled > 256, "{:?}", server.tally().cancelled);
}

#[tokio::test]
async fn a_quorum_cancels_hundreds_and_spares_the_connection() {
    let server = Echo::healthy();
    beside_a_bystander(&server, 0, async |client| {
        let client = client.with(|options| options.concurrency(600).quorum(2));
        for _ in 0..3 {
            let calls = (1..=600).map(|id| Order::slow(id, if id <= 2 { 0 } else { FOR_EVER }).to(server.address()));
            let outcomes = client.gather(calls).await;
            assert_eq!(outcomes.iter().filter(|outcome| outcome.code() == Code::Cancelled).count(), 598);
        }
    })
    .await;
}

#[tokio::test]
async fn cancelling_thousands_of_running_calls_marks_which_were_sent() {
    let server = Echo::healthy();
    beside_a_bystander(&server, 4095 - 900, async |client| {
        let cancel = Cancel::new();
        let client = client.with(|options| options.concurrency(10_000).cancel(cancel.clone()));
        let batch = client.gather((1..=10_000).map(|id| Order::slow(id, FOR_EVER).to(server.address())));
        let (outcomes, ()) = tokio::join!(batch, async {
            // The client's own limit on a connection's streams, since this server has none.
            server.until(|tally| tally.running == 4096).await;
            cancel.cancel();
        });
        for outcome in outcomes {
            assert_eq!((outcome.code(), outcome.sent), (Code::Cancelled, server.tally().runs(outcome.index + 1) == 1));
        }
    })
    .await;
    assert_eq!(server.tally().most_running, 4096);
}

#[tokio::test]
async fn calls_that_time_out_in_waves_spare_the_connection() {
    let server = Echo::start(Behaviour { max_streams: Some(100), ..Behaviour::default() });
    beside_a_bystander(&server, 0, async |client| {
        let client = client.with(|options| options.concurrency(1000).timeout(Duration::from_millis(2)));
        let outcomes = client.gather((1..=300).map(|id| Order::slow(id, FOR_EVER).to(server.address()))).await;
        assert!(outcomes.iter().all(|outcome| outcome.code() == Code::DeadlineExceeded));
    })
    .await;
}

#[tokio::test]
async fn a_stopped_run_tells_finished_cancelled_and_unsent_calls_apart() {
    let (server, cancel) = (Echo::healthy(), Cancel::new());
    let client = Client::new().with(|options| options.concurrency(4).cancel(cancel.clone()));
    let batch =
        client.gather((0..20).map(|id| Order::slow(id, if id < 8 { 0 } else { FOR_EVER }).to(server.address())));
    let (outcomes, ()) = tokio::join!(batch, async {
        server.until(|tally| tally.started == 12).await;
        cancel.cancel();
    });
    outcomes[..8].iter().for_each(assert_ok);
    for outcome in &outcomes[8..] {
        assert_eq!((outcome.code(), outcome.sent), (Code::Cancelled, outcome.index < 12));
        assert!(outcome.message().contains("locally"));
    }
    server.until(|tally| tally.cancelled == 4).await;
}

#[tokio::test]
async fn calls_that_time_out_while_the_server_stalls_spare_the_connection() {
    let server =
        Echo::start(Behaviour { mishap: Some((200, Mishap::Stall(Duration::from_secs(1)))), ..Behaviour::default() });
    beside_a_bystander(&server, 0, async |client| {
        let client = client.with(|options| options.timeout(Duration::from_millis(100)));
        client.gather((1..=256).map(|id| Order::slow(id, FOR_EVER).to(server.address()))).await;
    })
    .await;
}

#[tokio::test]
async fn a_connection_that_has_gone_silent_is_replaced() {
    let silence = Mishap::Stall(Duration::from_millis(FOR_EVER.into()));
    let server = Echo::start(Behaviour { max_streams: Some(30), mishap: Some((2, silence)), ..Behaviour::default() });
    let client = Client::builder().connections(1).build().unwrap();
    let impatient = client.with(|options| options.timeout(Duration::from_millis(500)));
    assert_ok(&call(&client, server.address()).await);
    // More are cancelled than can be reset unseen, so these hold every permit of the connection.
    impatient.gather(numbered(46, server.address())).await;
    assert_ok(&call(&client, server.address()).await);
    assert_eq!(server.tally().connections, 2);
}

#[tokio::test]
async fn a_connection_is_replaced_after_many_cancellations_and_not_after_a_few() {
    for protocol in ["grpc", "grpc-tonic"] {
        let (server, client) = (Echo::healthy(), Client::builder().protocol(protocol).build().unwrap());
        for (round, connections) in [(1, 1), (2, 2)] {
            tokio::select! {
                _ = client.gather((0..100).map(|id| Order::slow(id, FOR_EVER).to(server.address()))) => unreachable!(),
                () = server.until(|tally| tally.running == 100) => {}
            }
            server.until(|tally| tally.cancelled == 100 * round).await;
            assert_ok(&call(&client, server.address()).await);
            server.until(|tally| (tally.connections, tally.disconnections) == (connections, connections - 1)).await;
        }
    }
}
