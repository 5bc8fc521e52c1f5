//! `allcall graph run` for a flow.

use super::feeds::Feed;
use super::result_line::print_flow;
use super::run::RunArgs;
use super::trace;
use crate::call::FlowJob;
use crate::exit::{Exit, cannot};
use crate::{interrupt, terminal};
use allcall::flow::{Flow, FlowOptions, FlowRun};
use allcall::schema::Schema;
use allcall::{Cancel, Client, Status};
use std::path::Path;

pub(super) async fn run(args: RunArgs, flow: Flow) -> Result<Exit, Status> {
    if !args.rows.requests.is_empty() {
        return for_rows(args, flow).await;
    }
    let cancel = interrupt::on_signal();
    let ran = match once(&args, flow, &cancel).await {
        Ok(ran) => ran,
        Err(refusal) => return print_flow(Err(&refusal)).and(Err(refusal)),
    };
    ran.notes.iter().for_each(terminal::show_note);
    print_flow(ran.outputs.as_deref())?;
    Ok(match ran.outputs {
        Ok(_) => Exit::Ok,
        Err(_) if cancel.is_cancelled() => Exit::Interrupted,
        Err(_) => Exit::Failed,
    })
}

async fn once(args: &RunArgs, flow: Flow, cancel: &Cancel) -> Result<FlowRun, Status> {
    args.rows.check_unused()?;
    let client = args.connection.client()?.with(|options| args.limits.apply(options).cancel(cancel.clone()));
    let (FlowJob { flow, options, .. }, schema) = with_flags(args, flow, &client)?;
    // The file comes first, so that a bad path fails before any call is made.
    let trace_file = args.trace.as_ref().map(|path| args.create_trace(path)).transpose()?;
    let ran = flow.run(&client, options).await?;
    let traced = trace_file.map_or(Ok(()), |file| trace::write_flow(file, &ran.steps));
    // The calls have been made, so their outputs are printed whatever becomes of these files.
    let written = traced.map_err(|error| cannot("write the trace", error)).and_then(|()| args.schema.save(&schema));
    if let Err(error) = written {
        terminal::warn(error.message());
    }
    Ok(ran)
}

async fn for_rows(args: RunArgs, flow: Flow) -> Result<Exit, Status> {
    let stdin = Path::new("-");
    let readers = args.rows.requests.iter().chain(&args.inputs.feeds).chain([&args.file]).filter(|path| *path == stdin);
    if readers.count() > 1 {
        return Err(Status::invalid_argument("stdin can hold only one of the flow, the feeds and the rows"));
    }
    if args.trace.is_some() {
        return Err(Status::invalid_argument("--trace shows one run, so it does not go with --requests"));
    }
    args.rows.written_files().try_for_each(|path| args.check_is_no_input(path))?;
    let client = args.connection.client()?;
    let (job, schema) = with_flags(&args, flow, &client)?;
    let exit = args.rows.run(job, args.limits).await?;
    args.schema.save(&schema).map(|()| exit)
}

fn with_flags(args: &RunArgs, flow: Flow, client: &Client) -> Result<(FlowJob, Schema), Status> {
    if args.master.is_some() {
        return Err(Status::invalid_argument("a flow cannot run on a cluster, since workers refuse expressions"));
    }
    args.schema.check_saves_elsewhere(|path| args.is_input(path) || args.rows.uses(path))?;
    let schema = args.schema.read_files()?;
    let mut options = args.schema.flow_options(schema.clone(), client)?.max_step_bytes(args.step_limits.max_step_size);
    options = args.fetch.iter().fold(options, FlowOptions::fetch);
    options = args.target.iter().fold(options, FlowOptions::target);
    let chosen = args.fetch.iter().chain(&args.target).cloned();
    let mut settings = Vec::from_iter(flow.identity().into_iter().chain(chosen).map(|part| ("the flow", part)));
    for (name, feed) in args.inputs.read_for_flow()? {
        let (Feed::Json(value) | Feed::Typed(value)) = &feed;
        // A token may be renewed between two runs of a job.
        settings.extend(flow.is_part_of_identity(&name).then(|| ("--feed", format!("{name}={value}"))));
        options = match feed {
            Feed::Json(json) => options.feed(name, json),
            Feed::Typed(text) => options.feed_text(name, text),
        };
    }
    Ok((FlowJob { flow, options, client: client.clone(), settings }, schema))
}
