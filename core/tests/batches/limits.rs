//! Order, concurrency, fairness, time limits and memory.

use crate::*;
use allcall_core::sim::{Script, Sim};
use allcall_core::transport::Progress;
use allcall_core::{Batch, Bytes};
use futures_util::{StreamExt, stream};
use std::cell::Cell;
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

#[test]
fn outcomes_come_in_input_order_or_as_they_finish() {
    for (unordered, expected) in [(false, [0, 1, 2]), (true, [2, 1, 0])] {
        let sim = Sim::new();
        let dispatcher =
            sim.dispatcher(|a| Script::reply("").after(30 - 10 * number(a))).with(|o| o.unordered(unordered));
        let indices: Vec<u64> = sim.run(dispatcher.scatter(calls("a", 3)).map(|outcome| outcome.index).collect());
        assert_eq!(indices, expected);
    }
}

#[test]
fn the_strict_form_gives_the_first_failure_in_time_and_lets_the_rest_finish() {
    let sim = Sim::new();
    let scripts = [
        Script::status(Code::NotFound).after(20),
        Script::status(Code::Aborted).after(10),
        Script::reply("").after(90),
    ];
    let dispatcher = sim.dispatcher(move |a| scripts[number(a) as usize].clone());
    assert_eq!(sim.run(dispatcher.responses(calls("a", 3))).unwrap_err().code(), Code::Aborted);
    assert_eq!((sim.now_ms(), sim.attempts().iter().any(|a| a.aborted)), (90, false));
}

#[test]
fn both_concurrency_limits_hold_and_are_used() {
    let sim = Sim::new();
    let dispatcher = sim.dispatcher(|_| Script::reply("").after(10)).with(|o| o.concurrency(5).per_address(2));
    sim.run(dispatcher.gather(Batch::cross(["a", "b", "c"], METHOD, vec![""; 20]).unwrap()));
    let attempts = sim.attempts();
    assert_eq!(attempts.iter().map(|a| a.running).max(), Some(5));
    assert_eq!(attempts.iter().map(|a| a.running_at_address).max(), Some(2));
    assert_eq!(sim.now_ms(), 120);
}

#[test]
fn one_at_a_time_follows_the_input() {
    let sim = Sim::new();
    let batch = ["b", "b", "a", "c", "a", "b"].into_iter().zip(0..).map(|(address, number)| call(address, number));
    sim.run(sim.dispatcher(|_| Script::reply("").after(1)).with(|o| o.concurrency(1)).gather(batch));
    assert!(sim.attempts().iter().map(|a| number(&a.attempt)).eq(0..6));
}

#[test]
fn a_slow_address_keeps_to_its_share_and_then_borrows_the_rest() {
    let finish = |slow_delay| {
        let sim = Sim::new();
        let dispatcher =
            sim.dispatcher(move |a| Script::reply("").after(if a.address.as_str() == "s0" { slow_delay } else { 5 }));
        // Sorted input, with the slow address first, is the worst case.
        let batch = (0..10).flat_map(|server| calls(format!("s{server}"), 400));
        let outcomes = dispatcher.with(|o| o.unordered(true)).scatter(batch);
        let others = outcomes.filter(|outcome| std::future::ready(outcome.index >= 400)).map(|_| sim.now_ms());
        (sim.run(others.collect::<Vec<_>>()).pop().unwrap(), sim.now_ms())
    };
    let ((usual, _), (others, all)) = (finish(5), finish(500));
    assert!(others * 100 <= usual * 125, "{others} ms against {usual} ms");
    assert!(all <= 1100, "{all} ms");
}

#[test]
fn a_calls_clock_starts_when_it_leaves_the_queue() {
    let sim = Sim::new();
    let dispatcher = sim.dispatcher(|a| if number(a) == 0 { Script::hang() } else { Script::reply("").after(900) });
    let outcomes = sim.run(dispatcher.with(|o| o.concurrency(1).timeout(ms(1000))).gather(calls("a", 3)));
    assert_eq!(codes(&outcomes), [Code::DeadlineExceeded, Code::Ok, Code::Ok]);
    assert_eq!((outcomes[0].message(), outcomes[0].sent), ("timed out after 1000 ms", true));
    assert!(sim.attempts().iter().all(|a| a.attempt.timeout == Some(ms(1000))));
}

#[test]
fn the_clock_covers_connecting_but_not_the_transports_queue() {
    let sim = Sim::new();
    let scripts =
        [Script::reply("").connecting(500), Script::reply("").queued(500).after(90), Script::hang().queued(500)];
    let dispatcher = sim.dispatcher(move |a| scripts[number(a) as usize].clone()).with(|o| o.timeout(ms(100)));
    let outcomes = sim.run(dispatcher.gather(calls("a", 3)));
    assert_eq!((outcomes[0].message(), outcomes[0].sent), ("timed out after 100 ms while connecting", false));
    assert_eq!((outcomes[1].code(), outcomes[1].elapsed), (Code::Ok, ms(90)));
    assert_eq!((outcomes[2].code(), sim.now_ms()), (Code::DeadlineExceeded, 600));
}

#[test]
fn timeouts_default_to_30_seconds_and_a_call_can_have_its_own() {
    let sim = Sim::new();
    let batch =
        [call("a", 0), call("a", 1).timeout(ms(5)), call("a", 2).timeout(None), call("a", 3).timeout(Duration::MAX)];
    let outcomes = sim.run(sim.dispatcher(|_| Script::reply("").after(60_000)).gather(batch));
    let elapsed: Vec<_> = outcomes.iter().map(|outcome| outcome.elapsed).collect();
    assert_eq!(elapsed, [ms(30_000), ms(5), ms(60_000), ms(60_000)]);
    assert_eq!(sim.attempts()[2].attempt.timeout, None);
}

#[test]
fn a_cancellation_that_comes_with_the_expiry_is_a_timeout() {
    let sim = Sim::new();
    let dispatcher =
        sim.dispatcher(|a| Script::status(Code::Cancelled).after(99 + number(a))).with(|o| o.timeout(ms(100)));
    assert_eq!(codes(&sim.run(dispatcher.gather(calls("a", 2)))), [Code::Cancelled, Code::DeadlineExceeded]);
}

#[test]
fn wait_for_ready_waits_for_a_late_server_without_holding_a_seat() {
    let sim = Sim::new();
    let world = sim.clone();
    let dispatcher = sim.dispatcher(move |a| match a.address.as_str() {
        "late" if world.now_ms() >= 2000 => Script::reply(""),
        "up" => Script::reply("").after(1),
        _ => Script::broken(Progress::NotConnected),
    });
    let batch = [call("late", 0), call("dead", 1), call("up", 2), call("dead", 3).wait_for_ready(false)];
    let outcomes = sim.run(dispatcher.with(|o| o.concurrency(1).wait_for_ready(true).timeout(ms(9000))).gather(batch));
    assert_eq!(codes(&outcomes), [Code::Ok, Code::DeadlineExceeded, Code::Ok, Code::Unavailable]);
    assert_eq!((outcomes[0].attempts, outcomes[1].sent, outcomes[3].elapsed), (1, false, ms(0)));
    assert!(outcomes[1].message().ends_with("the last attempt ended with UNAVAILABLE: scripted"));
    assert!(sim.attempts().len() < 15, "tries back off");
}

#[test]
fn an_endless_input_is_read_no_further_than_the_window() {
    let (sim, read) = (Sim::new(), Cell::new(0));
    let dispatcher = sim.dispatcher(|a| Script::reply("").after(if number(a) == 0 { 1000 } else { 1 }));
    let endless = (0..).inspect(|_| read.set(read.get() + 1)).map(|number| call("a", number));
    let mut outcomes = dispatcher.with(|o| o.window(50)).scatter(endless);
    for consumed in 1..500 {
        sim.run(outcomes.next()).unwrap();
        assert!((50..=consumed + 50).contains(&read.get()));
    }
}

#[test]
fn a_consumer_that_pauses_does_not_time_calls_out() {
    let sim = Sim::new();
    let dispatcher = sim.dispatcher(|_| Script::reply("").connecting(40).after(40));
    let outcomes = dispatcher.with(|o| o.concurrency(4).window(8).timeout(ms(100))).scatter(calls("a", 30));
    let slowly = outcomes.then(async |outcome| {
        sim.sleep(5000).await;
        outcome.code()
    });
    assert_eq!(sim.run(slowly.collect::<Vec<_>>()), [Code::Ok; 30]);
}

#[test]
fn a_slow_input_does_not_hold_back_outcomes() {
    let sim = Sim::new();
    let input = stream::iter(calls("a", 2)).chain(stream::pending());
    let mut outcomes = sim.dispatcher(|_| Script::reply("").after(7)).scatter_from(input);
    assert_eq!(sim.run(outcomes.by_ref().take(2).count()), 2);
    assert_eq!(sim.now_ms(), 7);
}

#[test]
fn replies_that_nobody_consumes_stop_new_calls() {
    let sim = Sim::new();
    let dispatcher = sim.dispatcher(|a| Script::reply(vec![0; 1000]).after(if number(a) == 0 { 500 } else { 1 }));
    let mut outcomes = dispatcher.with(|o| o.concurrency(4).buffer_size(10_000)).scatter(calls("a", 200));
    sim.run(outcomes.next());
    assert!(sim.attempts().len() <= 12, "{} replies were held", sim.attempts().len());
    assert_eq!(sim.run(outcomes.filter(|outcome| std::future::ready(outcome.is_ok())).count()), 199);
}

#[test]
fn requests_count_against_the_budget_but_one_always_goes_through() {
    let sim = Sim::new();
    let dispatcher = sim.dispatcher(|a| Script::reply(a.request.clone()).after(1)).with(|o| o.buffer_size(100));
    let batch = Batch::new("a", METHOD, vec![Bytes::from(vec![0; 5000]); 9]).unwrap();
    assert_eq!(codes(&sim.run(dispatcher.gather(batch))), [Code::Ok; 9]);
    assert!(sim.attempts().iter().all(|a| a.running == 1));
}

#[test]
fn many_distinct_addresses_pass_through() {
    let sim = Sim::new();
    let dispatcher = sim.dispatcher(|a| Script::reply(a.address.to_string())).with(|o| o.window(100));
    let outcomes = sim.run(dispatcher.gather((0..10_000).map(|number| call(format!("s{}", number % 9000), number))));
    assert!(outcomes.iter().all(|outcome| outcome.response().unwrap() == &format!("s{}", outcome.index % 9000)));
}

#[test]
fn without_a_spawner_the_consumer_drives_the_batch() {
    let sim = Sim::new();
    let registry = sim.dispatcher(|_| Script::reply("").after(10)).registry().clone();
    let dispatcher = allcall_core::Dispatcher::new(registry, "grpc", sim.clock()).unwrap();
    let outcomes = sim.run(dispatcher.with(|o| o.concurrency(10).window(20)).gather(calls("a", 100)));
    assert_eq!((codes(&outcomes), sim.now_ms()), (vec![Code::Ok; 100], 100));
}
