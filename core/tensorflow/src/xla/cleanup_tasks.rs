//! Work that goes on after a call has ended: waiting for its late reply, and releasing handles.

use allcall_batch::BoxFuture;
use allcall_batch::support::lock;
use futures_util::future::{Shared, join_all};
use std::sync::Mutex;

/// The future is shared, so that it runs on a spawner if there is one, and otherwise when someone waits for it.
pub(super) type CleanupTask = Shared<BoxFuture<'static, ()>>;

#[derive(Default)]
pub(super) struct CleanupTasks(Mutex<Vec<CleanupTask>>);

impl CleanupTasks {
    pub(super) fn add(&self, task: CleanupTask) {
        let mut cleanup_tasks = lock(&self.0);
        cleanup_tasks.retain(is_unfinished);
        cleanup_tasks.push(task);
    }

    /// Finishes once no task is left, including those that the tasks themselves have added.
    pub(super) async fn done(&self) {
        loop {
            let open: Vec<CleanupTask> = lock(&self.0).iter().filter(|task| is_unfinished(task)).cloned().collect();
            if open.is_empty() {
                return;
            }
            join_all(open).await;
        }
    }
}

fn is_unfinished(task: &CleanupTask) -> bool {
    task.peek().is_none()
}
