//! What success means: `--expect`, `--poll` and `allcall health`.

use super::{Fleet, csv_column};
use crate::shell::{column, rows};
use serde_json::json;

#[test]
fn an_unexpected_reply_is_a_failure_for_every_policy() {
    let fleet = Fleet::start("3 --old 1");
    let shell = fleet.shell();
    let run = |flags: &str| {
        shell.run(&format!(r#"allcall call @hosts.txt Admin/Status --expect '.version == "2.4.1"' {flags}"#))
    };
    let all = run("").exits(1).rows();
    assert_eq!(column(&all, "/status"), ["OK", "FAILED_PRECONDITION", "OK"]);
    assert_eq!(all[1]["response"]["version"], "2.3.9");
    assert_eq!(column(&run("--retries 2 --retry-on FAILED_PRECONDITION").rows(), "/attempts"), ["1", "3", "1"]);
    run("--quorum 2").exits(0);
    run("--quorum 3").exits(1);
    assert_eq!(run("--stop-on-error -c 1").exits(1).rows()[2]["status"], "CANCELLED");
    assert_eq!(column(&run("--expect '.openFiles > 10'").rows(), "/code"), ["9", "9", "0"]);

    for file in ["out.jsonl", "out.csv"] {
        run(&format!("--select '{{name}}' -o {file}")).exits(1);
        let again = run(&format!("--select '{{name}}' -o {file} --resume --summary")).exits(1);
        assert!(
            again.stderr.contains("skipped 2 calls") && again.stderr.contains("1 FAILED_PRECONDITION"),
            "{again:?}"
        );
        run(&format!("-o {file} --resume")).refuses("--select");
    }
    assert_eq!(column(&rows(&shell.read("out.jsonl")), "/response/name"), ["m0", "m1", "m2"]);
    assert_eq!(csv_column(&shell.read("out.csv"), "response.name"), ["m0", "m1", "m2"]);

    let ran = shell.run("allcall call $M0 Admin/Status --requests /dev/null --expect true").exits(1);
    assert!(ran.stderr.contains("no call was made"), "{ran:?}");
    let stream = shell.run("allcall call $M0 Admin/Dump --expect '.number < 2'").exits(1).rows();
    assert_eq!(column(&stream, "/status"), ["-", "-", "FAILED_PRECONDITION"]);
}

#[test]
fn a_bad_expression_makes_no_call_and_one_that_fails_on_a_reply_fails_that_call() {
    let fleet = Fleet::start("2");
    let shell = fleet.shell();
    let run = |flags: &str| shell.run(&format!("allcall call @hosts.txt Admin/Status {flags}"));
    for flag in ["--expect", "--select", "--each", "--group-by", "--next"] {
        run(&format!("{flag} '.name |'")).refuses(flag);
        run(&format!("{flag} .nme")).refuses("did you mean `name`");
    }
    assert_eq!(fleet.logged("status"), [0; 0]);
    let divided = run("--select '18 / .openFiles'").exits(1).rows();
    assert_eq!(column(&divided, "/status"), ["INVALID_ARGUMENT", "OK"]);
    assert_eq!((&divided[0]["response"]["name"], &divided[1]["response"]), (&json!("m0"), &json!(2)));
}

#[test]
fn expressions_see_json_when_messages_are_shown_as_text() {
    let fleet = Fleet::start("2");
    let shell = fleet.shell().with("ALLCALL_MESSAGE_FORMAT", "text").with("ALLCALL_EXPECT", ".name\n  == \"m0\"");
    let whole = shell.run("allcall call @hosts.txt Admin/Status").exits(1).rows();
    assert_eq!(column(&whole, "/status"), ["OK", "FAILED_PRECONDITION"]);
    assert!(column(&whole, "/response").iter().all(|text| text.starts_with("name: \"m")), "{whole:?}");
    assert_eq!(
        column(&shell.run("allcall call @hosts.txt Admin/Status --select .name").rows(), "/response"),
        ["m0", "m1"]
    );
}

#[test]
fn health_expects_serving_and_needs_no_reflection() {
    let fleet = Fleet::start("2 --sick 1");
    let shell = fleet.shell();
    let all = shell.run("allcall health $M0,$M1,$DEAD").exits(1).rows();
    assert_eq!(column(&all, "/status"), ["OK", "FAILED_PRECONDITION", "UNAVAILABLE"]);
    assert_eq!(column(&all, "/response/status"), ["SERVING", "NOT_SERVING", "-"]);
    shell.run("allcall health $M0 --service ops.Admin").exits(0);
    assert_eq!(shell.run("allcall health $M0 --service other").exits(1).rows()[0]["status"], "NOT_FOUND");
    shell.run("allcall health @/dev/null").exits(1);
    shell.run("allcall health $M0 $M1").refuses("with commas");
    shell.run("allcall health $M0 -d '{}'").refuses("--service");
    // What is set for `call` and has no meaning here is passed over.
    shell.run("ALLCALL_DATA='{}' ALLCALL_METHOD=a.B/C ALLCALL_PAGINATE=1 allcall health $M0").exits(0);
    let help = shell.run("allcall health --help").exits(0).stdout;
    assert!(help.contains("--poll") && !help.contains("--paginate") && !help.contains("[METHOD]"), "{help}");
}

#[test]
fn a_polled_call_ends_with_its_last_answer() {
    let fleet = Fleet::start("2 --sick 1 --sick-checks 3");
    let shell = fleet.shell();
    assert_eq!(column(&shell.run("allcall health @hosts.txt --poll 10ms").exits(0).rows(), "/attempts"), ["1", "4"]);
    for limit in ["--timeout", "--deadline"] {
        let last = shell.run(&format!("allcall health $M0 --expect false --poll 50ms {limit} 2s")).exits(1).rows();
        assert_eq!(
            (&last[0]["status"], &last[0]["response"]["status"]),
            (&json!("FAILED_PRECONDITION"), &json!("SERVING"))
        );
    }
}
