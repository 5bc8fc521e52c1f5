//! `allcall graph run --requests`: `call`, with a run of a flow in place of each call.

use super::args::{CallArgs, OutputArgs};
use crate::args::LimitArgs;
use crate::exit::Exit;
use crate::input::ReadArgs;
use crate::input::paths::is_read_as;
use allcall::flow::{Flow, FlowOptions};
use allcall::rows::{Job, JobOptions};
use allcall::{Client, Status};
use clap::{Args, Command, FromArgMatches};
use std::path::{Path, PathBuf};

/// A flow with its feeds.
pub(crate) struct FlowJob {
    pub(crate) flow: Flow,
    pub(crate) options: FlowOptions,
    pub(crate) client: Client,
    /// What must stay the same when the job is resumed.
    pub(crate) settings: Vec<(&'static str, String)>,
}

impl FlowJob {
    pub(super) async fn job(&self, client: &Client, rows: JobOptions) -> Result<Job, Status> {
        self.flow.job(client, self.options.clone(), rows).await
    }
}

#[derive(Args)]
#[command(next_help_heading = "A flow for each row")]
pub(crate) struct FlowRowArgs {
    /// Run the flow once for each row of JSON, CSV, TSV, Parquet, Arrow or xlsx, whose columns feed its inputs; - is stdin
    #[arg(long, value_name = "FILE")]
    pub(crate) requests: Vec<PathBuf>,

    /// Identify each row by this column, so that --resume takes a mended, reordered or grown input; --key COLUMN is the same
    #[arg(long, value_name = "COLUMN")]
    key_column: Option<String>,

    /// Bring these input columns back under `input`
    #[arg(long, value_name = "COLUMNS")]
    keep: Vec<String>,

    /// Run only the rows whose index is I modulo N, or with --key a share of the keys
    #[arg(long, value_name = "I/N")]
    shard: Option<String>,

    /// Once more than N runs have failed, start no other, and let the running ones finish
    #[arg(long, value_name = "N")]
    max_failures: Option<u64>,

    /// Cancel the other runs when one fails
    #[arg(long)]
    stop_on_error: bool,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    read: ReadArgs,
}

impl FlowRowArgs {
    /// Refuses a flag that means nothing without rows.
    pub(crate) fn check_unused(&self) -> Result<(), Status> {
        let given = [
            (self.key_column.is_some(), "--key COLUMN"),
            (!self.keep.is_empty(), "--keep"),
            (self.shard.is_some(), "--shard"),
            (self.max_failures.is_some(), "--max-failures"),
            (self.stop_on_error, "--stop-on-error"),
            (self.output.output.is_some(), "--output"),
            (self.output.resume, "--resume"),
            (self.output.failed.is_some(), "--failed"),
        ];
        match given.into_iter().find(|&(is_given, _)| is_given) {
            Some((_, flag)) => Err(Status::invalid_argument(format!("{flag} needs a flow and the rows of --requests"))),
            None => Ok(()),
        }
    }

    /// The files that the job replaces or removes.
    pub(crate) fn written_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.output.output.iter().chain(&self.output.failed)
    }

    /// Whether the job reads its rows from `path`, or writes any there.
    pub(crate) fn uses(&self, path: &Path) -> bool {
        self.requests.iter().any(|input| is_read_as(path, input)) || self.output.writes_to(path)
    }

    /// Runs `flow` for each row, and writes the rows as `call` does.
    pub(crate) async fn run(self, flow: FlowJob, limits: LimitArgs) -> Result<Exit, Status> {
        let Self { requests, key_column, keep, shard, max_failures, stop_on_error, output, read } = self;
        // These have their rules in `call`, so its parser reads them.
        let words = (keep.iter().map(|columns| format!("--keep={columns}")))
            .chain(shard.map(|shard| format!("--shard={shard}")))
            .chain(max_failures.map(|most| format!("--max-failures={most}")));
        let matches = CallArgs::augment_args(Command::new("allcall").no_binary_name(true)).try_get_matches_from(words);
        let mut call = matches.and_then(|matches| CallArgs::from_arg_matches(&matches)).map_err(|error| {
            Status::invalid_argument(error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: "))
        })?;
        (call.input.requests, call.input.key_column, call.batch.stop_on_error) = (requests, key_column, stop_on_error);
        CallArgs { output, read, limits, flow: Some(flow), ..call }.run().await
    }
}
