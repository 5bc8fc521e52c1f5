//! `--profile`.

use crate::shell::{Shell, column};
use allcall_tests::servers::{Probe, dead_address};

/// A shell whose profiles are `text`.
fn with_profiles(text: &str) -> Shell {
    let shell = Shell::new();
    shell.run("mkdir -p config/allcall").exits(0);
    shell.write("config/allcall/profiles.toml", text);
    let config = shell.path("config");
    shell.with("XDG_CONFIG_HOME", config)
}

#[test]
fn a_profile_gives_what_the_command_line_and_the_variables_do_not() {
    let (probe, dead) = (Probe::start("p"), dead_address());
    let profile = "addresses = '@fleet'\nheader = ['x-a: 1', 'x-b: 2']\nformat = 'csv'\nretries = 0\nproto = 'api.proto'\nplaintext = true";
    let shell = with_profiles(&format!("\u{feff}version = 1\r\n[prod]\r\n{profile}\n")).with("B", &dead);
    shell.write("config/allcall/fleet", &probe.address);
    shell.run("cp $PROBE config/allcall/api.proto").exits(0);

    let seen = shell.run("allcall call --profile prod probe.v1.Probe/Inspect -H 'X-B: 3'").exits(0).stdout;
    assert!(
        seen.starts_with("index,") && seen.contains("x-a: 1") && seen.contains("x-b: 3") && !seen.contains("x-b: 2"),
        "{seen}"
    );
    let call = |rest: &str| shell.run(&format!("ALLCALL_PROFILE=prod ALLCALL_FORMAT=jsonl allcall call {rest}")).rows();
    assert_eq!(column(&call("--method probe.v1.Probe/WhoAmI"), "/response/name"), ["p"]);
    assert_eq!(column(&call("$B probe.v1.Probe/WhoAmI --tls"), "/address"), [dead]);
}

#[test]
fn the_command_line_decides_who_calls() {
    let probe = Probe::start("p");
    let profiles = "[token]\ntoken-command = 'echo theirs'\n[header]\nheader = 'Authorization: Bearer theirs'\n";
    let shell = with_profiles(profiles).with("CALL", format!("allcall call {} probe.v1.Probe/Inspect", probe.address));
    for flags in ["--profile token -H 'authorization: Bearer mine'", "--profile header --token-command 'echo mine'"] {
        let seen = shell.run(&format!("$CALL {flags}")).exits(0).stdout;
        assert!(seen.contains("Bearer mine") && !seen.contains("theirs"), "{seen}");
    }
    shell.run("$CALL -H 'authorization: Bearer a' --token-command 'echo b'").refuses("both say who calls");
}

#[test]
fn a_profile_serves_each_subcommand_with_the_flags_that_it_has() {
    let probe = Probe::start("p");
    let shell =
        with_profiles(&format!("[prod]\naddresses = ['{}']\nconcurrency = 2\nstop_on_error = true\n", probe.address));
    for name in ["", "probe.v1.Probe"] {
        assert!(
            shell.run(&format!("allcall list --profile prod {name}")).exits(0).stdout.contains("probe.v1.Probe/WhoAmI")
        );
    }
}

#[test]
fn a_fault_in_a_profile_is_named_without_its_value() {
    for (text, cause) in [
        ("[other]\n", "has no profile `prod`; it has: other"),
        ("[prod]\ntimout = '1s'\n", "[prod], `timout`: there is no such flag"),
        ("[prod]\ntimeout = 5\n", "`timeout`: write a number and a unit"),
        ("[prod]\nheader = 's3cret'\n", "`header`: write a header as"),
        ("[prod]\nheader = a: s3cret\n", "profiles.toml, line 2: "),
        ("version = 2\n[prod]\n", "another version"),
    ] {
        let ran = with_profiles(text).run("allcall call localhost:1 t.S/M --profile prod").refuses(cause);
        assert!(!ran.stderr.contains("s3cret"), "{ran:?}");
    }
}

#[test]
fn a_profile_is_never_taken_from_the_working_folder() {
    let shell = with_profiles("[prod]\naddresses = 'localhost:1'\n");
    shell.run("cp -r config .config; cp -r config/allcall config/allcall/* .").exits(0);
    for variables in ["XDG_CONFIG_HOME=config HOME=.", "XDG_CONFIG_HOME= HOME=.", "XDG_CONFIG_HOME=/nowhere"] {
        assert!(shell.run(&format!("{variables} allcall call --profile prod t.S/M")).exits(2).stdout.is_empty());
    }
}
