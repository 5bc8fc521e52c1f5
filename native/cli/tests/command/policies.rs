//! That each limit and policy reaches the container. The rules themselves are tested in the core.

use crate::scripted::{Scripted, failure, request, responses};
use crate::shell::column;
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
