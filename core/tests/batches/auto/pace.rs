//! How close automatic concurrency comes to a client that knows each server's limit.

use super::servers::{Limit, Server, Spread, dispatcher};
use crate::*;
use allcall_core::sim::Sim;
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

const MOST_TIME: f64 = 1.3;
const MOST_ATTEMPTS: f64 = 1.15;
/// Mean times for a call, in seconds, each with a way in which it varies.
const WORK: [(f64, Spread); 5] = [
    (0.001, Spread::Even),
    (0.02, Spread::Fixed),
    (0.05, Spread::Outliers),
    (0.2, Spread::Exponential),
    (1.0, Spread::Even),
];

struct Run {
    seconds: f64,
    attempts_a_call: f64,
    outcomes: Vec<Outcome>,
}

/// Runs a batch of which no call may fail.
fn run(seed: u64, servers: &[(&'static str, Server)], calls: Vec<Call>) -> Run {
    let sim = Sim::seeded(seed);
    let outcomes = sim.run(dispatcher(&sim, seed, servers).with(|o| o.auto_concurrency(true)).gather(calls));
    assert_eq!(outcomes.iter().find_map(|outcome| outcome.result.clone().err()), None, "{servers:?}");
    let attempts: u32 = outcomes.iter().map(|outcome| outcome.attempts).sum();
    Run { seconds: sim.now().as_secs_f64(), attempts_a_call: f64::from(attempts) / outcomes.len() as f64, outcomes }
}

impl Run {
    #[track_caller]
    fn assert_near(&self, ideal_seconds: f64, case: &impl std::fmt::Debug) {
        let (time, attempts) = (self.seconds / ideal_seconds, self.attempts_a_call);
        assert!(time <= MOST_TIME && attempts <= MOST_ATTEMPTS, "time {time:.2}, attempts {attempts:.2}: {case:?}");
    }
}

/// Runs each limit with each kind of work. A limit takes a few calls' time to find, so a batch lasts 30 calls' time.
fn assert_finds(limits: &[Limit]) {
    for (seed, (&limit, (work, spread))) in (0..).zip(limits.iter().flat_map(|limit| WORK.map(|work| (limit, work)))) {
        let server = Server { spread, ..Server::new(limit, work) };
        let at_once = server.throughput() * work;
        // The largest limits need long batches, so they run with one kind of work.
        if at_once <= 100.0 || (at_once <= 600.0 && work == 1.0) {
            let count = (30.0 * at_once).max(500.0) as u64;
            run(seed, &[("a", server)], calls("a", count)).assert_near(server.ideal_time(count), &server);
        }
    }
}

fn bucket(rate: f64, burst: f64) -> Limit {
    Limit::Bucket { rate, burst }
}

#[test]
fn a_concurrency_quota_is_found() {
    assert_finds(&[1, 2, 5, 16, 60, 500].map(Limit::Running));
}

#[test]
fn a_token_bucket_is_found() {
    assert_finds(&[bucket(5.0, 1.0), bucket(5.0, 100.0), bucket(40.0, 5.0), bucket(300.0, 30.0), bucket(5000.0, 50.0)]);
}

#[test]
fn a_server_that_only_queues_is_kept_busy() {
    assert_finds(&[1, 4, 30, 300].map(Limit::Workers));
}

#[test]
fn its_queue_stays_short_once_it_has_been_found() {
    let server = Server { spread: Spread::Even, ..Server::new(Limit::Workers(8), 0.1) };
    let slowest =
        run(0, &[("a", server)], calls("a", 3000)).outcomes[500..].iter().map(|outcome| outcome.elapsed).max();
    // At the usual concurrency of 256, each call would take 3.2 s.
    assert!(slowest < Some(ms(700)), "{slowest:?}");
}

#[test]
fn a_queue_does_not_make_calls_time_out() {
    let sim = Sim::new();
    let dispatcher = dispatcher(&sim, 0, &[("a", Server::new(Limit::Workers(2), 0.2))]);
    let outcomes = sim.run(dispatcher.with(|o| o.auto_concurrency(true).timeout(ms(1000))).gather(calls("a", 300)));
    assert!(outcomes.iter().all(Outcome::is_ok));
    assert!(sim.now_ms() < 33_000, "{}", sim.now_ms());
}

#[test]
fn a_long_batch_keeps_its_pace() {
    let server = Server { spread: Spread::Even, ..Server::new(bucket(2000.0, 20.0), 0.01) };
    run(0, &[("a", server)], calls("a", 20_000)).assert_near(server.ideal_time(20_000), &server);
}

#[test]
fn a_quota_that_counts_a_call_for_a_moment_after_its_reply_is_found() {
    for most in [1, 2, 16] {
        let server = Server { spread: Spread::Even, linger: 0.001, ..Server::new(Limit::Running(most), 0.02) };
        run(0, &[("a", server)], calls("a", 1000)).assert_near(server.ideal_time(1000), &server);
    }
}

#[test]
fn limits_are_found_over_a_slow_link() {
    for limit in [Limit::Running(8), bucket(200.0, 20.0)] {
        let server = Server { spread: Spread::Even, round_trip: 0.04, ..Server::new(limit, 0.02) };
        run(0, &[("a", server)], calls("a", 2000)).assert_near(server.ideal_time(2000), &server);
    }
}

#[test]
fn a_limit_that_changes_is_followed() {
    let pairs =
        [[40, 5].map(Limit::Running), [400.0, 50.0].map(|rate| bucket(rate, 20.0)), [40, 5].map(Limit::Workers)];
    for [first, second] in pairs.into_iter().flat_map(|[high, low]| [[high, low], [low, high]]) {
        let [before, after] = [first, second].map(|limit| Server { spread: Spread::Even, ..Server::new(limit, 0.05) });
        let half_time = before.ideal_time(1000);
        let server = Server { change: Some((half_time, second)), ..before };
        run(0, &[("a", server)], calls("a", 2000)).assert_near(half_time + after.ideal_time(1000), &server);
    }
}

fn three_servers() -> [(&'static str, Server); 3] {
    let server = |limit| Server { spread: Spread::Even, ..Server::new(limit, 0.05) };
    [("a", server(Limit::Running(3))), ("b", server(bucket(200.0, 10.0))), ("c", server(Limit::Workers(20)))]
}

#[test]
fn each_address_has_a_pace_of_its_own() {
    let servers = three_servers();
    let addresses = ["a", "b", "c"].into_iter().cycle();
    let run = run(0, &servers, addresses.zip(0..1800).map(|(address, number)| call(address, number)).collect());
    assert!(run.attempts_a_call <= MOST_ATTEMPTS);
    for (address, server) in servers {
        let own = run.outcomes.iter().filter(|outcome| outcome.address.as_str() == address);
        let time = own.map(|outcome| outcome.time).max().unwrap().as_secs_f64() / server.ideal_time(600);
        assert!(time <= MOST_TIME, "{address}: {time:.2}");
    }
}

#[test]
fn spread_calls_use_all_that_each_replica_can_take() {
    let servers = three_servers();
    let throughput: f64 = servers.iter().map(|(_, server)| server.throughput()).sum();
    run(0, &servers, calls(Address::spread(["a", "b", "c"]), 3000)).assert_near(3000.0 / throughput, &servers);
}

#[test]
fn a_quota_for_each_second_loses_no_call() {
    let server = Server::new(Limit::EachSecond(200), 0.02);
    let run = run(0, &[("a", server)], calls("a", 3000));
    assert!(run.seconds < 1.5 * server.ideal_time(3000) && run.attempts_a_call < 1.3, "{}", run.seconds);
}

#[test]
fn refusals_by_chance_do_not_bring_a_batch_to_a_halt() {
    let server = Server { flakiness: 0.1, ..Server::new(Limit::Workers(16), 0.05) };
    let time = run(0, &[("a", server)], calls("a", 4000)).seconds / server.ideal_time(4000);
    assert!(time < 2.0, "{time:.2}");
}
