//! From a batch of runs to the usual rows and exit status.

use crate::exit::{Exit, cannot};
use crate::output::{Csv, CsvColumns, Destination, Format, Formatter, Kind, Row, Sink, Summary, Table};
use crate::terminal::{self, counted};
use allcall::{Address, Cancel, Options, Outcome, Status, schema::Schema, xla::Runs};
use futures_util::StreamExt;
use std::io::{self, IsTerminal};
use std::time::Instant;

#[derive(clap::Args)]
pub(super) struct OutputArgs {
    /// The form of the rows [default: table on a terminal, or else jsonl]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,

    /// Write rows as their servers finish, not in input order
    #[arg(long)]
    unordered: bool,

    /// Print the closing summary, also when stderr is not a terminal
    #[arg(long, conflicts_with = "quiet")]
    summary: bool,

    /// Show no summary
    #[arg(short, long)]
    quiet: bool,
}

pub(super) struct Report<'a> {
    args: &'a OutputArgs,
    quorum: Option<u64>,
    /// Given by a signal, or when nobody is left to read the rows.
    stop: Cancel,
}

impl<'a> Report<'a> {
    pub(super) fn new(args: &'a OutputArgs, quorum: Option<u64>) -> Self {
        Self { args, quorum, stop: crate::interrupt::on_signal() }
    }

    pub(super) fn apply(&self, options: Options) -> Options {
        options.cancel(self.stop.clone()).quorum(self.quorum).unordered(self.args.unordered)
    }

    /// Reads `runs` to its end whatever becomes of the output, since that is when the handles are released.
    pub(super) async fn print(
        &self,
        mut runs: Runs,
        addresses: &[Address],
        response: fn(&Outcome) -> Result<String, Status>,
    ) -> Result<Exit, Status> {
        let (mut formatter, mut sink) = self.open(addresses);
        let (mut summary, mut is_cut_off) = (Summary::new(Instant::now()), false);
        while let Some(mut outcome) = runs.next().await {
            let response = response(&outcome).inspect_err(|status| outcome.result = Err(status.clone())).ok();
            outcome.result =
                outcome.result.map_err(|status| status.clone().with_message(crate::advice::explained(&status)));
            let details = details(&outcome).await;
            let row = Row {
                index: outcome.index,
                address: outcome.address.as_str(),
                kind: Kind::Outcome { outcome: &outcome, shows_metadata: false },
                response: response.as_deref(),
                details: details.as_deref(),
                input: None,
                job: None,
            };
            if !is_cut_off {
                summary.add(&outcome);
                formatter.write(&row, &mut sink.buffer);
                is_cut_off = !sink.flush().await;
            }
            if is_cut_off {
                self.stop.cancel();
            }
        }
        match sink.finish().await {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(cannot("write stdout", error)),
            _ if self.stop.is_cancelled() && !is_cut_off => Ok(Exit::Interrupted),
            _ => Ok(self.conclude(&summary)),
        }
    }

    fn open(&self, addresses: &[Address]) -> (Formatter, Sink) {
        let is_terminal = io::stdout().is_terminal();
        let format = self.args.format.unwrap_or(if is_terminal { Format::Table } else { Format::Jsonl });
        let escapes = format != Format::Table;
        let mut sink = Sink::new(if is_terminal { Destination::Terminal { escapes } } else { Destination::Stdout });
        let formatter = match format {
            Format::Jsonl => Formatter::Jsonl,
            Format::Table => {
                let width = addresses.iter().map(|address| address.as_str().len()).max().unwrap_or(0);
                Formatter::Table(Table::new(width, None, is_terminal && console::colors_enabled()))
            }
            Format::Csv => {
                let columns = CsvColumns {
                    response: None,
                    may_vary: false,
                    proto_names: false,
                    has_streams: false,
                    shows_metadata: false,
                    input: Vec::new(),
                    has_job: false,
                };
                let (csv, header) = Csv::new(columns.names());
                sink.buffer = header;
                Formatter::Csv(csv)
            }
        };
        (formatter, sink)
    }

    fn conclude(&self, summary: &Summary) -> Exit {
        if self.args.summary || (io::stderr().is_terminal() && !self.args.quiet) {
            terminal::note(summary);
        }
        match self.quorum {
            Some(quorum) if summary.succeeded() < quorum => {
                let succeeded = counted(summary.succeeded(), "server");
                terminal::warn(format_args!("the quorum of {quorum} was not reached: {succeeded} succeeded"));
                Exit::Failed
            }
            None if summary.failed() > 0 => Exit::Failed,
            _ => Exit::Ok,
        }
    }
}

async fn details(outcome: &Outcome) -> Option<String> {
    if outcome.details().is_empty() {
        return None;
    }
    let mut json = String::new();
    Schema::new().json().details(outcome.details(), &mut json).await;
    Some(json)
}
