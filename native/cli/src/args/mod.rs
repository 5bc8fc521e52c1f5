//! The command line: the groups of flags that subcommands share, and the rules for all flags.

mod addresses;
mod connection;
mod environment;
mod grpcurl;
mod headers;
mod key_flag;
mod keywords;
mod limits;
mod profile;
mod token;
mod units;
mod words;

pub(crate) use addresses::addresses;
pub(crate) use connection::{ConnectionArgs, with_graph_defaults};
pub(crate) use headers::{Header, HeaderParser, with_headers};
pub use keywords::Given;
pub(crate) use keywords::{parse_keywords, with_keywords};
pub(crate) use limits::LimitArgs;
pub(crate) use profile::{header_set_by, names as profile_names};
pub(crate) use units::{count, devices, duration, size};
pub(crate) use words::{Words, own_flag, takes_next_word};

use crate::exit::cannot;
use crate::read_limited;
use allcall::Status;
use clap::{Arg, ArgAction, Command, Parser};
use std::ffi::OsString;
use std::io;
use std::path::Path;

/// A command line that has been read.
pub(crate) struct Parsed<Cli> {
    pub(crate) cli: Cli,
    /// The variables that added flags to it.
    pub(crate) variables: Vec<String>,
    /// The flags that were typed or set by a variable. Those of a profile are not listed, but `--profile` is.
    pub(crate) flags: Vec<GivenFlag>,
}

/// A flag by its long name, without the dashes. A switch has no value.
pub(crate) struct GivenFlag {
    pub(crate) name: String,
    pub(crate) value: Option<String>,
}

/// Reads a command line, and adds the flags of `ALLCALL_*` variables and then those of a profile. Exits for
/// `--help` and for what clap refuses.
pub(crate) fn parse<Cli: Parser>(typed: Vec<OsString>) -> Result<Parsed<Cli>, Status> {
    let mut root = last_one_wins(Cli::command());
    let typed = grpcurl::translate(&root, &typed, |name| std::env::var(name).ok())?.unwrap_or(typed);
    let mut words = Words::read(&root, typed.clone())?;
    if key_flag::is_ambiguous(&words) {
        // A variable or a profile may give the certificate.
        let mut trial = Words::read(&root, key_flag::resolved(&typed, false))?;
        add_settings(&root, &mut trial)?;
        words = Words::read(&root, key_flag::resolved(&typed, trial.value("cert").is_some()))?;
    }
    let (variables, flags) = add_settings(&root, &mut words)?;
    let words = words.all;
    let parsed = root.try_get_matches_from_mut(words).and_then(|matches| Cli::from_arg_matches(&matches));
    let cli = parsed.unwrap_or_else(|error| {
        let _ = error.print();
        name_variables(&variables);
        std::process::exit(error.exit_code())
    });
    Ok(Parsed { cli, variables, flags })
}

/// Adds the flags of variables and of a profile, and returns [`Parsed::variables`] and [`Parsed::flags`].
fn add_settings(root: &Command, words: &mut Words<'_>) -> Result<(Vec<String>, Vec<GivenFlag>), Status> {
    if words.all.iter().any(|word| word == "--help" || word == "-h") {
        return Ok(Default::default());
    }
    let variables = environment::apply(words, |name| std::env::var_os(name))?;
    let given = |(flag, value): &(&Arg, Option<String>)| {
        Some(GivenFlag { name: flag.get_long()?.to_owned(), value: value.clone() })
    };
    let flags = words.flags.iter().filter_map(given).collect();
    profile::apply(root, words).map(|()| (variables, flags))
}

/// After a failure, tells of the flags that do not show on the command line.
pub(crate) fn name_variables(variables: &[String]) {
    if !variables.is_empty() {
        crate::terminal::note(format_args!("note: flags were also set by {}", variables.join(", ")));
    }
}

/// Whether a flag's value names a file or a folder.
pub(crate) fn is_path(flag: &Arg) -> bool {
    flag.get_value_parser().type_id() == clap::builder::ValueParser::path_buf().type_id()
}

/// Lets a repeated flag replace its earlier value, such as one from a shell alias. A flag that names a file is still
/// refused the second time, so that no input is silently dropped.
fn last_one_wins(command: Command) -> Command {
    command.mut_subcommands(last_one_wins).mut_args(|arg| {
        let is_single = matches!(arg.get_action(), ArgAction::Set | ArgAction::SetTrue);
        let id = arg.get_id().clone();
        if is_single && !is_path(&arg) && !arg.is_positional() { arg.overrides_with(id) } else { arg }
    })
}

/// The text of a file, or of stdin for `-`, in UTF-8 or as its byte-order mark says.
pub(crate) fn read_text(path: &Path) -> Result<String, Status> {
    let name = path.display().to_string();
    text_of(read_limited::open(path).map_err(|error| cannot(format_args!("read {name}"), error))?, &name)
}

/// As [`read_text`], for an input that is open.
pub(crate) fn text_of(bytes: impl io::Read, name: &str) -> Result<String, Status> {
    let text = encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    let text = read_limited::read(text, read_limited::USUAL_MIB).and_then(|bytes| io::read_to_string(&*bytes));
    text.map_err(|error| cannot(format_args!("read {name}"), error))
}

/// The lines that are neither blank nor `#` comments, trimmed, with their numbers.
fn content_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text.split('\n').flat_map(|line| line.trim_end_matches('\r').split('\r'));
    (1..).zip(lines.map(str::trim)).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
}
