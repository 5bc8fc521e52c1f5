//! `allcall graph run`.

use super::result_line::print_graph;
use super::{Loaded, feeds::FeedArgs, flow, limits::StepLimitArgs, load, master, trace};
use crate::args::{ConnectionArgs, LimitArgs, devices, with_graph_defaults};
use crate::call::FlowRowArgs;
use crate::exit::{Exit, cannot};
use crate::input::paths::is_read_as;
use crate::interrupt;
use crate::schema::SchemaArgs;
use allcall::graph::{GraphDef, GraphManager, GraphOptions, Ops, Outline, Ran, Run};
use allcall::rows::option_values::parsed;
use allcall::{Address, Status};
use clap::Args;
use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};

#[derive(Args)]
#[command(mut_args(with_flow_defaults))]
pub(super) struct RunArgs {
    /// A flow in YAML or JSON, or a binary or text GraphDef; - is stdin
    pub(super) file: PathBuf,
    #[command(flatten)]
    pub(super) inputs: FeedArgs,
    /// A flow's output to print, or a tensor: NODE or NODE:OUTPUT. May be repeated [default: the outputs, unless there is a --target]
    #[arg(long, value_name = "NAME")]
    pub(super) fetch: Vec<String>,
    /// A step or a node to run for its effect. May be repeated
    #[arg(long, value_name = "NAME")]
    pub(super) target: Vec<String>,
    /// The number of CPU devices that nodes can be placed on
    #[arg(long, value_name = "N", value_parser = devices, default_value = "1")]
    devices: usize,
    /// Run on a TensorFlow cluster, through the master at this address. The connection flags are then for the master
    #[arg(long, value_name = "ADDRESS", value_parser = parsed::<Address>, conflicts_with = "devices")]
    pub(super) master: Option<Address>,
    /// Write the time of each step or node to a file that Perfetto opens
    #[arg(long, value_name = "FILE")]
    pub(super) trace: Option<PathBuf>,
    #[command(flatten)]
    pub(super) rows: FlowRowArgs,
    #[command(flatten)]
    pub(super) schema: SchemaArgs,
    #[command(flatten)]
    pub(super) connection: ConnectionArgs,
    #[command(flatten)]
    pub(super) limits: LimitArgs,
    #[command(flatten)]
    pub(super) step_limits: StepLimitArgs,
}

/// A step that was attempted, whether or not it succeeded.
struct StepResult {
    result: Result<Ran, Status>,
    /// The name of each output.
    fetches: Vec<String>,
    was_interrupted: bool,
    trace_file: Option<File>,
}

impl RunArgs {
    pub(super) async fn run(self) -> Result<Exit, Status> {
        let graph = match load(&self.file) {
            Ok(Loaded::Flow(flow)) => return flow::run(self, flow).await,
            Ok(_) if !self.rows.requests.is_empty() => {
                return Err(Status::invalid_argument("--requests needs a flow, and this is a GraphDef"));
            }
            Ok(Loaded::Graph(graph, bytes)) => self.rows.check_unused().map(|()| (graph, bytes)),
            Err(refusal) if !self.rows.requests.is_empty() => return Err(refusal),
            Err(refusal) => Err(refusal),
        };
        let StepResult { result, fetches, was_interrupted, trace_file } = match self.step(graph).await {
            Ok(step) => step,
            Err(refusal) => return print_graph(&[], Err(&refusal)).and(Err(refusal)),
        };
        print_graph(&fetches, result.as_ref().map(|ran| &ran.outputs[..]))?;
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
    async fn step(&self, graph: Result<(GraphDef, Vec<u8>), Status>) -> Result<StepResult, Status> {
        let ((graph, bytes), ops) = (graph?, Ops::standard());
        let outline = Outline::new(&graph, &ops);
        let declared = self.declared_outputs(&outline);
        let is_default = self.fetch.is_empty() && self.target.is_empty();
        let initializers = if is_default { outline.initializers() } else { Vec::new() };
        let mut run = initializers.into_iter().fold(Run::new(), Run::initializer);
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
        let mut declared = declared?;

        let cancel = interrupt::on_signal();
        run = run.timeout(self.limits.deadline()).cancel(cancel.clone()).stats(self.trace.is_some());
        let dtype_of = |name: &str| match &session {
            Ok(session) => session.dtype(name).ok(),
            Err(_) => placeholders.get(name.strip_suffix(":0").unwrap_or(name)).copied(),
        };
        let feeds = self.inputs.read(dtype_of)?;
        // A tensor cannot be both fed and fetched.
        let fed: HashSet<&str> = feeds.iter().map(|(name, _)| name.strip_suffix(":0").unwrap_or(name)).collect();
        declared.retain(|name| !fed.contains(name.as_str()));
        let fetches = [declared, self.fetch.clone()].concat();
        run = feeds.into_iter().fold(run, |run, (name, value)| run.feed(name, value));
        run = fetches.iter().fold(run, Run::fetch);
        run = self.target.iter().fold(run, Run::target);
        // Create the file first, so that a bad path fails before any call is made.
        let trace_file = self.trace.as_ref().map(|path| self.create_trace(path)).transpose()?;

        let result = match &self.master {
            None => session?.run(run).await,
            Some(address) => master::run(&client, address, &bytes, run, &cancel).await?,
        };
        Ok(StepResult { result, fetches, was_interrupted: cancel.is_cancelled(), trace_file })
    }

    /// The outputs to fetch because the flags ask for nothing.
    fn declared_outputs(&self, outline: &Outline<'_>) -> Result<Vec<String>, Status> {
        if !self.fetch.is_empty() || !self.target.is_empty() {
            return Ok(Vec::new());
        }
        let outputs: Vec<String> = outline.fetches().into_iter().map(|(name, _)| name).collect();
        if !outputs.is_empty() {
            return Ok(outputs);
        }
        let targets: Vec<&str> = outline.targets().into_iter().take(20).map(|(name, _)| name).collect();
        let known =
            if targets.is_empty() { String::new() } else { format!("; its targets are: {}", targets.join(", ")) };
        Err(Status::invalid_argument(format!("the graph has no outputs, so give --fetch or --target{known}")))
    }

    pub(super) fn create_trace(&self, path: &Path) -> Result<File, Status> {
        self.check_is_no_input(path)?;
        File::create(path).map_err(|error| cannot(format_args!("write {}", path.display()), error))
    }

    /// Whether `path` is the file of the graph or of its feeds.
    pub(super) fn is_input(&self, path: &Path) -> bool {
        [&self.file].into_iter().chain(&self.inputs.feeds).any(|input| is_read_as(path, input))
    }

    /// Refuses to write over the graph or its feeds.
    pub(super) fn check_is_no_input(&self, path: &Path) -> Result<(), Status> {
        if self.is_input(path) {
            return Err(cannot(format_args!("write {}", path.display()), "it is also an input"));
        }
        Ok(())
    }
}

/// Rewords the help of the flags whose defaults differ between a graph and a flow.
fn with_flow_defaults(flag: clap::Arg) -> clap::Arg {
    match flag.get_id().as_str() {
        "plaintext" => flag.help(
            "Use no TLS for addresses without a scheme, which is the default for a graph, and for a flow on loopback",
        ),
        "timeout" => flag.help(
            "The time for a call whose step or node sets none, as 300ms or 48h [default: none for a graph; 30s for a flow]",
        ),
        _ => with_graph_defaults(flag),
    }
}
