//! Time from tokio.

use allcall_core::{BoxFuture, Clock};
use std::time::Duration;
use tokio::time::{self, Instant};

/// Further away than this, an `Instant` could overflow. A clock may finish a sleep early.
const LONGEST_SLEEP: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// The clock of whichever tokio runtime polls it. It follows `tokio::time::pause`.
#[derive(Clone, Debug)]
pub struct TokioClock {
    start: Instant,
}

impl TokioClock {
    /// A clock that starts now. Making it needs no runtime.
    pub fn new() -> Self {
        Self { start: Instant::now() }
    }
}

impl Default for TokioClock {
    fn default() -> Self {
        Self::new()
    }
}

impl Clock for TokioClock {
    fn now(&self) -> Duration {
        self.start.elapsed()
    }

    fn sleep_until(&self, time: Duration) -> BoxFuture<'static, ()> {
        let end = self.start + time.min(self.now() + LONGEST_SLEEP);
        Box::pin(async move { time::sleep_until(end).await })
    }

    fn yield_now(&self) -> BoxFuture<'static, ()> {
        Box::pin(tokio::task::yield_now())
    }

    fn seed(&self) -> u64 {
        fastrand::u64(..)
    }
}
