//! `allcall graph run`.

use super::{feeds::FeedArgs, limits::StepLimitArgs, load, master, trace};
use crate::args::{ConnectionArgs, LimitArgs, devices, with_graph_defaults};
use crate::exit::{Exit, cannot};
use crate::{advice, interrupt, terminal};
use allcall::graph::{GraphManager, GraphOptions, Ops, Outline, Ran, Run};
use allcall::rows::json;
use allcall::tensor::Tensor;
use allcall::{Address, Code, Status};
use clap::Args;
use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};

#[derive(Args)]
#[command(mut_args(with_graph_defaults))]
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
    #[arg(long, value_name = "N", value_parser = devices, default_value = "1")]
    devices: usize,
    /// Run on a TensorFlow cluster, through the master at this address. The connection flags are then for the master
    #[arg(long, value_name = "ADDRESS", value_parser = address, conflicts_with = "devices")]
    master: Option<Address>,
    /// Write each node's time to a file that Perfetto opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    #[command(flatten)]
    connection: ConnectionArgs,
    #[command(flatten)]
    limits: LimitArgs,
    #[command(flatten)]
    step_limits: StepLimitArgs,
}

/// A step that was attempted, whether or not it succeeded.
struct StepResult {
    result: Result<Ran, Status>,
    was_interrupted: bool,
    trace_file: Option<File>,
}

fn address(text: &str) -> Result<Address, String> {
    text.parse().map_err(|error: Status| error.message().to_owned())
}

impl RunArgs {
    pub(super) async fn run(self) -> Result<Exit, Status> {
        let StepResult { result, was_interrupted, trace_file } = match self.step().await {
            Ok(step) => step,
            Err(refusal) => return self.print(Err(&refusal)).and(Err(refusal)),
        };
        self.print(result.as_ref().map(|ran| &ran.outputs[..]))?;
        if let Some(file) = trace_file {
            let nodes = result.as_ref().map_or(&[][..], |ran| &ran.stats.nodes);
            trace::write(file, nodes).map_err(|error| cannot("write the trace", error))?;
        }
        Ok(match result {
            Ok(_) => Exit::Ok,
            Err(_) if was_interrupted => Exit::Interrupted,
            Err(_) => Exit::Failed,
        })
    }

    /// Runs the step. An `Err` means that the graph or the arguments were refused before it started.
    async fn step(&self) -> Result<StepResult, Status> {
        let ((graph, bytes), ops) = (load(&self.file)?, Ops::standard());
        let outline = Outline::new(&graph, &ops);
        let outputs: Vec<String> = outline.outputs().iter().take(20).map(|output| output.0.into()).collect();
        let placeholders: HashMap<_, _> =
            outline.inputs().into_iter().filter_map(|input| Some((input.name.to_owned(), input.dtype?))).collect();
        let client = self.connection.client()?.with(|options| self.limits.apply(options));
        let mut protocols = client.registry().clone();
        if let Some(protocol) = self.connection.protocol() {
            protocols.alias("grpc", protocol)?;
        }
        let options = self.step_limits.apply(GraphOptions::new().devices(self.devices).protocols(protocols));
        let graphs = GraphManager::new(&client, options);
        let session = graphs.session(graph);
        // With `--master`, the graph may use ops that only TensorFlow has, so a local refusal does not count.
        if let (Err(refusal), None) = (&session, &self.master) {
            return Err(refusal.clone());
        }
        if self.fetch.is_empty() && self.target.is_empty() {
            let outputs = outputs.join(", ");
            return Err(Status::invalid_argument(format!("give --fetch or --target; the outputs are: {outputs}")));
        }

        let cancel = interrupt::on_signal();
        let mut run = Run::new().timeout(self.limits.deadline()).cancel(cancel.clone()).stats(self.trace.is_some());
        let dtype_of = |name: &str| match &session {
            Ok(session) => session.dtype(name).ok(),
            Err(_) => placeholders.get(name.strip_suffix(":0").unwrap_or(name)).copied(),
        };
        run = self.inputs.read(dtype_of)?.into_iter().fold(run, |run, (name, value)| run.feed(name, value));
        run = self.fetch.iter().fold(run, Run::fetch);
        run = self.target.iter().fold(run, Run::target);
        // Create the file first, so that a bad path fails before any call is made.
        let trace_file = self.trace.as_ref().map(|path| self.create_trace(path)).transpose()?;

        let result = match &self.master {
            None => session?.run(run).await,
            Some(address) => master::run(&client, address, &bytes, run, &cancel).await?,
        };
        Ok(StepResult { result, was_interrupted: cancel.is_cancelled(), trace_file })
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
        let (code, message) = match result {
            Ok(_) => (Code::Ok, String::new()),
            Err(status) => (status.code(), advice::explained(status)),
        };
        let fetched = self.fetch.iter().zip(result.unwrap_or_default()).enumerate();
        let outputs: Vec<String> = fetched
            .filter(|(index, (name, _))| !self.fetch[..*index].contains(name))
            .map(|(_, (name, tensor))| format!("{}:{}", json::quoted(name), tensor.to_json()))
            .collect();
        let (number, message, outputs) = (code as i32, json::quoted(&message), outputs.join(","));
        terminal::print(&format!(
            "{{\"code\":{number},\"status\":\"{code}\",\"message\":{message},\"outputs\":{{{outputs}}}}}\n"
        ))
    }
}
