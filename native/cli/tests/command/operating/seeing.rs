//! Seeing the answers: `--select`, `--group-by`, `--each`, `--only`, the formats, and a terminal.

use super::{Fleet, csv_column, on_terminal, table_lines};
use crate::shell::column;
use serde_json::json;
use std::time::{Duration, SystemTime};

#[test]
fn the_members_of_a_selected_object_are_columns() {
    let fleet = Fleet::start("2");
    let (shell, [first, second]) = (fleet.shell(), [0, 1].map(|number| &fleet.addresses[number]));
    let table = shell.run("allcall call @hosts.txt Admin/Status --select '{name, openFiles}' --format table").exits(0);
    let expected = [
        "INDEX ADDRESS STATUS TIME name openFiles".into(),
        format!("0 {first} OK m0 0"),
        format!("1 {second} OK m1 9"),
    ];
    assert_eq!(table_lines(&table.stdout), expected);
    let items = shell.run("allcall call $M0 Admin/List --each '.items[]' --format table").exits(0).stdout;
    assert_eq!(
        table_lines(&items)[..2],
        ["INDEX ADDRESS STATUS TIME id name".into(), format!("0 {first} message 0 0 item 0")]
    );

    let csv = |flags: &str| {
        shell.run(&format!("allcall call $DEAD,$M0,$M1 Admin/Status {flags} --format csv")).exits(1).stdout
    };
    assert_eq!(csv_column(&csv("--select '{name, draining}'"), "response.draining"), ["", "false", "false"]);
    assert_eq!(csv_column(&csv("--select .name"), "response"), ["", "m0", "m1"]);
    assert_eq!(csv_column(&csv("--select .labels"), "response.zone"), ["", "east", "east"]);
    assert_eq!(csv_column(&csv("--select '{(.version): .name}'"), "response.2.4.1"), ["", "m0", "m1"]);
    // The whole reply, which a failure keeps, is not taken for what was selected.
    let mixed = csv("--select '{name: (18 / .openFiles)}'");
    assert_eq!(csv_column(&mixed, "response.name"), ["", "", "2"]);
    assert!(csv_column(&mixed, "details")[1].contains(r#""name":"m0""#), "{mixed}");

    let labels = "allcall call @hosts.txt Admin/Status --select .labels -o out.csv --resume";
    shell.run(&format!("{labels} --exclude $M1 && {labels}")).exits(0);
    assert_eq!(csv_column(&shell.read("out.csv"), "response.zone"), ["east"; 2]);
}

#[test]
fn a_table_shows_a_failure_before_any_response_has_settled_its_columns() {
    let fleet = Fleet::start("1");
    let shell = fleet.shell();
    let request = json!({"version": "7", "until": shell.path("go")});
    let running = shell
        .start(&format!("allcall call $DEAD,$M0 Admin/Deploy -d '{request}' --select '{{version}}' --format table"));
    assert!(running.line().starts_with("INDEX") && running.line().contains("UNAVAILABLE"));
    shell.write("go", "");
    let rest = table_lines(&running.finish().exits(1).stdout);
    assert_eq!(rest, ["INDEX ADDRESS STATUS TIME version".into(), format!("1 {} OK 7", fleet.addresses[0])]);
}

#[test]
fn failures_with_one_cause_are_one_group_whatever_else_their_replies_say() {
    let fleet = Fleet::start("4 --old 1 2 3");
    let (shell, old) = (fleet.shell(), &fleet.addresses[1..]);
    let run = |flags: &str| shell.run(&format!("allcall call @hosts.txt Admin/Status {flags}")).exits(1);
    let ran = run(r#"--expect '.version == "2.4.1"' --summary --format table"#);
    let cause = r#"the reply is not as expected: `.version == "2.4.1"` is false"#;
    assert_eq!(
        ran.stderr.lines().skip(2).collect::<Vec<_>>(),
        [format!("  3 FAILED_PRECONDITION at {}: {cause}", old.join(", "))]
    );
    let start_of_response = Vec::from_iter(ran.stdout.lines().skip(1).map(|line| line.find('{')));
    assert_eq!(start_of_response, [ran.stdout.find("RESPONSE"); 4], "{ran:?}");

    let groups = run(r#"--expect '.version == "2.4.1"' --group-by .version"#).rows();
    assert_eq!(
        groups[0],
        json!({"status": "FAILED_PRECONDITION", "value": "2.3.9", "message": cause, "count": 3, "addresses": old})
    );
    let groups = run(r#"--group-by 'if .version == "2.3.9" then error("too old") else 1 end' --format csv"#).stdout;
    assert_eq!([csv_column(&groups, "count"), csv_column(&groups, "value")], [["3", "1"], ["", "1"]]);
    run("--expect false --group-by .version -o groups.csv");
    let again = shell.run("allcall call $M0 Admin/Status --group-by .version -o groups.csv").refuses("--overwrite");
    assert!(!again.stderr.contains("--resume"), "{again:?}");
}

#[test]
fn only_and_responses_leave_rows_out_but_not_out_of_the_exit_status() {
    let fleet = Fleet::start("2");
    let shell = fleet.shell();
    let run = |flags: &str| shell.run(&format!("allcall call $M0,$DEAD,$M1 Admin/Status {flags}")).exits(1);
    assert_eq!(column(&run("--only failed").rows(), "/index"), ["1"]);
    let succeeded = run("--only ok");
    assert_eq!(column(&succeeded.rows(), "/index"), ["0", "2"]);
    for stderr in [succeeded.stderr, run("--only ok -o out").stderr] {
        assert_eq!(stderr, "warning: 1 of 3 calls failed; --only ok leaves their rows out\n");
    }
    let responses = run("--format responses --select .name");
    assert!(responses.stdout == "\"m0\"\n\"m1\"\n" && responses.stderr.contains("UNAVAILABLE"), "{responses:?}");
    let piped = "allcall call @hosts.txt Admin/Status --select '{version: .name}' --format responses | \
        allcall call $M0 Admin/Deploy --requests - -c 1";
    assert_eq!(column(&shell.run(piped).exits(0).rows(), "/response/version"), ["m0", "m1"]);
}

#[test]
fn a_stream_ends_well_after_max_messages_and_its_rows_have_times() {
    let fleet = Fleet::start("1");
    let before = SystemTime::now() - Duration::from_secs(1);
    let rows = fleet.shell().run("allcall call $M0 Admin/Dump --max-messages 3 --timestamps").exits(0).rows();
    assert_eq!([column(&rows, "/seq"), column(&rows, "/status")], [["0", "1", "2", "-"], ["-", "-", "-", "OK"]]);
    let times = column(&rows, "/time").into_iter().map(|time| humantime::parse_rfc3339(&time).unwrap());
    assert!(
        [before].into_iter().chain(times).chain([SystemTime::now() + Duration::from_secs(1)]).is_sorted(),
        "{rows:?}"
    );
}

#[test]
fn a_terminal_shows_one_reply_indented_and_names_the_host_that_it_waits_for() {
    let fleet = Fleet::start("2 --broken 1");
    let shell = fleet.shell();
    let one = shell.run(&on_terminal("allcall call $M0 Admin/Status")).stdout;
    assert!(one.contains("\n  \x1b[34m\x1b[1m\"name\"\x1b[0m: \x1b[32m\"m0\"\x1b[0m,\r\n"), "{one}");
    let two = shell.run(&on_terminal("allcall call @hosts.txt Admin/Status")).stdout;
    assert_eq!(two.matches(r#"{"name":"m"#).count(), 2, "{two}");

    let request = json!({"until": shell.path("go")});
    let deploy = on_terminal(&format!("allcall call $M0,$DEAD Admin/Deploy -d '{request}'"));
    let awaited = format!("1/2 .* 1 failed  waiting for {}", fleet.addresses[0]);
    shell
        .run(&format!("{deploy} > screen & until grep -q '{awaited}' screen; do sleep 0.05; done; touch go; wait"))
        .exits(0);
}
