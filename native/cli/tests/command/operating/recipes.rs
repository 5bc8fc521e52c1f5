//! The commands of the recipes and the guides, read from those pages and run against more than the demo fleet.

use super::{Fleet, on_terminal};
use crate::docs::{page_text, write_flows};
use crate::shell::{Shell, column, rows, wait_until};
use allcall_tests::servers::{Etcd, Temporal, dead_address};
use serde_json::{Value, json};
use std::time::Duration;

/// The first command of those pages that has `words`, from an `sh` block or after a prompt.
fn recipe(words: &str) -> String {
    let pages = ["docs/recipes.md", "docs/guides/check-a-fleet.md", "docs/guides/roll-out-a-change.md"];
    let page = pages.map(page_text).concat().replace("\\\n", " ");
    let blocks = page.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    let mut commands = blocks.chain(page.lines().filter_map(|line| line.strip_prefix("$ ")));
    commands.find(|command| command.contains(words)).unwrap_or_else(|| panic!("no recipe has {words}")).to_owned()
}

fn etcd_shell(members: &[Etcd]) -> Shell {
    let addresses = Vec::from_iter(members.iter().map(|member| member.address.as_str()));
    let shell = Shell::new().with_tool("ETCDCTL", "servers", "etcdctl").with("ALL", addresses.join(","));
    shell.write_lines("etcd.txt", addresses);
    shell.run("cp $ETCD etcd.proto").exits(0);
    shell
}

/// A busy machine can make a cluster elect another leader, which fails the writes under way.
const PUT: &str = "allcall call @etcd.txt KV/Put --proto etcd.proto --bytes text --spread --retries 9 --requests puts";

#[test]
fn etcd_has_its_leader_and_its_odd_member_found_and_is_defragmented_in_turn() {
    let members = Etcd::cluster(3);
    let shell = etcd_shell(&members).with("ODD", &members[1].address);
    shell.write_lines("puts", (0..3).map(|n| json!({"key": format!("big{n}"), "value": "x".repeat(1 << 20)})));
    shell.run(PUT).exits(0);
    let etcdctl = "$ETCDCTL --command-timeout 60s --dial-timeout 60s --endpoints";
    let deleted = shell.run(&format!("{etcdctl} $ODD del big --prefix -w json")).exits(0).rows();
    let revision = &deleted[0]["header"]["revision"];
    shell.run(&format!("{etcdctl} $ODD compact {revision} --physical && {etcdctl} $ODD defrag")).exits(0);

    let members_where = |pointer: &str, value: Value| {
        let groups = shell.run(&recipe("Maintenance/Status")).exits(0).rows();
        let found = groups.iter().filter(|group| group.pointer(pointer) == Some(&value));
        Vec::from_iter(found.flat_map(|group| group["addresses"].as_array().unwrap().clone()))
    };
    assert_eq!(members_where("/value/megabytes", json!(0)), [json!(members[1].address)]);
    wait_until("the leader that etcdctl names", || {
        let statuses = shell.run(&format!("{etcdctl} $ALL endpoint status -w json")).exits(0).rows().remove(0);
        let leads = |one: &&Value| one["Status"]["leader"] == one["Status"]["header"]["member_id"];
        let leaders =
            Vec::from_iter(statuses.as_array().unwrap().iter().filter(leads).map(|one| one["Endpoint"].clone()));
        leaders.len() == 1 && members_where("/value/leads", json!(true)) == leaders
    });

    let defragmented = shell.run(&recipe("Maintenance/Defragment")).exits(0).rows();
    assert_eq!(defragmented.len(), 3);
    let end = |row: &Value| humantime::parse_rfc3339(row["time"].as_str().unwrap()).unwrap();
    for pair in defragmented.windows(2) {
        let start = end(&pair[1]) - Duration::from_secs_f64(pair[1]["elapsed_ms"].as_f64().unwrap() / 1e3);
        assert!(start >= end(&pair[0]) + Duration::from_millis(1990), "{pair:?}");
    }
    assert!(members.iter().all(|member| member.process.log().contains("defragmented")));
}

#[test]
fn etcd_is_waited_for_dumped_page_by_page_and_saved() {
    let mut members = Etcd::cluster(3);
    let shell = etcd_shell(&members);
    let entries = Vec::from_iter((0..5000).map(|n| json!({"key": format!("user/{n:04}"), "value": format!("v{n}")})));
    shell.write_lines("puts", entries.iter().chain([&json!({"key": "zone", "value": "outside the prefix"})]));
    shell.run(PUT).exits(0);
    assert!(shell.run(&recipe("KV/Range")).exits(0).rows() == entries);

    shell.run(&recipe("Maintenance/Snapshot")).exits(0);
    for member in &members {
        let status = shell.run(&format!("$ETCDCTL snapshot status snap-{}.db -w json", member.address)).exits(0).rows();
        assert!(status[0]["totalKey"].as_u64().unwrap() > 5000, "{status:?}");
    }

    members[2].process.kill();
    let waiting = shell.start(&recipe("allcall health @etcd.txt"));
    assert_eq!(column(&[waiting.row(), waiting.row()], "/status"), ["OK"; 2]);
    members[2].restart();
    let last = waiting.finish().exits(0).rows().remove(0);
    assert_eq!((&last["address"], &last["response"]["status"]), (&json!(members[2].address), &json!("SERVING")));
}

#[test]
fn etcd_is_logged_in_to_and_read_with_the_token() {
    let members = [Etcd::start()];
    let shell = etcd_shell(&members);
    write_flows("docs/recipes.md", &shell);
    let etcdctl = "$ETCDCTL --command-timeout 60s --dial-timeout 60s --endpoints $ALL";
    for words in ["put db/url postgres://db", "user add root:hunter2", "user grant-role root root", "auth enable"] {
        shell.run(&format!("{etcdctl} {words}")).exits(0);
    }
    let read = recipe("read-secret.yaml").replace("localhost:2379", &members[0].address);
    shell.write("login.json", r#"{"user": "root", "password": "hunter2"}"#);
    assert_eq!(shell.run(&read).exits(0).rows()[0]["outputs"], json!({"value": "postgres://db"}));
    assert_eq!(shell.run(&read.replace("db/url", "absent")).exits(1).rows()[0]["status"], "FAILED_PRECONDITION");

    shell.write("login.json", r#"{"user": "root", "password": "hunter3"}"#);
    let refused = shell.run(&format!("{} -v 2>&1", read.trim())).exits(1).stdout;
    let place = format!("step `login` (etcdserverpb.Auth/Authenticate) at {}", members[0].address);
    assert!(refused.contains(&place) && !refused.contains("hunter3"), "{refused}");
}

#[test]
fn temporal_has_its_workflows_listed_and_counted_and_those_of_one_type_terminated() {
    let temporal = Temporal::start();
    let shell = Shell::new().with("A", &temporal.address).with_tool("TEMPORAL", "servers", "temporal");
    let run = |words| shell.run(&recipe(words).replace("localhost:7233", &temporal.address)).exits(0).rows();
    let kind = |n: usize| if n.is_multiple_of(3) { "Cleanup" } else { "Order" };
    let start = |n| {
        json!({"namespace": "default", "workflowId": format!("w{n:02}"), "requestId": format!("r{n}"),
            "workflowType": {"name": kind(n)}, "taskQueue": {"name": "q"}})
    };
    shell.write_lines("starts", (0..25).map(start));
    let retries = "--retries 20 --retry-on UNAVAILABLE,NOT_FOUND,RESOURCE_EXHAUSTED --timeout 80s";
    shell.run(&format!("allcall call $A WorkflowService/StartWorkflowExecution --requests starts {retries}")).exits(0);
    // Lists follow a change only after a while.
    let wait_for = |query: &str, count: usize| {
        let ask = format!("HOME=. $TEMPORAL workflow count --address $A --query \"{query}\"");
        wait_until(query, || shell.run(&ask).stdout.trim() == format!("Total: {count}"));
    };
    let listed = || {
        let mut found = Vec::from_iter(run("--paginate --each").iter().filter_map(|row| row.get("response").cloned()));
        found.sort_by_key(|workflow| workflow["id"].to_string());
        found
    };
    let expected = |of_cleanups: &str| {
        Vec::from_iter((0..25).map(|n| {
            let status = if kind(n) == "Cleanup" { of_cleanups } else { "RUNNING" };
            json!({"id": format!("w{n:02}"), "type": kind(n), "status": format!("WORKFLOW_EXECUTION_STATUS_{status}")})
        }))
    };
    wait_for("ExecutionStatus='Running'", 25);
    assert_eq!(listed(), expected("RUNNING"));
    write_flows("docs/recipes.md", &shell);
    assert_eq!(run("count-types.yaml")[0]["outputs"], json!({"types": {"Cleanup": 9, "Order": 16}}));
    assert_eq!(column(&run("TerminateWorkflowExecution"), "/status"), ["OK"; 9]);
    wait_for("ExecutionStatus='Terminated'", 9);
    assert_eq!(listed(), expected("TERMINATED"));
}

#[test]
fn five_odd_servers_among_two_hundred_are_named_in_ten_lines() {
    let fleet = Fleet::start("198 --old 7 90 197");
    let (shell, dead) = (fleet.shell(), [dead_address(), dead_address()]);
    shell.write_lines("fleet.txt", [&dead[..1], &fleet.addresses, &dead[1..]].concat());
    let command = recipe("--group-by .version").replace("Fleet/", "Admin/");
    let screen = shell.run(&on_terminal(&command)).stdout;
    let screen = console::strip_ansi_codes(&screen);
    let lines_at_80_columns: usize = screen.lines().map(|line| line.len().div_ceil(80)).sum();
    assert!(lines_at_80_columns <= 10, "{screen}");
    let has_line = |parts: &[&str]| screen.lines().any(|line| parts.iter().all(|part| line.contains(part)));
    let [first, second, third] = [7, 90, 197].map(|number| fleet.addresses[number].as_str());
    assert!(has_line(&["195  OK", "2.4.1"]) && has_line(&["3  OK", "2.3.9", first, second, third]), "{screen}");
    assert!(has_line(&["2  UNAVAILABLE", &dead[0], &dead[1], "Connection refused"]), "{screen}");

    let groups = shell.run(&command).exits(1).rows();
    assert_eq!(column(&groups, "/count"), ["195", "3", "2"]);
    assert_eq!(groups[1], json!({"status": "OK", "value": "2.3.9", "count": 3, "addresses": [first, second, third]}));
    assert_eq!(groups[2]["addresses"], json!(dead));
}

#[test]
fn a_rollout_stops_at_a_failing_wave_with_no_call_cut_off_and_resumes_past_the_excluded_host() {
    let fleet = Fleet::start("8 --broken 3 --deploy-seconds 0.4");
    let shell = fleet.shell();
    let rollout = |words| recipe(words).replace("Fleet/Upgrade", "Admin/Deploy");
    shell.run(&rollout("--waves 1,2")).exits(1);
    let written = rows(&shell.read("upgrade.jsonl"));
    assert_eq!(column(&written, "/code"), ["0", "0", "0", "13", "0", "1", "1", "1"]);
    assert_eq!(column(&written[5..], "/sent"), ["false"; 3]);
    assert_eq!((fleet.logged("start"), fleet.logged("end")), (vec![0, 1, 2, 3, 4], vec![0, 1, 2, 4]));

    let resumed = shell.run(&rollout("--exclude").replace("127.0.0.1:7705", &fleet.addresses[3])).exits(0);
    assert_eq!(resumed.stderr, "excluded 1 call\n");
    assert_eq!((fleet.logged("start"), fleet.logged("end")), (Vec::from_iter(0..8), vec![0, 1, 2, 4, 5, 6, 7]));
    assert_eq!((fleet.logged("fail"), fleet.logged("cut")), (vec![3], vec![]));
    assert_eq!(column(&rows(&shell.read("upgrade.jsonl")), "/response/version"), ["2.5.0"; 7]);
}

#[test]
fn the_fleet_check_says_healthy_only_if_a_majority_is_serving() {
    let fleet = Fleet::start("6 --sick 3 4 5");
    let shell = fleet.shell();
    for (members, output) in [(0..5, "healthy\n"), (1..6, "")] {
        shell.write_lines("fleet.txt", &fleet.addresses[members]);
        assert_eq!(shell.run(&recipe("echo healthy")).stdout, output);
    }
}
