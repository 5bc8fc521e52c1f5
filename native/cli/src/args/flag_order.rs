//! Lets flags stand before the subcommand, and tells users of grpcurl's flags what to write here.

use allcall::Status;
use clap::{Arg, Command};
use std::ffi::OsString;

/// grpcurl's flags that have another name here.
const GRPCURL_FLAGS: [(&str, &str); 13] = [
    ("allow-unknown-fields", "--lenient"),
    ("authority", "--servername"),
    ("emit-defaults", "--default-values"),
    ("expand-headers", "--header-file"),
    ("format-error", "--format jsonl"),
    ("max-msg-sz", "--max-reply-size"),
    ("max-time", "--timeout, with a unit, as in 10s"),
    ("msg-template", "allcall describe, which always shows one"),
    ("reflect-header", "-H"),
    ("rpc-header", "-H"),
    ("unix", "an address of the form unix:PATH"),
    ("use-reflection", "--reflect"),
    ("v", "--show-metadata"),
];

/// Moves the names of the subcommand ahead of its flags.
pub(super) fn subcommand_first(root: &Command, mut words: Vec<OsString>) -> Result<Vec<OsString>, Status> {
    let mut command = root;
    let (mut names_end, mut position) = (1, 1);
    let mut operands = 0;
    while let Some(word) = words.get(position).map(|word| word.to_string_lossy().into_owned()) {
        if word == "--" {
            break;
        } else if word.starts_with('-') && word != "-" {
            refuse_grpcurl_flag(command, &word)?;
            position += usize::from(find_flag(command, &word).is_some_and(takes_next_word));
        } else if let Some(subcommand) = command.find_subcommand(&word) {
            command = subcommand;
            words[names_end..=position].rotate_right(1);
            names_end += 1;
        } else if names_end == 1 && word == "help" {
            return Ok(words);
        } else {
            operands += usize::from(word.contains([':', '/']));
        }
        position += 1;
    }
    if names_end == 1 && operands > 0 {
        return Err(Status::invalid_argument("a subcommand is missing, as in: allcall call ADDRESSES METHOD"));
    }
    Ok(words)
}

/// The flag that `word` spells exactly, in `command` or any subcommand of it.
fn find_flag<'a>(command: &'a Command, word: &str) -> Option<&'a Arg> {
    let spells = |arg: &&Arg| match word.strip_prefix("--") {
        Some(long) => arg.get_long() == Some(long) || arg.get_all_aliases().is_some_and(|all| all.contains(&long)),
        None => arg.get_short().is_some_and(|short| word.chars().skip(1).eq([short])),
    };
    command.get_arguments().find(spells).or_else(|| command.get_subcommands().find_map(|sub| find_flag(sub, word)))
}

fn takes_next_word(flag: &Arg) -> bool {
    flag.get_action().takes_values() && !flag.is_require_equals_set()
}

fn refuse_grpcurl_flag(command: &Command, word: &str) -> Result<(), Status> {
    // What follows `=` may be a secret.
    let flag = word.split('=').next().unwrap_or(word);
    let name = flag.trim_start_matches('-');
    if find_flag(command, flag).is_some() {
        return Ok(());
    }
    if find_flag(command, &format!("--{name}")).is_some() || matches!(flag, "-help" | "-version") {
        return Err(Status::invalid_argument(format!("long flags take two dashes: write --{name}, not {flag}")));
    }
    match GRPCURL_FLAGS.iter().find(|(theirs, _)| *theirs == name) {
        Some((_, ours)) => Err(Status::invalid_argument(format!("there is no flag {flag}; use {ours}"))),
        None => Ok(()),
    }
}
