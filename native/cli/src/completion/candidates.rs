//! What the last word of an unfinished command line may become.

use crate::args::{Words, is_path, own_flag, profile_names, takes_next_word};
use allcall::{Client, Code};
use clap::{Arg, Command};
use std::ffi::OsString;
use std::process::Stdio;

/// The flags that are not handed on when the methods are listed, because they would write a file or change the listing.
const NOT_FOR_LISTING: [&str; 4] = ["format", "protoset-out", "timeout", "verbose"];

/// The last word of `line`, and then its candidates.
pub(super) fn of_line(mut root: Command, line: &str) -> Vec<String> {
    // The mark keeps an empty last word, and the quotes close one that is open.
    let split = ["", "\"", "'"].into_iter().find_map(|closing| shlex::split(&format!("{line}\u{1}{closing}")));
    let mut words = split.unwrap_or_default();
    let typed = words.pop().unwrap_or_default().replace('\u{1}', "");
    root.build();
    let mut found = candidates(&root, &words, &typed).unwrap_or_default();
    found.retain(|candidate| candidate.starts_with(&typed) && !candidate.contains(char::is_control));
    found.sort();
    found.dedup();
    found.insert(0, typed);
    found
}

fn candidates(root: &Command, before: &[String], typed: &str) -> Option<Vec<String>> {
    let words = Words::read(root, before.iter().map(|word| OsString::from(expanded(word))).collect()).ok()?;
    let command = words.command;
    if let Some(flag) = own_flag(command, before.last()?).filter(|flag| takes_next_word(flag)) {
        return Some(values(flag, typed));
    }
    if let Some((name, value)) = typed.split_once('=')
        && let Some(flag) = own_flag(command, name)
    {
        return Some(values(flag, value).into_iter().map(|value| format!("{name}={value}")).collect());
    }
    if typed.starts_with('-') {
        let shown = command.get_arguments().filter(|flag| !flag.is_hide_set());
        return Some(shown.filter_map(|flag| Some(format!("--{}", flag.get_long()?))).collect());
    }
    if command.has_subcommands() {
        return Some(command.get_subcommands().map(|subcommand| subcommand.get_name().to_owned()).collect());
    }
    let has_profile = words.flags.iter().any(|(flag, _)| flag.get_long() == Some("profile"))
        || std::env::var_os("ALLCALL_PROFILE").is_some();
    let operand = command.get_positionals().nth(words.operands.len())?;
    Some(match operand.get_id().as_str() {
        "method_operand" | "name" => methods(root, &words),
        "addresses"
            if !typed.starts_with('@') && (has_profile || !["call", "health"].contains(&command.get_name())) =>
        {
            methods(root, &words)
        }
        _ => values(operand, typed),
    })
}

/// The line is not run by a shell, so only a word that is one whole variable is replaced.
fn expanded(word: &str) -> String {
    word.strip_prefix('$')
        .and_then(|name| std::env::var(name.trim_matches(['{', '}'])).ok())
        .unwrap_or_else(|| word.to_owned())
}

fn values(flag: &Arg, typed: &str) -> Vec<String> {
    let listed = |names: &[&str]| names.iter().map(|&name| name.to_owned()).collect();
    match (flag.get_long(), typed.strip_prefix('@')) {
        (_, Some(path)) => files(path).into_iter().map(|path| format!("@{path}")).collect(),
        _ if is_path(flag) => files(typed),
        (Some("profile"), _) => profile_names(),
        (Some("bytes"), _) => listed(&["base64", "hex", "text"]),
        (Some("concurrency"), _) => listed(&["auto"]),
        (Some("protocol"), _) => listed(&Vec::from_iter(Client::new().registry().names())),
        (Some("retry-on"), _) => {
            let earlier = &typed[..typed.rfind(',').map_or(0, |comma| comma + 1)];
            Code::ALL[1..].iter().map(|code| format!("{earlier}{code}")).collect()
        }
        _ => flag.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect(),
    }
}

/// The entries of the folder that `typed` leads into. A folder ends in a slash.
fn files(typed: &str) -> Vec<String> {
    let (folder, start) = typed.split_at(typed.rfind('/').map_or(0, |slash| slash + 1));
    let entries = std::fs::read_dir(if folder.is_empty() { "." } else { folder }).into_iter().flatten().flatten();
    let named = entries.filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.path().is_dir())));
    let shown = named.filter(|(name, _)| !name.starts_with('.') || start.starts_with('.'));
    shown.map(|(name, is_folder)| format!("{folder}{name}{}", if is_folder { "/" } else { "" })).collect()
}

/// The methods that `allcall list` finds with the line's addresses and flags, within two seconds.
fn methods(root: &Command, words: &Words<'_>) -> Vec<String> {
    let (Some(list), Some(program)) = (root.find_subcommand("list"), crate::PROGRAM.get()) else { return Vec::new() };
    let mut listing = std::process::Command::new(program);
    listing.args(["list", "--timeout=2s"]).env_remove("ALLCALL_FORMAT").env_remove("ALLCALL_PROTOSET_OUT");
    for (flag, value) in &words.flags {
        let Some(long) = flag.get_long().filter(|long| !NOT_FOR_LISTING.contains(long)) else { continue };
        if own_flag(list, &format!("--{long}")).is_some() {
            listing.arg(value.as_ref().map_or_else(|| format!("--{long}"), |value| format!("--{long}={value}")));
        }
    }
    let output = listing.arg("--").args(words.operands.first()).stdin(Stdio::null()).stderr(Stdio::null()).output();
    let text = output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default();
    text.lines().map(str::trim).filter(|line| line.contains('/')).map(str::to_owned).collect()
}
