//! What may change between a run and its `--resume`, and what is said on stderr about a result file.

use crate::echoing::{self, is_refused, runs};
use crate::scripted::{Scripted, failure};
use crate::shell::{Shell, column, rows};
use allcall_tests::echo::Echo;
use allcall_tests::servers::{Probe, dead_address};
use serde_json::json;

#[test]
fn a_refusal_names_what_differs_and_nothing_else() {
    let server = Echo::healthy();
    let shell = echoing::shell(&server).with("JOB", "--requests in.csv --expect true");
    shell.write("in.csv", "id,price\n1,2\n");
    shell.write("other.csv", "id,price\n1,3\n");
    shell.run("$CALL $JOB -o out").exits(0);
    for (command, cause) in [
        ("allcall call localhost:1 $SAY $JOB", "the list of addresses differs"),
        ("allcall call $A echo.Echo/Repeat --proto echo.proto $JOB", "the method differs"),
        ("$CALL $JOB --spread", "--spread is given now, and was not then"),
        ("$CALL $JOB --shard 0/2", "--shard is given now, and was not then"),
        ("$CALL $JOB --key id", "--key is given now, and was not then"),
        ("$CALL $JOB --keep id", "--keep is given now, and was not then"),
        ("$CALL $JOB --map '{id}'", "--map is given now, and was not then"),
        ("$CALL $JOB -d '{}'", "-d is given now, and was not then"),
        ("$CALL --requests in.csv", "--expect was given then, and is not now"),
        ("$CALL $JOB --expect '.id > 0' --bytes hex", "--bytes is given now, and was not then; --expect differs"),
        ("$CALL --requests other.csv --expect false", "--expect differs; the input differs"),
    ] {
        let message = is_refused(&shell, command, "out", cause);
        assert_eq!(message, format!("error: cannot resume out: it holds the results of another job: {cause}\n"));
    }
    is_refused(
        &shell,
        "$CALL --requests other.csv --expect true",
        "out",
        "different input; only a job that was begun with --key",
    );
    assert_eq!(runs(&server), [1]);
}

#[test]
fn the_replicas_of_a_spread_job_may_change() {
    let server = Echo::healthy();
    let shell = echoing::shell(&server).with("B", dead_address()).with("C", dead_address());
    shell.write("in.csv", "id\n1\n2\n3\n");
    let job = "$SAY --spread --requests in.csv -o out --resume";
    shell.run(&format!("allcall call $A,$B {job} && sed -i 2d out")).exits(0);
    shell.run(&format!("allcall call $B,$C {job}")).exits(1);
    shell.run(&format!("allcall call $A {job} -c 1")).exits(0);
    assert_eq!((column(&rows(&shell.read("out")), "/response/id").concat(), runs(&server)), ("123".into(), [1, 2, 1]));
}

#[test]
fn a_csv_is_not_resumed_under_a_header_that_lacks_a_column() {
    let probe = Probe::start("p");
    let shell = Shell::new().with("A", &probe.address);
    let proto = |more: &str| {
        let types =
            format!("message Name {{ string name = 1; {more} }} service Probe {{ rpc WhoAmI(Name) returns (Name); }}");
        shell.write("t.proto", format!("syntax = 'proto3'; package probe.v1; {types}"));
    };
    shell.write("in", "{}\n{\"note\": \"\"}\n");
    let call = "allcall call $A probe.v1.Probe/WhoAmI --proto t.proto --requests in";
    proto("");
    shell.run(&format!("{call} -o out.csv")).exits(1);
    is_refused(&shell, &format!("{call} --copy-input"), "out.csv", "no column for `input`");
    is_refused(&shell, &format!("{call} --show-metadata"), "out.csv", "no column for `headers`");
    is_refused(&shell, &format!("{call} --no-formula-guard"), "out.csv", "without --no-formula-guard");
    proto("string note = 9;");
    is_refused(&shell, call, "out.csv", "no column for `response.note`");
}

#[test]
fn a_switch_that_changes_the_rows_must_stay_the_same() {
    let server = Scripted::start();
    let shell = server.shell(["message a\nok"]);
    for file in ["out.jsonl", "out.csv"] {
        for (first, second, cause) in [("--stream", "", "with --stream"), ("", "--stream", "without --stream")] {
            shell.run(&format!("$CALL --requests in {first} -o {file} --overwrite")).exits(0);
            is_refused(&shell, &format!("$CALL --requests in {second}"), file, cause);
            shell.run(&format!("$CALL --requests in {first} -o {file} --resume")).exits(0);
        }
    }
    for switch in ["--all-rows", "--no-quotes"] {
        shell
            .run(&format!(
                "(echo request; tr -d '\"' < in) > in.csv; $CALL --requests in.csv -o out {switch} --overwrite"
            ))
            .exits(0);
        is_refused(&shell, "$CALL --requests in.csv", "out", &format!("with {switch}"));
        shell.run("$CALL --requests in.csv -o out --overwrite").exits(0);
        is_refused(&shell, &format!("$CALL --requests in.csv {switch}"), "out", &format!("without {switch}"));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn names_that_have_gained_an_ip_do_not_shift_the_calls() {
    let shell = Shell::new();
    let call = |name, service| json!({"address": format!("http://{name}:7701"), "request": {"service": service}});
    shell.write_lines("calls", [call("one.test", ""), call("two.test", "unknown"), call("two.test", "")]);
    // Each run has its own /etc/hosts. The mapped form of 127.0.0.1 is a second IP that reaches the same server.
    let script = r#"
        mount --bind hosts /etc/hosts
        coproc fleet { exec allcall demo --serve 2> /dev/null; }
        read -r <&"${fleet[0]}"
        RESOLV_MULTI=on allcall call --calls calls --method grpc.health.v1.Health/Check --each-ip -o out --resume
        status=$?; kill "$fleet_PID"; exit $status"#;
    shell.write("run", script);
    let run = |hosts: &str| {
        shell.write("hosts", hosts);
        shell.run("$ISOLATED unshare --mount bash run")
    };
    let (before, after) = ("127.0.0.1 one.test two.test\n", "127.0.0.1 one.test two.test\n::ffff:127.0.0.1 one.test\n");
    for _ in 0..2 {
        run(before).exits(1);
        assert_eq!(column(&rows(&shell.read("out")), "/status"), ["OK", "NOT_FOUND", "OK"]);
    }
    run(after).refuses("now has other IP addresses");
    // A file of the first release does not name the input rows.
    shell.run("sed -i 's|/row=[0-9]*||' out").exits(0);
    run(after).refuses("now has other IP addresses");
    run(before).exits(1);
}

#[test]
fn failures_that_go_into_a_file_are_told_on_stderr() {
    let server = Scripted::start();
    let shell = server.shell(["message a\nok", &failure(5), &failure(5)]);
    assert_eq!(
        shell.run("$CALL --requests in -o out -q").exits(1).stderr,
        "warning: 2 of 3 calls failed; out has their rows\n"
    );
    assert_eq!(shell.run("$CALL --requests in -o out --overwrite --quorum 1").exits(0).stderr, "");
}

#[test]
fn an_empty_input_or_address_list_gets_a_warning() {
    let shell = Shell::new().with("A", dead_address());
    shell.write("none", "# nobody\n");
    assert_eq!(shell.run("allcall call @none t.S/M").exits(0).stderr, "warning: the list of addresses is empty\n");
    let ran = shell.run("allcall call $A t.S/M --raw --requests - < /dev/null").exits(0);
    assert_eq!(ran.stderr, "warning: stdin has no rows, so no call is made\n");
}

#[cfg(target_os = "linux")]
#[test]
fn a_row_is_forced_to_disk_though_no_other_follows() {
    let server = Scripted::start();
    let shell = server.shell(["message a\nhang"]);
    let mut running =
        shell.start("strace -f -e trace=fdatasync -o trace $CALL --stream --requests - -o out --timeout 60s");
    running.send(&shell.read("in"));
    crate::shell::wait_until("the row to be synced", || shell.read("trace").contains("fdatasync("));
    assert_eq!(crate::scripted::responses(&rows(&shell.read("out"))), ["a"]);
}

#[test]
fn a_fragment_of_an_address_is_masked() {
    let shell = Shell::new();
    shell.write_lines(
        "in",
        ["http://localhost:1/#SECRET", "http://u:SECRET#SECRET@localhost:1"].map(|url| json!({"address": url})),
    );
    shell.write("in.csv", "address\nhttp://localhost:1/#SECRET\n");
    for file in ["in", "in.csv"] {
        let ran = shell.run(&format!("allcall call --calls {file} --method t.S/M --raw --copy-input")).exits(1);
        assert!(!ran.stdout.contains("SECRET"), "{ran:?}");
        assert_eq!(ran.rows()[0]["input"]["address"], "http://localhost:1/#***");
    }
}
