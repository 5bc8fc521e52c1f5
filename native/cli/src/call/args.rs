//! The arguments of `allcall call`.

use super::flow_rows::FlowJob;
use super::reply_args::ReplyArgs;
use super::rollout_args::RolloutArgs;
use super::table_args::TableArgs;
use crate::args::{ConnectionArgs, Header, HeaderParser, LimitArgs, count, duration};
use crate::input::ReadArgs;
use crate::input::paths::is_written_as;
use crate::output::Format;
use crate::schema::SchemaArgs;
use allcall::rows::option_values::parsed;
use allcall::schema::{BytesAs, MessageFormat};
use allcall::{
    Method,
    rows::{InputFormat, Only, Shard},
};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::time::Duration;

pub(super) const EXAMPLES: &str = "\
Examples:
  allcall call a:443,b:443,c:443 grpc.health.v1.Health/Check
  allcall call localhost:50051 pkg.Users/Get -d '{\"id\": 7}'
  allcall call @fleet.txt pkg.Admin/Status --group-by .version
  allcall call @fleet.txt pkg.Admin/Restart --waves 1,25% --pause 30s
  allcall call @replicas.txt pkg.Users/Put --spread --requests users.csv --output done.jsonl --resume
  allcall call model:443 pkg.Model/Embed --requests texts.parquet --batch 64 --keep id \\
    --map '{texts: map(.text)}' --each '.vectors[]' --output vectors.parquet

Exit status: 0 all OK, 1 some call failed, 2 a usage, schema or input error, 130 interrupted.";

/// The flags that most runs are made of, which the help shows first.
const COMMON: [&str; 14] = [
    "data",
    "requests",
    "plaintext",
    "header",
    "proto",
    "expect",
    "select",
    "group_by",
    "format",
    "output",
    "resume",
    "timeout",
    "retries",
    "concurrency",
];

pub(super) fn common_first(arg: clap::Arg) -> clap::Arg {
    let Some(position) = COMMON.iter().position(|id| arg.get_id() == id) else { return arg };
    arg.help_heading("Common").display_order(position)
}

/// Makes a batch of calls.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, mut_args = common_first)]
pub(crate) struct CallArgs {
    /// A comma list, or @FILE with one a line, of host:port, a URL or unix:PATH
    pub(super) addresses: Option<String>,

    /// The method, as pkg.Service/Method, or Service/Method if that is unique
    #[arg(value_name = "METHOD", value_parser = method)]
    pub(super) method_operand: Option<Method>,

    #[command(flatten, next_help_heading = "Requests")]
    pub(super) input: InputArgs,

    #[command(flatten, next_help_heading = "Tables")]
    pub(super) table: TableArgs,

    #[command(flatten, next_help_heading = "Replies")]
    pub(super) replies: ReplyArgs,

    #[command(flatten, next_help_heading = "Output")]
    pub(super) output: OutputArgs,

    #[command(flatten, next_help_heading = "Batch")]
    pub(super) batch: BatchArgs,

    #[command(flatten, next_help_heading = "Changing a fleet")]
    pub(super) rollout: RolloutArgs,

    #[command(flatten)]
    pub(super) limits: LimitArgs,

    #[command(flatten, next_help_heading = "Messages")]
    pub(super) messages: MessageArgs,

    #[command(flatten)]
    pub(super) read: ReadArgs,

    #[command(flatten)]
    pub(super) schema: SchemaArgs,

    #[command(flatten)]
    pub(super) connection: ConnectionArgs,

    /// For `graph run --requests`, where each row is a run of this flow in place of a call.
    #[arg(skip)]
    pub(super) flow: Option<FlowJob>,
}

impl CallArgs {
    /// The syntax of a `-d`, and of a file of requests whose name says nothing.
    pub(super) fn request_format(&self) -> InputFormat {
        if self.messages.message_format == Some(MessageFormat::Text) { InputFormat::Text } else { InputFormat::Json }
    }

    /// The method for the calls that do not name their own.
    pub(super) fn method(&self) -> Option<&Method> {
        self.method_operand.as_ref().or(self.input.method.as_ref())
    }
}

#[derive(clap::Args)]
pub(super) struct InputArgs {
    /// A request as JSON, or @FILE; once for every call, or repeated for one call each. Several messages in one
    /// @FILE or @- are one stream, if the method streams its requests. With --requests or --calls, a base under each row [default: {}]
    #[arg(short, long, value_name = "JSON", allow_negative_numbers = true)]
    pub(super) data: Vec<String>,

    /// One request for each row of JSON, CSV, TSV, Parquet, Arrow or xlsx; several files, a folder, or - for stdin
    #[arg(long, value_name = "FILE", conflicts_with = "calls")]
    pub(super) requests: Vec<PathBuf>,

    /// Rows of address, method, request and metadata; the command line gives what a row leaves out
    #[arg(long, value_name = "FILE")]
    pub(super) calls: Vec<PathBuf>,

    /// Identify each row by this column, so that --resume takes a mended, reordered or grown input; --key COLUMN is the same
    #[arg(long, value_name = "COLUMN")]
    pub(super) key_column: Option<String>,

    /// Send a header with the calls, but not with reflection; may be repeated
    #[arg(long, value_name = "HEADER", value_parser = HeaderParser)]
    pub(super) rpc_header: Vec<Header>,

    /// The method, when the rows bring their own addresses
    #[arg(long, value_parser = method, conflicts_with = "method_operand")]
    pub(super) method: Option<Method>,
}

impl InputArgs {
    /// The values of `--requests` or `--calls`.
    pub(super) fn row_files(&self) -> &[PathBuf] {
        if self.has_calls() { &self.calls } else { &self.requests }
    }

    pub(super) fn has_calls(&self) -> bool {
        !self.calls.is_empty()
    }
}

#[derive(clap::Args)]
pub(super) struct MessageArgs {
    /// Use no schema: a request and a response are base64 strings
    #[arg(long, conflicts_with_all = ["proto", "protoset", "protoset_out"])]
    pub(super) raw: bool,

    /// With --raw, the method streams its replies; a schema says so by itself
    #[arg(long)]
    pub(super) stream: bool,

    /// With --raw, the method streams its requests: -d @FILE holds them, each as a JSON string
    #[arg(long, requires = "raw")]
    pub(super) stream_requests: bool,

    /// Do not half-close after the last request, for a server that would then end its replies
    #[arg(long)]
    pub(super) keep_open: bool,

    /// The notation of requests and responses: json, or text for protobuf's text format [default: json]
    #[arg(long, value_name = "FORMAT", value_parser = parsed::<MessageFormat>, conflicts_with = "raw")]
    pub(super) message_format: Option<MessageFormat>,

    /// How bytes fields are read and shown: base64, text or hex [default: base64]
    #[arg(long, value_name = "AS", value_parser = parsed::<BytesAs>)]
    pub(super) bytes: Option<BytesAs>,

    /// Show field names as in the .proto file, not in lowerCamelCase
    #[arg(long)]
    pub(super) proto_names: bool,

    /// Show fields that hold their default value
    #[arg(long)]
    pub(super) default_values: bool,

    /// Pass over unknown fields and enum names in requests
    #[arg(long)]
    pub(super) lenient: bool,
}

#[derive(clap::Args)]
pub(super) struct BatchArgs {
    /// Send every request to every address
    #[arg(long, conflicts_with = "spread")]
    pub(super) cross: bool,

    /// The addresses are replicas: send each request to one, the least busy
    #[arg(long)]
    pub(super) spread: bool,

    /// Let a name stand for every IP address that it resolves to
    #[arg(long)]
    pub(super) each_ip: bool,

    /// Succeed as soon as K calls have, and fail as soon as that is out of reach
    #[arg(long, value_name = "K", value_parser = count)]
    pub(super) quorum: Option<usize>,

    /// Make a failed call again after TIME, until it succeeds or its --timeout or the --deadline ends
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub(super) poll: Option<Duration>,

    /// Cancel the other calls when one fails
    #[arg(long)]
    pub(super) stop_on_error: bool,

    /// Make only the calls whose index is I modulo N, or with --key a share of the keys
    #[arg(long, value_name = "I/N", value_parser = parsed::<Shard>)]
    pub(super) shard: Option<Shard>,
}

#[derive(clap::Args)]
pub(super) struct OutputArgs {
    /// The form of the rows [default: by the extension of --output, table on a terminal, or else jsonl]
    #[arg(long, ignore_case = true)]
    pub(super) format: Option<Format>,

    /// Write only the rows of the calls that succeeded, or of those that failed
    #[arg(long, value_name = "ROWS", ignore_case = true, value_parser = only())]
    pub(super) only: Option<Only>,

    /// Add each row's time of arrival
    #[arg(long)]
    pub(super) timestamps: bool,

    /// Write rows as their calls end, not in input order
    #[arg(long)]
    pub(super) unordered: bool,

    /// Copy each input row into its output row
    #[arg(long)]
    pub(super) copy_input: bool,

    /// Add the server's headers and trailers to each row
    #[arg(long)]
    pub(super) show_metadata: bool,

    /// Write CSV cells as they are, even those that a spreadsheet would run as formulas
    #[arg(long)]
    pub(super) no_formula_guard: bool,

    /// Write the rows to a file that is new or empty: .jsonl, .csv or .tsv, also with .gz or .zst, or .parquet
    #[arg(short, long, value_name = "FILE")]
    pub(super) output: Option<PathBuf>,

    /// Skip the calls that have an OK row in the --output file, and make the rest
    #[arg(long, conflicts_with = "overwrite")]
    pub(super) resume: bool,

    /// Write the input rows that failed or were not sent to FILE, as the input has them; removed if there are none
    #[arg(long, value_name = "FILE")]
    pub(super) failed: Option<PathBuf>,

    /// Replace the --output file
    #[arg(long)]
    pub(super) overwrite: bool,

    /// Print the closing summary, also when stderr is not a terminal
    #[arg(long, conflicts_with = "quiet")]
    pub(super) summary: bool,

    /// Show no progress bar and no summary
    #[arg(short, long)]
    pub(super) quiet: bool,
}

impl OutputArgs {
    /// Whether the rows, or the failed ones, are written to `path`.
    pub(super) fn writes_to(&self, path: &Path) -> bool {
        is_written_as(path, self.output.as_deref())
            || self.failed.as_deref().is_some_and(|failed| is_written_as(path, Some(failed)))
    }

    pub(super) fn shows_summary(&self) -> bool {
        self.summary || (io::stderr().is_terminal() && !self.quiet)
    }
}

fn only() -> impl TypedValueParser<Value = Only> {
    PossibleValuesParser::new(["ok", "failed"])
        .map(|name| if name.eq_ignore_ascii_case("ok") { Only::Ok } else { Only::Failed })
}

fn method(text: &str) -> Result<Method, &'static str> {
    text.parse().or(Err("write the method as package.Service/Method, after the addresses"))
}

pub(super) fn bytes_name(bytes: Option<BytesAs>) -> &'static str {
    match bytes {
        Some(BytesAs::Text) => "text",
        Some(BytesAs::Hex) => "hex",
        _ => "base64",
    }
}
