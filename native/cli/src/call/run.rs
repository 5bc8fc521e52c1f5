//! One run, from the schema to the exit status.

use super::args::{CallArgs, Shard};
use super::codec::Codec;
use super::length;
use super::outlet::Outlet;
use super::plan::{Ledger, Plan, Rules};
use super::preview::Preview;
use super::printer::Printer;
use super::requests::Requests;
use super::targets::Targets;
use crate::exit::{Exit, cannot};
use crate::input::{Reader, Row, Rows, Source};
use crate::output::{Progress, Summary};
use crate::results::IndexSet;
use crate::terminal::{self, counted};
use allcall::{Cancel, Client, Event, Options, Status};
use futures_util::{Stream, StreamExt};
use std::cell::RefCell;
use std::io::{self, IsTerminal};
use std::rc::Rc;
use std::time::{Duration, Instant};

/// An open stream keeps its place, so the usual limit would leave some never opened.
const STREAM_CONCURRENCY: usize = 1 << 14;
/// How long a pipe's first row waits for others, so that the preview sees more than one.
const PIPE_PATIENCE: Duration = Duration::from_millis(20);

pub(super) struct Run<'a> {
    args: &'a CallArgs,
    client: Client,
    outlet: Outlet,
    interrupt: Cancel,
    started: Instant,
    progress: Progress,
    shard: Shard,
    /// The calls that an earlier run finished.
    skipped: u64,
    /// Whether the input surely ends, so that calls which a stop cuts off can all get their rows.
    is_finite: bool,
    ledger: Rc<RefCell<Ledger>>,
}

impl<'a> Run<'a> {
    pub(super) fn new(args: &'a CallArgs, client: Client, outlet: Outlet) -> Self {
        let interrupt = crate::interrupt::on_signal();
        // The bar would draw over rows that are being typed.
        let is_typed = args.input.requests.iter().chain(&args.input.calls).any(|path| path.as_os_str() == "-")
            && io::stdin().is_terminal();
        Self {
            args,
            client: client.with(|options| options.cancel(interrupt.clone())),
            outlet,
            interrupt,
            started: Instant::now(),
            progress: Progress::new(io::stderr().is_terminal() && !args.output.quiet && !is_typed),
            shard: args.batch.shard.unwrap_or(Shard::WHOLE),
            skipped: 0,
            is_finite: true,
            ledger: Rc::default(),
        }
    }

    pub(super) async fn execute(
        mut self,
        targets: Targets,
        requests: Requests,
        done: IndexSet,
    ) -> Result<Exit, Status> {
        self.skipped = done.len();
        self.is_finite = requests.source().is_none_or(Source::is_file);
        let exit = self.make_calls(targets, requests, done).await;
        self.progress.clear();
        if self.interrupt.is_cancelled() {
            exit.err().inspect(|error| terminal::error(error.message()));
            return Ok(Exit::Interrupted);
        }
        exit
    }

    async fn make_calls(&mut self, targets: Targets, requests: Requests, done: IndexSet) -> Result<Exit, Status> {
        let args = self.args;
        let codec = Rc::new(Codec::new(args, self.outlet.format, &self.client, &targets.servers(), self.time_left())?);
        let rules = Rules {
            name: requests.source().map_or_else(String::new, |source| source.name.clone()),
            method: args.method().cloned(),
            request: requests.data.first().cloned(),
            rows_are_calls: args.input.calls.is_some(),
            lenient: args.messages.lenient,
            copies_input: args.output.copy_input,
            shard: self.shard,
            done,
        };
        let mut plan = Plan::new(rules, targets, codec.clone(), self.ledger.clone());
        if let Some(cut_short) = self.read_first_rows(&mut plan, requests).await? {
            return Ok(cut_short);
        }
        // A pipe whose rows are paired with addresses has been read to its end.
        self.is_finite |= plan.targets.paired_length().is_some();
        let preview = Preview::of(&mut plan).await?;
        let (formatter, sink) = self.outlet.begin(args, &preview, &plan.rules.done)?;
        let mut printer = Printer {
            codec,
            ledger: self.ledger.clone(),
            formatter,
            sink,
            job: self.outlet.job.take(),
            progress: self.progress.clone(),
            summary: Summary::new(self.started),
            shows_metadata: args.output.show_metadata,
            garbled: Default::default(),
        };
        // A result file takes each row as it comes, so that a crash loses none, and is sorted at the end.
        let is_journal = printer.job.is_some();
        let client =
            self.client.with(|options| self.options(options, &preview).unordered(args.output.unordered || is_journal));
        let is_whole = printer.print(&mut events(&client, plan, &preview, self.interrupt.clone())).await;

        let Printer { sink, summary, .. } = printer;
        let written = sink.finish().await;
        self.progress.clear();
        match written {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                let advice = if is_journal { "; the same command with --resume goes on from here" } else { "" };
                Err(cannot(format_args!("write {}", self.outlet.name), format_args!("{error}{advice}")))
            }
            Ok(()) if is_whole => {
                if is_journal && !args.output.unordered && !preview.has_streams() {
                    self.sort_results();
                }
                self.conclude(&summary)
            }
            _ => Ok(if summary.failed() > 0 { Exit::Failed } else { Exit::Ok }),
        }
    }

    /// Starts reading, and waits for the rows that must be seen before any call. Returns an exit
    /// status if the run is stopped first.
    async fn read_first_rows(&self, plan: &mut Plan, requests: Requests) -> Result<Option<Exit>, Status> {
        let Some((source, mut reader)) = requests.file else {
            let mut data = requests.data;
            if data.is_empty() {
                data.push(if self.args.messages.raw { "\"\"" } else { "{}" }.into());
            }
            self.total_setter(plan)(data.len());
            plan.length = Some(self.share(plan.targets.calls_per_row().saturating_mul(data.len() as u64)));
            plan.rows = Rows::of(data.into_iter().map(Row::Data));
            return plan.targets.check_length(&mut plan.rows).await.map(|()| None);
        };
        // A wrong method is told at once, not when a pipe gives its first row.
        if let Some(method) = self.args.method() {
            reader.setup.request = plan.request_type(method).await?;
        }
        // A resumed run has copied its pipe to a file.
        reader.setup.is_pipe = !source.is_file();
        if self.args.batch.quorum.is_some() {
            let calls = match plan.targets.paired_length() {
                None => length::count(self.args, &source, reader.clone(), plan.targets.calls_per_row()).await?,
                paired => paired,
            };
            plan.length = calls.map(|calls| self.share(calls));
        }
        self.count_in_background(&source, reader.clone(), plan);
        let bytes = source.into_reader();
        let bytes = if let Some(job) = &self.outlet.job { job.watch(bytes) } else { bytes };
        plan.rows = Rows::read(move || reader.rows(bytes));

        let first_rows = async {
            plan.rows.read_more().await;
            plan.rows.check_start()?;
            let patience = if self.is_finite { Duration::MAX } else { PIPE_PATIENCE };
            let _ = tokio::time::timeout(patience, plan.rows.read_start()).await;
            plan.targets.check_length(&mut plan.rows).await
        };
        tokio::select! {
            checked = first_rows => checked.map(|()| None),
            () = self.interrupt.cancelled(), if !self.is_finite => Ok(Some(Exit::Interrupted)),
            () = tokio::time::sleep(self.time_left().unwrap_or_default()), if !self.is_finite && self.time_left().is_some() => {
                terminal::warn("the deadline passed while waiting for input; nothing was sent");
                Ok(Some(Exit::Failed))
            }
        }
    }

    /// How many of the input's `calls` this run makes.
    fn share(&self, calls: u64) -> u64 {
        self.shard.share(calls).saturating_sub(self.skipped)
    }

    /// Tells the progress bar of so many rows.
    fn total_setter(&self, plan: &Plan) -> impl FnOnce(usize) + Send + use<> {
        let (progress, shard, skipped) = (self.progress.clone(), self.shard, self.skipped);
        let width = plan.targets.calls_per_row();
        move |rows| progress.set_total(shard.share(width.saturating_mul(rows as u64)).saturating_sub(skipped))
    }

    /// Gives the progress bar its length, without holding up the first calls.
    fn count_in_background(&self, source: &Source, reader: Reader, plan: &Plan) {
        let Some(file) = self.progress.is_shown().then(|| source.reopen()).flatten() else { return };
        let set_total = self.total_setter(plan);
        std::thread::spawn(move || set_total(reader.rows(Box::new(file)).map_while(Result::ok).count()));
    }

    fn time_left(&self) -> Option<Duration> {
        self.args.limits.deadline().map(|deadline| deadline.saturating_sub(self.started.elapsed()))
    }

    /// The successes that this run still needs.
    fn quorum(&self) -> Option<u64> {
        self.args.batch.quorum.map(|quorum| (quorum as u64).saturating_sub(self.skipped))
    }

    fn options(&self, options: Options, preview: &Preview) -> Options {
        // The window also bounds the messages that wait for a slow reader, so it stays small.
        let limit = self.args.limits.concurrency.unwrap_or(STREAM_CONCURRENCY);
        let options = if preview.has_streams() {
            options.concurrency(limit).window(limit.max(STREAM_CONCURRENCY))
        } else {
            options
        };
        (self.args.limits.apply(options))
            .deadline(self.time_left())
            .quorum(self.quorum())
            .stop_on_error(self.args.batch.stop_on_error)
            .keep_metadata(self.args.output.show_metadata)
            .finish_input(self.is_finite)
    }

    fn sort_results(&mut self) {
        if let Some(Err(error)) = self.outlet.results.as_mut().map(|results| results.sort(self.shard.count)) {
            terminal::warn(format_args!("{} has every row, but not in input order: {error}", self.outlet.name));
        }
    }

    fn conclude(&self, summary: &Summary) -> Result<Exit, Status> {
        let flags = &self.args.output;
        let Ledger { unread, error, .. } = self.ledger.take();
        if flags.summary || (io::stderr().is_terminal() && !flags.quiet) {
            if self.skipped > 0 {
                terminal::note(format_args!("skipped {} that an earlier run finished", counted(self.skipped, "call")));
            }
            terminal::note(summary);
        }
        if let Some(error) = error {
            return Err(error);
        }
        let is_ok = match self.quorum() {
            Some(quorum) => summary.succeeded() >= quorum,
            None => summary.failed() == 0 && unread.is_none(),
        };
        if let Some(index) = unread {
            terminal::warn(format_args!(
                "the run stopped early: any calls from index {index} on were not sent and have no rows"
            ));
        }
        if let (Some(quorum), false) = (self.args.batch.quorum, is_ok) {
            let succeeded = counted(summary.succeeded() + self.skipped, "call");
            terminal::warn(format_args!("the quorum of {quorum} was not reached: {succeeded} succeeded"));
        }
        Ok(if is_ok { Exit::Ok } else { Exit::Failed })
    }
}

/// Starts the batch. One that is surely unary is spared the marking of each call.
fn events(client: &Client, mut plan: Plan, preview: &Preview, interrupt: Cancel) -> impl Stream<Item = Event> + Unpin {
    plan.may_stream = plan.rules.rows_are_calls || preview.signatures.is_empty() || preview.has_streams();
    if plan.may_stream {
        client.streams_from(plan.calls(interrupt)).left_stream()
    } else {
        client.scatter_from(plan.calls(interrupt)).map(Event::Outcome).right_stream()
    }
}
