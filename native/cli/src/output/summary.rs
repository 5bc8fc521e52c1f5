//! The closing summary. Its memory does not grow with the number of calls.

use super::grouped::{cause_of, named_addresses};
use super::printer::shortened;
use super::short_time;
use crate::terminal::{counted, inert_line};
use allcall::Code;
use allcall::rows::{Groups, Only, Report, ResultRow};
use hdrhistogram::Histogram;
use std::fmt;
use std::time::{Duration, Instant};

/// The causes of failure that are told apart, those that are shown, and the hosts that are named for each.
const MOST_CAUSES: usize = 100;
const SHOWN_CAUSES: usize = 5;
const NAMED_HOSTS: usize = 8;

/// Counts and latencies of a run's rows, and the causes of its failures.
pub(crate) struct Summary {
    started: Instant,
    report: Report,
    /// What one row stands for.
    noun: &'static str,
    /// Microseconds, to two digits, of the calls that were sent.
    latencies: Histogram<u64>,
    failures: Option<Groups>,
}

impl Summary {
    /// A summary of the run that begins now.
    pub(crate) fn new(quorum: Option<u64>) -> Self {
        let latencies = Histogram::new(2).expect("two digits are a valid precision");
        Self { started: Instant::now(), report: Report::new(quorum), noun: "call", latencies, failures: None }
    }

    /// Calls what it counts by another name.
    pub(crate) fn counting(self, noun: &'static str) -> Self {
        Self { noun, ..self }
    }

    /// Makes it group the failures by cause, for an output that does not tell them itself.
    pub(super) fn group_failures(&mut self) {
        self.failures = Some(Groups::limited(MOST_CAUSES, NAMED_HOSTS).by_cause_alone());
    }

    pub(super) fn add(&mut self, row: &ResultRow) {
        self.report.add(row);
        if let Some(failures) = self.failures.as_mut().filter(|_| Only::Failed.takes(row)) {
            failures.add(row);
        }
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
        write!(f, "{} in {}", counted(report.calls(), self.noun), short_time(self.started.elapsed()))?;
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
        let mut causes = self.failures.as_ref().filter(|_| report.calls() > 1).map(Groups::sorted).unwrap_or_default();
        // What stopped a run stands above the calls that it cancelled.
        causes.sort_by_key(|group| group.code() == Code::Cancelled);
        for group in causes.iter().take(SHOWN_CAUSES) {
            let parts = [cause_of(group), group.value.clone()];
            let cause = Vec::from_iter(parts.iter().flatten().map(|part| shortened(part))).join("; it was ");
            let hosts = named_addresses(group);
            let line = format!("{} {} at {hosts}: {cause}", group.count, group.code());
            write!(f, "\n  {}", inert_line(line.trim_end_matches([':', ' '])))?;
        }
        if causes.len() > SHOWN_CAUSES {
            let rest = causes[SHOWN_CAUSES..].iter().map(|group| group.count).sum();
            write!(f, "\n  {} failed for other causes", counted(rest, &format!("more {}", self.noun)))?;
        }
        Ok(())
    }
}
