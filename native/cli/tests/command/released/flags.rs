//! Flags and their variables. More may be added, but none may go or change its form.

use super::{recording, shell};
use crate::shell::Shell;
use regex_lite::Regex;

/// Each subcommand, and operands that it accepts.
const SUBCOMMANDS: [(&str, &str); 9] = [
    ("call", ""),
    ("list", ""),
    ("describe", "unix:down.sock echo.Echo"),
    ("graph run", "missing.pb"),
    ("graph show", "missing.pb"),
    ("xla run", "unix:down.sock missing.pb"),
    ("xla stats", "unix:down.sock missing.pb"),
    ("demo", ""),
    ("worker", ""),
];

/// A line for each spelling of each flag, as `call: --data VALUE` and `call: -d = --data`.
fn flags(shell: Shell) -> String {
    let flag = Regex::new(r"(?m)^(?:  (-\w), | {6})(--[a-z-]+)( <)?").unwrap();
    let mut lines = String::new();
    for (subcommand, _) in SUBCOMMANDS {
        let help = shell.run(&format!("allcall {subcommand} --help")).exits(0).stdout;
        for found in flag.captures_iter(&help) {
            lines += &format!("{subcommand}: {}{}\n", &found[2], found.get(3).map_or("", |_| " VALUE"));
            if let Some(short) = found.get(1) {
                lines += &format!("{subcommand}: {} = {}\n", short.as_str(), &found[2]);
            }
        }
    }
    lines
}

#[test]
fn every_released_flag_and_its_variable_is_still_read() {
    let (released, today) = (recording("flags.txt", flags), flags(shell()));
    let missing = Vec::from_iter(released.lines().filter(|&line| !today.lines().any(|other| other == line)));
    assert_eq!(missing, [""; 0]);

    let shell = shell();
    for line in released.lines() {
        let (subcommand, flag) = line.split_once(": ").unwrap();
        let Some(name) = flag.trim_end_matches(" VALUE").strip_prefix("--").filter(|&name| name != "help") else {
            continue;
        };
        let (_, operands) = SUBCOMMANDS.iter().find(|(name, _)| *name == subcommand).unwrap();
        let variable = format!("ALLCALL_{}", name.to_uppercase().replace('-', "_"));
        // No flag takes a value that is not UTF-8, so a refusal shows that the variable was read.
        shell.run(&format!(r"{variable}=$'\xff' allcall {subcommand} {operands}")).refuses(&format!("{variable}:"));
    }
}
