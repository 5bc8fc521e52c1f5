//! CSV and the table.

use crate::scripted::Scripted;
use crate::shell::Shell;
use allcall_tests::servers::Probe;
use serde_json::json;
use std::collections::HashMap;

fn records(text: &str) -> Vec<HashMap<String, String>> {
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}

#[test]
fn csv_flattens_the_response_and_keeps_formulas_as_text() {
    let probe = Probe::start("p");
    let shell = Shell::new().with("A", &probe.address);
    let point = json!({"x": -1, "label": "a,\"b\"\nc"});
    shell.write_lines(
        "in",
        [
            json!({"fString": "=1+1", "fInt64": -5, "fPoint": point, "rInt32": [1, 2], "mCounts": {"k": 1}}),
            json!({"nope": 1}),
        ],
    );
    let rows = records(&shell.run("allcall call $A probe.v1.Probe/Mirror --requests in --format csv").exits(1).stdout);
    let cells = ["fString", "fInt64", "fPoint.x", "fPoint.label", "rInt32", "mCounts", "fBool"];
    let expected = ["'=1+1", "-5", "-1", "a,\"b\"\nc", "[1,2]", r#"{"k":1}"#, "false"];
    assert_eq!(cells.map(|name| rows[0][&format!("response.{name}")].as_str()), expected);
    assert_eq!([&rows[1]["status"], &rows[1]["sent"], &rows[1]["response.fString"]], ["INVALID_ARGUMENT", "false", ""]);

    shell.write("in.csv", "f_string,f_int32\n@cmd,\n007,7\n");
    let flags = "--requests in.csv --copy-input --proto-names --output out.csv";
    shell.run(&format!("allcall call $A probe.v1.Probe/Mirror {flags}")).exits(0);
    let rows = records(&shell.read("out.csv"));
    let cells = ["input.f_string", "input.f_int32", "response.f_string", "response.f_int32"];
    assert_eq!(cells.map(|name| rows[0][name].as_str()), ["'@cmd", "", "'@cmd", "0"]);
    assert_eq!(cells.map(|name| rows[1][name].as_str()), ["007", "7", "007", "7"]);

    shell.write_lines("calls", ["Add", "WhoAmI"].map(|name| json!({"method": format!("probe.v1.Probe/{name}")})));
    let rows = records(&shell.run("allcall call $A --calls calls --format csv").exits(0).stdout);
    assert_eq!([&rows[0]["response"], &rows[1]["response"]], [r#"{"sum":"0"}"#, r#"{"name":"p"}"#]);
}

#[test]
fn switches_show_default_values_and_pass_over_unknown_fields() {
    let shell = Shell::new();
    let fleet = shell.start("allcall demo --serve --port 0");
    let shell = shell.with("A", fleet.line().split(',').next().unwrap());
    let status = |flags: &str| shell.run(&format!("allcall call $A demo.Fleet/Status {flags}")).rows().remove(0);
    assert_eq!(status("")["response"].get("keys"), None);
    assert_eq!(status("--default-values")["response"]["keys"], 0);
    assert_eq!(status(r#"-d '{"new":1}'"#)["code"], 3);
    assert_eq!(status(r#"-d '{"new":1}' --lenient"#)["code"], 0);
}

#[test]
fn the_table_has_one_line_for_each_call_and_no_escapes_from_the_server() {
    let server = Scripted::start();
    let shell = server.shell(["message hi\nok", "header grpc-status: 5\nheader grpc-message: a%1B[2J%0Ab%C2%9B"]);
    let table = shell.run("$CALL --requests in --format table").exits(1).stdout;
    let lines: Vec<&str> = table.lines().collect();
    let status = lines[0].find("STATUS").unwrap();
    assert_eq!(lines.len(), 3, "{table}");
    assert!(lines[1][status..].starts_with("OK ") && lines[1].ends_with("\"aGk=\""), "{table}");
    assert!(lines[2][status..].starts_with("NOT_FOUND ") && lines[2].ends_with(r"a\u001b[2J\nb\u009b"), "{table}");
}

#[test]
fn a_terminal_gets_a_table_a_bar_and_a_summary() {
    let server = Scripted::start();
    let shell = server.shell(["message hi\nok", "sleep 1500\nheader grpc-status: 5\nheader grpc-message: %C2%9B2J"]);
    let on_terminal = |flags: &str| {
        let spawn = "import pty, sys; pty.spawn(sys.argv[1:])";
        shell.run(&format!("TERM=xterm python3 -c '{spawn}' $CALL --requests in {flags}")).exits(0).stdout
    };
    let screen = on_terminal("");
    for part in ["INDEX  ADDRESS", " 1/2 ", r"\u009b2J", ": 1 OK, 1 NOT_FOUND", "latency: p50"] {
        assert!(screen.contains(part), "{part}: {screen}");
    }
    let screen = on_terminal("--format jsonl --quiet");
    assert_eq!(crate::shell::rows(&screen)[1]["message"], "\u{9b}2J");
    assert!(!screen.contains(['\u{9b}', '\x1b']), "{screen}");
    for device in ["/dev/stdout", "/dev/tty"] {
        let screen = on_terminal(&format!("--format csv --quiet -o {device}"));
        assert!(screen.contains(r"\u009b2J") && !screen.contains('\u{9b}'), "{screen}");
    }
}
