//! The servers behind one address: how busy each is, and which are down.

use super::{NEVER, Time, backoff};
use fastrand::Rng;

/// A replica that answers UNAVAILABLE at once is always the least busy. This many in a row count as an outage.
const MOST_REFUSALS: u8 = 5;

/// How good a choice a replica is, best first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Health {
    #[default]
    Up,
    /// It takes calls, but loses them, refuses them or lets them time out.
    Failing,
    Unreachable,
}

#[derive(Clone, Default)]
struct Replica {
    seats: usize,
    health: Health,
    /// Outages since it last answered.
    outages: u32,
    refusals: u8,
    probe_at: Time,
}

impl Replica {
    /// A replica that is down gets one call at a time, after its backoff, to see if it is back.
    fn promise(&self, now: Time) -> Health {
        if now >= self.probe_at && self.seats == 0 { Health::Up } else { self.health }
    }

    /// The many calls that one outage fails lengthen the backoff only once.
    fn back_off(&mut self, health: Health, wait: Option<Time>, now: Time, random: &mut Rng) {
        self.health = health;
        if now >= self.probe_at {
            self.probe_at = now.saturating_add(wait.unwrap_or_else(|| backoff::CONNECT.delay(self.outages, random)));
            self.outages = self.outages.saturating_add(1);
        }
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
        const IDLE: (Health, bool, usize) = (Health::Up, false, 0);
        let (mut best, mut healthiest) = (None, Health::Unreachable);
        for position in (self.cursor..self.all.len()).chain(0..self.cursor) {
            let replica = &self.all[position];
            healthiest = healthiest.min(replica.health);
            let rank = (replica.promise(now), avoid == Some(position), replica.seats);
            if rank == IDLE {
                return Some(position);
            }
            if replica.seats < limit && best.is_none_or(|(best, _)| rank < best) {
                best = Some((rank, position));
            }
        }
        best.filter(|&((promise, ..), _)| promise <= healthiest).map(|(_, position)| position)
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
        self.all[replica] = Replica { seats: self.all[replica].seats, ..Replica::default() };
    }

    pub(super) fn mark_down(&mut self, replica: usize, now: Time, random: &mut Rng) {
        self.all[replica].back_off(Health::Failing, None, now, random);
    }

    pub(super) fn mark_unreachable(&mut self, replica: usize, redial_after: Option<Time>, now: Time, random: &mut Rng) {
        self.all[replica].back_off(Health::Unreachable, redial_after, now, random);
    }

    /// The replica has answered UNAVAILABLE.
    pub(super) fn mark_refusal(&mut self, replica: usize, now: Time, random: &mut Rng) {
        let refusals = self.all[replica].refusals.saturating_add(1);
        if refusals >= MOST_REFUSALS && self.all.len() > 1 {
            self.mark_down(replica, now, random);
        } else {
            self.mark_up(replica);
        }
        self.all[replica].refusals = refusals;
    }

    pub(super) fn has_other_than(&self, failed: usize, now: Time) -> bool {
        self.all
            .iter()
            .enumerate()
            .any(|(position, replica)| position != failed && replica.promise(now) != Health::Unreachable)
    }

    /// When the first replica is due another try.
    pub(super) fn next_probe(&self) -> Time {
        self.all.iter().map(|replica| replica.probe_at).min().unwrap_or(NEVER)
    }
}
