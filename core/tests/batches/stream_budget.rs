//! Streams of large messages, each of which a transport announces and the batch lets in.
#![cfg(not(target_arch = "wasm32"))]

use crate::*;
use allcall_core::sim::Sim;
use allcall_core::transport::{Failure, Piece, Replies, Reply, async_trait};
use allcall_core::{Clock, Dispatcher, Event, Metadata, Transport};
use futures_util::{StreamExt, stream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

/// Ten of these fill the budget.
const SIZE: usize = 1000;
const MESSAGES: usize = 3;

/// Each message takes a millisecond to arrive, or for ever at the address `stuck`.
struct Announcing {
    clock: Arc<dyn Clock>,
    let_in: Arc<AtomicUsize>,
}

#[async_trait]
impl Transport for Announcing {
    async fn unary(&self, _: Attempt) -> Result<Reply, Failure> {
        unreachable!("every call is a stream")
    }

    async fn server_stream(&self, attempt: Attempt) -> Result<Replies, Failure> {
        if attempt.address.as_str() == "limited" {
            attempt.report_open();
            self.let_in.fetch_add(1, SeqCst);
            return std::future::pending().await;
        }
        let shared = (attempt, self.clock.clone(), self.let_in.clone());
        let messages = stream::repeat(shared).take(MESSAGES).then(async |(attempt, clock, let_in)| {
            attempt.announce(SIZE);
            clock.yield_now().await;
            let_in.fetch_add(1, SeqCst);
            if attempt.address.as_str() == "stuck" {
                std::future::pending::<()>().await;
            }
            clock.sleep_until(clock.now() + ms(1)).await;
            Ok(Piece::Message(vec![0; SIZE].into()))
        });
        Ok(messages.chain(stream::iter([Ok(Piece::End(Metadata::new()))])).boxed())
    }
}

/// A dispatcher, and how many messages it has let in.
fn announcing(sim: &Sim) -> (Dispatcher, Arc<AtomicUsize>) {
    let let_in = Arc::new(AtomicUsize::new(0));
    let dispatcher = sim.dispatcher_over(Arc::new(Announcing { clock: sim.clock(), let_in: let_in.clone() }));
    (dispatcher.with(|o| o.buffer_size(10 * SIZE)), let_in)
}

#[test]
fn a_stalled_consumer_holds_messages_back_for_as_long_as_it_stalls() {
    let sim = Sim::new();
    let (dispatcher, let_in) = announcing(&sim);
    let mut events = dispatcher.streams(calls("a", 100));
    sim.run(async {
        events.next().await;
        sim.sleep(3_600_000).await;
    });
    assert!(let_in.load(SeqCst) <= 11, "{let_in:?}");
    assert_eq!(sim.run(events.count()), 100 * (MESSAGES + 1) - 1);
}

#[test]
fn streams_take_turns_at_the_budget() {
    let sim = Sim::new();
    let events = sim.run(announcing(&sim).0.streams(calls("a", 50)).take(50).collect::<Vec<_>>());
    assert!(events.iter().all(|event| matches!(event, Event::Message(message) if message.seq == 0)));
}

#[test]
fn messages_that_stop_halfway_only_slow_the_others() {
    let sim = Sim::new();
    let batch = calls("stuck", 10).into_iter().chain([call("a", 10)]);
    assert_eq!(sim.run(announcing(&sim).0.streams(batch).take(MESSAGES + 1).count()), MESSAGES + 1);
    assert!(sim.now_ms() < 20_000, "{}", sim.now_ms());
}

#[test]
fn silent_streams_that_are_reported_as_open_all_start_at_once() {
    let sim = Sim::new();
    let (dispatcher, started) = announcing(&sim);
    let dispatcher = dispatcher.with(|o| o.concurrency(10_000).buffer_size(1 << 20).deadline(ms(100)));
    sim.run(dispatcher.streams(calls("limited", 10_000)).count());
    assert_eq!(started.load(SeqCst), 10_000);
}
