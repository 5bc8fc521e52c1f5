//! Runs the nodes that are ready, and hands on what they give.

use super::calls::StepCalls;
use super::functions::{AfterReturn, is_true};
use super::{CountedTensor, Executor, Task, WORK_PER_YIELD, frames::FrameKind};
use crate::graph::Watched;
use crate::graph::compile::{Action, Instruction};
use crate::graph::rendezvous::SentBy;
use crate::tensor::{Tensor, invalid};
use allcall_batch::{Code, Status};

/// An op with inputs of this size counts as long. For a smaller one, `around_long_ops` would cost more than the op.
const LONG_OP_BYTES: usize = 128 << 10;

/// A step's size counts among all steps in these units, so that most nodes do not touch the count that threads share.
const SHARE_UNIT: u64 = 16 << 10;

/// What is left to do after a node has run.
enum NodeState {
    /// Its outputs are in `values`, and must be delivered.
    Done,
    /// It has delivered its outputs itself.
    Delivered,
    /// It waits for calls, a tensor or a function, and is finished when those arrive.
    Pending,
}

impl Executor<'_> {
    /// Runs nodes until none is ready, or it is time to yield to other tasks.
    pub(super) fn run_ready(&mut self) -> Result<(), Status> {
        let (mut values, mut tensors) = (Vec::new(), Vec::new());
        while self.work < WORK_PER_YIELD
            && let Some(task) = self.ready.pop()
        {
            let instruction = self.instruction(task);
            let dead = self.take_inputs(task, instruction, &mut values);
            // `_Send` and `_Recv` run even when dead, to tell the other device that the tensor is dead.
            if dead && !matches!(instruction.action, Action::Send(_) | Action::Recv(..) | Action::Trigger) {
                self.skip(task, instruction)?;
                continue;
            }
            if let Some(recorder) = &mut self.recorder {
                recorder.begin(task);
            }
            self.trace_start(task);
            let state = self.run_node(task, instruction, dead, &mut values, &mut tensors).map_err(|status| {
                self.trace_failure(task);
                if matches!(instruction.action, Action::Rpc(_) | Action::Broken(_)) {
                    status
                } else {
                    self.error_at(task, status)
                }
            })?;
            match state {
                NodeState::Done => self.finish(task, &mut values)?,
                NodeState::Delivered => self.release(task.iteration)?,
                NodeState::Pending => {}
            }
            self.check_size()?;
        }
        Ok(())
    }

    /// Moves a node's inputs into `values`, and says whether it is dead.
    fn take_inputs(&mut self, task: Task, instruction: &Instruction, values: &mut Vec<Option<CountedTensor>>) -> bool {
        let iteration = &mut self.iterations[task.iteration];
        let slots = &mut iteration.slots[instruction.slots.clone()];
        let counted_bytes = counted_bytes(slots);
        values.clear();
        values.extend(slots.iter_mut().map(Option::take));
        iteration.bytes -= counted_bytes;
        self.bytes -= counted_bytes;
        self.work += 1 + instruction.edges.len() as u64 / 16;
        iteration.countdowns[instruction.countdown as usize].dead
    }

    /// Skips a dead node, and marks its consumers dead. A dead `NextIteration` starts no iteration, and a dead `Exit`
    /// only takes effect when its loop ends.
    fn skip(&mut self, task: Task, instruction: &Instruction) -> Result<(), Status> {
        match &instruction.action {
            Action::Enter(entry) => self.enter(task, instruction.link, entry.constant, None)?,
            Action::Exit | Action::NextIteration => {}
            _ => self.deliver(task.iteration, instruction, &mut [], true),
        }
        self.release(task.iteration)
    }

    /// Runs a node. Its inputs are in `values`, and are all live unless it is dead or a `Merge`.
    fn run_node(
        &mut self,
        task: Task,
        instruction: &Instruction,
        dead: bool,
        values: &mut Vec<Option<CountedTensor>>,
        tensors: &mut Vec<Tensor>,
    ) -> Result<NodeState, Status> {
        let step = self.step;
        match &instruction.action {
            Action::Kernel(kernel) => {
                tensors.extend(unwrapped(values));
                if let Some(outputs) = kernel.start(tensors) {
                    self.waiting().kernels.push((task, outputs));
                    return Ok(NodeState::Pending);
                }
                let (options, size) = (&step.host.options, byte_size(tensors));
                if size < LONG_OP_BYTES {
                    kernel.run(tensors, options.max_tensor_bytes)?;
                } else {
                    let mut result = None;
                    (options.around_long_ops)(&mut || result = Some(kernel.run(tensors, options.max_tensor_bytes)));
                    result.unwrap_or_else(|| Err(Status::new(Code::Internal, "`around_long_ops` did not run it")))?;
                }
                self.work += (size + byte_size(tensors)) as u64 / 1024;
                values.extend(tensors.drain(..).map(|tensor| Some(CountedTensor::new(tensor))));
            }
            Action::Const(value) => values.push(Some(CountedTensor::clone(value))),
            Action::Pass | Action::Trigger => {}
            &Action::Argument(position) => values.push(self.body(task).0[position].take()),
            &Action::Result(position) => {
                // A result is held until its function or step ends.
                let bytes = counted_bytes(values);
                self.iterations[task.iteration].bytes += bytes;
                self.bytes += bytes;
                self.body(task).1[position] = values.pop().flatten();
            }
            Action::Variable(op) => {
                let output = op.run(&unwrapped(values).collect::<Vec<_>>(), step.variables, step.host)?;
                values.push(output.map(CountedTensor::borrowed));
            }
            Action::Send(send_recv) => {
                let value = unwrapped(values).next().filter(|_| !dead);
                self.rendezvous().send(self.slot_key(task, send_recv), value, SentBy::Graph)?;
            }
            Action::Recv(send_recv, source) => match self.receive(task, send_recv, *source)? {
                Some(value) => values.push(self.received(task, value)?),
                None => return Ok(NodeState::Pending),
            },
            Action::Rpc(op) => {
                let calls = self.waiting().calls.get_or_insert_with(|| StepCalls::new(step.host));
                match calls.start(task, op, counted_bytes(values), unwrapped(values).collect())? {
                    Some(outputs) => values.extend(outputs.into_iter().map(|tensor| Some(CountedTensor::new(tensor)))),
                    None => return Ok(NodeState::Pending),
                }
            }
            Action::Broken(status) => return Err(status.clone()),
            Action::Placeholder => return Err(invalid!("it must be fed")),
            _ => return self.run_control_flow(task, instruction, values),
        }
        Ok(NodeState::Done)
    }

    /// Runs a control-flow node.
    fn run_control_flow(
        &mut self,
        task: Task,
        instruction: &Instruction,
        values: &mut Vec<Option<CountedTensor>>,
    ) -> Result<NodeState, Status> {
        let (function, then) = match &instruction.action {
            Action::Switch | Action::SwitchN => {
                let selector = live(values.pop().flatten());
                let output = match instruction.action {
                    Action::Switch => usize::from(selector.item::<bool>()?),
                    _ => branch(&selector, instruction.outputs)?,
                };
                values.resize(output + 1, None);
                values.swap(0, output);
                return Ok(NodeState::Done);
            }
            Action::Merge => {
                let (index, value) =
                    (0..).zip(values.drain(..)).find(|(_, value)| value.is_some()).unwrap_or((0, None));
                values.extend([value, Some(CountedTensor::borrowed(Tensor::scalar::<i32>(index)))]);
                return Ok(NodeState::Done);
            }
            Action::Enter(_) | Action::Exit | Action::NextIteration => {
                self.observe(task, instruction, values);
                let value = values.pop().flatten();
                match &instruction.action {
                    Action::Enter(entry) => self.enter(task, instruction.link, entry.constant, value)?,
                    Action::Exit => self.exit(task, instruction.link, value)?,
                    _ => self.advance(task, value)?,
                }
                return Ok(NodeState::Delivered);
            }
            &Action::Call(function) => (function, AfterReturn::Finish),
            &Action::If { then, otherwise } => {
                (if is_true(&live(values.remove(0))) { then } else { otherwise }, AfterReturn::Finish)
            }
            Action::Case(branches) => (branches[branch(&live(values.remove(0)), branches.len())?], AfterReturn::Finish),
            &Action::While { condition, .. } => (condition, AfterReturn::RunBodyIfTrue(values.clone())),
            _ => unreachable!("`act` deals with the other actions"),
        };
        self.call(task, function, std::mem::take(values), then).map(|()| NodeState::Pending)
    }

    /// Ends a live node.
    pub(super) fn finish(&mut self, task: Task, outputs: &mut [Option<CountedTensor>]) -> Result<(), Status> {
        self.emit(task, outputs);
        self.release(task.iteration)
    }

    pub(super) fn emit(&mut self, task: Task, outputs: &mut [Option<CountedTensor>]) {
        let instruction = self.instruction(task);
        if self.recorder.is_some() || self.tracer.is_some() || !instruction.watched.is_empty() {
            self.observe(task, instruction, outputs);
        }
        self.deliver(task.iteration, instruction, outputs, false);
    }

    /// Shows a node's outputs to the stats, the trace and the debug watch.
    fn observe(&mut self, task: Task, instruction: &Instruction, outputs: &[Option<CountedTensor>]) {
        self.trace_end(task);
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
    fn body(&mut self, task: Task) -> (&mut [Option<CountedTensor>], &mut [Option<CountedTensor>]) {
        match &mut self.frames[self.iterations[task.iteration].frame].kind {
            FrameKind::Invocation(body) => (&mut body.arguments, &mut body.results),
            FrameKind::Loop(_) => unreachable!("compiling refuses an argument or a result inside a loop"),
        }
    }

    pub(super) fn check_size(&mut self) -> Result<(), Status> {
        let replies = self.waiting.as_ref().and_then(|waiting| waiting.calls.as_ref()).map_or(0, |calls| calls.bytes);
        let (host, bytes) = (self.step.host, self.bytes + replies);
        let limit = host.options.max_step_bytes;
        if bytes > limit {
            let message = format!("the step holds more than its limit of {limit} bytes");
            return Err(Status::new(Code::ResourceExhausted, message));
        }
        let units = bytes / SHARE_UNIT;
        let rounded = usize::try_from(units * SHARE_UNIT).unwrap_or(usize::MAX);
        match &mut self.share {
            Some((counted, reservation)) if *counted != units => {
                reservation.resize(rounded).map(|()| *counted = units)?
            }
            None if units > 0 => self.share = Some((units, host.running.reserve(rounded)?)),
            _ => {}
        }
        Ok(())
    }
}

fn counted_bytes(values: &[Option<CountedTensor>]) -> u64 {
    values.iter().flatten().map(|held| held.counted_bytes).sum()
}

fn byte_size(tensors: &[Tensor]) -> usize {
    tensors.iter().map(Tensor::byte_size).sum()
}

fn unwrapped(values: &mut Vec<Option<CountedTensor>>) -> impl Iterator<Item = Tensor> {
    values.drain(..).flatten().map(|held| held.tensor)
}

fn live(value: Option<CountedTensor>) -> Tensor {
    value.expect("a live node has all its inputs").tensor
}

/// The branch that an index picks. As in TensorFlow, one out of range picks the last.
fn branch(index: &Tensor, branches: usize) -> Result<usize, Status> {
    Ok(usize::try_from(index.item::<i32>()?).unwrap_or(usize::MAX).min(branches - 1))
}
