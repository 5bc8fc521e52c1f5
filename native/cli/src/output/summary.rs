//! The closing summary. Its memory does not grow with the number of calls.

use super::short_time;
use crate::terminal::counted;
use allcall::Code;
use allcall::rows::{Report, ResultRow};
use hdrhistogram::Histogram;
use std::fmt;
use std::time::{Duration, Instant};

/// Counts and latencies of the rows that were written.
pub(crate) struct Summary {
    started: Instant,
    report: Report,
    /// Microseconds, to two digits, of the calls that were sent.
    latencies: Histogram<u64>,
}

impl Summary {
    /// A summary of the run that begins now.
    pub(crate) fn new(quorum: Option<u64>) -> Self {
        let latencies = Histogram::new(2).expect("two digits are a valid precision");
        Self { started: Instant::now(), report: Report::new(quorum), latencies }
    }

    pub(super) fn add(&mut self, row: &ResultRow) {
        self.report.add(row);
        if let Some(outcome) = row.outcome().filter(|outcome| outcome.sent) {
            // The histogram grows to fit, and only refuses spans of many thousand years.
            let _ = self.latencies.record(outcome.elapsed.as_micros() as u64);
        }
    }

    pub(crate) fn report(&self) -> &Report {
        &self.report
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let report = &self.report;
        write!(f, "{} in {}", counted(report.calls(), "call"), short_time(self.started.elapsed()))?;
        for (position, code) in Code::ALL.into_iter().filter(|&code| report.count(code) > 0).enumerate() {
            write!(f, "{} {} {code}", if position == 0 { ':' } else { ',' }, report.count(code))?;
        }
        if report.unsent() > 0 {
            write!(f, " ({} not sent)", report.unsent())?;
        }
        if report.messages() > 0 {
            write!(f, "; {}", counted(report.messages(), "message"))?;
        }
        if self.latencies.len() > 1 {
            let at = |quantile| short_time(Duration::from_micros(self.latencies.value_at_quantile(quantile)));
            write!(f, "\nlatency: p50 {}, p90 {}, p99 {}, max {}", at(0.5), at(0.9), at(0.99), at(1.0))?;
        }
        Ok(())
    }
}
