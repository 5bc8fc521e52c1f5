//! `allcall graph`: running and showing graphs of calls.

mod feeds;
mod limits;
mod master;
mod run;
mod show;
mod trace;

use crate::exit::{Exit, cannot};
use crate::read_limited;
use allcall::Status;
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
    /// Run one step of a graph, and print its outputs as one line of JSON
    Run(Box<run::RunArgs>),
    /// List a graph's inputs, outputs, targets and unsupported ops, or draw it
    Show(show::ShowArgs),
}

impl GraphArgs {
    pub(crate) async fn run(self) -> Result<Exit, Status> {
        match self.command {
            Command::Run(args) => args.run().await,
            Command::Show(args) => args.run(),
        }
    }
}

/// The graph in a file, or on stdin for `-`, and the bytes that it was read from.
fn load(path: &Path) -> Result<(GraphDef, Vec<u8>), Status> {
    let failed = |cause: &dyn std::fmt::Display| cannot(format_args!("read {}", path.display()), cause);
    let read = read_limited::open(path).and_then(|source| read_limited::read(source, read_limited::USUAL_MIB));
    let mut bytes = read.map_err(|error| failed(&error))?;
    if let Some((encoding, _)) = encoding_rs::Encoding::for_bom(&bytes) {
        bytes = encoding.decode(&bytes).0.into_owned().into_bytes();
    }
    let graph = graph::read(&bytes).map_err(|error| failed(&error.message()))?;
    if graph.node.is_empty() { Err(failed(&"the graph has no nodes")) } else { Ok((graph, bytes)) }
}
