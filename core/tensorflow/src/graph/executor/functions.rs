//! Function calls, and the conditionals and loops that are made of them.

use super::frames::{Frame, Invocation};
use super::{CountedTensor, Executor, Task};
use crate::graph::compile::{Action, FunctionId};
use crate::tensor::{Tensor, with_type};
use allcall_batch::{Code, Status};

/// What a node does once the function that it called has returned.
pub(super) enum AfterReturn {
    /// The function's results are the node's outputs.
    Finish,
    /// The function was a loop's condition. If it is true, run the body on these values; otherwise they are the
    /// outputs.
    RunBodyIfTrue(Vec<Option<CountedTensor>>),
    /// The function was a loop's body. Call the condition on its results.
    RunCondition,
}

impl Executor<'_> {
    pub(super) fn call(
        &mut self,
        task: Task,
        function: FunctionId,
        arguments: Vec<Option<CountedTensor>>,
        then: AfterReturn,
    ) -> Result<(), Status> {
        let program = &self.plan.library.programs[function];
        let Frame { device, depth, .. } = self.frames[self.iterations[task.iteration].frame];
        let limit = self.step.host.options.max_call_depth;
        if depth >= limit {
            let message = format!("function calls are nested more than the limit of {limit} deep");
            return Err(Status::new(Code::ResourceExhausted, message));
        }
        // One iteration of a `While` calls two functions, and counts once.
        if !matches!(then, AfterReturn::RunCondition) {
            self.count_iteration()?;
        }
        let results = vec![None; program.results];
        self.open(program, device, depth + 1, Invocation { caller: Some((task, then)), arguments, results });
        Ok(())
    }

    /// Takes the results of a unit or function. If that finishes the calling node, gives that node's iteration.
    pub(super) fn returned(&mut self, body: Invocation) -> Result<Option<usize>, Status> {
        let Invocation { caller, mut results, .. } = body;
        let Some((task, then)) = caller else {
            self.units_running -= 1;
            self.results.append(&mut results);
            return Ok(None);
        };
        let instruction = self.instruction(task);
        let next = match (then, &instruction.action) {
            (AfterReturn::RunCondition, &Action::While { condition, .. }) => {
                (condition, results.clone(), AfterReturn::RunBodyIfTrue(results))
            }
            (AfterReturn::RunBodyIfTrue(mut values), &Action::While { body, .. }) => match results.pop().flatten() {
                Some(verdict) if is_true(&verdict.tensor) => (body, values, AfterReturn::RunCondition),
                Some(_) => return self.finish_call(task, &mut values),
                None => return Err(self.error_at(task, Status::invalid_argument("its condition is dead"))),
            },
            _ => return self.finish_call(task, &mut results),
        };
        self.call(task, next.0, next.1, next.2).map(|()| None).map_err(|status| self.error_at(task, status))
    }

    fn finish_call(&mut self, task: Task, results: &mut [Option<CountedTensor>]) -> Result<Option<usize>, Status> {
        self.emit(task, results);
        Ok(Some(task.iteration))
    }
}

/// TensorFlow's rule: a scalar is true unless it is zero or empty, and any other tensor if it has elements.
pub(in crate::graph) fn is_true(tensor: &Tensor) -> bool {
    match tensor.shape() {
        [] => with_type!(tensor.dtype(), T => tensor.item::<T>().is_ok_and(|value| value != T::default())),
        _ => !tensor.is_empty(),
    }
}
