//! Reads rows on a thread of their own, and hands them to the job.

use allcall::Status;
use allcall::rows::Row;
use allcall_core::support::lock;
use futures_util::{Stream, stream};
use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex};
use std::task::{Poll, Waker};

/// How far the thread reads ahead, in bytes of rows. It pauses there until the job has taken them all.
const READ_AHEAD: usize = 256 << 10;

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
    job: Option<Waker>,
}

impl Shared {
    /// Adds a row, or the end, and then waits until there is room for another.
    fn push(&self, row: Option<Result<Row, Status>>) {
        let mut state = lock(&self.state);
        state.has_ended = row.is_none();
        state.bytes += row.iter().flatten().map(Row::size).sum::<usize>();
        state.rows.extend(row);
        let (job, is_full) = (state.job.take(), state.bytes >= READ_AHEAD);
        drop(state);
        if let Some(job) = job {
            job.wake();
        }
        if is_full {
            drop(self.has_room.wait_while(lock(&self.state), |state| state.bytes >= READ_AHEAD));
        }
    }
}

/// The thread is not joined, since a pipe may never end.
pub(crate) fn read_on_thread(
    rows: impl Iterator<Item = Result<Row, Status>> + Send + 'static,
) -> impl Stream<Item = Result<Row, Status>> {
    let shared = Arc::<Shared>::default();
    let filled = shared.clone();
    std::thread::spawn(move || {
        for row in rows {
            filled.push(Some(row));
        }
        filled.push(None);
    });
    let mut taken = VecDeque::new();
    stream::poll_fn(move |cx| {
        if taken.is_empty() {
            let mut state = lock(&shared.state);
            if state.rows.is_empty() && !state.has_ended {
                state.job = Some(cx.waker().clone());
                return Poll::Pending;
            }
            std::mem::swap(&mut taken, &mut state.rows);
            if std::mem::take(&mut state.bytes) >= READ_AHEAD {
                shared.has_room.notify_one();
            }
        }
        Poll::Ready(taken.pop_front())
    })
}
