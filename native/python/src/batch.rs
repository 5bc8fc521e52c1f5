//! A batch under way. Its job runs on the connections' thread, and Python feeds it rows and takes its outcomes.

use crate::errors::{self, Result};
use crate::exit::{self, Inside};
use crate::job::Job;
use crate::outcomes::Outcomes;
use crate::per_process::PerProcess;
use crate::queues::Queues;
use crate::requests::Kind;
use crate::started::Started;
use allcall::rows::{self, JobOptions};
use allcall::{Client, Code, Status};
use futures_util::{StreamExt, stream};
use pyo3::prelude::*;
use pyo3::types::{PyIterator, PyList};
use std::future::poll_fn;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How long a wait lasts before Python gets to handle signals and to draw its bar.
pub(crate) const BETWEEN_SIGNAL_CHECKS: Duration = Duration::from_millis(50);
/// How long an iterator is read while outcomes wait to be taken.
const LONGEST_FEED: Duration = Duration::from_millis(1);

/// What the caller wants of a batch.
#[derive(Clone, Copy, FromPyObject)]
struct Plan {
    /// Outcomes are taken as their calls end, and put in order later.
    is_gathered: bool,
    /// Messages are taken as well as outcomes.
    takes_messages: bool,
    /// How many rows there are, unless they come from an iterator, which may be slow or endless.
    length: Option<u64>,
    /// The rows are the messages of one stream.
    is_one_stream: bool,
}

#[pyclass(frozen, module = "allcall._native")]
pub(crate) struct Batch {
    started: PerProcess<Started>,
    kind: Kind,
    outcomes: Outcomes,
}

#[pymethods]
impl Batch {
    /// Starts `job`. Its requests are of one `kind`, and `decode` makes a protobuf message of a method's response.
    #[new]
    fn new(py: Python<'_>, job: &Job, plan: Plan, kind: Kind, decode: Option<Py<PyAny>>) -> PyResult<Self> {
        let (parts, flags) = (job.parts.get()?, &job.settings.get().0);
        let response_kind = if flags.selects() { Kind::Dict } else { kind };
        let is_raw = kind == Kind::Bytes && !flags.reads_replies();
        let options = (parts.options.clone().live_input(plan.length.is_none()))
            .raw(is_raw)
            .raw_streams(plan.takes_messages)
            // A raw job with nothing to check gives bytes by itself, and at less cost.
            .select_bytes(response_kind != Kind::Dict && (!is_raw || flags.limits_messages()));
        let client = parts.client.with(|options| if plan.is_gathered { options.unordered(true) } else { options });
        let surveys = flags.surveys() && plan.length.is_some() && !plan.is_one_stream;

        let work = |queues| async move { run(&client, options, plan, surveys, &queues).await };
        let started = Started::new(&parts.running, work);
        let outcomes = Outcomes::new(py, response_kind, decode, parts.client.options().get_keep_metadata())?;
        Ok(Self { started: PerProcess::new(started), kind, outcomes })
    }

    /// Reads `rows` while there is room. Returns false, and ends the input, when they have ended.
    fn feed(&self, mut rows: Bound<'_, PyIterator>) -> PyResult<bool> {
        let _inside = Inside::enter()?;
        let (queues, began) = (&self.started.get()?.queues, Instant::now());
        let mut goes_on = queues.wants_rows();
        while goes_on {
            exit::check()?;
            let Some(row) = rows.next().transpose()? else {
                queues.end_input();
                return Ok(false);
            };
            // Each row is handed over at once, since the next may be long in coming.
            let added = queues.add_row(Ok(self.kind.row(&row)?));
            goes_on = added.has_room && !(added.has_results && began.elapsed() > LONGEST_FEED);
        }
        Ok(true)
    }

    /// Adds one row, and returns whether there is room for another.
    fn add(&self, row: &Bound<'_, PyAny>) -> PyResult<bool> {
        let _inside = Inside::enter()?;
        Ok(self.started.get()?.queues.add_row(Ok(self.kind.row(row)?)).has_room)
    }

    /// Ends the input. If it `is_broken`, no server is told that a stream of requests is whole.
    fn end_input(&self, is_broken: bool) -> PyResult<()> {
        let queues = &self.started.get()?.queues;
        if is_broken {
            queues.add_row(Err(Status::new(Code::Cancelled, "the iterable of requests raised an exception")));
        }
        queues.end_input();
        Ok(())
    }

    /// The outcomes and messages that are ready, which may be none. `None` once the batch has ended.
    fn take<'py>(&self, py: Python<'py>) -> Result<Option<Bound<'py, PyList>>> {
        let _inside = Inside::enter()?;
        let taken = self.started.get()?.queues.take_results();
        errors::warn(py, &taken.notes)?;
        match taken.end {
            Some(end) if taken.results.is_empty() => Ok(end.map(|_| None)?),
            _ => Ok(Some(self.outcomes.list(py, taken.results)?)),
        }
    }

    /// Once the batch has ended: whether every row was read, and so has its outcome.
    fn is_whole(&self) -> PyResult<bool> {
        Ok(matches!(self.started.get()?.queues.take_results().end, Some(Ok(true))))
    }

    /// How many calls it makes, if that is known by now.
    fn calls(&self) -> PyResult<Option<u64>> {
        Ok(self.started.get()?.queues.calls())
    }

    /// Waits a short while, without the GIL, for outcomes or for room for rows.
    fn wait(&self, py: Python<'_>) -> PyResult<()> {
        let queues = &self.started.get()?.queues;
        py.detach(|| queues.wait(BETWEEN_SIGNAL_CHECKS));
        Ok(())
    }

    /// Whether `take` has anything now. If not, `wake` is called on another thread once it has.
    fn has_results_or(&self, wake: Py<PyAny>) -> PyResult<bool> {
        let started = self.started.get()?;
        Ok(started.queues.has_results_or(started.callback(wake)))
    }

    /// As `has_results_or`, for room for rows.
    fn has_room_or(&self, wake: Py<PyAny>) -> PyResult<bool> {
        let started = self.started.get()?;
        Ok(started.queues.has_room_or(started.callback(wake)))
    }

    /// Aborts the calls that are running, and starts no other.
    fn abort(&self) {
        if let Ok(started) = self.started.get() {
            started.abort();
        }
    }
}

/// Runs the job, and returns whether it read all of its rows.
async fn run(
    client: &Client,
    options: JobOptions,
    plan: Plan,
    surveys: bool,
    queues: &Arc<Queues>,
) -> std::result::Result<bool, Status> {
    let mut job = rows::Job::new(client, options).await;
    let (notes, rows) = (job.notes().clone(), queues.clone().rows());
    let calls = if plan.is_one_stream { Some(1) } else { plan.length }.map(job.calls_of_rows());
    let mut run = if plan.is_one_stream {
        job.start_stream(rows).await?
    } else if surveys {
        let rows: Vec<_> = rows.collect().await;
        job.survey_rows(&rows).await;
        job.start(stream::iter(rows)).await?
    } else {
        job.start(rows).await?
    };
    if run.preview().has_streams() && !plan.takes_messages {
        return Err(Status::invalid_argument(
            "only `streams` can yield the replies of a server stream, its pages or the results of each=",
        ));
    }
    // In a program, an empty batch is nothing to remark on.
    if run.preview().calls() != Some(0) {
        queues.begin(&notes, run.preview().calls().or(calls));
    }
    poll_fn(|cx| queues.poll_results(&mut run, cx)).await;
    match run.report().error() {
        Some(error) => Err(error.clone()),
        None => Ok(run.report().first_unread().is_none()),
    }
}
