//! What automatic concurrency does with calls and servers that no pace can help, and with the other policies.

use super::servers::{self, Limit, Server};
use crate::*;
use allcall_core::sim::{Script, Sim};
use allcall_core::transport::{Failure, Progress};
use allcall_core::{CallKind, Dispatcher, Event, Options, Status};
use futures_util::StreamExt;
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

fn auto(dispatcher: Dispatcher) -> Dispatcher {
    dispatcher.with(|o| o.auto_concurrency(true))
}

fn refusal() -> Script {
    Script::status(Code::ResourceExhausted).after(1)
}

fn says(code: Code, message: &str) -> Script {
    let mut failure = Failure::new(Status::new(code, message), Progress::MaybeProcessed);
    failure.from_server = true;
    Script::fail(failure).after(1)
}

/// The outcome of a call whose first attempt ends as `first` says, and whose second succeeds.
fn after(first: Script, options: impl FnOnce(Options) -> Options) -> Outcome {
    let sim = Sim::new();
    let dispatcher = sim.dispatcher(move |a| if a.previous_attempts == 0 { first.clone() } else { Script::reply("") });
    sim.run(dispatcher.with(options).call(call("a", 0)))
}

#[test]
fn only_refusals_are_sent_again_and_only_they_suggest_auto() {
    let ours = Failure::new(Status::new(Code::ResourceExhausted, "the reply is too large"), Progress::Committed);
    for (script, is_refusal) in [
        (says(Code::ResourceExhausted, "Concurrent RPC limit exceeded!"), true),
        (says(Code::ResourceExhausted, "the pool's size is exceeded"), true),
        (says(Code::Unavailable, "Exceeds maximum queue size"), true),
        (says(Code::Unavailable, "upstream connect error. reset reason: overflow"), true),
        (says(Code::ResourceExhausted, "SERVER: Received message larger than max (5000000 vs. 4194304)"), false),
        (says(Code::ResourceExhausted, "gRPC message exceeds maximum size 4194304: 5000000"), false),
        (Script::fail(ours), false),
        (says(Code::Unavailable, "etcdserver: request timed out"), false),
        (says(Code::Internal, "overloaded"), false),
        (Script::broken(Progress::MaybeProcessed), false),
    ] {
        let outcome = after(script.clone(), |o| o.auto_concurrency(true));
        assert_eq!((outcome.is_ok(), outcome.attempts), (is_refusal, 1 + u32::from(is_refusal)), "{script:?}");
        assert!(!outcome.suggests_auto_concurrency());
        assert_eq!(after(script.clone(), |o| o).suggests_auto_concurrency(), is_refusal, "{script:?}");
    }
}

#[test]
fn a_pushback_is_obeyed_while_the_timeout_stands_still() {
    let told =
        |wait| after(refusal().trailer("grpc-retry-pushback-ms", wait), |o| o.auto_concurrency(true).timeout(ms(100)));
    let patient = told("3000");
    assert_eq!((patient.code(), patient.time, patient.elapsed), (Code::Ok, ms(3001), ms(1)));
    for wait in ["-1", "3600000"] {
        assert_eq!((told(wait).code(), told(wait).attempts), (Code::ResourceExhausted, 1));
    }
}

#[test]
fn refusals_do_not_spend_retries() {
    let sim = Sim::new();
    let dispatcher =
        sim.dispatcher(|a| if a.previous_attempts < 3 { refusal() } else { Script::status(Code::Unavailable) });
    let outcome = sim.run(auto(dispatcher).with(|o| o.retries(2)).call(call("a", 0)));
    assert_eq!((outcome.code(), outcome.attempts), (Code::Unavailable, 3 + 1 + 2));
}

#[test]
fn calls_that_are_always_refused_end_and_the_others_go_on() {
    for (one_in, most_seconds) in [(1000, 10), (10, 60)] {
        let sim = Sim::new();
        let is_bad = move |number| number % one_in == 5;
        let dispatcher =
            sim.dispatcher(move |a| if is_bad(number(a)) { refusal() } else { Script::reply("").after(20) });
        for outcome in sim.run(auto(dispatcher).gather(calls("a", 1000))) {
            assert_eq!(outcome.is_ok(), !is_bad(outcome.index));
            assert!(outcome.attempts <= 40, "{}", outcome.attempts);
        }
        assert!(sim.now_ms() < most_seconds * 1000, "one in {one_in}: {} ms", sim.now_ms());
    }
}

#[test]
fn a_server_that_refuses_everything_is_given_up() {
    for address in [Address::from("a"), Address::spread(["a", "b"])] {
        let sim = Sim::new();
        let outcomes = sim.run(auto(sim.dispatcher(|_| refusal())).gather(calls(address, 1000)));
        assert_eq!(codes(&outcomes), [Code::ResourceExhausted; 1000]);
        assert!(sim.now_ms() < 15_000 && sim.attempts().len() < 2100, "{} ms, {}", sim.now_ms(), sim.attempts().len());
    }
}

#[test]
fn a_server_that_stops_taking_calls_is_waited_for_but_not_for_ever() {
    for (back_at, is_in_time) in [(20_000, true), (u64::MAX, false)] {
        let sim = Sim::new();
        let world = sim.clone();
        let is_out = move || (300..back_at).contains(&world.now_ms());
        let dispatcher = sim.dispatcher(move |_| if is_out() { refusal() } else { Script::reply("").after(50) });
        let outcomes = sim.run(auto(dispatcher).gather(calls("a", 1000)));
        assert_eq!(outcomes.iter().all(Outcome::is_ok), is_in_time);
        assert!(sim.now_ms() < 60_000, "{} ms", sim.now_ms());
    }
}

#[test]
fn a_replica_that_refuses_everything_or_is_dead_loses_no_call() {
    for bad in [refusal(), Script::broken(Progress::NotConnected)] {
        let sim = Sim::new();
        let dispatcher = sim
            .dispatcher(move |a| if a.address.as_str() == "a" { bad.clone() } else { Script::reply("").after(1000) });
        let outcomes = sim.run(auto(dispatcher).gather(calls(Address::spread(["a", "b"]), 1500)));
        assert!(outcomes.iter().all(Outcome::is_ok));
        assert!(sim.now_ms() < 20_000 && sim.attempts().len() < 1600, "{} ms, {}", sim.now_ms(), sim.attempts().len());
    }
}

#[test]
fn an_address_that_is_dead_or_silent_fails_its_calls_in_a_few_timeouts() {
    let dead = Script::broken(Progress::NotConnected);
    for (script, code, most_seconds) in [
        (dead.clone(), Code::Unavailable, 0),
        (dead.connecting(2000), Code::Unavailable, 2 * 7),
        (Script::hang(), Code::DeadlineExceeded, 30 * 7),
    ] {
        let sim = Sim::new();
        let outcomes = sim.run(auto(sim.dispatcher(move |_| script.clone())).gather(calls("a", 1000)));
        assert_eq!(codes(&outcomes), [code; 1000]);
        assert!(sim.now_ms() <= most_seconds * 1000, "{} ms", sim.now_ms());
    }
}

#[test]
fn a_server_that_freezes_does_not_get_its_calls_one_at_a_time() {
    let sim = Sim::new();
    let dispatcher = sim.dispatcher(|a| if number(a) < 100 { Script::reply("").after(10) } else { Script::hang() });
    sim.run(auto(dispatcher).with(|o| o.timeout(ms(1000))).gather(calls("a", 1000)));
    assert!(sim.now_ms() < 15_000, "{} ms", sim.now_ms());
}

#[test]
fn it_starts_low_and_keeps_to_the_other_limits() {
    let run = |options: fn(Options) -> Options| {
        let sim = Sim::new();
        sim.run(auto(sim.dispatcher(|_| Script::reply("").after(100))).with(options).gather(calls("a", 400)));
        sim.attempts()
    };
    let most_running = |options| run(options).iter().map(|attempt| attempt.running).max();
    assert_eq!(run(|o| o).iter().filter(|attempt| attempt.started < ms(100)).count(), 4);
    assert_eq!(most_running(|o| o.per_address(2)), Some(2));
    assert_eq!(most_running(|o| o.concurrency(20)), Some(20));
    let last_start = run(|o| o.rate(50.0))[399].started;
    assert!((ms(7900)..ms(8400)).contains(&last_start), "{last_start:?}");
}

#[test]
fn the_deadline_ends_calls_that_wait_for_their_turn() {
    let sim = Sim::new();
    let dispatcher =
        servers::dispatcher(&sim, 0, &[("a", Server::new(Limit::Bucket { rate: 10.0, burst: 1.0 }, 0.01))]);
    let outcomes = sim.run(auto(dispatcher).with(|o| o.deadline(ms(5000))).gather(calls("a", 200)));
    assert_eq!((outcomes.len(), sim.now_ms()), (200, 5000));
    assert!(outcomes.iter().all(|outcome| matches!(outcome.code(), Code::Ok | Code::DeadlineExceeded)));
    assert!(outcomes.iter().filter(|outcome| outcome.is_ok()).count() >= 35);
}

/// The outcomes of so many streams, in the order of their calls.
fn run_streams(sim: &Sim, dispatcher: &Dispatcher, count: u64) -> Vec<Outcome> {
    let calls = Vec::from_iter(calls("a", count).into_iter().map(|call| call.kind(CallKind::ServerStream)));
    let mut outcomes = Vec::new();
    for event in sim.run(dispatcher.streams(calls).collect::<Vec<_>>()) {
        if let Event::Outcome(outcome) = event {
            outcomes.push(outcome);
        }
    }
    outcomes.sort_by_key(|outcome| outcome.index);
    outcomes
}

#[test]
fn streams_that_never_end_all_open() {
    let sim = Sim::new();
    let dispatcher = auto(sim.dispatcher(|_| Script::hang().messages(["hello"]).after(10)));
    run_streams(&sim, &dispatcher.with(|o| o.deadline(ms(200))), 900);
    assert_eq!(sim.attempts().iter().filter(|attempt| attempt.messages_read == 1).count(), 900);
}

#[test]
fn a_stream_is_sent_again_only_before_its_first_message() {
    let sim = Sim::new();
    let world = sim.clone();
    let dispatcher = sim.dispatcher(move |a| match world.attempts().last().unwrap().running {
        7.. => refusal(),
        _ if number(a) == 0 => refusal().messages(["one"]),
        _ => Script::reply("").messages(["one", "two"]).after(20),
    });
    let outcomes = run_streams(&sim, &auto(dispatcher), 300);
    assert_eq!((outcomes[0].code(), outcomes[0].attempts), (Code::ResourceExhausted, 1));
    assert!(outcomes[1..].iter().all(Outcome::is_ok));
    // Six at a time take 3 s.
    assert!(sim.now_ms() < 3900 && sim.attempts().len() < 360, "{} ms, {}", sim.now_ms(), sim.attempts().len());
}
