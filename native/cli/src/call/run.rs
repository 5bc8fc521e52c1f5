//! One run of `call`, from its arguments to its exit status.

use super::args::CallArgs;
use super::destination::Destination;
use super::dry_run::dry_run;
use super::failed_file::FailedFile;
use super::requests::{Requests, data_rows};
use super::resume;
use crate::args::with_headers;
use crate::exit::{Exit, cannot};
use crate::input::{Source, read_on_thread};
use crate::output::{Ending, Format, Printer, Progress, Summary};
use crate::{interrupt, terminal};
use allcall::rows::{Job, ReadOptions, Reader, Run};
use allcall::{Cancel, Code, Status};
use std::io::{self, IsTerminal};
use std::path::Path;

pub(super) async fn run(args: &CallArgs, interrupt: &Cancel) -> Result<Exit, Status> {
    let noun = if args.table.has_batches() || args.flow.is_some() { "row" } else { "call" };
    let summary = Summary::new(args.quorum()).counting(noun);
    // Everything that can be refused without a server is refused first.
    let addresses = args.given_addresses()?;
    let client = args.flow.as_ref().map_or_else(|| args.connection.client(), |flow| Ok(flow.client.clone()))?;
    let requests = Requests::open(args)?;
    let is_input = |path: &Path| requests.source().is_some_and(|source| source.is_at(path));
    args.schema.check_saves_elsewhere(|path| is_input(path) || args.output.writes_to(path))?;
    let mut failed = FailedFile::open(args, requests.source())?;
    let mut destination = Destination::open(args, requests.source())?;
    let schema = if args.messages.raw || args.flow.is_some() { None } else { Some(args.schema.read_files()?) };
    // Where the first interrupt lets the running calls finish, the second cancels them.
    let mut signals = vec![interrupt.clone()];
    if args.rollout.finishes_calls() {
        signals.push(Cancel::new());
    }
    let client = client.with(|options| match signals.as_slice() {
        [drain, cancel] => args.batch_options(options, &destination).drain(drain.clone()).cancel(cancel.clone()),
        _ => args.batch_options(options, &destination).cancel(interrupt.clone()),
    });
    let options = args.job_options(addresses.clone(), schema.clone(), &client, &requests, &destination)?;
    let mut job = match &args.flow {
        Some(flow) => flow.job(&client, options).await?,
        None => Job::new(&with_headers(&client, &args.input.rpc_header)?, options).await,
    };
    let notes = job.notes().clone();

    let settled = async {
        let mut requests = requests.settled(&mut job, args.request_format()).await?;
        if args.spools() {
            requests.spool()?;
        }
        // What a name resolves to decides which call has which index, unless the addresses are replicas.
        let identity = if args.batch.spread { addresses.unwrap_or_default() } else { job.servers().to_vec() };
        destination.stamp = resume::prepare(args, &mut job, &identity, &requests, destination.result_file()).await?;
        Ok::<_, Status>(requests)
    };
    let requests = settled.await.inspect_err(|_| terminal::show_notes(&notes));
    if args.rollout.dry_run {
        return dry_run(args, job, requests?).await;
    }

    let progress = Progress::new(requests.as_ref().is_ok_and(|requests| shows_progress(args, requests, &destination)));
    let servers = job.called_servers().to_vec();
    let started = async {
        let requests = requests?;
        // Until here a signal has its usual effect, since nothing could be lost and a pipe may be read to its end.
        interrupt::give_on_signals(signals);
        progress.start();
        start(args, job, requests, &destination, &mut failed, &progress).await
    };
    let started = started.await;
    terminal::show_notes(&notes);
    let begun = started.and_then(|run| Ok((destination.begin(args, &run, &servers, client.clock().now())?, run)));
    let ((formatter, sink), mut run) = match begun.inspect_err(|_| progress.clear()) {
        Ok(begun) => begun,
        Err(error) if error.code() == Code::Cancelled => return Ok(Exit::Interrupted),
        Err(error) if error.code() == Code::DeadlineExceeded => {
            terminal::warn(error.message());
            return Ok(Exit::Failed);
        }
        Err(error) => return Err(error),
    };

    failed.begin()?;
    let printer = Printer::new(formatter, sink, progress, notes, summary).only(args.output.only);
    let printed = printer.print_noting(&mut run, |row| failed.note(row)).await;
    let kept_failed = failed.finish(&run, matches!(printed.is_whole, Ok(true)));
    let finished = printed.is_whole.and_then(|is_whole| Ok(is_whole && destination.finish(args, run.preview())?));
    // By now the schema also has the types that were inside the replies.
    if let Some(schema) = &schema
        && run.preview().has_schema()
    {
        args.schema.save(schema)?;
    }
    match finished {
        Ok(true) => {}
        Ok(false) => return Ok(Ending::cut_off(&printed.summary)),
        Err(error) => {
            let advice =
                if destination.is_result_file() { "; the same command with --resume goes on from here" } else { "" };
            return Err(cannot(format_args!("write {}", destination.name), format_args!("{error}{advice}")));
        }
    }
    let (wants_summary, is_quiet) = (args.output.summary, args.output.quiet);
    let unseen_failures = destination.unseen_failures(args);
    Ending { wants_summary, is_quiet, unseen_failures: unseen_failures.as_deref(), noun }
        .conclude(&printed.summary, run.report())
        .and_then(|exit| kept_failed.map(|()| exit))
}

/// The bar would draw over rows that are being typed, and over bytes that do not end their line.
fn shows_progress(args: &CallArgs, requests: &Requests, destination: &Destination) -> bool {
    let shows_bytes = destination.format == Format::Bytes && args.output.output.is_none() && io::stdout().is_terminal();
    let is_typed = requests.source().is_some_and(Source::is_stdin) && io::stdin().is_terminal();
    io::stderr().is_terminal() && !args.output.quiet && !is_typed && !shows_bytes
}

/// Hands the job its rows.
async fn start(
    args: &CallArgs,
    mut job: Job,
    requests: Requests,
    destination: &Destination,
    failed: &mut FailedFile,
    progress: &Progress,
) -> Result<Run, Status> {
    match requests {
        Requests::Data(data) => {
            progress.set_total(job.calls_of_rows()(data.len().max(1) as u64));
            if args.surveys() {
                job.survey(data_rows(data.clone(), args.messages.raw), |_| {}).await;
            }
            job.start(data_rows(data, args.messages.raw)).await
        }
        Requests::Messages(source) => {
            progress.set_total(job.calls_of_rows()(1));
            let reader = job.reader(ReadOptions::new(&source.name, args.request_format())).await?;
            job.start_stream(read_on_thread(reader.rows(destination.watch(source.into_reader()?)))).await
        }
        Requests::Rows { source, options, .. } => {
            // A wrong method is told here, and not only when a pipe gives its first row.
            let reader = job.reader(options).await?;
            let mut placement = destination.placement_check();
            if let Some(rows) = source.rows_again(&reader).filter(|_| args.surveys() || placement.is_some()) {
                job.survey(read_on_thread(rows), |calls| placement.iter_mut().for_each(|check| check.add(calls))).await;
            }
            if let Some(placement) = placement {
                placement.finish().map_err(|cause| cannot(format_args!("resume {}", destination.name), cause))?;
            }
            count_in_background(&source, &reader, &job, progress);
            failed.follow(&source, &reader, &job)?;
            job.start(read_on_thread(source.rows(&reader, |pipe| failed.watch(destination.watch(pipe))))).await
        }
    }
}

/// Gives the progress bar its length, without holding up the first calls.
fn count_in_background(source: &Source, reader: &Reader, job: &Job, progress: &Progress) {
    if progress.is_shown()
        && let Some(rows) = source.rows_again(reader)
    {
        let (progress, calls_of_rows) = (progress.clone(), job.calls_of_rows());
        std::thread::spawn(move || progress.set_total(calls_of_rows(rows.flatten().count() as u64)));
    }
}
