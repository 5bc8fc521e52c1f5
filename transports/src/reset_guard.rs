//! Decides when a cancelled stream may be reset, so that no server's guard against floods of resets trips.
//!
//! Such a guard ends the whole connection, with every other call on it. These are the defaults of common servers:
//!
//! | Server | Ends the connection at |
//! |---|---|
//! | Rust's h2 | 20 streams that were reset before it accepted them |
//! | Netty | 200 resets in 30 s |
//! | Envoy | 250 resets of unanswered streams under 2 s old, if those are half of its streams |
//! | nghttp2, under Envoy and Node | 1,000 resets, and then 33 a second |
//!
//! A connection is *worn* before it comes near the last three, and its pool then replaces it. Closing it ends its
//! cancelled streams without any reset. Only while other calls keep it open are further resets sent, late and slowly.

use std::collections::VecDeque;
use std::time::Duration;

/// Cancellations after which the connection should be replaced.
const WORN_AFTER: u32 = 150;
/// Cancellations after which it takes no more calls, even if its replacement is not ready.
const SPENT_AFTER: u32 = 450;
/// Most streams that are reset and not yet known to be accepted.
const MOST_UNACCEPTED: usize = 16;
/// Resets that are sent without a delay.
const PROMPT_RESETS: u32 = 190;
/// How long each later reset is held back.
const DELAY: Duration = Duration::from_millis(2500);
/// Resets that may be sent in bursts.
const UNPACED_RESETS: u32 = 900;
/// The time between later resets.
const PACE: Duration = Duration::from_millis(40);

/// How long answers on other streams get to make a probe needless.
const BEFORE_PROBE: Duration = Duration::from_millis(20);
/// A server that takes longer than this over a probe may be dead.
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);
/// How long a server gets to accept the streams that it has read.
const AFTER_PROBE: Duration = Duration::from_millis(100);

/// The cancelled streams of one connection. `T` is what its owner needs to reset one.
///
/// Each stream has a number, which rises in the order of opening. A server accepts streams in that order, so an answer
/// on one shows that all earlier ones are accepted. Where no answer comes, the owner sends a *probe*: any frame that
/// the server must acknowledge.
pub(crate) struct ResetGuard<T> {
    waiting: VecDeque<Cancelled<T>>,
    cancellations: u32,
    resets: u32,
    last_reset_at: Duration,
    last_cancelled: u64,
    last_accepted: u64,
    /// The streams that were reset, and are not known to be accepted.
    unaccepted: Vec<u64>,
    probe: Option<Probe>,
}

struct Cancelled<T> {
    stream: T,
    number: u64,
    /// When the guard first saw a time after the cancellation.
    since: Option<Duration>,
}

#[derive(Clone, Copy)]
enum Probe {
    Planned { at: Duration },
    Sent { up_to: u64, timeout_at: Duration },
    Answered { up_to: u64, accepted_at: Duration },
    Unanswered,
}

impl<T> ResetGuard<T> {
    pub(crate) fn new() -> Self {
        Self {
            waiting: VecDeque::new(),
            cancellations: 0,
            resets: 0,
            last_reset_at: Duration::ZERO,
            last_cancelled: 0,
            last_accepted: 0,
            unaccepted: Vec::new(),
            probe: None,
        }
    }

    /// Takes a stream, until [`next_reset`](Self::next_reset) gives it back.
    pub(crate) fn cancel(&mut self, number: u64, stream: T) {
        self.cancellations = self.cancellations.saturating_add(1);
        self.last_cancelled = self.last_cancelled.max(number);
        self.waiting.push_back(Cancelled { stream, number, since: None });
    }

    /// Notes that the server has answered on a stream.
    pub(crate) fn answered(&mut self, number: u64) {
        self.last_accepted = self.last_accepted.max(number);
    }

    /// Whether the connection should be replaced.
    pub(crate) fn is_worn(&self) -> bool {
        self.cancellations >= WORN_AFTER
    }

    /// Whether the connection must take no more calls: it is far past worn, or it has left a probe unanswered and may
    /// be dead.
    pub(crate) fn is_spent(&self) -> bool {
        self.cancellations >= SPENT_AFTER || matches!(self.probe, Some(Probe::Unanswered))
    }

    /// Acts on the time. Returns whether a probe must be sent now.
    pub(crate) fn advance(&mut self, now: Duration) -> bool {
        for cancelled in self.waiting.iter_mut().rev().take_while(|cancelled| cancelled.since.is_none()) {
            cancelled.since = Some(now);
        }
        if let Some(Probe::Answered { up_to, accepted_at }) = self.probe
            && now >= accepted_at
        {
            self.answered(up_to);
            self.probe = None;
        }
        let needs_probe = self.last_cancelled > self.last_accepted;
        match self.probe {
            None if needs_probe => self.probe = Some(Probe::Planned { at: now + BEFORE_PROBE }),
            Some(Probe::Planned { .. }) if !needs_probe => self.probe = None,
            Some(Probe::Planned { at }) if now >= at => {
                self.probe = Some(Probe::Sent { up_to: self.last_cancelled, timeout_at: now + PROBE_TIMEOUT });
                return true;
            }
            Some(Probe::Sent { timeout_at, .. }) if now >= timeout_at => self.probe = Some(Probe::Unanswered),
            _ => {}
        }
        false
    }

    /// Notes that the server has acknowledged the probe, if one was sent.
    pub(crate) fn probe_answered(&mut self, at: Duration) {
        match self.probe {
            Some(Probe::Sent { up_to, .. }) => {
                self.probe = Some(Probe::Answered { up_to, accepted_at: at + AFTER_PROBE });
            }
            Some(Probe::Unanswered) => self.probe = None,
            _ => {}
        }
    }

    /// The next stream to reset now. Those that are no longer open are dropped on the way.
    pub(crate) fn next_reset(&mut self, now: Duration, is_open: impl Fn(&T) -> bool) -> Option<T> {
        while !is_open(&self.waiting.front()?.stream) {
            self.waiting.pop_front();
        }
        self.unaccepted.retain(|&number| number > self.last_accepted);
        if self.next_reset_at()? > now {
            return None;
        }
        let Cancelled { stream, number, .. } = self.waiting.pop_front()?;
        if number > self.last_accepted {
            self.unaccepted.push(number);
        }
        self.resets = self.resets.saturating_add(1);
        self.last_reset_at = now;
        Some(stream)
    }

    /// When `advance` or `next_reset` will next have something to do by themselves.
    pub(crate) fn next_wake(&self) -> Option<Duration> {
        let probe = match self.probe {
            Some(
                Probe::Planned { at } | Probe::Sent { timeout_at: at, .. } | Probe::Answered { accepted_at: at, .. },
            ) => Some(at),
            Some(Probe::Unanswered) | None => None,
        };
        probe.into_iter().chain(self.next_reset_at()).min()
    }

    /// `None` if no stream waits, or the first must be accepted before it is reset.
    fn next_reset_at(&self) -> Option<Duration> {
        let first = self.waiting.front()?;
        if first.number > self.last_accepted && self.unaccepted.len() >= MOST_UNACCEPTED {
            return None;
        }
        let since = first.since?;
        Some(match self.resets {
            ..PROMPT_RESETS => since,
            PROMPT_RESETS..UNPACED_RESETS => since + DELAY,
            UNPACED_RESETS.. => (since + DELAY).max(self.last_reset_at + PACE),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Cancels streams at time zero, and gives the time of each reset, in milliseconds.
    fn reset_times(streams: u64, answers_probes: bool) -> (Vec<u128>, ResetGuard<u64>) {
        let (mut guard, mut times) = (ResetGuard::new(), Vec::new());
        (1..=streams).for_each(|number| guard.cancel(number, number));
        let mut next = Some(Duration::ZERO);
        while let Some(now) = next {
            if guard.advance(now) && answers_probes {
                guard.probe_answered(now);
            }
            while guard.next_reset(now, |_| true).is_some() {
                times.push(now.as_millis());
            }
            next = guard.next_wake();
        }
        (times, guard)
    }

    #[test]
    fn a_flood_of_cancellations_stays_under_every_servers_limit() {
        let (times, guard) = reset_times(2000, true);
        let sent_by = |millis| times.iter().filter(|&&time| time <= millis).count();
        assert_eq!([0, 119, 120, 2499, 2500, 3500].map(sent_by), [16, 16, 190, 190, 900, 925]);
        assert_eq!(times.len(), 2000);
        assert!(guard.is_worn() && guard.is_spent());
    }

    #[test]
    fn a_server_that_ignores_the_probe_gets_no_more_resets() {
        let (times, guard) = reset_times(100, false);
        assert_eq!(times.len(), 16);
        assert!(guard.is_spent() && !guard.is_worn());
    }

    #[test]
    fn streams_before_an_answered_one_need_no_probe_and_ended_ones_no_reset() {
        let mut guard = ResetGuard::new();
        (1..=100).for_each(|number| guard.cancel(number, number));
        guard.answered(101);
        assert!(!guard.advance(Duration::ZERO));
        assert_eq!(std::iter::from_fn(|| guard.next_reset(Duration::ZERO, |number| number % 2 == 0)).count(), 50);
        assert_eq!(guard.next_wake(), None);
    }
}
