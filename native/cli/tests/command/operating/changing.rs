//! Changing a fleet: `--dry-run`, `--max-failures`, `--waves`, `--exclude` and Ctrl-C.

use super::Fleet;
use crate::shell::{column, wait_until};
use serde_json::json;

#[test]
fn a_dry_run_reports_every_misfit_and_prints_what_calls_takes() {
    let fleet = Fleet::start("2");
    let shell = fleet.shell();
    shell.write("bad.csv", "version,replicas\na,1\nb,x\nc,3\nd,y\n");
    let ran = shell.run("allcall call $M0 Admin/Deploy --requests bad.csv --dry-run -o out").exits(1);
    let call = |request| json!({"address": fleet.addresses[0], "method": "ops.Admin/Deploy", "request": request});
    assert_eq!(
        ran.rows(),
        [call(json!({"version": "a", "replicas": 1})), call(json!({"version": "c", "replicas": 3}))]
    );
    assert!(ran.stderr.contains("line 3") && ran.stderr.contains("line 5"), "{ran:?}");
    assert!(fleet.logged("start").is_empty() && !shell.path("out").exists());

    shell.write("good.csv", "version\na\nb\n");
    let piped = |first: &str, second: &str| {
        let script =
            format!("allcall call @hosts.txt ops.Admin/Deploy {first} --dry-run | allcall call --calls - {second}");
        column(&shell.run(&format!("{script} --format responses")).exits(0).rows(), "").join(" ")
    };
    let (a, b) = (r#"{"version":"a"}"#, r#"{"version":"b"}"#);
    assert_eq!(piped("--requests good.csv --cross", "-c 1"), [a, a, b, b].join(" "));
    assert_eq!(piped("--requests good.csv --spread", "--spread -c 1"), [a, b].join(" "));
    assert_eq!(piped("--raw -d CgFh --exclude $M1", "--raw"), "CgFh");

    let resumed = "allcall call @hosts.txt Admin/Status -o out --resume";
    let left = shell.run(&format!("{resumed} --exclude $M1 && {resumed} --dry-run")).exits(0).rows();
    assert_eq!(column(&left, "/address"), fleet.addresses[1..]);
}

#[test]
fn past_the_failure_budget_no_call_starts_and_the_running_ones_finish() {
    let fleet = Fleet::start("6 --broken 1 2 --deploy-seconds 0.2");
    let shell = fleet.shell();
    let ran = shell.run("allcall call @hosts.txt Admin/Deploy --waves 1,1,2 --max-failures 1 --summary").exits(1);
    assert_eq!(column(&ran.rows(), "/code"), ["0", "13", "13", "0", "1", "1"]);
    assert_eq!(column(&ran.rows()[4..], "/sent"), ["false"; 2]);
    assert_eq!((fleet.logged("end"), fleet.logged("cut")), (vec![0, 3], vec![]));

    let ran = shell.run("allcall call @hosts.txt Admin/Deploy --max-failures 0 -c 1 --summary").exits(1);
    assert_eq!(column(&ran.rows(), "/code"), ["0", "13", "1", "1", "1", "1"]);
    let causes = Vec::from_iter(ran.stderr.lines().filter_map(|line| line.strip_prefix("  ")?.split(" at ").next()));
    assert_eq!(causes, ["1 INTERNAL", "4 CANCELLED"]);
    shell.run("allcall call @hosts.txt Admin/Deploy --waves 1,0").refuses("--waves");
    shell.run("allcall call @hosts.txt Admin/Deploy --pause 1s").refuses("--waves");
}

#[test]
fn the_first_interrupt_lets_running_calls_finish_and_the_second_cancels_them() {
    for (flags, is_repeated) in [("--waves 2", false), ("--max-failures 5 -c 2", false), ("--waves 2", true)] {
        let fleet = Fleet::start("3");
        let shell = fleet.shell();
        let request = json!({"until": shell.path("go")});
        let running = shell.start(&format!("allcall call @hosts.txt Admin/Deploy -d '{request}' {flags} 2> errors"));
        wait_until("two calls", || fleet.logged("start") == [0, 1]);
        running.signal("INT");
        wait_until("the note", || shell.read("errors").contains("interrupt again"));
        if is_repeated {
            running.signal("INT")
        } else {
            shell.write("go", "")
        }
        let rows = running.finish().exits(130).rows();
        let (status, event) = if is_repeated { ("CANCELLED", "cut") } else { ("OK", "end") };
        assert_eq!(
            (column(&rows, "/status"), &rows[2]["sent"]),
            ([status, status, "CANCELLED"].map(String::from).into(), &json!(false))
        );
        wait_until(event, || fleet.logged(event) == [0, 1]);
        assert_eq!(fleet.logged("start"), [0, 1]);
    }
}

#[test]
fn an_excluded_host_is_never_called_however_the_calls_are_given() {
    let fleet = Fleet::start("3");
    let shell = fleet.shell();
    shell.write_lines("calls", fleet.addresses.iter().map(|address| json!({"address": address})));
    shell.write_lines("requests", ["{}"; 20]);
    for calls in ["@hosts.txt", "@hosts.txt --each-ip", "--calls calls", "--calls - < calls"] {
        let ran = shell.run(&format!("allcall call {calls} --method Admin/Status --exclude http://$M0")).exits(0);
        assert_eq!((column(&ran.rows(), "/index"), &*ran.stderr), (vec!["1".into(), "2".into()], "excluded 1 call\n"));
    }
    let spread = shell.run("allcall call @hosts.txt Admin/Status --requests requests --spread --exclude $M0");
    assert_eq!(spread.exits(0).rows().len(), 20);
    for calls in ["@hosts.txt", "--calls calls"] {
        shell
            .run(&format!("allcall call {calls} --method Admin/Deploy --exclude $DEAD"))
            .refuses("is none of the addresses");
    }
    assert!(!fleet.logged("status").contains(&0) && fleet.logged("start").is_empty());
}

#[test]
fn the_exclusions_of_a_profile_a_variable_and_the_command_line_add_up() {
    let fleet = Fleet::start("4");
    let shell = fleet.shell();
    shell.run("mkdir -p config/allcall && echo $M0 > config/allcall/spared.txt").exits(0);
    shell.write("config/allcall/profiles.toml", "[prod]\nexclude = '@spared.txt'\nwaves = [1, '50%']\npause = '1ms'\n");
    let script = "XDG_CONFIG_HOME=$PWD/config ALLCALL_EXCLUDE=$M1 allcall call @hosts.txt Admin/Deploy --profile prod --exclude $M2";
    assert_eq!(shell.run(script).exits(0).stderr, "excluded 3 calls\n");
    assert_eq!(fleet.logged("start"), [3]);
}
