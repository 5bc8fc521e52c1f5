//! Runs one step: its calls are the rows of a job.

use super::calls::Calls;
use super::results::Results;
use super::shared_job::SharedJob;
use super::shared_limits::SharedLimits;
use super::timer::TimedStep;
use super::values::Values;
use super::{Context, check};
use crate::definition::{Formula, Settings, Source, Step, sources};
use allcall_batch::{Address, Code, Dispatcher, Metadata, Options, Status};
use allcall_jq::{Shape, Value};
use allcall_rows::{Expression, Job, JobOptions, Pairing, Report, not_excluded};
use allcall_schema::{MethodDescriptor, Schema};
use allcall_tensorflow::graph::Ending;
use allcall_tensorflow::tensor::Tensor;
use futures_util::future::{Either, select};
use futures_util::{StreamExt, stream};
use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// What a step keeps from one run to the next.
pub(super) struct StepState {
    /// With the step's policies, under the shared limits.
    dispatcher: Dispatcher,
    /// With the step's own reflection, which remembers the servers that have failed it.
    schema: Schema,
    pub(super) found: OnceLock<Found>,
    /// Whether its expressions fit the method that was found.
    pub(super) checked: OnceLock<Result<(), Status>>,
    keeps_outcomes: bool,
    /// Whether its calls can share a job with those of other runs, since no policy ties them together.
    can_share: bool,
    shared_job: OnceLock<Option<SharedJob>>,
}

/// What the schema says of a step.
pub(super) struct Found {
    pub(super) method: MethodDescriptor,
    pub(super) reply: Shape,
    /// The type of its responses, unless `each` or `select` make something that is no message.
    pub(super) response: Option<Shape>,
    /// Whether a failed call cancels the others. It fails the run in any case, and the other streams might never end.
    ends_at_failure: bool,
}

impl Found {
    pub(super) fn new(step: &Step, method: MethodDescriptor) -> Self {
        let shape = |message| Shape::new(message, step.settings.proto_names, step.settings.bytes);
        let reply = shape(method.output());
        let reshaped = || {
            let mut examples = vec![Value::example(&reply)];
            for Formula { expression, bindings, .. } in step.stages.each.iter().chain(&step.stages.select) {
                let results = |example| expression.check_with(example, bindings.iter().map(|_| Value::null())).ok();
                examples = examples.iter().take(16).map(results).collect::<Option<Vec<_>>>()?.concat();
            }
            let message = examples.first()?.message_type()?;
            examples.iter().all(|example| example.message_type().as_ref() == Some(&message)).then(|| shape(message))
        };
        let response = if step.stages.reshape() { reshaped() } else { Some(reply.clone()) };
        let ends_at_failure = method.is_server_streaming() && !step.skips_failures && step.settings.quorum.is_none();
        Self { method, reply, response, ends_at_failure }
    }
}

impl StepState {
    pub(super) fn new(context: &Context, step: &Step) -> Result<Self, Status> {
        let (definition, settings) = (&context.definition, &step.settings);
        if settings.each_ip && context.options.resolve.is_none() {
            return Err(Status::invalid_argument("`each_ip` needs a client that looks up names").within(step.label()));
        }
        let mut transport = context.limits.over(with_protocol(&context.dispatcher, step)?.transport().clone());
        let has_limits = settings.concurrency.or(settings.per_address).is_some() || settings.rate.is_some();
        let is_tied = settings.quorum.or(settings.max_failures).is_some()
            || settings.stop_on_error
            || settings.deadline.is_some()
            || !settings.waves.is_empty();
        let is_placed = settings.each_ip || !settings.exclude.is_empty();
        let can_share = !is_tied && !is_placed && sources(step.stages.all()).is_empty();
        if context.has_many_runs && has_limits {
            let clock = context.dispatcher.clock();
            let own = SharedLimits::new(clock, settings.concurrency, settings.per_address, settings.rate);
            transport = Arc::new(own).over(transport);
        }
        let outputs = definition.outputs.iter().map(|(_, formula)| formula);
        let read = sources(definition.steps.iter().flat_map(Step::formulas).chain(outputs));
        let is_own =
            |source: &Source| matches!(source, Source::Outcomes(at) if definition.steps[*at].name == step.name);
        Ok(Self {
            dispatcher: context.dispatcher.with(|options| with_settings(options, settings)).with_transport(transport),
            schema: context.schema_for(step)?,
            found: OnceLock::new(),
            checked: OnceLock::new(),
            keeps_outcomes: read.iter().any(is_own),
            can_share: can_share && context.has_many_runs,
            shared_job: OnceLock::new(),
        })
    }
}

impl Context {
    /// The schema, with a reflection that has not asked anyone yet.
    pub(super) fn schema_for(&self, step: &Step) -> Result<Schema, Status> {
        if !self.uses_reflection() {
            return Ok(self.schema.clone());
        }
        let client = self.options.reflection_client.as_ref().unwrap_or(&self.dispatcher);
        let cancel = self.dispatcher.options().get_cancel().cloned();
        let client =
            client.with(|options| cancel.into_iter().fold(with_settings(options, &step.settings), Options::cancel));
        Ok(self.schema.with_reflection(&with_protocol(&client, step)?, [""; 0]))
    }

    pub(super) fn uses_reflection(&self) -> bool {
        self.options.reflection.unwrap_or(self.options.schema.is_none())
    }

    /// The time for a step that starts now.
    fn time_for(&self, step: &Step) -> Option<Duration> {
        self.time_left().into_iter().chain(step.settings.deadline).min()
    }
}

/// `client`, with the step's protocol.
fn with_protocol(client: &Dispatcher, step: &Step) -> Result<Dispatcher, Status> {
    let Some(name) = &step.settings.protocol else { return Ok(client.clone()) };
    Ok(client.with_transport(client.registry().get(name).map_err(|error| error.within(step.label()))?))
}

pub(super) fn with_settings(options: Options, settings: &Settings) -> Options {
    fn set<T>(options: Options, value: Option<T>, change: impl FnOnce(Options, T) -> Options) -> Options {
        if let Some(value) = value { change(options, value) } else { options }
    }
    let mut options = (options.quorum(settings.quorum).stop_on_error(settings.stop_on_error))
        .max_failures(settings.max_failures)
        .waves(settings.waves.iter().copied())
        .pause(settings.pause.unwrap_or_default())
        .keep_metadata(settings.show_metadata);
    options = set(options, settings.poll, Options::poll);
    options = set(options, settings.auto_concurrency.then_some(true), Options::auto_concurrency);
    options = set(options, settings.concurrency, Options::concurrency);
    options = set(options, settings.per_address, Options::per_address);
    options = set(options, settings.rate, Options::rate);
    options = set(options, settings.timeout, Options::timeout);
    options = set(options, settings.hedge, Options::hedge);
    options = set(options, settings.max_reply_size, Options::max_reply_size);
    options = set(options, settings.buffer_size, Options::buffer_size);
    options = set(options, settings.gzip, Options::gzip);
    options = set(options, settings.wait_for_ready, Options::wait_for_ready);
    options = set(options, settings.retries, Options::retries);
    options = set(options, settings.retry_on.clone(), Options::retry_on);
    set(options, settings.no_retry_throttle.map(|is_off| !is_off), Options::retry_throttle)
}

/// The options of the step's job. `bind` gives each expression its variables.
pub(super) fn job_options(
    context: &Context,
    position: usize,
    bind: impl Fn(&Formula) -> allcall_jq::Expression,
) -> Result<JobOptions, Status> {
    let (Step { method, stages, settings, .. }, state) =
        (&context.definition.steps[position], &context.steps[position]);
    let compiled = |formula| Expression::compiled(bind(formula));
    let mut options = (JobOptions::new().method(method).schema(state.schema.clone()))
        .pairing(if settings.spread { Pairing::Spread } else { Pairing::InOrder })
        .exclude(&settings.exclude)
        .max_messages(settings.max_messages)
        .keep_open(settings.keep_open)
        .bytes(settings.bytes)
        .proto_names(settings.proto_names)
        .default_values(settings.default_values)
        .lenient(settings.lenient);
    options = stages.expects.iter().map(compiled).fold(options, JobOptions::expect);
    options = stages.next.iter().map(compiled).fold(options, JobOptions::next);
    options = stages.each.iter().map(compiled).fold(options, JobOptions::each);
    options = stages.select.iter().map(compiled).fold(options, JobOptions::select);
    if settings.paginate {
        options = options.paginate();
    }
    if let Some(resolve) = context.options.resolve.clone().filter(|_| settings.each_ip) {
        options = options.expand_addresses(move |names| resolve(names));
    }
    if state.found.get().is_some_and(|found| found.method.is_client_streaming()) {
        options = options.map(Expression::jq("if type == \"array\" then .[] else . end")?);
    }
    Ok(options)
}

/// The node of the step at `position`. It gives the responses and the outcomes.
pub(super) async fn run(context: Arc<Context>, position: usize, values: Values) -> Result<Vec<Tensor>, Status> {
    let step = &context.definition.steps[position];
    let results = Results::new(step, context.steps[position].keeps_outcomes, context.max_bytes());
    let mut timed = TimedStep::start(&context, step, results);
    let ran = make_calls(&context, position, &values, &mut timed.results).await;
    timed.ending = if ran.is_ok() { Ending::Done } else { Ending::Failed };
    ran.map(|()| timed.results.take_tensors())
}

/// Adds the step's rows to `results`, and fails if the step does.
async fn make_calls(context: &Context, position: usize, values: &Values, results: &mut Results) -> Result<(), Status> {
    let (step, state) = (&context.definition.steps[position], &context.steps[position]);
    let named = |error: Status| error.within(step.label());
    let calls = Calls::of(step, &values.scope(context), context.max_bytes()).map_err(named)?;
    let Some(calls) = calls else { return Ok(()) };
    let mut report = None;
    if calls.count > 0 {
        let end = context.time_for(step).and_then(|limit| context.now().checked_add(limit));
        if state.found.get().is_none() {
            Box::pin(find_method(context, position, &state.schema, calls.for_reflection(), end))
                .await
                .map_err(named)?;
        }
        check::once_found(context, position)?;
        let shared_job = state.found.get().filter(|found| state.can_share && !found.ends_at_failure).and_then(|_| {
            let options = || job_options(context, position, |formula| formula.expression.clone()).ok();
            state.shared_job.get_or_init(|| SharedJob::start(&state.dispatcher, options()?)).as_ref()
        });
        match shared_job {
            Some(job) => {
                *results = job.call(calls, context.cells(), std::mem::take(results)).await.map_err(named)?;
                job.notes().into_iter().for_each(|notes| context.take_notes(position, notes));
            }
            None => {
                let own = Box::pin(own_job(context, position, values, calls, end, results));
                report = Some(own.await.map_err(named)?);
            }
        }
    }
    let is_whole = results.failed() == 0 && report.as_ref().is_none_or(Report::is_success);
    results.judge(step, report.as_ref(), if is_whole { None } else { context.interruption() })?;
    if let Some(code) = results.code_if_all_failed() {
        check::once_found(context, position)?;
        context.warn(format!("step `{}`: every call failed, the first as {code}, so it has no responses", step.name));
    }
    Ok(())
}

/// Makes the calls of one run as a job of their own, until `end` at the latest.
async fn own_job(
    context: &Context,
    position: usize,
    values: &Values,
    calls: Calls,
    end: Option<Duration>,
    results: &mut Results,
) -> Result<Report, Status> {
    let state = &context.steps[position];
    let options = job_options(context, position, |formula| values.bind(context, formula))?;
    let time_left = end.map(|end| end.saturating_sub(context.now()));
    let stops =
        state.dispatcher.options().get_stop_on_error() || state.found.get().is_some_and(|found| found.ends_at_failure);
    let dispatcher = state.dispatcher.with(|options| options.deadline(time_left).stop_on_error(stops));
    let mut job = Job::new(&dispatcher, options).await;
    let rows = Vec::from_iter(calls.into_rows(context.cells(), None).map(Ok));
    job.survey_rows(&rows).await;
    let mut run = job.start(stream::iter(rows)).await?;
    while let Some(row) = run.next().await {
        results.add(row.index(), &row)?;
    }
    context.take_notes(position, run.notes());
    // The job may have reached a server that the step's own search did not.
    find_method(context, position, &context.schema, (Vec::new(), &Metadata::new()), None).await.ok();
    run.report().error().map_or_else(|| Ok(run.report().clone()), |error| Err(error.clone()))
}

/// Looks the step's method up, until `end` at the latest. It fails only if no server would do better: a server that
/// cannot be asked is left to the job, where it fails its own calls.
pub(super) async fn find_method(
    context: &Context,
    position: usize,
    schema: &Schema,
    (servers, headers): (Vec<Address>, &Metadata),
    end: Option<Duration>,
) -> Result<(), Status> {
    let (step, state) = (&context.definition.steps[position], &context.steps[position]);
    if state.found.get().is_some() {
        return Ok(());
    }
    let servers = not_excluded(servers, &step.settings.exclude);
    let schema = match servers.first() {
        Some(first) if !headers.is_empty() => schema.for_call(first, headers.clone(), None),
        Some(_) => schema.clone(),
        None => context.schema.clone(),
    };
    let time_is_up = async {
        match end {
            Some(end) => context.dispatcher.clock().sleep_until(end).await,
            None => std::future::pending().await,
        }
    };
    match select(pin!(schema.method_at(&step.method, &servers)), pin!(time_is_up)).await {
        Either::Left((Ok(method), _)) => drop(state.found.get_or_init(|| Found::new(step, method))),
        Either::Left((Err(_), _)) if servers.is_empty() && context.uses_reflection() => {}
        Either::Left((Err(error), _)) if matches!(error.code(), Code::InvalidArgument | Code::Unimplemented) => {
            return Err(error);
        }
        _ => {}
    }
    Ok(())
}
