//! The state of a step: frames for units, function calls and loops, and the tensors on their way between nodes.
//!
//! Frames and iterations live in arenas and refer to each other by index, so that deep calls and loops cannot overflow
//! the stack.

use super::{CountedTensor, Executor, Task};
use crate::graph::compile::{Action, Countdown, Edge, Instruction, Program};
use crate::graph::rendezvous::frame_id;
use allcall_batch::{Code, Status};
use std::collections::VecDeque;

pub(super) struct Frame<'a> {
    pub(super) program: &'a Program,
    layout: usize,
    pub(super) device: usize,
    /// Its number in rendezvous keys.
    pub(super) id: u64,
    /// How many function calls enclose it.
    pub(super) depth: usize,
    pub(super) kind: FrameKind,
}

pub(super) enum FrameKind {
    Invocation(Invocation),
    Loop(Loop),
}

/// One run of an execution unit or of a function.
pub(super) struct Invocation {
    /// The node that called it, and what that node does next. A unit has none.
    pub(super) caller: Option<(Task, super::functions::AfterReturn)>,
    pub(super) arguments: Vec<Option<CountedTensor>>,
    pub(super) results: Vec<Option<CountedTensor>>,
}

pub(super) struct Loop {
    /// The iteration of the enclosing frame that entered it.
    parent: usize,
    /// The iterations under way, oldest first.
    live: VecDeque<usize>,
    started: u64,
    /// The values of constant `Enter` nodes, which each new iteration gets.
    invariants: Vec<(u32, Option<CountedTensor>)>,
    /// The values of `NextIteration` nodes that wait for an older iteration to end.
    deferred: Vec<(u32, Option<CountedTensor>)>,
    exited: Vec<bool>,
}

pub(super) struct Iteration<'a> {
    pub(super) program: &'a Program,
    pub(super) frame: usize,
    pub(super) number: u64,
    pub(super) countdowns: Vec<Countdown>,
    pub(super) slots: Vec<Option<CountedTensor>>,
    /// How many things must end before it does: ready or running nodes, inner loops, and `Enter` nodes that have not
    /// run.
    outstanding: u32,
    /// Its share of [`Executor::bytes`].
    pub(super) bytes: u64,
}

impl<'a> Executor<'a> {
    /// Starts a unit or a function.
    pub(super) fn open(&mut self, program: &'a Program, device: usize, depth: usize, body: Invocation) {
        let frame =
            self.frames.insert(Frame { program, layout: 0, device, id: 0, depth, kind: FrameKind::Invocation(body) });
        let iteration = self.new_iteration(frame, 0, program.roots.len() as u32);
        self.ready.extend(program.roots.iter().map(|&node| Task { iteration, node }));
    }

    /// The node outside all functions that `task` runs for. It is `task` itself if that is in no function.
    pub(super) fn outermost_caller(&self, mut task: Task) -> Task {
        let mut iteration = task.iteration;
        loop {
            match &self.frames[self.iterations[iteration].frame].kind {
                FrameKind::Loop(inner) => iteration = inner.parent,
                FrameKind::Invocation(Invocation { caller: Some((caller, _)), .. }) => {
                    (task, iteration) = (*caller, caller.iteration);
                }
                FrameKind::Invocation(_) => return task,
            }
        }
    }

    fn new_iteration(&mut self, frame: usize, number: u64, outstanding: u32) -> usize {
        let Frame { program, layout, .. } = self.frames[frame];
        let layout = &program.layouts[layout];
        let (countdowns, mut slots) = (layout.countdowns.clone(), Vec::new());
        slots.resize_with(layout.slots, || None);
        let bytes = (size_of::<(Frame<'_>, Iteration<'_>)>() + size_of_val(&*countdowns) + size_of_val(&*slots)) as u64;
        self.bytes += bytes;
        self.iterations.insert(Iteration { program, frame, number, countdowns, slots, outstanding, bytes })
    }

    fn drop_iteration(&mut self, iteration: usize) {
        self.bytes -= self.iterations.remove(iteration).bytes;
    }

    /// Hands a node's outputs, of which `None` are dead, to its consumers in `iteration`.
    pub(super) fn deliver(
        &mut self,
        iteration: usize,
        from: &Instruction,
        outputs: &mut [Option<CountedTensor>],
        dead: bool,
    ) {
        let target = &mut self.iterations[iteration];
        for edge in &from.edges {
            let countdown = &mut target.countdowns[edge.countdown as usize];
            if edge.output == Edge::CONTROL {
                countdown.dead |= dead && !edge.into_merge;
            } else if edge.into_merge && countdown.candidates == 0 {
                continue;
            } else if let Some(held) = outputs.get_mut(edge.output as usize).and_then(|output| share(output, edge)) {
                countdown.candidates = 0;
                target.bytes += held.counted_bytes;
                self.bytes += held.counted_bytes;
                target.slots[edge.slot as usize] = Some(held);
            } else if edge.into_merge && countdown.candidates > 1 && !matches!(from.action, Action::Enter(_)) {
                // A `Merge` is dead only when all its inputs are, so wait for the others. A dead `Enter` is the
                // exception: its loop never starts, so the input from `NextIteration` will never come.
                countdown.candidates -= 1;
                continue;
            } else {
                (countdown.candidates, countdown.dead) = (0, true);
            }
            countdown.pending -= 1;
            if countdown.pending == 0 {
                target.outstanding += 1;
                self.ready.push(Task { iteration, node: edge.consumer });
            }
        }
    }

    fn deliver_one(&mut self, iteration: usize, node: u32, value: Option<CountedTensor>) {
        let from = &self.iterations[iteration].program.instructions[node as usize];
        let dead = value.is_none();
        self.deliver(iteration, from, &mut [value], dead);
    }

    /// Passes a value into a loop, which starts with its first `Enter`.
    pub(super) fn enter(
        &mut self,
        task: Task,
        layout: usize,
        constant: bool,
        value: Option<CountedTensor>,
    ) -> Result<(), Status> {
        let frame = match self.inner_loops.get(&(task.iteration, layout)) {
            Some(&frame) => frame,
            None => self.open_loop(task.iteration, layout)?,
        };
        let state = self.loop_of(frame);
        // The first iteration cannot end before every `Enter` has run, so none has been retired.
        let (first, mut reached) = (state.live[0], vec![state.live[0]]);
        if constant {
            state.invariants.push((task.node, value.clone()));
            reached.extend(state.live.iter().skip(1));
        }
        for iteration in reached {
            self.deliver_one(iteration, task.node, value.clone());
        }
        self.release(first)
    }

    fn open_loop(&mut self, parent: usize, layout: usize) -> Result<usize, Status> {
        self.count_iteration()?;
        let outer = &mut self.iterations[parent];
        outer.outstanding += 1;
        let Frame { program, device, id, depth, .. } = self.frames[outer.frame];
        let shape = &program.layouts[layout];
        let id = frame_id(id, outer.number, shape.name_hash);
        let (live, exited) = (VecDeque::new(), vec![false; shape.exits.len()]);
        let kind =
            FrameKind::Loop(Loop { parent, live, started: 1, invariants: Vec::new(), deferred: Vec::new(), exited });
        let frame = self.frames.insert(Frame { program, layout, device, id, depth, kind });
        let first = self.new_iteration(frame, 0, shape.enters);
        self.loop_of(frame).live.push_back(first);
        self.inner_loops.insert((parent, layout), frame);
        Ok(frame)
    }

    /// Passes a live value to the iteration after the task's.
    pub(super) fn advance(&mut self, task: Task, value: Option<CountedTensor>) -> Result<(), Status> {
        let Iteration { program, frame, number, .. } = self.iterations[task.iteration];
        let most = program.layouts[self.frames[frame].layout].parallel_iterations;
        let state = self.loop_of(frame);
        let oldest = state.started - state.live.len() as u64;
        match state.live.get((number + 1 - oldest) as usize) {
            Some(&next) => self.deliver_one(next, task.node, value),
            None => {
                state.deferred.push((task.node, value));
                if state.live.len() < most {
                    self.start_iteration(frame)?;
                }
            }
        }
        Ok(())
    }

    fn start_iteration(&mut self, frame: usize) -> Result<(), Status> {
        self.count_iteration()?;
        let number = self.loop_of(frame).started;
        let iteration = self.new_iteration(frame, number, 0);
        let state = self.loop_of(frame);
        state.started += 1;
        state.live.push_back(iteration);
        let mut values = state.invariants.clone();
        values.append(&mut state.deferred);
        for (node, value) in values {
            self.deliver_one(iteration, node, value);
        }
        Ok(())
    }

    /// Passes a live value out of a loop.
    pub(super) fn exit(&mut self, task: Task, position: usize, value: Option<CountedTensor>) -> Result<(), Status> {
        let state = self.loop_of(self.iterations[task.iteration].frame);
        if std::mem::replace(&mut state.exited[position], true) {
            return Err(Status::invalid_argument("more than one iteration of its loop left through it"));
        }
        let parent = state.parent;
        self.deliver_one(parent, task.node, value);
        Ok(())
    }

    /// Counts down the iteration's `outstanding`. At zero it ends the iteration, and then any loop or function call
    /// that this completes.
    pub(super) fn release(&mut self, mut iteration: usize) -> Result<(), Status> {
        loop {
            let Iteration { outstanding, frame, .. } = &mut self.iterations[iteration];
            *outstanding -= 1;
            if *outstanding > 0 {
                return Ok(());
            }
            let frame = *frame;
            let enclosing = match self.frames[frame].kind {
                FrameKind::Loop(_) => self.retire_iterations(frame)?,
                FrameKind::Invocation(_) => {
                    self.drop_iteration(iteration);
                    let FrameKind::Invocation(body) = self.frames.remove(frame).kind else {
                        unreachable!("just matched")
                    };
                    self.returned(body)?
                }
            };
            match enclosing {
                Some(outer) => iteration = outer,
                None => return Ok(()),
            }
        }
    }

    /// Drops a loop's finished iterations. If none is left, ends it and gives the iteration that entered it.
    fn retire_iterations(&mut self, frame: usize) -> Result<Option<usize>, Status> {
        while let Some(&oldest) = self.loop_of(frame).live.front() {
            if self.iterations[oldest].outstanding > 0 {
                return Ok(None);
            }
            self.drop_iteration(oldest);
            let state = self.loop_of(frame);
            state.live.pop_front();
            if !state.deferred.is_empty() {
                self.start_iteration(frame)?;
            }
        }
        let state = self.loop_of(frame);
        let (parent, exited) = (state.parent, std::mem::take(&mut state.exited));
        let Frame { program, layout, .. } = self.frames.remove(frame);
        self.inner_loops.remove(&(parent, layout));
        // An `Exit` is dead in every iteration but the last, so only now is it known to be dead for good.
        for (&node, _) in program.layouts[layout].exits.iter().zip(exited).filter(|(_, exited)| !exited) {
            self.deliver_one(parent, node, None);
        }
        Ok(Some(parent))
    }

    pub(super) fn count_iteration(&mut self) -> Result<(), Status> {
        self.iterations_started += 1;
        let limit = self.step.host.options.max_iterations;
        if self.iterations_started <= limit {
            return Ok(());
        }
        let message = format!("the step passed its limit of {limit} loop iterations and function calls");
        Err(Status::new(Code::ResourceExhausted, message))
    }

    fn loop_of(&mut self, frame: usize) -> &mut Loop {
        match &mut self.frames[frame].kind {
            FrameKind::Loop(state) => state,
            FrameKind::Invocation(_) => unreachable!("compiling refuses `Exit` and `NextIteration` outside a loop"),
        }
    }
}

/// An output's value for one edge. The edges share the tensor's memory, so each counts a part of its bytes.
fn share(output: &mut Option<CountedTensor>, edge: &Edge) -> Option<CountedTensor> {
    let mut held = if edge.last { output.take()? } else { output.clone()? };
    if edge.sharers > 1 {
        held.counted_bytes /= u64::from(edge.sharers);
    }
    Some(held)
}
