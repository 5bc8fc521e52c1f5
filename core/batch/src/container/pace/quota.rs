//! The search for whatever makes a server refuse attempts: their rate, or the number that run at once.
//!
//! A refusal does not say which, and when calls differ in length, each bound is a poor stand-in for the other. So the
//! first refusal sets a [`Rate`]. If refusals then come only at the highest load that the server has been seen to take,
//! a [`Ceiling`] at that load replaces the rate, for as long as it lets more through.

use super::{Allowance, FIRST_RATE, Stamp, ceiling::Ceiling, rate::Rate, seconds};
use crate::container::Time;

/// The mean latency follows about this many answers.
const LATENCY_MEMORY: u32 = 128;

#[derive(Default)]
pub(super) struct Quota {
    /// `None` until the server refuses.
    rate: Option<Rate>,
    /// While there is one, the rate does not apply.
    ceiling: Option<Ceiling>,
    /// The most attempts that the server has taken at once: since the last refusal, and between the two before.
    highest_taken: [usize; 2],
    /// The load at the last refusal.
    refused_load: usize,
    /// The refusals since the rate came into force.
    refusals: u32,
    /// How many ceilings in a row have done worse than the rate. Each doubles the wait for the next.
    failed_ceilings: u32,
    /// The mean time that an attempt takes, and the number of attempts that it rests on.
    latency: f64,
    measured: u32,
}

impl Quota {
    /// The limit on the attempts that run at once, if there is one.
    pub(super) fn allowance(&mut self, now: Time) -> Option<Allowance> {
        self.ceiling.as_mut().map(|ceiling| ceiling.allowance(now))
    }

    /// The time between two starts, if the server has ever refused.
    pub(super) fn interval(&self) -> Option<f64> {
        let rate = self.rate.as_ref()?;
        Some(if self.ceiling.is_some() { 0.0 } else { 1.0 / rate.per_second() })
    }

    /// An attempt has started as soon as the interval allowed, so a higher rate would be of use.
    pub(super) fn kept_to_rate(&mut self) {
        if let (Some(rate), None) = (&mut self.rate, &self.ceiling) {
            rate.grow();
        }
    }

    /// The server has taken an attempt. `started` is the number of the latest one.
    pub(super) fn taken(&mut self, stamp: Stamp, started: u64) {
        self.highest_taken[0] = self.highest_taken[0].max(stamp.running);
        let Some(ceiling) = &mut self.ceiling else {
            if let Some(rate) = &mut self.rate {
                rate.taken(stamp);
            }
            return;
        };
        ceiling.taken(stamp, started);
        if ceiling.has_proved_itself() {
            self.failed_ceilings = 0;
        }
        if ceiling.has_lifted() {
            // The search starts over, from the load that has been reached.
            self.rate = Some(Rate::new(1.2 * ceiling.limit() as f64 / self.latency, started));
            (self.ceiling, self.refusals) = (None, 0);
        }
    }

    /// An attempt that the server took has ended.
    pub(super) fn ended(&mut self, stamp: Stamp, now: Time) {
        if self.measured == 0 {
            // Any rate so far was a guess.
            self.rate = None;
        }
        self.measured = (self.measured + 1).min(LATENCY_MEMORY);
        self.latency += (seconds(now - stamp.time).max(1e-6) - self.latency) / f64::from(self.measured);
        if let Some(ceiling) = &mut self.ceiling {
            ceiling.ended(now);
        }
    }

    /// The most attempts that the server has lately taken at once, and at least one.
    pub(super) fn highest_taken(&self) -> usize {
        self.highest_taken[0].max(self.highest_taken[1]).max(1)
    }

    /// Whether an attempt started after the rate was last cut.
    pub(super) fn is_news(&self, stamp: Stamp) -> bool {
        self.rate.as_ref().is_none_or(|rate| rate.applies_to(stamp))
    }

    /// Goes back to a rate from before some needless cuts.
    pub(super) fn restore(&mut self, per_second: f64, started: u64) {
        (self.rate, self.ceiling) = (Some(Rate::new(per_second, started)), None);
    }

    pub(super) fn latency(&self) -> f64 {
        self.latency
    }

    /// The server has refused an attempt while it had `load` others.
    pub(super) fn refused(&mut self, stamp: Stamp, load: usize, started: u64, now: Time) {
        // Replies that are on their way back blur the count a little.
        let is_at_the_top = load + load.div_ceil(8) >= self.highest_taken();
        let first_rate = if self.measured == 0 { FIRST_RATE } else { 2.0 * stamp.running as f64 / self.latency };
        let rate = self.rate.get_or_insert_with(|| Rate::guess(first_rate));
        if self.highest_taken[0] > 0 {
            self.highest_taken = [0, self.highest_taken[0]];
        }
        if let Some(ceiling) = &mut self.ceiling {
            ceiling.refused(stamp, load, self.latency, started);
            let is_slower = ceiling.has_fallen() && (ceiling.limit() as f64) < rate.per_second() * self.latency;
            if is_slower || ceiling.is_hopeless(load) {
                *rate = Rate::new(rate.per_second(), started);
                (self.ceiling, self.refusals, self.failed_ceilings) = (None, 0, (self.failed_ceilings + 1).min(5));
            }
            return;
        }
        // A bound of `load` at once lets `load / latency` attempts through in a second.
        let promises_more = self.measured > 0 && load as f64 >= rate.per_second() * self.latency;
        let is_news = rate.applies_to(stamp);
        rate.refused(stamp, started, now);
        self.refusals = self.refusals.saturating_add(is_news.into());
        let is_same_load = std::mem::replace(&mut self.refused_load, load).abs_diff(load) <= load / 8;
        if is_news && is_same_load && promises_more && is_at_the_top && self.refusals >= 2 << self.failed_ceilings {
            self.ceiling = Some(Ceiling::new(load, started));
        }
    }
}
