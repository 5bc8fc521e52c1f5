//! `allcall graph`: running and showing graphs of calls.

mod feeds;
mod flow;
mod limits;
mod master;
mod run;
mod show;
mod trace;

use crate::exit::{Exit, cannot};
use crate::read_limited;
use allcall::Status;
use allcall::flow::Flow;
use allcall::graph::{self, proto::GraphDef};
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
    let failed = |cause: &dyn std::fmt::Display| cannot(format_args!("read {}", path.display()), cause);
    let read = read_limited::open(path).and_then(|source| read_limited::read(source, read_limited::USUAL_MIB));
    let mut bytes = read.map_err(|error| failed(&error))?;
    if let Some((encoding, _)) = encoding_rs::Encoding::for_bom(&bytes) {
        bytes = encoding.decode(&bytes).0.into_owned().into_bytes();
    }
    match graph::read(&bytes) {
        Ok(graph) if !graph.node.is_empty() => Ok(Loaded::Graph(graph, bytes)),
        _ if flow::is_meant(path, &bytes) => flow::parse(path, &bytes).map(Loaded::Flow),
        Ok(_) => Err(failed(&"the graph has no nodes")),
        Err(error) => Err(failed(&error.message())),
    }
}
