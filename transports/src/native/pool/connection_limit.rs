//! Bounds the number of connections, by having idle ones give way to new ones.

use crate::lock;
use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::task::Waker;
use tokio::sync::oneshot;

/// A fixed number of permits, one for each socket.
pub(super) struct ConnectionLimit {
    pub(super) size: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    taken: usize,
    /// Permits that the system turned out to have no descriptors for.
    lost: usize,
    queue: VecDeque<oneshot::Sender<ConnectionPermit>>,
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

impl ConnectionLimit {
    pub(super) fn new(size: usize) -> Arc<Self> {
        Arc::new(Self { size, state: Mutex::default() })
    }

    /// A permit, or else the promise of one.
    pub(super) fn acquire(self: &Arc<Self>) -> Result<ConnectionPermit, oneshot::Receiver<ConnectionPermit>> {
        let mut state = lock(&self.state);
        if state.taken < self.size - state.lost {
            state.taken += 1;
            return Ok(ConnectionPermit { limit: self.clone(), offer: None });
        }
        let (sender, receiver) = oneshot::channel();
        state.queue.push_back(sender);
        state.ask_longest_idle();
        Err(receiver)
    }
}

/// The right to one socket. Dropping it passes it on.
pub(super) struct ConnectionPermit {
    limit: Arc<ConnectionLimit>,
    offer: Option<u64>,
}

impl ConnectionPermit {
    /// Whether someone is waiting for a permit. If not, `waker` may be woken when someone is.
    pub(super) fn offer(&mut self, waker: &Waker) -> bool {
        let mut state = lock(&self.limit.state);
        if state.is_anyone_waiting() {
            if let Some(offer) = self.offer.take() {
                state.idle.remove(&offer);
            }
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
            let mut state = lock(&self.limit.state);
            if state.idle.remove(&offer).is_none() {
                state.ask_longest_idle();
            }
        }
    }

    /// Lowers the limit to the other permits that are taken, until none is. False if there are no others.
    pub(super) fn lower_limit(&self) -> bool {
        let mut state = lock(&self.limit.state);
        let others = state.taken - 1;
        if others > 0 {
            state.lost = state.lost.max(self.limit.size - others);
        }
        others > 0
    }
}

impl Drop for ConnectionPermit {
    fn drop(&mut self) {
        let mut state = lock(&self.limit.state);
        if let Some(offer) = self.offer {
            state.idle.remove(&offer);
        }
        if state.taken <= self.limit.size - state.lost && state.is_anyone_waiting() {
            let next = state.queue.pop_front().expect("someone is waiting");
            // If the receiver has just left, the permit comes back here and needs the lock.
            drop(state);
            let _ = next.send(ConnectionPermit { limit: self.limit.clone(), offer: None });
        } else {
            state.taken -= 1;
            if state.taken == 0 {
                state.lost = 0;
            }
            state.ask_longest_idle();
        }
    }
}
