//! Runs a flow: once, or once for each row of a job.

mod calls;
mod check;
mod graph;
mod outputs;
mod request;
mod results;
mod rows;
mod shared_job;
mod shared_limits;
mod step;
mod timer;
mod values;

pub(crate) use rows::for_rows;

use crate::definition::Definition;
use crate::read::suggestion;
use crate::{FlowOptions, FlowRun, StepRun};
use allcall_batch::support::lock;
use allcall_batch::{Bytes, Cancel, Code, Dispatcher, Status};
use allcall_jq::Value;
use allcall_rows::{Note, Notes};
use allcall_schema::{CellOptions, Schema};
use graph::Graph;
use shared_limits::SharedLimits;
use std::collections::HashSet;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;
use step::StepState;

const USUAL_MAX_BYTES: usize = if usize::BITS > 32 { 1 << 30 } else { 256 << 20 };
/// As for a job of streams, whose calls keep their permits for as long as they are open.
const MOST_STREAMS: usize = 1 << 14;
/// The most notes that are remembered, so that each is told once.
const MOST_NOTES: usize = 256;

/// What the nodes of a flow's graph share, in its one run or in all the runs of a job.
struct Context {
    definition: Arc<Definition>,
    options: FlowOptions,
    /// The caller's, with the limits and policies that steps start from.
    dispatcher: Dispatcher,
    limits: Arc<SharedLimits>,
    schema: Schema,
    steps: Vec<StepState>,
    /// Whether there is a run for each row, so that a step has one job for the calls of all runs.
    has_many_runs: bool,
    /// When the run began and when it must end, on the dispatcher's clock.
    began: Duration,
    deadline: Option<Duration>,
    /// How the text in requests is typed. The first row of a table sets it.
    cells: OnceLock<CellOptions>,
    notes: Notes,
    told: Mutex<HashSet<String>>,
    /// The steps of a single run that have started.
    step_runs: Mutex<Vec<StepRun>>,
    failed_output: OnceLock<String>,
}

impl Context {
    fn new(
        definition: &Arc<Definition>,
        dispatcher: &Dispatcher,
        options: FlowOptions,
        has_many_runs: bool,
    ) -> Result<Arc<Self>, Status> {
        let (began, given) = (dispatcher.clock().now(), dispatcher.options());
        let deadline = given.get_deadline().filter(|_| !has_many_runs).and_then(|limit| began.checked_add(limit));
        // Only a limit that the caller has given holds back a step that asks for more.
        let most = |usual: usize| given.clone().usual_concurrency(usual).get_concurrency();
        let asked = definition
            .steps
            .iter()
            .map(|step| step::with_settings(given.clone(), &step.settings).get_concurrency())
            .max()
            .unwrap_or(0);
        let concurrency = most(given.get_concurrency().max(asked));
        let counts_streams = most(MOST_STREAMS) == concurrency;
        let limits =
            SharedLimits::new(dispatcher.clock(), Some(concurrency), given.get_per_address(), given.get_rate());
        let dispatcher = dispatcher.with(|options| {
            let options = options.with_independent_calls().deadline(None);
            // A job that is drained lets its running rows finish, with all their steps.
            if has_many_runs { options.drain(Cancel::new()) } else { options }
        });
        let mut context = Self {
            definition: definition.clone(),
            schema: options.schema.clone().unwrap_or_default().with_short_names(),
            limits: Arc::new(limits.counting_streams(counts_streams)),
            steps: Vec::new(),
            cells: OnceLock::new(),
            notes: Notes::default(),
            told: Mutex::default(),
            step_runs: Mutex::default(),
            failed_output: OnceLock::new(),
            options,
            dispatcher,
            has_many_runs,
            began,
            deadline,
        };
        let state = |step| StepState::new(&context, step).map_err(|error| definition.located(step.line, error));
        context.steps = definition.steps.iter().map(state).collect::<Result<_, _>>()?;
        Ok(Arc::new(context))
    }

    fn now(&self) -> Duration {
        self.dispatcher.clock().now()
    }

    fn time_left(&self) -> Option<Duration> {
        self.deadline.map(|deadline| deadline.saturating_sub(self.now()))
    }

    fn max_bytes(&self) -> usize {
        self.options.max_bytes.unwrap_or(USUAL_MAX_BYTES)
    }

    fn cells(&self) -> CellOptions {
        self.cells.get().cloned().unwrap_or_default()
    }

    /// Why the run must end, if it must.
    fn interruption(&self) -> Option<Status> {
        let options = self.dispatcher.options();
        if options.get_cancel().into_iter().chain(options.get_drain()).any(Cancel::is_cancelled) {
            return Some(Status::new(Code::Cancelled, "the run was cancelled"));
        }
        (self.time_left() == Some(Duration::ZERO))
            .then(|| Status::new(Code::DeadlineExceeded, "the run's deadline passed"))
    }

    /// The value of each input that has a feed or a default, as JSON.
    fn given_inputs(&self) -> Result<Vec<Option<Bytes>>, Status> {
        let inputs = &self.definition.inputs;
        let mut values = Vec::from_iter(inputs.iter().map(|input| input.default.clone().map(Bytes::from)));
        for (name, feed) in &self.options.feeds {
            let position = self.find("input", name, inputs.iter().map(|input| &input.name))?;
            let json = feed.json(&inputs[position])?;
            serde_json::from_str::<serde::de::IgnoredAny>(&json).map_err(|error| {
                Status::invalid_argument(format!("the value of input `{name}` is not JSON: {error}"))
            })?;
            values[position] = Some(json.into());
        }
        Ok(values)
    }

    /// The position of `name` among `known`, which are the flow's names of one `kind`.
    fn find<'a>(&self, kind: &str, name: &str, known: impl Iterator<Item = &'a String>) -> Result<usize, Status> {
        let known = Vec::from_iter(known.cloned());
        known.iter().position(|known| known == name).ok_or_else(|| {
            let (file, hint) = (&self.definition.name, suggestion(name, &known, ""));
            Status::invalid_argument(format!("{file} has no {kind} `{name}`{hint}"))
        })
    }

    /// Passes on what a step's job has to tell, but nothing twice.
    fn take_notes(&self, step: usize, notes: &Notes) {
        for mut note in notes.take() {
            note.message = format!("step `{}`: {}", self.definition.steps[step].name, note.message);
            self.tell(note);
        }
    }

    fn warn(&self, message: String) {
        self.tell(Note::warning(message));
    }

    fn tell(&self, note: Note) {
        let mut told = lock(&self.told);
        if told.len() < MOST_NOTES && told.insert(note.message.clone()) {
            self.notes.add(note);
        }
    }
}

pub(crate) async fn once(
    definition: &Arc<Definition>,
    dispatcher: &Dispatcher,
    options: FlowOptions,
) -> Result<FlowRun, Status> {
    let context = Context::new(definition, dispatcher, options, false)?;
    let given = context.given_inputs()?;
    let missing = definition.inputs.iter().zip(&given).filter(|(_, value)| value.is_none());
    let missing = Vec::from_iter(missing.map(|(input, _)| format!("`{}`", input.name)));
    if !missing.is_empty() {
        let (file, noun) = (&definition.name, if missing.len() == 1 { "input" } else { "inputs" });
        return Err(Status::invalid_argument(format!("{file} needs a value for its {noun} {}", missing.join(", "))));
    }
    let graph = Graph::new(&context)?;
    check::before_calls(&context, &graph, &given).await?;
    let outputs = graph.run(given.into_iter().flatten()).await.map(|json| String::from_utf8_lossy(&json).into_owned());
    let steps = std::mem::take(&mut *lock(&context.step_runs));
    Ok(FlowRun { outputs, steps, notes: context.notes.take(), failed_output: context.failed_output.get().cloned() })
}

/// JSON that a node has written, or that has been checked.
fn json_value(json: &[u8]) -> Value {
    Value::json(&String::from_utf8_lossy(json))
}
