//! Waves, failure budgets and draining.

use crate::*;
use allcall_core::sim::{Script, Sim};
use allcall_core::{Cancel, Stop, Wave};
use futures_util::{StreamExt, future::join};
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

fn fleet(size: u64) -> Vec<Call> {
    (0..size).map(|number| call(format!("host{number}"), number)).collect()
}

fn waves(text: &str) -> Vec<Wave> {
    text.split(',').map(|wave| wave.parse().unwrap()).collect()
}

/// How many attempts started at each time.
fn starts(sim: &Sim) -> Vec<(u128, usize)> {
    let attempts = sim.attempts();
    attempts.chunk_by(|a, b| a.started == b.started).map(|wave| (wave[0].started.as_millis(), wave.len())).collect()
}

#[test]
fn each_wave_waits_for_the_one_before_and_the_pause_and_the_last_size_repeats() {
    let sim = Sim::new();
    let dispatcher = sim.dispatcher(|attempt| Script::reply("").after(if number(attempt) == 2 { 50 } else { 10 }));
    let dispatcher = dispatcher.with(|options| options.waves(waves("1,10%,25%")).pause(ms(1000)));
    assert_eq!(codes(&sim.run(dispatcher.gather(fleet(22)))), [Code::Ok; 22]);
    assert_eq!(starts(&sim), [(0, 1), (1010, 2), (2060, 5), (3070, 5), (4080, 5), (5090, 4)]);
    assert_eq!(sim.now_ms(), 5100, "no pause follows the last wave");
}

#[test]
fn a_wave_may_be_larger_than_the_window_and_a_share_is_at_least_one_call() {
    let sim = Sim::new();
    let dispatcher = sim.dispatcher(|_| Script::reply("").after(10));
    let dispatcher = dispatcher.with(|options| options.waves(waves("0.1%,50%")).pause(ms(1000)).window(2));
    let outcomes: Vec<Outcome> = sim.run(dispatcher.scatter(fleet(8)).collect());
    assert_eq!(codes(&outcomes), [Code::Ok; 8]);
    assert_eq!(starts(&sim), [(0, 1), (1010, 2), (1020, 2), (2030, 2), (2040, 1)]);
}

#[test]
fn a_failing_wave_is_finished_and_no_other_starts() {
    let sim = Sim::new();
    let dispatcher = sim.dispatcher(|attempt| {
        if number(attempt) == 2 { Script::status(Code::Internal) } else { Script::reply("") }
            .after(10 * number(attempt))
    });
    let mut batch = dispatcher.with(|options| options.waves(waves("1,3")).pause(ms(1000))).scatter(fleet(7));
    let outcomes: Vec<Outcome> = sim.run(batch.by_ref().collect());
    let (ok, cancelled) = (Code::Ok, Code::Cancelled);
    assert_eq!(codes(&outcomes), [ok, ok, Code::Internal, ok, cancelled, cancelled, cancelled]);
    assert!(outcomes[4..].iter().all(|outcome| !outcome.sent) && sim.attempts().iter().all(|attempt| !attempt.aborted));
    assert_eq!((batch.stopped(), sim.now_ms()), (Some(Stop::TooManyFailures), 1030));
}

#[test]
fn the_budget_allows_exactly_so_many_failures() {
    let sim = Sim::new();
    let dispatcher = sim.dispatcher(|_| Script::status(Code::NotFound).after(5));
    let outcomes = sim.run(dispatcher.with(|options| options.max_failures(2).concurrency(1)).gather(fleet(5)));
    assert_eq!(Vec::from_iter(outcomes.iter().map(|outcome| outcome.sent)), [true, true, true, false, false]);
}

#[test]
fn a_drain_lets_running_calls_retry_and_finish_and_ends_a_pause_at_once() {
    for (drain_at, ends_by) in [(5, 200), (5000, 5000)] {
        let (sim, drain) = (Sim::new(), Cancel::new());
        let script = |attempt: &Attempt| {
            if attempt.previous_attempts == 0 { Script::status(Code::Unavailable) } else { Script::reply("") }.after(10)
        };
        let dispatcher = sim
            .dispatcher(script)
            .with(|options| options.waves(waves("2")).pause(ms(60_000)).retries(1).drain(drain.clone()));
        let give = async {
            sim.sleep(drain_at).await;
            drain.cancel();
        };
        let (outcomes, ()) = sim.run(join(dispatcher.gather(fleet(4)), give));
        assert_eq!(codes(&outcomes), [Code::Ok, Code::Ok, Code::Cancelled, Code::Cancelled]);
        assert!(sim.now_ms() <= ends_by);
    }
}

#[test]
fn a_wave_is_a_count_or_a_share() {
    assert_eq!(waves(" 3, 2.5 %,100%"), [Wave::Calls(3), Wave::Percent(2.5), Wave::Percent(100.0)]);
    for text in ["0", "0%", "101%", "-1", "1.5", "NaN%", "", "%"] {
        assert!(text.parse::<Wave>().is_err(), "{text}");
    }
}

#[test]
fn the_backlog_counts_what_waits_for_its_turn_and_names_the_cause() {
    let sim = Sim::new();
    let dispatcher = sim.dispatcher(|attempt| {
        [Script::hang(), Script::reply(""), Script::status(Code::NotFound)][number(attempt) as usize].clone()
    });
    let mut events = dispatcher.streams(fleet(3).into_iter().map(Call::unary));
    sim.run(futures_util::future::select(events.next(), sim.sleep(100)));
    let backlog = events.backlog();
    assert_eq!((backlog.succeeded, backlog.failed, backlog.awaited), (1, 1, Some("host0".into())));
}
