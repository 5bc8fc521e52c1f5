//! `allcall graph`: running and showing graphs of calls.

mod feeds;
mod flow;
mod limits;
mod master;
mod result_line;
mod run;
mod show;
mod trace;

use crate::exit::{Exit, cannot};
use crate::read_limited;
use allcall::Status;
use allcall::flow::{Flow, GraphFile};
use allcall::graph::proto::GraphDef;
use clap::{Args, Subcommand};
use std::path::Path;

#[derive(Args)]
pub(crate) struct GraphArgs {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a flow, or one step of a graph, and print its outputs as one line of JSON
    Run(Box<run::RunArgs>),
    /// List a graph's inputs, outputs, targets and unsupported ops, or draw it
    Show(show::ShowArgs),
    /// Print the JSON Schema of flows, which gives editors completion
    Schema,
}

impl GraphArgs {
    pub(crate) async fn run(self) -> Result<Exit, Status> {
        match self.command {
            Command::Run(args) => args.run().await,
            Command::Show(args) => args.run(),
            Command::Schema => crate::terminal::print(Flow::JSON_SCHEMA).map(|()| Exit::Ok),
        }
    }
}

/// What a file holds.
enum Loaded {
    /// With the bytes that it was read from.
    Graph(GraphDef, Vec<u8>),
    Flow(Flow),
}

/// The graph or the flow in a file, or on stdin for `-`.
fn load(path: &Path) -> Result<Loaded, Status> {
    let read = read_limited::open(path).and_then(|source| read_limited::read(source, read_limited::USUAL_MIB));
    let bytes = read.map_err(|error| cannot(format_args!("read {}", path.display()), error))?;
    let name = if path == Path::new("-") { "stdin".to_owned() } else { path.display().to_string() };
    match GraphFile::read(&name, bytes)? {
        GraphFile::Graph(graph, bytes) => Ok(Loaded::Graph(graph, bytes)),
        GraphFile::Flow(text) => Flow::parse(&name, &text).map(Loaded::Flow),
    }
}
