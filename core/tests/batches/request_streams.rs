//! Calls that send a list of requests, or a live stream of them.

use crate::{METHOD, ms};
use allcall_core::sim::{Script, Sim};
use allcall_core::transport::{Attempt, Failure, Piece, Progress, Replies, Reply, Requests, async_trait};
use allcall_core::{Bytes, Call, Code, Dispatcher, Event, Metadata, Outcome, Status, Transport};
use futures_util::{StreamExt, stream};
use std::sync::{Arc, Mutex};
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

/// Takes a request every 10 ms, and answers the half-close with all of them joined.
struct Joining {
    sim: Sim,
    /// The first attempt breaks after this many requests, at this progress.
    breaks: Mutex<Option<(usize, Progress)>>,
    /// What each attempt took, with a `.` for the half-close.
    log: Arc<Mutex<Vec<String>>>,
}

#[cfg_attr(not(target_arch = "wasm32"), async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait(?Send))]
impl Transport for Joining {
    async fn unary(&self, _: Attempt) -> Result<Reply, Failure> {
        panic!("a stream of requests was sent as one");
    }

    async fn request_stream(&self, _: Attempt, mut requests: Requests) -> Result<Replies, Failure> {
        let breaks = self.breaks.lock().unwrap().take();
        let position = self.log.lock().unwrap().len();
        self.log.lock().unwrap().push(String::new());
        for taken in 0.. {
            self.sim.sleep(10).await;
            if let Some((_, progress)) = breaks.filter(|&(after, _)| after == taken) {
                return Err(Failure::new(Status::new(Code::Unavailable, "broken"), progress));
            }
            let request = requests.next().await;
            self.log.lock().unwrap()[position] += request.as_ref().map_or(".", |bytes| str::from_utf8(bytes).unwrap());
            if request.is_none() {
                break;
            }
        }
        let joined = self.log.lock().unwrap()[position].clone();
        Ok(Box::pin(stream::iter([Ok(Piece::Message(joined.into())), Ok(Piece::End(Metadata::new()))])))
    }
}

fn world(breaks: Option<(usize, Progress)>) -> (Sim, Dispatcher, impl Fn() -> Vec<String>) {
    let (sim, log) = (Sim::new(), Arc::<Mutex<Vec<String>>>::default());
    let client = sim.dispatcher_over(Arc::new(Joining { sim: sim.clone(), breaks: breaks.into(), log: log.clone() }));
    (sim, client.with(|options| options.retries(1)), move || log.lock().unwrap().clone())
}

fn listed() -> Call {
    Call::new("a", METHOD, "").requests(["a", "b", "c"])
}

fn live() -> Call {
    Call::new("a", METHOD, "").live_requests(stream::iter(["a", "b", "c"].map(|text| Ok(Bytes::from(text)))))
}

#[test]
fn a_list_is_retried_and_hedged_from_its_start() {
    let (sim, client, log) = world(Some((2, Progress::MaybeProcessed)));
    assert_eq!(
        (sim.run(client.call(listed())).result.unwrap(), log()),
        ("abc.".into(), vec!["ab".into(), "abc.".into()])
    );

    let (sim, client, log) = world(None);
    assert_eq!(sim.run(client.with(|options| options.hedge(ms(25))).call(listed())).attempts, 2);
    assert_eq!(log(), ["abc.", "a"]);
}

#[test]
fn a_live_stream_is_sent_again_only_until_its_first_message_leaves() {
    for progress in [Progress::Unprocessed, Progress::MaybeProcessed] {
        let (sim, client, log) = world(Some((0, progress)));
        assert!(sim.run(client.call(live())).is_ok());
        assert_eq!(log(), ["", "abc."]);

        let (sim, client, log) = world(Some((1, progress)));
        let outcome = sim.run(client.call(live()));
        assert_eq!((outcome.code(), outcome.sent, log()), (Code::Unavailable, true, vec!["a".to_owned()]));
    }
}

#[test]
fn a_live_stream_is_not_hedged_or_shared_and_has_no_default_timeout() {
    let (sim, client, log) = world(None);
    let pause = stream::once(sim.sleep(100_000)).map(|()| Ok(Bytes::from("late")));
    let call = Call::new("a", METHOD, "").live_requests(pause);
    let outcomes = sim.run(client.with(|options| options.hedge(ms(1))).gather([call.clone(), call]));
    assert_eq!((outcomes[0].code(), outcomes[1].code(), outcomes[1].sent), (Code::Ok, Code::InvalidArgument, false));
    assert_eq!(log(), ["late."]);
}

#[test]
fn an_error_in_the_requests_fails_the_call_without_a_half_close() {
    let (sim, client, log) = world(None);
    let requests = stream::iter([Ok("a".into()), Err(Status::invalid_argument("line 2")), Ok("c".into())]);
    let outcome = sim.run(client.call(Call::new("a", METHOD, "").live_requests(requests)));
    assert_eq!((outcome.message(), outcome.sent, log()), ("line 2", true, vec!["a".to_owned()]));
}

#[test]
fn a_call_that_is_kept_open_never_half_closes() {
    for (call, taken) in [(listed(), "abc"), (live(), "abc"), (Call::new("a", METHOD, "x"), "x")] {
        let (sim, client, log) = world(None);
        let outcome = sim.run(client.with(|options| options.deadline(ms(60_000))).call(call.keep_open()));
        assert_eq!((outcome.code(), sim.now_ms(), log()), (Code::DeadlineExceeded, 60_000, vec![taken.to_owned()]));
    }
}

#[test]
fn a_two_way_stream_yields_its_replies_as_messages() {
    let (sim, client, _) = world(None);
    let events: Vec<Event> = sim.run(client.streams([live()]).collect());
    let [Event::Message(message), Event::Outcome(Outcome { result: Ok(_), .. })] = &events[..] else {
        panic!("{events:?}")
    };
    assert_eq!(message.response, "abc.");
}

#[test]
fn a_transport_that_cannot_stream_requests_sends_none() {
    struct OnlyUnary(Arc<dyn Transport>);

    #[cfg_attr(not(target_arch = "wasm32"), async_trait)]
    #[cfg_attr(target_arch = "wasm32", async_trait(?Send))]
    impl Transport for OnlyUnary {
        async fn unary(&self, attempt: Attempt) -> Result<Reply, Failure> {
            self.0.unary(attempt).await
        }
    }

    let sim = Sim::new();
    let client = sim.dispatcher_over(Arc::new(OnlyUnary(sim.dispatcher(|_| Script::reply("")).transport().clone())));
    for outcome in sim.run(client.gather([listed(), live()])) {
        assert_eq!((outcome.code(), outcome.sent), (Code::Unimplemented, false));
    }
    assert!(sim.attempts().is_empty());
}

#[test]
fn a_scripted_server_records_streamed_requests_and_replies_after_the_last() {
    use allcall_core::sim::Script;

    let sim = Sim::new();
    let dispatcher = sim.dispatcher(|attempt| match attempt.previous_attempts {
        0 => Script::status(Code::Unavailable).after(5),
        _ => Script::reply("stored"),
    });
    let listed = Call::new("a", "pkg.Files/Upload", "").requests(["x", "y"]);
    let outcome = sim.run(dispatcher.with(|options| options.retries(1)).call(listed));
    assert_eq!(outcome.result.unwrap(), "stored");
    assert_eq!(Vec::from_iter(sim.attempts().into_iter().map(|record| record.requests)), [["x", "y"]; 2]);

    let sim = Sim::new();
    let late = stream::once(sim.sleep(700)).map(|()| Ok("z".into()));
    let live = Call::new("a", "pkg.Files/Upload", "").live_requests(late);
    let outcome = sim.run(sim.dispatcher(|_| Script::reply("stored")).call(live));
    assert_eq!((outcome.is_ok(), sim.now_ms(), &sim.attempts()[0].requests[..]), (true, 700, &["z".into()][..]));
}
