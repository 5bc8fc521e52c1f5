//! `ALLCALL_*` variables: one for every long flag of every subcommand.

use allcall::Status;
use clap::error::{ContextKind, ErrorKind};
use clap::{Arg, ArgAction, ArgMatches, Command, parser::ValueSource};
use std::error::Error;
use std::ffi::{OsStr, OsString};

/// Adds a flag to `words` for each variable that is set, and says whether there was any.
///
/// The command line wins: a variable is passed over if its flag, or one that excludes it, was given.
pub(super) fn add_flags(
    mut command: &Command,
    mut matches: &ArgMatches,
    words: &mut Vec<OsString>,
    lookup: impl Fn(&str) -> Option<OsString>,
) -> Result<bool, Status> {
    let mut names_end = 1;
    while let Some((subcommand, its_matches)) =
        matches.subcommand().and_then(|(name, matches)| Some((command.find_subcommand(name)?, matches)))
    {
        (command, matches) = (subcommand, its_matches);
        names_end += 1;
    }
    let is_given = |arg: &&Arg| matches.value_source(arg.get_id().as_str()) == Some(ValueSource::CommandLine);
    let given: Vec<&Arg> = command.get_arguments().filter(|arg| is_setting(arg)).filter(is_given).collect();
    let excludes = |a: &Arg, b: &Arg| command.get_arg_conflicts_with(a).contains(&b);
    let clash = |a: &Arg, b: &Arg| a == b || excludes(a, b) || excludes(b, a);

    let mut added: Vec<&Arg> = Vec::new();
    for arg in command.get_arguments().filter(|arg| is_setting(arg) && !arg.is_positional()) {
        let Some(value) = lookup(&variable(arg)).filter(|value| !value.is_empty()) else { continue };
        if given.iter().any(|other| clash(arg, other)) {
            continue;
        }
        let flags =
            flags(arg, &value).map_err(|cause| Status::invalid_argument(format!("{}: {cause}", variable(arg))))?;
        if flags.is_empty() {
            continue;
        }
        if let Some(other) = added.iter().find(|other| clash(arg, other)) {
            return Err(Status::invalid_argument(format!(
                "{} and {} cannot both be set",
                variable(other),
                variable(arg)
            )));
        }
        added.push(arg);
        words.splice(names_end..names_end, flags);
    }
    Ok(!added.is_empty())
}

fn is_setting(arg: &Arg) -> bool {
    matches!(arg.get_action(), ArgAction::Set | ArgAction::Append | ArgAction::SetTrue)
        && (arg.is_positional() || arg.get_long().is_some())
}

fn variable(arg: &Arg) -> String {
    format!("ALLCALL_{}", arg.get_long().unwrap_or_default().to_ascii_uppercase().replace('-', "_"))
}

/// The command-line arguments that a variable's `value` stands for, or what is wrong with it.
fn flags(arg: &Arg, value: &OsStr) -> Result<Vec<OsString>, String> {
    let flag = format!("--{}", arg.get_long().unwrap_or_default());
    let value = value.to_str().ok_or("it is not UTF-8")?.trim();
    let values = match arg.get_action() {
        ArgAction::SetTrue => {
            return match value.to_ascii_lowercase().as_str() {
                "1" | "true" | "yes" | "on" => Ok(vec![flag.into()]),
                "0" | "false" | "no" | "off" => Ok(Vec::new()),
                _ => Err("a switch is true or false, 1 or 0, yes or no, on or off".into()),
            };
        }
        // A request may be written over several lines.
        ArgAction::Append if flag != "--data" => value.lines().filter(|line| !line.trim().is_empty()).collect(),
        _ => vec![value],
    };
    let alone = Arg::new("value")
        .long("value")
        .value_parser(arg.get_value_parser().clone())
        .value_delimiter(arg.get_value_delimiter())
        .action(ArgAction::Append)
        .ignore_case(arg.is_ignore_case_set());
    let words = values.iter().map(|value| format!("--value={value}"));
    Command::new("allcall")
        .no_binary_name(true)
        .arg(alone)
        .try_get_matches_from(words)
        .map_err(|error| cause(&error))?;
    Ok(values.iter().map(|value| format!("{flag}={value}").into()).collect())
}

/// Why a value was refused. Unlike clap's own message, it does not quote the value.
fn cause(error: &clap::Error) -> String {
    match (error.source(), error.get(ContextKind::ValidValue)) {
        (Some(source), _) => source.to_string(),
        (None, Some(choices)) => format!("it must be one of {choices}"),
        (None, None) if error.kind() == ErrorKind::ValueValidation => {
            error.to_string().trim_start_matches("error: ").trim_end().to_owned()
        }
        (None, None) => error.kind().to_string(),
    }
}
