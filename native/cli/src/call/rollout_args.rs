//! The flags for changing a fleet with care.

use crate::args::{addresses, duration};
use allcall::rows::option_values::parsed;
use allcall::{Address, Options, Status, Wave};
use std::time::Duration;

#[derive(clap::Args)]
pub(super) struct RolloutArgs {
    /// Check every row, and print the calls that would be made, as --calls takes them; only reflection is called
    #[arg(long)]
    pub(super) dry_run: bool,

    /// Once more than N calls have failed, start no other, and let the running ones finish
    #[arg(long, value_name = "N")]
    max_failures: Option<u64>,

    /// Make the calls in input order, in waves of these sizes, as 1,10%,25%; the last repeats [implies --max-failures 0]
    #[arg(long, value_name = "SIZES", value_parser = parsed::<Wave>, value_delimiter = ',')]
    waves: Vec<Wave>,

    /// The wait between two waves
    #[arg(long, value_name = "TIME", value_parser = duration, requires = "waves")]
    pause: Option<Duration>,

    /// Leave out the calls to these addresses, a comma list or @FILE; may be repeated
    #[arg(long, value_name = "ADDRESS")]
    exclude: Vec<String>,
}

impl RolloutArgs {
    pub(super) fn apply(&self, options: Options) -> Options {
        options.max_failures(self.max_failures).waves(self.waves.iter().copied()).pause(self.pause.unwrap_or_default())
    }

    pub(super) fn excluded(&self) -> Result<Vec<Address>, Status> {
        Ok(self.exclude.iter().map(|list| addresses(list)).collect::<Result<Vec<_>, _>>()?.concat())
    }

    pub(super) fn excludes(&self) -> bool {
        !self.exclude.is_empty()
    }

    /// Whether the calls must be counted before the first is made.
    pub(super) fn has_shares(&self) -> bool {
        self.waves.iter().any(|wave| matches!(wave, Wave::Percent(_)))
    }

    /// Whether a first interrupt lets the running calls finish.
    pub(super) fn finishes_calls(&self) -> bool {
        self.max_failures.is_some() || !self.waves.is_empty()
    }
}
