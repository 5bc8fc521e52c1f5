//! The limit that latency sets: high enough to keep a server busy, and low enough to keep its queue short.
//!
//! The limit changes after each *round* of answers. It falls if nearly all of them took several times the *base*, which
//! is the latency without a queue. Otherwise it grows. Latency has other causes than a queue, so a new latency becomes
//! the base if it does not follow the limit up or down.

use super::{Bounds, Stamp, seconds};
use crate::container::Time;

const FIRST_LIMIT: usize = 4;
/// Only the risk of timeouts brings the limit below this one.
const HARMLESS_LIMIT: usize = 8;
/// While there is no sign of a queue, a limit under this one grows fourfold.
const SMALL_LIMIT: usize = 32;
/// An answer is late once it has taken this multiple of the base, and `SLACK` more.
const TOLERANCE: f64 = 3.0;
/// A queue this short does no harm, and a fast server works best with one.
const SLACK: f64 = 0.02;
/// The fewest answers in a round, once the limit has stopped growing.
const FEWEST_ANSWERS: usize = 16;

pub(super) struct LatencyLimit {
    limit: usize,
    base: f64,
    /// Whether every round so far has raised the limit.
    is_starting: bool,
    round: Round,
    previous: Option<Round>,
}

/// The answers to attempts that started under the present limit.
#[derive(Clone, Copy, Default)]
struct Round {
    /// The number of the last attempt under another limit.
    after: u64,
    answers: usize,
    /// Those that came in about the base time, and those that were late.
    prompt: usize,
    late: usize,
    latency_sum: f64,
    running_sum: usize,
    most_running: usize,
}

impl Round {
    fn mean_latency(&self) -> f64 {
        self.latency_sum / self.answers as f64
    }

    fn mean_running(&self) -> f64 {
        self.running_sum as f64 / self.answers as f64
    }
}

impl Default for LatencyLimit {
    fn default() -> Self {
        Self { limit: FIRST_LIMIT, base: f64::INFINITY, is_starting: true, round: Round::default(), previous: None }
    }
}

impl LatencyLimit {
    pub(super) fn limit(&self) -> usize {
        self.limit
    }

    pub(super) fn is_starting(&self) -> bool {
        self.is_starting
    }

    /// Makes room for four times the attempts that ran with this one, up to `most`.
    pub(super) fn widen(&mut self, stamp: Stamp, most: usize) {
        self.limit = self.limit.max((4 * stamp.running).min(most));
    }

    /// An attempt has taken until `now`. `started` is the number of the latest attempt.
    pub(super) fn measure(&mut self, stamp: Stamp, bounds: Bounds, started: u64, now: Time) {
        let round = &mut self.round;
        if stamp.number <= round.after {
            return;
        }
        let latency = seconds(now - stamp.time).max(1e-6);
        round.answers += 1;
        round.prompt += usize::from(latency < 1.25 * self.base + SLACK / 4.0);
        round.late += usize::from(latency > TOLERANCE * self.base + SLACK);
        round.latency_sum += latency;
        round.running_sum += stamp.running;
        round.most_running = round.most_running.max(stamp.running);

        let is_urgent = round.answers > 1 && round.mean_latency() > longest_latency(self.base, bounds.timeout);
        let needed = if self.is_starting { self.limit / 2 } else { round.most_running.max(FEWEST_ANSWERS) };
        if round.answers >= needed || is_urgent {
            self.end_round(bounds, started);
        }
    }

    fn end_round(&mut self, bounds: Bounds, started: u64) {
        self.update_base();
        // If a quota shows itself, a whole limit's worth of attempts may be refused. So the limit is kept to a small part
        // of the batch, and to a smaller one if calls are so quick that more rounds cost little.
        let part = if self.base < SLACK / 2.0 { (bounds.calls / 16).max(32) } else { (bounds.calls / 8).max(64) };
        let most = bounds.most.min(usize::try_from(part).unwrap_or(usize::MAX));
        let limit = self.next_limit(bounds.timeout).min(most).max(1);
        self.is_starting &= limit > self.limit;
        let after = if limit == self.limit { self.round.after } else { started };
        (self.limit, self.round) = (limit, Round { after, ..Round::default() });
    }

    fn update_base(&mut self) {
        let latency = self.round.mean_latency();
        self.base = self.base.min(latency);
        let Some(earlier) = self.previous.replace(self.round) else { return };
        // Behind a queue, latency changes by the same factor as the load. It has not followed if it changed by less than
        // the square root of that.
        let (load, delay) = (self.round.mean_running() / earlier.mean_running(), latency / earlier.mean_latency());
        if (load > 1.3 && delay * delay < load) || (load < 1.0 / 1.3 && delay * delay > load) {
            self.base = latency.min(earlier.mean_latency());
            self.round.late = 0;
        } else if self.limit <= HARMLESS_LIMIT && self.is_queueing() {
            // The limit will not fall any further, so only a higher one can show whether this is a queue.
            self.round.late = 0;
        }
    }

    /// A queue delays every call, whereas calls that are slow by nature leave the others alone.
    fn is_queueing(&self) -> bool {
        4 * self.round.late > 3 * self.round.answers
    }

    fn next_limit(&self, timeout: Time) -> usize {
        let Round { answers, prompt, most_running, .. } = self.round;
        let (running, latency) = (self.round.mean_running(), self.round.mean_latency());
        let longest = longest_latency(self.base, timeout);
        if latency > longest {
            return ((running * longest / latency) as usize).min(self.limit - 1);
        }
        if self.is_queueing() {
            // That about empties the queue, so a base that is too high gets measured again.
            return most_running.div_ceil(4).max(HARMLESS_LIMIT).min(self.limit);
        }
        // Another limit may have kept this one from being reached, and then it has not been tested.
        if 2 * most_running < self.limit {
            return self.limit;
        }
        let is_flat = 2 * prompt >= answers;
        let wanted = match is_flat {
            true if self.is_starting && self.limit < SMALL_LIMIT => 4 * self.limit,
            true => 2 * self.limit,
            false if self.is_starting => 2 * self.limit,
            false => self.limit + self.limit.div_ceil(2),
        };
        // At worst the server is already busy, and each further attempt only adds to its queue.
        let safe = if is_flat { most_running as f64 } else { running } * longest / latency;
        wanted.min(safe.ceil() as usize).max(self.limit)
    }
}

/// A queue may use up a part of the time between the base and the timeout. The rest is for calls that are slow.
fn longest_latency(base: f64, timeout: Time) -> f64 {
    0.6 * base.min(seconds(timeout)) + 0.4 * seconds(timeout)
}
