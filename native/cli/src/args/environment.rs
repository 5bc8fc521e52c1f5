//! `ALLCALL_*` variables: one for every long flag of every subcommand.

use super::words::Words;
use allcall::Status;
use clap::error::{ContextKind, ErrorKind};
use clap::{Arg, ArgAction, Command};
use std::error::Error;
use std::ffi::OsString;

/// Adds a flag to `words` for each variable that is set, and returns the names of those variables.
///
/// The command line wins: a variable is passed over if its flag, or one that excludes it, was given.
pub(super) fn apply(words: &mut Words<'_>, lookup: impl Fn(&str) -> Option<OsString>) -> Result<Vec<String>, Status> {
    let is_open = |flag: &&Arg| words.rules_out(flag).is_none();
    let mut used = Vec::new();
    for flag in Vec::from_iter(words.settings().filter(is_open)) {
        let name = variable(flag);
        let Some(text) = lookup(&name).filter(|text| !text.is_empty()) else { continue };
        let values = values(flag, text).map_err(|cause| Status::invalid_argument(format!("{name}: {cause}")))?;
        if values.is_empty() {
            continue;
        }
        if let Some(other) = words.rules_out(flag) {
            return Err(Status::invalid_argument(format!("{} and {name} cannot both be set", variable(other))));
        }
        for value in values {
            words.add_flag(flag, value);
        }
        used.push(name);
    }
    Ok(used)
}

fn variable(flag: &Arg) -> String {
    format!("ALLCALL_{}", flag.get_long().unwrap_or_default().to_ascii_uppercase().replace('-', "_"))
}

/// The uses of the flag that a variable stands for, or what is wrong with it.
fn values(flag: &Arg, text: OsString) -> Result<Vec<Option<String>>, String> {
    let text = text.to_str().ok_or("it is not UTF-8")?.trim();
    // A request or an expression may be written over several lines.
    let is_list = matches!(flag.get_action(), ArgAction::Append) && !matches!(flag.get_long(), Some("data" | "expect"));
    let texts = if is_list { text.lines().filter(|line| !line.trim().is_empty()).collect() } else { vec![text] };
    texts.into_iter().filter_map(|text| check_value(flag, text).transpose()).collect()
}

/// Reads a value for `flag` that does not come from the command line. It gives `Some(None)` for a switch that is on,
/// and `None` for one that is off. An error does not quote the value.
pub(super) fn check_value(flag: &Arg, text: &str) -> Result<Option<Option<String>>, String> {
    if matches!(flag.get_action(), ArgAction::SetTrue) {
        return match text.to_ascii_lowercase().as_str() {
            "1" | "true" | "yes" | "on" => Ok(Some(None)),
            "0" | "false" | "no" | "off" => Ok(None),
            _ => Err("a switch is true or false, 1 or 0, yes or no, on or off".into()),
        };
    }
    let alone = Arg::new("value")
        .long("value")
        .value_parser(flag.get_value_parser().clone())
        .value_delimiter(flag.get_value_delimiter())
        .action(ArgAction::Append)
        .ignore_case(flag.is_ignore_case_set());
    let parsed =
        Command::new("allcall").no_binary_name(true).arg(alone).try_get_matches_from([format!("--value={text}")]);
    parsed.map(|_| Some(Some(text.to_owned()))).map_err(|error| cause(&error))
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
