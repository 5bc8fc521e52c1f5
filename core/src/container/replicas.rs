//! The servers behind one address: how busy each is, and which are down.

use super::{NEVER, Time, backoff};
use fastrand::Rng;

#[derive(Clone, Default)]
struct Replica {
    seats: usize,
    /// Outages since it last answered. Zero means that it is up.
    outages: u32,
    probe_at: Time,
}

impl Replica {
    /// A replica that is down gets one call at a time, after its backoff, to see if it is back.
    fn is_worth_trying(&self, now: Time) -> bool {
        self.outages == 0 || (now >= self.probe_at && self.seats == 0)
    }
}

/// A plain address is a set of one.
pub(super) struct Replicas {
    all: Vec<Replica>,
    seats: usize,
    /// Where the next search starts, so that equally busy replicas take turns.
    cursor: usize,
}

impl Replicas {
    pub(super) fn new(count: usize) -> Self {
        Self { all: vec![Replica::default(); count], seats: 0, cursor: 0 }
    }

    /// Seats taken, on average, at each replica.
    pub(super) fn load(&self) -> usize {
        self.seats / self.all.len()
    }

    /// The least busy replica with room, and not `avoid` if there is a choice.
    ///
    /// Replicas that are down are only used when all are, so that calls fail rather than pile up.
    pub(super) fn choose(&self, limit: usize, avoid: Option<usize>, now: Time) -> Option<usize> {
        const IDLE: (bool, bool, usize) = (false, false, 0);
        let (mut best, mut any_up) = (None, false);
        for position in (self.cursor..self.all.len()).chain(0..self.cursor) {
            let replica = &self.all[position];
            any_up |= replica.outages == 0;
            let rank = (!replica.is_worth_trying(now), avoid == Some(position), replica.seats);
            if rank == IDLE {
                return Some(position);
            }
            if replica.seats < limit && best.is_none_or(|(best, _)| rank < best) {
                best = Some((rank, position));
            }
        }
        best.filter(|&((down, ..), _)| !(down && any_up)).map(|(_, position)| position)
    }

    pub(super) fn take_seat(&mut self, replica: usize) {
        self.all[replica].seats += 1;
        self.seats += 1;
        self.cursor = (replica + 1) % self.all.len();
    }

    pub(super) fn free_seat(&mut self, replica: usize) {
        self.all[replica].seats -= 1;
        self.seats -= 1;
    }

    pub(super) fn mark_up(&mut self, replica: usize) {
        (self.all[replica].outages, self.all[replica].probe_at) = (0, 0);
    }

    /// The many calls that one outage fails lengthen the backoff only once.
    pub(super) fn mark_down(&mut self, replica: usize, redial_after: Option<Time>, now: Time, random: &mut Rng) {
        let replica = &mut self.all[replica];
        if now >= replica.probe_at {
            let wait = redial_after.unwrap_or_else(|| backoff::CONNECT.delay(replica.outages, random));
            replica.probe_at = now.saturating_add(wait);
            replica.outages = replica.outages.saturating_add(1);
        }
    }

    pub(super) fn has_other_than(&self, failed: usize, now: Time) -> bool {
        self.all.iter().enumerate().any(|(position, replica)| position != failed && replica.is_worth_trying(now))
    }

    /// When the first replica is due another try.
    pub(super) fn next_probe(&self) -> Time {
        self.all.iter().map(|replica| replica.probe_at).min().unwrap_or(NEVER)
    }
}
