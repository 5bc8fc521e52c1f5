//! Cancellation, deadlines, stopping at an error, and quorums.

use crate::*;
use allcall_core::sim::{Script, Sim};
use allcall_core::{BoxFuture, Cancel, Dispatcher, Spawner, Status, Stop};
use futures_util::{StreamExt, future::join};
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

fn run(sim: &Sim, dispatcher: &Dispatcher, calls: impl IntoIterator<Item = Call>) -> (Vec<Outcome>, Option<Stop>) {
    let mut outcomes = dispatcher.scatter(calls);
    (sim.run(outcomes.by_ref().collect()), outcomes.stopped())
}

fn sent(outcomes: &[Outcome]) -> Vec<bool> {
    outcomes.iter().map(|outcome| outcome.sent).collect()
}

#[test]
fn cancelling_gives_every_call_its_outcome_even_past_the_window() {
    let (sim, cancel) = (Sim::new(), Cancel::new());
    let dispatcher = sim.dispatcher(|_| Script::reply("").after(150));
    let dispatcher = dispatcher.with(|o| o.concurrency(1).window(2).cancel(cancel.clone()));
    let (outcomes, ()) = sim.run(join(dispatcher.gather(calls("a", 5)), async {
        sim.sleep(200).await;
        cancel.cancel();
    }));
    assert_eq!(codes(&outcomes), [Code::Ok, Code::Cancelled, Code::Cancelled, Code::Cancelled, Code::Cancelled]);
    assert_eq!((sent(&outcomes), sim.now_ms()), (vec![true, true, false, false, false], 200));
    assert!(sim.attempts().iter().all(|a| a.is_over));
}

#[test]
fn cancelling_before_the_start_sends_nothing_and_leaves_an_endless_input() {
    let (sim, cancel) = (Sim::new(), Cancel::new());
    cancel.cancel();
    let dispatcher = sim.dispatcher(|_| Script::reply("")).with(|o| o.window(10).cancel(cancel));
    let (outcomes, stop) = run(&sim, &dispatcher, (0..).map(|number| call("a", number)));
    assert_eq!((sent(&outcomes), stop, sim.attempts().len()), (vec![false; 10], Some(Stop::Cancelled), 0));
}

#[test]
fn dropping_a_batch_aborts_its_attempts() {
    let sim = Sim::new();
    let dispatcher = sim.dispatcher(|a| if number(a) == 0 { Script::reply("").after(1) } else { Script::hang() });
    sim.run(async {
        dispatcher.with(|o| o.concurrency(3)).scatter(calls("a", 50)).next().await;
        sim.sleep(1).await;
    });
    assert_eq!(sim.attempts().iter().map(|a| a.is_over).collect::<Vec<_>>(), [true; 4]);
}

#[test]
fn a_runtime_that_drops_the_batch_still_leaves_an_outcome_for_each_call() {
    struct ShutDown;
    impl Spawner for ShutDown {
        fn spawn(&self, _task: BoxFuture<'static, ()>) {}
    }
    let sim = Sim::new();
    let dispatcher = sim.dispatcher(|_| Script::reply("")).with_spawner(std::sync::Arc::new(ShutDown));
    let (outcomes, stop) = run(&sim, &dispatcher, calls("a", 2));
    assert_eq!((sent(&outcomes), stop), (vec![false; 2], Some(Stop::Dropped)));
}

#[test]
fn the_batch_deadline_covers_queueing_and_shortens_what_servers_are_told() {
    let sim = Sim::new();
    let dispatcher = sim.dispatcher(|_| Script::reply("").after(100)).with(|o| o.concurrency(1).deadline(ms(150)));
    let (outcomes, stop) = run(&sim, &dispatcher, calls("a", 3));
    assert_eq!(codes(&outcomes), [Code::Ok, Code::DeadlineExceeded, Code::DeadlineExceeded]);
    assert_eq!((sent(&outcomes), stop, sim.now_ms()), (vec![true, true, false], Some(Stop::Deadline), 150));
    assert_eq!(sim.attempts()[1].attempt.timeout, Some(ms(50)));
}

#[test]
fn stopping_at_an_error_cancels_the_others() {
    let sim = Sim::new();
    let dispatcher =
        sim.dispatcher(|a| if number(a) == 1 { Script::status(Code::NotFound).after(5) } else { Script::hang() });
    let dispatcher = dispatcher.with(|o| o.concurrency(2).stop_on_error(true));
    let (outcomes, stop) = run(&sim, &dispatcher, calls("a", 3));
    assert_eq!(codes(&outcomes), [Code::Cancelled, Code::NotFound, Code::Cancelled]);
    assert_eq!((sent(&outcomes), stop), (vec![true, true, false], Some(Stop::Error)));
    assert_eq!(sim.run(dispatcher.responses(calls("a", 3))).unwrap_err().code(), Code::NotFound);
}

#[test]
fn a_rejected_row_stops_the_batch_only_in_its_turn() {
    let sim = Sim::new();
    let dispatcher = sim.dispatcher(|_| Script::reply("").after(5)).with(|o| o.concurrency(1).stop_on_error(true));
    let batch = [call("a", 0), call("a", 1).rejected(Status::invalid_argument("line 2")), call("a", 2)];
    let (outcomes, _) = run(&sim, &dispatcher, batch);
    assert_eq!(codes(&outcomes), [Code::Ok, Code::InvalidArgument, Code::Cancelled]);
    assert_eq!((outcomes[1].attempts, outcomes[1].sent), (0, false));
}

#[test]
fn a_quorum_ends_the_batch_as_soon_as_it_is_reached() {
    let sim = Sim::new();
    let dispatcher = sim.dispatcher(|a| Script::reply("").after(100 - 10 * number(a))).with(|o| o.quorum(2));
    let (outcomes, stop) = run(&sim, &dispatcher, calls("a", 4));
    assert_eq!(codes(&outcomes), [Code::Cancelled, Code::Cancelled, Code::Ok, Code::Ok]);
    assert_eq!((stop, sim.now_ms()), (Some(Stop::QuorumReached), 80));
}

#[test]
fn a_quorum_fails_as_soon_as_it_is_out_of_reach() {
    let sim = Sim::new();
    let dispatcher =
        sim.dispatcher(|a| if number(a) < 2 { Script::status(Code::Internal).after(10) } else { Script::hang() });
    // The filter hides the input's length until it ends.
    let (outcomes, stop) = run(&sim, &dispatcher.with(|o| o.quorum(3)), calls("a", 4).into_iter().filter(|_| true));
    assert_eq!(codes(&outcomes), [Code::Internal, Code::Internal, Code::Cancelled, Code::Cancelled]);
    assert_eq!((stop, sim.now_ms()), (Some(Stop::QuorumLost), 10));
}

#[test]
fn a_quorum_above_the_number_of_calls_sends_nothing() {
    let sim = Sim::new();
    let dispatcher = sim.dispatcher(|_| Script::reply("")).with(|o| o.quorum(3));
    assert_eq!(run(&sim, &dispatcher, calls("a", 2)).1, Some(Stop::QuorumLost));
    assert_eq!(run(&sim, &dispatcher, []).1, Some(Stop::QuorumLost));
    assert!(sim.attempts().is_empty());
}
