//! Rows on stdout, exit statuses, and the ways that a run is cut short.

use crate::scripted::{Scripted, failure, request, responses};
use crate::shell::{Shell, column, numbers, wait_until};
use allcall_tests::servers::{Probe, dead_address};
use serde_json::json;

#[test]
fn successes_and_failures_are_rows_of_one_shape() {
    let server = Scripted::start();
    let shell = server.shell(["message hi\nok", "header grpc-status: 3\nheader grpc-message: no%0A%22good%22"]);
    let ran = shell.run("$CALL --requests in").exits(1);
    let mut rows = ran.rows();
    for row in &mut rows {
        assert!(row.as_object_mut().unwrap().remove("elapsed_ms").unwrap().as_f64().unwrap() > 0.0);
    }
    let address = server.address();
    let ok = json!({"index": 0, "address": address, "method": "t.S/M", "code": 0, "status": "OK", "message": "",
        "response": "aGk=", "attempts": 1});
    let failed = json!({"index": 1, "address": address, "method": "t.S/M", "code": 3, "status": "INVALID_ARGUMENT",
        "message": "no\n\"good\"", "attempts": 1, "sent": true});
    assert_eq!((rows, ran.stderr.as_str()), (vec![ok, failed], ""));
}

#[test]
fn headers_trailers_and_the_summary_come_on_request() {
    let server = Scripted::start();
    let shell = server.shell(["header x-a: 1\nmessage hi\ntrailers grpc-status: 0 | x-b: 2", &failure(5)]);
    let ran = shell.run("$CALL --requests in --show-metadata --summary").exits(1);
    assert_eq!((&ran.rows()[0]["headers"]["x-a"], &ran.rows()[0]["trailers"]["x-b"]), (&json!("1"), &json!("2")));
    assert!(ran.stderr.contains(": 1 OK, 1 NOT_FOUND\nlatency: p50 "), "{ran:?}");
}

#[test]
fn each_call_fails_in_its_own_row_when_no_server_gives_the_schema() {
    let shell = Shell::new().with("A", dead_address()).with("B", dead_address());
    let rows = shell.run("allcall call $A,$B t.S/M -d '{}' -d '{}' --cross").exits(1).rows();
    assert_eq!(column(&rows, "/status"), ["UNAVAILABLE"; 4]);
    assert_eq!(column(&rows, "/sent"), ["false"; 4]);
    assert!(
        rows.iter().all(|row| row["message"].as_str().unwrap().contains(row["address"].as_str().unwrap())),
        "{rows:?}"
    );
}

#[test]
fn a_signal_gives_every_call_its_row() {
    for signal in ["INT", "TERM"] {
        let server = Scripted::start();
        let shell = server.shell(["message 0\nok", "message 1\nok", "track k\nhang", "hang", "hang"]);
        let running = shell.start("$CALL --requests in --concurrency 1 --timeout none");
        assert_eq!(responses(&[running.row(), running.row()]), numbers(2), "rows come while a later call hangs");
        wait_until("the third call", || server.count("k")[0] == 1);
        running.signal(signal);
        let rows = running.finish().exits(130).rows();
        assert_eq!(column(&rows, "/status"), ["CANCELLED"; 3]);
        assert_eq!(column(&rows, "/sent"), ["true", "false", "false"]);
    }
}

#[test]
fn a_signal_or_the_deadline_ends_the_wait_for_a_pipe() {
    let server = Scripted::start();
    let shell = server.shell([""]);
    let mut running = shell.start("$CALL --requests -");
    running.send(&request("message 0\nok").to_string());
    running.row();
    running.signal("INT");
    assert!(running.finish().exits(130).stderr.contains("from index 1 on"));

    assert!(shell.start("$CALL --requests - --deadline 100ms").finish().exits(1).stderr.contains("deadline"));
}

#[test]
fn after_a_deadline_or_an_error_the_rest_of_a_file_gets_unsent_rows() {
    let server = Scripted::start();
    let shell = server.shell([failure(5)].into_iter().chain(std::iter::repeat_n("hang".into(), 4999)));
    for (flag, status) in [("--deadline 1s", "DEADLINE_EXCEEDED"), ("--stop-on-error", "CANCELLED")] {
        let rows = shell.run(&format!("$CALL --requests - --concurrency 2 {flag} < in")).exits(1).rows();
        assert_eq!(column(&rows, "/index"), numbers(5000));
        assert!(rows[3..].iter().all(|row| row["status"] == status && row["sent"] == false), "{flag}");
    }
}

#[test]
fn a_closed_pipe_ends_the_run_quietly_and_a_full_disk_does_not() {
    let server = Scripted::start();
    let shell = server.shell(["message 0\nok", "hang"]);
    for script in ["$CALL --requests <(yes $(head -1 in)) | head -1", "$CALL --requests in --timeout none | head -1"] {
        let ran = shell.run(script).exits(0);
        assert_eq!((responses(&ran.rows()), ran.stderr.as_str()), (numbers(1), ""));
    }
    if cfg!(target_os = "linux") {
        shell.run("$CALL --requests in --timeout none > /dev/full").refuses("cannot write stdout: No space left");
    }
}

#[test]
fn a_reader_that_stalls_does_not_time_calls_out() {
    let server = Scripted::start();
    let shell = server.shell(std::iter::repeat_n("sleep 50\nfill 20000\nok", 100));
    let rows = shell.run("$CALL --requests in --concurrency 10 --timeout 3s | (sleep 4; cat)").exits(0).rows();
    assert_eq!(rows.len(), 100);
}

#[test]
fn a_long_status_message_from_grpcio_arrives_whole() {
    let probe = Probe::start("p");
    let shell = Shell::new().with("A", &probe.address);
    shell.write_lines("in", [json!({"code": 3, "message": "m".repeat(10_000)})]);
    let rows = shell.run("allcall call $A probe.v1.Probe/Fail --requests in").exits(1).rows();
    assert_eq!((&rows[0]["code"], &rows[0]["message"]), (&json!(3), &json!("m".repeat(10_000))));
}

#[test]
fn a_signal_does_not_wait_for_the_rest_of_a_huge_cross_product() {
    let server = Scripted::start();
    let shell = server.shell(["track k\nhang"; 1000]);
    shell.write_lines("fleet", vec![server.address(); 1000]);
    let running = shell.start("allcall call @fleet t.S/M --raw --requests in --cross -c 1 --timeout none");
    wait_until("the first call", || server.count("k")[0] == 1);
    running.signal("INT");
    let ran = running.finish().exits(130);
    let rows = ran.stdout.lines().count();
    assert!(rows < 30_000 && ran.stderr.contains(&format!("from index {rows} on")), "{rows}: {}", ran.stderr);
}

#[test]
fn the_deadline_bounds_a_search_for_the_schema_among_many_frozen_servers() {
    let frozen = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let shell = Shell::new().with("A", frozen.local_addr().unwrap().to_string());
    let rows = shell.run(r#"allcall call "$(seq -f "http://$A/%g" 20)" t.S/M --deadline 200ms"#).exits(1).rows();
    assert_eq!(column(&rows, "/message"), ["the deadline passed before a server gave the schema"; 20]);
}
