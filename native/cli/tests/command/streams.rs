//! Server streams.

use crate::scripted::{Scripted, responses};
use crate::shell::{Shell, column};
use allcall_tests::servers::Probe;
use serde_json::json;

#[test]
fn a_stream_that_fails_or_is_cut_keeps_its_messages() {
    let server = Scripted::start();
    for (end, code) in [("ok", "0"), ("trailers grpc-status: 13", "13"), ("sleep 200\ncut", "14")] {
        let ran = server.shell([format!("message a\nmessage b\n{end}")]).run("$CALL --stream --requests in");
        let rows = ran.exits(i32::from(code != "0")).rows();
        assert_eq!(rows[0], json!({"index": 0, "address": server.address(), "seq": 0, "response": "YQ=="}));
        assert_eq!(responses(&rows), ["a", "b", "-"]);
        assert_eq!([column(&rows, "/seq"), column(&rows, "/code")], [["0", "1", "-"], ["-", "-", code]]);
    }
}

#[test]
fn more_streams_than_the_usual_concurrency_all_open_without_a_timeout() {
    let server = Scripted::start();
    let shell = server.shell(["echo-headers\nhang"; 300]);
    let running = shell.start("$CALL --stream --requests in");
    for _ in 0..300 {
        assert!(!responses(&[running.row()])[0].contains("grpc-timeout"));
    }
    running.signal("INT");
    assert_eq!(column(&running.finish().exits(130).rows(), "/status"), ["CANCELLED"; 300]);
}

#[test]
fn the_schema_tells_streams_from_unary_calls() {
    let probe = Probe::start("p");
    let shell = Shell::new().with("A", &probe.address);
    let count = json!({"method": "probe.v1.Probe/Count", "request": {"size": 2}});
    shell.write_lines("calls", [count, json!({"method": "probe.v1.Probe/WhoAmI"})]);
    let mut rows = shell.run("allcall call $A --calls calls").exits(0).rows();
    rows.sort_by_key(|row| row["index"].as_u64());
    assert_eq!(column(&rows, "/response/name"), ["0", "1", "-", "p"]);
    assert_eq!(column(&rows, "/seq"), ["0", "1", "-", "-"]);
}
