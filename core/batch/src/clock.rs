//! What the core needs from its host, besides a transport.

use crate::{BoxFuture, MaybeSendSync};
use std::time::Duration;

/// Time, and the randomness that spreads retries over it.
pub trait Clock: MaybeSendSync + 'static {
    /// The time since some fixed moment. It never goes back.
    fn now(&self) -> Duration;

    /// Finishes once [`now`](Clock::now) has reached `time`, which may be centuries away.
    ///
    /// Finishing early is allowed: the caller looks at the time and sleeps again.
    fn sleep_until(&self, time: Duration) -> BoxFuture<'static, ()>;

    /// Finishes after the host's other work has had a turn; in JavaScript, after a macrotask.
    fn yield_now(&self) -> BoxFuture<'static, ()>;

    /// A seed for jitter, different each time unless the clock is simulated.
    fn seed(&self) -> u64;
}

/// Runs a batch's attempts in the background, so that they advance while its consumer is busy.
pub trait Spawner: MaybeSendSync + 'static {
    /// Polls `task` until it finishes.
    fn spawn(&self, task: BoxFuture<'static, ()>);
}

/// Finishes once `clock` has reached `time`, even if the clock wakes its sleepers early.
pub async fn sleep_until(clock: &dyn Clock, time: Duration) {
    while clock.now() < time {
        clock.sleep_until(time).await;
    }
}
