//! Calls that are made again until they succeed.

use crate::*;
use allcall_core::sim::{Script, Sim};
use allcall_core::transport::Progress;
use allcall_core::{Check, Event, Status, Verdict};
use futures_util::StreamExt;
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

fn expects_up() -> Check {
    Check::new(async |reply| {
        let is_up = reply.response == "up";
        let verdict =
            if is_up { Verdict::accept() } else { Verdict::reject(Status::new(Code::FailedPrecondition, "down")) };
        verdict.with_value(reply.response, 0)
    })
}

fn starts(sim: &Sim) -> Vec<u128> {
    sim.attempts().iter().map(|attempt| attempt.started.as_millis()).collect()
}

#[test]
fn any_failure_is_polled_until_the_call_succeeds() {
    let sim = Sim::new();
    let dispatcher = sim.dispatcher(|attempt| match attempt.previous_attempts {
        0 => Script::broken(Progress::NotConnected),
        1 => Script::status(Code::NotFound).after(10),
        2 => Script::reply("down"),
        _ => Script::reply("up"),
    });
    let outcome = sim.run(dispatcher.with(|options| options.poll(ms(100))).call(call("a", 0).check(expects_up())));
    assert_eq!((outcome.code(), outcome.attempts, starts(&sim)), (Code::Ok, 4, vec![0, 100, 210, 310]));
}

#[test]
fn when_time_is_up_the_outcome_is_the_last_answer() {
    for is_cut_off in [false, true] {
        let sim = Sim::new();
        let script = move |attempt: &Attempt| match attempt.previous_attempts {
            2.. if is_cut_off => Script::hang(),
            earlier => Script::reply(format!("down {}", earlier.min(1))),
        };
        let dispatcher = sim.dispatcher(script).with(|options| options.poll(ms(100)).timeout(ms(450)));
        let outcome = sim.run(dispatcher.call(call("a", 0).check(expects_up())));
        assert_eq!((outcome.code(), outcome.message(), sim.now_ms()), (Code::FailedPrecondition, "down", 450));
        assert_eq!(outcome.value::<allcall_core::Bytes>().unwrap(), "down 1");
    }
}

#[test]
fn an_earlier_reply_is_not_shown_beside_a_later_failure() {
    let sim = Sim::new();
    let script = |attempt: &Attempt| {
        if attempt.previous_attempts == 0 { Script::reply("down") } else { Script::status(Code::Unavailable) }
    };
    let dispatcher = sim.dispatcher(script).with(|options| options.poll(ms(100)).timeout(ms(250)));
    let outcome = sim.run(dispatcher.call(call("a", 0).check(expects_up())));
    assert_eq!((outcome.code(), outcome.value::<allcall_core::Bytes>()), (Code::Unavailable, None));
}

#[test]
fn a_deadline_replaces_the_usual_timeout() {
    for (deadline, ends_at) in [(None, 30_000), (Some(ms(90_500)), 90_500)] {
        let sim = Sim::new();
        let dispatcher = sim
            .dispatcher(|_| Script::status(Code::NotFound))
            .with(|options| options.poll(ms(7000)).deadline(deadline));
        assert_eq!((sim.run(dispatcher.call(call("a", 0))).code(), sim.now_ms()), (Code::NotFound, ends_at));
    }
}

#[test]
fn a_call_holds_no_permit_while_it_waits() {
    let sim = Sim::new();
    let script = |attempt: &Attempt| {
        if attempt.previous_attempts == 0 { Script::status(Code::NotFound) } else { Script::reply("") }
    };
    let dispatcher = sim.dispatcher(script).with(|options| options.poll(ms(100)).concurrency(1));
    assert_eq!(codes(&sim.run(dispatcher.gather(calls("a", 3)))), [Code::Ok; 3]);
    assert_eq!(starts(&sim), [0, 0, 0, 100, 100, 100]);
}

#[test]
fn a_bad_call_and_a_stream_that_has_yielded_are_not_polled() {
    let sim = Sim::new();
    let dispatcher =
        sim.dispatcher(|_| Script::status(Code::Aborted).messages(["m"])).with(|options| options.poll(ms(100)));
    let calls = [call("a", 0), call("a", 1).rejected(Status::invalid_argument("bad row"))];
    let events: Vec<Event> = sim.run(dispatcher.streams(calls).collect());
    assert_eq!((events.len(), starts(&sim), sim.now_ms()), (3, vec![0], 0));
}
