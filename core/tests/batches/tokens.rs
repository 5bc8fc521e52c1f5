//! A bearer token that is fetched again when a server refuses it.

use crate::{call, calls, codes, ms, number};
use allcall_core::sim::{Script, Sim};
use allcall_core::transport::{Attempt, Failure, Progress};
use allcall_core::{Code, Dispatcher, Event, Metadata, Status};
use futures_util::StreamExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

/// A dispatcher whose tokens are `t1`, `t2` and so on, each taking 100 ms, and the count of them.
fn with_tokens(sim: &Sim, dispatcher: Dispatcher) -> (Dispatcher, impl Fn() -> usize + use<>) {
    let (clock, count) = (sim.clock(), Arc::new(AtomicUsize::new(0)));
    let counted = count.clone();
    let source = move || {
        let (slept, number) = (clock.sleep_until(clock.now() + ms(100)), counted.fetch_add(1, Ordering::Relaxed) + 1);
        async move {
            slept.await;
            Ok(format!("t{number}\n"))
        }
    };
    (dispatcher.with(|options| options.token_with(source)), move || count.load(Ordering::Relaxed))
}

fn has(attempt: &Attempt, token: &str) -> bool {
    attempt.metadata.get("authorization") == Some(&format!("Bearer {token}"))
}

/// Refusals come at many different times, some after the next token has been refused too.
fn refusal(attempt: &Attempt) -> Script {
    Script::status(Code::Unauthenticated).after(number(attempt) % 10 * 50)
}

#[test]
fn calls_that_meet_a_refusal_share_one_new_token_and_are_sent_once_more() {
    let sim = Sim::new();
    let (client, fetched) =
        with_tokens(&sim, sim.dispatcher(|a| if has(a, "t2") { Script::reply("") } else { refusal(a) }));
    let outcomes = sim.run(client.gather(calls("a", 100)));
    assert!(outcomes.iter().all(|outcome| outcome.is_ok() && outcome.attempts == 2));
    assert_eq!((fetched(), sim.attempts().len()), (2, 200));

    assert_eq!(sim.run(client.call(call("b", 0))).attempts, 1);
    assert_eq!(fetched(), 2);
}

#[test]
fn a_second_refusal_ends_the_call_and_fetches_nothing() {
    let sim = Sim::new();
    let (client, fetched) = with_tokens(&sim, sim.dispatcher(refusal));
    assert_eq!(codes(&sim.run(client.gather(calls("a", 100)))), [Code::Unauthenticated; 100]);
    assert_eq!((fetched(), sim.attempts().len()), (2, 200));
}

#[test]
fn the_resend_uses_up_no_retry_and_follows_the_servers_headers() {
    let sim = Sim::new();
    let dispatcher = sim.dispatcher(|a| match a.previous_attempts {
        0 => Script::fail(Failure::new(Status::new(Code::Unauthenticated, ""), Progress::Committed)),
        1 => Script::status(Code::Unavailable),
        _ => Script::reply(""),
    });
    let (client, _) = with_tokens(&sim, dispatcher.with(|options| options.retries(1)));
    let outcome = sim.run(client.call(call("a", 0)));
    assert_eq!((outcome.code(), outcome.attempts), (Code::Ok, 3));
}

#[test]
fn other_failures_and_a_calls_own_header_leave_the_token_alone() {
    let sim = Sim::new();
    let dispatcher =
        sim.dispatcher(|a| if has(a, "own") { refusal(a) } else { Script::status(Code::PermissionDenied) });
    let (client, fetched) = with_tokens(&sim, dispatcher.with(|options| options.concurrency(1)));
    let mut own = Metadata::new();
    own.append("authorization", "Bearer own").unwrap();
    let outcomes = sim.run(client.gather([call("a", 0).metadata(own), call("a", 1), call("a", 2)]));
    assert_eq!(codes(&outcomes), [Code::Unauthenticated, Code::PermissionDenied, Code::PermissionDenied]);
    assert_eq!((fetched(), sim.attempts().len()), (1, 3));
}

#[test]
fn a_stream_starts_over_only_before_its_first_message() {
    for (delivered, attempts) in [(vec![], 2), (vec!["old"], 1)] {
        let sim = Sim::new();
        let script =
            move |a: &Attempt| if has(a, "t1") { refusal(a).messages(delivered.clone()) } else { Script::reply("") };
        let (client, fetched) = with_tokens(&sim, sim.dispatcher(script));
        let events: Vec<Event> = sim.run(client.streams([call("a", 0)]).collect());
        let Some(Event::Outcome(outcome)) = events.last() else { panic!("a stream ends with its outcome") };
        assert_eq!((outcome.attempts, outcome.is_ok()), (attempts, attempts == 2));
        // Either way, the next call has the new token.
        assert_eq!((sim.run(client.call(call("a", 1))).attempts, fetched()), (1, 2));
    }
}

#[test]
fn a_source_that_fails_leaves_its_calls_unsent_and_is_asked_again() {
    let (sim, asked) = (Sim::new(), AtomicUsize::new(0));
    let source = move || {
        std::future::ready(match asked.fetch_add(1, Ordering::Relaxed) {
            0 => Err(Status::new(Code::Unavailable, "no token")),
            1 => Ok("two\nlines".to_owned()),
            _ => Ok("bearer good".to_owned()),
        })
    };
    let dispatcher = sim.dispatcher(|a| if has(a, "good") { Script::reply("") } else { refusal(a) });
    let outcomes = sim.run(dispatcher.with(|options| options.token_with(source).concurrency(1)).gather(calls("a", 3)));
    let rows: Vec<_> = outcomes.iter().map(|outcome| (outcome.code(), outcome.sent)).collect();
    assert_eq!(rows, [(Code::Unavailable, false), (Code::Unauthenticated, false), (Code::Ok, true)]);
}
