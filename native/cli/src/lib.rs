//! The `allcall` command, as a library for the program of that name and for the Python package. It has no stable API.
#![doc(hidden)]
#![cfg_attr(not(feature = "tensorflow"), allow(dead_code, unused_imports, reason = "shared with those subcommands"))]

mod accept;
mod advice;
mod args;
mod call;
mod completion;
mod demo;
mod device;
mod exit;
#[cfg(feature = "tensorflow")]
mod graph;
mod input;
mod interrupt;
mod man;
mod output;
mod read_limited;
mod results;
mod schema;
mod terminal;
mod ui;
#[cfg(feature = "tensorflow")]
mod worker;
#[cfg(feature = "tensorflow")]
mod xla;

pub use call::{Given, Settings};

use allcall::Status;
use clap::{CommandFactory, Parser, Subcommand};
use exit::Exit;
use std::ffi::OsString;
use std::io::{self, Write};
use std::sync::OnceLock;

/// The name under which the command was started. Under Python, the process's own executable is the interpreter.
static PROGRAM: OnceLock<OsString> = OnceLock::new();

/// Scatter-gather gRPC: many addresses, many requests, one row for each call.
#[derive(Parser)]
#[command(name = "allcall", version, max_term_width = 120, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const AFTER_HELP: &str = "\
Flags may stand anywhere. Each can also be set by a variable: --connect-timeout by ALLCALL_CONNECT_TIMEOUT.
A grpcurl command line works as it is: allcall -plaintext -d '{}' HOST:PORT pkg.Service/Method.

Exit status: 0 all OK, 1 some call failed, 2 a usage, schema or input error, 130 interrupted.";

#[derive(Subcommand)]
enum Command {
    /// Make a batch of calls, and write one row for each
    Call(Box<call::CallArgs>),
    /// Ask servers whether they are SERVING, by the standard health check
    Health(Box<call::HealthArgs>),
    /// List the services and methods of a server or a schema
    List(schema::ListArgs),
    /// Show a method, service or type, with a request template
    Describe(schema::DescribeArgs),
    /// Serve the console: a page for making calls to any server, and for reading their results
    Ui(Box<ui::UiArgs>),
    /// Run or show a flow or a graph of calls
    #[cfg(feature = "tensorflow")]
    Graph(Box<graph::GraphArgs>),
    /// Run an XLA computation on many servers
    #[cfg(feature = "tensorflow")]
    Xla(Box<xla::XlaArgs>),
    /// See it work on a small fleet that starts inside this process
    Demo(demo::DemoArgs),
    /// Serve as a worker in a TensorFlow cluster, running the graphs that its master sends
    #[cfg(feature = "tensorflow")]
    Worker(Box<worker::WorkerArgs>),
    /// Print a completion script for a shell
    Completions(completion::CompletionArgs),
    /// Write a manual page for the command and for each subcommand
    Man(man::ManArgs),
}

impl Command {
    async fn run(self, flags: Vec<args::GivenFlag>) -> Result<Exit, Status> {
        match self {
            Self::Call(args) => args.run().await,
            Self::Health(args) => args.run().await,
            Self::List(args) => args.run().await,
            Self::Describe(args) => args.run().await,
            Self::Ui(args) => args.run(flags).await,
            #[cfg(feature = "tensorflow")]
            Self::Graph(args) => args.run().await,
            #[cfg(feature = "tensorflow")]
            Self::Xla(args) => args.run().await,
            Self::Demo(args) => args.run().await,
            #[cfg(feature = "tensorflow")]
            Self::Worker(args) => args.run().await,
            Self::Completions(args) => args.run(Cli::command()),
            Self::Man(args) => args.run(Cli::command()),
        }
    }
}

fn run(cli: Cli, flags: Vec<args::GivenFlag>) -> Result<Exit, Status> {
    // Each connection needs a file descriptor. If the limit cannot be raised, the client keeps under it.
    let _ = rlimit::increase_nofile_limit(u64::MAX);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| exit::cannot("start", error))?;
    let exit = runtime.block_on(cli.command.run(flags));
    // A name lookup that hangs must not keep the process alive.
    runtime.shutdown_background();
    exit
}

/// Runs a command line, whose first word is the program, and returns its exit status. It takes over the process: its
/// standard streams, its signals and, for a usage error, its exit.
pub fn main(words: Vec<OsString>) -> u8 {
    PROGRAM.get_or_init(|| words.first().cloned().unwrap_or_default());
    let (result, variables) = match args::parse(words) {
        Ok(args::Parsed { cli, variables, flags }) => (run(cli, flags), variables),
        Err(error) => (Err(error), Vec::new()),
    };
    let exit = result.unwrap_or_else(|error| {
        terminal::error(advice::explained(&error));
        Exit::Error
    });
    if matches!(exit, Exit::Failed | Exit::Error) {
        args::name_variables(&variables);
    }
    let _ = io::stdout().flush();
    exit as u8
}
