//! Writes a batch of runs as the usual rows.

use crate::exit::{Exit, cannot};
use crate::interrupt;
use crate::output::{
    Ending, Format, Formatter, Printer, Progress, Sink, Summary, Table, TableOptions, Target, write_options,
};
use allcall::rows::{Notes, Preview, ResultRow, Writer};
use allcall::{Address, Cancel, Options, Outcome, Status, xla::Runs};
use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use futures_util::StreamExt;
use std::io::{self, IsTerminal};

#[derive(clap::Args)]
pub(super) struct OutputArgs {
    /// The form of the rows [default: table on a terminal, or else jsonl]
    #[arg(long, ignore_case = true, value_parser = formats())]
    format: Option<Format>,

    /// Write rows as their servers finish, not in input order
    #[arg(long)]
    unordered: bool,

    /// Write CSV cells as they are, even those that a spreadsheet would run as formulas
    #[arg(long)]
    no_formula_guard: bool,

    /// Print the closing summary, also when stderr is not a terminal
    #[arg(long, conflicts_with = "quiet")]
    summary: bool,

    /// Show no summary
    #[arg(short, long)]
    quiet: bool,
}

/// A result is a tensor, which has no field of bytes, and it goes to stdout.
fn formats() -> impl TypedValueParser<Value = Format> {
    let others = Format::value_variants().iter().filter(|&&format| !matches!(format, Format::Bytes | Format::Parquet));
    PossibleValuesParser::new(others.filter_map(ValueEnum::to_possible_value))
        .try_map(|name| Format::from_str(&name, true))
}

pub(super) struct Output<'a> {
    args: &'a OutputArgs,
    quorum: Option<u64>,
    /// Given by a signal, or when nobody is left to read the rows.
    stop: Cancel,
}

impl<'a> Output<'a> {
    pub(super) fn new(args: &'a OutputArgs, quorum: Option<u64>) -> Self {
        Self { args, quorum, stop: interrupt::on_signal() }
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
        let (formatter, sink) = self.open(addresses);
        let printer = Printer::new(formatter, sink, Progress::new(false), Notes::default(), Summary::new(self.quorum));
        let printed =
            printer.print(&mut runs.by_ref().then(|outcome| ResultRow::of(outcome, response)).boxed_local()).await;
        let is_interrupted = self.stop.is_cancelled();
        self.stop.cancel();
        while runs.next().await.is_some() {}

        let ending = Ending {
            wants_summary: self.args.summary,
            is_quiet: self.args.quiet,
            unseen_failures: None,
            noun: "server",
        };
        match printed.is_whole.map_err(|error| cannot("write stdout", error))? {
            _ if is_interrupted => Ok(Exit::Interrupted),
            true => ending.conclude(&printed.summary, printed.summary.report()),
            false => Ok(Ending::cut_off(&printed.summary)),
        }
    }

    fn open(&self, addresses: &[Address]) -> (Formatter, Sink) {
        let format = self.args.format.unwrap_or(if io::stdout().is_terminal() { Format::Table } else { Format::Jsonl });
        let target = Target::stdout(format != Format::Table);
        let has_colour = target.has_colour();
        let (mut sink, options) = (Sink::new(target), write_options().formula_guard(!self.args.no_formula_guard));
        let writer = match format {
            Format::Responses => return (Formatter::Responses(Box::new(Writer::responses())), sink),
            Format::Jsonl | Format::Bytes | Format::Parquet => Writer::json_lines(options),
            Format::Csv | Format::Tsv => Writer::csv(&Preview::default(), options.tabs(format == Format::Tsv)),
            Format::Table => {
                let width = addresses.iter().map(|address| address.as_str().len()).max().unwrap_or(0);
                return (
                    Formatter::Table(Box::new(Table::new(
                        width,
                        &[],
                        TableOptions { has_colour, ..TableOptions::default() },
                    ))),
                    sink,
                );
            }
        };
        sink.buffer = writer.header().to_vec();
        (Formatter::Text(Box::new(writer), None), sink)
    }
}
