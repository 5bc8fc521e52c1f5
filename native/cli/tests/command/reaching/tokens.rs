//! `--token-file` and `--token-command`.

use crate::scripted::Scripted;
use crate::shell::column;

const NEEDS_SECOND: &str = "require authorization: Bearer t2\nmessage hi\nok";
/// Prints `t1`, then `t2`, and so on.
const COUNTING: &str = "--token-command 'echo >>runs; echo t$(grep -c ^ runs)'";

#[test]
fn a_command_runs_once_more_for_all_the_calls_that_its_token_failed() {
    let server = Scripted::start();
    let shell = server.shell([NEEDS_SECOND; 300]);
    let rows = shell.run(&format!("$CALL --requests - {COUNTING} <in")).exits(0).rows();
    assert_eq!((rows.len(), shell.read("runs").len()), (300, 2));
    assert_eq!(column(&rows, "/attempts")[0], "2");

    let shell = server.shell(["require authorization: Bearer never\nok"; 50]);
    let rows = shell.run(&format!("$CALL --requests in {COUNTING}")).exits(1).rows();
    assert_eq!(column(&rows, "/status"), ["UNAUTHENTICATED"; 50]);
    assert_eq!(column(&rows, "/attempts"), ["2"; 50]);
}

#[test]
fn a_file_is_read_again_when_its_token_is_refused() {
    let server = Scripted::start();
    let shell = server.shell(["require authorization: Bearer t1\nmessage hi\nok", NEEDS_SECOND]);
    shell.write("token", "t1\r\n");
    let mut running = shell.start("$CALL --requests - --token-file token");
    for (request, attempts) in shell.read("in").lines().zip([1, 2]) {
        running.send(&format!("{request}\n"));
        let row = running.row();
        assert!(row["status"] == "OK" && row["attempts"] == attempts, "{row}");
        shell.write("token", "Bearer t2");
    }
    assert_eq!(
        column(&shell.run("$CALL --requests in -c 1 --token-file <(echo t2)").exits(1).rows(), "/code"),
        ["16", "0"]
    );
}

#[test]
fn a_source_that_gives_no_token_says_why() {
    let server = Scripted::start();
    let shell = server.shell([NEEDS_SECOND]);
    shell.write("empty", "\n");
    for (flags, cause) in [
        ("--token-file empty", "from --token-file: it gave nothing"),
        ("--token-command 'echo hunter2; exit 3'", "from --token-command: it failed (exit status: 3)"),
        ("--token-command 'echo hunter2; echo more'", "one line"),
        ("--token-command 'yes hunter2'", "more than a token"),
        ("--token-file empty --token-command true", "cannot be used with"),
    ] {
        assert!(!shell.run(&format!("$CALL --requests in {flags}")).refuses(cause).stderr.contains("hunter2"));
    }
    let row = shell.run("$CALL --requests in --token-command 'mkdir once && echo t1'").exits(1).rows().remove(0);
    assert!(
        row["status"] == "UNAUTHENTICATED" && row["message"].as_str().unwrap().contains("--token-command"),
        "{row}"
    );
}
