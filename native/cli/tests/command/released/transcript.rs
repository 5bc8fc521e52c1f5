//! Rows, exit statuses and saved graphs.

use super::{cases, masked, recording, serve, shell};
use crate::shell::Shell;

fn transcript(shell: Shell) -> String {
    let _servers = serve(&shell);
    let entry = |command: &String| {
        let ran = shell.run(command);
        format!("$ {command}\n{}exit {}\n\n", masked(&ran.stdout), ran.code)
    };
    cases("commands.txt").iter().map(entry).collect()
}

#[test]
fn commands_give_the_released_rows_and_exit_statuses() {
    let (released, today) = (recording("transcript.txt", transcript), transcript(shell()));
    for (released, today) in released.split("\n$ ").zip(today.split("\n$ ")) {
        assert!(released == today, "the release gave:\n{released}\ntoday's command gives:\n{today}");
    }
    assert_eq!(released, today);
}
