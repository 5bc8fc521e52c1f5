//! The stages between a reply and its rows, with closures. The command's tests run them with jq.

use crate::{CHECK, GARBLED, SERVING, WATCH, codes, empty_rows, options, run};
use allcall_core::rows::{Expression, Groups, Job, JobOptions, Pairing, Planned, ResultRow, Row, WriteOptions, Writer};
use allcall_core::rows::{Preview, Selector};
use allcall_core::schema::Schema;
use allcall_core::sim::{Script, Sim};
use allcall_core::{Code, Hint, Status};
use futures_util::{StreamExt, stream};
use prost::Message;
use prost_types::field_descriptor_proto::{Label, Type};
use prost_types::{DescriptorProto, FieldDescriptorProto, FileDescriptorProto, FileDescriptorSet};
use prost_types::{MethodDescriptorProto, ServiceDescriptorProto};
use serde_json::{Value, json};
use std::time::Duration;
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

const NOT_SERVING: &[u8] = b"\x08\x02";
const LIST: &str = "shop.Shop/List";

#[derive(Clone, PartialEq, Message)]
struct ListRequest {
    #[prost(string, tag = "1")]
    page_token: String,
    #[prost(string, repeated, tag = "2")]
    shelves: Vec<String>,
    #[prost(message, optional, boxed, tag = "3")]
    inner: Option<Box<ListRequest>>,
}

#[derive(Clone, PartialEq, Message)]
struct Page {
    #[prost(string, tag = "1")]
    next_page_token: String,
    #[prost(string, repeated, tag = "2")]
    items: Vec<String>,
}

fn shop() -> JobOptions {
    let field = |name: &str, number, label: Label, type_name: Option<&str>| FieldDescriptorProto {
        name: Some(name.into()),
        number: Some(number),
        label: Some(label.into()),
        r#type: Some(if type_name.is_some() { Type::Message } else { Type::String }.into()),
        type_name: type_name.map(Into::into),
        ..Default::default()
    };
    let message = |name: &str, field| DescriptorProto { name: Some(name.into()), field, ..Default::default() };
    let (one, many) = (Label::Optional, Label::Repeated);
    let request = vec![
        field("page_token", 1, one, None),
        field("shelves", 2, many, None),
        field("inner", 3, one, Some(".shop.Request")),
    ];
    let list = MethodDescriptorProto {
        name: Some("List".into()),
        input_type: Some(".shop.Request".into()),
        output_type: Some(".shop.Page".into()),
        ..Default::default()
    };
    let file = FileDescriptorProto {
        name: Some("shop.proto".into()),
        package: Some("shop".into()),
        syntax: Some("proto3".into()),
        message_type: vec![
            message("Request", request),
            message("Page", vec![field("next_page_token", 1, one, None), field("items", 2, many, None)]),
        ],
        service: vec![ServiceDescriptorProto { name: Some("Shop".into()), method: vec![list], options: None }],
        ..Default::default()
    };
    options(LIST).schema(Schema::from_descriptor_set(&FileDescriptorSet { file: vec![file] }.encode_to_vec()).unwrap())
}

/// Three pages of two items. A token is as long as its page's number.
fn pages(attempt: &allcall_core::transport::Attempt) -> Script {
    let request = ListRequest::decode(attempt.request.clone()).unwrap();
    let number = request.inner.map_or(request.page_token, |inner| inner.page_token).len();
    let items = vec![format!("{number}a"), format!("{number}b")];
    Script::reply(Page { next_page_token: "x".repeat((number + 1) % 3), items }.encode_to_vec())
}

fn requests(sim: &Sim) -> Vec<ListRequest> {
    sim.attempts().iter().map(|record| ListRequest::decode(record.attempt.request.clone()).unwrap()).collect()
}

fn closure(function: fn(Value) -> Vec<Value>) -> Expression {
    Expression::new(move |json| {
        Ok(function(serde_json::from_str(json).unwrap()).iter().map(Value::to_string).collect())
    })
}

fn items() -> Expression {
    closure(|page| page["items"].as_array().unwrap().clone())
}

fn is_serving() -> Expression {
    Expression::test(|json| json == r#"{"status":"SERVING"}"#)
}

/// Each row as its `seq` and response, or its status.
fn told(rows: &[ResultRow]) -> String {
    let tell = |row: &ResultRow| {
        let start = row.outcome().map_or_else(|| row.seq().unwrap().to_string(), |outcome| outcome.code().to_string());
        start + &row.response().unwrap_or_default()
    };
    Vec::from_iter(rows.iter().map(tell)).join(" ")
}

#[test]
fn an_unexpected_reply_fails_for_every_policy_and_is_kept() {
    let sim = Sim::new();
    let client =
        sim.dispatcher(|attempt| Script::reply(if attempt.previous_attempts < 2 { NOT_SERVING } else { SERVING }));
    let (rows, report) =
        run(&sim, &client.with(|options| options.quorum(1)), options(CHECK).expect(is_serving()), empty_rows(1))
            .unwrap();
    assert_eq!((told(&rows).as_str(), report.is_success()), (r#"FAILED_PRECONDITION{"status":"NOT_SERVING"}"#, false));

    let retrying = client.with(|options| options.retries(2).retry_on([Code::FailedPrecondition]));
    let (rows, report) = run(&sim, &retrying, options(CHECK).expect(is_serving()), empty_rows(1)).unwrap();
    assert_eq!((told(&rows).as_str(), report.is_success()), (r#"OK{"status":"SERVING"}"#, true));

    let (_, report) = run(&sim, &client, options(CHECK).expect(is_serving()), Vec::new()).unwrap();
    assert!(report.lacks_calls() && !report.is_success());
}

#[test]
fn an_unexpected_message_ends_its_stream() {
    let sim = Sim::new();
    let client = sim.dispatcher(|_| Script::hang().messages([SERVING, NOT_SERVING, SERVING]));
    let status = closure(|reply| vec![reply["status"].clone()]);
    let (rows, _) = run(&sim, &client, options(WATCH).expect(is_serving()).select(status), empty_rows(1)).unwrap();
    assert_eq!(told(&rows), r#"0"SERVING" FAILED_PRECONDITION"NOT_SERVING""#);
}

#[test]
fn an_expression_that_fails_fails_its_call_alone_and_loses_no_reply() {
    let sim = Sim::new();
    let client =
        sim.dispatcher(|attempt| Script::reply(if attempt.address.as_str() == "a:1" { SERVING } else { NOT_SERVING }));
    let picky = Expression::new(|json| {
        if json.contains("NOT") { Err(Status::invalid_argument("no")) } else { Ok(vec![" [1,\n 2]".into()]) }
    });
    let (rows, _) = run(&sim, &client, options(CHECK).addresses(["a:1", "b:1"]).select(picky), empty_rows(2)).unwrap();
    assert_eq!(told(&rows), r#"OK[1,2] INVALID_ARGUMENT{"status":"NOT_SERVING"}"#);

    for (results, hint) in [(vec!["1", "2"], Some(Hint::RowForEach)), (vec!["{"], None)] {
        let select = Expression::new(move |_| Ok(results.iter().map(|&json| json.into()).collect()));
        let (rows, _) = run(&sim, &client, options(CHECK).select(select), empty_rows(1)).unwrap();
        assert_eq!(rows[0].outcome().unwrap().result.as_ref().unwrap_err().hint(), hint);
    }
}

#[test]
fn tokens_are_followed_and_the_rest_of_the_request_stays() {
    let sim = Sim::new();
    let request = vec![Row::request(r#"{"shelves":["top"]}"#)];
    let (rows, report) = run(&sim, &sim.dispatcher(pages), shop().paginate().each(items()), request).unwrap();
    assert_eq!(told(&rows), r#"0"0a" 1"0b" 2"1a" 3"1b" 4"2a" 5"2b" OK"#);
    assert_eq!((report.calls(), report.messages()), (1, 6));
    let expected =
        ["", "x", "xx"].map(|token| ListRequest { page_token: token.into(), shelves: vec!["top".into()], inner: None });
    assert_eq!(requests(&sim), expected);
}

#[test]
fn next_replaces_lists_and_merges_nested_messages() {
    let sim = Sim::new();
    let next = closure(|page| {
        page.get("nextPageToken")
            .map(|token| json!({"shelves": [token], "inner": {"page_token": token}}))
            .into_iter()
            .collect()
    });
    let request = vec![Row::request(r#"{"shelves":["top"],"inner":{"shelves":["low"]}}"#)];
    let (rows, _) = run(&sim, &sim.dispatcher(pages), shop().next(next), request).unwrap();
    assert_eq!((rows.len(), codes(&rows)), (4, vec![Code::Ok]));
    let inner = ListRequest { page_token: "xx".into(), shelves: vec!["low".into()], inner: None };
    assert_eq!(
        requests(&sim)[2],
        ListRequest { page_token: String::new(), shelves: vec!["xx".into()], inner: Some(inner.into()) }
    );

    let same = closure(|_| vec![json!({"inner": {"pageToken": "x"}})]);
    let (rows, _) = run(&sim, &sim.dispatcher(pages), shop().next(same), empty_rows(1)).unwrap();
    assert_eq!((rows.len(), codes(&rows)), (3, vec![Code::Internal]));
}

#[test]
fn a_page_that_is_not_followed_gets_a_hint_and_a_method_without_tokens_is_refused() {
    let sim = Sim::new();
    let client = sim.dispatcher(pages);
    let notes = sim.run(async {
        let mut run =
            Job::new(&client, shop()).await.start(stream::iter(empty_rows(3).into_iter().map(Ok))).await.unwrap();
        run.by_ref().count().await;
        run.notes().take()
    });
    assert_eq!(Vec::from_iter(notes.iter().map(|note| note.hint)), [Some(Hint::FollowPages)]);
    let refusal = run(&sim, &client, options(CHECK).paginate(), empty_rows(1)).unwrap_err();
    assert_eq!((refusal.hint(), sim.attempts().len()), (Some(Hint::GiveNextPage), 3));
}

#[test]
fn max_messages_counts_the_rows_that_are_shown() {
    let sim = Sim::new();
    let (rows, _) =
        run(&sim, &sim.dispatcher(pages), shop().paginate().each(items()).max_messages(3), empty_rows(1)).unwrap();
    assert_eq!((told(&rows).as_str(), sim.attempts().len()), (r#"0"0a" 1"0b" 2"1a" OK"#, 2));

    let endless = sim.dispatcher(|_| Script::hang().messages([NOT_SERVING, SERVING, SERVING]));
    let serving = closure(|reply| if reply["status"] == "SERVING" { vec![true.into()] } else { Vec::new() });
    let (rows, _) = run(&sim, &endless, options(WATCH).select(serving).max_messages(1), empty_rows(1)).unwrap();
    assert_eq!(told(&rows), "1true OK");

    let garbled = sim.dispatcher(|_| Script::hang().messages([GARBLED; 3]));
    assert_eq!(told(&run(&sim, &garbled, options(WATCH).max_messages(2), empty_rows(1)).unwrap().0), "0 1 INTERNAL");
}

#[test]
fn each_keeps_unary_calls_in_input_order() {
    let sim = Sim::new();
    let client = sim.dispatcher(|attempt| pages(attempt).after(if attempt.address.as_str() == "a:1" { 50 } else { 1 }));
    let (rows, _) = run(&sim, &client, shop().addresses(["a:1", "b:1"]).each(items()), empty_rows(2)).unwrap();
    assert_eq!(
        Vec::from_iter(rows.iter().map(|row| (row.index(), row.time().as_millis()))),
        [[(0, 50); 3], [(1, 1); 3]].concat()
    );
}

#[test]
fn failures_group_by_their_cause_without_their_address() {
    let sim = Sim::new();
    let client = sim.dispatcher(|attempt| match attempt.address.as_str() {
        dead @ ("a:1" | "a:11") => {
            let status = Status::new(Code::Unavailable, format!("cannot reach {dead}, nor a:111"));
            Script::fail(allcall_core::transport::Failure::new(status, allcall_core::transport::Progress::NotConnected))
        }
        odd => Script::reply(if odd == "c:1" { NOT_SERVING } else { SERVING }),
    });
    let fleet = options(CHECK).addresses(["a:1", "b:1", "c:1", "a:11", "d:1", "e:1"]).pairing(Pairing::Cross);
    let (rows, _) =
        run(&sim, &client, fleet.select(closure(|reply| vec![reply["status"].clone()])), empty_rows(1)).unwrap();
    let (mut groups, mut out) = (Groups::new(), Vec::new());
    rows.iter().for_each(|row| groups.add(row));
    WriteOptions::new().groups_as_json_lines(&groups.sorted(), &mut out);
    let expected = r#"{"status":"OK","value":"SERVING","count":3,"addresses":["b:1","d:1","e:1"]}
{"status":"UNAVAILABLE","message":"cannot reach ADDRESS, nor a:111","count":2,"addresses":["a:1","a:11"]}
{"status":"OK","value":"NOT_SERVING","count":1,"addresses":["c:1"]}
"#;
    assert_eq!(String::from_utf8(out).unwrap(), expected);
}

#[test]
fn rows_that_are_selected_after_their_run_group_as_if_the_job_had_selected() {
    let by_status = || {
        Expression::named("by status", |json| match json {
            "{}" => Ok(Vec::new()),
            _ if json.contains("SERVICE_UNKNOWN") => Err(Status::invalid_argument("no such service")),
            _ => Ok(vec![json.len().to_string()]),
        })
    };
    let sim = Sim::new();
    let client = sim.dispatcher(|attempt| match attempt.address.as_str() {
        "b:1" => Script::reply(NOT_SERVING),
        "c:1" => Script::reply(GARBLED),
        "d:1" => Script::reply(&b""[..]),
        "e:1" => Script::reply(&b"\x08\x03"[..]),
        _ => Script::reply(SERVING),
    });
    let fleet = (options(CHECK).addresses(["a:1", "b:1", "c:1", "d:1", "e:1", "f:1"]).pairing(Pairing::Cross))
        .expect(Expression::test(|json| !json.contains("NOT_SERVING")));
    let (mut during, mut after) = (Groups::new(), Groups::new());
    for row in run(&sim, &client, fleet.clone().select(by_status()), empty_rows(1)).unwrap().0 {
        during.add(&row);
    }
    let selector = Selector::new(by_status(), &Preview::default()).unwrap();
    let (rows, _) = run(&sim, &client, fleet, empty_rows(1)).unwrap();
    let numbers = Vec::from_iter(rows.iter().filter_map(|row| after.add_selected(row, &selector)));
    assert_eq!(numbers, [0, 1, 2, 3, 4, 0]);
    let [during, after] = [during, after].map(|groups| {
        let mut out = Vec::new();
        WriteOptions::new().groups_as_json_lines(&groups.sorted(), &mut out);
        String::from_utf8(out).unwrap()
    });
    assert_eq!(after, during);
}

#[test]
fn a_csv_takes_its_columns_from_the_first_response_and_rows_have_their_times() {
    let sim = Sim::new();
    let client = sim.dispatcher(|attempt| {
        if attempt.address.as_str() == "a:1" { Script::status(Code::NotFound) } else { Script::reply(SERVING).after(5) }
    });
    let options =
        options(CHECK).addresses(["a:1", "b:1"]).select(closure(|reply| vec![json!({"is": reply["status"], "n": 1})]));
    let text = sim.run(async {
        let mut run =
            Job::new(&client, options).await.start(stream::iter(empty_rows(2).into_iter().map(Ok))).await.unwrap();
        let mut writer = Writer::csv(run.preview(), WriteOptions::new().timestamps(Duration::from_secs(86_400)));
        let mut out = writer.header().to_vec();
        while let Some(row) = run.next().await {
            writer.write(&row, &mut out);
        }
        writer.finish(&mut out);
        String::from_utf8(out).unwrap()
    });
    let lines = Vec::from_iter(text.lines());
    assert_eq!(
        lines[0],
        "index,address,method,code,status,message,response.is,response.n,details,attempts,elapsed_ms,sent,time"
    );
    assert!(
        lines[1].contains("NOT_FOUND") && lines[2].ends_with("OK,,SERVING,1,,1,5.000,,1970-01-02T00:00:00.005Z"),
        "{text}"
    );
}

#[test]
fn excluded_calls_are_counted_and_the_others_keep_their_indices() {
    let sim = Sim::new();
    let client = sim.dispatcher(|_| Script::reply(SERVING));
    let fleet = || options(CHECK).addresses(["a:1", "http://B:1", "c:1"]);
    let (rows, report) = run(&sim, &client, fleet().pairing(Pairing::Cross).exclude(["b:1"]), empty_rows(2)).unwrap();
    assert_eq!(
        (Vec::from_iter(rows.iter().map(ResultRow::index)), report.excluded(), report.is_success()),
        (vec![0, 2, 3, 5], 2, true)
    );

    let (rows, report) =
        run(&sim, &client, fleet().pairing(Pairing::Spread).exclude(["a:1", "b:1"]), empty_rows(4)).unwrap();
    assert!(rows.len() == 4 && rows.iter().all(|row| row.address() == "c:1") && report.excluded() == 0);

    let refusal = run(&sim, &client, fleet().exclude(["b:2"]), empty_rows(3)).unwrap_err();
    assert_eq!((refusal.message(), sim.attempts().len()), ("b:2 is to be excluded, but is none of the addresses", 8));
}

#[test]
fn a_dry_run_reports_each_misfit_once_and_makes_no_call() {
    let sim = Sim::new();
    let client = sim.dispatcher(|_| Script::reply(SERVING));
    let rows = [r#"{"servise":"x"}"#, r#"{ "service": "x" }"#, "[]"].map(|json| Ok(Row::request(json)));
    let (options, mut lines) = (options(CHECK).addresses(["a:1", "b:1"]).pairing(Pairing::Cross), Vec::new());
    let visit = |planned| {
        lines.push(if let Planned::Call(line) = planned { line } else { "misfit".to_owned() });
        true
    };
    let plan = sim.run(async { Job::new(&client, options).await.dry_run(stream::iter(rows), visit).await }).unwrap();
    let call = |address| format!(r#"{{"address":"{address}","method":"{CHECK}","request":{{"service":"x"}}}}"#);
    assert_eq!(lines, ["misfit", &call("a:1"), &call("b:1"), "misfit"]);
    assert_eq!((plan.calls, plan.misfits, sim.attempts().len()), (2, 2, 0));
}
