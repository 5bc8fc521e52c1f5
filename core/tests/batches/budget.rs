//! Large replies, which a transport announces and the batch lets in. Only native transports can hold one back.
#![cfg(not(target_arch = "wasm32"))]

use crate::*;
use allcall_core::sim::{Script, Sim};
use futures_util::StreamExt;

/// Ten of these fill the budget.
const SIZE: usize = 1000;
const BUDGET: usize = 10 * SIZE;

fn large() -> Script {
    Script::reply(vec![0; SIZE]).after(1).arriving(1)
}

fn let_in_before(sim: &Sim, time: u64) -> usize {
    sim.attempts().iter().filter(|attempt| attempt.let_in.is_some_and(|at| at < ms(time))).count()
}

#[test]
fn a_first_wave_waits_behind_a_slow_call() {
    let sim = Sim::new();
    let dispatcher = sim.dispatcher(|a| large().after(if number(a) == 0 { 500 } else { 1 }));
    let outcomes = sim.run(dispatcher.with(|o| o.buffer_size(BUDGET)).scatter(calls("a", 200)).collect::<Vec<_>>());
    assert_eq!((codes(&outcomes), let_in_before(&sim, 500)), (vec![Code::Ok; 200], 10));
    assert!(sim.now_ms() < 550, "{}", sim.now_ms());
}

#[test]
fn a_paused_consumer_holds_replies_back_for_half_their_time_and_loses_none() {
    for (timeout, wait) in [(Some(ms(2000)), 1000), (None, 60_000)] {
        let sim = Sim::new();
        let dispatcher = sim.dispatcher(|_| large()).with(|o| o.buffer_size(BUDGET).timeout(timeout).unordered(true));
        let mut outcomes = dispatcher.scatter(calls("a", 200));
        sim.run(outcomes.next());
        sim.run(sim.sleep(100_000));
        assert_eq!((let_in_before(&sim, wait), let_in_before(&sim, wait + 2)), (10, 200));
        assert_eq!(codes(&sim.run(outcomes.collect::<Vec<_>>())), [Code::Ok; 199]);
    }
}

#[test]
fn waiting_replies_give_their_places_to_the_call_that_the_consumer_waits_for() {
    let sim = Sim::new();
    let dispatcher = sim.dispatcher(|a| match (number(a), a.previous_attempts) {
        (0, 0) => Script::broken(allcall_core::transport::Progress::NotConnected),
        _ => large(),
    });
    // While the first call waits for its address, the others take every place.
    let dispatcher = dispatcher.with(|o| o.buffer_size(SIZE).concurrency(8).wait_for_ready(true).timeout(ms(10_000)));
    let batch = [call("late", 0)].into_iter().chain((1..40).map(|number| call("a", number)));
    sim.run(dispatcher.scatter(batch).next());
    let attempts = sim.attempts();
    let redial = attempts.iter().filter(|a| number(&a.attempt) == 0).nth(1).expect("it is tried again");
    assert!(redial.started < ms(2000), "{:?}", redial.started);
}

#[test]
fn a_reply_that_trickles_in_stops_no_other() {
    let sim = Sim::new();
    let dispatcher = sim.dispatcher(|a| Script::reply(vec![0; BUDGET]).arriving(if number(a) == 0 { 9000 } else { 1 }));
    let outcomes = dispatcher.with(|o| o.buffer_size(BUDGET).unordered(true)).scatter(calls("a", 20));
    assert_eq!(sim.run(outcomes.take(19).count()), 19);
    assert!(sim.now_ms() < 20, "{}", sim.now_ms());
}

#[test]
fn a_first_wave_that_is_stuck_at_one_address_leaves_the_budget_to_the_others() {
    let sim = Sim::new();
    let dispatcher = sim.dispatcher(|a| if a.address.as_str() == "silent" { Script::hang() } else { large() });
    let batch = (0..200).map(|number| call(["a", "silent"][number as usize % 2], number));
    let outcomes = dispatcher.with(|o| o.buffer_size(BUDGET).concurrency(40).unordered(true)).scatter(batch);
    assert_eq!(codes(&sim.run(outcomes.take(100).collect::<Vec<_>>())), [Code::Ok; 100]);
    assert!(sim.now_ms() < 100, "{}", sim.now_ms());
}
