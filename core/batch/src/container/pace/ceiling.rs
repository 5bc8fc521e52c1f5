//! The search for the most attempts that a server takes at once, as one with a concurrency quota needs.
//!
//! Now and then the limit is raised by one, in case the quota has grown. That try costs one refusal. If it
//! succeeds, larger steps follow.

use super::{Allowance, SECOND, Stamp};
use crate::container::{MILLISECOND, NEVER, Time};
use std::collections::VecDeque;

/// How many attempts the server must take before a try at a higher limit, and between the tries that follow a good one.
const TAKEN_BEFORE_TRY: usize = 32;
const TAKEN_BETWEEN_TRIES: usize = 4;
/// The ceiling is gone once more than this many tries in a row have raised the limit by half.
const MOST_TRIES: u32 = 4;
/// A refusal after at least this many attempts were taken costs less than a lower limit would.
const QUIET_RUN: usize = 16;
/// The first rest of a permit, and the longest as a share of the latency.
const FIRST_REST: Time = MILLISECOND / 2;
const LONGEST_REST: f64 = 0.15;
/// How often the rest may double.
const MOST_RESTS: u32 = 3;
/// A ceiling under which nothing has been taken yet is a false one if the load falls this often in one run of refusals.
const MOST_FALLS: usize = 3;

pub(super) struct Ceiling {
    limit: usize,
    /// The limit at which it began, and the number of the last attempt before that.
    first_limit: usize,
    began_after: u64,
    /// The number of the last attempt before the limit changed.
    changed_after: u64,
    /// The attempts taken since that change, since the last refusal under the limit, and since it began.
    taken_since_change: usize,
    taken_since_refusal: usize,
    taken: usize,
    /// The number of the latest attempt that was refused, and the load then.
    last_refused: u64,
    last_load: usize,
    /// How often the load has fallen since an attempt was last not refused.
    falls_in_a_row: usize,
    /// The raises since the last refusal, and the limit before them.
    tries: u32,
    before_tries: usize,
    /// How long a permit rests before it is used again. Some servers, such as grpcio, count a call against their quota
    /// for a moment after they have sent its reply.
    rest: Time,
    /// When each resting permit becomes free.
    resting: VecDeque<Time>,
}

impl Ceiling {
    /// `started` is the number of the latest attempt.
    pub(super) fn new(limit: usize, started: u64) -> Self {
        Self {
            limit,
            first_limit: limit,
            began_after: started,
            changed_after: started,
            taken_since_change: 0,
            taken_since_refusal: 0,
            taken: 0,
            last_refused: 0,
            falls_in_a_row: 0,
            last_load: 0,
            tries: 0,
            before_tries: limit,
            rest: 0,
            resting: VecDeque::new(),
        }
    }

    pub(super) fn limit(&self) -> usize {
        self.limit
    }

    pub(super) fn allowance(&mut self, now: Time) -> Allowance {
        self.resting.drain(..self.resting.partition_point(|&free| free <= now));
        let until = self.resting.front().copied().unwrap_or(NEVER);
        Allowance { limit: self.limit.saturating_sub(self.resting.len()), until }
    }

    /// Whether the server takes well more than it did.
    pub(super) fn has_lifted(&self) -> bool {
        self.tries > MOST_TRIES && 4 * self.limit > 6 * self.before_tries
    }

    /// Whether it has held for long enough to be a real one.
    pub(super) fn has_proved_itself(&self) -> bool {
        self.taken > 4 * TAKEN_BEFORE_TRY.max(self.limit)
    }

    /// Whether refusals have pushed it below where it began.
    pub(super) fn has_fallen(&self) -> bool {
        self.limit < self.first_limit
    }

    /// Whether refusals go on however many attempts run. The latest came with `load` others.
    pub(super) fn is_hopeless(&self, load: usize) -> bool {
        4 * self.limit.min(load + 1) < 3 * self.first_limit || (self.taken == 0 && self.falls_in_a_row >= MOST_FALLS)
    }

    pub(super) fn taken(&mut self, stamp: Stamp, started: u64) {
        self.taken = self.taken.saturating_add((stamp.number > self.began_after).into());
        self.taken_since_refusal = self.taken_since_refusal.saturating_add(1);
        // Only an attempt that found the limit in use says anything about it.
        if stamp.number <= self.changed_after || stamp.running + self.resting.len() + self.limit / 8 < self.limit {
            return;
        }
        self.taken_since_change += 1;
        if self.taken_since_change >= if self.tries == 0 { TAKEN_BEFORE_TRY } else { TAKEN_BETWEEN_TRIES } {
            if self.tries == 0 {
                self.before_tries = self.limit;
            }
            let step = (1 << self.tries.saturating_sub(1).min(16)).min(self.limit.div_ceil(4));
            self.tries += 1;
            self.set_limit(self.limit + step, started);
        }
    }

    /// An attempt that the server took has ended, and frees its permit.
    pub(super) fn ended(&mut self, now: Time) {
        if self.rest > 0 {
            self.resting.push_back(now + self.rest);
        }
    }

    /// The server has refused an attempt while it had `load` others, which take `latency` on average.
    pub(super) fn refused(&mut self, stamp: Stamp, load: usize, latency: f64, started: u64) {
        let is_in_a_row = std::mem::replace(&mut self.last_refused, stamp.number) + 1 == stamp.number;
        let is_lower = load < std::mem::replace(&mut self.last_load, load);
        self.falls_in_a_row = if is_in_a_row { self.falls_in_a_row + usize::from(is_lower) } else { 0 };
        if std::mem::take(&mut self.tries) > 0 {
            return self.set_limit(load.max(self.before_tries).min(self.limit - 1), started);
        }
        if stamp.running > self.limit || std::mem::take(&mut self.taken_since_refusal) >= QUIET_RUN {
            return;
        }
        let longer_rest = FIRST_REST.max(2 * self.rest);
        if longer_rest <= ((latency * LONGEST_REST * SECOND) as Time).min(FIRST_REST << MOST_RESTS) {
            self.rest = longer_rest;
        } else {
            self.set_limit(self.limit - 1, started);
        }
    }

    fn set_limit(&mut self, limit: usize, started: u64) {
        (self.limit, self.changed_after, self.taken_since_change) = (limit, started, 0);
    }
}
