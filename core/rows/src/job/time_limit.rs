//! Waits that end at a given time, on the dispatcher's clock.

use allcall_batch::{Clock, support::sleep_until};
use futures_util::future::{Either, select};
use std::{pin::pin, sync::Arc, time::Duration};

/// A point in time, or never.
#[derive(Clone)]
pub(super) struct TimeLimit {
    clock: Arc<dyn Clock>,
    end: Option<Duration>,
}

impl TimeLimit {
    pub(super) fn from_now(clock: &Arc<dyn Clock>, span: Option<Duration>) -> Self {
        Self { end: span.and_then(|span| clock.now().checked_add(span)), clock: clock.clone() }
    }

    pub(super) fn left(&self) -> Option<Duration> {
        self.end.map(|end| end.saturating_sub(self.clock.now()))
    }

    pub(super) fn has_passed(&self) -> bool {
        self.left() == Some(Duration::ZERO)
    }

    /// What `work` gives, or `None` if the time comes first.
    pub(super) async fn run<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let Some(end) = self.end else { return Some(work.await) };
        match select(pin!(work), pin!(sleep_until(&*self.clock, end))).await {
            Either::Left((done, _)) => Some(done),
            Either::Right(_) => None,
        }
    }
}
