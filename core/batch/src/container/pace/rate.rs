//! The search for the rate that a server takes, as one with a token bucket needs.
//!
//! Each refusal cuts the rate, and the more so the fewer attempts were taken before it. Between refusals the rate grows,
//! slowly at first and then ever faster. The two balance when about one attempt in 25 is refused.

use super::{Stamp, seconds};
use crate::container::Time;

/// The slowest and the fastest rate, in attempts a second.
const SLOWEST: f64 = 0.1;
const FASTEST: f64 = 1e7;
/// The n-th attempt since a refusal raises the rate by n times this share, up to `MOST_GROWTH`.
const GROWTH: f64 = 0.0002;
const MOST_GROWTH: f64 = 0.03;
/// What each attempt raises the rate by on its way back to `Rate::usual`. From far below, it doubles.
const RECOVERY: f64 = 0.2;
/// A cut rests on at most this many attempts that were taken before it.
const LONGEST_RUN: u64 = 16;

pub(super) struct Rate {
    per_second: f64,
    /// The rate before the latest run of refusals. If the server was only pausing, it will take this one again.
    /// It is `FASTEST` while the rate is a guess.
    usual: f64,
    /// The number of the latest attempt that was refused.
    last_refused: u64,
    cut: Cut,
    /// How long that refusal took to come back.
    delay: f64,
    /// The attempts that have kept to the rate since that refusal came.
    run: u64,
}

/// The latest cut. The refusals of attempts that had started by then make it deeper, and do not start another.
#[derive(Default)]
struct Cut {
    /// The number of the last attempt before it.
    after: u64,
    /// The rate before it.
    from: f64,
    taken: u64,
    refused: u64,
}

impl Rate {
    /// `started` is the number of the latest attempt.
    pub(super) fn new(per_second: f64, started: u64) -> Self {
        let per_second = per_second.clamp(SLOWEST, FASTEST);
        let cut = Cut { after: started, from: per_second, taken: LONGEST_RUN, refused: 0 };
        Self { per_second, usual: per_second, last_refused: started, cut, delay: 0.0, run: 0 }
    }

    /// A first guess, which rises quickly until it is refused.
    pub(super) fn guess(per_second: f64) -> Self {
        Self { usual: FASTEST, ..Self::new(per_second, 0) }
    }

    pub(super) fn per_second(&self) -> f64 {
        self.per_second
    }

    /// An attempt starts at this rate. Refusals come back sooner than answers, so no news counts as good news.
    pub(super) fn grow(&mut self) {
        self.run += 1;
        // This many attempts start before the refusal of one is back, and all are lost if the rate is too high.
        let lag = self.per_second * self.delay;
        let run = self.run as f64 - 1.0;
        if self.per_second < self.usual {
            let speed = if self.is_far_below_usual() { 1.0 } else { RECOVERY };
            let growth = if run > lag { speed / (1.0 + lag) } else { 0.0 };
            self.per_second = (self.per_second * (1.0 + growth)).min(self.usual);
        } else {
            // The longer the lag, the later growth begins and the slower it is.
            let caution = 1.0 + lag / 16.0;
            let growth = (GROWTH * (run - 4.0 * lag) / caution).clamp(0.0, MOST_GROWTH) / caution;
            self.per_second = (self.per_second * (1.0 + growth)).min(FASTEST);
        }
    }

    /// The server has taken an attempt. After a time in which it took none, that is the first sign that it is back.
    pub(super) fn taken(&mut self, stamp: Stamp) {
        if self.applies_to(stamp) && self.is_far_below_usual() {
            self.per_second *= 2.0;
        }
    }

    fn is_far_below_usual(&self) -> bool {
        self.usual < FASTEST && 4.0 * self.per_second < self.usual
    }

    /// Whether an attempt started at the present rate, and not before the latest cut.
    pub(super) fn applies_to(&self, stamp: Stamp) -> bool {
        stamp.number > self.cut.after
    }

    pub(super) fn refused(&mut self, stamp: Stamp, started: u64, now: Time) {
        let taken = stamp.number.saturating_sub(self.last_refused + 1);
        if self.applies_to(stamp) {
            self.cut = Cut { after: started, from: self.per_second, taken: 0, refused: 0 };
        }
        let cut = &mut self.cut;
        (cut.taken, cut.refused) = (cut.taken + taken.min(LONGEST_RUN), cut.refused + 1);
        // The share of attempts that were taken. With the margin, a refusal that follows another cuts by two fifths.
        let taken_with_margin = cut.taken as f64 + 1.5;
        let share = taken_with_margin / (taken_with_margin + cut.refused as f64);
        self.per_second = (cut.from * share).min(self.per_second).max(SLOWEST);
        // A guess stays one through the cut that it begins with. A run of refusals lowers the usual rate only slowly.
        if taken > 0 && self.delay > 0.0 && (cut.refused == 1 || self.usual < FASTEST) {
            self.usual = self.per_second;
        } else if cut.refused == 1 && self.usual < FASTEST {
            self.usual *= 0.9;
        }
        (self.last_refused, self.run) = (self.last_refused.max(stamp.number), 0);
        self.delay = seconds(now - stamp.time).max(1e-6);
    }
}
