//! `allcall xla`.

mod output;

use crate::args::{self, ConnectionArgs, LimitArgs, count, duration};
use crate::exit::{Exit, cannot};
use crate::read_limited;
use allcall::tensor::Limit;
use allcall::xla::{self, Computation, Literal, Runs, Xla};
use allcall::{Address, Outcome, Status};
use output::{Output, OutputArgs};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// protobuf's own limit.
const MOST_MODULE_MIB: u64 = 2047;

const EXAMPLES: &str = "\
Examples:
  allcall xla run localhost:7710,localhost:7711 model.hlo.pb --args arguments.json
  echo '[2, [1, 2, 3, 4], [10, 20, 30, 40]]' | allcall xla run localhost:7710 axpy.hlo.pb --args -
  allcall xla stats localhost:7710 model.hlo.pb";

/// Runs XLA computations.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct XlaArgs {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Run a computation on each server, and write one row for each
    #[command(after_help = EXAMPLES)]
    Run(RunArgs),
    /// Have each server count a computation's operations
    Stats(BatchArgs),
}

#[derive(clap::Args)]
struct RunArgs {
    /// A JSON array with a tensor for each parameter; - is stdin [default: no arguments]
    #[arg(long, value_name = "FILE")]
    args: Option<PathBuf>,

    /// How long a stopped run waits for a reply that may bring a handle to release [default: 3s]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    grace: Option<Duration>,

    #[command(flatten)]
    batch: BatchArgs,
}

#[derive(clap::Args)]
struct BatchArgs {
    /// A comma list, or @FILE with one a line, of host:port, a URL or unix:PATH
    addresses: String,

    /// A file with a serialised HloModuleProto
    module: PathBuf,

    /// Succeed as soon as K servers have, and fail as soon as that is out of reach
    #[arg(long, value_name = "K", value_parser = count, help_heading = "Batch")]
    quorum: Option<usize>,

    /// Cancel the others when one server fails
    #[arg(long, help_heading = "Batch")]
    stop_on_error: bool,

    #[command(flatten)]
    limits: LimitArgs,

    #[command(flatten, next_help_heading = "Output")]
    output: OutputArgs,

    #[command(flatten)]
    connection: ConnectionArgs,
}

impl XlaArgs {
    /// Runs the subcommand and writes its rows.
    pub(crate) async fn run(self) -> Result<Exit, Status> {
        match self.command {
            Command::Run(run) => run.run().await,
            Command::Stats(batch) => {
                let (addresses, computation) = batch.read()?;
                batch.run(&addresses, |xla| Ok(xla.scatter_stats(&addresses, &computation)), stats_json).await
            }
        }
    }
}

impl RunArgs {
    async fn run(self) -> Result<Exit, Status> {
        let (addresses, computation) = self.batch.read()?;
        let arguments = self.arguments(&computation)?;
        let start = |mut xla: Xla| {
            if let Some(grace) = self.grace {
                xla = xla.grace(grace);
            }
            xla.scatter(&addresses, &computation, &arguments)
        };
        self.batch.run(&addresses, start, |outcome| Ok(xla::result(outcome)?.to_json())).await
    }

    fn arguments(&self, computation: &Computation) -> Result<Vec<Literal>, Status> {
        match &self.args {
            Some(path) => computation
                .arguments_from_json(&args::read_text(path)?, Limit::default())
                .map_err(|fault| about(path, &fault)),
            None if computation.parameters().is_empty() => Ok(Vec::new()),
            None => Err(Status::invalid_argument(format!("the computation is {computation}; give --args FILE"))),
        }
    }
}

impl BatchArgs {
    fn read(&self) -> Result<(Vec<Address>, Computation), Status> {
        let addresses = args::addresses(&self.addresses)?;
        if addresses.is_empty() {
            crate::terminal::warn("the list of addresses is empty");
        }
        let module = File::open(&self.module).and_then(|file| read_limited::read(file, MOST_MODULE_MIB));
        let module = module.map_err(|error| cannot(format_args!("read {}", self.module.display()), error))?;
        Ok((addresses, Computation::new(module).map_err(|fault| about(&self.module, &fault))?))
    }

    async fn run(
        &self,
        addresses: &[Address],
        start: impl FnOnce(Xla) -> Result<Runs, Status>,
        response: fn(&Outcome) -> Result<String, Status>,
    ) -> Result<Exit, Status> {
        let output = Output::new(&self.output, self.quorum.map(|quorum| quorum as u64));
        let client = self.connection.client()?;
        let client = client.with(|options| output.apply(self.limits.apply(options)).stop_on_error(self.stop_on_error));
        output.print(start(Xla::new(&client))?, addresses, response).await
    }
}

fn about(path: &Path, fault: &Status) -> Status {
    let name = if path == Path::new("-") { Path::new("stdin") } else { path };
    Status::new(fault.code(), format!("{}: {}", name.display(), fault.message()))
}

/// The names are those of ProtoJSON, as in any other row.
fn stats_json(outcome: &Outcome) -> Result<String, Status> {
    let stats = xla::stats(outcome)?;
    let number = |count: f64| if count.is_finite() { count.to_string() } else { "null".to_owned() };
    let (flops, transcendentals) = (number(stats.flop_count), number(stats.transcendental_count));
    Ok(format!(r#"{{"flopCount":{flops},"transcendentalCount":{transcendentals}}}"#))
}
