//! `allcall graph run`.

use super::{feeds::FeedArgs, load, trace};
use crate::args::{ConnectionArgs, LimitArgs, count};
use crate::exit::{Exit, cannot};
use crate::{interrupt, json, terminal};
use allcall::graph::{GraphManager, GraphOptions, Ops, Outline, Run};
use allcall::tensor::Tensor;
use allcall::{Code, Status};
use clap::Args;
use std::fs::File;
use std::path::{Path, PathBuf};

/// The most devices that `--devices` asks for.
const MAX_DEVICES: usize = 1024;

#[derive(Args)]
pub(super) struct RunArgs {
    /// A GraphDef, binary or text; - is stdin
    file: PathBuf,
    #[command(flatten)]
    inputs: FeedArgs,
    /// A tensor to print: NODE or NODE:OUTPUT. May be repeated
    #[arg(long, value_name = "NAME")]
    fetch: Vec<String>,
    /// A node to run for its effect. May be repeated
    #[arg(long, value_name = "NAME")]
    target: Vec<String>,
    /// The number of CPU devices that nodes can be placed on
    #[arg(long, value_name = "N", value_parser = count, default_value = "1")]
    devices: usize,
    /// Write each node's time to a file that Perfetto opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    #[command(flatten)]
    connection: ConnectionArgs,
    #[command(flatten)]
    limits: LimitArgs,
}

impl RunArgs {
    pub(super) async fn run(self) -> Result<Exit, Status> {
        let graph = load(&self.file)?;
        let outputs: Vec<String> =
            Outline::new(&graph, &Ops::standard()).outputs().iter().take(20).map(|output| output.0.into()).collect();
        if self.devices > MAX_DEVICES {
            return Err(Status::invalid_argument(format!("--devices is at most {MAX_DEVICES}")));
        }
        let client = self.connection.client()?.with(|options| self.limits.apply(options));
        let mut protocols = client.registry().clone();
        if let Some(protocol) = self.connection.protocol() {
            protocols.alias("grpc", protocol)?;
        }
        let graphs = GraphManager::new(&client, GraphOptions::new().devices(self.devices).protocols(protocols));
        let session = graphs.session(graph).or_else(|refusal| self.print(Err(&refusal)).and(Err(refusal)))?;
        if self.fetch.is_empty() && self.target.is_empty() {
            let refusal =
                Status::invalid_argument(format!("give --fetch or --target; the outputs are: {}", outputs.join(", ")));
            return self.print(Err(&refusal)).and(Err(refusal));
        }

        let cancel = interrupt::on_signal();
        let mut run = Run::new().timeout(self.limits.deadline()).cancel(cancel.clone()).stats(self.trace.is_some());
        run = self
            .inputs
            .read(|name| session.dtype(name).ok())?
            .into_iter()
            .fold(run, |run, (name, value)| run.feed(name, value));
        run = self.fetch.iter().fold(run, Run::fetch);
        run = self.target.iter().fold(run, Run::target);
        // Before any call is made, so that a bad path costs nothing.
        let trace_file = self.trace.as_ref().map(|path| self.create_trace(path)).transpose()?;

        let result = session.run(run).await;
        self.print(result.as_ref().map(|ran| &ran.outputs[..]))?;
        if let Some(file) = trace_file {
            let nodes = result.as_ref().map_or(&[][..], |ran| &ran.stats.nodes);
            trace::write(file, nodes).map_err(|error| cannot("write the trace", error))?;
        }
        Ok(match result {
            Ok(_) => Exit::Ok,
            Err(_) if cancel.is_cancelled() => Exit::Interrupted,
            Err(_) => Exit::Failed,
        })
    }

    fn create_trace(&self, path: &Path) -> Result<File, Status> {
        let failed = |cause: &dyn std::fmt::Display| cannot(format_args!("write {}", path.display()), cause);
        if [&self.file]
            .into_iter()
            .chain(&self.inputs.feeds)
            .any(|input| same_file::is_same_file(input, path).unwrap_or(false))
        {
            return Err(failed(&"it is also an input"));
        }
        File::create(path).map_err(|error| failed(&error))
    }

    fn print(&self, result: Result<&[Tensor], &Status>) -> Result<(), Status> {
        let (code, message) = result.map_or_else(|status| (status.code(), status.message()), |_| (Code::Ok, ""));
        let fetched = self.fetch.iter().zip(result.unwrap_or_default()).enumerate();
        let outputs: Vec<String> = fetched
            .filter(|(index, (name, _))| !self.fetch[..*index].contains(name))
            .map(|(_, (name, tensor))| format!("{}:{}", json::quoted(name), tensor.to_json()))
            .collect();
        let (number, message, outputs) = (code as i32, json::quoted(message), outputs.join(","));
        terminal::print(&format!(
            "{{\"code\":{number},\"status\":\"{code}\",\"message\":{message},\"outputs\":{{{outputs}}}}}\n"
        ))
    }
}
