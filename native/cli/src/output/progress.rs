//! The progress bar on stderr.

use super::printer::shortened;
use crate::terminal::{self, counted};
use allcall::{Backlog, rows::Report};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressState, ProgressStyle};
use std::fmt::Write;
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(100);
const SPINNER: &str = "{spinner} {human_pos} done  {rate}  {elapsed}  {msg}";
const BAR: &str = "{bar:30} {human_pos}/{human_len}  {rate}  {eta} left  {msg}";
/// Streams have no rate, and no end that could be foreseen.
const STREAMS: &str = "{spinner} {human_pos} ended  {elapsed}  {msg}";

/// A bar, or a spinner while the number of calls is unknown. Clones are the same bar.
#[derive(Clone)]
pub(crate) struct Progress {
    bar: Option<ProgressBar>,
    updated: Option<Instant>,
}

impl Progress {
    /// A bar that is not drawn yet, and never is unless `is_shown`.
    pub(crate) fn new(is_shown: bool) -> Self {
        let bar = is_shown.then(|| {
            let bar = ProgressBar::with_draw_target(None, ProgressDrawTarget::hidden());
            bar.set_style(style(SPINNER));
            terminal::set_bar(&bar);
            bar
        });
        Self { bar, updated: None }
    }

    /// Starts drawing.
    pub(crate) fn start(&self) {
        if let Some(bar) = &self.bar {
            tokio::spawn(show_later(bar.clone()));
        }
    }

    /// Whether anything is drawn.
    pub(crate) fn is_shown(&self) -> bool {
        self.bar.is_some()
    }

    /// Turns the spinner into a bar.
    pub(crate) fn set_total(&self, calls: u64) {
        if let Some(bar) = &self.bar {
            bar.set_style(style(BAR));
            bar.set_length(calls);
        }
    }

    /// Shows where the run stands, unless it has only just been shown.
    pub(crate) fn update(&mut self, report: &Report, backlog: impl FnOnce() -> Backlog) {
        let Some(bar) = self.bar.as_ref().filter(|_| self.updated.is_none_or(|at| at.elapsed() >= TICK / 2)) else {
            return;
        };
        self.updated = Some(Instant::now());
        let Backlog { succeeded, failed, awaited, .. } = backlog();
        let all_failed = report.failed() + failed;
        let failures = (all_failed > 0).then(|| format!("{all_failed} failed"));
        let messages = (report.messages() > 0).then(|| counted(report.messages(), "message"));
        let awaited =
            awaited.map(|address| format!("waiting for {}", terminal::inert_line(&shortened(address.as_str()))));
        if messages.is_some() {
            bar.set_style(style(STREAMS));
        }
        bar.set_position(report.calls() + succeeded + failed);
        bar.set_message(Vec::from_iter(failures.into_iter().chain(messages).chain(awaited)).join("  "));
    }

    /// Removes the bar for good.
    pub(crate) fn clear(&self) {
        if let Some(bar) = &self.bar {
            bar.finish_and_clear();
        }
    }
}

/// A quick run shows no bar, which could only get mixed up with what `jq` or `head` prints.
async fn show_later(bar: ProgressBar) {
    tokio::time::sleep(2 * TICK).await;
    if !bar.is_finished() {
        bar.set_draw_target(ProgressDrawTarget::stderr());
        bar.enable_steady_tick(TICK);
    }
}

fn style(template: &str) -> ProgressStyle {
    let rate = |state: &ProgressState, out: &mut dyn Write| write!(out, "{:.0}/s", state.per_sec()).unwrap_or(());
    ProgressStyle::with_template(template).expect("the template is well formed").with_key("rate", rate)
}
