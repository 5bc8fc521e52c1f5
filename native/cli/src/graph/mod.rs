//! `allcall graph`: running and showing graphs of calls.

mod feeds;
mod limits;
mod master;
mod run;
mod show;
mod trace;

use crate::args::MAX_TEXT_SIZE;
use crate::exit::{Exit, cannot};
use allcall::Status;
use allcall::graph::{self, proto::GraphDef};
use clap::{Args, Subcommand};
use std::fs::File;
use std::io::{self, Read};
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
    /// List a graph's inputs, outputs and unsupported ops, or draw it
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
    let mut bytes = Vec::new();
    let source: Box<dyn Read> = if path == Path::new("-") {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(path).map_err(|error| failed(&error))?)
    };
    source.take(MAX_TEXT_SIZE + 1).read_to_end(&mut bytes).map_err(|error| failed(&error))?;
    if bytes.len() as u64 > MAX_TEXT_SIZE {
        return Err(failed(&"it is larger than 256 MiB"));
    }
    if let Some((encoding, _)) = encoding_rs::Encoding::for_bom(&bytes) {
        bytes = encoding.decode(&bytes).0.into_owned().into_bytes();
    }
    let graph = graph::read(&bytes).map_err(|error| failed(&error.message()))?;
    if graph.node.is_empty() { Err(failed(&"the graph has no nodes")) } else { Ok((graph, bytes)) }
}
