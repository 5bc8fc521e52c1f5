//! Holds a flow against the schema before its first call, as far as the schema can be had by then.

use super::graph::Graph;
use super::step::{Found, find_method, job_options};
use super::values::variables;
use super::{Context, calls, json_value};
use crate::definition::{Formula, Source, Step, sources};
use crate::read::suggestion;
use allcall_batch::{Address, Bytes, Metadata, Status};
use allcall_jq::Value;
use allcall_rows::{InputFormat, Job, ReadOptions};
use futures_util::future::join_all;
use std::time::Duration;

/// A server that has not given its schema by then is asked again when its step runs.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

/// Finds the methods and fields that do not exist. `inputs` has the JSON of those inputs that are known.
pub(super) async fn before_calls(context: &Context, graph: &Graph, inputs: &[Option<Bytes>]) -> Result<(), Status> {
    let definition = &context.definition;
    let end = Some(context.now() + context.time_left().map_or(LONGEST_WAIT, |left| left.min(LONGEST_WAIT)));
    let find = async |position: usize, servers: Vec<Address>| {
        let step = &definition.steps[position];
        // A server that is down now may be up when its step runs, so this reflection is not the step's own.
        let found = find_method(context, position, &context.schema_for(step)?, (servers, &Metadata::new()), end).await;
        found.map_err(|error| definition.located(step.method_line, error.within(step.label())))
    };
    let known_servers = |&position: &usize| (position, known_servers(context, &definition.steps[position], inputs));
    let searches = Vec::from_iter(graph.steps.iter().map(known_servers));
    let searches = Vec::from_iter(searches.into_iter().map(|(position, servers)| find(position, servers)));
    join_all(searches).await.into_iter().collect::<Result<(), _>>()?;
    // One server's files often hold the methods of the later steps too.
    for &position in &graph.steps {
        find(position, Vec::new()).await?;
    }

    for &position in &graph.steps {
        let step = &definition.steps[position];
        check_step(context, position, inputs)?;
        if context.steps[position].found.get().is_some() && (step.settings.paginate || step.stages.next.is_some()) {
            // The job knows which methods have pages.
            let options = job_options(context, position, unbound)?.addresses(["flow:1"]).exclude([""; 0]);
            let mut job = Job::new(&context.dispatcher, options.expand_addresses(std::future::ready)).await;
            let reader = job.reader(ReadOptions::new("", InputFormat::Json)).await;
            reader.map_err(|error| definition.located(step.line, error.within(step.label())))?;
        }
    }
    for (_, formula) in graph.outputs.iter().map(|&position| &definition.outputs[position]) {
        if reads_messages(context, formula) {
            try_out(context, formula, &Value::null(), inputs)
                .map_err(|error| definition.located(formula.line, error.within(&formula.label)))?;
        }
    }
    Ok(())
}

/// Finds the fields that do not exist, for a step whose method may have been found only since the first call.
pub(super) fn once_found(context: &Context, position: usize) -> Result<(), Status> {
    let state = &context.steps[position];
    if state.found.get().is_none() {
        return Ok(());
    }
    state.checked.get_or_init(|| check_step(context, position, &context.given_inputs()?)).clone()
}

/// Tries `formula` on examples alone, so that an error holds nothing of the inputs or the replies.
pub(super) fn on_examples(context: &Context, formula: &Formula) -> Result<(), Status> {
    try_out(context, formula, &Value::null(), &vec![None; context.definition.inputs.len()]).map(drop)
}

fn unbound(formula: &Formula) -> allcall_jq::Expression {
    let count = formula.bindings.len();
    formula.expression.bound(move || vec![Value::null(); count])
}

/// The servers that a step is sure to call, if that can be told now and they can be asked without its headers.
fn known_servers(context: &Context, step: &Step, inputs: &[Option<Bytes>]) -> Vec<Address> {
    let is_known = |source: &Source| matches!(source, Source::Input(input) if inputs[*input].is_some());
    let waits = step.settings.poll.is_some() || step.settings.wait_for_ready == Some(true);
    if waits || step.when.is_some() || step.headers.is_some() || !sources([&step.to]).iter().all(is_known) {
        return Vec::new();
    }
    let values = variables(&step.to.bindings, |source| example(context, source, inputs));
    let results = step.to.expression.run_with(&Value::null(), values);
    let addresses = results.and_then(|results| calls::addresses(&results, false)).unwrap_or_default();
    addresses.iter().filter_map(|address| address.parse().ok()).collect()
}

fn check_step(context: &Context, position: usize, inputs: &[Option<Bytes>]) -> Result<(), Status> {
    let (step, found) = (&context.definition.steps[position], context.steps[position].found.get());
    let blame = |formula: &Formula, error: Status| {
        context.definition.located(formula.line, error.within(format_args!("step `{}`, {}", step.name, formula.label)))
    };
    let try_on =
        |formula, input: &Value| try_out(context, formula, input, inputs).map_err(|error| blame(formula, error));
    for formula in step.when.iter().chain([&step.to]).chain(&step.headers).chain(&step.request) {
        if reads_messages(context, formula) {
            try_on(formula, &Value::null())?;
        }
    }
    let Some(found) = found else { return Ok(()) };
    if let Some(formula) = step.request.as_ref().filter(|_| !step.settings.lenient) {
        let values = variables(&formula.bindings, |source| example(context, source, inputs));
        let first = formula.expression.first_of_trial(values);
        first
            .map_or(Ok(()), |request| check_request(found, formula, &request))
            .map_err(|error| blame(formula, error))?;
    }
    let mut response = Some(Value::example(&found.reply));
    for formula in step.stages.expects.iter().chain(&step.stages.next) {
        try_on(formula, &Value::example(&found.reply))?;
    }
    for formula in step.stages.each.iter().chain(&step.stages.select) {
        let Some(input) = response else { break };
        response = try_on(formula, &input)?.into_iter().next();
    }
    Ok(())
}

/// Fails for a member that is written in the expression, and is no field of the request.
fn check_request(found: &Found, formula: &Formula, request: &Value) -> Result<(), Status> {
    let message = found.method.input();
    // The well-known types have JSON forms of their own, in which names are not fields.
    if message.package_name() == "google.protobuf" || request.message_type().is_some() {
        return Ok(());
    }
    let is_field =
        |name: &str| message.get_field_by_name(name).or_else(|| message.get_field_by_json_name(name)).is_some();
    let is_written = |name: &str| name.starts_with(char::is_alphabetic) && formula.expression.text().contains(name);
    match request.member_names().into_iter().flatten().find(|name| is_written(name) && !is_field(name)) {
        Some(name) => {
            let hint = suggestion(&name, &Vec::from_iter(message.fields().map(|field| field.name().to_owned())), "");
            Err(Status::invalid_argument(format!("`{}` has no field `{name}`{hint}", message.full_name())))
        }
        None => Ok(()),
    }
}

fn try_out(
    context: &Context,
    formula: &Formula,
    input: &Value,
    inputs: &[Option<Bytes>],
) -> Result<Vec<Value>, Status> {
    formula.expression.check_with(input, variables(&formula.bindings, |source| example(context, source, inputs)))
}

fn reads_messages(context: &Context, formula: &Formula) -> bool {
    sources([formula]).into_iter().any(|source| response_example(context, source).is_some())
}

fn response_example(context: &Context, source: Source) -> Option<Value> {
    context.steps[source.step()?].found.get()?.response.as_ref().map(Value::example)
}

/// A value that is like the real one. Where nothing is known, it is null or an empty list.
fn example(context: &Context, source: Source, inputs: &[Option<Bytes>]) -> Value {
    match (source, response_example(context, source)) {
        (Source::Input(input), _) => inputs[input].as_ref().map_or_else(Value::null, |json| json_value(json)),
        (Source::Responses(_), Some(response)) => Value::example_list(response),
        (Source::Outcomes(_), Some(response)) => {
            let row = Value::json(r#"{"index":0,"address":"1","code":0,"status":"OK","message":""}"#);
            Value::example_list(row.with_member("response", response))
        }
        _ => Value::list([]),
    }
}
