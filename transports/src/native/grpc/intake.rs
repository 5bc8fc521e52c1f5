//! How much a server may send at once on one connection.
//!
//! A large window keeps a long link busy, but each stream that is not being read holds its window
//! in memory. So the streams share a budget. Large replies also take turns, because nobody knows
//! their size before a batch's first wave of calls is already out.

use allcall_core::BoxFuture;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// For the windows of all streams together, and again for the large replies that are arriving.
const BUDGET: usize = 64 << 20;
/// The window that streams start with. A reply that does not fit in it is large.
pub(super) const LEAST_WINDOW: usize = 256 << 10;
const MOST_WINDOW: usize = 8 << 20;
/// However large they are, this many replies can arrive at once.
const LEAST_TURNS: usize = 8;

pub(super) struct Intake {
    has_seen_large: AtomicBool,
    /// A permit for each byte.
    turns: Arc<Semaphore>,
}

impl Intake {
    pub(super) fn new() -> Self {
        Self { has_seen_large: AtomicBool::new(false), turns: Arc::new(Semaphore::new(BUDGET)) }
    }

    /// Notes that a stream has brought, or will bring, more than the least window.
    pub(super) fn saw_large(&self) {
        self.has_seen_large.store(true, Ordering::Relaxed);
    }

    /// Whether the window ever needs changing.
    pub(super) fn has_seen_large(&self) -> bool {
        self.has_seen_large.load(Ordering::Relaxed)
    }

    /// Waits until a reply of `size` bytes may arrive. Its turn lasts until the permit is dropped.
    pub(super) fn turn(&self, size: usize) -> BoxFuture<'static, Option<OwnedSemaphorePermit>> {
        self.saw_large();
        let turn = self.turns.clone().acquire_many_owned(size.min(BUDGET / LEAST_TURNS) as u32);
        Box::pin(async { turn.await.ok() })
    }
}

/// The window for each of `streams`, if that is worth telling the server in place of `current`.
pub(super) fn better_window(current: usize, streams: usize) -> Option<usize> {
    let share = (BUDGET / streams.next_power_of_two()).clamp(LEAST_WINDOW, MOST_WINDOW);
    // The gap keeps a count that hovers round a power of two from changing the window back and forth.
    (share < current || (share > 2 * current && streams > 0)).then_some(share)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_window_shrinks_at_once_and_grows_in_leaps() {
        assert_eq!(better_window(LEAST_WINDOW, 1), Some(MOST_WINDOW));
        assert_eq!(better_window(MOST_WINDOW, 9), Some(4 << 20));
        assert_eq!(better_window(4 << 20, 8), None);
        assert_eq!(better_window(4 << 20, 4000), Some(LEAST_WINDOW));
        assert_eq!(better_window(LEAST_WINDOW, 0), None);
    }
}
