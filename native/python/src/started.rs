//! Work that runs on the connections' thread, and that Python waits for.

use crate::connections::Running;
use crate::queues::{Callback, Queues};
use allcall::{Code, Status};
use pyo3::prelude::*;
use std::sync::Arc;
use tokio::task::AbortHandle;

/// Dropping it aborts the work.
pub(crate) struct Started {
    running: Arc<Running>,
    pub(crate) queues: Arc<Queues>,
    task: AbortHandle,
}

impl Started {
    /// The result of `work` ends its queues.
    pub(crate) fn new<Work>(running: &Arc<Running>, work: impl FnOnce(Arc<Queues>) -> Work) -> Self
    where
        Work: Future<Output = Result<bool, Status>> + Send + 'static,
    {
        let queues = Arc::<Queues>::default();
        let (ending, work) = (Ending(queues.clone()), work(queues.clone()));
        let task = running.runtime.spawn(async move { ending.end(work.await) });
        Self { running: running.clone(), queues, task: task.abort_handle() }
    }

    /// Has `wake` called on a thread that can wait for the GIL.
    pub(crate) fn callback(&self, wake: Py<PyAny>) -> Callback {
        Callback(wake, self.running.callbacks())
    }

    pub(crate) fn abort(&self) {
        self.task.abort();
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        self.abort();
    }
}

/// Also ends the queues of work that is aborted or panics, so that nothing waits for it.
struct Ending(Arc<Queues>);

impl Ending {
    fn end(&self, end: Result<bool, Status>) {
        self.0.end(end);
    }
}

impl Drop for Ending {
    fn drop(&mut self) {
        self.end(Err(Status::new(Code::Cancelled, "the batch was aborted")));
    }
}
