//! Rows as the messages of one stream for each address.

use crate::{CHECK, codes, options};
use allcall_core::rows::{Job, JobOptions, Report, ResultRow, Row};
use allcall_core::sim::Sim;
use allcall_core::transport::{Attempt, Failure, Piece, Progress, Replies, Reply, Requests, async_trait};
use allcall_core::{Code, Dispatcher, Metadata, Status, Transport};
use futures_util::{StreamExt, stream};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

/// What the servers have seen.
#[derive(Default)]
struct Seen {
    /// For each address: the messages of its latest attempt, and whether that was half-closed.
    streams: BTreeMap<String, (usize, bool)>,
    /// The most messages that `fast:1` was ahead of `slow:1`.
    longest_lead: usize,
    notes: Vec<String>,
}

/// `slow:1` takes 10 ms over each message, and `flaky:1` breaks its first attempt after one. `early:1` answers
/// after one, and `late:1` gets no connection for a minute.
struct Servers(Sim, Arc<Mutex<Seen>>);

#[cfg_attr(not(target_arch = "wasm32"), async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait(?Send))]
impl Transport for Servers {
    async fn unary(&self, _: Attempt) -> Result<Reply, Failure> {
        panic!("a stream of requests was sent as one");
    }

    async fn request_stream(&self, attempt: Attempt, mut requests: Requests) -> Result<Replies, Failure> {
        let (name, mut count) = (attempt.address.as_str(), 0);
        self.0.sleep(if name == "late:1" { 60_000 } else { 0 }).await;
        while !(name == "early:1" && count == 1) && requests.next().await.is_some() {
            count += 1;
            {
                let Seen { streams, longest_lead, .. } = &mut *self.1.lock().unwrap();
                streams.insert(name.to_owned(), (count, false));
                let taken = |name| streams.get(name).map_or(0, |seen| seen.0);
                *longest_lead = taken("fast:1").saturating_sub(taken("slow:1")).max(*longest_lead);
            }
            if name == "flaky:1" && attempt.previous_attempts == 0 {
                return Err(Failure::new(Status::new(Code::Unavailable, "broken"), Progress::MaybeProcessed));
            }
            self.0.sleep(if name == "slow:1" { 10 } else { 0 }).await;
        }
        self.1.lock().unwrap().streams.insert(name.to_owned(), (count, true));
        Ok(Box::pin(stream::iter([Ok(Piece::Message("".into())), Ok(Piece::End(Metadata::new()))])))
    }
}

fn upload(
    change: impl FnOnce(Dispatcher) -> Dispatcher,
    options: JobOptions,
    messages: Vec<String>,
) -> Result<(Vec<ResultRow>, Report, Seen), Status> {
    let (sim, seen) = (Sim::new(), Arc::<Mutex<Seen>>::default());
    let client =
        change(sim.dispatcher_over(Arc::new(Servers(sim.clone(), seen.clone()))).with(|options| options.retries(1)));
    sim.run(async {
        let rows = stream::iter(messages).map(|json| Ok(Row::request(json)));
        let mut run = Job::new(&client, options).await.start_stream(rows).await?;
        let rows = run.by_ref().collect().await;
        seen.lock().unwrap().notes = run.notes().take().into_iter().map(|note| note.message).collect();
        Ok((rows, run.report().clone(), std::mem::take(&mut *seen.lock().unwrap())))
    })
}

fn to(addresses: &[&str]) -> JobOptions {
    JobOptions::new().addresses(addresses.iter().copied()).method("pkg.Files/Write").raw(true)
}

/// `count` messages of 192 KiB.
fn chunks(count: usize) -> Vec<String> {
    vec![format!("\"{}\"", "A".repeat(256 << 10)); count]
}

#[test]
fn a_large_input_goes_to_every_server_at_the_pace_of_the_slowest() {
    let (rows, _, seen) = upload(|client| client, to(&["fast:1", "flaky:1", "slow:1"]), chunks(60)).unwrap();
    assert_eq!(codes(&rows), [Code::Ok, Code::Unavailable, Code::Ok]);
    assert_eq!(Vec::from_iter(seen.streams.into_values()), [(60, true), (1, false), (60, true)]);
    assert!((10..=23).contains(&seen.longest_lead), "{}", seen.longest_lead);
    assert!(seen.notes.is_empty(), "{:?}", seen.notes);
}

#[test]
fn a_call_without_a_connection_does_not_hold_up_the_others_for_ever() {
    let (rows, _, seen) = upload(|client| client, to(&["fast:1", "late:1"]), chunks(30)).unwrap();
    assert_eq!((codes(&rows), rows[0].time().as_secs()), (vec![Code::Ok, Code::Unavailable], 30));
    assert_eq!(Vec::from_iter(seen.streams.into_values()), [(30, true)]);
}

#[test]
fn an_upload_that_is_answered_early_gets_a_warning() {
    let (_, report, seen) = upload(|client| client, to(&["early:1", "fast:1"]).live_input(true), chunks(3)).unwrap();
    assert!(report.is_success());
    assert_eq!(seen.notes, ["a server answered OK before all of the input was sent to it"]);
}

#[test]
fn a_small_input_is_retried_and_needs_no_concurrency() {
    let one_at_a_time = |client: Dispatcher| client.with(|options| options.concurrency(1));
    let (_, report, seen) = upload(one_at_a_time, to(&["flaky:1", "slow:1"]), chunks(3)).unwrap();
    assert_eq!((report.is_success(), Vec::from_iter(seen.streams.into_values())), (true, vec![(3, true); 2]));

    let refusal = upload(one_at_a_time, to(&["fast:1", "slow:1"]).live_input(true), chunks(3)).err().unwrap();
    assert!(refusal.message().contains("all 2 addresses at once"), "{refusal}");
}

#[test]
fn no_server_takes_a_part_for_the_whole() {
    let messages = || ["\"AA==\"", "7", "\"AA==\""].map(String::from).to_vec();
    assert!(upload(|client| client, to(&["fast:1"]), messages()).err().unwrap().message().contains("base64"));

    for (messages, taken) in [(messages(), vec![(1, false); 2]), (Vec::new(), Vec::new())] {
        let (rows, report, seen) =
            upload(|client| client, to(&["fast:1", "slow:1"]).live_input(true), messages).unwrap();
        assert_eq!((codes(&rows), report.error().is_some()), (vec![Code::InvalidArgument; 2], true));
        assert_eq!(Vec::from_iter(seen.streams.into_values()), taken);
    }
}

#[test]
fn a_method_that_takes_one_request_gets_no_stream() {
    let refusal = upload(|client| client, options(CHECK), vec!["{}".into(); 2]).err().unwrap();
    assert!(refusal.message().contains("takes one request"), "{refusal}");
}
