//! The closing summary. Its memory does not grow with the number of calls.

use super::short_time;
use crate::terminal::counted;
use allcall::{Code, Outcome};
use hdrhistogram::Histogram;
use std::fmt;
use std::time::{Duration, Instant};

/// Counts and latencies of the calls that have ended.
pub(crate) struct Summary {
    started: Instant,
    by_code: [u64; Code::ALL.len()],
    unsent: u64,
    messages: u64,
    /// Microseconds, to two digits, of the calls that were sent.
    latencies: Histogram<u64>,
}

impl Summary {
    /// A summary of the run that began at `started`.
    pub(crate) fn new(started: Instant) -> Self {
        let latencies = Histogram::new(2).expect("two digits are a valid precision");
        Self { started, by_code: Default::default(), unsent: 0, messages: 0, latencies }
    }

    /// Counts a call.
    pub(crate) fn add(&mut self, outcome: &Outcome) {
        self.by_code[outcome.code() as usize] += 1;
        if outcome.sent {
            // The histogram grows to fit, and only refuses spans of many thousand years.
            let _ = self.latencies.record(outcome.elapsed.as_micros() as u64);
        } else {
            self.unsent += 1;
        }
    }

    /// Counts a message of a stream.
    pub(crate) fn add_message(&mut self) {
        self.messages += 1;
    }

    /// The calls that have ended.
    pub(crate) fn calls(&self) -> u64 {
        self.by_code.iter().sum()
    }

    /// The calls that were OK.
    pub(crate) fn succeeded(&self) -> u64 {
        self.by_code[Code::Ok as usize]
    }

    /// The calls that were not.
    pub(crate) fn failed(&self) -> u64 {
        self.calls() - self.succeeded()
    }

    pub(super) fn messages(&self) -> u64 {
        self.messages
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in {}", counted(self.calls(), "call"), short_time(self.started.elapsed()))?;
        let counts = Code::ALL.iter().zip(self.by_code).filter(|&(_, count)| count > 0);
        for (position, (code, count)) in counts.enumerate() {
            write!(f, "{} {count} {code}", if position == 0 { ':' } else { ',' })?;
        }
        if self.unsent > 0 {
            write!(f, " ({} not sent)", self.unsent)?;
        }
        if self.messages > 0 {
            write!(f, "; {}", counted(self.messages, "message"))?;
        }
        if self.latencies.len() > 1 {
            let at = |quantile| short_time(Duration::from_micros(self.latencies.value_at_quantile(quantile)));
            write!(f, "\nlatency: p50 {}, p90 {}, p99 {}, max {}", at(0.5), at(0.9), at(0.99), at(1.0))?;
        }
        Ok(())
    }
}
