//! Random histories of attempts and connections.

use super::{Demand, Permits, Ticket};
use crate::http2::Kind;
use crate::native::pool::{Health, Report, StreamLimit};
use allcall_core::{Code, Status};
use std::collections::BTreeMap;
use std::{num::NonZeroUsize, task::Waker};

const LIMIT: usize = 3;

/// Plays the attempts and the tasks of one address. A permit's holder gets its connection's key.
struct History {
    permits: Permits<usize>,
    waiting: Vec<(Ticket, Kind)>,
    running: Vec<(usize, Kind)>,
    dialling: Vec<usize>,
    /// Each connection's health, and the permits that were left with it.
    connections: BTreeMap<usize, (Health, usize)>,
}

fn down() -> Status {
    Status::new(Code::Unavailable, "down")
}

fn take_any<T>(list: &mut Vec<T>, random: &mut fastrand::Rng) -> Option<T> {
    (!list.is_empty()).then(|| list.swap_remove(random.usize(..list.len())))
}

impl History {
    fn report(&mut self, key: usize, health: Health) {
        let (_, freed) = self.connections.insert(key, (health, 0)).unwrap_or((health, 0));
        let limit = StreamLimit::new(Some(LIMIT));
        self.permits.report(key, &Report { health, limit, freed, next_wake: None, pings_too_often: false }, down);
        if health == Health::Ended || self.permits.demand(key, Waker::noop()) == Demand::Close {
            self.connections.remove(&key);
            self.permits.gone(key, None);
        }
    }

    fn connect(&mut self, key: usize) {
        self.permits.connected(key, key);
        self.report(key, Health::Fit);
    }

    fn step(&mut self, random: &mut fastrand::Rng) {
        let kind = if random.u8(..4) == 0 { Kind::Streaming } else { Kind::Unary };
        match random.u8(..100) {
            0..40 => match self.permits.take_free(kind) {
                Some(key) => self.running.push((key, kind)),
                None => self.waiting.push((self.permits.join(kind, random.u8(..8) == 0), kind)),
            },
            40..45 => {
                if let Some((ticket, _)) = take_any(&mut self.waiting, random) {
                    self.permits.leave(ticket);
                }
            }
            45..80 => {
                if let Some((key, kind)) = take_any(&mut self.running, random) {
                    let left =
                        self.connections.get_mut(&key).filter(|_| random.u8(..4) == 0).map(|(_, left)| *left += 1);
                    self.permits.give_back(key, kind, left.is_none());
                }
            }
            roll @ 80..90 => match take_any(&mut self.dialling, random) {
                Some(key) if roll == 80 => self.permits.gone(key, Some(down())),
                Some(key) => self.connect(key),
                None => {}
            },
            roll => {
                if let Some((&key, &(health, _))) = random.choice(&self.connections) {
                    let worse = [Health::Worn, Health::Draining, Health::Ended].get(usize::from(roll - 90));
                    self.report(key, *worse.filter(|_| health != Health::Draining).unwrap_or(&health));
                }
            }
        }
    }

    /// Starts the new dials, and polls the waiting attempts.
    fn catch_up(&mut self) {
        self.dialling.extend(self.permits.take_new_dials().unwrap_or_default());
        self.waiting.retain(|&(ticket, kind)| {
            let Some(answer) = self.permits.answer(ticket, Waker::noop()) else { return true };
            self.running.extend(answer.map(|key| (key, kind)));
            false
        });
        for (key, (_, left)) in &self.connections {
            assert!(self.running.iter().filter(|(used, _)| used == key).count() + left <= LIMIT);
        }
    }

    /// Ends every attempt that runs, and has every task do its work.
    fn finish_round(&mut self) {
        for (key, kind) in std::mem::take(&mut self.running) {
            self.permits.give_back(key, kind, true);
        }
        std::mem::take(&mut self.dialling).into_iter().for_each(|key| self.connect(key));
        self.connections.clone().into_iter().for_each(|(key, (health, _))| self.report(key, health));
        self.catch_up();
    }
}

#[test]
fn no_limit_is_passed_no_attempt_is_forgotten_and_nothing_is_left_over() {
    let mut most_connections = 0;
    for seed in 0..300 {
        let (mut random, fixed_count) = (fastrand::Rng::with_seed(seed), NonZeroUsize::new(seed as usize % 4));
        let (waiting, running, dialling, connections) = Default::default();
        let mut history = History { permits: Permits::new(fixed_count, None), waiting, running, dialling, connections };
        for _ in 0..300 {
            history.step(&mut random);
            history.catch_up();
            let in_use = history.permits.totals.fit + history.permits.totals.worn;
            assert!(fixed_count.is_none_or(|count| in_use <= count.get()), "seed {seed}");
            most_connections = most_connections.max(in_use);
        }
        (0..300).for_each(|_| history.finish_round());
        assert!(history.waiting.is_empty() && history.running.is_empty(), "seed {seed}");
        history.permits.retire_all();
        history.finish_round();
        let Permits { connections, with_room, answers, totals, unlimited_waiters, .. } = history.permits;
        assert!(connections.is_empty() && with_room.is_empty() && answers.is_empty(), "seed {seed}");
        assert_eq!([totals.dials(), totals.permits, totals.streaming, totals.in_use, unlimited_waiters], [0; 5]);
    }
    assert!(most_connections > 4);
}
