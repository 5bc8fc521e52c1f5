//! Records a step of a single run, however it ends.

use super::Context;
use super::results::Results;
use crate::StepRun;
use crate::definition::Step;
use allcall_batch::support::lock;
use allcall_tensorflow::graph::Ending;
use std::time::Duration;

/// A step under way. It is recorded when this is dropped, which also happens when another step's failure aborts it.
pub(super) struct TimedStep<'a> {
    context: &'a Context,
    /// Its position among the run's steps. A job of many runs records none.
    position: Option<usize>,
    pub(super) results: Results,
    pub(super) ending: Ending,
}

impl<'a> TimedStep<'a> {
    pub(super) fn start(context: &'a Context, step: &Step, results: Results) -> Self {
        if context.has_many_runs {
            return Self { context, position: None, results, ending: Ending::Stopped };
        }
        let mut runs = lock(&context.step_runs);
        runs.push(StepRun {
            name: step.name.clone(),
            method: step.method.clone(),
            start: context.now() - context.began,
            elapsed: Duration::ZERO,
            calls: 0,
            failed: 0,
            failures: Vec::new(),
            ending: Ending::Stopped,
        });
        Self { context, position: Some(runs.len() - 1), results: results.listing_failures(), ending: Ending::Stopped }
    }
}

impl Drop for TimedStep<'_> {
    fn drop(&mut self) {
        let Some(position) = self.position else { return };
        let mut runs = lock(&self.context.step_runs);
        let Some(run) = runs.get_mut(position) else { return };
        run.elapsed = self.context.now().saturating_sub(self.context.began + run.start);
        (run.calls, run.failed, run.ending) = (self.results.calls, self.results.failed(), self.ending);
        run.failures = self.results.take_failures();
    }
}
