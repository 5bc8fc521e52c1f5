//! Several rows in one call, with closures. The command's tests run them with jq.

use crate::{codes, options, run};
use allcall_core::rows::{Expression, IndexSet, Job, JobOptions, Pairing, ResultRow, Row};
use allcall_core::schema::{Schema, parse_proto};
use allcall_core::sim::{Script, Sim};
use allcall_core::transport::Attempt;
use allcall_core::{Code, Status};
use fastrand::Rng;
use futures_util::{StreamExt, stream};
use prost::Message;
use serde_json::{Value, json};
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

const PROTO: &str = r#"syntax = "proto3"; package m;
    message Words { repeated string words = 1; }
    service Model { rpc Shout(Words) returns (Words); rpc Chat(stream Words) returns (stream Words); }"#;

#[derive(Clone, PartialEq, Message)]
struct Words {
    #[prost(string, repeated, tag = "1")]
    words: Vec<String>,
}

fn closure(function: impl Fn(Value) -> Vec<Value> + Send + Sync + 'static) -> Expression {
    Expression::new(move |json| {
        Ok(function(serde_json::from_str(json).unwrap()).iter().map(Value::to_string).collect())
    })
}

fn of_method(method: &str) -> JobOptions {
    let set = prost_types::FileDescriptorSet { file: vec![parse_proto("m.proto", PROTO).unwrap()] };
    let each = closure(|reply| reply["words"].as_array().cloned().unwrap_or_default());
    options(method).schema(Schema::from_descriptor_set(&set.encode_to_vec()).unwrap()).each(each)
}

/// A row is `{"w": WORD}`.
fn shouting() -> JobOptions {
    let words = |rows: Value| Vec::from_iter(rows.as_array().unwrap().iter().map(|row| row["w"].clone()));
    of_method("m.Model/Shout").map(closure(move |rows| vec![json!({"words": words(rows)})]))
}

fn rows(words: impl IntoIterator<Item = impl Into<Value>>) -> Vec<Row> {
    words.into_iter().map(|word| Row::request(json!({"w": word.into()}).to_string())).collect()
}

/// Refuses a request with a word that starts with `bad`, and leaves the word `lost` out of its reply.
fn shout(attempt: &Attempt) -> Script {
    let Words { words } = Words::decode(attempt.request.clone()).unwrap();
    if words.iter().any(|word| word.starts_with("bad")) {
        return Script::status(Code::InvalidArgument).after(1);
    }
    let words = words.iter().filter(|word| *word != "lost").map(|word| word.to_uppercase()).collect();
    Script::reply(Words { words }.encode_to_vec()).after(attempt.request.len() as u64 % 7)
}

fn sizes(sim: &Sim) -> Vec<usize> {
    sim.attempts().iter().map(|record| Words::decode(record.attempt.request.clone()).unwrap().words.len()).collect()
}

/// Each row's response without its quotes, or else its status.
fn results(rows: &[ResultRow]) -> Vec<String> {
    let result = |row: &ResultRow| match row.outcome().unwrap().code() {
        Code::Ok => row.response().unwrap_or_default().trim_matches('"').to_owned(),
        code => code.to_string(),
    };
    rows.iter().map(result).collect()
}

#[test]
fn each_row_gets_its_own_result_and_a_miscounted_reply_fails_its_rows() {
    let sim = Sim::new();
    let input = rows(["a", "b", "lost", "c", "d"]);
    let (rows, report) = run(&sim, &sim.dispatcher(shout), shouting().batch(2).keep(["w"]), input).unwrap();
    assert_eq!(results(&rows), ["A", "B", "FAILED_PRECONDITION", "FAILED_PRECONDITION", "D"]);
    assert_eq!(rows[2].outcome().unwrap().message(), "the reply gives 1 result for 2 rows, and each row must get one");
    assert_eq!((rows[4].index(), rows[4].seq(), rows[4].input()), (4, None, Some(r#"{"w":"d"}"#)));
    assert_eq!((sizes(&sim), report.succeeded(), report.failed()), (vec![2, 2, 1], 3, 2));
}

#[test]
fn a_result_that_is_selected_away_keeps_its_place() {
    let sim = Sim::new();
    let options = shouting().batch(3).select(closure(|word| Vec::from_iter((word != "B").then_some(word))));
    let (rows, _) = run(&sim, &sim.dispatcher(shout), options, rows(["a", "b", "c"])).unwrap();
    assert_eq!(results(&rows), ["A", "", "C"]);
}

#[test]
fn every_row_ends_right_whatever_is_bad_done_or_too_large() {
    for seed in 0..60 {
        let (sim, mut rng) = (Sim::new(), Rng::with_seed(seed));
        let (count, batch, most_bytes, width) =
            (rng.usize(1..150), rng.usize(1..40), rng.usize(60..600), rng.u64(1..3));
        let words = Vec::from_iter((0..count).map(|at| match rng.u8(..40) {
            0 | 1 => json!(format!("bad{at}")),
            2 => json!(at),
            3 => json!("x".repeat(700)),
            _ => json!(format!("w{at}{}", "y".repeat(rng.usize(..30)))),
        }));
        let mut done = IndexSet::default();
        for _ in 0..rng.usize(..20) {
            done.insert(rng.u64(..count as u64 * width));
        }
        let options = shouting().addresses((0..width).map(|at| format!("a{at}:1"))).pairing(Pairing::Cross);
        let options = options.batch(batch).batch_bytes(most_bytes).bisect(true);
        let client = sim.dispatcher(shout).with(|options| options.concurrency(3).window(4));
        let mut rows: Vec<ResultRow> = sim.run(async {
            let mut job = Job::new(&client, options).await;
            job.skip(done.clone());
            job.start(stream::iter(rows(words.clone())).map(Ok)).await.unwrap().collect().await
        });
        assert!(width > 1 || rows.is_sorted_by_key(ResultRow::index), "seed {seed}");
        rows.sort_by_key(ResultRow::index);
        let indices = Vec::from_iter((0..count as u64 * width).filter(|&index| !done.contains(index)));
        assert_eq!(Vec::from_iter(rows.iter().map(ResultRow::index)), indices, "seed {seed}");
        for (row, result) in rows.iter().zip(results(&rows)) {
            let word = words[row.input_row() as usize].as_str().filter(|word| word.len() < 700);
            let expected = word.filter(|word| !word.starts_with("bad")).map(str::to_uppercase);
            assert_eq!(result, expected.as_deref().unwrap_or("INVALID_ARGUMENT"), "seed {seed}");
            assert_eq!(
                (row.outcome().unwrap().sent, &*row.address()),
                (word.is_some(), &*format!("a{}:1", row.index() % width))
            );
        }
        assert!(sim.attempts().iter().all(|record| record.attempt.request.len() < most_bytes), "seed {seed}");
        assert!(sizes(&sim).iter().all(|&size| size <= batch), "seed {seed}");
    }
}

#[test]
fn requests_come_close_to_their_limit() {
    let sim = Sim::new();
    let input = rows((0..5000).map(|at| format!("{at:08}")));
    run(&sim, &sim.dispatcher(shout), shouting().batch_bytes(1001), input).unwrap();
    let sizes = sizes(&sim);
    assert!(sizes[..sizes.len() - 1].iter().all(|size| (95..=100).contains(size)), "{sizes:?}");
}

#[test]
fn bisecting_finds_one_bad_row_in_few_calls_and_only_when_asked() {
    let input = || rows((0..64).map(|at| if at == 21 { "bad" } else { "good" }));
    let sim = Sim::new();
    let (_, report) = run(&sim, &sim.dispatcher(shout), shouting().batch(64), input()).unwrap();
    assert_eq!((report.failed(), sizes(&sim)), (64, vec![64]));
    let sim = Sim::new();
    let (rows, report) = run(&sim, &sim.dispatcher(shout), shouting().batch(64).bisect(true), input()).unwrap();
    assert_eq!((report.failed(), sizes(&sim).len(), rows[21].outcome().unwrap().attempts), (1, 13, 7));
}

#[test]
fn bisecting_gives_up_when_everything_fails_and_leaves_an_outage_alone() {
    for (code, most_calls) in [(Code::InvalidArgument, 100 + 8 * 40), (Code::Unavailable, 100)] {
        let sim = Sim::new();
        let client = sim.dispatcher(move |_| Script::status(code).after(1)).with(|options| options.concurrency(8));
        let (rows, _) = run(&sim, &client, shouting().batch(100).bisect(true), rows(vec!["a"; 10_000])).unwrap();
        assert_eq!(codes(&rows), vec![code; 10_000]);
        assert!(sim.attempts().len() <= most_calls, "{}", sim.attempts().len());
    }
}

#[test]
fn bisecting_goes_on_when_every_batch_starts_with_a_bad_row() {
    let sim = Sim::new();
    let input = rows((0..1024).map(|at| if at % 16 == 0 { "bad" } else { "good" }));
    let (_, report) = run(&sim, &sim.dispatcher(shout), shouting().batch(16).bisect(true), input).unwrap();
    assert_eq!((report.failed(), report.succeeded()), (64, 960));
}

#[test]
fn a_deadline_in_the_middle_of_bisecting_leaves_no_row_out() {
    let sim = Sim::new();
    let client = sim.dispatcher(|attempt| shout(attempt).after(10));
    let client = client.with(|options| options.deadline(std::time::Duration::from_millis(35)));
    let input = rows(["a", "b", "c", "d", "bad", "e", "f", "g"]);
    let (rows, _) = run(&sim, &client, shouting().batch(8).bisect(true), input).unwrap();
    let (late, refused) = ("DEADLINE_EXCEEDED", "INVALID_ARGUMENT");
    assert_eq!(results(&rows), ["A", "B", "C", "D", late, late, refused, refused]);
}

#[test]
fn a_live_input_that_goes_quiet_sends_what_it_has() {
    let sim = Sim::new();
    let (client, clock) = (sim.dispatcher(shout), sim.clone());
    let pauses = [0, 10, 10, 5000, 10].into_iter().chain([90; 20]);
    let input = stream::iter(pauses.zip(rows(["a"; 25]))).then(move |(pause, row)| {
        let sleep = clock.sleep(pause);
        async move {
            sleep.await;
            Ok(row)
        }
    });
    let options = shouting().batch(100).live_input(true);
    let count = sim.run(async { Job::new(&client, options).await.start(input).await.unwrap().count().await });
    assert_eq!((count, sizes(&sim)), (25, vec![3, 13, 9]));
    assert!(sim.attempts()[0].started.as_millis() < 200);
}

#[test]
fn rows_before_a_broken_input_are_sent() {
    let sim = Sim::new();
    let client = sim.dispatcher(shout);
    let input = rows(["a", "b", "c"]).into_iter().map(Ok).chain([Err(Status::invalid_argument("broken"))]);
    sim.run(async {
        let mut run = Job::new(&client, shouting().batch(2)).await.start(stream::iter(input)).await.unwrap();
        assert_eq!(results(&run.by_ref().collect::<Vec<_>>().await), ["A", "B", "C"]);
        assert_eq!(run.report().error().unwrap().message(), "broken");
    });
}

#[test]
fn the_rows_of_a_stream_are_its_messages_and_each_must_get_a_reply() {
    for (replies, expected) in [(2, ["X", "X"]), (1, ["FAILED_PRECONDITION"; 2]), (3, ["FAILED_PRECONDITION"; 2])] {
        let sim = Sim::new();
        let reply = Words { words: vec!["X".into()] }.encode_to_vec();
        let client = sim.dispatcher(move |_| Script::reply("").after(1).messages(vec![reply.clone(); replies]));
        let input = ["a", "b"].map(|word| Row::request(json!({"words": [word]}).to_string()));
        let (rows, report) = run(&sim, &client, of_method("m.Model/Chat").batch(2), input.into()).unwrap();
        assert_eq!((results(&rows), report.is_success()), (expected.map(str::to_owned).to_vec(), replies == 2));
        assert_eq!(sim.attempts().len(), 1);
    }
}

#[test]
fn a_batch_that_cannot_give_each_row_a_result_is_refused() {
    let sim = Sim::new();
    for (options, cause) in [
        (of_method("m.Model/Shout").batch(2), "needs a map"),
        (shouting().bisect(true), "nothing to bisect"),
        (shouting().batch(2).max_messages(1), "end early"),
        (of_method("m.Model/Chat").batch(2).bisect(true), "cannot be bisected"),
        (shouting().batch(2).keep(["x"]), "the input has no column `x`"),
    ] {
        let refusal = run(&sim, &sim.dispatcher(shout), options, rows(["a"])).unwrap_err();
        assert!(refusal.message().contains(cause), "{refusal}");
    }
    assert!(sim.attempts().is_empty());
}
