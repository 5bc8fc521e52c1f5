//! `--profile NAME`: addresses and flags from a table of `allcall/profiles.toml`, in the user's config folder.
//!
//! The file is never looked for anywhere else, since a profile can name a command to run.

use super::environment::check_value;
use super::words::{Words, find_flag};
use super::{is_path, read_text};
use allcall::Status;
use clap::{Arg, ArgAction, Command};
use std::path::{Path, PathBuf};
use toml::{Table, Value};

/// The version of the file's format. A file that names none has this one.
const VERSION: i64 = 1;

/// The flag that `ConnectionArgs` lists. [`apply`] acts on it before clap reads the line.
#[derive(clap::Args)]
pub(crate) struct ProfileArg {
    /// Take addresses and flags from the table [NAME] of allcall/profiles.toml, in the user's config folder
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
}

struct Profiles {
    path: PathBuf,
    tables: Table,
}

impl Profiles {
    fn read() -> Result<Self, Status> {
        // `dirs` reads the variable only on Linux. A relative path would lead into the working folder.
        let folders = [std::env::var_os("XDG_CONFIG_HOME").map(PathBuf::from), dirs::config_dir()];
        let folder = folders.into_iter().flatten().find(|folder| folder.is_absolute());
        let folder = folder
            .ok_or_else(|| Status::invalid_argument("there is no config folder for profiles; set XDG_CONFIG_HOME"))?;
        let path = folder.join("allcall").join("profiles.toml");
        let text = read_text(&path)?;
        // The parser's own message would quote the line, which may hold a secret.
        let tables = text.parse::<Table>().map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            Status::invalid_argument(format!(
                "{}, line {}: {}",
                path.display(),
                before.matches('\n').count() + 1,
                error.message()
            ))
        })?;
        if tables.get("version").and_then(Value::as_integer).is_some_and(|version| version != VERSION) {
            return Err(Status::invalid_argument(format!("{} is for another version of allcall", path.display())));
        }
        Ok(Self { path, tables })
    }

    fn names(&self) -> Vec<String> {
        self.tables.iter().filter(|(_, table)| table.is_table()).map(|(name, _)| name.clone()).collect()
    }

    /// A path in a profile starts from the file's folder, or with `~/` from the user's home.
    fn resolve(&self, path: &str) -> String {
        let in_home = path.strip_prefix("~/").zip(dirs::home_dir()).map(|(rest, home)| home.join(rest));
        let resolved = in_home.unwrap_or_else(|| self.path.parent().unwrap_or(Path::new("")).join(path));
        if path == "-" { path.to_owned() } else { resolved.display().to_string() }
    }

    fn resolve_at_sign(&self, text: String) -> String {
        match text.strip_prefix('@') {
            Some(path) if !path.is_empty() => format!("@{}", self.resolve(path)),
            _ => text,
        }
    }
}

/// The names of the profiles, for completion.
pub(crate) fn names() -> Vec<String> {
    Profiles::read().map(|profiles| profiles.names()).unwrap_or_default()
}

/// Adds the settings of the profile that `words` name, if they name one. What the words already say wins.
pub(super) fn apply(root: &Command, words: &mut Words<'_>) -> Result<(), Status> {
    let Some(name) = words.value("profile").map(str::to_owned) else { return Ok(()) };
    let profiles = Profiles::read()?;
    let Some(table) = profiles.tables.get(&name).and_then(Value::as_table) else {
        let known = Some(profiles.names().join(", ")).filter(|names| !names.is_empty()).unwrap_or("none".into());
        return Err(Status::invalid_argument(format!(
            "{} has no profile `{name}`; it has: {known}",
            profiles.path.display()
        )));
    };
    let mut added = Vec::new();
    for (key, value) in table {
        let fault =
            |cause: &str| Status::invalid_argument(format!("{}, [{name}], `{key}`: {cause}", profiles.path.display()));
        let values =
            texts(value).ok_or_else(|| fault("a value is a string, a number, true or false, or a list of strings"))?;
        if key == "addresses" {
            if lacks_addresses(words) {
                words.add_first_operand(profiles.resolve_at_sign(values.join(",")));
            }
            continue;
        }
        let long = key.replace('_', "-");
        if long == "profile" || find_flag(root, &format!("--{long}")).is_none() {
            return Err(fault("there is no such flag; a key is `addresses`, or a long flag without its dashes"));
        }
        // A profile serves every subcommand, and each takes the flags that it has.
        let Some(flag) = words.settings().find(|flag| flag.get_long() == Some(&long)) else { continue };
        if values.len() > 1 && !matches!(flag.get_action(), ArgAction::Append) {
            return Err(fault("it takes one value"));
        }
        for text in values {
            let text = if is_path(flag) {
                profiles.resolve(&text)
            } else if matches!(long.as_str(), "header" | "data" | "exclude") {
                profiles.resolve_at_sign(text)
            } else {
                text
            };
            if !is_overruled(words, flag, &text) {
                added.extend(check_value(flag, &text).map_err(|cause| fault(&cause))?.map(|value| (flag, value)));
            }
        }
    }
    for (flag, value) in added {
        words.add_flag(flag, value);
    }
    Ok(())
}

fn texts(value: &Value) -> Option<Vec<String>> {
    match value {
        Value::String(text) => Some(vec![text.clone()]),
        Value::Integer(number) => Some(vec![number.to_string()]),
        Value::Float(number) => Some(vec![number.to_string()]),
        Value::Boolean(switch) => Some(vec![switch.to_string()]),
        Value::Array(values) => values.iter().map(texts).collect::<Option<Vec<_>>>().map(|lists| lists.concat()),
        Value::Datetime(_) | Value::Table(_) => None,
    }
}

/// A `-H` on the command line replaces only the profile's header of the same name. A token is such a header.
fn is_overruled(words: &Words<'_>, flag: &Arg, value: &str) -> bool {
    let header_name = |flag: &Arg, value: &str| header_set_by(flag.get_long()?, value);
    let own = header_name(flag, value);
    let is_same_header =
        |(given, value): &(&Arg, Option<String>)| header_name(given, value.as_deref().unwrap_or_default()) == own;
    (own.is_some() && words.flags.iter().any(is_same_header))
        || (flag.get_long() != Some("header") && words.rules_out(flag).is_some())
}

/// The header that the flag of this long name sets.
pub(crate) fn header_set_by(flag: &str, value: &str) -> Option<String> {
    match flag {
        "header" => Some(value.split(':').next()?.trim().to_ascii_lowercase()),
        "token-file" | "token-command" => Some("authorization".to_owned()),
        _ => None,
    }
}

/// Whether the subcommand takes addresses first, and its operands do not start with any.
fn lacks_addresses(words: &Words<'_>) -> bool {
    let mut operands = words.command.get_positionals();
    let takes_addresses = operands.next().is_some_and(|first| first.get_id() == "addresses");
    let starts_with_addresses =
        words.operands.first().is_some_and(|first| first.contains([':', ',']) || first.starts_with('@'));
    takes_addresses && !starts_with_addresses && words.operands.len() <= operands.count()
}
