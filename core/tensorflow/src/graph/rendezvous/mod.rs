//! The rendezvous: a step's mailbox for tensors that pass between devices, or to and from the client.

mod key;

pub use key::RendezvousKey;
pub(super) use key::{SlotKey, frame_id, frame_name_hash};

use super::executor::Task;
use super::memory_budget::{MemoryBudget, Reservation};
use crate::tensor::Tensor;
use allcall_batch::support::lock;
use allcall_batch::{BoxFuture, Code, MaybeSendSync, Status};
use futures_channel::oneshot;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::task::Waker;

/// A tensor, or `None` for a dead one: the output of a branch that was not taken.
pub(super) type TensorOrDead = Option<Tensor>;

/// Fetches the tensors that other tasks send. It is what makes a manager part of a cluster.
pub trait Peers: MaybeSendSync + 'static {
    /// Fails if nothing could be fetched from `device`. It is asked when a graph is registered.
    fn check(&self, device: &str) -> Result<(), Status>;

    /// Waits for a tensor, which is `None` if it is dead. The future is dropped if the step fails.
    fn receive(&self, step_id: i64, key: RendezvousKey) -> BoxFuture<'static, Result<Option<Tensor>, Status>>;
}

/// Who sent a tensor.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SentBy {
    Client,
    Graph,
}

enum Slot {
    Full(TensorOrDead, SentBy),
    NodeWaits(Task),
    ClientWaits(oneshot::Sender<Result<TensorOrDead, Status>>),
    /// Kept so that asking twice is an error rather than a hang.
    Taken,
}

/// The memory of a slot, apart from its key and its tensor.
const SLOT_BYTES: usize = 256;

#[derive(Default)]
enum Phase {
    #[default]
    NotStarted,
    Running,
    Succeeded,
    Failed(Status),
}

#[derive(Default)]
struct RendezvousState {
    phase: Phase,
    slots: HashMap<SlotKey, (Slot, Reservation)>,
    /// Tensors that came for waiting nodes, until the executor next looks.
    arrivals: Vec<(Task, TensorOrDead)>,
    executor: Option<Waker>,
    inputs_closed: bool,
}

pub(super) struct Rendezvous {
    state: Mutex<RendezvousState>,
    budget: Arc<MemoryBudget>,
}

/// Whether a step id is still needed, which decides when the table of steps may drop it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum StepState {
    /// It never ran, and nobody has left anything or waits for anything.
    Unused,
    /// It is to run, or has outputs to be received.
    Waiting,
    Running,
    /// It has ended and holds no tensors, only its result.
    Ended,
}

impl Rendezvous {
    pub(super) fn new(budget: Arc<MemoryBudget>) -> Self {
        Self { state: Mutex::default(), budget }
    }

    /// Marks the step as running. The id of a step that succeeded can be used again once its outputs are taken, or if
    /// `replace` is set.
    pub(super) fn start(&self, step_id: i64, replace: bool) -> Result<(), Status> {
        let in_use = |why| Err(Status::new(Code::AlreadyExists, format!("step id {step_id} is in use: {why}")));
        let mut state = lock(&self.state);
        match &state.phase {
            Phase::NotStarted => {}
            Phase::Running => return in_use("its step is still running"),
            Phase::Failed(status) => return Err(status.clone()),
            Phase::Succeeded if !replace && state.holds(SentBy::Graph) => {
                return in_use("its outputs have not been received or cleaned up");
            }
            Phase::Succeeded => {
                state.slots.retain(|_, (slot, _)| matches!(slot, Slot::Full(_, SentBy::Client)));
                state.inputs_closed = false;
            }
        }
        state.phase = Phase::Running;
        Ok(())
    }

    /// Marks the step as succeeded. Whoever still waits for a tensor is told that it is not coming.
    pub(super) fn succeed(&self) {
        let mut state = lock(&self.state);
        if !matches!(state.phase, Phase::Running) {
            return;
        }
        (state.phase, state.executor) = (Phase::Succeeded, None);
        let unneeded = |_: &SlotKey, (slot, _): &mut (Slot, Reservation)| {
            !matches!(slot, Slot::Full(_, SentBy::Graph) | Slot::Taken)
        };
        for (key, (slot, _)) in state.slots.extract_if(unneeded) {
            if let Slot::ClientWaits(client) = slot {
                client.send(Err(never_sent(&key))).ok();
            }
        }
    }

    /// Fails the step, and everyone who waits on it or comes later. The first failure stands.
    pub(super) fn fail(&self, status: Status) {
        let mut state = lock(&self.state);
        if !matches!(state.phase, Phase::Failed(_)) {
            state.fail(status);
        }
    }

    /// Fails the step unless it has started.
    pub(super) fn refuse(&self, status: &Status) {
        let mut state = lock(&self.state);
        if matches!(state.phase, Phase::NotStarted) {
            state.fail(status.clone());
        }
    }

    /// Promises that the client will send nothing more.
    pub(super) fn close_inputs(&self) {
        let mut state = lock(&self.state);
        state.inputs_closed = true;
        state.wake();
    }

    pub(super) fn send(&self, key: SlotKey, mut value: TensorOrDead, origin: SentBy) -> Result<(), Status> {
        let bytes = value.as_ref().map_or(0, Tensor::byte_size);
        let mut state = lock(&self.state);
        state.check()?;
        let between_runs = matches!(state.phase, Phase::Succeeded);
        match state.slots.get(&key) {
            Some((Slot::Taken, _)) if between_runs => {}
            Some((Slot::Full(..) | Slot::Taken, _)) => {
                return Err(Status::new(Code::AlreadyExists, format!("{key} was sent twice in one step")));
            }
            _ => {}
        }
        match state.slots.remove(&key) {
            Some((Slot::NodeWaits(task), reservation)) => {
                state.arrivals.push((task, value));
                state.wake();
                return state.mark_taken(key, reservation);
            }
            Some((Slot::ClientWaits(client), reservation)) => match client.send(Ok(value)) {
                Ok(()) => return state.mark_taken(key, reservation),
                // The client gave up, and may ask again.
                Err(unwanted) => value = unwanted?,
            },
            _ => {}
        }
        self.put(&mut state, key, Slot::Full(value, origin), bytes)
    }

    /// The tensor for a `_Recv` node if it is there. Otherwise it will be among the [`arrivals`](Self::arrivals).
    pub(super) fn receive_for(&self, task: Task, key: SlotKey) -> Result<Option<TensorOrDead>, Status> {
        let mut state = lock(&self.state);
        let value = state.take(&key)?;
        if value.is_none() {
            self.put(&mut state, key, Slot::NodeWaits(task), 0)?;
        }
        Ok(value)
    }

    /// Moves the tensors that arrived for waiting nodes into `into`, and returns whether the client may still send
    /// more.
    pub(super) fn arrivals(&self, waker: &Waker, into: &mut Vec<(Task, TensorOrDead)>) -> Result<bool, Status> {
        let mut state = lock(&self.state);
        state.check()?;
        into.append(&mut state.arrivals);
        state.executor = Some(waker.clone());
        Ok(!state.inputs_closed)
    }

    /// Asks for a tensor on behalf of the client.
    pub(super) fn receive(&self, key: SlotKey) -> Result<oneshot::Receiver<Result<TensorOrDead, Status>>, Status> {
        let (client, answer) = oneshot::channel();
        let mut state = lock(&self.state);
        match state.take(&key)? {
            Some(value) => drop(client.send(Ok(value))),
            None if matches!(state.phase, Phase::Succeeded) => return Err(never_sent(&key)),
            None => self.put(&mut state, key, Slot::ClientWaits(client), 0)?,
        }
        Ok(answer)
    }

    /// A tensor that the graph must have sent by now.
    pub(super) fn take(&self, key: &SlotKey) -> Result<TensorOrDead, Status> {
        lock(&self.state).take(key)?.ok_or_else(|| never_sent(key))
    }

    pub(super) fn step_state(&self) -> StepState {
        let state = lock(&self.state);
        let gave_up =
            |(slot, _): &(Slot, Reservation)| matches!(slot, Slot::ClientWaits(client) if client.is_canceled());
        match state.phase {
            Phase::Running => StepState::Running,
            Phase::NotStarted if !state.inputs_closed && state.slots.values().all(gave_up) => StepState::Unused,
            Phase::NotStarted => StepState::Waiting,
            _ if state.holds(SentBy::Graph) || state.holds(SentBy::Client) => StepState::Waiting,
            _ => StepState::Ended,
        }
    }

    fn put(&self, state: &mut RendezvousState, key: SlotKey, slot: Slot, tensor_bytes: usize) -> Result<(), Status> {
        let reservation = self.budget.reserve(SLOT_BYTES + key.edge.len() + tensor_bytes)?;
        state.slots.insert(key, (slot, reservation));
        Ok(())
    }
}

impl RendezvousState {
    fn check(&self) -> Result<(), Status> {
        match &self.phase {
            Phase::Failed(status) => Err(status.clone()),
            _ => Ok(()),
        }
    }

    fn fail(&mut self, status: Status) {
        for (slot, _) in std::mem::take(&mut self.slots).into_values() {
            if let Slot::ClientWaits(client) = slot {
                client.send(Err(status.clone())).ok();
            }
        }
        (self.phase, self.arrivals) = (Phase::Failed(status), Vec::new());
        self.wake();
    }

    fn holds(&self, from: SentBy) -> bool {
        self.slots.values().any(|(slot, _)| matches!(slot, Slot::Full(_, origin) if *origin == from))
    }

    fn take(&mut self, key: &SlotKey) -> Result<Option<TensorOrDead>, Status> {
        self.check()?;
        match self.slots.get(key) {
            None => return Ok(None),
            Some((Slot::ClientWaits(client), _)) if client.is_canceled() => return Ok(None),
            Some((Slot::Full(..), _)) => {}
            Some(_) => return Err(Status::new(Code::Aborted, format!("{key} was asked for twice in one step"))),
        }
        let Some((key, (Slot::Full(value, _), reservation))) = self.slots.remove_entry(key) else { return Ok(None) };
        self.mark_taken(key, reservation)?;
        Ok(Some(value))
    }

    fn mark_taken(&mut self, key: SlotKey, mut reservation: Reservation) -> Result<(), Status> {
        // A loop has new keys in each iteration, so remembering its taken slots would grow without bound.
        if key.frame == 0 {
            reservation.resize(SLOT_BYTES + key.edge.len())?;
            self.slots.insert(key, (Slot::Taken, reservation));
        }
        Ok(())
    }

    fn wake(&mut self) {
        if let Some(executor) = self.executor.take() {
            executor.wake();
        }
    }
}

fn never_sent(key: &SlotKey) -> Status {
    Status::new(Code::NotFound, format!("the step ended without sending {key}"))
}
