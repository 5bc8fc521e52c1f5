//! Runs against servers that make a handle whether or not their caller is still there.

use crate::{S32, array_shape, field, s32s, varints};
use allcall_core::sim::{Script, Sim};
use allcall_core::tensor::Tensor;
use allcall_core::transport::{Attempt, Progress};
use allcall_core::xla::{self, Computation, Execute, Literal, Xla};
use allcall_core::{Address, Cancel, Code, Dispatcher, Metadata, Options, Outcome};
use futures_util::StreamExt;
use futures_util::future::{join, select};
use std::collections::BTreeSet;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// Every call takes this long, unless a test says otherwise.
const STEP: u64 = 100;

enum Behave {
    Normally,
    Slowly(u64),
    Instead(Script),
}

#[derive(Default)]
struct Held {
    made: i64,
    /// Addresses, with the `Handle` messages of their values.
    handles: BTreeSet<(String, Vec<u8>)>,
}

struct Fleet {
    sim: Sim,
    dispatcher: Dispatcher,
    held: Arc<Mutex<Held>>,
}

fn method_of(attempt: &Attempt) -> &str {
    attempt.method.as_str().rsplit('/').next().unwrap()
}

impl Fleet {
    /// `behave` gets the address and the method's name.
    fn new(behave: impl Fn(&str, &str) -> Behave + Send + Sync + 'static) -> Self {
        let (sim, held) = (Sim::new(), Arc::<Mutex<Held>>::default());
        let table = held.clone();
        let dispatcher = sim.dispatcher(move |attempt| {
            let (address, mut held) = (attempt.address.to_string(), table.lock().unwrap());
            let delay = match behave(&address, method_of(attempt)) {
                Behave::Normally => STEP,
                Behave::Slowly(delay) => delay,
                Behave::Instead(script) => return script,
            };
            let reply = match method_of(attempt) {
                "TransferToServer" | "ExecuteGraph" => {
                    held.made += 1;
                    let handle = field(1, &varints(&[1 << 3, held.made]));
                    held.handles.insert((address, handle.clone()));
                    handle
                }
                "TransferToClient" => field(1, &s32s(&[], &[], &[42])),
                "Unregister" => {
                    assert!(held.handles.remove(&(address, attempt.request.to_vec())), "not one live handle");
                    Vec::new()
                }
                other => panic!("a run needs no {other}"),
            };
            let is_too_late = attempt.timeout.is_some_and(|timeout| timeout < ms(delay));
            if is_too_late { Script::hang() } else { Script::reply(reply).after(delay) }
        });
        Self { sim, dispatcher, held }
    }

    fn healthy() -> Self {
        Self::new(|_, _| Behave::Normally)
    }

    /// The first calls of `method` play `scripts`.
    fn at_first(method: &'static str, scripts: impl IntoIterator<Item = Script>) -> Self {
        let scripts = Mutex::new(Vec::from_iter(scripts).into_iter());
        Self::new(move |_, called| {
            let script = if called == method { scripts.lock().unwrap().next() } else { None };
            script.map_or(Behave::Normally, Behave::Instead)
        })
    }

    fn xla(&self, options: impl FnOnce(Options) -> Options) -> Xla {
        Xla::new(&self.dispatcher.with(options))
    }

    fn run(&self, addresses: &[&str], options: impl FnOnce(Options) -> Options) -> Vec<Outcome> {
        self.sim.run(self.xla(options).run(addresses, &sum(3), &ones(3))).unwrap()
    }

    fn handles(&self) -> usize {
        self.held.lock().unwrap().handles.len()
    }

    /// When each call of `method` started.
    fn starts(&self, method: &str) -> Vec<u128> {
        let records = self.sim.attempts().into_iter().filter(|record| method_of(&record.attempt) == method);
        records.map(|record| record.started.as_millis()).collect()
    }
}

fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// The signature of a computation on `count` scalars, and a field that no version of XLA has.
fn sum(count: usize) -> Computation {
    let scalar = array_shape(S32, &[], &[]);
    let program = [field(1, &scalar).repeat(count), field(2, &scalar)].concat();
    Computation::new([field(4, &program), field(999, b"new")].concat()).unwrap()
}

fn ones(count: usize) -> Vec<Literal> {
    vec![Tensor::scalar(1).into(); count]
}

fn codes(outcomes: &[Outcome]) -> Vec<Code> {
    outcomes.iter().map(Outcome::code).collect()
}

#[test]
fn a_run_sends_the_module_unchanged_with_the_headers_and_releases_everything() {
    let (fleet, mut headers) = (Fleet::healthy(), Metadata::new());
    headers.append("x-token", "secret").unwrap();
    let outcomes = fleet.run(&["a"], |options| options.metadata(headers));
    assert_eq!(xla::result(&outcomes[0]).unwrap(), Tensor::scalar(42).into());
    assert_eq!((fleet.starts("TransferToServer"), fleet.starts("Unregister")), (vec![0, 100, 100], vec![400; 4]));
    assert_eq!(fleet.handles(), 0);

    let attempts = fleet.sim.attempts();
    let arguments = [1, 2, 3].map(|id| field(2, &[1 << 3, id])).concat();
    assert_eq!(attempts[3].attempt.request, [field(1, sum(3).bytes()), arguments].concat());
    assert!(attempts.iter().all(|record| record.attempt.metadata.get("x-token") == Some("secret")));
}

#[test]
fn arguments_that_do_not_fit_send_nothing() {
    let (fleet, vector) = (Fleet::healthy(), vec![Literal::from(Tensor::vector(vec![1]))]);
    let xla = fleet.xla(|options| options);
    let status = xla.scatter("a", &sum(1), &vector).unwrap_err();
    assert_eq!(status.message(), "argument 0 has the shape s32[1], but the computation takes s32[]");
    assert!(fleet.sim.attempts().is_empty());

    let each: Vec<_> = fleet.sim.run(xla.scatter_each(&sum(1), [("a", vector), ("b", ones(1))]).collect());
    assert_eq!((codes(&each), each[0].sent), (vec![Code::InvalidArgument, Code::Ok], false));
}

#[test]
fn a_failure_at_any_step_is_the_outcome_and_leaves_nothing() {
    for step in ["TransferToServer", "ExecuteGraph", "TransferToClient"] {
        let fleet = Fleet::new(move |address, method| match (address, method == step) {
            ("refuses", true) => Behave::Instead(Script::status(Code::Aborted)),
            ("babbles", true) => Behave::Instead(Script::reply(vec![0xff])),
            ("is-silent", true) => Behave::Instead(Script::reply("")),
            _ => Behave::Normally,
        });
        let outcomes = fleet.run(&["refuses", "babbles", "is-silent", "a"], |options| options);
        assert_eq!(codes(&outcomes), [Code::Aborted, Code::Internal, Code::Internal, Code::Ok], "{step}");
        assert_eq!(fleet.handles(), 0, "{step}");
    }
}

#[test]
fn stopping_at_any_moment_is_prompt_and_leaves_nothing() {
    for at in (10..400).step_by(40) {
        for way in ["cancel", "timeout", "deadline"] {
            let (fleet, cancel) = (Fleet::healthy(), Cancel::new());
            let xla = fleet.xla(|options| match way {
                "cancel" => options.cancel(cancel.clone()),
                "timeout" => options.timeout(ms(at)),
                _ => options.deadline(ms(at)),
            });
            let runs = xla.scatter(["a", "b"], &sum(3), &ones(3)).unwrap();
            let ends = runs.map(|outcome| (outcome.is_ok(), outcome.sent, fleet.sim.now_ms())).collect::<Vec<_>>();
            let (ends, ()) = fleet.sim.run(join(ends, async {
                fleet.sim.sleep(at).await;
                cancel.cancel();
            }));
            assert_eq!((ends, fleet.handles()), (vec![(false, true, at); 2], 0), "{way} at {at}");
        }
    }
}

#[test]
fn dropping_at_any_moment_leaves_nothing() {
    for at in (10..500).step_by(40) {
        let fleet = Fleet::healthy();
        fleet.sim.run(async {
            let runs = fleet.xla(|options| options).scatter("a", &sum(3), &ones(3)).unwrap();
            drop(select(runs.collect::<Vec<_>>(), fleet.sim.sleep(at)).await);
            fleet.sim.sleep(1000).await;
        });
        assert_eq!(fleet.handles(), 0, "at {at}");
    }
}

#[test]
fn arguments_stay_until_the_execution_answers_or_the_grace_period_ends() {
    for (execution, released, left) in [(1000, 1200, 0), (60_000, 3300, 1)] {
        let fleet =
            Fleet::new(move |_, method| Behave::Slowly(if method == "ExecuteGraph" { execution } else { STEP }));
        let outcomes = fleet.run(&["a"], |options| options.timeout(ms(300)));
        assert_eq!((outcomes[0].code(), outcomes[0].elapsed), (Code::DeadlineExceeded, ms(300)));
        assert_eq!((fleet.starts("Unregister")[0], fleet.handles()), (released, left));
    }
}

#[test]
fn a_call_that_never_left_gets_no_grace_period() {
    let fleet = Fleet::new(|_, _| Behave::Instead(Script::hang().connecting(60_000)));
    let outcomes = fleet.run(&["a"], |options| options.timeout(ms(300)));
    assert_eq!((outcomes[0].message(), outcomes[0].sent), ("timed out after 300 ms while connecting", false));
    assert_eq!(fleet.sim.now_ms(), 300);
}

#[test]
fn a_release_that_hangs_costs_neither_the_result_nor_time_for_each_handle() {
    let fleet = Fleet::at_first("Unregister", vec![Script::hang(); 9]);
    let outcomes = fleet.run(&["a"], |options| options.timeout(ms(1000)).concurrency(1));
    assert_eq!((codes(&outcomes), fleet.sim.now_ms()), (vec![Code::Ok], 500 + 3000));
}

#[test]
fn a_release_that_is_refused_does_not_stop_the_others() {
    let fleet = Fleet::at_first("Unregister", [Code::Internal, Code::Unavailable].map(Script::status));
    assert_eq!((codes(&fleet.run(&["a"], |options| options.concurrency(1))), fleet.handles()), (vec![Code::Ok], 1));
}

#[test]
fn the_limits_of_the_batch_hold_on_the_wire() {
    for (concurrency, per_address) in [(1, 99), (3, 99), (12, 99), (99, 1), (99, 12)] {
        let fleet = Fleet::healthy();
        let xla = fleet.xla(|options| options.concurrency(concurrency).per_address(per_address));
        let outcomes = fleet.sim.run(xla.run(["a", "a", "b", "c"], &sum(20), &ones(20))).unwrap();
        assert_eq!((codes(&outcomes), fleet.handles()), (vec![Code::Ok; 4], 0));
        let mut attempts = fleet.sim.attempts().into_iter();
        assert!(attempts.all(|record| record.running <= concurrency && record.running_at_address <= per_address));
    }
}

#[test]
fn a_retry_starts_again_from_the_arguments() {
    let fleet =
        Fleet::at_first("TransferToClient", [Progress::Unprocessed, Progress::NotConnected].map(Script::broken));
    let outcomes = fleet.run(&["a"], |options| options.retries(1));
    // The call that no server took was resent within the first run.
    assert_eq!((outcomes[0].code(), outcomes[0].attempts), (Code::Ok, 2));
    assert_eq!((fleet.starts("ExecuteGraph").len(), fleet.handles()), (2, 0));
}

#[test]
fn a_run_can_wait_for_its_server() {
    let fleet = Fleet::at_first("TransferToServer", vec![Script::broken(Progress::NotConnected); 2]);
    let outcomes = fleet.run(&["a"], |options| options.wait_for_ready(true));
    assert_eq!((codes(&outcomes), fleet.starts("ExecuteGraph").len(), fleet.handles()), (vec![Code::Ok], 1, 0));
}

#[test]
fn losers_of_a_hedge_or_a_quorum_leave_nothing() {
    let behave = |address: &str, _: &str| match address {
        "slow" => Behave::Slowly(900),
        "dead" => Behave::Instead(Script::broken(Progress::NotConnected)),
        _ => Behave::Normally,
    };
    let fleet = Fleet::new(behave);
    let outcomes = fleet.run(&["slow", "dead", "a"], |options| options.quorum(1));
    assert_eq!((codes(&outcomes), fleet.handles()), (vec![Code::Cancelled, Code::Unavailable, Code::Ok], 0));

    for replicas in [["slow", "a"], ["dead", "a"]] {
        let fleet = Fleet::new(behave);
        let xla = fleet.xla(|options| options.hedge(ms(50)));
        let outcomes = fleet.sim.run(xla.run(vec![Address::spread(replicas); 2], &sum(3), &ones(3))).unwrap();
        assert!(outcomes.iter().all(|outcome| outcome.is_ok() && outcome.address.as_str() == "a"), "{outcomes:?}");
        assert_eq!(fleet.handles(), 0);
    }
}

#[test]
fn a_dispatcher_without_a_spawner_releases_before_the_batch_ends() {
    let fleet = Fleet::healthy();
    let plain = Dispatcher::new(fleet.dispatcher.registry().clone(), "grpc", fleet.sim.clock()).unwrap();
    let xla = Xla::new(&plain.with(|options| options.timeout(ms(250))));
    let outcomes = fleet.sim.run(xla.run("a", &sum(3), &ones(3))).unwrap();
    assert_eq!((codes(&outcomes), fleet.handles()), (vec![Code::DeadlineExceeded], 0));
}

#[test]
fn single_calls_release_what_their_callers_never_saw() {
    let (fleet, one) = (Fleet::healthy(), &ones(1)[0]);
    let server = fleet.xla(|options| options).server("a");
    fleet.sim.run(async {
        drop(select(pin!(server.transfer_to_server(one, None)), fleet.sim.sleep(10)).await);
        let timed_out = server.with(|options| options.timeout(ms(10))).transfer_to_server(one, None).await;
        assert_eq!(timed_out.unwrap_err().code(), Code::DeadlineExceeded);
        let kept = server.with(|options| options.hedge(ms(10))).transfer_to_server(one, None).await.unwrap();
        server.settled().await;
        assert_eq!((fleet.starts("TransferToServer").len(), fleet.handles()), (4, 1));
        drop(kept);
        server.settled().await;
    });
    assert_eq!(fleet.handles(), 0);
}

#[test]
fn a_handle_is_only_used_on_its_own_server() {
    let fleet = Fleet::healthy();
    let xla = fleet.xla(|options| options);
    fleet.sim.run(async {
        let data = xla.server("a").transfer_to_server(&ones(1)[0], None).await.unwrap();
        let elsewhere = xla.server("b").execute_graph(Execute::new(&sum(1), [&data])).await;
        assert_eq!(elsewhere.unwrap_err().message(), "the value is on a, not on b");
        let spread = xla.server(Address::spread(["a", "b"])).transfer_to_server(&ones(1)[0], None).await;
        assert_eq!(spread.unwrap_err().code(), Code::InvalidArgument);
    });
}
