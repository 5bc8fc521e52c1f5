//! Calls that follow pages, and streams that their checks end.

use crate::*;
use allcall_core::sim::{Script, Sim};
use allcall_core::{CallKind, Check, Event, Options, Verdict};
use futures_util::StreamExt;
use std::sync::atomic::{AtomicBool, Ordering};
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

/// A page is the request for the next one, and the last is empty.
fn paged() -> Call {
    let check = Check::new(async |page| {
        if page.response.is_empty() { Verdict::accept() } else { Verdict::accept().next_request(page.response) }
    });
    call("a", 0).kind(CallKind::Paged).check(check)
}

fn page(attempt: &Attempt, last: u64) -> Script {
    Script::reply(if number(attempt) < last { (number(attempt) + 1).to_string() } else { String::new() })
}

/// The `seq` of each page, and the outcome.
fn follow(
    sim: &Sim,
    options: Options,
    script: impl Fn(&Attempt) -> Script + Send + Sync + 'static,
) -> (Vec<u64>, Outcome) {
    let mut events: Vec<Event> = sim.run(sim.dispatcher(script).with(|_| options).streams([paged()]).collect());
    let Some(Event::Outcome(outcome)) = events.pop() else { panic!("the outcome comes last") };
    (events.iter().map(|event| if let Event::Message(page) = event { page.seq } else { panic!() }).collect(), outcome)
}

#[test]
fn each_page_has_its_own_timeout_and_retries() {
    let sim = Sim::new();
    let script = |attempt: &Attempt| {
        if attempt.previous_attempts == 0 { Script::status(Code::Unavailable) } else { page(attempt, 3).after(600) }
    };
    let (pages, outcome) = follow(&sim, Options::new().retries(1).timeout(ms(1000)), script);
    assert_eq!((pages, outcome.code(), outcome.attempts), (vec![0, 1, 2, 3], Code::Ok, 5));
    assert_eq!(outcome.elapsed, sim.now());
    assert_eq!(Vec::from_iter(sim.attempts().iter().map(|record| number(&record.attempt))), [0, 0, 1, 1, 2, 2, 3, 3]);
}

#[test]
fn a_page_that_fails_ends_the_call_and_the_earlier_ones_stay() {
    let script = |attempt: &Attempt| if number(attempt) == 2 { Script::hang() } else { page(attempt, 9).after(70) };
    let (pages, outcome) = follow(&Sim::new(), Options::new().timeout(ms(100)), script);
    assert_eq!((pages, outcome.message(), outcome.sent), (vec![0, 1], "timed out after 100 ms", true));
}

#[test]
fn a_request_that_repeats_is_an_error_however_long_the_circle() {
    let script = |attempt: &Attempt| Script::reply((number(attempt) % 50 + 1).to_string());
    let (pages, outcome) = follow(&Sim::new(), Options::new(), script);
    assert_eq!((pages.len(), outcome.code()), (51, Code::Internal));
    assert!(outcome.message().contains("token repeats"), "{outcome:?}");
}

#[test]
fn a_hedge_gives_a_page_once() {
    let is_first = AtomicBool::new(true);
    let script =
        move |attempt: &Attempt| page(attempt, 2).after(if is_first.swap(false, Ordering::Relaxed) { 500 } else { 5 });
    let (pages, outcome) = follow(&Sim::new(), Options::new().hedge(ms(20)), script);
    assert_eq!((pages, outcome.code(), outcome.attempts), (vec![0, 1, 2], Code::Ok, 2));
}

#[test]
fn pages_are_not_fetched_while_nobody_takes_them() {
    let sim = Sim::new();
    let dispatcher = sim.dispatcher(|attempt| page(attempt, 100)).with(|options| options.window(4).timeout(ms(50)));
    let mut events = dispatcher.streams([paged()]);
    sim.run(events.next());
    sim.run(sim.sleep(60_000));
    assert!(sim.attempts().len() <= 5, "{}", sim.attempts().len());
    let rest: Vec<Event> = sim.run(events.collect());
    assert!(rest.len() == 101 && matches!(&rest[100], Event::Outcome(outcome) if outcome.is_ok()));
}

#[test]
fn a_check_can_end_an_endless_stream_well() {
    let sim = Sim::new();
    let check =
        Check::new(async |message| if message.seq == Some(1) { Verdict::accept().last() } else { Verdict::accept() });
    let dispatcher = sim.dispatcher(|_| Script::status(Code::Aborted).messages(["a", "b", "c"]));
    let events: Vec<Event> = sim.run(dispatcher.streams([call("a", 0).check(check)]).collect());
    assert!(matches!(&events[..], [Event::Message(_), Event::Message(_), Event::Outcome(outcome)] if outcome.is_ok()));
}
