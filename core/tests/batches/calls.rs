//! What a single call carries: its kind, its tag, its cancel and the check of its replies.

use crate::{METHOD, call, calls, codes, ms, number};
use allcall_core::sim::{Script, Sim};
use allcall_core::transport::Progress;
use allcall_core::{
    Address, Call, CallKind, Cancel, Check, Code, Event, Hint, Metadata, Outcome, Status, Stop, TypedMethod, Verdict,
};
use futures_util::{StreamExt, future::join};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

/// Accepts the reply `good`, and hands on the length of any reply.
fn is_good(reject: fn(Status) -> Verdict) -> Check {
    Check::new(move |reply| async move {
        let verdict =
            if reply.response == "good" { Verdict::accept() } else { reject(Status::new(Code::DataLoss, "bad")) };
        verdict.with_value(reply.response.len(), 0)
    })
}

fn checked(count: u64) -> Vec<Call> {
    calls("a", count).into_iter().map(|call| call.check(is_good(Verdict::reject))).collect()
}

#[test]
fn a_rejected_reply_stops_a_batch_and_loses_a_quorum() {
    let sim = Sim::new();
    let client = sim.dispatcher(|_| Script::reply("bad").after(1)).with(|options| options.concurrency(1));
    let outcomes = sim.run(client.with(|options| options.stop_on_error(true)).gather(checked(3)));
    assert_eq!(codes(&outcomes), [Code::DataLoss, Code::Cancelled, Code::Cancelled]);
    assert_eq!((outcomes[0].sent, outcomes[0].value::<usize>(), sim.attempts().len()), (true, Some(&3), 1));

    let mut outcomes = client.with(|options| options.quorum(2)).scatter(checked(3));
    assert_eq!(
        codes(&sim.run(outcomes.by_ref().collect::<Vec<_>>())),
        [Code::DataLoss, Code::DataLoss, Code::Cancelled]
    );
    assert_eq!(outcomes.stopped(), Some(Stop::QuorumLost));
}

#[test]
fn a_rejected_reply_is_retried_if_its_code_is_listed_and_loses_to_a_hedge() {
    let sim = Sim::new();
    let client = sim.dispatcher(|attempt| match attempt.previous_attempts {
        0 => Script::reply("bad").after(20),
        _ => Script::reply("good").after(50),
    });
    let run = |client: allcall_core::Dispatcher| {
        let outcome = sim.run(client.gather(checked(1))).remove(0);
        (outcome.code(), outcome.attempts, outcome.value::<usize>().copied())
    };
    assert_eq!(run(client.with(|options| options.retries(1))), (Code::DataLoss, 1, Some(3)));
    assert_eq!(run(client.with(|options| options.retries(1).retry_on([Code::DataLoss]))), (Code::Ok, 2, Some(4)));
    assert_eq!(run(client.with(|options| options.hedge(ms(10)))), (Code::Ok, 2, Some(4)));
}

#[test]
fn a_rejected_message_ends_its_stream_at_once_or_at_the_end() {
    let sim = Sim::new();
    let client = sim.dispatcher(|_| Script::reply("").messages(["good", "bad", "good"]).after(1));
    for (reject, lengths) in [(Verdict::reject as fn(_) -> _, &[4][..]), (Verdict::reject_at_end, &[4, 3, 4])] {
        let mut events: Vec<Event> =
            sim.run(client.streams([call("a", 0).check(is_good(reject)).tag("mine")]).collect());
        let Some(Event::Outcome(outcome)) = events.pop() else { panic!("{events:?}") };
        assert_eq!((outcome.code(), outcome.tag::<&str>()), (Code::DataLoss, Some(&"mine")));
        let seen = events.iter().map(|event| match event {
            Event::Message(message) if message.tag::<&str>() == Some(&"mine") => *message.value::<usize>().unwrap(),
            other => panic!("{other:?}"),
        });
        assert_eq!(Vec::from_iter(seen), lengths);
    }
}

#[test]
fn a_tag_comes_back_however_its_call_ends() {
    let sim = Sim::new();
    let client =
        sim.dispatcher(|attempt| if number(attempt) == 0 { Script::reply("") } else { Script::status(Code::Aborted) });
    let client = client.with(|options| options.window(2).concurrency(1).stop_on_error(true));
    let outcomes = sim.run(client.gather((0..9).map(|number| call("a", number).tag(number))));
    assert_eq!(Vec::from_iter(outcomes.iter().map(|outcome| *outcome.tag::<u64>().unwrap())), Vec::from_iter(0..9));
    assert_eq!((outcomes[8].code(), outcomes[8].tag::<u32>()), (Code::Cancelled, None));
}

/// How many of 100 calls a batch with a budget of 10,000 bytes has read or started, when its consumer takes one outcome.
fn ahead_of_consumer(script: Script, change: impl Fn(Call) -> Call) -> (usize, usize) {
    let (sim, read) = (Sim::new(), Arc::new(AtomicUsize::new(0)));
    let client = sim.dispatcher(move |_| script.clone().after(1));
    let input = calls("a", 100).into_iter().map(change).inspect(|_| _ = read.fetch_add(1, Ordering::Relaxed));
    let mut outcomes = client.with(|options| options.buffer_size(10_000).concurrency(1)).scatter(input);
    sim.run(async {
        outcomes.next().await;
        sim.sleep(1000).await;
    });
    (read.load(Ordering::Relaxed), sim.attempts().len())
}

#[test]
fn whatever_a_call_or_an_outcome_holds_counts_against_the_budget() {
    let large = "x".repeat(1000);
    let mut headers = Metadata::new();
    headers.append("large", &large).unwrap();
    assert_eq!(ahead_of_consumer(Script::reply(""), |call| call), (100, 100));
    assert!(ahead_of_consumer(Script::reply(""), |call| call.sized_tag((), 1000)).0 <= 11);
    assert!(ahead_of_consumer(Script::reply(""), |call| call.metadata(headers.clone())).0 <= 11);

    let inflating = Check::new(|_| async { Verdict::accept().with_value((), 1000) });
    assert!(ahead_of_consumer(Script::reply(""), |call| call.check(inflating.clone())).1 <= 11);
    assert!(ahead_of_consumer(Script::status(Code::Aborted).trailer("large", &large), |call| call).1 <= 11);
}

#[test]
fn a_cancel_ends_its_own_call_whether_running_or_queued() {
    let (sim, early, late) = (Sim::new(), Cancel::new(), Cancel::new());
    let client = sim.dispatcher(|_| Script::reply("").after(100)).with(|options| options.concurrency(1));
    early.cancel();
    let input = [
        call("a", 0).cancel(early),
        call("a", 1).cancel(late.clone()),
        call("a", 2),
        call("a", 3).cancel(late.clone()),
    ];
    let cancelling = async {
        sim.sleep(10).await;
        late.cancel();
    };
    let (outcomes, ()) = sim.run(join(client.gather(input), cancelling));
    assert_eq!(codes(&outcomes), [Code::Cancelled, Code::Cancelled, Code::Ok, Code::Cancelled]);
    assert_eq!(Vec::from_iter(outcomes.iter().map(|outcome| outcome.sent)), [false, true, true, false]);
    assert_eq!((sim.now_ms(), sim.attempts()[0].aborted, sim.attempts().len()), (110, true, 2));
}

#[test]
fn a_cancel_that_comes_after_its_call_ends_no_other() {
    let (sim, cancel) = (Sim::new(), Cancel::new());
    let client = sim.dispatcher(|_| Script::reply("").after(100)).with(|options| options.window(1));
    let cancelling = async {
        sim.sleep(150).await;
        cancel.cancel();
    };
    let (outcomes, ()) = sim.run(join(client.gather([call("a", 0).cancel(cancel.clone()), call("a", 1)]), cancelling));
    assert_eq!(codes(&outcomes), [Code::Ok; 2]);
}

#[test]
fn a_server_stream_is_refused_where_its_messages_would_be_lost() {
    let sim = Sim::new();
    let outcome = sim.run(sim.dispatcher(|_| Script::reply("")).call(call("a", 0).kind(CallKind::ServerStream)));
    assert_eq!((outcome.code(), outcome.sent), (Code::InvalidArgument, false));
}

#[test]
fn a_typed_method_fails_a_reply_of_another_type() {
    const ECHO: TypedMethod<Vec<u8>, String> = TypedMethod::new(METHOD);
    let sim = Sim::new();
    let client = sim.dispatcher(|attempt| Script::reply(attempt.request.clone()));
    let outcomes = sim.run(client.gather([ECHO.call("a", &b"hi".to_vec()), ECHO.call("a", &vec![0xff])]));
    assert_eq!((ECHO.reply(&outcomes[0]).unwrap().as_str(), outcomes[1].code()), ("hi", Code::Internal));
    let foreign = Outcome::new("a", METHOD, Ok("".into()));
    assert_eq!(ECHO.reply(&foreign).unwrap_err().code(), Code::InvalidArgument);
}

#[test]
fn responses_are_never_a_part_of_the_input() {
    let sim = Sim::new();
    let client = sim.dispatcher(|_| Script::reply("").after(1)).with(|options| options.quorum(2).window(1));
    let of_unknown_length = |count| {
        let mut calls = calls("a", count).into_iter();
        std::iter::from_fn(move || calls.next())
    };
    assert_eq!(sim.run(client.responses(of_unknown_length(5))).unwrap_err().code(), Code::Cancelled);
    assert_eq!(sim.run(client.responses(of_unknown_length(2))).unwrap().len(), 2);
}

#[test]
fn a_slow_header_callback_is_not_held_against_the_replicas() {
    let sim = Sim::new();
    let clock = sim.clock();
    let client = sim.dispatcher(|_| Script::reply("").after(1)).with(|options| {
        options.timeout(ms(5000)).metadata_with(move || {
            let slept = clock.sleep_until(clock.now() + ms(1500));
            async { Ok((slept.await, Metadata::new()).1) }
        })
    });
    let outcomes = sim.run(client.gather(calls(Address::spread(["a", "b", "c"]), 6)));
    assert_eq!((codes(&outcomes), sim.now_ms()), (vec![Code::Ok; 6], 1501));
    assert!(sim.attempts().iter().all(|record| record.attempt.timeout == Some(ms(3500))));
}

#[test]
fn a_retry_that_the_throttle_drops_is_hinted() {
    let sim = Sim::new();
    let client = sim.dispatcher(|_| Script::broken(Progress::MaybeProcessed));
    let last_hint = |retries| {
        let outcomes = sim.run(client.with(|options| options.retries(retries)).gather(calls("a", 600)));
        outcomes[599].result.clone().unwrap_err().hint()
    };
    assert_eq!((last_hint(0), last_hint(1)), (None, Some(Hint::RetriesThrottled)));
}
