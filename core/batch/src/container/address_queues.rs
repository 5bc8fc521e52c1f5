//! One queue for each address, and the fair choice between them.

use super::{pacing::Throttle, replicas::Replicas, state::Server};
use crate::{Address, options::FleetOnly};
use slab::Slab;
use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, VecDeque};

#[cfg(not(target_arch = "wasm32"))]
type Hashing = std::hash::RandomState;
/// On wasm32 the standard hash has no random key either, and much more code.
#[cfg(target_arch = "wasm32")]
type Hashing = fnv::FnvBuildHasher;

/// A queued call: its index in the batch, and its slot in the container.
pub(super) type QueuedCall = (u64, usize);

pub(super) struct AddressQueue {
    address: Address,
    pub(super) replicas: Replicas,
    /// Under automatic concurrency, one for each replica, from the first attempt on.
    pub(super) servers: FleetOnly<Vec<Server>>,
    pub(super) throttle: Throttle,
    /// How many attempts the server has taken, which tells a busy server from one that refuses all.
    pub(super) answers: u64,
    /// Server streams that have started and have not yet been seen to be open.
    pub(super) opening: usize,
    /// Calls that have started, and whose timeouts run: resends, retries and hedges. They go first.
    started: VecDeque<QueuedCall>,
    fresh: VecDeque<QueuedCall>,
    /// Unfinished calls, queued or not.
    calls: usize,
    /// The queue's current entry in `AddressQueues::turns`. The heap may also hold outdated ones, which are skipped.
    listed: Option<Turn>,
}

/// The first call of a queue, ranked for the next free permit. The least one gets it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Turn {
    pub(super) fresh: bool,
    load: usize,
    pub(super) call: QueuedCall,
    pub(super) queue: usize,
}

#[derive(Default)]
pub(super) struct AddressQueues {
    queues: Slab<AddressQueue>,
    by_address: HashMap<Address, usize, Hashing>,
    last_joined: usize,
    /// Queues without calls are dropped once there are this many. Until then they remember their servers' health.
    sweep_above: usize,
    turns: BinaryHeap<Reverse<Turn>>,
    /// Queues whose turns must be worked out again before the next choice.
    changed: Vec<usize>,
    permits: usize,
}

impl AddressQueues {
    /// Permits taken in all queues: by running attempts, and by calls that back off before a retry.
    pub(super) fn permits(&self) -> usize {
        self.permits
    }

    /// Counts a new call, and returns its queue.
    pub(super) fn join(&mut self, address: &Address) -> usize {
        if !self.queues.get(self.last_joined).is_some_and(|queue| queue.address == *address) {
            self.last_joined = self.by_address.get(address).copied().unwrap_or_else(|| self.open(address));
        }
        self.queues[self.last_joined].calls += 1;
        self.last_joined
    }

    /// Queues a call that has not started.
    pub(super) fn enqueue(&mut self, queue: usize, call: QueuedCall) {
        self.edit(queue).fresh.push_back(call);
    }

    /// A call of this queue has its outcome.
    pub(super) fn leave(&mut self, queue: usize) {
        self.queues[queue].calls -= 1;
    }

    pub(super) fn requeue(&mut self, queue: usize, call: QueuedCall) {
        self.edit(queue).started.push_back(call);
    }

    /// Undoes `requeue`.
    pub(super) fn withdraw(&mut self, queue: usize, call: QueuedCall) {
        let started = &mut self.edit(queue).started;
        if let Some(position) = started.iter().position(|&queued| queued == call) {
            started.remove(position);
        }
    }

    /// The call that should start next, if its queue has room.
    pub(super) fn peek(&mut self) -> Option<Turn> {
        while let Some(queue) = self.changed.pop() {
            self.relist(queue);
        }
        while let Some(&Reverse(turn)) = self.turns.peek() {
            if is_current(&self.queues, turn) {
                return Some(turn);
            }
            self.turns.pop();
        }
        None
    }

    /// Takes the call of `turn` off its queue.
    pub(super) fn pop(&mut self, turn: Turn) {
        self.pass_over(turn);
        let queue = self.edit(turn.queue);
        if turn.fresh {
            queue.fresh.pop_front()
        } else {
            queue.started.pop_front()
        };
    }

    /// Skips the queue that `peek` gave, until something changes in it.
    pub(super) fn pass_over(&mut self, turn: Turn) {
        self.queues[turn.queue].listed = None;
        self.turns.pop();
    }

    pub(super) fn take_permit(&mut self, queue: usize, replica: usize) {
        self.permits += 1;
        self.edit(queue).replicas.take_permit(replica);
    }

    pub(super) fn free_permit(&mut self, queue: usize, replica: usize) {
        self.permits -= 1;
        self.edit(queue).replicas.free_permit(replica);
    }

    pub(super) fn get(&self, queue: usize) -> &AddressQueue {
        &self.queues[queue]
    }

    pub(super) fn has_server(&self, queue: usize, replica: usize) -> bool {
        self.queues.get(queue).is_some_and(|queue| replica < queue.servers.len())
    }

    pub(super) fn edit(&mut self, queue: usize) -> &mut AddressQueue {
        if self.changed.last() != Some(&queue) {
            self.changed.push(queue);
        }
        &mut self.queues[queue]
    }

    fn relist(&mut self, id: usize) {
        let Some(queue) = self.queues.get_mut(id) else { return };
        let call = queue.started.front().or(queue.fresh.front());
        let turn =
            call.map(|&call| Turn { fresh: queue.started.is_empty(), load: queue.replicas.load(), call, queue: id });
        if std::mem::replace(&mut queue.listed, turn) != turn {
            self.turns.extend(turn.map(Reverse));
        }
        if self.turns.len() > 2 * self.queues.len() + 16 {
            self.turns = self.queues.iter().filter_map(|(_, queue)| queue.listed.map(Reverse)).collect();
        }
    }

    fn open(&mut self, address: &Address) -> usize {
        if self.queues.len() > self.sweep_above.max(4096) {
            self.by_address.retain(|_, &mut id| self.queues[id].calls > 0);
            self.queues.retain(|_, queue| queue.calls > 0);
            self.sweep_above = 2 * self.queues.len();
        }
        let id = self.queues.insert(AddressQueue {
            address: address.clone(),
            replicas: Replicas::new(address.replicas().len()),
            servers: FleetOnly::default(),
            throttle: Throttle::default(),
            answers: 0,
            opening: 0,
            started: VecDeque::new(),
            fresh: VecDeque::new(),
            calls: 0,
            listed: None,
        });
        self.by_address.insert(address.clone(), id);
        id
    }
}

fn is_current(queues: &Slab<AddressQueue>, turn: Turn) -> bool {
    queues.get(turn.queue).is_some_and(|queue| queue.listed == Some(turn))
}
