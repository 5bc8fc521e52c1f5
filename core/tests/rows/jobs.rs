//! From rows to calls, and from replies to result rows.

use crate::{CHECK, GARBLED, SERVING, WATCH, codes, empty_rows, options, run};
use allcall_core::rows::{IndexSet, InputFormat, Job, JobOptions, Layout, Pairing, ReadOptions, ResultRow, Row, Shard};
use allcall_core::sim::{Script, Sim};
use allcall_core::transport::Progress;
use allcall_core::{Code, Hint, Status};
use futures_util::{StreamExt, stream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

#[test]
fn a_reply_that_does_not_decode_is_a_failure_for_every_policy() {
    let sim = Sim::new();
    let client = sim.dispatcher(|_| Script::reply(GARBLED).after(1)).with(|options| options.concurrency(1));
    let (rows, report) =
        run(&sim, &client.with(|options| options.stop_on_error(true)), options(CHECK), empty_rows(200)).unwrap();
    let made = sim.attempts().iter().filter(|record| record.attempt.method.as_str() == CHECK).count();
    assert_eq!((&codes(&rows)[..2], made, report.unsent()), (&[Code::Internal, Code::Cancelled][..], 1, 199));

    let (rows, report) = run(&sim, &client.with(|options| options.quorum(2)), options(CHECK), empty_rows(4)).unwrap();
    assert_eq!(codes(&rows), [Code::Internal, Code::Internal, Code::Internal, Code::Cancelled]);
    assert!(!report.is_success() && rows[3].outcome().unwrap().message().contains("out of reach"));
}

#[test]
fn a_stream_outlasts_a_garbled_message_unless_a_policy_waits_for_failures() {
    let sim = Sim::new();
    let client = sim.dispatcher(|_| Script::reply("").messages([GARBLED, SERVING]).after(1));
    let (rows, _) = run(&sim, &client, options(WATCH), empty_rows(1)).unwrap();
    let responses = Vec::from_iter(rows.iter().map(|row| row.response().map(String::from)));
    assert_eq!(responses, [None, Some(r#"{"status":"SERVING"}"#.to_owned()), None]);
    assert!(rows[2].outcome().unwrap().message().starts_with("message 0: cannot decode"));

    let endless = sim.dispatcher(|_| Script::hang().messages([GARBLED])).with(|options| options.stop_on_error(true));
    assert_eq!(
        codes(&run(&sim, &endless, options(WATCH), empty_rows(2)).unwrap().0),
        [Code::Internal, Code::Cancelled]
    );
}

#[test]
fn rows_pair_cross_or_spread_and_keep_their_indices_in_a_shard() {
    let sim = Sim::new();
    let client = sim.dispatcher(|_| Script::reply("").after(1));
    let placed = |options: JobOptions, count| {
        let (rows, _) = run(&sim, &client, options.addresses(["a:1", "b:1"]), empty_rows(count))?;
        let place = |row: &ResultRow| format!("{}:{}{}", row.index(), row.input_row(), &row.address()[..1]);
        Ok::<_, Status>(Vec::from_iter(rows.iter().map(place)).join(" "))
    };
    assert_eq!(placed(options(CHECK), 2).unwrap(), "0:0a 1:1b");
    assert_eq!(placed(options(CHECK).pairing(Pairing::Cross), 2).unwrap(), "0:0a 1:0b 2:1a 3:1b");
    assert_eq!(placed(options(CHECK).pairing(Pairing::Spread), 3).unwrap(), "0:0a 1:1b 2:2a");
    assert_eq!(
        placed(options(CHECK).pairing(Pairing::Cross).shard(Shard::new(1, 3).unwrap()), 3).unwrap(),
        "1:0b 4:2a"
    );
    let mismatch = placed(options(CHECK), 3).unwrap_err();
    assert_eq!(
        (mismatch.message(), mismatch.hint()),
        ("cannot broadcast: 2 addresses but 3 requests", Some(Hint::CrossOrSpread))
    );
}

#[test]
fn calls_that_are_skipped_count_towards_the_quorum() {
    let (sim, mut done) = (Sim::new(), IndexSet::default());
    let client = sim.dispatcher(|_| Script::reply("").after(1)).with(|options| options.quorum(2).concurrency(1));
    done.insert(0);
    let (rows, report) = sim.run(async {
        let mut job = Job::new(&client, options(CHECK)).await;
        job.skip(done);
        let mut run = job.start(stream::iter(empty_rows(3)).map(Ok)).await.unwrap();
        (run.by_ref().collect::<Vec<_>>().await, run.report().clone())
    });
    assert_eq!((codes(&rows), rows[0].index(), report.is_success()), (vec![Code::Ok, Code::Cancelled], 1, true));
}

#[test]
fn results_that_are_given_as_calls_are_not_sent_as_empty_requests() {
    let sim = Sim::new();
    let client = sim.dispatcher(|_| Script::reply(""));
    let result = || vec![Row::call(format!(r#"{{"index":0,"address":"b:1","method":"{CHECK}","response":{{}}}}"#))];
    for options in [JobOptions::new().lenient(true), JobOptions::new().lenient(true).raw(true)] {
        let (rows, _) = run(&sim, &client, options, result()).unwrap();
        assert_eq!(rows[0].outcome().unwrap().result.as_ref().unwrap_err().hint(), Some(Hint::SendEmptyRequests));
    }
    assert!(sim.attempts().is_empty());
    assert!(run(&sim, &client, JobOptions::new().lenient(true).request("{}"), result()).unwrap().1.is_success());
}

#[test]
fn servers_that_cannot_give_the_schema_are_asked_once_for_all_rows() {
    let sim = Sim::new();
    let client = sim.dispatcher(|_| Script::broken(Progress::NotConnected));
    let replicas = (0..300).map(|number| format!("replica-{number}:1"));
    let (rows, _) = run(
        &sim,
        &client,
        options("pkg.Service/Method").addresses(replicas).pairing(Pairing::Spread),
        empty_rows(2000),
    )
    .unwrap();
    assert_eq!((codes(&rows), sim.attempts().len()), (vec![Code::Unavailable; 2000], 300));
    assert_eq!(rows[0].address(), "replica-0:1 and 299 more replicas");
}

#[test]
fn copied_input_counts_against_the_budget() {
    let (sim, read) = (Sim::new(), Arc::new(AtomicUsize::new(0)));
    let client = sim.dispatcher(|_| Script::hang()).with(|options| options.buffer_size(1 << 20));
    let (padded, counter) = (format!(r#"{{"request":{{}},"note":"{}"}}"#, "x".repeat(100_000)), read.clone());
    let rows = stream::iter(0..1000).map(move |_| {
        counter.fetch_add(1, Ordering::Relaxed);
        Ok(Row::call(padded.clone()))
    });
    sim.run(async {
        let mut run = Job::new(&client, options(CHECK).lenient(true).copy_input(true)).await.start(rows).await.unwrap();
        futures_util::future::select(run.next(), sim.sleep(1000)).await;
    });
    assert_eq!(read.load(Ordering::Relaxed), 11);
}

#[cfg(not(target_arch = "wasm32"))]
#[test]
fn a_job_can_move_between_threads() {
    fn on_another_thread<T: Send>(work: T) -> T {
        work
    }
    let sim = Sim::new();
    let client = sim.dispatcher(|_| Script::reply(SERVING));
    let count = sim.run(on_another_thread(async {
        let job = Job::new(&client, options(CHECK)).await;
        job.start(stream::iter(empty_rows(2)).map(Ok)).await.unwrap().count().await
    }));
    assert_eq!(count, 2);
}

fn calls_of(text: &str, options: ReadOptions) -> Result<Vec<ResultRow>, Status> {
    let sim = Sim::new();
    let options = options.layout(Layout::Calls).ignore_unknown_columns(true);
    sim.run(async {
        let job_options = crate::options(CHECK).request("{}").copy_input(true);
        let mut job = Job::new(&sim.dispatcher(|_| Script::reply("")), job_options).await;
        let rows = Vec::from_iter(job.reader(options).await?.rows(text.as_bytes()));
        Ok(job.start(stream::iter(rows)).await?.collect().await)
    })
}

#[test]
fn a_misspelt_or_repeated_part_of_a_call_is_never_passed_over() {
    let text = r#"{"Address":"b:1"} {"methd":"a.B/C"} {"request":{},"request":{}} {"address":"b:1","adress":1,"headers":{"a":"secret"}}"#;
    let rows = calls_of(text, ReadOptions::new("in", InputFormat::Json)).unwrap();
    let messages = Vec::from_iter(rows.iter().map(|row| row.outcome().unwrap().message()));
    for (message, words) in
        messages.iter().zip(["did you mean `address`?", "did you mean `method`?", "`request` twice"])
    {
        assert!(message.contains(words), "{message}");
    }
    assert_eq!((messages[3], rows[3].input()), ("", Some(r#"{"address":"b:1","adress":1}"#)));

    let refusal = calls_of("adress,service\nb:1,x\n", ReadOptions::new("in", InputFormat::Csv)).unwrap_err();
    assert!(refusal.message().contains("did you mean `address`?"), "{refusal}");
}

/// Work that grew with the square of either size would take hours.
#[test]
fn a_very_wide_table_and_a_cell_of_very_many_lines_are_read_whole() {
    let others = String::from_iter((0..15_000).map(|column| format!("c{column},")));
    let lines = "ab\n".repeat(300_000);
    let text = format!("{others}service\n{}\"{lines}\"\n", ",".repeat(15_000));
    let rows = calls_of(&text, ReadOptions::new("in", InputFormat::Csv)).unwrap();
    let input: serde_json::Value = serde_json::from_str(rows[0].input().unwrap()).unwrap();
    assert_eq!((codes(&rows), input.as_object().unwrap().len()), (vec![Code::Ok], 15_001));
    assert!(input["service"] == lines.as_str());
}
