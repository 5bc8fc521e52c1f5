//! One tokio task that polls a client's batches and its connections.
//!
//! A call passes from its batch to its connection and back. As tasks of their own, those two would
//! sit on different threads of a multi-threaded runtime, and the hand-overs would cost as much as
//! the call.

use super::lock;
use allcall_core::{BoxFuture, Spawner};
use slab::Slab;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};
use std::{fmt, mem};
use tokio::runtime::{self, Handle};

/// Times that the woken futures are polled before the runtime's other tasks get a turn.
const ROUNDS_IN_A_TURN: usize = 16;

/// Runs futures together in one task of the current tokio runtime. Clones share that task.
///
/// The task starts with the first future and ends with the last. A future that panics is dropped
/// alone. Each runtime gets a task of its own, because an earlier runtime may no longer be running.
/// Outside any runtime a future is dropped, as it is by a runtime that is shutting down.
#[derive(Clone, Default)]
pub struct Executor {
    inboxes: Arc<Mutex<Vec<Arc<Inbox>>>>,
}

impl Executor {
    /// An executor without futures. Making it needs no runtime.
    pub fn new() -> Self {
        Self::default()
    }
}

impl Spawner for Executor {
    fn spawn(&self, future: BoxFuture<'static, ()>) {
        let Ok(runtime) = Handle::try_current() else { return };
        let mut inboxes = lock(&self.inboxes);
        if let Some(inbox) = inboxes.iter().find(|inbox| inbox.runtime == runtime.id()) {
            return inbox.post(|mail| mail.new.push(future));
        }
        let mail = Mutex::new(Mail { new: vec![future], ..Mail::default() });
        let inbox = Arc::new(Inbox { runtime: runtime.id(), mail });
        inboxes.push(inbox.clone());
        // A runtime that is shutting down drops the worker at once, which takes this lock.
        drop(inboxes);
        let worker = Worker { executor: self.clone(), inbox, jobs: Slab::new(), due: Vec::new() };
        // tokio's budget is sized for one socket, not hundreds. The worker and the sockets keep their own.
        runtime.spawn(tokio::task::unconstrained(worker));
    }
}

impl fmt::Debug for Executor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Executor").finish_non_exhaustive()
    }
}

struct Inbox {
    runtime: runtime::Id,
    mail: Mutex<Mail>,
}

#[derive(Default)]
struct Mail {
    new: Vec<BoxFuture<'static, ()>>,
    woken: Vec<usize>,
    /// Absent while the worker runs, so that one future waking another never involves tokio.
    worker: Option<Waker>,
}

impl Inbox {
    fn post(&self, add: impl FnOnce(&mut Mail)) {
        let mut mail = lock(&self.mail);
        add(&mut mail);
        let worker = mail.worker.take();
        drop(mail);
        if let Some(worker) = worker {
            worker.wake();
        }
    }
}

struct Job {
    future: BoxFuture<'static, ()>,
    state: Arc<JobWaker>,
    waker: Waker,
}

/// Wakes one job. One that outlives its job causes at most one needless poll of another.
struct JobWaker {
    job: usize,
    is_woken: AtomicBool,
    inbox: Arc<Inbox>,
}

impl Wake for JobWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.is_woken.swap(true, Ordering::AcqRel) {
            self.inbox.post(|mail| mail.woken.push(self.job));
        }
    }
}

struct Worker {
    executor: Executor,
    inbox: Arc<Inbox>,
    jobs: Slab<Job>,
    due: Vec<usize>,
}

impl Worker {
    /// Finds the jobs to poll. If there are none, `waker` is woken when there are.
    fn read_mail(&mut self, waker: &Waker) {
        let mut mail = lock(&self.inbox.mail);
        mem::swap(&mut mail.woken, &mut self.due);
        for future in mail.new.drain(..) {
            let job = self.jobs.vacant_key();
            let state = Arc::new(JobWaker { job, is_woken: AtomicBool::new(true), inbox: self.inbox.clone() });
            self.due.push(self.jobs.insert(Job { future, waker: state.clone().into(), state }));
        }
        mail.worker = self.due.is_empty().then(|| waker.clone());
    }

    fn poll_due(&mut self) {
        for key in self.due.drain(..) {
            let Some(Job { future, state, waker }) = self.jobs.get_mut(key) else { continue };
            state.is_woken.swap(false, Ordering::AcqRel);
            let polled = catch_unwind(AssertUnwindSafe(|| future.as_mut().poll(&mut Context::from_waker(waker))));
            if !matches!(polled, Ok(Poll::Pending)) {
                let job = self.jobs.remove(key);
                // The panic hook has reported any panic, and the other jobs are not to blame.
                let _ = catch_unwind(AssertUnwindSafe(|| drop(job)));
            }
        }
    }

    /// Stops taking futures, and returns those that came since the mail was read.
    fn resign(&self) -> Vec<BoxFuture<'static, ()>> {
        lock(&self.executor.inboxes).retain(|inbox| !Arc::ptr_eq(inbox, &self.inbox));
        mem::take(&mut lock(&self.inbox.mail).new)
    }
}

impl Future for Worker {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        for _ in 0..ROUNDS_IN_A_TURN {
            self.read_mail(cx.waker());
            if self.jobs.is_empty() {
                self.resign().into_iter().for_each(|late| self.executor.spawn(late));
                return Poll::Ready(());
            }
            if self.due.is_empty() {
                return Poll::Pending;
            }
            self.poll_due();
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        drop(self.resign());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use tokio::runtime::{Builder, Runtime};
    use tokio::sync::oneshot;

    fn runtime() -> Runtime {
        Builder::new_current_thread().build().unwrap()
    }

    async fn task_of(executor: &Executor) -> tokio::task::Id {
        let (sender, receiver) = oneshot::channel();
        executor.spawn(Box::pin(async { sender.send(tokio::task::id()).unwrap() }));
        receiver.await.unwrap()
    }

    #[test]
    fn futures_share_one_task_that_outlives_a_panic() {
        let executor = Executor::new();
        runtime().block_on(async {
            executor.spawn(Box::pin(std::future::pending()));
            let first = task_of(&executor).await;
            executor.spawn(Box::pin(async { panic!("a transport's bug") }));
            assert_eq!(task_of(&executor).await, first);
        });
    }

    #[test]
    fn the_task_ends_with_the_last_future() {
        let (executor, runtime) = (Executor::new(), runtime());
        runtime.block_on(task_of(&executor));
        assert_eq!(runtime.metrics().num_alive_tasks(), 0);
        runtime.block_on(task_of(&executor));
    }

    #[test]
    fn a_runtime_that_stands_still_holds_up_no_other() {
        let (executor, first) = (Executor::new(), runtime());
        first.block_on(async { executor.spawn(Box::pin(std::future::pending())) });
        runtime().block_on(task_of(&executor));
        drop(first);
        assert!(lock(&executor.inboxes).is_empty());
    }
}
