//! One queue for each address, and the fair choice between them.

use super::{backoff::Throttle, replicas::Replicas};
use crate::Address;
use slab::Slab;
use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, VecDeque};

/// A queued call: its index in the batch, and its slot in the container.
pub(super) type Ticket = (u64, usize);

pub(super) struct Lane {
    address: Address,
    pub(super) replicas: Replicas,
    pub(super) throttle: Throttle,
    /// How many attempts the server has taken, which tells a busy server from one that refuses all.
    pub(super) answers: u64,
    /// Server streams that have only just started.
    pub(super) opening: usize,
    /// Calls whose clocks run: resends, retries and hedges. They go first.
    started: VecDeque<Ticket>,
    fresh: VecDeque<Ticket>,
    /// Unfinished calls, queued or not.
    calls: usize,
    /// The lane's current entry in `Lanes::turns`. Any other entry for it is stale.
    listed: Option<Turn>,
}

/// A lane's claim to the next free seat. The least one wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Turn {
    pub(super) fresh: bool,
    load: usize,
    pub(super) ticket: Ticket,
    pub(super) lane: usize,
}

#[derive(Default)]
pub(super) struct Lanes {
    lanes: Slab<Lane>,
    by_address: HashMap<Address, usize>,
    last_joined: usize,
    /// Idle lanes keep their throttle and replica health until there are this many lanes.
    sweep_above: usize,
    turns: BinaryHeap<Reverse<Turn>>,
    /// Lanes whose turns must be worked out again before the next choice.
    changed: Vec<usize>,
    seats: usize,
}

impl Lanes {
    /// Seats taken in all lanes: by running attempts, and by calls that back off before a retry.
    pub(super) fn seats(&self) -> usize {
        self.seats
    }

    /// Queues a new call, and returns its lane.
    pub(super) fn join(&mut self, address: &Address, ticket: Ticket) -> usize {
        if !self.lanes.get(self.last_joined).is_some_and(|lane| lane.address == *address) {
            self.last_joined = self.by_address.get(address).copied().unwrap_or_else(|| self.open(address));
        }
        let lane = self.edit(self.last_joined);
        lane.calls += 1;
        lane.fresh.push_back(ticket);
        self.last_joined
    }

    /// A call of this lane has its outcome.
    pub(super) fn leave(&mut self, lane: usize) {
        self.lanes[lane].calls -= 1;
    }

    pub(super) fn requeue(&mut self, lane: usize, ticket: Ticket) {
        self.edit(lane).started.push_back(ticket);
    }

    /// Undoes `requeue`.
    pub(super) fn withdraw(&mut self, lane: usize, ticket: Ticket) {
        let queue = &mut self.edit(lane).started;
        if let Some(position) = queue.iter().position(|&queued| queued == ticket) {
            queue.remove(position);
        }
    }

    /// The call that should start next, if its lane has room.
    pub(super) fn peek(&mut self) -> Option<Turn> {
        while let Some(lane) = self.changed.pop() {
            self.relist(lane);
        }
        while let Some(&Reverse(turn)) = self.turns.peek() {
            if is_current(&self.lanes, turn) {
                return Some(turn);
            }
            self.turns.pop();
        }
        None
    }

    /// Takes the call of `turn` off its queue.
    pub(super) fn pop(&mut self, turn: Turn) {
        self.pass_over(turn);
        let lane = self.edit(turn.lane);
        if turn.fresh {
            lane.fresh.pop_front()
        } else {
            lane.started.pop_front()
        };
    }

    /// Leaves the lane of `turn`, as `peek` gave it, out until something changes in it.
    pub(super) fn pass_over(&mut self, turn: Turn) {
        self.lanes[turn.lane].listed = None;
        self.turns.pop();
    }

    pub(super) fn take_seat(&mut self, lane: usize, replica: usize) {
        self.seats += 1;
        self.edit(lane).replicas.take_seat(replica);
    }

    pub(super) fn free_seat(&mut self, lane: usize, replica: usize) {
        self.seats -= 1;
        self.edit(lane).replicas.free_seat(replica);
    }

    pub(super) fn get(&self, lane: usize) -> &Lane {
        &self.lanes[lane]
    }

    pub(super) fn edit(&mut self, lane: usize) -> &mut Lane {
        if self.changed.last() != Some(&lane) {
            self.changed.push(lane);
        }
        &mut self.lanes[lane]
    }

    fn relist(&mut self, id: usize) {
        let Some(lane) = self.lanes.get_mut(id) else { return };
        let ticket = lane.started.front().or(lane.fresh.front());
        let turn =
            ticket.map(|&ticket| Turn { fresh: lane.started.is_empty(), load: lane.replicas.load(), ticket, lane: id });
        if std::mem::replace(&mut lane.listed, turn) != turn {
            self.turns.extend(turn.map(Reverse));
        }
        if self.turns.len() > 2 * self.lanes.len() + 16 {
            self.turns = self.lanes.iter().filter_map(|(_, lane)| lane.listed.map(Reverse)).collect();
        }
    }

    fn open(&mut self, address: &Address) -> usize {
        if self.lanes.len() > self.sweep_above.max(4096) {
            self.by_address.retain(|_, &mut id| self.lanes[id].calls > 0);
            self.lanes.retain(|_, lane| lane.calls > 0);
            self.sweep_above = 2 * self.lanes.len();
        }
        let id = self.lanes.insert(Lane {
            address: address.clone(),
            replicas: Replicas::new(address.replicas().len()),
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

fn is_current(lanes: &Slab<Lane>, turn: Turn) -> bool {
    lanes.get(turn.lane).is_some_and(|lane| lane.listed == Some(turn))
}
