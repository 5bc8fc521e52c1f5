//! A flow, and what comes of running it.

use crate::definition::{Definition, Source, Step, location, sources};
use crate::{FlowOptions, drawing, read, run};
use allcall_batch::{Dispatcher, Method, Status};
use allcall_rows::{Job, JobOptions, Note};
use allcall_tensorflow::graph::{Ending, FailedCall};
use std::{fmt, sync::Arc, time::Duration};

/// A chain of calls that has been read and checked. It is cheap to clone, and any number of runs may be under way.
///
/// See the [module's example](crate).
#[derive(Clone)]
pub struct Flow(Arc<Definition>);

/// One of a flow's inputs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FlowInput<'a> {
    /// Its name, without the `$`.
    pub name: &'a str,
    /// Its default, as JSON.
    pub default: Option<&'a str>,
    /// What the flow says of it.
    pub description: Option<&'a str>,
}

/// One of a flow's steps.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FlowStep<'a> {
    /// Its name, without the `$`.
    pub name: &'a str,
    /// What it calls.
    pub method: &'a Method,
    /// The steps that must end before it starts.
    pub needs: Vec<&'a str>,
    /// The line on which it starts.
    #[doc(hidden)]
    pub line: usize,
}

/// How one run ended. A run that failed is data, as a failed call is.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FlowRun {
    /// The outputs as a JSON object, or the failure. That of a call names its step, its method and its address.
    pub outputs: Result<String, Status>,
    /// The steps that started, in that order.
    pub steps: Vec<StepRun>,
    /// What the user should be told, such as that a reply had further pages.
    pub notes: Vec<Note>,
    /// The output whose expression failed the run, if one did.
    #[doc(hidden)]
    pub failed_output: Option<String>,
}

/// One step of a [`FlowRun`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StepRun {
    /// The step's name.
    pub name: String,
    /// What it calls.
    pub method: Method,
    /// When it began, from the start of the run.
    pub start: Duration,
    /// How long it took, or ran until another step failed.
    pub elapsed: Duration,
    /// How many of its calls ended.
    pub calls: u64,
    /// How many of those failed.
    pub failed: u64,
    /// The first of those to end, up to [`FailedCall::MOST_KEPT`], in the order of the calls.
    #[doc(hidden)]
    pub failures: Vec<FailedCall>,
    /// How it ended.
    #[doc(hidden)]
    pub ending: Ending,
}

impl Flow {
    /// The JSON Schema of the format, for editors.
    pub const JSON_SCHEMA: &str = include_str!("../flow.schema.json");

    /// Reads YAML or JSON. `name` is what messages call it, such as the name of its file.
    ///
    /// # Errors
    /// INVALID_ARGUMENT, with the line, for an unknown name, a cycle, a bad expression or a flow over the limits.
    pub fn parse(name: &str, text: &str) -> Result<Self, Status> {
        read::read(name, text).map(|definition| Self(Arc::new(definition)))
    }

    /// What the flow says of itself.
    pub fn description(&self) -> Option<&str> {
        self.0.description.as_deref()
    }

    /// Its inputs, in the order of the file.
    pub fn inputs(&self) -> impl Iterator<Item = FlowInput<'_>> {
        self.0.inputs.iter().map(|input| FlowInput {
            name: &input.name,
            default: input.default.as_deref(),
            description: input.description.as_deref(),
        })
    }

    /// Its steps, in the order of the file.
    pub fn steps(&self) -> impl Iterator<Item = FlowStep<'_>> {
        self.0.steps.iter().map(|step| FlowStep {
            name: &step.name,
            method: &step.method,
            needs: step.needs().into_iter().map(|other| self.0.steps[other].name.as_str()).collect(),
            line: step.line,
        })
    }

    /// The names of its outputs, in the order of the file.
    pub fn outputs(&self) -> impl Iterator<Item = &str> {
        self.0.outputs.iter().map(|(name, _)| name.as_str())
    }

    /// A drawing for Graphviz.
    pub fn to_dot(&self) -> String {
        drawing::dot(&self.0)
    }

    /// A drawing for Mermaid.
    pub fn to_mermaid(&self) -> String {
        drawing::mermaid(&self.0)
    }

    /// The edges of those drawings: two positions among the inputs, the steps and the outputs, in that order, and whether
    /// the edge only orders two steps.
    #[doc(hidden)]
    pub fn edges(&self) -> Vec<(usize, usize, bool)> {
        drawing::edges(&self.0)
    }

    /// For an error of the flow called `name`: its line, if it has one, and its message without the name and the line.
    #[doc(hidden)]
    pub fn location<'a>(name: &str, error: &'a Status) -> Option<(usize, &'a str)> {
        location(name, error.message())
    }

    /// Whether a step's headers read this input, which may then be a secret.
    #[doc(hidden)]
    pub fn is_in_headers(&self, input: &str) -> bool {
        let used = sources(self.0.steps.iter().filter_map(|step| step.headers.as_ref()));
        used.iter().any(|source| matches!(source, Source::Input(at) if self.0.inputs[*at].name == input))
    }

    /// Runs it once. Dropping the future aborts its calls.
    ///
    /// The dispatcher's concurrency, limit for an address and rate hold for all steps together, and its deadline for
    /// the whole run. Its timeout, retries and headers are those of every step that has none of its own.
    ///
    /// # Errors
    /// If the flow is refused before any call but reflection: an input is missing or unknown, or a method or a field
    /// does not exist.
    pub async fn run(&self, dispatcher: &Dispatcher, options: FlowOptions) -> Result<FlowRun, Status> {
        run::once(&self.0, dispatcher, options).await
    }

    /// A job that runs it once for each row, whose columns feed the inputs. The outputs are the row's response.
    ///
    /// `rows` may keep, key, shard and select. The dispatcher's concurrency bounds both the runs and their calls, and its
    /// deadline, quorum, waves and failure budget are about the runs.
    ///
    /// # Errors
    /// As [`run`](Self::run), except that an input may be left to the rows.
    pub async fn job(&self, dispatcher: &Dispatcher, options: FlowOptions, rows: JobOptions) -> Result<Job, Status> {
        run::for_rows(&self.0, dispatcher, options, rows).await
    }

    /// What decides the calls and the outputs, without comments, limits and policies. Two flows that have the same can
    /// share a result file.
    #[doc(hidden)]
    pub fn identity(&self) -> Vec<String> {
        let Definition { inputs, steps, outputs, .. } = &*self.0;
        let mut parts = Vec::new();
        for input in inputs {
            parts.push(format!("input {} {}", input.name, input.default.as_deref().unwrap_or_default()));
        }
        for step in steps {
            let (name, settings) = (&step.name, &step.settings);
            let switches = [settings.spread, settings.cross, settings.each_ip, settings.paginate, settings.proto_names];
            let switches = String::from_iter(switches.map(|is_on| if is_on { '1' } else { '0' }));
            let (most, bytes) = (settings.max_messages.unwrap_or(0), settings.bytes as u8);
            parts.push(format!("step {name} {} {switches} {most} {bytes}", step.method));
            let formulas = step.formulas_without_headers();
            parts.extend(formulas.map(|one| format!("step {name} {} {}", one.label, one.expression.text())));
        }
        parts.extend(outputs.iter().map(|(name, formula)| format!("output {name} {}", formula.expression.text())));
        parts.sort();
        parts
    }

    /// Whether an input can change which calls are made or what the outputs are, as one that is only in headers cannot.
    #[doc(hidden)]
    pub fn is_part_of_identity(&self, input: &str) -> bool {
        let Definition { inputs, steps, outputs, .. } = &*self.0;
        let of_steps = steps.iter().flat_map(Step::formulas_without_headers);
        let used = sources(of_steps.chain(outputs.iter().map(|(_, formula)| formula)));
        inputs.iter().position(|known| known.name == input).is_some_and(|at| used.contains(&Source::Input(at)))
    }
}

impl fmt::Debug for Flow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Flow").field(&self.0.name).finish()
    }
}
