//! Runs the nodes that are ready, and hands on what they give.

use super::calls::StepCalls;
use super::functions::{Resume, is_true};
use super::{Executor, Held, Task, WORK_PER_TURN, frames::Kind};
use crate::graph::Watched;
use crate::graph::compile::{Action, Instruction};
use crate::graph::rendezvous::Origin;
use crate::tensor::{Tensor, invalid};
use allcall_batch::{Code, Status};

/// With this much in its inputs, an op can take longer than handing its thread's other work away.
const LONG_OP_BYTES: usize = 128 << 10;

/// Where a node stands after its turn.
enum Turn {
    /// Its outputs are in the values.
    Done,
    /// It has dealt with its outputs, if it has any.
    HandedOn,
    /// Something else will finish it.
    Waits,
}

impl Executor<'_> {
    /// Runs nodes until none is ready, or it is the host's turn.
    pub(super) fn run_ready(&mut self) -> Result<(), Status> {
        let (mut values, mut tensors) = (Vec::new(), Vec::new());
        while self.work < WORK_PER_TURN
            && let Some(task) = self.ready.pop()
        {
            let instruction = self.instruction(task);
            let dead = self.take_inputs(task, instruction, &mut values);
            // Edges between devices carry deadness across, so they run either way.
            if dead && !matches!(instruction.action, Action::Send(_) | Action::Recv(..) | Action::Trigger) {
                self.skip(task, instruction)?;
                continue;
            }
            if let Some(recorder) = &mut self.recorder {
                recorder.begin(task);
            }
            let turn = self.act(task, instruction, dead, &mut values, &mut tensors).map_err(|status| {
                if matches!(instruction.action, Action::Rpc(_) | Action::Broken(_)) {
                    status
                } else {
                    self.blame(task, status)
                }
            })?;
            match turn {
                Turn::Done => self.finish(task, &mut values)?,
                Turn::HandedOn => self.release(task.iteration)?,
                Turn::Waits => {}
            }
            self.check_size()?;
        }
        Ok(())
    }

    /// Moves a node's inputs into `values`, and says whether it is dead.
    fn take_inputs(&mut self, task: Task, instruction: &Instruction, values: &mut Vec<Option<Held>>) -> bool {
        let iteration = &mut self.iterations[task.iteration];
        let slots = &mut iteration.slots[instruction.slots.clone()];
        let weight: u64 = slots.iter().flatten().map(|held| held.weight).sum();
        values.clear();
        values.extend(slots.iter_mut().map(Option::take));
        iteration.bytes -= weight;
        self.bytes -= weight;
        self.work += 1 + instruction.edges.len() as u64 / 16;
        iteration.countdowns[instruction.countdown as usize].dead
    }

    /// Passes deadness on. It ends at `NextIteration`, and waits at `Exit` for the end of the loop.
    fn skip(&mut self, task: Task, instruction: &Instruction) -> Result<(), Status> {
        match &instruction.action {
            Action::Enter(entry) => self.enter(task, instruction.link, entry.constant, None)?,
            Action::Exit | Action::NextIteration => {}
            _ => self.deliver(task.iteration, instruction, &mut [], true),
        }
        self.release(task.iteration)
    }

    /// Does what a node is for. Its inputs are in `values`, and are all live unless it is dead or a `Merge`.
    fn act(
        &mut self,
        task: Task,
        instruction: &Instruction,
        dead: bool,
        values: &mut Vec<Option<Held>>,
        tensors: &mut Vec<Tensor>,
    ) -> Result<Turn, Status> {
        let step = self.step;
        match &instruction.action {
            Action::Kernel(kernel) => {
                tensors.extend(unwrapped(values));
                let (options, size) = (&step.host.options, byte_size(tensors));
                if size < LONG_OP_BYTES {
                    kernel.run(tensors, options.max_tensor_bytes)?;
                } else {
                    let mut result = None;
                    (options.around_long_ops)(&mut || result = Some(kernel.run(tensors, options.max_tensor_bytes)));
                    result.unwrap_or_else(|| Err(Status::new(Code::Internal, "`around_long_ops` did not run it")))?;
                }
                self.work += (size + byte_size(tensors)) as u64 / 1024;
                values.extend(tensors.drain(..).map(|tensor| Some(Held::new(tensor))));
            }
            Action::Const(value) => values.push(Some(Held::clone(value))),
            Action::Pass | Action::Trigger => {}
            &Action::Argument(position) => values.push(self.body(task).0[position].take()),
            &Action::Result(position) => self.body(task).1[position] = values.pop().flatten(),
            Action::Variable(op) => {
                let output = op.run(&unwrapped(values).collect::<Vec<_>>(), step.variables, step.host)?;
                values.push(output.map(Held::borrowed));
            }
            Action::Send(crossing) => {
                let value = unwrapped(values).next().filter(|_| !dead);
                self.rendezvous().send(self.slot_key(task, crossing), value, Origin::Graph)?;
            }
            Action::Recv(crossing, source) => match self.receive(task, crossing, *source)? {
                Some(value) => values.push(self.received(task, value)?),
                None => return Ok(Turn::Waits),
            },
            Action::Rpc(op) => {
                let calls = self.waiting().calls.get_or_insert_with(|| StepCalls::new(step.host));
                match calls.start(task, op, unwrapped(values).collect())? {
                    Some(outputs) => values.extend(outputs.into_iter().map(|tensor| Some(Held::new(tensor)))),
                    None => return Ok(Turn::Waits),
                }
            }
            Action::Broken(status) => return Err(status.clone()),
            Action::Placeholder => return Err(invalid!("it must be fed")),
            _ => return self.steer(task, instruction, values),
        }
        Ok(Turn::Done)
    }

    /// The actions of control flow.
    fn steer(&mut self, task: Task, instruction: &Instruction, values: &mut Vec<Option<Held>>) -> Result<Turn, Status> {
        let (function, then) = match &instruction.action {
            Action::Switch | Action::SwitchN => {
                let selector = live(values.pop().flatten());
                let output = match instruction.action {
                    Action::Switch => usize::from(selector.item::<bool>()?),
                    _ => branch(&selector, instruction.outputs)?,
                };
                values.resize(output + 1, None);
                values.swap(0, output);
                return Ok(Turn::Done);
            }
            Action::Merge => {
                let (index, value) =
                    (0..).zip(values.drain(..)).find(|(_, value)| value.is_some()).unwrap_or((0, None));
                values.extend([value, Some(Held::borrowed(Tensor::scalar::<i32>(index)))]);
                return Ok(Turn::Done);
            }
            Action::Enter(_) | Action::Exit | Action::NextIteration => {
                self.observe(task, instruction, values);
                let value = values.pop().flatten();
                match &instruction.action {
                    Action::Enter(entry) => self.enter(task, instruction.link, entry.constant, value)?,
                    Action::Exit => self.exit(task, instruction.link, value)?,
                    _ => self.advance(task, value)?,
                }
                return Ok(Turn::HandedOn);
            }
            &Action::Call(function) => (function, Resume::Finish),
            &Action::If { then, otherwise } => {
                (if is_true(&live(values.remove(0))) { then } else { otherwise }, Resume::Finish)
            }
            Action::Case(branches) => (branches[branch(&live(values.remove(0)), branches.len())?], Resume::Finish),
            &Action::While { condition, .. } => (condition, Resume::Decide(values.clone())),
            _ => unreachable!("`act` deals with the other actions"),
        };
        self.call(task, function, std::mem::take(values), then).map(|()| Turn::Waits)
    }

    /// Ends a live node.
    pub(super) fn finish(&mut self, task: Task, outputs: &mut [Option<Held>]) -> Result<(), Status> {
        self.emit(task, outputs);
        self.release(task.iteration)
    }

    pub(super) fn emit(&mut self, task: Task, outputs: &mut [Option<Held>]) {
        let instruction = self.instruction(task);
        if self.recorder.is_some() || !instruction.watched.is_empty() {
            self.observe(task, instruction, outputs);
        }
        self.deliver(task.iteration, instruction, outputs, false);
    }

    /// Shows a node's outputs to the stats and the debug watch.
    fn observe(&mut self, task: Task, instruction: &Instruction, outputs: &[Option<Held>]) {
        let (iteration, def) = (&self.iterations[task.iteration], &*instruction.def);
        let tensor_at = |output: usize| Some(&outputs.get(output)?.as_ref()?.tensor);
        for &output in &instruction.watched {
            if let (Some(watch), Some(tensor)) = (self.step.watch, tensor_at(output)) {
                let (step_id, iteration) = (self.step.id, iteration.number);
                watch.publish(Watched::Tensor { step_id, node: &def.name, output, iteration, tensor });
            }
        }
        let Some(recorder) = &mut self.recorder else { return };
        let sizes =
            (0..instruction.outputs).map(|output| tensor_at(output).map_or(0, |tensor| tensor.byte_size() as u64));
        recorder.end(&task, sizes, || {
            let name = iteration
                .program
                .function
                .as_ref()
                .map_or_else(|| def.name.clone(), |function| format!("{function}/{}", def.name));
            [name, def.op.clone(), self.step.host.devices.all[self.frames[iteration.frame].device].name.clone()]
        });
    }

    /// The arguments and results of the unit or function that a node outside any loop is in.
    fn body(&mut self, task: Task) -> (&mut [Option<Held>], &mut [Option<Held>]) {
        match &mut self.frames[self.iterations[task.iteration].frame].kind {
            Kind::Body(body) => (&mut body.arguments, &mut body.results),
            Kind::Loop(_) => unreachable!("compiling refuses an argument or a result inside a loop"),
        }
    }

    pub(super) fn check_size(&self) -> Result<(), Status> {
        let replies = self.waiting.as_ref().and_then(|waiting| waiting.calls.as_ref()).map_or(0, |calls| calls.bytes);
        let limit = self.step.host.options.max_step_bytes;
        if self.bytes + replies <= limit {
            return Ok(());
        }
        Err(Status::new(Code::ResourceExhausted, format!("the step holds more than its limit of {limit} bytes")))
    }
}

fn byte_size(tensors: &[Tensor]) -> usize {
    tensors.iter().map(Tensor::byte_size).sum()
}

fn unwrapped(values: &mut Vec<Option<Held>>) -> impl Iterator<Item = Tensor> {
    values.drain(..).flatten().map(|held| held.tensor)
}

fn live(value: Option<Held>) -> Tensor {
    value.expect("a live node has all its inputs").tensor
}

/// The branch that an index picks. As in TensorFlow, one out of range picks the last.
fn branch(index: &Tensor, branches: usize) -> Result<usize, Status> {
    Ok(usize::try_from(index.item::<i32>()?).unwrap_or(usize::MAX).min(branches - 1))
}
