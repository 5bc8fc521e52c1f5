//! That each limit and policy reaches the container. The rules themselves are tested in the core.

use crate::scripted::{Scripted, failure, request, responses};
use crate::shell::{column, wait_until};
use allcall_tests::servers::dead_address;
use std::time::{Duration, Instant};

#[test]
fn retries_are_off_until_asked_for_and_keep_to_their_codes() {
    let server = Scripted::start();
    let shell = server.shell([failure(14), failure(8), failure(5)]);
    let attempts =
        |flags: &str| column(&shell.run(&format!("$CALL --requests in {flags}")).exits(1).rows(), "/attempts");
    assert_eq!(attempts(""), ["1", "1", "1"]);
    assert_eq!(attempts("--retries 2"), ["3", "1", "1"]);
    assert_eq!(attempts("--retries 1 --retry-on resource-exhausted,5"), ["1", "2", "2"]);
}

#[test]
fn concurrency_and_rate_hold_calls_back() {
    let server = Scripted::start();
    for flag in ["concurrency", "per-address"] {
        let shell = server.shell(vec![format!("track {flag}\nsleep 100\nmessage x\nok"); 9]);
        shell.run(&format!("$CALL --requests in --{flag} 3")).exits(0);
        assert!(server.count(flag)[2] <= 3, "{flag}");
    }
    let started = Instant::now();
    server.shell(["message x\nok"; 6]).run("$CALL --requests in --rate 10").exits(0);
    assert!(started.elapsed() >= Duration::from_millis(500));
}

#[test]
fn a_hedge_answers_for_a_call_that_hangs() {
    let server = Scripted::start();
    let rows =
        server.shell(["track k\nfirst 1 hang\nmessage x\nok"]).run("$CALL --requests in --hedge 50ms").exits(0).rows();
    assert_eq!(rows[0]["attempts"], 2);
}

#[test]
fn a_quorum_decides_the_exit_status() {
    let server = Scripted::start();
    let shell = server.shell(["hang", "message x\nok", "message x\nok"]);
    assert_eq!(
        column(&shell.run("$CALL --requests in --quorum 2").exits(0).rows(), "/status"),
        ["CANCELLED", "OK", "OK"]
    );
    let ran = server.shell(["hang", &failure(5), &failure(5)]).run("$CALL --requests in --quorum 2").exits(1);
    assert_eq!(column(&ran.rows(), "/status"), ["CANCELLED", "NOT_FOUND", "NOT_FOUND"]);
    assert!(ran.stderr.contains("the quorum of 2 was not reached"), "{ran:?}");
}

#[test]
fn a_quorum_is_lost_at_once_however_long_the_input() {
    let server = Scripted::start();
    let script = request(failure(5));
    let shell = server.shell([""]).with("DATA", script.as_str().unwrap());
    shell.write_lines("hosts", vec![server.address(); 3000]);
    shell.write_lines("in", vec![&script; 3000]);
    shell.write_lines("calls", vec![serde_json::json!({"address": server.address(), "request": script}); 3000]);
    for (arguments, calls) in [
        ("@hosts t.S/M -d $DATA", 3000),
        ("@hosts t.S/M --requests <(cat in)", 3000),
        ("$A t.S/M --requests in", 3000),
        ("$A t.S/M --requests - < in", 3000),
        ("$A,$A t.S/M --requests in --cross --shard 1/3", 2000),
        ("$A,$A t.S/M --calls calls --cross", 3000),
    ] {
        let rows = shell.run(&format!("allcall call {arguments} --raw -c 4 --quorum {calls}")).exits(1).rows();
        let sent = rows.iter().filter(|row| row["sent"] == true).count();
        assert!(rows.len() == calls && (1..=8).contains(&sent), "{arguments}: {sent} of {} were sent", rows.len());
    }
}

#[test]
fn spread_uses_every_live_replica_and_each_ip_names_the_ip() {
    let (a, b) = (Scripted::start(), Scripted::start());
    let shell = a.shell(["track k\nsleep 20\nmessage x\nok"; 200]).with("B", b.address()).with("DEAD", dead_address());
    shell.run("allcall call $DEAD,$A,$B t.S/M --raw --requests in --spread -c 20").exits(0);
    let counts = [a.count("k")[0], b.count("k")[0]];
    assert!(counts[0] > 0 && counts[1] > 0 && counts[0] + counts[1] == 200, "{counts:?}");

    let rows = shell.run("allcall call localhost:${A#*:} t.S/M --raw -d $(head -1 in) --each-ip").rows();
    assert!(rows.iter().any(|row| row["address"] == a.address() && row["code"] == 0), "{rows:?}");
}

#[test]
fn a_header_file_is_read_again() {
    let server = Scripted::start();
    let shell = server.shell([""]);
    shell.write("token", "authorization: first\n");
    let mut running = shell.start("$CALL --requests - --header-file token");
    for (contents, expected) in [("authorization: first", "first"), ("authorization: second", "second"), ("", "second")]
    {
        shell.write("token", contents);
        std::thread::sleep(Duration::from_millis(10));
        running.send(&request("echo-headers\nok").to_string());
        let headers = responses(&[running.row()]).remove(0);
        assert!(headers.contains(&format!("authorization: {expected}")), "{headers}");
    }
}

#[test]
fn calls_that_are_refused_for_an_expired_token_succeed_with_the_renewed_one() {
    let server = Scripted::start();
    let script = |token| format!("track {token}\nrequire authorization: Bearer {token}\nmessage x\nok");
    let shell = server.shell(["old", "new", "new"].map(script));
    shell.write("token", "authorization: Bearer old\n");
    let running =
        shell.start("$CALL --requests in -H @token -c 1 --retries 20 --retry-on UNAUTHENTICATED --timeout none");
    wait_until("a refusal", || server.count("new")[0] > 0);
    shell.run("echo 'authorization: Bearer new' > next && mv next token").exits(0);
    let attempts = column(&running.finish().exits(0).rows(), "/attempts");
    assert!(attempts[0] == "1" && attempts[1] != "1" && attempts[2] == "1", "{attempts:?}");
}

#[test]
fn spread_calls_leave_a_frozen_replica_before_their_timeout() {
    let server = Scripted::start();
    let frozen = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let shell = server.shell(["track k\nmessage x\nok"; 20]).with("FROZEN", frozen.local_addr().unwrap().to_string());
    shell.run("allcall call $FROZEN,$A t.S/M --raw --requests in --spread --timeout 15s").exits(0);
    assert_eq!(server.count("k")[0], 20);
}

#[test]
fn the_throttle_stops_retries_unless_it_is_switched_off() {
    let server = Scripted::start();
    let shell = server.shell(vec![failure(14); 700]);
    let retried = |flag: &str| {
        let rows = shell.run(&format!("$CALL --requests in --retries 1 {flag}")).exits(1).rows();
        rows.iter().filter(|row| row["attempts"] == 2).count()
    };
    assert!(retried("") < 500);
    assert_eq!(retried("--no-retry-throttle --connect-timeout none"), 700);
}

#[test]
fn a_quorum_that_leaves_a_pipe_unread_says_so() {
    let server = Scripted::start();
    let ran = server.shell(["message x\nok"]).run("$CALL --requests <(yes $(cat in)) --quorum 1").exits(0);
    assert!(ran.stderr.contains(&format!("from index {} on", ran.rows().len())), "{}", ran.stderr);
}
