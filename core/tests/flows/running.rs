//! Order, broadcasting, limits and failures. Every step is a health check, and a server's name says how it answers.

use allcall_core::flow::{Flow, FlowOptions};
use allcall_core::graph::Ending;
use allcall_core::rows::{JobOptions, ResultRow, Row};
use allcall_core::sim::{Script, Sim};
use allcall_core::{Code, Dispatcher, Status};
use futures_util::{StreamExt, stream};
use std::time::Duration;
#[cfg(target_arch = "wasm32")]
use wasm_bindgen_test::wasm_bindgen_test as test;

const SERVING: &[u8] = b"\x08\x01";
const NOT_SERVING: &[u8] = b"\x08\x02";

/// Each answer takes 10 ms.
fn client(sim: &Sim) -> Dispatcher {
    sim.dispatcher(|attempt| match attempt.address.as_str() {
        "down:1" => Script::status(Code::Unavailable).after(10),
        "silent:1" => Script::hang(),
        "sick:1" => Script::reply(NOT_SERVING).after(10),
        _ => Script::reply(SERVING).after(10),
    })
}

/// A flow with these inputs, whose steps all check health.
fn flow(inputs: &str, steps: &[(&str, &str)], output: &str) -> Flow {
    let step = |(name, keys): &(&str, &str)| format!("  {name}: {{call: grpc.health.v1.Health/Check, {keys}}}\n");
    let steps = String::from_iter(steps.iter().map(step));
    Flow::parse("f.yaml", &format!("inputs: {inputs}\nsteps:\n{steps}outputs: {{out: '{output}'}}")).unwrap()
}

fn options() -> FlowOptions {
    FlowOptions::new().reflection(false)
}

/// The JSON of the one output.
fn run(sim: &Sim, client: &Dispatcher, steps: &[(&str, &str)], output: &str) -> Result<String, Status> {
    let outputs = sim.run(flow("[]", steps, output).run(client, options())).unwrap().outputs?;
    Ok(outputs["{\"out\":".len()..outputs.len() - 1].to_owned())
}

/// The first letter of each attempt's address, and when it started.
fn starts(sim: &Sim) -> String {
    let attempts = sim.attempts();
    let mut starts =
        Vec::from_iter(attempts.iter().map(|one| (one.started.as_millis(), &one.attempt.address.as_str()[..1])));
    starts.sort_unstable();
    Vec::from_iter(starts.iter().map(|(ms, name)| format!("{name}{ms}"))).join(" ")
}

#[test]
fn steps_run_as_soon_as_those_that_they_need_have_ended() {
    let sim = Sim::new();
    let steps = [
        ("last", "to: ['d:1'], after: second"),
        ("first", "to: ['a:1']"),
        ("beside", "to: ['b:1']"),
        ("second", "to: ['c:1'], request: '{service: $first[0].status}'"),
        ("never", "to: ['e:1'], when: '$first == []'"),
    ];
    assert_eq!(run(&sim, &client(&sim), &steps, "[$last[].status, $never]").unwrap(), r#"["SERVING",[]]"#);
    assert_eq!(starts(&sim), "a0 b0 c10 d20");
    assert_eq!(sim.attempts()[2].attempt.request, b"\x0a\x07SERVING"[..]);
}

#[test]
fn results_broadcast() {
    let calls = |keys: &str| {
        let sim = Sim::new();
        run(&sim, &client(&sim), &[("s", keys)], "null")?;
        let call = |one: &allcall_core::sim::Record| {
            let service = String::from_utf8_lossy(one.attempt.request.get(2..).unwrap_or_default());
            format!("{}{service}", &one.attempt.address.as_str()[..1])
        };
        let mut calls = Vec::from_iter(sim.attempts().iter().map(call));
        calls.sort();
        Ok::<_, Status>(calls.join(" "))
    };
    let (two, three) = (r#"request: '{service: ("x", "y")}'"#, r#"request: '{service: ("x", "y", "z")}'"#);
    assert_eq!(calls("to: ['a:1', 'b:1'], request: {service: x}").unwrap(), "ax bx");
    assert_eq!(calls(&format!("to: ['a:1'], {two}")).unwrap(), "ax ay");
    assert_eq!(calls(&format!("to: ['a:1', 'b:1'], {two}")).unwrap(), "ax by");
    assert_eq!(calls(&format!("to: ['a:1', 'b:1'], {two}, cross: true")).unwrap(), "ax ay bx by");
    assert_eq!(calls(&format!("to: ['a:1', 'b:1'], {three}, spread: true")).unwrap(), "ax az by");
    assert_eq!(calls("to: ['a:1', 'b:1'], exclude: ['a:1']").unwrap(), "b");
    assert_eq!(calls("to: ['a:1', 'b:1'], request: empty").unwrap(), "");
    assert_eq!(calls("to: []").unwrap(), "");
    let mismatch = calls(&format!("to: ['a:1', 'b:1'], {three}")).unwrap_err();
    assert!(mismatch.message().contains("step `s`") && mismatch.message().contains("2 addresses but 3 requests"));
    assert!(calls("to: 'null'").unwrap_err().message().contains("this is null"));
}

#[test]
fn the_limits_hold_for_all_steps_together() {
    let steps = [("one", "to: ['a:1', 'a:1', 'a:1']"), ("two", "to: ['a:1', 'a:1', 'a:1']")];
    let starts_with = |limit: fn(allcall_core::Options) -> allcall_core::Options| {
        let sim = Sim::new();
        // A call that waits for its turn does not spend its timeout.
        let client = client(&sim).with(|options| limit(options).timeout(Duration::from_millis(15)));
        assert_eq!(run(&sim, &client, &steps, "$one + $two | length").unwrap(), "6");
        starts(&sim)
    };
    assert_eq!(starts_with(|options| options.concurrency(2)), "a0 a0 a10 a10 a20 a20");
    assert_eq!(starts_with(|options| options.per_address(3)), "a0 a0 a0 a10 a10 a10");
    assert_eq!(starts_with(|options| options.rate(10.0)), "a0 a100 a200 a300 a400 a500");
}

#[test]
fn a_failed_call_fails_the_run_and_aborts_the_other_steps() {
    let sim = Sim::new();
    let steps = [("bad", "to: ['a:1', 'down:1']"), ("slow", "to: ['silent:1']"), ("later", "to: ['b:1'], after: bad")];
    let failure = run(&sim, &client(&sim), &steps, "1").unwrap_err();
    assert_eq!((failure.code(), sim.now_ms(), starts(&sim).as_str()), (Code::Unavailable, 10, "a0 d0 s0"));
    assert!(failure.message().starts_with("step `bad` (grpc.health.v1.Health/Check) at down:1: "), "{failure}");
    assert!(sim.attempts().iter().all(|record| record.is_over));
}

#[test]
fn a_step_has_the_policies_of_a_batch() {
    let ran = |keys: &str| {
        let sim = Sim::new();
        let outputs = run(&sim, &client(&sim), &[("s", keys)], "[($s | length), $outcomes.s[].code]");
        (outputs.unwrap_or_else(|failure| failure.code().name().to_owned()), starts(&sim))
    };
    let serving = r#"expect: '.status == "SERVING"'"#;
    for (keys, outputs, starts) in [
        ("to: ['down:1', 'a:1'], on_failure: skip", "[1,14,0]", "a0 d0"),
        (&format!("to: ['sick:1', 'a:1'], {serving}"), "FAILED_PRECONDITION", "a0 s0"),
        (&format!("to: ['sick:1', 'a:1'], {serving}, on_failure: skip"), "[1,9,0]", "a0 s0"),
        (&format!("to: [], {serving}"), "FAILED_PRECONDITION", ""),
        ("to: ['a:1', 'silent:1', 'b:1'], quorum: 2", "[2,0,1,0]", "a0 b0 s0"),
        ("to: ['a:1', 'down:1'], quorum: 2, on_failure: skip", "UNAVAILABLE", "a0 d0"),
        ("to: ['a:1', 'b:1'], waves: 1, pause: 5ms", "[2,0,0]", "a0 b15"),
        ("to: ['a:1', 'down:1', 'b:1'], waves: 1, on_failure: skip", "UNAVAILABLE", "a0 d10"),
        ("to: ['down:1', 'a:1'], concurrency: 1, stop_on_error: true, on_failure: skip", "UNAVAILABLE", "d0"),
        ("to: ['a:1', 'b:1'], request: {service: [1]}, on_failure: skip", "INVALID_ARGUMENT", ""),
        ("to: ['a:[1-2]'], on_failure: skip", "INVALID_ARGUMENT", ""),
        ("to: ['a:1', 'b:[1-2]'], on_failure: skip", "[1,0,3]", "a0"),
        ("to: ['a:1, b:1,']", "[2,0,0]", "a0 b0"),
        (r#"to: ['a:1'], when: '"false"'"#, "INVALID_ARGUMENT", ""),
        ("to: ['a:1'], when: '0'", "INVALID_ARGUMENT", ""),
        ("to: ['silent:1'], timeout: 1s, on_failure: skip", "[0,4]", "s0"),
    ] {
        assert_eq!(ran(keys), (outputs.to_owned(), starts.to_owned()), "{keys}");
    }
    assert_eq!(ran("to: ['down:1'], retries: 2").1.matches('d').count(), 3);
}

#[test]
fn the_deadline_of_a_run_is_not_a_failure_to_skip() {
    let sim = Sim::new();
    let client = client(&sim).with(|options| options.deadline(Duration::from_millis(100)));
    let steps = [("first", "to: ['a:1']"), ("second", "to: ['silent:1'], after: first, on_failure: skip")];
    assert_eq!((run(&sim, &client, &steps, "1").unwrap_err().code(), sim.now_ms()), (Code::DeadlineExceeded, 100));
}

#[test]
fn a_fetch_runs_only_the_steps_that_it_needs() {
    let sim = Sim::new();
    let flow = flow("[]", &[("one", "to: ['a:1']"), ("two", "to: ['b:1']")], "$one | length");
    let ran = sim.run(flow.run(&client(&sim), options().fetch("out"))).unwrap();
    assert_eq!((ran.outputs.unwrap().as_str(), starts(&sim).as_str()), (r#"{"out":1}"#, "a0"));
}

#[test]
fn rows_run_under_one_concurrency_and_each_fails_alone() {
    let sim = Sim::new();
    let client = client(&sim).with(|options| options.concurrency(8));
    let steps = [("one", "to: '[$server, $server]'"), ("two", "to: $server, after: one")];
    let flow = flow("[server, {id: null}]", &steps, "[$id, $outcomes.one[].index, $outcomes.two[].address]");
    let server = |id: usize| if id % 7 == 3 { "down:1".to_owned() } else { format!("s{id}:1") };
    let rows =
        Vec::from_iter((0..100).map(|id| Ok(Row::request(format!(r#"{{"server": "{}", "id": {id}}}"#, server(id))))));
    let rows: Vec<ResultRow> = sim.run(async {
        let job = flow.job(&client, options(), JobOptions::new()).await.unwrap();
        job.start(stream::iter(rows)).await.unwrap().collect().await
    });
    assert_eq!(rows.len(), 100);
    for (id, row) in rows.iter().enumerate() {
        let expected = (id % 7 != 3).then(|| format!(r#"{{"out":[{id},0,1,"s{id}:1"]}}"#));
        assert_eq!(row.response().map(String::from), expected, "{:?}", row.outcome());
    }
    assert_eq!(sim.attempts().iter().map(|record| record.running).max(), Some(8));
}

#[test]
fn a_failed_stream_fails_the_run_while_the_others_are_open() {
    let sim = Sim::new();
    let flow = Flow::parse("f.yaml", "steps: {s: {call: grpc.health.v1.Health/Watch, to: ['silent:1', 'down:1']}}");
    let failure = sim.run(flow.unwrap().run(&client(&sim), options())).unwrap().outputs.unwrap_err();
    assert_eq!((failure.code(), sim.now_ms()), (Code::Unavailable, 10));
}

#[test]
fn a_step_that_skips_all_its_calls_gets_a_warning() {
    let warnings = |to: &str| {
        let (sim, flow) = (Sim::new(), flow("[]", &[("s", &format!("to: {to}, on_failure: skip"))], "1"));
        Vec::from_iter(sim.run(flow.run(&client(&sim), options())).unwrap().notes.into_iter().map(|note| note.message))
    };
    assert_eq!(
        warnings("['down:1']"),
        ["step `s`: every call failed, the first as UNAVAILABLE, so it has no responses"]
    );
    assert_eq!(warnings("['down:1', 'a:1']"), [""; 0]);
}

#[test]
fn an_error_in_headers_quotes_no_value() {
    let failure = |headers: &str| {
        let (sim, keys) = (Sim::new(), format!("to: ['a:1'], headers: '{{authorization: {headers}}}'"));
        let flow = flow("{login: hunter2}", &[("s", &keys)], "1");
        sim.run(flow.run(&client(&sim), options())).unwrap().outputs.unwrap_err().message().to_owned()
    };
    for headers in ["$login.token", "($login + 1)", "[{$login}]"] {
        let message = failure(headers);
        assert!(message.contains("`headers`") && !message.contains("hunter2"), "{message}");
    }
}

#[test]
fn text_round_a_variable_stays_as_it_was_written() {
    let output = |flow: &str| {
        let sim = Sim::new();
        sim.run(Flow::parse("f.yaml", flow).unwrap().run(&client(&sim), options())).unwrap().outputs.unwrap()
    };
    let yaml = r#"{inputs: {q: tea}, steps: {}, outputs: {o: ['C:\new "\($q + ")\("(")")" \($q)', 'costs $5']}}"#;
    assert_eq!(output(yaml), r#"{"o":["C:\\new \"tea)(\" tea","costs $5"]}"#);
    let json = r#"{"steps": {}, "outputs": {"o": ["\ud83d\ude00\u00e9\u00e9", "\\ud83d\\ude00"]}}"#;
    assert_eq!(output(json), r#"{"o":["😀éé","\\ud83d\\ude00"]}"#);
}

#[test]
fn a_failed_run_says_how_each_step_ended_and_which_calls_failed() {
    let sim = Sim::new();
    let steps = [
        ("first", r#"to: '"down:1,a:1"', on_failure: skip"#),
        ("faulty", r#"to: '"a:1,down:1"', after: first"#),
        ("waiting", r#"to: '"a:1,silent:1"'"#),
        ("last", r#"to: '"a:1"', after: faulty"#),
    ];
    let ran = sim.run(flow("[]", &steps, "1").run(&client(&sim), options())).unwrap();
    let told = |name: &str| {
        let step = ran.steps.iter().find(|step| step.name == name)?;
        let failures = Vec::from_iter(step.failures.iter().map(|call| (&*call.address, call.status.code())));
        Some((step.ending, step.elapsed.as_millis(), failures))
    };
    assert_eq!(told("first"), Some((Ending::Done, 10, vec![("down:1", Code::Unavailable)])));
    assert_eq!(told("faulty"), Some((Ending::Failed, 10, vec![("down:1", Code::Unavailable)])));
    assert_eq!(told("waiting"), Some((Ending::Stopped, 20, vec![])));
    assert_eq!((told("last"), &ran.failed_output), (None, &None));

    let ran = sim.run(flow("[]", &steps[..1], "$first | error").run(&client(&sim), options())).unwrap();
    assert_eq!((ran.failed_output.as_deref(), ran.steps[0].ending), (Some("out"), Ending::Done));
}
