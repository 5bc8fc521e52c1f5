//! `-c auto`, against a grpcio server with a quota. Its timing is tested on the simulated clock.

use crate::shell::{Shell, column};
use allcall_tests::servers::{Process, fixture, tool};

const CALL: &str = "allcall call $S limited.Limited/Work --raw --requests in.jsonl --summary";

#[test]
fn calls_that_a_quota_refuses_get_through_with_auto_and_an_oversize_one_is_sent_once() {
    let mut python = tool("grpcio", "$GRPCIO_PYTHON");
    let flags = ["--at-once=3", "--work-ms=10", "--largest=1000"];
    let mut server = Process::start(python.arg(fixture("limited_server.py")).args(flags));
    let address = |server: &Process| {
        let log = server.log();
        log.split_inclusive('\n').find_map(|line| Some(line.strip_prefix("address ")?.strip_suffix('\n')?.to_owned()))
    };
    server.wait_until(|server| address(server).is_some());
    let shell = Shell::new().with("S", address(&server).unwrap());

    shell.write_lines("in.jsonl", ["\"AAAA\""; 150]);
    let fixed = shell.run(CALL).exits(1);
    assert!(fixed.stderr.contains("refused as overload; -c auto finds"), "{}", fixed.stderr);

    let auto = shell.run(&format!("{CALL} -c auto")).exits(0);
    assert_eq!(column(&auto.rows(), "/status"), ["OK"; 150]);
    assert!(column(&auto.rows(), "/attempts").iter().any(|attempts| attempts != "1"));

    shell.write_lines("in.jsonl", ["\"AAAA\"".to_owned(), format!("\"{}\"", "A".repeat(4000))]);
    for flags in ["-c auto", ""] {
        let ran = shell.run(&format!("{CALL} {flags}")).exits(1);
        assert_eq!(column(&ran.rows(), "/status"), ["OK", "RESOURCE_EXHAUSTED"]);
        assert_eq!(column(&ran.rows(), "/attempts"), ["1", "1"]);
        assert!(!ran.stderr.contains("-c auto"), "{}", ran.stderr);
    }
    shell.run(&format!("{CALL} -c automatic")).refuses("at least 1, or auto");
}
