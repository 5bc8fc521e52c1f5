//! How long to wait before trying again, and how fast attempts may start.

use super::{MILLISECOND, Time};
use fastrand::Rng;

/// Waits that grow by a factor, with 20% of jitter either way.
pub(super) struct Backoff {
    first: Time,
    factor_in_tenths: u64,
    most: Time,
}

/// Between the attempts of a call, by the formula of gRFC A6.
pub(super) const RETRY: Backoff =
    Backoff { first: 100 * MILLISECOND, factor_in_tenths: 20, most: 10_000 * MILLISECOND };
/// Between tries at a server that is down, by gRPC's connection backoff.
pub(super) const CONNECT: Backoff =
    Backoff { first: 1000 * MILLISECOND, factor_in_tenths: 16, most: 120_000 * MILLISECOND };
/// Between resends to a server that keeps refusing streams.
pub(super) const RESEND: Backoff = Backoff { first: 5 * MILLISECOND, factor_in_tenths: 20, most: 1000 * MILLISECOND };

impl Backoff {
    /// The wait that follows `earlier` waits.
    pub(super) fn delay(&self, earlier: u32, random: &mut Rng) -> Time {
        let grown = (0..earlier.min(32)).fold(self.first, |wait, _| (wait * self.factor_in_tenths / 10).min(self.most));
        grown / 1000 * random.u64(800..=1200)
    }
}

/// The retry throttle of gRFC A6, with `maxTokens` 1000 and `tokenRatio` 1.
///
/// Those are far above the A6 example because a batch fails by the window: a wave of 256 calls
/// that meets a blip must still be retried.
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
