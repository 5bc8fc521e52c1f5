//! Both halves of the relay, joined by a slow link, under the simulated clock.
#![cfg(not(target_arch = "wasm32"))]

use allcall_batch::sim::{Script, Sim};
use allcall_batch::transport::{Attempt, Progress};
use allcall_batch::{Address, Call, Cancel, Code, Dispatcher, Event, Metadata, Options, Status};
use allcall_relay::{Relay, RelayTransport, Wording};
use bytes::Bytes;
use futures_channel::mpsc;
use futures_util::future::{self, Either};
use futures_util::{Stream, StreamExt, stream};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

const ALLOWED: [&str; 3] = ["a:1", "b:1", "https://c:1/api"];

fn call(address: impl Into<Address>, request: impl Into<Bytes>) -> Call {
    Call::new(address, "pkg.Service/Method", request)
}

fn relay_to(servers: &Dispatcher) -> Relay {
    let wording =
        Wording { failure: |status| status.message().to_owned(), not_allowed: |address| format!("not {address}") };
    Relay::new(servers, servers, &ALLOWED.map(Address::from), wording)
}

fn delayed(sim: &Sim, packets: impl Stream<Item = Vec<u8>>, ms: u64) -> impl Stream<Item = Bytes> {
    packets
        .map(move |packet| future::join(sim.sleep(ms), future::ready(packet)))
        .buffered(1000)
        .map(|(_, packet)| packet.into())
}

/// Runs `page` over `relay`, with packets that take `ms` each way, and then lets a second pass.
fn relayed<T>(sim: &Sim, relay: &Relay, ms: u64, page: impl AsyncFnOnce(Dispatcher, RelayTransport) -> T) -> T {
    let (transport, from_page) = RelayTransport::new();
    let (serving, from_process) = relay.serve(delayed(sim, from_page, ms));
    let receiving = delayed(sim, from_process, ms).for_each(async |packet| transport.receive(packet));
    let link = async {
        let _ = future::join(serving, receiving).await;
        future::pending::<()>().await
    };
    let work = async {
        let result = page(sim.dispatcher_over(Arc::new(transport.clone())), transport.clone()).await;
        sim.sleep(1000).await;
        result
    };
    sim.run(async {
        match future::select(pin!(work), pin!(link)).await {
            Either::Left((result, _)) => result,
            Either::Right(_) => unreachable!("the link's future never ends"),
        }
    })
}

#[test]
fn a_call_that_a_server_ran_is_never_reported_as_unsent() {
    let (mut unsent_while_waiting, mut ran) = (0, 0);
    for seed in 0..300 {
        let (sim, mut random) = (Sim::seeded(seed), fastrand::Rng::with_seed(seed));
        let waits: Vec<_> = (0..8).map(|_| (random.u64(0..30), random.u64(0..30), random.u64(0..30))).collect();
        let servers = sim.dispatcher(move |attempt| {
            let (queued, connecting, after) = waits[usize::from(attempt.request[0])];
            Script::reply("").queued(queued).connecting(connecting).after(after)
        });
        let (cancel, cancel_at) = (Cancel::new(), random.u64(1..70));
        let outcomes = relayed(&sim, &relay_to(&servers), random.u64(0..6), async |page, _| {
            let page = page.with(|options| options.cancel(cancel.clone()));
            let cancelling = async {
                sim.sleep(cancel_at).await;
                cancel.cancel();
            };
            future::join(page.gather((0..8).map(|number| call("a:1", vec![number]))), cancelling).await.0
        });
        for record in sim.attempts() {
            let outcome = &outcomes[usize::from(record.attempt.request[0])];
            assert!(outcome.sent || !record.ran, "seed {seed}: {outcome:?}");
            assert!(record.is_over, "seed {seed}: an attempt outlived its call");
            unsent_while_waiting += usize::from(!outcome.sent);
            ran += usize::from(record.ran);
        }
    }
    assert!(unsent_while_waiting > 300 && ran > 300, "{unsent_while_waiting} unsent, {ran} ran");
}

#[test]
fn a_timeout_while_connecting_says_so_and_is_unsent() {
    let sim = Sim::new();
    let servers = sim.dispatcher(|_| Script::reply("").connecting(60_000));
    let outcome = relayed(&sim, &relay_to(&servers), 2, async |page, _| page.call(call("a:1", "")).await);
    assert_eq!((outcome.message(), outcome.sent), ("timed out after 30000 ms while connecting", false));
}

#[test]
fn spread_calls_leave_a_dead_replica_without_retries() {
    let sim = Sim::new();
    let servers = sim.dispatcher(|attempt| match attempt.address.as_str() {
        "a:1" => Script::broken(Progress::NotConnected).connecting(3),
        _ => Script::reply(attempt.request.clone()).after(5),
    });
    let outcomes = relayed(&sim, &relay_to(&servers), 1, async |page, _| {
        page.gather((0..200).map(|number| call(Address::spread(["a:1", "b:1"]), vec![number]))).await
    });
    assert!((0..200).all(|number| outcomes[usize::from(number)].result == Ok(vec![number].into())));
}

#[test]
fn only_allowed_addresses_are_called_and_only_as_they_were_written() {
    let sim = Sim::new();
    let servers = sim.dispatcher(|_| Script::reply(""));
    let refused = ["d:1", "a:2", "http://a:1", "http://c:1/api", "https://c:1", "https://c:1/api/../x", "unix:a"];
    let outcomes = relayed(&sim, &relay_to(&servers), 1, async |page, _| {
        page.gather(ALLOWED.iter().chain(&refused).map(|address| call(*address, ""))).await
    });
    assert!(outcomes[..3].iter().all(|outcome| outcome.is_ok()));
    for outcome in &outcomes[3..] {
        assert!(!outcome.is_ok() && !outcome.sent, "{outcome:?}");
    }
    assert_eq!(outcomes[3].code(), Code::PermissionDenied);
    assert_eq!(outcomes[3].message(), "not d:1");
    assert_eq!(sim.attempts().len(), 3);
}

#[test]
fn the_process_adds_its_headers_and_renews_its_token_and_the_page_keeps_its_policies() {
    let sim = Sim::new();
    let script = |attempt: &Attempt| match attempt.metadata.get("authorization") {
        Some("Bearer 0") => Script::status(Code::Unauthenticated).after(1),
        _ if attempt.request == "busy" => Script::status(Code::Unavailable).trailer("grpc-retry-pushback-ms", "-1"),
        _ if attempt.request == "down" => Script::status(Code::Unavailable),
        _ => Script::reply(""),
    };
    let header = |name, value| {
        let mut metadata = Metadata::new();
        metadata.append(name, value).unwrap();
        metadata
    };
    let tokens = AtomicU32::new(0);
    let servers = sim.dispatcher(script).with(|options| {
        let token = move || future::ok::<_, Status>(tokens.fetch_add(1, Ordering::Relaxed).to_string());
        options.retries(5).metadata(header("x-team", "ops")).token_with(token)
    });
    let outcomes = relayed(&sim, &relay_to(&servers), 1, async |page, _| {
        let page = page.with(|_| Options::new().retries(1).keep_metadata(true).metadata(header("x-typed", "yes")));
        [page.call(call("a:1", "")).await, page.call(call("a:1", "busy")).await, page.call(call("a:1", "down")).await]
    });
    assert_eq!(outcomes[1].trailers.get("grpc-retry-pushback-ms"), Some("-1"));
    assert_eq!(outcomes.map(|outcome| outcome.attempts), [1, 1, 2]);
    let attempts = sim.attempts();
    assert_eq!(attempts.len(), 5);
    let last = &attempts[4].attempt;
    let sent: Vec<_> = ["x-team", "x-typed", "authorization"].map(|name| last.metadata.get(name).unwrap()).into();
    assert_eq!((sent, last.previous_attempts), (vec!["ops", "yes", "Bearer 1"], 1));
    assert_eq!(last.longest_redial_wait.map(|wait| wait.as_millis()), Some(250));
    assert!(last.timeout.is_some_and(|left| left.as_secs() == 29));
}

#[test]
fn a_page_that_falls_behind_slows_a_stream_down_and_loses_nothing() {
    let sim = Sim::new();
    let messages = || (0..20_000u32).map(|number| [&number.to_be_bytes()[..], &[0; 1020]].concat());
    let servers = sim.dispatcher(move |_| Script::reply("").messages(messages()));
    relayed(&sim, &relay_to(&servers), 1, async |page, _| {
        let mut events = page.with(|options| options.buffer_size(64 << 10)).streams([call("a:1", "")]);
        let first = events.next().await;
        sim.sleep(5000).await;
        assert!(sim.attempts()[0].messages_read < 2000, "{}", sim.attempts()[0].messages_read);
        let mut events: Vec<_> = stream::iter(first).chain(events).collect().await;
        assert!(matches!(events.pop(), Some(Event::Outcome(outcome)) if outcome.is_ok()));
        assert_eq!(events.len(), 20_000);
        assert!(
            events
                .iter()
                .zip(messages())
                .all(|(event, sent)| matches!(event, Event::Message(got) if got.response == sent))
        );
    });
}

#[test]
fn a_list_of_requests_is_one_stream() {
    let sim = Sim::new();
    let servers = sim.dispatcher(|_| Script::reply("").messages(["sum"]));
    let outcome = relayed(&sim, &relay_to(&servers), 1, async |page, _| {
        page.call(call("a:1", "").requests(["1", "", "3"])).await
    });
    assert_eq!(outcome.result, Ok("sum".into()));
    assert_eq!(sim.attempts()[0].requests, ["1", "", "3"]);
}

#[test]
fn when_the_link_is_lost_every_call_ends_and_says_whether_it_may_have_run() {
    let sim = Sim::new();
    let servers =
        sim.dispatcher(|attempt| Script::hang().connecting(if attempt.request.is_empty() { 0 } else { 9000 }));
    let outcomes = relayed(&sim, &relay_to(&servers), 1, async |page, transport| {
        let page = page.with(|options| options.retries(3));
        let closing = async {
            sim.sleep(100).await;
            transport.close();
        };
        let mut outcomes = future::join(page.gather([call("a:1", ""), call("a:1", "slow")]), closing).await.0;
        outcomes.push(page.call(call("a:1", "")).await);
        outcomes
    });
    assert!(outcomes.iter().all(|outcome| outcome.message().contains("lost its link")));
    assert_eq!(Vec::from_iter(outcomes.iter().map(|outcome| outcome.sent)), [true, false, false]);
    assert!(sim.attempts().iter().all(|record| record.aborted));
}

#[test]
fn damaged_packets_reach_no_address_that_is_not_allowed() {
    let sim = Sim::new();
    let (transport, packets) = RelayTransport::new();
    let page = sim.dispatcher_over(Arc::new(transport));
    let packet = sim.run(async {
        match future::select(pin!(page.call(call("a:1", "request"))), pin!(pin!(packets).next())).await {
            Either::Right((packet, _)) => packet.unwrap(),
            Either::Left(_) => unreachable!("nothing answers the call"),
        }
    });
    let (mut random, mut refused) = (fastrand::Rng::with_seed(1), 0);
    let relay = relay_to(&sim.dispatcher(|_| Script::reply("")));
    for _ in 0..3000 {
        let mut damaged = packet.clone();
        damaged[random.usize(..packet.len())] = random.u8(..);
        let (sender, incoming) = mpsc::unbounded();
        sender.unbounded_send(Bytes::from(damaged)).unwrap();
        let (serving, _reports) = relay.serve(incoming.take_until(sim.sleep(5)));
        refused += usize::from(sim.run(serving).is_err());
    }
    let allowed = ALLOWED.map(|address| Address::from(address).endpoint().cloned());
    assert!(sim.attempts().iter().all(|record| allowed.contains(&record.attempt.address.endpoint().cloned())));
    assert!(refused > 100 && sim.attempts().len() > 100, "{refused} refused, {} made", sim.attempts().len());
}
