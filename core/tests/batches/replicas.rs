//! Spreading and hedging.

use crate::*;
use allcall_core::sim::{Record, Script, Sim};
use allcall_core::transport::Progress;
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

fn count(attempts: &[Record], address: &str) -> usize {
    attempts.iter().filter(|a| a.attempt.address.as_str() == address).count()
}

fn abc() -> Address {
    Address::spread(["a", "b", "c"])
}

#[test]
fn each_call_goes_to_one_replica_and_the_least_busy_get_the_most() {
    let sim = Sim::new();
    let dispatcher = sim
        .dispatcher(|a| Script::reply(a.address.to_string()).after(if a.address.as_str() == "a" { 100 } else { 10 }));
    let outcomes = sim.run(dispatcher.with(|o| o.concurrency(6)).gather(calls(abc(), 420)));
    assert!(outcomes.iter().all(|outcome| outcome.response().unwrap() == outcome.address.as_str()));
    assert_eq!(["a", "b", "c"].map(|address| count(&sim.attempts(), address)), [20, 200, 200]);
}

#[test]
fn idle_replicas_take_turns() {
    let sim = Sim::new();
    let outcomes = sim.run(sim.dispatcher(|_| Script::reply("")).with(|o| o.concurrency(1)).gather(calls(abc(), 4)));
    assert_eq!(outcomes.iter().map(|outcome| outcome.address.as_str()).collect::<Vec<_>>(), ["a", "b", "c", "a"]);
}

#[test]
fn unsent_calls_move_and_a_dead_replica_is_left_alone_until_it_is_back() {
    let sim = Sim::new();
    let world = sim.clone();
    let dispatcher = sim.dispatcher(move |a| match a.address.as_str() {
        "a" if world.now_ms() < 2000 => Script::broken(Progress::NotConnected),
        _ => Script::reply("").after(10),
    });
    let outcomes = sim.run(dispatcher.with(|o| o.concurrency(3)).gather(calls(abc(), 1800)));
    assert!(outcomes.iter().all(|outcome| outcome.is_ok() && outcome.attempts == 1));
    let (while_dead, once_back): (Vec<_>, Vec<_>) = sim.attempts().into_iter().partition(|a| a.started < ms(2000));
    assert_eq!(count(&while_dead, "a"), 2);
    assert!(count(&once_back, "a") > 200);
}

#[test]
fn a_call_that_may_have_run_does_not_move_without_retries() {
    for (retries, failures) in [(0, 1), (1, 0)] {
        let sim = Sim::new();
        let dispatcher = sim.dispatcher(|a| match a.address.as_str() {
            "a" => Script::broken(Progress::MaybeProcessed),
            _ => Script::reply("").after(1),
        });
        let outcomes = sim.run(dispatcher.with(|o| o.concurrency(1).retries(retries)).gather(calls(abc(), 30)));
        assert_eq!(outcomes.iter().filter(|outcome| !outcome.is_ok()).count(), failures);
    }
}

#[test]
fn a_frozen_replica_is_avoided_after_a_timeout() {
    let sim = Sim::new();
    let dispatcher =
        sim.dispatcher(|a| if a.address.as_str() == "a" { Script::hang() } else { Script::reply("").after(1) });
    sim.run(dispatcher.with(|o| o.concurrency(1).timeout(ms(100))).gather(calls(abc(), 300)));
    assert_eq!(count(&sim.attempts(), "a"), 1);
}

#[test]
fn calls_fail_promptly_when_every_replica_is_dead() {
    let sim = Sim::new();
    let outcomes = sim.run(sim.dispatcher(|_| Script::broken(Progress::NotConnected)).gather(calls(abc(), 100)));
    assert!(outcomes.iter().all(|outcome| outcome.code() == Code::Unavailable && !outcome.sent));
    assert_eq!(sim.now_ms(), 0);
}

#[test]
fn a_winning_hedge_aborts_the_slow_attempt() {
    let sim = Sim::new();
    let dispatcher = sim.dispatcher(|a| Script::reply("").after(if a.previous_attempts == 0 { 900 } else { 10 }));
    let outcome = sim.run(dispatcher.with(|o| o.hedge(ms(50))).call(call("a", 0)));
    assert_eq!((outcome.elapsed, outcome.attempts), (ms(60), 2));
    assert_eq!(sim.attempts().iter().map(|a| a.aborted).collect::<Vec<_>>(), [true, false]);
}

#[test]
fn a_hedge_goes_to_another_replica_and_only_for_slow_calls() {
    let sim = Sim::new();
    let dispatcher = sim.dispatcher(|a| Script::reply("").after(if a.address.as_str() == "a" { 900 } else { 10 }));
    let outcomes = sim.run(dispatcher.with(|o| o.hedge(ms(50))).gather(calls(Address::spread(["a", "b"]), 10)));
    assert!(outcomes.iter().all(|outcome| outcome.address.as_str() == "b"));
    assert_eq!((sim.attempts().len(), sim.now_ms()), (15, 60));
}

#[test]
fn the_first_success_wins_even_after_the_other_copy_has_failed() {
    for failing in 0..2 {
        let sim = Sim::new();
        let dispatcher = sim.dispatcher(move |a| {
            if a.previous_attempts == failing {
                Script::status(Code::Internal).after(60)
            } else {
                Script::reply("").after(200)
            }
        });
        assert!(sim.run(dispatcher.with(|o| o.hedge(ms(50))).call(call("a", 0))).is_ok());
    }
}

#[test]
fn when_both_copies_fail_the_one_that_reached_a_server_is_reported() {
    let sim = Sim::new();
    let dispatcher = sim.dispatcher(|a| match a.address.as_str() {
        "a" => Script::status(Code::NotFound).after(60),
        _ => Script::broken(Progress::NotConnected).connecting(100),
    });
    let outcome = sim.run(dispatcher.with(|o| o.hedge(ms(50))).call(call(abc(), 0)));
    assert_eq!((outcome.code(), outcome.address.as_str(), outcome.sent), (Code::NotFound, "a", true));
}

#[test]
fn calls_leave_a_replica_that_never_connects_in_time_to_use_another() {
    for (timeout, moves_at) in [(300, 150), (30_000, 1000)] {
        let sim = Sim::new();
        let dispatcher = sim.dispatcher(|a| match a.address.as_str() {
            "c" => Script::reply("").after(10),
            _ => Script::broken(Progress::NotConnected).connecting(20_000),
        });
        let outcomes = sim.run(dispatcher.with(|o| o.timeout(ms(timeout))).gather(calls(abc(), 30)));
        assert!(outcomes.iter().all(|outcome| outcome.is_ok() && outcome.attempts == 1));
        assert_eq!((count(&sim.attempts(), "c"), sim.now_ms()), (30, moves_at + 10));
    }
}

#[test]
fn replicas_that_are_all_slow_to_connect_still_answer() {
    let sim = Sim::new();
    let outcomes = sim.run(sim.dispatcher(|_| Script::reply("").connecting(5000)).gather(calls(abc(), 30)));
    assert_eq!(codes(&outcomes), [Code::Ok; 30]);
    assert_eq!(sim.attempts().iter().filter(|a| a.ran).count(), 30);
}

#[test]
fn a_replica_that_only_says_unavailable_does_not_attract_the_calls() {
    let sim = Sim::new();
    let dispatcher = sim.dispatcher(|a| match a.address.as_str() {
        "a" => Script::status(Code::Unavailable).after(1),
        _ => Script::reply("").after(20),
    });
    sim.run(dispatcher.with(|o| o.concurrency(3)).gather(calls(abc(), 100)));
    assert_eq!(count(&sim.attempts(), "a"), 5);
}

#[test]
fn one_timeout_at_the_last_live_replica_does_not_send_calls_to_the_dead() {
    let sim = Sim::new();
    let dispatcher = sim.dispatcher(|a| match a.address.as_str() {
        "c" if number(a) == 1 => Script::hang(),
        "c" => Script::reply(""),
        _ => Script::broken(Progress::NotConnected),
    });
    let outcomes = sim.run(dispatcher.with(|o| o.concurrency(1).timeout(ms(100))).gather(calls(abc(), 4)));
    assert_eq!(codes(&outcomes), [Code::Ok, Code::DeadlineExceeded, Code::Ok, Code::Ok]);
}

#[test]
fn slow_calls_cannot_take_the_seats_that_their_hedges_need() {
    for (concurrency, per_address) in [(1, 99), (2, 99), (16, 99), (99, 4)] {
        let sim = Sim::new();
        let dispatcher =
            sim.dispatcher(|a| if a.previous_attempts == 0 { Script::hang() } else { Script::reply("").after(1) });
        let dispatcher = dispatcher.with(|o| o.hedge(ms(50)).concurrency(concurrency).per_address(per_address));
        assert_eq!(codes(&sim.run(dispatcher.gather(calls("a", 40)))), [Code::Ok; 40]);
    }
}

#[test]
fn among_thousands_of_dead_replicas_each_is_tried_about_once() {
    let sim = Sim::new();
    let replicas = Address::spread((0..3000).map(|number| format!("host{number}")));
    let dispatcher = sim.dispatcher(|a| {
        if a.address.as_str() == "host2999" { Script::reply("") } else { Script::broken(Progress::NotConnected) }
    });
    let outcomes = sim.run(dispatcher.gather(calls(replicas, 3000)));
    assert!(outcomes.iter().all(Outcome::is_ok));
    assert_eq!(sim.attempts().len(), 2999 + 3000);
}

#[test]
fn calls_do_not_go_round_dead_replicas_whose_backoffs_end_meanwhile() {
    let sim = Sim::new();
    let replicas = Address::spread((0..1000).map(|number| format!("host{number}")));
    let dispatcher = sim.dispatcher(|_| Script::broken(Progress::NotConnected).after(50));
    let outcomes = sim.run(dispatcher.with(|o| o.concurrency(10)).gather(calls(replicas, 100)));
    assert_eq!(codes(&outcomes), [Code::Unavailable; 100]);
    assert!(sim.attempts().len() <= 1000 + 100 * 10, "{}", sim.attempts().len());
}
