//! The container's promises, under random policies, failures, delays and cancellations.

use crate::*;
use allcall_core::sim::{Record, Script, Sim};
use allcall_core::transport::Progress;
use allcall_core::{CallKind, Cancel, Check, Dispatcher, Event, Options, Status, Stop, Verdict, Wave};
use fastrand::Rng;
use futures_util::{
    StreamExt,
    future::{join, select},
    stream,
};
use std::cell::Cell;
use std::sync::Mutex;
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

const SEEDS: u64 = 3000;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Consumer {
    Gather,
    Ordered,
    Unordered,
    Streams,
}

#[derive(Debug)]
struct Scenario {
    seed: u64,
    calls: u64,
    consumer: Consumer,
    spread: bool,
    spawned: bool,
    concurrency: usize,
    per_address: usize,
    window: usize,
    buffer_size: usize,
    timeout: u64,
    deadline: Option<u64>,
    cancel_at: Option<u64>,
    wait_for_ready: bool,
    stop_on_error: bool,
    retries: u32,
    interval: Option<u64>,
    hedge: Option<u64>,
    quorum: Option<u64>,
    poll: Option<u64>,
    max_failures: Option<u64>,
    /// The sizes of the first wave and of the others, and the pause.
    waves: Option<[u64; 3]>,
    drain_at: Option<u64>,
    input_pause: u64,
    consumer_pause: u64,
}

impl Scenario {
    fn random(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut maybe = |one_in: u64, below: u64| (random.u64(..one_in) == 0).then(|| random.u64(..below));
        Self {
            seed,
            calls: maybe(1, 60).unwrap(),
            consumer: [Consumer::Gather, Consumer::Ordered, Consumer::Unordered, Consumer::Streams][seed as usize % 4],
            spread: maybe(3, 1).is_some(),
            spawned: maybe(4, 1).is_none(),
            concurrency: 1 + maybe(1, 12).unwrap() as usize,
            per_address: 1 + maybe(2, 4).unwrap_or(99) as usize,
            window: 1 + maybe(2, 20).unwrap_or(99) as usize,
            buffer_size: 1 + maybe(3, 300).unwrap_or(1 << 20) as usize,
            timeout: maybe(2, 300).unwrap_or(5000),
            deadline: maybe(5, 2000),
            cancel_at: maybe(4, 1000),
            wait_for_ready: maybe(4, 1).is_some(),
            stop_on_error: maybe(8, 1).is_some(),
            retries: maybe(2, 4).unwrap_or(0) as u32,
            interval: maybe(4, 40).map(|interval| interval + 10),
            hedge: maybe(3, 60),
            quorum: maybe(5, 30),
            poll: maybe(6, 400).map(|interval| interval + 20),
            max_failures: maybe(4, 20),
            waves: maybe(4, 3).map(|first| [first + 1, maybe(1, 15).unwrap() + 1, maybe(2, 100).unwrap_or(0)]),
            drain_at: maybe(8, 500),
            input_pause: maybe(4, 30).unwrap_or(0),
            consumer_pause: maybe(4, 200).unwrap_or(0),
        }
    }

    fn options(&self, options: Options) -> Options {
        options
            .concurrency(self.concurrency)
            .per_address(self.per_address)
            .window(self.window)
            .buffer_size(self.buffer_size)
            .timeout(ms(self.timeout))
            .deadline(self.deadline.map(ms))
            .wait_for_ready(self.wait_for_ready)
            .stop_on_error(self.stop_on_error)
            .unordered(self.consumer == Consumer::Unordered)
            .retries(self.retries)
            .rate(self.interval.map_or(0.0, |interval| 1000.0 / interval as f64))
            .hedge(self.hedge.map(ms))
            .quorum(self.quorum)
            .poll(self.poll.map(ms))
            .max_failures(self.max_failures)
            .waves(self.waves.iter().flat_map(|&[first, others, _]| [first, others].map(Wave::Calls)))
            .pause(ms(self.waves.map_or(0, |[.., pause]| pause)))
    }

    fn call(&self, number: u64) -> Call {
        let mut random = Rng::with_seed(self.seed << 16 | number);
        let servers = ["a", "b", "c", "dead"];
        let call = call(if self.spread { Address::spread(servers) } else { servers[random.usize(..4)].into() }, number);
        match random.u8(..20) {
            0 => call.rejected(Status::invalid_argument("bad row")),
            1..5 => call.unary(),
            5..9 if self.consumer == Consumer::Streams => call.kind(CallKind::Paged).check(three_pages()),
            _ => call,
        }
    }

    fn dispatcher(&self, sim: &Sim) -> Dispatcher {
        let random = Mutex::new(Rng::with_seed(!self.seed));
        let dispatcher = sim.dispatcher(move |attempt| script(attempt, &mut random.lock().unwrap()));
        let inline = || Dispatcher::new(dispatcher.registry().clone(), "grpc", sim.clock()).unwrap();
        if self.spawned { dispatcher.clone() } else { inline() }.with(|options| self.options(options))
    }
}

/// Each page asks with one more leading zero, so its request has the same number.
fn three_pages() -> Check {
    Check::new(async |page| match (page.seq, page.page_request) {
        (Some(..2), Some(request)) => Verdict::accept().next_request([b"0", &request[..]].concat()),
        _ => Verdict::accept(),
    })
}

fn script(attempt: &Attempt, random: &mut Rng) -> Script {
    let script = match random.u8(..20) {
        _ if attempt.address.as_str() == "dead" => Script::broken(Progress::NotConnected),
        0 if random.bool() => return Script::reply("").connecting(3000),
        0 => Script::hang(),
        1 => Script::broken(Progress::NotConnected),
        2 | 3 => Script::broken(Progress::Unprocessed),
        4 => Script::broken(Progress::MaybeProcessed),
        5 => Script::broken(Progress::Committed),
        6 => Script::status(Code::Unavailable).trailer("grpc-retry-pushback-ms", ["0", "30", "-1"][random.usize(..3)]),
        7 => Script::status(Code::NotFound),
        _ => {
            Script::reply(format!("{:1$}", number(attempt), random.usize(..100))).messages(vec!["m"; random.usize(..4)])
        }
    };
    let mut delay = |one_in| if random.u8(..one_in) == 0 { random.u64(..100) } else { 0 };
    let script = script.after(delay(2)).queued(delay(8)).connecting(delay(8));
    if random.bool() { script.arriving(random.u64(..20)) } else { script }
}

/// Runs the scenario, and checks what can be checked as events come.
fn run(scenario: &Scenario, sim: &Sim) -> (Vec<Outcome>, Option<Stop>) {
    let (cancel, drain) = (Cancel::new(), Cancel::new());
    let dispatcher = scenario.dispatcher(sim).with(|options| options.cancel(cancel.clone()).drain(drain.clone()));
    let give = async |signal: &Cancel, at: Option<u64>| {
        if let Some(at) = at {
            sim.sleep(at).await;
            signal.cancel();
        }
        std::future::pending::<()>().await;
    };
    let canceller = join(give(&cancel, scenario.cancel_at), give(&drain, scenario.drain_at));
    let (read, mut outcomes, mut stop) = (Cell::new(0), Vec::new(), None);
    let consume = async {
        if scenario.consumer == Consumer::Gather {
            outcomes = dispatcher.gather((0..scenario.calls).map(|number| scenario.call(number))).await;
            return;
        }
        let input = stream::iter(0..scenario.calls).then(async |number| {
            sim.sleep(scenario.input_pause).await;
            read.set(read.get() + 1);
            if scenario.consumer == Consumer::Streams { scenario.call(number) } else { scenario.call(number).unary() }
        });
        let (mut events, mut next_seq) = (dispatcher.streams_from(input), vec![Some(0); scenario.calls as usize]);
        while let Some(event) = events.next().await {
            assert!(read.get() <= outcomes.len() + scenario.window, "the window holds");
            match event {
                Event::Message(message) => {
                    assert_eq!(next_seq[message.index as usize].replace(message.seq + 1), Some(message.seq));
                }
                Event::Outcome(outcome) => {
                    next_seq[outcome.index as usize] = None;
                    outcomes.push(outcome);
                }
                _ => unreachable!(),
            }
            sim.sleep(scenario.consumer_pause).await;
        }
        stop = events.stopped();
    };
    sim.run(select(Box::pin(consume), Box::pin(canceller)));
    (outcomes, stop)
}

fn check_call(scenario: &Scenario, outcome: &Outcome, attempts: &[&Record]) {
    let runs = attempts.iter().filter(|a| a.ran).count() as u32;
    assert_eq!(outcome.sent, runs > 0, "`sent` is exact: {outcome:?}");
    let is_paged = scenario.call(outcome.index).get_kind() == Some(CallKind::Paged);
    let pages = if is_paged { 3 } else { 1 };
    assert!(runs < outcome.attempts + pages, "every run is counted");
    let most_attempts = pages * (1 + scenario.retries) * if scenario.hedge.is_some() { 2 } else { 1 };
    assert!(outcome.attempts <= most_attempts || scenario.poll.is_some(), "{outcome:?}");
    if scenario.spawned && !is_paged {
        assert!(outcome.elapsed <= ms(scenario.timeout), "the timeout holds: {outcome:?}");
    }
    let is_unary = scenario.consumer != Consumer::Streams || scenario.call(outcome.index).get_kind().is_some();
    if scenario.poll.is_some()
        && is_unary
        && outcome.attempts > 0
        && !outcome.is_ok()
        && outcome.code() != Code::Cancelled
    {
        let is_late =
            outcome.elapsed >= ms(scenario.timeout) || scenario.deadline.is_some_and(|at| outcome.time >= ms(at));
        assert!(is_late, "a call is polled until its time is up: {outcome:?}");
    }
    if let Some(response) = outcome.response().filter(|response| !response.is_empty()) {
        assert_eq!(
            std::str::from_utf8(response).unwrap().trim(),
            outcome.index.to_string(),
            "replies are not mixed up"
        );
        assert!(attempts.iter().any(|a| !a.aborted && a.attempt.address == outcome.address));
    }
}

/// `outcomes` are in input order.
fn check_rollout(scenario: &Scenario, outcomes: &[&Outcome], attempts: &[Record], stop: Option<Stop>) {
    let start_of = |index| attempts.iter().find(|a| number(&a.attempt) == index).map(|a| a.started);
    let starts = Vec::from_iter((0..scenario.calls).filter_map(|index| Some((index, start_of(index)?))));
    if let Some([first, others, pause]) = scenario.waves {
        for &(index, started) in starts.iter().filter(|&&(index, _)| index >= first) {
            let earlier = &outcomes[..(index - (index - first) % others) as usize];
            assert!(
                earlier.iter().all(|outcome| outcome.time + ms(pause) <= started),
                "call {index} waits for its wave"
            );
        }
    }
    let mut failures = Vec::from_iter(outcomes.iter().filter(|outcome| !outcome.is_ok()).map(|outcome| outcome.time));
    failures.sort_unstable();
    let most_failures = scenario.max_failures.or(scenario.waves.map(|_| 0));
    let spent_at = most_failures.and_then(|most| failures.get(most as usize).copied());
    if let Some(drained_at) = spent_at.into_iter().chain(scenario.drain_at.map(ms)).min() {
        assert!(starts.iter().all(|&(_, started)| started <= drained_at), "no call starts once the batch drains");
    }
    assert!(stop != Some(Stop::TooManyFailures) || spent_at.is_some());
    if scenario.cancel_at.is_none() && scenario.quorum.is_none() && !scenario.stop_on_error {
        let mut cancelled = outcomes.iter().filter(|outcome| outcome.code() == Code::Cancelled);
        assert!(cancelled.all(|outcome| start_of(outcome.index).is_none()), "running calls finish");
    }
}

fn check(scenario: &Scenario) -> Vec<Outcome> {
    let sim = Sim::seeded(scenario.seed);
    let (outcomes, stop) = run(scenario, &sim);
    let attempts = sim.attempts();

    let mut indices: Vec<u64> = outcomes.iter().map(|outcome| outcome.index).collect();
    if matches!(scenario.consumer, Consumer::Unordered | Consumer::Streams) {
        indices.sort_unstable();
    }
    assert!(indices.into_iter().eq(0..scenario.calls), "exactly one outcome for each call, in the order asked for");
    for outcome in &outcomes {
        let own: Vec<_> = attempts.iter().filter(|a| number(&a.attempt) == outcome.index).collect();
        check_call(scenario, outcome, &own);
    }

    let mut in_order = Vec::from_iter(&outcomes);
    in_order.sort_by_key(|outcome| outcome.index);
    check_rollout(scenario, &in_order, &attempts, stop);

    let stopped_at = scenario.deadline.into_iter().chain(scenario.cancel_at).min();
    for attempt in &attempts {
        assert!(attempt.is_over, "nothing is left running");
        let hedge_of_the_only_call = usize::from(scenario.concurrency == 1 && scenario.hedge.is_some());
        assert!(attempt.running <= scenario.concurrency + hedge_of_the_only_call);
        assert!(attempt.running_at_address <= scenario.per_address);
        assert!(stopped_at.is_none_or(|at| attempt.started <= ms(at)), "no start after a stop");
    }
    if let Some(interval) = scenario.interval {
        assert!(
            attempts.windows(2).all(|pair| pair[1].started - pair[0].started >= ms(interval - 6)),
            "the rate holds"
        );
    }
    if let Some(quorum) = scenario.quorum {
        let successes = outcomes.iter().filter(|outcome| outcome.is_ok()).count() as u64;
        assert!(successes <= quorum);
        assert!(scenario.consumer == Consumer::Gather || (stop == Some(Stop::QuorumReached)) == (successes == quorum));
    }
    outcomes
}

#[test]
fn the_promises_hold_under_every_mix_of_policies() {
    let mut seen = Vec::new();
    for scenario in (0..SEEDS).map(Scenario::random) {
        // Shown only if the test fails: the last line names the case.
        println!("{scenario:?}");
        seen.extend(check(&scenario));
    }
    for code in [Code::Ok, Code::Cancelled, Code::DeadlineExceeded, Code::Unavailable, Code::NotFound] {
        assert!(seen.iter().filter(|outcome| outcome.code() == code).count() > 100, "the seeds cover {code}");
    }
    assert!(seen.iter().any(|outcome| outcome.is_ok() && outcome.attempts > 2));
}
