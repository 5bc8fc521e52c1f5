//! Work that outlives the call that caused it: waiting for late replies, and releasing handles.

use allcall_batch::BoxFuture;
use allcall_batch::support::lock;
use futures_util::future::{Shared, join_all};
use std::sync::Mutex;

/// Shared, so that it advances both on a spawner and for whoever waits for it.
pub(super) type Chore = Shared<BoxFuture<'static, ()>>;

#[derive(Default)]
pub(super) struct Chores(Mutex<Vec<Chore>>);

impl Chores {
    pub(super) fn add(&self, chore: Chore) {
        let mut chores = lock(&self.0);
        chores.retain(is_open);
        chores.push(chore);
    }

    /// Finishes once no chore is left, including those that chores have added.
    pub(super) async fn done(&self) {
        loop {
            let open: Vec<Chore> = lock(&self.0).iter().filter(|chore| is_open(chore)).cloned().collect();
            if open.is_empty() {
                return;
            }
            join_all(open).await;
        }
    }
}

fn is_open(chore: &Chore) -> bool {
    chore.peek().is_none()
}
