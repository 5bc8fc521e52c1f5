//! The words of a command line, sorted into subcommands, flags and operands before clap reads them.

use super::grpcurl;
use crate::input::is_more_input;
use allcall::Status;
use clap::{Arg, ArgAction, Command};
use std::ffi::OsString;

/// A command line in which the names of the subcommand stand ahead of its flags, wherever they were typed.
pub(crate) struct Words<'a> {
    pub(super) all: Vec<OsString>,
    /// The position after the last of those names.
    names_end: usize,
    /// The innermost subcommand, or the root.
    pub(crate) command: &'a Command,
    /// The flags that the command has, each with its value if it has one.
    pub(crate) flags: Vec<(&'a Arg, Option<String>)>,
    pub(crate) operands: Vec<String>,
}

impl<'a> Words<'a> {
    pub(crate) fn read(root: &'a Command, all: Vec<OsString>) -> Result<Self, Status> {
        let mut words = Self { all, names_end: 1, command: root, flags: Vec::new(), operands: Vec::new() };
        let (mut position, mut flags, mut are_operands) = (1, Vec::new(), false);
        let text =
            |all: &[OsString], position: usize| all.get(position).map(|word| word.to_string_lossy().into_owned());
        while let Some(word) = text(&words.all, position) {
            if are_operands {
                words.operands.push(word);
            } else if word == "--" {
                are_operands = true;
            } else if word.starts_with('-') && word != "-" {
                refuse_grpcurl_flag(words.command, &word)?;
                let (flag, mut value) = split_flag(&word);
                if value.is_none() && find_flag(words.command, &flag).is_some_and(takes_next_word) {
                    position += 1;
                    value = text(&words.all, position);
                }
                if let ("--requests" | "--calls", Some(first)) = (flag.as_str(), &value) {
                    position += words.repeat_for_more_files(&flag, first, position + 1);
                }
                flags.push((flag, value));
            } else if let Some(subcommand) = words.command.find_subcommand(&word) {
                words.command = subcommand;
                words.all[words.names_end..=position].rotate_right(1);
                words.names_end += 1;
            } else if words.names_end == 1 && word == "help" {
                return Ok(words);
            } else {
                words.operands.push(word);
            }
            position += 1;
        }
        let command = words.command;
        words.flags = flags.into_iter().filter_map(|(flag, value)| Some((own_flag(command, &flag)?, value))).collect();
        Ok(words)
    }

    /// A shell makes `--requests a.csv b.csv` of `--requests *.csv`. Puts `flag` before each such file from `start` on,
    /// and returns their number.
    fn repeat_for_more_files(&mut self, flag: &str, first: &str, start: usize) -> usize {
        let command = self.command;
        let is_file = |word: &&mut OsString| {
            !word.as_encoded_bytes().starts_with(b"-")
                && command.find_subcommand(&**word).is_none()
                && is_more_input(first.as_ref(), word)
        };
        let add_flag =
            |word: &mut OsString| *word = OsString::from_iter([flag.as_ref(), "=".as_ref(), word.as_os_str()]);
        self.all.iter_mut().skip(start).take_while(is_file).map(add_flag).count()
    }

    /// The last value of the flag with this long name.
    pub(super) fn value(&self, long: &str) -> Option<&str> {
        self.flags.iter().rfind(|(flag, _)| flag.get_long() == Some(long))?.1.as_deref()
    }

    /// Whether `flag`, or one that excludes it, is among the flags. Uses of `--exclude` add up, so that a host which a
    /// profile or a variable spares is not called when another is named.
    pub(super) fn rules_out(&self, flag: &Arg) -> Option<&'a Arg> {
        let excludes = |one: &Arg, other: &Arg| self.command.get_arg_conflicts_with(one).contains(&other);
        self.flags.iter().map(|(given, _)| *given).find(|given| {
            (*given == flag && flag.get_id() != "exclude") || excludes(given, flag) || excludes(flag, given)
        })
    }

    /// Adds a flag, ahead of those that were typed. A switch has no value.
    pub(super) fn add_flag(&mut self, flag: &'a Arg, value: Option<String>) {
        let long = flag.get_long().unwrap_or_default();
        let word = value.as_ref().map_or_else(|| format!("--{long}"), |value| format!("--{long}={value}"));
        self.all.insert(self.names_end, word.into());
        self.names_end += 1;
        self.flags.insert(0, (flag, value));
    }

    /// Adds an operand, ahead of those that were typed.
    pub(super) fn add_first_operand(&mut self, operand: String) {
        self.all.insert(self.names_end, operand.clone().into());
        self.operands.insert(0, operand);
    }

    /// The flags of the subcommand that a variable or a profile may set.
    pub(crate) fn settings(&self) -> impl Iterator<Item = &'a Arg> + use<'a> {
        let sets = |flag: &&Arg| matches!(flag.get_action(), ArgAction::Set | ArgAction::Append | ArgAction::SetTrue);
        let is_open = |flag: &&Arg| {
            let is_only_typed =
                [crate::schema::SCHEMA_FORMAT, crate::ui::ALLOWED_ADDRESSES].contains(&flag.get_id().as_str());
            flag.get_long().is_some() && !flag.is_hide_set() && !is_only_typed
        };
        self.command.get_arguments().filter(sets).filter(is_open)
    }
}

/// `--flag=value` and `-fvalue` in two.
fn split_flag(word: &str) -> (String, Option<String>) {
    if word.starts_with("--") {
        return word
            .split_once('=')
            .map_or((word.to_owned(), None), |(flag, value)| (flag.to_owned(), Some(value.to_owned())));
    }
    let (flag, rest) = word.split_at(word.char_indices().nth(2).map_or(word.len(), |(at, _)| at));
    (flag.to_owned(), Some(rest.strip_prefix('=').unwrap_or(rest).to_owned()).filter(|_| !rest.is_empty()))
}

/// The flag of `command` that `word` spells exactly.
pub(crate) fn own_flag<'a>(command: &'a Command, word: &str) -> Option<&'a Arg> {
    command.get_arguments().find(|arg| match word.strip_prefix("--") {
        Some(long) => arg.get_long() == Some(long) || arg.get_all_aliases().is_some_and(|all| all.contains(&long)),
        None => word.starts_with('-') && arg.get_short().is_some_and(|short| word.chars().skip(1).eq([short])),
    })
}

/// As [`own_flag`], in `command` or any subcommand of it.
pub(super) fn find_flag<'a>(command: &'a Command, word: &str) -> Option<&'a Arg> {
    own_flag(command, word).or_else(|| command.get_subcommands().find_map(|sub| find_flag(sub, word)))
}

pub(crate) fn takes_next_word(flag: &Arg) -> bool {
    flag.get_action().takes_values() && !flag.is_require_equals_set()
}

/// Tells those who use one of grpcurl's flags with a subcommand what to write here.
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
    match grpcurl::RENAMED.iter().find(|(theirs, _)| *theirs == name) {
        Some((_, ours)) => Err(Status::invalid_argument(format!("there is no flag {flag}; use {ours}"))),
        None => Ok(()),
    }
}
