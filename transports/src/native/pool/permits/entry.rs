//! What is known of each connection to an address, and of all of them in sum.

use std::task::Waker;

pub(super) struct Entry<T> {
    pub(super) phase: Phase,
    pub(super) connection: Option<T>,
    pub(super) limit: usize,
    /// Permits that attempts hold, and how many of those attempts may never end.
    pub(super) in_use: usize,
    pub(super) streaming: usize,
    /// Permits that were left with the connection. It may report one as freed just before it is left.
    pub(super) left: isize,
    pub(super) has_been_used: bool,
    pub(super) is_newly_used: bool,
    pub(super) is_listed: bool,
    pub(super) task: Option<Waker>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    /// The limit on connections holds its dial back.
    HeldBack,
    Dialling,
    Fit,
    Worn,
    /// It gets no more attempts, and closes when those that it has are done.
    Retired,
    /// Its task has ended.
    Gone,
}

/// Sums over the connections.
#[derive(Default)]
pub(super) struct Totals {
    pub(super) held_back: usize,
    pub(super) dialling: usize,
    pub(super) fit: usize,
    pub(super) worn: usize,
    /// The permits of fit and worn connections, and those of them that streaming attempts hold.
    pub(super) permits: usize,
    pub(super) streaming: usize,
    pub(super) in_use: usize,
}

impl<T> Entry<T> {
    pub(super) fn dialling() -> Self {
        Self {
            phase: Phase::Dialling,
            connection: None,
            limit: 0,
            in_use: 0,
            streaming: 0,
            left: 0,
            has_been_used: false,
            is_newly_used: false,
            is_listed: false,
            task: None,
        }
    }

    fn is_usable(&self) -> bool {
        matches!(self.phase, Phase::Fit | Phase::Worn)
    }

    #[inline]
    pub(super) fn has_room(&self) -> bool {
        self.is_usable() && self.in_use.saturating_add_signed(self.left) < self.limit
    }

    pub(super) fn wake_task(&mut self) {
        if let Some(task) = self.task.take() {
            task.wake();
        }
    }
}

impl Totals {
    /// Adds a connection's part with a `sign` of 1, and takes it out with -1.
    pub(super) fn count<T>(&mut self, entry: &Entry<T>, sign: isize) {
        let add = |total: &mut usize, part: usize| *total = total.wrapping_add_signed(sign * part as isize);
        match entry.phase {
            Phase::HeldBack => add(&mut self.held_back, 1),
            Phase::Dialling => add(&mut self.dialling, 1),
            Phase::Fit => add(&mut self.fit, 1),
            Phase::Worn => add(&mut self.worn, 1),
            Phase::Retired | Phase::Gone => {}
        }
        if entry.is_usable() {
            add(&mut self.permits, entry.limit);
            add(&mut self.streaming, entry.streaming.min(entry.limit));
        }
    }

    pub(super) fn dials(&self) -> usize {
        self.held_back + self.dialling
    }

    /// Whether some permit is sure to come back, since streams may never end.
    pub(super) fn have_turnover(&self) -> bool {
        self.permits > self.streaming
    }
}
