//! The servers behind one address: how busy each is, which are down, and which should get the next attempt.

use super::Time;
use crate::{
    backoff,
    options::{FleetOnly, HAS_FLEET},
};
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
    permits: usize,
    /// The most permits that automatic concurrency allows it now.
    limit: FleetOnly<Option<usize>>,
    /// When it was last chosen, counted in choices, so that equally busy replicas take turns.
    last_chosen: u64,
    health: Health,
    /// Outages since it last answered.
    outages: u32,
    refusals: u8,
    /// When a replica that is down gets one call, to see if it is back.
    probe_at: Time,
}

impl Replica {
    fn is_full(&self) -> bool {
        HAS_FLEET && self.limit.is_some_and(|limit| self.permits >= limit)
    }

    /// Its health, or `Up` if it is due a probe.
    fn expected_health(&self, now: Time) -> Health {
        if now >= self.probe_at && self.permits == 0 { Health::Up } else { self.health }
    }

    /// The many calls that one outage fails lengthen the backoff only once.
    fn back_off(&mut self, health: Health, wait: Option<Time>, now: Time, random: &mut Rng) {
        self.health = health;
        if now >= self.probe_at {
            self.probe_at = now.saturating_add(wait.unwrap_or_else(|| backoff::CONNECT.delay(self.outages, random)));
            self.outages = self.outages.saturating_add(1);
        }
    }

    /// The least key comes first.
    fn key(&self, order: Order) -> (u64, u64) {
        match order {
            Order::Best => {
                ((self.health as u64) << 62 | u64::from(self.is_full()) << 61 | self.permits as u64, self.last_chosen)
            }
            Order::NextProbe => {
                (u64::from(self.health == Health::Up || self.permits > 0 || self.is_full()), self.probe_at)
            }
            Order::EndOfBackoff => (0, self.probe_at),
        }
    }
}

/// The orders in which the first replica can be found without looking at each.
#[derive(Clone, Copy)]
enum Order {
    /// The healthiest, and among those the least busy that is not full.
    Best,
    /// Of those that are down and have no call, the one whose probe is due first.
    NextProbe,
    EndOfBackoff,
}

const ORDERS: [Order; 3] = [Order::Best, Order::NextProbe, Order::EndOfBackoff];

/// A plain address is a set of one.
pub(super) struct Replicas {
    all: Vec<Replica>,
    /// A tournament tree, so that a choice among `n` replicas takes `log n` steps. Node 1 is the root, node `i` has the
    /// children `2i` and `2i + 1`, and node `n + r` is replica `r`. An inner node holds its first replica in each order.
    firsts: Vec<[usize; ORDERS.len()]>,
    permits: usize,
    choices: u64,
}

impl Replicas {
    pub(super) fn new(count: usize) -> Self {
        let firsts = vec![[0; ORDERS.len()]; count - 1];
        let mut replicas = Self { all: vec![Replica::default(); count], firsts, permits: 0, choices: 0 };
        for node in (1..count).rev() {
            replicas.compare_children(node);
        }
        replicas
    }

    /// Permits taken, on average, at each replica.
    pub(super) fn load(&self) -> usize {
        self.permits / self.all.len()
    }

    /// The least busy replica with fewer than `limit` permits, and not `avoid` if there is a choice.
    ///
    /// Replicas that are down are only used when all are, so that calls fail rather than pile up.
    pub(super) fn choose(&self, limit: usize, avoid: Option<usize>, now: Time) -> Option<usize> {
        let healthiest = self.all[self.first(1, Order::Best)].health;
        let mut best = None;
        for candidate in [self.first_except(avoid, Order::Best), self.first_except(avoid, Order::NextProbe), avoid] {
            let Some(position) = candidate else { continue };
            let replica = &self.all[position];
            let rank = (replica.expected_health(now), candidate == avoid, replica.permits, replica.last_chosen);
            let has_room = replica.permits < limit && !replica.is_full();
            if has_room && rank.0 <= healthiest && best.is_none_or(|(best, _)| rank < best) {
                best = Some((rank, position));
            }
        }
        best.map(|(_, position)| position)
    }

    pub(super) fn count(&self) -> usize {
        self.all.len()
    }

    pub(super) fn permits(&self, replica: usize) -> usize {
        self.all[replica].permits
    }

    pub(super) fn set_limit(&mut self, replica: usize, limit: usize) {
        if self.all[replica].limit.replace(limit) != Some(limit) {
            self.reorder(replica);
        }
    }

    pub(super) fn take_permit(&mut self, replica: usize) {
        self.permits += 1;
        self.choices += 1;
        self.all[replica].permits += 1;
        self.all[replica].last_chosen = self.choices;
        self.reorder(replica);
    }

    pub(super) fn free_permit(&mut self, replica: usize) {
        self.permits -= 1;
        self.all[replica].permits -= 1;
        self.reorder(replica);
    }

    pub(super) fn mark_up(&mut self, replica: usize) {
        let Replica { permits, limit, last_chosen, health, .. } = self.all[replica];
        self.all[replica] = Replica { permits, limit, last_chosen, ..Replica::default() };
        if health != Health::Up {
            self.reorder(replica);
        }
    }

    pub(super) fn mark_down(&mut self, replica: usize, now: Time, random: &mut Rng) {
        self.all[replica].back_off(Health::Failing, None, now, random);
        self.reorder(replica);
    }

    pub(super) fn mark_unreachable(&mut self, replica: usize, redial_after: Option<Time>, now: Time, random: &mut Rng) {
        self.all[replica].back_off(Health::Unreachable, redial_after, now, random);
        self.reorder(replica);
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

    /// Whether a replica other than `failed` can be reached, or is due a probe.
    pub(super) fn has_other_than(&self, failed: usize, now: Time) -> bool {
        let is_worth_trying = |order| {
            let first = self.first_except(Some(failed), order);
            first.is_some_and(|position| self.all[position].expected_health(now) != Health::Unreachable)
        };
        is_worth_trying(Order::Best) || is_worth_trying(Order::NextProbe)
    }

    pub(super) fn has_one_up(&self) -> bool {
        self.all[self.first(1, Order::Best)].health == Health::Up
    }

    pub(super) fn are_all_unreachable(&self) -> bool {
        self.all[self.first(1, Order::Best)].health == Health::Unreachable
    }

    /// When the first replica is due another try.
    pub(super) fn next_probe(&self) -> Time {
        self.all[self.first(1, Order::EndOfBackoff)].probe_at
    }

    /// The first replica below `node`.
    fn first(&self, node: usize, order: Order) -> usize {
        node.checked_sub(self.all.len()).unwrap_or_else(|| self.firsts[node - 1][order as usize])
    }

    fn first_except(&self, except: Option<usize>, order: Order) -> Option<usize> {
        let Some(except) = except else { return Some(self.first(1, order)) };
        // Every other replica is below a sibling of a node on the way from this one to the root.
        let (mut node, mut first) = (self.all.len() + except, None);
        while node > 1 {
            let rival = self.first(node ^ 1, order);
            first = Some(first.map_or(rival, |first| self.earlier(first, rival, order)));
            node /= 2;
        }
        first
    }

    fn earlier(&self, one: usize, other: usize, order: Order) -> usize {
        if (self.all[one].key(order), one) < (self.all[other].key(order), other) { one } else { other }
    }

    fn compare_children(&mut self, node: usize) {
        for order in ORDERS {
            let first = self.earlier(self.first(2 * node, order), self.first(2 * node + 1, order), order);
            self.firsts[node - 1][order as usize] = first;
        }
    }

    /// Brings the tree up to date after a change to `replica`.
    fn reorder(&mut self, replica: usize) {
        let mut node = self.all.len() + replica;
        while node > 1 {
            node /= 2;
            self.compare_children(node);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    #[cfg(target_arch = "wasm32")]
    use wasm_bindgen_test::wasm_bindgen_test as test;

    #[test]
    fn the_tree_finds_what_a_search_of_every_replica_finds() {
        let mut random = Rng::with_seed(1);
        for count in 1..20 {
            let mut replicas = Replicas::new(count);
            for now in (0..300).map(|step| step * 100_000_000) {
                let replica = random.usize(..count);
                match random.u8(..6) {
                    0 => replicas.mark_up(replica),
                    1 => replicas.mark_down(replica, now, &mut random),
                    2 => replicas.mark_unreachable(replica, None, now, &mut random),
                    3 => replicas.set_limit(replica, random.usize(..4)),
                    _ if replicas.all[replica].permits > random.usize(..2) => replicas.free_permit(replica),
                    _ => replicas.take_permit(replica),
                }
                let (all, avoid) = (&replicas.all, random.bool().then_some(replica));
                let rank = |at: usize| (all[at].expected_health(now), avoid == Some(at), all[at].permits);
                let healthiest = all.iter().map(|replica| replica.health).min().unwrap();
                let best = (0..count).filter(|&at| !all[at].is_full()).map(rank);
                let best = best.filter(|rank| rank.2 < 2 && rank.0 <= healthiest).min();
                assert!(replicas.choose(2, avoid, now).map(rank) == best, "{count} replicas at {now}");

                let has_other = (0..count).any(|at| at != replica && rank(at).0 != Health::Unreachable);
                // A replica that is due a probe need not count while it is full.
                if !all.iter().any(|replica| replica.is_full() && replica.health == Health::Unreachable) {
                    assert_eq!(replicas.has_other_than(replica, now), has_other);
                }
                assert_eq!(Some(replicas.next_probe()), all.iter().map(|replica| replica.probe_at).min());
            }
        }
    }
}
