//! How fast attempts may start: the rate limit, and the throttle on retries.

use super::{MILLISECOND, Time};

/// The retry throttle of gRFC A6, with `maxTokens` 1000 and `tokenRatio` 1.
///
/// Those are far above the A6 example because a short outage fails all of a batch's 256 running
/// calls at once, and they must still be retried.
#[derive(Default)]
pub(super) struct Throttle {
    spent: u32,
}

impl Throttle {
    const TOKENS: u32 = 1000;

    pub(super) fn success(&mut self) {
        self.spent = self.spent.saturating_sub(1);
    }

    pub(super) fn failure(&mut self) {
        self.spent = (self.spent + 1).min(Self::TOKENS);
    }

    pub(super) fn allows(&self) -> bool {
        self.spent < Self::TOKENS / 2
    }
}

/// Spaces starts evenly.
pub(super) struct Pacer {
    interval: Time,
    next: Option<Time>,
}

impl Pacer {
    /// Timers fire late by about this much. Making up for it keeps high rates within reach.
    const CATCH_UP: Time = 5 * MILLISECOND;

    pub(super) fn new(interval: Time) -> Self {
        Self { interval, next: None }
    }

    pub(super) fn next_start(&self) -> Time {
        self.next.unwrap_or(0)
    }

    pub(super) fn started(&mut self, now: Time) {
        let due = self.next.map_or(now, |next| next.max(now.saturating_sub(Self::CATCH_UP)));
        self.next = Some(due.saturating_add(self.interval));
    }
}
