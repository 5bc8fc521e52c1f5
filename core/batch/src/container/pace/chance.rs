//! Refusals that have nothing to do with the load, such as those of one bad machine behind a balancer.
//!
//! Slowing down for each would bring a batch to a halt. They show themselves in that the server takes most attempts, and
//! yet throughput falls again and again. When a real limit drops, throughput falls once and then stays. Once chance has
//! been found out, its share of refusals is passed over for a while.

use super::{FIRST_RATE, seconds};
use crate::container::Time;

/// Throughput is measured over *spans*, each of which has this many refusals that cut the pace.
const SPAN: u32 = 5;
/// More refusals than this for each attempt taken are always due to overload.
const MOST_PER_TAKEN: f64 = 1.5;
/// Chance is to blame when this many periods in a row each had at most `FALL` times the throughput of the one before.
const FALLS: usize = 3;
const FALL: f64 = 0.8;
/// The lengths of those periods, in spans. The rarer the refusals, the slower the fall.
const PERIODS: [usize; 4] = [1, 2, 4, 8];
/// Under this throughput there is hardly any further to fall, so frequent refusals are enough.
const STALLED: f64 = 0.5;
const FREQUENT_PER_TAKEN: f64 = 0.15;
/// For how many taken attempts a share is believed at first. That doubles each time that one is found again.
const FIRST_LIFE: u64 = 2000;
/// The longest run of refusals that chance may explain.
const MOST_CREDIT: f64 = 12.0;

/// What a refusal was due to.
pub(super) enum Verdict {
    Overload,
    Chance,
    /// Chance, as were the earlier ones that counted as overload. This rate would undo their cuts.
    ChanceAllAlong(f64),
}

#[derive(Default)]
pub(super) struct Chance {
    /// The refusals that chance explains for each attempt taken, and for how many more of those.
    per_taken: f64,
    life: u64,
    times_found: u32,
    /// How many refusals chance would explain now.
    credit: f64,
    span: OpenSpan,
    /// The latest spans, since one that only overload could explain.
    history: Vec<Counts>,
}

#[derive(Default)]
struct OpenSpan {
    since: Time,
    /// The number of the last attempt before it.
    after: u64,
    refused: u64,
    /// The refusals that cut the pace, and those of them that a concurrency quota could explain.
    cuts: u32,
    at_the_top: u32,
}

#[derive(Clone, Copy)]
struct Counts {
    taken: f64,
    refused: f64,
    seconds: f64,
}

impl Counts {
    fn of(spans: &[Self]) -> Self {
        let sum = |part: fn(&Self) -> f64| spans.iter().map(part).sum();
        Self { taken: sum(|span| span.taken), refused: sum(|span| span.refused), seconds: sum(|span| span.seconds) }
    }

    fn throughput(self) -> f64 {
        self.taken / self.seconds
    }
}

impl Chance {
    pub(super) fn taken(&mut self) {
        self.life = self.life.saturating_sub(1);
        self.credit = if self.life > 0 { (self.credit + self.per_taken).min(MOST_CREDIT) } else { 0.0 };
    }

    /// Counts a refusal. It `is_news` if its attempt started after the last cut, and `is_at_the_top` if a concurrency
    /// quota could explain it. `started` is the number of the latest attempt.
    pub(super) fn judge(&mut self, is_news: bool, is_at_the_top: bool, started: u64, now: Time) -> Verdict {
        self.span.refused += 1;
        if self.credit >= 1.0 {
            self.credit -= 1.0;
            return Verdict::Chance;
        }
        self.span.cuts += u32::from(is_news);
        self.span.at_the_top += u32::from(is_news && is_at_the_top);
        if self.span.cuts < SPAN {
            return Verdict::Overload;
        }
        self.end_span(started, now);
        let Some(fall) = self.fall() else { return Verdict::Overload };
        let (all, rate) = (Counts::of(fall), (2.0 * fall[0].throughput()).max(FIRST_RATE));
        // Twice the measured share leaves room for bad luck.
        (self.per_taken, self.credit) = (2.0 * all.refused / all.taken, MOST_CREDIT);
        (self.life, self.times_found) = (FIRST_LIFE << self.times_found.min(20), self.times_found + 1);
        self.history.clear();
        Verdict::ChanceAllAlong(rate)
    }

    fn end_span(&mut self, started: u64, now: Time) {
        let span = std::mem::replace(&mut self.span, OpenSpan { since: now, after: started, ..OpenSpan::default() });
        let (taken, refused) = ((started - span.after).saturating_sub(span.refused) as f64, span.refused as f64);
        if refused > MOST_PER_TAKEN * taken || span.at_the_top == SPAN {
            return self.history.clear();
        }
        if self.history.len() == (FALLS + 1) * PERIODS[PERIODS.len() - 1] {
            self.history.remove(0);
        }
        self.history.push(Counts { taken, refused, seconds: seconds(now - span.since + 1) });
    }

    /// The latest spans, if only chance explains them.
    fn fall(&self) -> Option<&[Counts]> {
        PERIODS.into_iter().find_map(|length| {
            let spans = &self.history[self.history.len().checked_sub((FALLS + 1) * length)?..];
            let periods = Vec::from_iter(spans.chunks(length).map(Counts::of));
            let is_explained = |earlier: Counts, later: Counts| {
                let is_stalled = later.throughput() < STALLED && later.refused > FREQUENT_PER_TAKEN * later.taken;
                is_stalled || later.throughput() < FALL * earlier.throughput()
            };
            periods.windows(2).all(|pair| is_explained(pair[0], pair[1])).then_some(spans)
        })
    }
}
