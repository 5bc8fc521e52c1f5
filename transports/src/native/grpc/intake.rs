//! How much a server may send at once on one connection.
//!
//! A large window keeps a long link busy, but each stream that is not being read holds its window
//! in memory. So the streams of all of a pool's connections share a budget.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

/// For the windows of all streams together.
const BUDGET: usize = 64 << 20;
/// The window that streams start with. A reply that does not fit in it is large.
pub(super) const LEAST_WINDOW: usize = 256 << 10;
const MOST_WINDOW: usize = 8 << 20;

pub(super) struct Intake {
    pool_streams: Arc<AtomicUsize>,
    has_seen_large: AtomicBool,
    /// The large replies that their batches have made room for.
    let_in: AtomicUsize,
}

impl Intake {
    /// `pool_streams` counts the streams of all connections.
    pub(super) fn new(pool_streams: Arc<AtomicUsize>) -> Self {
        Self { pool_streams, has_seen_large: AtomicBool::new(false), let_in: AtomicUsize::new(0) }
    }

    pub(super) fn opened(&self) {
        self.pool_streams.fetch_add(1, Relaxed);
    }

    pub(super) fn closed(&self, was_let_in: bool) {
        self.pool_streams.fetch_sub(1, Relaxed);
        if was_let_in {
            self.let_in.fetch_sub(1, Relaxed);
        }
    }

    /// Notes that a large reply will be read as it comes.
    pub(super) fn let_in(&self) {
        self.let_in.fetch_add(1, Relaxed);
        self.saw_large();
    }

    /// Notes that a stream has brought, or will bring, more than the least window.
    pub(super) fn saw_large(&self) {
        self.has_seen_large.store(true, Relaxed);
    }

    /// Whether the window ever needs changing.
    pub(super) fn has_seen_large(&self) -> bool {
        self.has_seen_large.load(Relaxed)
    }

    /// How many streams a connection that has `own` must share the budget between. Nothing piles up
    /// on one whose replies are all let in, so it need not mind the others.
    pub(super) fn sharers(&self, own: usize) -> usize {
        if own <= self.let_in.load(Relaxed) { own } else { self.pool_streams.load(Relaxed) }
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

    #[test]
    fn a_connection_shares_with_its_pool_unless_all_its_replies_are_let_in() {
        let intake = Intake::new(Arc::new(AtomicUsize::new(98)));
        (0..2).for_each(|_| intake.opened());
        intake.let_in();
        assert_eq!(intake.sharers(2), 100);
        intake.let_in();
        assert_eq!(intake.sharers(2), 2);
        intake.closed(true);
        intake.opened();
        assert_eq!(intake.sharers(2), 100);
    }
}
