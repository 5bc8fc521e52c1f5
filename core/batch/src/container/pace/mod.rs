//! What one server can take, as learnt from its answers. There is no I/O here, and no knowledge of calls.
//!
//! A server that has too much to do either queues attempts or refuses them. So two searches run side by side, and the
//! stricter one holds: [`LatencyLimit`] keeps the server's queue short, and [`Quota`] stays under whatever makes it
//! refuse. Latencies and rates are in seconds, as floats.

mod ceiling;
mod chance;
mod latency;
mod quota;
mod rate;

use super::{MILLISECOND, NEVER, Time};
use chance::Chance;
use latency::LatencyLimit;
use quota::Quota;

const SECOND: f64 = 1e9;
/// The rate to start from, in attempts a second, when there is nothing to work one out from.
const FIRST_RATE: f64 = 20.0;
/// Timers fire late by about this much. Making up for it keeps high rates within reach. At a low rate it would only bring
/// two attempts too close together.
const CATCH_UP: Time = 2 * MILLISECOND;

/// How things stood when an attempt started.
#[derive(Clone, Copy)]
pub(super) struct Stamp {
    pub(super) time: Time,
    /// Its position among the attempts at this server, from 1.
    pub(super) number: u64,
    /// The attempts then running there, itself included.
    running: usize,
    /// How many attempts the server had refused by then.
    refusals: u64,
}

/// What a server may be sent now.
pub(super) struct Allowance {
    /// The most attempts that may run at once.
    pub(super) limit: usize,
    /// When the limit will rise by itself, or `NEVER`.
    pub(super) until: Time,
}

/// What the batch lets a server's limit grow to.
#[derive(Clone, Copy)]
pub(super) struct Bounds {
    /// The timeout of the call that has just been measured, which a queue must not use up.
    pub(super) timeout: Time,
    /// About how many calls the batch has.
    pub(super) calls: u64,
    /// The most attempts at once that its options allow.
    pub(super) most: usize,
}

#[derive(Default)]
pub(super) struct Pace {
    latency: LatencyLimit,
    quota: Quota,
    chance: Chance,
    /// The number of the latest attempt.
    started: u64,
    refusals: u64,
    /// When the latest attempt was due.
    last_start: Time,
    paused_until: Time,
}

impl Pace {
    pub(super) fn allowance(&mut self, now: Time) -> Allowance {
        let due = self.next_start();
        if due > now {
            return Allowance { limit: 0, until: due };
        }
        let quota = self.quota.allowance(now).unwrap_or(Allowance { limit: usize::MAX, until: NEVER });
        Allowance { limit: quota.limit.min(self.latency.limit()), ..quota }
    }

    /// About how long it takes for another attempt to start and be answered.
    pub(super) fn time_to_next_answer(&self) -> Time {
        self.interval().saturating_add((self.quota.latency() * SECOND) as Time)
    }

    fn next_start(&self) -> Time {
        self.last_start.saturating_add(self.interval()).max(self.paused_until)
    }

    /// The time between two starts.
    fn interval(&self) -> Time {
        // Until the first refusal, the limit is filled over half of a call's time. That refusal can then come back soon
        // enough to stop most of the attempts that would follow it.
        let time = if self.latency.is_starting() { self.quota.latency() / 2.0 } else { 0.0 };
        (self.quota.interval().unwrap_or(time / self.latency.limit() as f64) * SECOND) as Time
    }

    /// An attempt starts. `running` includes it.
    pub(super) fn start(&mut self, running: usize, now: Time) -> Stamp {
        let (due, interval) = (self.next_start(), self.interval());
        self.last_start =
            if interval == 0 || interval > 2 * CATCH_UP { now } else { due.max(now.saturating_sub(CATCH_UP)).min(now) };
        self.started += 1;
        if now <= due.saturating_add(interval).saturating_add(CATCH_UP / 2) {
            self.quota.kept_to_rate();
        }
        Stamp { time: now, number: self.started, running, refusals: self.refusals }
    }

    /// The server has answered an attempt with anything but a refusal.
    pub(super) fn answered(&mut self, stamp: Stamp, bounds: Bounds, now: Time) {
        self.taken(stamp);
        self.quota.ended(stamp, now);
        self.latency.measure(stamp, bounds, self.started, now);
    }

    /// An attempt has timed out at a server that answered not long ago, so it may have stood in a queue.
    pub(super) fn timed_out(&mut self, stamp: Stamp, bounds: Bounds, now: Time) {
        self.latency.measure(stamp, bounds, self.started, now);
    }

    /// An attempt has failed after a long time in which the server answered nothing. Sending less will not help such a
    /// server, and would make the batch wait out its timeouts a few at a time. So the limit grows, up to `most`.
    pub(super) fn unanswered(&mut self, stamp: Stamp, most: usize) {
        self.quota = Quota::default();
        self.latency.widen(stamp, most);
    }

    /// The server has taken a stream. Its length says nothing about a queue, so the limit grows, up to `most`.
    pub(super) fn opened(&mut self, stamp: Stamp, most: usize) {
        self.taken(stamp);
        self.latency.widen(stamp, most);
    }

    /// Makes room for more attempts than ran with this one, up to `most`.
    pub(super) fn widen(&mut self, stamp: Stamp, most: usize) {
        self.latency.widen(stamp, most);
    }

    /// A stream that was open has ended.
    pub(super) fn closed(&mut self, stamp: Stamp, now: Time) {
        self.quota.ended(stamp, now);
    }

    fn taken(&mut self, stamp: Stamp) {
        self.chance.taken();
        self.quota.taken(stamp, self.started);
    }

    /// The server has refused an attempt as overload.
    pub(super) fn refused(&mut self, stamp: Stamp, now: Time) {
        // Attempts whose refusals were on their way back counted as running, but were no load on the server.
        let load = (stamp.running - 1).saturating_sub((self.refusals - stamp.refusals) as usize);
        self.refusals += 1;
        match self.chance.judge(self.quota.is_news(stamp), load >= self.quota.highest_taken(), self.started, now) {
            chance::Verdict::Overload => self.quota.refused(stamp, load, self.started, now),
            chance::Verdict::Chance => {}
            chance::Verdict::ChanceAllAlong(rate) => self.quota.restore(rate, self.started),
        }
        // Starts that were missed are not made up for at a server that is refusing.
        self.last_start = self.last_start.max(now.saturating_sub(self.interval()));
    }

    /// Starts nothing before `time`.
    pub(super) fn pause_until(&mut self, time: Time) {
        self.paused_until = self.paused_until.max(time);
    }
}

fn seconds(time: Time) -> f64 {
    time as f64 / SECOND
}
