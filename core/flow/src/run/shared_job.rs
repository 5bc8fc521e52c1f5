//! One job for the calls that a step makes in all the runs of a table. A job for each run would cost more than its calls.

use super::calls::Calls;
use super::results::Results;
use allcall_batch::support::lock;
use allcall_batch::{Cancel, Code, Dispatcher, MaybeSend, Status};
use allcall_rows::{Job, JobOptions, Notes, ResultRow, Row};
use allcall_schema::CellOptions;
use futures_channel::{mpsc, oneshot};
use futures_util::{Stream, StreamExt};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};

/// A job that takes rows for as long as this lives. It runs in the background.
pub(super) struct SharedJob {
    rows: mpsc::UnboundedSender<Row>,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    runs: Mutex<Runs>,
    notes: OnceLock<Notes>,
}

#[derive(Default)]
struct Runs {
    /// The runs that wait, by the position of their first row in the job.
    waiting: BTreeMap<u64, Waiting>,
    rows: u64,
    /// Why the job has ended.
    end: Option<Status>,
}

struct Waiting {
    calls: u64,
    results: Results,
    done: oneshot::Sender<Result<Results, Status>>,
}

impl SharedJob {
    /// `None` if the dispatcher runs nothing in the background.
    pub(super) fn start(dispatcher: &Dispatcher, options: JobOptions) -> Option<Self> {
        let ((rows, input), shared) = (mpsc::unbounded(), Arc::<Shared>::default());
        let (spawner, dispatcher, running) = (dispatcher.spawner()?, dispatcher.clone(), Running(shared.clone()));
        spawner.spawn(Box::pin(async move {
            if let Err(error) = running.serve(&dispatcher, options, input).await {
                lock(&running.0.runs).end = Some(error);
            }
        }));
        Some(Self { rows, shared })
    }

    pub(super) fn notes(&self) -> Option<&Notes> {
        self.shared.notes.get()
    }

    /// Makes the calls of one run, and adds their rows to `results`. Dropping the future aborts them.
    pub(super) async fn call(&self, calls: Calls, cells: CellOptions, results: Results) -> Result<Results, Status> {
        let ((done, answer), cancel) = (oneshot::channel(), Cancel::new());
        let mut abort = Abort { shared: &self.shared, first: None, cancel: cancel.clone() };
        {
            let (mut runs, count) = (lock(&self.shared.runs), calls.count as u64);
            if let Some(end) = &runs.end {
                return Err(end.clone());
            }
            let first = runs.rows;
            runs.rows += count;
            runs.waiting.insert(first, Waiting { calls: count, results, done });
            abort.first = Some(first);
            // A job that has just ended is about to fail every run that waits.
            calls.into_rows(cells, Some(cancel)).try_for_each(|row| self.rows.unbounded_send(row)).ok();
        }
        let results = answer.await.unwrap_or_else(|_| Err(stopped()))?;
        abort.first = None;
        Ok(results)
    }
}

/// Ends the calls of a run that no longer waits for them.
struct Abort<'a> {
    shared: &'a Shared,
    first: Option<u64>,
    cancel: Cancel,
}

impl Drop for Abort<'_> {
    fn drop(&mut self) {
        if let Some(first) = self.first {
            lock(&self.shared.runs).waiting.remove(&first);
            self.cancel.cancel();
        }
    }
}

/// The job's side. However it ends, the runs that wait are told.
struct Running(Arc<Shared>);

impl Running {
    async fn serve(
        &self,
        dispatcher: &Dispatcher,
        options: JobOptions,
        rows: impl Stream<Item = Row> + MaybeSend + 'static,
    ) -> Result<(), Status> {
        let job = Job::new(dispatcher, options.live_input(true)).await;
        self.0.notes.get_or_init(|| job.notes().clone());
        let mut run = job.start(rows.map(Ok)).await?;
        while let Some(row) = run.next().await {
            self.deliver(&row);
        }
        run.report().error().cloned().map_or(Ok(()), Err)
    }

    fn deliver(&self, row: &ResultRow) {
        let (mut runs, position) = (lock(&self.0.runs), row.input_row());
        let Some((&first, run)) = runs.waiting.range_mut(..=position).next_back() else { return };
        if position - first >= run.calls {
            return;
        }
        let added = run.results.add(position - first, row);
        if (added.is_err() || run.results.calls == run.calls)
            && let Some(Waiting { results, done, .. }) = runs.waiting.remove(&first)
        {
            drop(runs);
            done.send(added.map(|()| results)).ok();
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let mut runs = lock(&self.0.runs);
        let end = runs.end.get_or_insert_with(stopped).clone();
        for (_, run) in std::mem::take(&mut runs.waiting) {
            run.done.send(Err(end.clone())).ok();
        }
    }
}

fn stopped() -> Status {
    Status::new(Code::Cancelled, "the run was cancelled")
}
