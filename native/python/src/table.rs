//! A table through a job: Arrow comes in and goes out by the C stream interface.
//!
//! The caller's thread reads and encodes the rows, without the GIL. So a slow Python function as the map holds up no
//! connection.

use crate::batch::BETWEEN_SIGNAL_CHECKS;
use crate::errors::{self, Result, explained};
use crate::exit::{self, Inside};
use crate::function::Function;
use crate::job::Job;
use allcall::Status;
use allcall::rows::{self, Notes, ReadOptions, ResultRow, Row};
use allcall_core::support::lock;
use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use arrow_array::{RecordBatch, RecordBatchIterator};
use arrow_pyarrow::FromPyArrow;
use arrow_schema::{ArrowError, Schema, SchemaRef};
use futures_util::{Stream, StreamExt, stream};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use std::pin::{Pin, pin};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

/// How long rows are read before the calls that they have made are handed to the connections.
const LONGEST_READING: Duration = Duration::from_millis(5);

/// The columns `status`, `message` and `response` for a table.
#[pyclass(frozen, module = "allcall._native")]
pub(crate) struct Columns {
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
    /// The position, code, status and message of the row that failed first in time.
    #[pyo3(get)]
    first_failure: Option<(u64, i32, &'static str, String)>,
}

/// What the job has done so far.
#[derive(Default)]
struct Progress {
    done: u64,
    failed: u64,
    notes: Notes,
}

#[pymethods]
impl Columns {
    /// Makes the calls for `table`. Without one it makes none, and has no rows. `response_type` is a schema of one
    /// field, `function` is the map, and `show` is told now and then how many rows are done and how many have failed.
    #[new]
    fn new(
        py: Python<'_>,
        job: &Job,
        table: Option<&Bound<'_, PyAny>>,
        response_type: Option<&Bound<'_, PyAny>>,
        function: Option<Py<PyAny>>,
        show: Option<&Bound<'_, PyAny>>,
    ) -> Result<Self> {
        let _inside = Inside::enter()?;
        let (parts, flags) = (job.parts.get()?, &job.settings.get().0);
        // The batches share their memory with the table.
        let table = table.map(RecordBatchStreamReader::from_pyarrow_bound).transpose()?;
        let batches = py.detach(|| table.into_iter().flatten().collect::<std::result::Result<Vec<_>, _>>());
        let batches = batches.map_err(|error| Status::invalid_argument(format!("cannot read the table: {error}")))?;
        let response_type = response_type.map(Schema::from_pyarrow_bound).transpose()?;
        let response_type = response_type.and_then(|schema| Some(schema.fields().first()?.data_type().clone()));

        let function = function.map(Function::new);
        let mut options = parts.options.clone().arrow_responses(response_type);
        if let Some(function) = &function {
            options = options.map(function.expression());
        }
        // The columns put the rows in order, so a slow call need not hold up the window.
        let client = parts.client.with(|options| options.unordered(true));
        let progress = Mutex::default();
        let mut work = pin!(async {
            let job = rows::Job::new(&client, options).await;
            run(job, flags.read_options("the table"), flags.has_key(), batches, &progress).await
        });
        loop {
            let ended = py.detach(|| {
                let _runtime = parts.running.runtime.enter();
                poll_for(work.as_mut(), BETWEEN_SIGNAL_CHECKS)
            });
            if let Some(function) = &function {
                function.check_interrupt()?;
            }
            py.check_signals()?;
            exit::check()?;
            let (counts, notes) = {
                let Progress { done, failed, notes } = &*lock(&progress);
                ((*done, *failed), notes.clone())
            };
            errors::warn(py, &notes)?;
            if let Some(show) = show {
                show.call1(counts)?;
            }
            if let Some(ended) = ended {
                return Ok(ended?);
            }
        }
    }

    /// Arrow's PyCapsule interface, by which a producer may pass over the schema that is asked for.
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        let _ = requested_schema;
        let batches = RecordBatchIterator::new(self.batches.clone().into_iter().map(Ok), self.schema.clone());
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(batches)), c"arrow_array_stream")
    }
}

async fn run(
    mut job: rows::Job,
    options: ReadOptions,
    has_key: bool,
    batches: Vec<RecordBatch>,
    progress: &Mutex<Progress>,
) -> std::result::Result<Columns, Status> {
    let mut columns = job.result_columns().await?.wording(explained);
    let (length, mut first_failure) = (batches.iter().map(|batch| batch.num_rows() as u64).sum::<u64>(), None);
    if length > 0 {
        lock(progress).notes = job.notes().clone();
        let reader = job.reader(options).await?;
        let rows =
            |reader: &rows::Reader| in_turns(reader.batch_rows(batches.clone().into_iter().map(Ok::<_, ArrowError>)));
        if has_key {
            job.read_keys(rows(&reader.with_own_notes())).await?;
        }
        let mut run = job.start(rows(&reader)).await?;
        while let Some(row) = run.next().await {
            columns.push(&row);
            first_failure = first_failure.or_else(|| failure(&row));
            if let Some(outcome) = row.outcome() {
                let mut progress = lock(progress);
                progress.done += 1;
                progress.failed += u64::from(!outcome.is_ok());
            }
        }
        if let Some(error) = run.report().error() {
            return Err(error.clone());
        }
        if lock(progress).done != length {
            return Err(Status::invalid_argument("every address is excluded, so the rows have no results"));
        }
    }
    Ok(Columns { schema: columns.schema(), batches: columns.finish(), first_failure })
}

fn failure(row: &ResultRow) -> Option<(u64, i32, &'static str, String)> {
    let status = row.outcome()?.result.as_ref().err()?;
    Some((row.input_row(), status.code() as i32, status.code().name(), explained(status)))
}

/// `rows`, with a pause now and then. A batch reads until its window is full, and a slow map would keep both the first
/// calls and a Ctrl-C waiting for that.
fn in_turns(
    mut rows: impl Iterator<Item = std::result::Result<Row, Status>>,
) -> impl Stream<Item = std::result::Result<Row, Status>> {
    let mut turn_began = None;
    stream::poll_fn(move |cx| {
        let now = Instant::now();
        if now - *turn_began.get_or_insert(now) < LONGEST_READING {
            return Poll::Ready(rows.next());
        }
        turn_began = None;
        cx.waker().wake_by_ref();
        Poll::Pending
    })
}

/// Runs `work` on this thread for about `limit`, and returns its output if it has ended.
fn poll_for<F: Future>(mut work: Pin<&mut F>, limit: Duration) -> Option<F::Output> {
    let (waker, began) = (Waker::from(Arc::new(Unpark(thread::current()))), Instant::now());
    loop {
        if let Poll::Ready(output) = work.as_mut().poll(&mut Context::from_waker(&waker)) {
            return Some(output);
        }
        thread::park_timeout(limit.checked_sub(began.elapsed())?);
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}
