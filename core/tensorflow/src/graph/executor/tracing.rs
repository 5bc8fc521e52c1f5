//! Keeps the [`Trace`] of a step.

use super::{Executor, Task};
use crate::graph::{Ending, NodeTrace, Trace};
use allcall_batch::Outcome;
use std::collections::HashMap;
use std::time::Duration;

#[derive(Default)]
pub(super) struct Tracer<'a> {
    /// The name and the start of each node that is running outside any function.
    running: HashMap<Task, (&'a str, Duration)>,
    nodes: HashMap<&'a str, NodeTrace>,
}

impl Tracer<'_> {
    fn end(&mut self, task: Task, now: Duration, ending: Ending) {
        let Some((name, began)) = self.running.remove(&task) else { return };
        let node = self.nodes.entry(name).or_default();
        node.elapsed += now.saturating_sub(began);
        node.ending = node.ending.max(ending);
    }

    pub(super) fn finish(mut self, now: Duration) -> Trace {
        for task in Vec::from_iter(self.running.keys().copied()) {
            self.end(task, now, Ending::Stopped);
        }
        self.nodes.into_iter().map(|(name, node)| (name.to_owned(), node)).collect()
    }
}

impl Executor<'_> {
    pub(super) fn trace_start(&mut self, task: Task) {
        if self.tracer.is_none() || self.iterations[task.iteration].program.function.is_some() {
            return;
        }
        let name = self.instruction(task).def.name.as_str();
        if let Some(tracer) = &mut self.tracer {
            tracer.running.insert(task, (name, self.step.host.now()));
            tracer.nodes.entry(name).or_default().runs += 1;
        }
    }

    pub(super) fn trace_end(&mut self, task: Task) {
        if let Some(tracer) = &mut self.tracer {
            tracer.end(task, self.step.host.now(), Ending::Done);
        }
    }

    pub(super) fn trace_failure(&mut self, task: Task) {
        let task = self.outermost_caller(task);
        if let Some(tracer) = &mut self.tracer {
            tracer.end(task, self.step.host.now(), Ending::Failed);
        }
    }

    pub(super) fn trace_call(&mut self, task: Task, outcome: &Outcome) {
        if self.tracer.is_none() {
            return;
        }
        let name = self.instruction(self.outermost_caller(task)).def.name.as_str();
        if let Some(tracer) = &mut self.tracer {
            tracer.nodes.entry(name).or_default().add_call(outcome);
        }
    }
}
