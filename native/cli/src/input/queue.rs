//! Hands rows from the reading thread to the calls.

use super::Row;
use allcall::Status;
use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::task::{Poll, Waker};

/// How far the thread reads ahead, in bytes of rows.
const READ_AHEAD: usize = 256 << 10;
const START_ROWS: usize = 256;

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    has_room: Condvar,
}

#[derive(Default)]
struct State {
    rows: VecDeque<Result<Row, Status>>,
    bytes: usize,
    has_ended: bool,
    consumer: Option<Waker>,
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Adds a row, or the end, once there is room.
    fn push(&self, row: Option<Result<Row, Status>>) {
        let state = self.has_room.wait_while(self.lock(), |state| state.bytes >= READ_AHEAD);
        let mut state = state.unwrap_or_else(PoisonError::into_inner);
        state.has_ended = !matches!(row, Some(Ok(_)));
        state.bytes += row.iter().flatten().map(Row::size).sum::<usize>();
        state.rows.extend(row);
        let consumer = state.consumer.take();
        drop(state);
        consumer.into_iter().for_each(Waker::wake);
    }
}

/// Rows in input order. An error is the last item.
pub(crate) struct Rows {
    ready: VecDeque<Result<Row, Status>>,
    reader: Option<Arc<Shared>>,
}

impl Rows {
    /// Rows that are all in memory.
    pub(crate) fn of(rows: impl IntoIterator<Item = Row>) -> Self {
        Self { ready: rows.into_iter().map(Ok).collect(), reader: None }
    }

    /// Rows from a blocking iterator. Its thread is not joined, since a pipe may never end.
    pub(crate) fn read<I>(open: impl FnOnce() -> I + Send + 'static) -> Self
    where
        I: Iterator<Item = Result<Row, Status>>,
    {
        let shared = Arc::<Shared>::default();
        let reader = Some(shared.clone());
        std::thread::spawn(move || {
            for row in open() {
                let is_last = row.is_err();
                shared.push(Some(row));
                if is_last {
                    return;
                }
            }
            shared.push(None);
        });
        Self { ready: VecDeque::new(), reader }
    }

    /// The next row.
    pub(crate) async fn next(&mut self) -> Option<Result<Row, Status>> {
        if self.ready.is_empty() {
            self.read_more().await;
        }
        self.ready.pop_front()
    }

    /// Whether the next row has yet to come from the input.
    pub(crate) fn must_wait(&self) -> bool {
        self.ready.is_empty() && self.reader.as_ref().is_some_and(|shared| !shared.lock().has_ended)
    }

    /// The rows that have been read and not yet taken.
    pub(crate) fn ready(&self) -> impl Iterator<Item = &Row> {
        self.ready.iter().flatten()
    }

    /// The start of what is ready, as far as [`read_start`](Self::read_start) reads.
    pub(crate) fn start(&self) -> impl Iterator<Item = &Row> {
        let mut bytes = 0;
        self.ready().take(START_ROWS).take_while(move |row| {
            let is_within = bytes < READ_AHEAD;
            bytes += row.size();
            is_within
        })
    }

    /// Waits for the first 256 rows, or fewer if they are large.
    pub(crate) async fn read_start(&mut self) {
        while self.start().count() == self.ready.len() && self.read_more().await {}
    }

    /// Fails if the input is broken before its first row.
    pub(crate) fn check_start(&self) -> Result<(), Status> {
        self.ready.front().and_then(|first| first.as_ref().err()).cloned().map_or(Ok(()), Err)
    }

    /// Waits for more rows to be [`ready`](Self::ready). Returns false at the end of the input.
    pub(crate) async fn read_more(&mut self) -> bool {
        let Some(shared) = &self.reader else { return false };
        std::future::poll_fn(|cx| {
            let mut state = shared.lock();
            if state.rows.is_empty() {
                state.consumer = Some(cx.waker().clone());
                return if state.has_ended { Poll::Ready(false) } else { Poll::Pending };
            }
            self.ready.append(&mut state.rows);
            if std::mem::take(&mut state.bytes) >= READ_AHEAD {
                shared.has_room.notify_one();
            }
            Poll::Ready(true)
        })
        .await
    }
}
