//! `allcall man`: manual pages, made from the same definitions as `--help`.

use crate::exit::{Exit, cannot};
use allcall::Status;
use clap::Command;
use std::path::PathBuf;

#[derive(clap::Args)]
pub(crate) struct ManArgs {
    /// The folder to write them to, such as ~/.local/share/man/man1. It is made if it is missing
    folder: PathBuf,
}

impl ManArgs {
    pub(crate) fn run(self, root: Command) -> Result<Exit, Status> {
        let mut root = root.disable_help_subcommand(true);
        root.build();
        let root = with_short_synopsis(root);
        let written = std::fs::create_dir_all(&self.folder).and_then(|()| clap_mangen::generate_to(root, &self.folder));
        written.map(|()| Exit::Ok).map_err(|error| cannot(format_args!("write to {}", self.folder.display()), error))
    }
}

/// Gives each page the usage line of `--help`. By default a synopsis lists every flag, which for `call` fills a screen.
fn with_short_synopsis(mut command: Command) -> Command {
    let usage = command.render_usage().to_string();
    command.override_usage(usage.trim_start_matches("Usage: ").to_owned()).mut_subcommands(with_short_synopsis)
}
