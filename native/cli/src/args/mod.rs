//! The command line: the groups of flags that subcommands share, and the rules for all flags.

mod addresses;
mod connection;
mod environment;
mod flag_order;
mod headers;
mod limits;
mod units;

pub(crate) use addresses::addresses;
pub(crate) use connection::{ConnectionArgs, with_graph_defaults};
pub(crate) use limits::LimitArgs;
pub(crate) use units::{count, devices, duration, size};

use crate::exit::cannot;
use crate::read_limited;
use allcall::Status;
use clap::{ArgAction, Command, Parser};
use std::io;
use std::path::Path;

/// Reads the process's arguments and `ALLCALL_*` variables. Exits for `--help` and for what clap refuses.
pub(crate) fn parse<Cli: Parser>() -> Result<Cli, Status> {
    let mut command = last_one_wins(Cli::command());
    let mut words = flag_order::subcommand_first(&command, std::env::args_os().collect())?;
    let mut matches = command.try_get_matches_from_mut(&words).unwrap_or_else(|error| error.exit());
    if environment::add_flags(&command, &matches, &mut words, |name| std::env::var_os(name))? {
        matches = command.try_get_matches_from_mut(&words).unwrap_or_else(|error| error.exit());
    }
    Ok(Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()))
}

/// Lets a repeated flag replace its earlier value, such as one from a shell alias. A flag that names a file is still
/// refused the second time, so that no input is silently dropped.
fn last_one_wins(command: Command) -> Command {
    command.mut_subcommands(last_one_wins).mut_args(|arg| {
        let is_file = arg.get_value_parser().type_id() == clap::builder::ValueParser::path_buf().type_id();
        let is_single = matches!(arg.get_action(), ArgAction::Set | ArgAction::SetTrue);
        let id = arg.get_id().clone();
        if is_single && !is_file && !arg.is_positional() { arg.overrides_with(id) } else { arg }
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
