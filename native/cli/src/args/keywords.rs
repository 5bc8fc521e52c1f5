//! Flags that a program gives as keywords, such as `connect_timeout=1.5` for `--connect-timeout 1.5s`.

use super::environment::check_value;
use super::profile;
use super::words::{Words, own_flag};
use allcall::Status;
use clap::{Arg, ArgAction, ArgMatches, Command};

/// One value of a keyword.
#[derive(Clone, Debug)]
pub enum Given {
    /// Turns a flag on or off.
    Switch(bool),
    /// A number, which for a time is its seconds.
    Number(f64),
    /// As it would be typed.
    Text(String),
}

/// Reads `keywords` as the flags of `root`'s `subcommand`, with those of a profile that they name. `ALLCALL_*` variables
/// have no say. An error speaks of keywords, and quotes no value.
pub(crate) fn parse_keywords(
    root: &Command,
    subcommand: &str,
    keywords: &[(String, Vec<Given>)],
) -> Result<ArgMatches, Status> {
    let mut words = Words::read(root, vec![root.get_name().into(), subcommand.into()])?;
    for (keyword, values) in keywords {
        let fault = |cause: &str| Status::invalid_argument(format!("{keyword}: {cause}"));
        let flag = own_flag(words.command, &format!("--{}", keyword.replace('_', "-")));
        let flag = flag.ok_or_else(|| fault("there is no such option"))?;
        if values.len() > 1 && !matches!(flag.get_action(), ArgAction::Append) {
            return Err(fault("it takes one value"));
        }
        for value in values {
            let checked = text(flag, value).and_then(|text| check_value(flag, &text));
            if let Some(value) = checked.map_err(|cause| fault(&cause))? {
                words.add_flag(flag, value);
            }
        }
    }
    profile::apply(root, &mut words)?;
    let mut matches = root.clone().try_get_matches_from(words.all).map_err(|error| {
        let text = error.to_string();
        let cause = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
        Status::invalid_argument(Vec::from_iter(cause.split_whitespace()).join(" "))
    })?;
    Ok(matches.remove_subcommand().expect("the words name a subcommand").1)
}

fn text(flag: &Arg, value: &Given) -> Result<String, String> {
    let is_switch = matches!(flag.get_action(), ArgAction::SetTrue);
    let is_time =
        flag.get_value_names().is_some_and(|names| names.iter().any(|name| name == "TIME" || name == "DELAY"));
    match value {
        Given::Switch(is_on) if is_switch => Ok(is_on.to_string()),
        _ if is_switch => Err("it is True or False".into()),
        Given::Switch(_) => Err("it takes a value, not True or False".into()),
        Given::Number(seconds) if is_time && *seconds == f64::INFINITY => Ok("none".into()),
        // On the command line, 0 lifts a limit. In a program it is more likely what is left of a budget.
        Given::Number(seconds) if is_time && *seconds >= 0.0 => {
            Ok(format!("{}ns", ((seconds * 1e9).round() as u64).max(1)))
        }
        Given::Number(_) if is_time => Err("it is a number of seconds, at least 0".into()),
        Given::Number(number) => Ok(number.to_string()),
        Given::Text(text) => Ok(text.clone()),
    }
}

/// `text` with each flag of `command` spelled as a keyword: `--token-file <FILE>` becomes `token_file=`.
pub(crate) fn with_keywords(command: &Command, text: &str) -> String {
    let (mut spelled, mut rest) = (String::new(), text);
    while let Some(start) = rest.find("--") {
        let (before, from_flag) = rest.split_at(start);
        let length = from_flag.find(|c: char| !c.is_ascii_lowercase() && c != '-').unwrap_or(from_flag.len());
        let (word, after) = from_flag.split_at(length);
        spelled.push_str(before);
        rest = after;
        let Some(flag) = own_flag(command, word) else {
            spelled.push_str(word);
            continue;
        };
        spelled.push_str(&word[2..].replace('-', "_"));
        spelled.push_str(if flag.get_action().takes_values() { "=" } else { "=True" });
        if let Some((_, after)) = after.strip_prefix(" <").and_then(|value| value.split_once('>')) {
            rest = after;
        }
    }
    spelled + rest
}
