//! Bounds the number of connections, by having idle ones give way to new ones.

use crate::native::lock;
use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::task::Waker;
use tokio::sync::oneshot;

/// A fixed number of seats, one for each socket.
pub(super) struct Room {
    seats: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    taken: usize,
    /// Seats that the system turned out to have no descriptors for.
    lost: usize,
    queue: VecDeque<oneshot::Sender<Seat>>,
    /// The holders that would give way, by when they first offered to.
    idle: BTreeMap<u64, Waker>,
    offers: u64,
}

impl State {
    fn is_anyone_waiting(&mut self) -> bool {
        while self.queue.front().is_some_and(oneshot::Sender::is_closed) {
            self.queue.pop_front();
        }
        !self.queue.is_empty()
    }

    fn ask_longest_idle(&mut self) {
        if self.is_anyone_waiting()
            && let Some((_, holder)) = self.idle.pop_first()
        {
            holder.wake();
        }
    }
}

impl Room {
    pub(super) fn new(seats: usize) -> Arc<Self> {
        Arc::new(Self { seats, state: Mutex::default() })
    }

    pub(super) fn is_empty(&self) -> bool {
        lock(&self.state).taken == 0
    }

    /// A seat, or else a place in the queue for one.
    pub(super) fn enter(self: &Arc<Self>) -> Result<Seat, oneshot::Receiver<Seat>> {
        let mut state = lock(&self.state);
        if state.taken < self.seats - state.lost {
            state.taken += 1;
            return Ok(Seat { room: self.clone(), offer: None });
        }
        let (sender, receiver) = oneshot::channel();
        state.queue.push_back(sender);
        state.ask_longest_idle();
        Err(receiver)
    }
}

/// The right to one socket. Dropping it passes it on.
pub(super) struct Seat {
    room: Arc<Room>,
    offer: Option<u64>,
}

impl Seat {
    /// Whether someone is waiting for a seat. If not, `waker` may be woken when someone is.
    pub(super) fn offer(&mut self, waker: &Waker) -> bool {
        let mut state = lock(&self.room.state);
        if state.is_anyone_waiting() {
            self.offer.take().and_then(|offer| state.idle.remove(&offer));
            return true;
        }
        state.offers += 1;
        let offer = *self.offer.get_or_insert(state.offers);
        state.idle.entry(offer).or_insert_with(|| waker.clone());
        false
    }

    /// Takes back any offer. If it had been taken up, another holder is asked instead.
    pub(super) fn keep(&mut self) {
        if let Some(offer) = self.offer.take() {
            let mut state = lock(&self.room.state);
            if state.idle.remove(&offer).is_none() {
                state.ask_longest_idle();
            }
        }
    }

    /// Shrinks the room to the other seats that are taken, until it is next empty. False if there are none.
    pub(super) fn shrink_room(&self) -> bool {
        let mut state = lock(&self.room.state);
        let others = state.taken - 1;
        if others > 0 {
            state.lost = state.lost.max(self.room.seats - others);
        }
        others > 0
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut state = lock(&self.room.state);
        self.offer.and_then(|offer| state.idle.remove(&offer));
        if state.taken <= self.room.seats - state.lost && state.is_anyone_waiting() {
            let next = state.queue.pop_front().expect("someone is waiting");
            // If the receiver has just left, the seat comes back here and needs the lock.
            drop(state);
            let _ = next.send(Seat { room: self.room.clone(), offer: None });
        } else {
            state.taken -= 1;
            if state.taken == 0 {
                state.lost = 0;
            }
            state.ask_longest_idle();
        }
    }
}
