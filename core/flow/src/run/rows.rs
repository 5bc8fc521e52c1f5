//! A run for each row. To the job, a run is one call: its request holds the inputs, and its reply is the outputs.
//!
//! So the order of the rows, their keys, shards, result files and the limits on memory are all those of any job.

use super::graph::Graph;
use super::{Context, check};
use crate::FlowOptions;
use crate::definition::{Definition, Input};
use crate::read::suggestion;
use allcall_batch::transport::{Attempt, Failure, Progress, Reply, async_trait};
use allcall_batch::{Bytes, Dispatcher, Options, Status, Transport};
use allcall_jq::Value;
use allcall_rows::{Expression, Job, JobOptions, LocalFunction, Notes, Pairing, Row};
use allcall_schema::{Node, Tree, folded_name, nearest_name};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// The `method` of the rows. Their `address` is the flow's name.
const METHOD: &str = "allcall.Flow/Run";

struct Runs {
    context: Arc<Context>,
    graph: Graph,
    /// The value of each input for the rows that have none.
    given: Vec<Option<Bytes>>,
    has_seen_a_row: AtomicBool,
}

pub(crate) async fn for_rows(
    definition: &Arc<Definition>,
    dispatcher: &Dispatcher,
    options: FlowOptions,
    rows: JobOptions,
) -> Result<Job, Status> {
    let (began, mut job_options) = (dispatcher.clock().now(), for_runs(dispatcher.options()));
    let context = Context::new(definition, dispatcher, options, true)?;
    let (given, graph) = (context.given_inputs()?, Graph::new(&context)?);
    check::before_calls(&context, &graph, &given).await?;
    let time_left = job_options.get_deadline().map(|limit| limit.saturating_sub(context.now() - began));
    job_options = job_options.deadline(time_left);

    let runs = Arc::new(Runs { context, graph, given, has_seen_a_row: AtomicBool::new(false) });
    let of_rows = runs.clone();
    let map = Expression::of_values(move |row| of_rows.request(row).map(Value::bytes));
    let name = definition.name.rsplit(['/', '\\']).next().unwrap_or_default();
    let rows = rows.local_function(runs.clone()).map(map).addresses([name]).method(METHOD).pairing(Pairing::InOrder);
    Ok(Job::new(&dispatcher.with(|_| job_options).with_transport(runs), rows).await)
}

/// The options that are about whole runs. A run is never retried, and has no timeout but those of its calls.
fn for_runs(given: &Options) -> Options {
    let options = (Options::new().timeout(None).concurrency(given.get_concurrency()).window(given.get_window()))
        .buffer_size(given.get_buffer_size())
        .deadline(given.get_deadline())
        .unordered(given.get_unordered())
        .stop_on_error(given.get_stop_on_error())
        .quorum(given.get_quorum())
        .max_failures(given.get_max_failures())
        .waves(given.get_waves().iter().copied())
        .pause(given.get_pause());
    let options = given.get_cancel().cloned().into_iter().fold(options, Options::cancel);
    given.get_drain().cloned().into_iter().fold(options, Options::drain)
}

impl Runs {
    /// A line for each input: its JSON, or nothing if the row leaves it to a feed or a default.
    fn request(&self, row: &Value) -> Result<Vec<u8>, Status> {
        if row.node() != Node::Object {
            return Err(Status::invalid_argument("a row of a flow is an object, with a member for each input"));
        }
        if !self.has_seen_a_row.swap(true, Ordering::Relaxed) {
            self.warn_of_misspelt_columns(row);
        }
        let mut lines = String::with_capacity(64);
        for (input, given) in self.context.definition.inputs.iter().zip(&self.given) {
            let json = row.member(&input.name).map(|value| self.json_of(&value, input, given.is_some())).transpose()?;
            lines.extend(json.filter(|json| json != "null" || given.is_none()));
            lines.push('\n');
        }
        Ok(lines.into_bytes())
    }

    fn json_of(&self, value: &Value, input: &Input, is_given: bool) -> Result<String, Status> {
        // Only a table has options for its cells.
        let (Node::Text(text), Some(cells)) = (value.node(), self.context.cells.get()) else {
            return Ok(value.to_json());
        };
        Ok(match &input.default {
            _ if text.is_empty() && is_given => "null".to_owned(),
            // A cell is text, unless the input's default shows that something else is meant.
            Some(json) if !json.starts_with('"') => Value::json(&input.json_of_text(&text, cells)?).to_json(),
            _ => value.to_json(),
        })
    }

    /// An input that has a feed or a default needs no column, so a slip in its column's name would pass unseen.
    fn warn_of_misspelt_columns(&self, row: &Value) {
        let (inputs, mut unused) = (&self.context.definition.inputs, row.member_names().unwrap_or_default());
        let (found, missing): (Vec<_>, Vec<_>) = inputs.iter().partition(|input| row.member(&input.name).is_some());
        unused.retain(|column| found.iter().all(|input| folded_name(&input.name) != folded_name(column)));
        for Input { name, .. } in missing {
            if let Some(column) = nearest_name(name, &unused) {
                self.context.warn(format!("the flow does not read the column `{column}`; did you mean `{name}`?"));
            }
        }
    }

    fn inputs(&self, request: &Bytes) -> Result<Vec<Bytes>, Status> {
        let lines = request.split(|&byte| byte == b'\n').zip(&self.given).zip(&self.context.definition.inputs);
        let value = |((line, given), input): ((&[u8], &Option<Bytes>), &Input)| match (line, given) {
            ([], Some(given)) => Ok(given.clone()),
            ([], None) => {
                Err(Status::invalid_argument(format!("the row has no `{}`, which the flow needs", input.name)))
            }
            (line, _) => Ok(request.slice_ref(line)),
        };
        lines.map(value).collect()
    }
}

#[cfg_attr(not(target_arch = "wasm32"), async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait(?Send))]
impl Transport for Runs {
    async fn unary(&self, attempt: Attempt) -> Result<Reply, Failure> {
        let inputs = self.inputs(&attempt.request).map_err(|status| Failure::new(status, Progress::Rejected))?;
        let outputs = self.graph.run(inputs.into_iter()).await;
        outputs.map(Reply::new).map_err(|status| Failure::new(status, Progress::Committed))
    }
}

impl LocalFunction for Runs {
    fn members(&self) -> Vec<String> {
        self.graph.outputs.iter().map(|&position| self.context.definition.outputs[position].0.clone()).collect()
    }

    fn check_input(&self, first: &Row) -> Result<(), Status> {
        let (Some(columns), Some(cells)) = (first.header(), first.cell_options()) else { return Ok(()) };
        self.context.cells.get_or_init(|| cells.clone());
        let has_column = |input: &Input| columns.iter().any(|name| folded_name(name) == folded_name(&input.name));
        let mut inputs = self.context.definition.inputs.iter().zip(&self.given);
        let Some((input, _)) = inputs.find(|(input, given)| given.is_none() && !has_column(input)) else {
            return Ok(());
        };
        let (file, name, hint) = (&self.context.definition.name, &input.name, suggestion(&input.name, columns, ""));
        let hint = hint.replace("choose from", "the columns are");
        Err(Status::invalid_argument(format!(
            "{file} needs its input `{name}`, which is not fed and is no column{hint}"
        )))
    }

    fn notes(&self) -> Notes {
        self.context.notes.clone()
    }
}
