//! Resends, retries, the rate, and headers that change.

use crate::*;
use allcall_core::sim::{Script, Sim};
use allcall_core::transport::{Failure, Progress};
use allcall_core::{Detail, Metadata, Status};
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

fn starts(sim: &Sim) -> Vec<u64> {
    sim.attempts().iter().map(|a| a.started.as_millis() as u64).collect()
}

#[test]
fn nothing_is_retried_unless_asked() {
    let sim = Sim::new();
    let outcome = sim.run(sim.dispatcher(|_| Script::status(Code::Unavailable)).call(call("a", 0)));
    assert_eq!((outcome.code(), outcome.attempts, outcome.sent), (Code::Unavailable, 1, true));
}

#[test]
fn retries_back_off_with_jitter_and_are_numbered() {
    let waits = |seed| {
        let sim = Sim::seeded(seed);
        let dispatcher = sim.dispatcher(|_| Script::status(Code::Unavailable)).with(|o| o.retries(9).timeout(None));
        assert_eq!(sim.run(dispatcher.call(call("a", 0))).attempts, 10);
        assert!(sim.attempts().iter().map(|a| a.attempt.previous_attempts).eq(0..10));
        starts(&sim).windows(2).map(|pair| pair[1] - pair[0]).collect::<Vec<_>>()
    };
    for (wait, nominal) in waits(1).into_iter().zip([100, 200, 400, 800, 1600, 3200, 6400, 10_000, 10_000]) {
        assert!((nominal * 8 / 10 - 1..=nominal * 12 / 10 + 1).contains(&wait), "{wait} ms for {nominal}");
    }
    assert_ne!(waits(1), waits(2));
}

#[test]
fn only_listed_codes_are_retried_and_never_after_headers() {
    let sim = Sim::new();
    let scripts = [
        Script::status(Code::Aborted),
        Script::status(Code::Unavailable),
        Script::fail(Failure::new(Status::new(Code::Aborted, ""), Progress::Committed)),
    ];
    let dispatcher = sim.dispatcher(move |a| scripts[number(a) as usize].clone());
    let outcomes = sim.run(dispatcher.with(|o| o.retries(2).retry_on([Code::Aborted])).gather(calls("a", 3)));
    assert_eq!(outcomes.iter().map(|outcome| outcome.attempts).collect::<Vec<_>>(), [3, 1, 1]);
}

#[test]
fn one_timeout_spans_all_attempts() {
    let sim = Sim::new();
    let dispatcher =
        sim.dispatcher(|_| Script::status(Code::Unavailable).after(50)).with(|o| o.retries(99).timeout(ms(600)));
    let outcome = sim.run(dispatcher.call(call("a", 0)));
    assert_eq!((outcome.code(), outcome.sent, sim.now_ms()), (Code::DeadlineExceeded, true, 600));
    assert!(sim.attempts().iter().all(|a| a.started + a.attempt.timeout.unwrap() == ms(600)));
}

#[test]
fn pushback_replaces_the_wait_or_forbids_the_retry() {
    for (value, expected) in [("1234", &[0, 1234, 2468][..]), ("0", &[0, 0, 0]), ("-1", &[0]), ("soon", &[0])] {
        let sim = Sim::new();
        let dispatcher =
            sim.dispatcher(move |_| Script::status(Code::Unavailable).trailer("grpc-retry-pushback-ms", value));
        sim.run(dispatcher.with(|o| o.retries(2)).call(call("a", 0)));
        assert_eq!(starts(&sim), expected, "{value}");
    }
}

#[test]
fn retry_info_counts_as_pushback() {
    let sim = Sim::new();
    // retry_delay { seconds: 2, nanos: 500000000 }
    let detail =
        Detail::new("type.googleapis.com/google.rpc.RetryInfo", &b"\x0a\x08\x08\x02\x10\x80\xca\xb5\xee\x01"[..]);
    let status = Status::new(Code::Unavailable, "").with_details(vec![detail]);
    let dispatcher = sim.dispatcher(move |_| Script::fail(Failure::new(status.clone(), Progress::MaybeProcessed)));
    sim.run(dispatcher.with(|o| o.retries(1)).call(call("a", 0)));
    assert_eq!(starts(&sim), [0, 2500]);
}

#[test]
fn the_throttle_spares_a_failing_server_but_not_a_flaky_one() {
    let attempts = |throttle, failing_attempts| {
        let sim = Sim::new();
        let dispatcher = sim.dispatcher(move |a| {
            if a.previous_attempts < failing_attempts { Script::status(Code::Unavailable) } else { Script::reply("") }
                .after(1)
        });
        sim.run(dispatcher.with(|o| o.retries(3).retry_throttle(throttle)).gather(calls("a", 2000)));
        sim.attempts().len()
    };
    assert_eq!((attempts(true, 9), attempts(false, 9), attempts(true, 1)), (2499, 8000, 4000));
}

#[test]
fn a_retry_waits_until_the_transport_will_dial_again() {
    let sim = Sim::new();
    let mut failure = Failure::new(Status::new(Code::Unavailable, "refused"), Progress::NotConnected);
    failure.redial_after = Some(ms(1000));
    let outcome =
        sim.run(sim.dispatcher(move |_| Script::fail(failure.clone())).with(|o| o.retries(1)).call(call("a", 0)));
    assert_eq!((starts(&sim), outcome.attempts, outcome.sent), (vec![0, 1000], 2, false));
}

#[test]
fn a_call_that_no_server_took_is_resent_for_free_as_long_as_others_get_through() {
    let sim = Sim::new();
    let world = sim.clone();
    let dispatcher = sim.dispatcher(move |a| match number(a) {
        0 if world.now_ms() < 100 => Script::broken(Progress::Unprocessed).after(2),
        _ => Script::reply("").after(1),
    });
    let outcomes = sim.run(dispatcher.with(|o| o.concurrency(2)).gather(calls("a", 200)));
    assert_eq!((outcomes[0].code(), outcomes[0].attempts, sim.attempts().len()), (Code::Ok, 1, 250));
}

#[test]
fn a_server_that_refuses_everything_is_not_asked_for_ever() {
    let sim = Sim::new();
    let dispatcher = sim.dispatcher(|_| Script::broken(Progress::Unprocessed)).with(|o| o.timeout(None));
    let outcome = sim.run(dispatcher.call(call("a", 0)));
    assert_eq!((outcome.code(), outcome.sent, sim.attempts().len()), (Code::Unavailable, false, 9));
}

#[test]
fn the_rate_paces_attempts_evenly_with_retries_and_outside_the_timeout() {
    let sim = Sim::new();
    let dispatcher = sim.dispatcher(|a| {
        if a.previous_attempts == 0 && number(a).is_multiple_of(2) {
            Script::status(Code::Unavailable)
        } else {
            Script::reply("")
        }
    });
    let outcomes = sim.run(dispatcher.with(|o| o.rate(20.0).retries(1).timeout(ms(300))).gather(calls("a", 41)));
    assert_eq!(codes(&outcomes), [Code::Ok; 41]);
    assert!(starts(&sim)[..60].iter().copied().eq((0..60).map(|turn| turn * 50)));
}

#[test]
fn a_pause_earns_no_burst() {
    let sim = Sim::new();
    let dispatcher = sim.dispatcher(|a| Script::reply("").after(if number(a) == 0 { 1000 } else { 0 }));
    sim.run(dispatcher.with(|o| o.rate(10.0).concurrency(1)).gather(calls("a", 4)));
    assert_eq!(starts(&sim), [0, 1000, 1095, 1195]);
}

fn header(name: &str, value: &str) -> Metadata {
    let mut metadata = Metadata::new();
    metadata.append(name, value).unwrap();
    metadata
}

#[test]
fn headers_are_fetched_for_each_attempt_and_a_calls_own_win() {
    let sim = Sim::new();
    let world = sim.clone();
    let dispatcher = sim.dispatcher(|a| match a.metadata.get("token") {
        Some("old") => Script::status(Code::Unauthenticated),
        _ => Script::reply(format!("{:?}", a.metadata.iter().collect::<Vec<_>>())),
    });
    let fetch = move || std::future::ready(Ok(header("token", if world.now_ms() == 0 { "old" } else { "new" })));
    let dispatcher = dispatcher
        .with(|o| o.metadata(header("team", "x")).metadata_with(fetch).retries(1).retry_on([Code::Unauthenticated]));
    let responses = sim.run(dispatcher.responses([call("a", 0), call("a", 1).metadata(header("token", "own"))]));
    assert_eq!(responses.unwrap(), [r#"[("team", "x"), ("token", "new")]"#, r#"[("team", "x"), ("token", "own")]"#]);
}

#[test]
fn a_header_source_that_fails_or_hangs_leaves_the_call_unsent() {
    let sim = Sim::new();
    let dispatcher = sim.dispatcher(|_| Script::reply(""));
    let failing = dispatcher.with(|o| o.metadata_with(async || Err(Status::new(Code::Unauthenticated, "no token"))));
    let hanging = dispatcher.with(|o| o.metadata_with(std::future::pending));
    let outcomes = [sim.run(failing.call(call("a", 0))), sim.run(hanging.call(call("a", 0)))];
    assert_eq!(codes(&outcomes), [Code::Unauthenticated, Code::DeadlineExceeded]);
    assert!(outcomes.iter().all(|outcome| !outcome.sent) && sim.attempts().is_empty());
}
