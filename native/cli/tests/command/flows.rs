//! `allcall graph` with flows, on the demo fleet. The core's tests cover timing and the reader's faults.

use crate::docs::SEARCH_FLOW;
use crate::shell::{Running, Shell, column, rows};
use serde_json::{Value, json};

const COPY: &str = "
inputs: [server, from, to]
steps:
  old: {call: demo.Store/Get, to: $server, request: '{key: $from}'}
  new: {call: demo.Store/Put, to: $server, request: '{key: $to, value: $old[0].value}'}
outputs:
  value: $old[0].value
  revision: $new[0].revision
";

/// `$FLEET` lists the members, of which `$A` is up and `$DEAD` is down.
fn fleet() -> (Running, Shell) {
    let fleet = Shell::new().start("allcall demo --serve --port 0");
    let addresses = fleet.line();
    let shell = Shell::new().with("A", addresses.split(',').next().unwrap()).with("FLEET", &addresses);
    let shell = shell.with("DEAD", addresses.rsplit(',').next().unwrap());
    shell.write("search.yaml", SEARCH_FLOW);
    shell.write("copy.yaml", COPY);
    (fleet, shell)
}

fn put(shell: &Shell, key: &str, value: &str) {
    shell.run(&format!("allcall call $A Store/Put -d '{}'", json!({"key": key, "value": value}))).exits(0);
}

fn keys(shell: &Shell) -> Value {
    shell.run("allcall call $A Fleet/Status --select .keys").rows().remove(0)["response"].take()
}

#[test]
fn the_search_gives_the_same_top_ten_as_plain_calls_and_traces_its_steps() {
    let (_fleet, shell) = fleet();
    let plain =
        shell.run(r#"allcall call $FLEET Shard/Search -d '{"query": "tea"}' --format responses"#).exits(1).rows();
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let mut hits =
        Vec::from_iter(plain.iter().flat_map(|one| list(&one["titles"]).into_iter().zip(list(&one["scores"]))));
    hits.sort_by(|(_, one), (_, other)| other.as_f64().unwrap().total_cmp(&one.as_f64().unwrap()));
    let ran = shell.run("allcall graph run search.yaml --feed router=$A --feed query=tea --trace trace.json").exits(0);
    let top = Vec::from_iter(hits[..10].iter().map(|(title, _)| title));
    let outputs = json!({"top": top, "failed": [shell.run("echo $DEAD").stdout.trim_end()]});
    assert_eq!(ran.rows(), [json!({"code": 0, "status": "OK", "message": "", "outputs": outputs})]);

    let trace = &rows(&shell.read("trace.json"))[0]["traceEvents"];
    let spans = Vec::from_iter(list(trace).into_iter().filter(|event| event["ph"] == "X"));
    assert_eq!(column(&spans, "/name"), ["route", "hits"]);
    assert_eq!(spans[1]["args"], json!({"method": "demo.Shard/Search", "calls": 5, "failed": 1}));
    for drawing in ["--dot", "--mermaid"] {
        let drawn = shell.run(&format!("allcall graph show search.yaml {drawing}")).exits(0).stdout;
        assert!(
            drawn.contains("hits") && drawn.contains("demo.Shard/Search") && !drawn.contains("FlowStep"),
            "{drawn}"
        );
    }
}

#[test]
fn a_failure_names_its_step_method_and_address() {
    let (_fleet, shell) = fleet();
    shell.write("strict.yaml", shell.read("search.yaml").replace("skip", "fail"));
    let line = shell.run("allcall graph run strict.yaml --feed router=$A --feed query=tea").exits(1).rows().remove(0);
    let dead = shell.run("echo $DEAD").stdout.trim_end().to_owned();
    assert_eq!((&line["status"], &line["outputs"]), (&json!("UNAVAILABLE"), &json!({})));
    assert!(
        line["message"].as_str().unwrap().starts_with(&format!("step `hits` (demo.Shard/Search) at {dead}")),
        "{line}"
    );
}

#[test]
fn a_slip_in_any_step_is_refused_before_the_first_call() {
    let (_fleet, shell) = fleet();
    let good = "inputs: [server]
steps:
  put: {call: demo.Store/Put, to: $server, request: '{key: \"k\"}'}
  get: {call: demo.Store/Get, to: $server, request: '{key: \"k\"}', after: put}
outputs:
  value: $get[0].value
";
    for (right, wrong, line, cause) in [
        ("$get[0].value", "$gte[0].value", 6, "did you mean `$get`?"),
        ("$get[0].value", "$get[0].valeu", 6, "did you mean `value`?"),
        ("Store/Get", "Store/Gte", 4, "Get"),
        ("\"k\"}', after", "\"k\", kye: 1}', after", 4, "no field `kye`"),
        ("after: put", "after: put, select: .valeu", 4, "did you mean `value`?"),
        ("after: put", "after: put, paginate: true", 4, "page"),
    ] {
        shell.write("flow.yaml", good.replace(right, wrong));
        let ran = shell.run("allcall graph run flow.yaml --feed server=$A").exits(2);
        assert!(
            ran.stderr.contains(&format!("flow.yaml, line {line}")) && ran.stderr.contains(cause),
            "{}",
            ran.stderr
        );
    }
    shell.write("flow.yaml", good);
    for (flags, cause) in [
        ("", "needs a value for its input `server`"),
        ("--feed sevrer=$A", "did you mean `server`?"),
        ("--feed server=$A --fetch valeu", "did you mean `value`?"),
        ("--feed server=$A --master $A", "cannot run on a cluster"),
        ("--feed server=$A -o out.jsonl", "--requests"),
    ] {
        let ran = shell.run(&format!("allcall graph run flow.yaml {flags}")).exits(2);
        assert!(ran.stderr.contains(cause), "{}", ran.stderr);
    }
    assert_eq!(keys(&shell), 0);
}

#[test]
fn a_flow_is_read_as_editors_save_it() {
    let (_fleet, shell) = fleet();
    put(&shell, "007", "Bond");
    let as_json = json!({
        "version": 1, "inputs": ["server", "from", "to"], "outputs": {"value": "$old[0].value"},
        "steps": {"old": {"call": "Store/Get", "to": "$server", "request": {"key": "$from"}}},
    });
    let utf16 = Vec::from_iter(format!("\u{feff}{COPY}").encode_utf16().flat_map(u16::to_le_bytes));
    let windows = format!("\u{feff}---{}", COPY.replace('\n', " \r\n"));
    for text in
        [as_json.to_string().into_bytes(), format!("{as_json:#}").replace("  ", "\t").into(), utf16, windows.into()]
    {
        shell.write("flow", text);
        let ran = shell.run("allcall graph run - --feed server=$A --feed from=007 --feed to=1.10 < flow").exits(0);
        assert_eq!(ran.rows()[0]["outputs"]["value"], "Bond");
    }
    shell.run(r#"allcall call $A Store/Get -d '{"key": "1.10"}'"#).exits(0);
}

#[test]
fn each_row_is_a_run_and_only_a_mended_row_runs_again() {
    let (_fleet, shell) = fleet();
    shell.write_lines("puts", (0..300).map(|n| json!({"key": format!("{n:03}"), "value": format!("v{n}")})));
    shell.run("allcall call $A Store/Put --requests puts").exits(0);
    let table = Vec::from_iter((0..300).map(|n| format!("{n:03},copy{n}"))).join("\n");
    shell.write("rows.csv", format!("from,to\n{}\n", table.replace("007,", "absent,")));
    let command = "allcall graph run copy.yaml --feed server=$A --requests rows.csv --key to -o out.jsonl --resume";
    shell.run(&format!("{command} --failed failed.csv")).exits(1);
    let first = rows(&shell.read("out.jsonl"));
    assert!(first[7]["message"].as_str().unwrap().starts_with("step `old` (demo.Store/Get) at "), "{}", first[7]);
    assert_eq!(
        (&first[7]["status"], shell.read("failed.csv").as_str()),
        (&json!("NOT_FOUND"), "from,to\nabsent,copy7\n")
    );

    shell.write("rows.csv", format!("from,to\n{table}\n"));
    shell.run(command).exits(0);
    let mut second = rows(&shell.read("out.jsonl"));
    second.sort_by_key(|row| row["index"].as_u64());
    assert_eq!(column(&second, "/response/value"), Vec::from_iter((0..300).map(|n| format!("v{n}"))));
    // The store counts every write.
    assert_eq!(column(&second[7..8], "/response/revision"), ["600"]);

    shell.write("copy.yaml", COPY.replace("$old[0].value}", "\"other\"}"));
    shell.run(command).refuses("the flow");
    shell.write("rows.csv", "form,to\na,b\n");
    shell.run("allcall graph run copy.yaml --feed server=$A --requests rows.csv").refuses("`from`");
}

#[test]
fn a_cell_or_a_feed_has_the_type_of_its_default() {
    let shell = Shell::new();
    shell.write("flow.yaml", "inputs: {apply: true, n: 5}\nsteps: {}\noutputs: {o: '[$apply, $n]'}");
    shell.write("rows.csv", "apply,n\nFALSE,007\nno,+1.5\n0,NULL\n,6\nmaybe,1\nyes,many\n");
    let rows = shell.run("allcall graph run flow.yaml --requests rows.csv").exits(1).rows();
    let expected = ["[false,7]", "[false,1.5]", "[false,5]", "[true,6]"];
    assert_eq!(column(&rows[..4], "/response/o"), expected);
    for (row, input) in rows[4..].iter().zip(["`apply`", "`n`"]) {
        assert!(row["status"] == "INVALID_ARGUMENT" && row["message"].as_str().unwrap().contains(input), "{row}");
    }
    let line = shell.run("allcall graph run flow.yaml --feed apply=False").exits(0).rows();
    assert_eq!(column(&line, "/outputs/o"), ["[false,5]"]);
    shell.run("allcall graph run flow.yaml --feed apply=maybe").exits(2);
}

#[test]
fn a_default_does_not_hide_a_misspelt_column() {
    let shell = Shell::new();
    shell.write("flow.yaml", "inputs: {text: hello}\nsteps: {}\noutputs: {o: $text}");
    for (file, rows) in [("rows.csv", "id,txet\n1,a\n"), ("rows.jsonl", r#"{"id": 1, "txet": "a"}"#)] {
        shell.write(file, rows);
        let ran = shell.run(&format!("allcall graph run flow.yaml --requests {file}")).exits(0);
        assert!(ran.stderr.contains("`txet`; did you mean `text`?"), "{}", ran.stderr);
    }
    shell.write("rows.jsonl", "{}\n5\n");
    let rows = shell.run("allcall graph run flow.yaml --requests rows.jsonl").exits(1).rows();
    assert_eq!(column(&rows, "/status"), ["OK", "INVALID_ARGUMENT"]);
}

#[test]
fn skipping_failures_does_not_hide_a_slip_that_shows_only_once_the_step_runs() {
    let (_fleet, shell) = fleet();
    let good =
        "{inputs: [server], steps: {s: {call: demo.Shard/Search, to: $server, when: 'true', on_failure: skip, KEY}}}";
    for (key, cause) in
        [("request: {qeury: tea}", "`query`?"), ("select: .titels", "`titles`?"), ("request: {limit: tea}", "limit")]
    {
        shell.write("flow.yaml", good.replace("KEY", key));
        let line = shell.run("allcall graph run flow.yaml --feed server=$FLEET").exits(1).stdout;
        assert!(line.contains(cause), "{line}");
    }
}

#[test]
fn results_are_never_written_over_the_flow_or_its_feeds() {
    let shell = Shell::new();
    let files = [("flow.yaml", "{inputs: [a], steps: {}}"), ("feeds.json", r#"{"a": 1}"#), ("rows.jsonl", "{}")];
    files.iter().for_each(|(name, text)| shell.write(name, text));
    for flags in ["--failed flow.yaml", "--failed ./feeds.json", "-o flow.yaml --overwrite"] {
        let ran = shell.run(&format!("allcall graph run flow.yaml --feeds feeds.json --requests rows.jsonl {flags}"));
        assert!(ran.exits(2).stderr.contains("it is also an input"));
    }
    let ran = shell.run("allcall graph run - --feed a=1 --trace flow.yaml < flow.yaml");
    assert!(ran.exits(2).stderr.contains("it is also an input"));
    assert!(files.iter().all(|(name, text)| shell.read(name) == *text));
}

#[test]
fn traces_and_rows_go_to_named_pipes() {
    let shell = Shell::new();
    shell.write("flow.yaml", "{inputs: [a], steps: {}, outputs: {b: $a}}");
    shell.write("rows.jsonl", r#"{"a": 7}"#);
    let trace = "mkfifo trace; cat trace & allcall graph run flow.yaml --feed a=1 --trace trace > /dev/null; wait $!";
    assert!(shell.run(trace).exits(0).stdout.contains("traceEvents"));
    let rows =
        "mkfifo out; cat out & allcall graph run flow.yaml --requests rows.jsonl -o out --failed again.jsonl; wait $!";
    assert_eq!(column(&shell.run(rows).exits(0).rows(), "/response/b"), ["7"]);
}
