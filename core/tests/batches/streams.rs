//! Server streams.

use crate::*;
use allcall_core::sim::{Script, Sim};
use allcall_core::transport::Progress;
use allcall_core::{Cancel, Event};
use futures_util::StreamExt;
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

fn describe(event: Event) -> String {
    match event {
        Event::Message(message) => format!("{} #{}", message.address, message.seq),
        Event::Outcome(outcome) => format!("{} {}", outcome.address, outcome.code()),
        _ => unreachable!(),
    }
}

#[test]
fn messages_come_as_they_arrive_and_no_outcome_waits_for_an_endless_stream() {
    let (sim, cancel) = (Sim::new(), Cancel::new());
    let dispatcher = sim.dispatcher(|a| match a.address.as_str() {
        "endless" => Script::hang().messages(["x", "y"]).after(3_600_000),
        "short" => Script::reply("").messages(["x"]).after(10),
        _ => Script::broken(Progress::NotConnected),
    });
    let batch = [call("endless", 0), call("short", 1), call("dead", 2)];
    let mut events = dispatcher.with(|o| o.cancel(cancel.clone())).streams(batch).map(describe);
    let seen: Vec<_> = sim.run(events.by_ref().take(5).collect());
    assert_eq!(seen, ["dead UNAVAILABLE", "short #0", "short OK", "endless #0", "endless #1"]);
    cancel.cancel();
    assert_eq!(sim.run(events.collect::<Vec<_>>()), ["endless CANCELLED"]);
}

#[test]
fn a_stream_is_retried_only_before_it_has_begun() {
    let sim = Sim::new();
    let dispatcher =
        sim.dispatcher(|a| Script::status(Code::Unavailable).messages(vec!["x"; 2 * a.previous_attempts as usize]));
    let events = dispatcher.with(|o| o.retries(5).hedge(ms(0))).streams([call("a", 0)]).map(describe);
    assert_eq!(sim.run(events.collect::<Vec<_>>()), ["a #0", "a #1", "a UNAVAILABLE"]);
}

#[test]
fn a_consumer_that_stops_reading_stops_the_streams() {
    for (window, buffer_size) in [(20, usize::MAX), (usize::MAX, 20)] {
        let sim = Sim::new();
        let dispatcher = sim.dispatcher(|_| Script::reply("").messages(vec!["x"; 500]));
        let mut events = dispatcher.with(|o| o.window(window).buffer_size(buffer_size)).streams(calls("a", 3));
        sim.run(async {
            events.next().await;
            sim.sleep(1000).await;
        });
        assert!(sim.attempts().iter().map(|a| a.messages_read).sum::<usize>() <= 25);
        assert_eq!(sim.run(events.count()), 1502);
    }
}

#[test]
fn a_busy_stream_does_not_starve_the_others() {
    let sim = Sim::new();
    let dispatcher = sim.dispatcher(|a| Script::reply("").messages(vec!["x"; if number(a) == 0 { 5000 } else { 3 }]));
    let events = dispatcher.with(|o| o.window(8)).streams([call("busy", 0), call("quiet", 1)]).map(describe);
    assert!(sim.run(events.take(100).collect::<Vec<_>>()).contains(&"quiet OK".to_owned()));
}

#[test]
fn unary_calls_among_streams_keep_their_order_and_their_timeout() {
    let sim = Sim::new();
    let dispatcher = sim.dispatcher(|a| if number(a) < 2 { Script::hang() } else { Script::reply("") });
    let events = dispatcher.streams([call("a", 0), call("b", 1).unary(), call("c", 2).unary()]).map(describe);
    assert_eq!(sim.run(events.take(2).collect::<Vec<_>>()), ["b DEADLINE_EXCEEDED", "c OK"]);
}

#[test]
fn streams_open_as_fast_as_their_server_answers_and_silent_ones_open_too() {
    for (script, wave) in [(Script::reply("").messages(["m"; 9]).after(10), 10), (Script::hang(), 1000)] {
        let sim = Sim::new();
        let dispatcher = sim.dispatcher(move |_| script.clone()).with(|o| o.concurrency(2000).deadline(ms(5000)));
        sim.run(dispatcher.streams(calls("a", 1200)).count());
        let started_at = |time| sim.attempts().iter().filter(|a| a.started == ms(time)).count();
        assert_eq!([0, wave, 2 * wave].map(started_at), [500, 500, 200]);
    }
}
