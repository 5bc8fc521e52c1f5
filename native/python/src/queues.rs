//! The two bounded queues between Python and a job on the connections' thread: rows in, and result rows out.

use allcall::Status;
use allcall::rows::{Notes, ResultRow, Row, Run};
use allcall_core::support::lock;
use futures_util::{Stream, StreamExt, stream};
use pyo3::prelude::*;
use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, mpsc};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

/// A queue is full at this many items, or this many bytes.
const MOST_ITEMS: usize = 256;
const MOST_BYTES: usize = 4 << 20;

#[derive(Default)]
pub(crate) struct Queues {
    state: Mutex<State>,
    /// Wakes a thread that waits.
    changed: Condvar,
}

#[derive(Default)]
struct State {
    rows: Queue<Result<Row, Status>>,
    has_input_ended: bool,
    results: Queue<ResultRow>,
    /// How the job ended, and whether it had read all of its input.
    end: Option<Result<bool, Status>>,
    notes: Notes,
    calls: Option<u64>,
    is_thread_waiting: bool,
}

/// Items, and who waits at each end.
struct Queue<T> {
    items: VecDeque<T>,
    bytes: usize,
    job: Option<Waker>,
    task: Option<Callback>,
}

/// A Python function that wakes a task of asyncio, and where to send it to be called.
pub(crate) struct Callback(pub(crate) Py<PyAny>, pub(crate) mpsc::Sender<Py<PyAny>>);

/// What became of a row that was added.
pub(crate) struct Added {
    pub(crate) has_room: bool,
    pub(crate) has_results: bool,
}

/// What the job has given since Python last looked.
pub(crate) struct Taken {
    pub(crate) results: VecDeque<ResultRow>,
    pub(crate) end: Option<Result<bool, Status>>,
    pub(crate) notes: Notes,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { items: VecDeque::new(), bytes: 0, job: None, task: None }
    }
}

impl<T> Queue<T> {
    fn has_room(&self) -> bool {
        self.items.len() < MOST_ITEMS && self.bytes < MOST_BYTES
    }

    fn add(&mut self, item: T, bytes: usize) {
        self.items.push_back(item);
        self.bytes += bytes;
    }

    fn take(&mut self) -> VecDeque<T> {
        self.bytes = 0;
        std::mem::take(&mut self.items)
    }

    fn wake_task(&mut self) {
        if let Some(Callback(function, caller)) = self.task.take() {
            let _ = caller.send(function);
        }
    }
}

impl State {
    fn wants_rows(&self) -> bool {
        !self.has_input_ended && self.end.is_none() && self.rows.has_room()
    }

    fn has_results(&self) -> bool {
        !self.results.items.is_empty() || self.end.is_some()
    }
}

/// Python's side.
impl Queues {
    pub(crate) fn wants_rows(&self) -> bool {
        lock(&self.state).wants_rows()
    }

    pub(crate) fn calls(&self) -> Option<u64> {
        lock(&self.state).calls
    }

    pub(crate) fn add_row(&self, row: Result<Row, Status>) -> Added {
        let mut state = lock(&self.state);
        let size = row.as_ref().map_or(0, Row::size);
        state.rows.add(row, size);
        let (added, job) =
            (Added { has_room: state.wants_rows(), has_results: state.has_results() }, state.rows.job.take());
        drop(state);
        wake(job);
        added
    }

    pub(crate) fn end_input(&self) {
        let mut state = lock(&self.state);
        state.has_input_ended = true;
        let job = state.rows.job.take();
        drop(state);
        wake(job);
    }

    pub(crate) fn take_results(&self) -> Taken {
        let mut state = lock(&self.state);
        let taken = Taken { results: state.results.take(), end: state.end.clone(), notes: state.notes.clone() };
        let job = state.results.job.take();
        drop(state);
        wake(job);
        taken
    }

    /// Blocks until there are results or room for rows, for at most `limit`.
    pub(crate) fn wait(&self, limit: Duration) {
        let mut state = lock(&self.state);
        if !state.has_results() && !state.wants_rows() {
            state.is_thread_waiting = true;
            drop(self.changed.wait_timeout(state, limit));
        }
    }

    /// Whether there are results now. If not, `callback` is called once there are.
    pub(crate) fn has_results_or(&self, callback: Callback) -> bool {
        let mut state = lock(&self.state);
        let has_results = state.has_results();
        let unused = if has_results { Some(callback) } else { state.results.task.replace(callback) };
        // Dropping a Python object can run any code.
        drop(state);
        drop(unused);
        has_results
    }

    /// As [`has_results_or`](Self::has_results_or), for room for rows.
    pub(crate) fn has_room_or(&self, callback: Callback) -> bool {
        let mut state = lock(&self.state);
        let has_room = state.wants_rows();
        let unused = if has_room { Some(callback) } else { state.rows.task.replace(callback) };
        drop(state);
        drop(unused);
        has_room
    }
}

/// The job's side.
impl Queues {
    pub(crate) fn begin(&self, notes: &Notes, calls: Option<u64>) {
        let mut state = lock(&self.state);
        (state.notes, state.calls) = (notes.clone(), calls);
    }

    pub(crate) fn rows(self: Arc<Self>) -> impl Stream<Item = Result<Row, Status>> {
        stream::poll_fn(move |cx| self.poll_rows(cx)).flat_map(stream::iter)
    }

    fn poll_rows(&self, cx: &mut Context<'_>) -> Poll<Option<VecDeque<Result<Row, Status>>>> {
        let mut state = lock(&self.state);
        if state.rows.items.is_empty() {
            state.rows.job = Some(cx.waker().clone());
            return if state.has_input_ended { Poll::Ready(None) } else { Poll::Pending };
        }
        let (was_full, rows) = (!state.rows.has_room(), state.rows.take());
        if was_full {
            state.rows.wake_task();
            self.wake_thread(state);
        }
        Poll::Ready(Some(rows))
    }

    /// Moves the result rows that are ready into their queue. It finishes when `run` has ended.
    pub(crate) fn poll_results(&self, run: &mut Run, cx: &mut Context<'_>) -> Poll<()> {
        let mut state = lock(&self.state);
        if !state.results.has_room() {
            state.results.job = Some(cx.waker().clone());
            return Poll::Pending;
        }
        // Polling the run reads the rows, which takes the lock.
        drop(state);
        let mut ready = Queue::default();
        let polled = loop {
            match run.poll_next_unpin(cx) {
                Poll::Ready(Some(row)) => {
                    let size = row.bytes().map_or_else(|| row.response().map_or(0, |json| json.len()), <[u8]>::len);
                    ready.add(row, size);
                }
                Poll::Ready(None) => break Poll::Ready(()),
                Poll::Pending => break Poll::Pending,
            }
            if !ready.has_room() {
                cx.waker().wake_by_ref();
                break Poll::Pending;
            }
        };
        let mut state = lock(&self.state);
        state.results.bytes += ready.bytes;
        state.results.items.append(&mut ready.items);
        // The end follows at once, and one wake serves for both.
        if polled.is_pending() && state.has_results() {
            state.results.wake_task();
            self.wake_thread(state);
        }
        polled
    }

    /// Only the first end counts.
    pub(crate) fn end(&self, end: Result<bool, Status>) {
        let mut state = lock(&self.state);
        state.end.get_or_insert(end);
        state.results.wake_task();
        self.wake_thread(state);
    }

    fn wake_thread(&self, mut state: MutexGuard<'_, State>) {
        let is_waiting = std::mem::take(&mut state.is_thread_waiting);
        drop(state);
        if is_waiting {
            self.changed.notify_all();
        }
    }
}

fn wake(job: Option<Waker>) {
    if let Some(job) = job {
        job.wake();
    }
}
