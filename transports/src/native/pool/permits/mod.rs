//! One address's connections and the attempts that wait for them, as bookkeeping without I/O.
//!
//! Permits go out in order of arrival, and the connections take turns.

mod dials;
mod entry;
mod reports;
#[cfg(test)]
mod tests;

pub(super) use reports::Demand;

use super::StreamLimit;
use crate::http2::Kind;
use crate::native::Backoff;
use allcall_core::Status;
use allcall_core::transport::{Failure, Stage};
use entry::{Entry, Phase, Totals};
use foldhash::HashMap;
use slab::Slab;
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::{num::NonZeroUsize, task::Waker, time::Duration};
use tokio::time::Instant;

/// An attempt's position in the queue.
pub(super) type Ticket = u64;

/// `T` is what a permit's holder gets of its connection.
pub(super) struct Permits<T> {
    fixed_count: Option<NonZeroUsize>,
    keepalive: Option<Duration>,
    connections: Slab<Entry<T>>,
    totals: Totals,
    /// Connections that may have a free permit, in the order in which they take turns.
    with_room: VecDeque<usize>,
    /// The limit of the connection that last reported one.
    limit: StreamLimit,
    queue: BTreeMap<Ticket, Waiter>,
    /// How many of those are from batches without a limit.
    unlimited_waiters: usize,
    last_ticket: Ticket,
    /// For those who have left the queue and not been polled since.
    answers: HashMap<Ticket, Answer<T>>,
    /// What waiting in the queue means at the moment.
    stage: Stage,
    /// Why the last dial failed, and the time in which no other starts.
    down: Option<(Status, Range<Instant>)>,
    backoff: Backoff,
    new_dials: Vec<usize>,
}

struct Waiter {
    kind: Kind,
    is_unlimited: bool,
    waker: Option<Waker>,
}

enum Answer<T> {
    Permit { key: usize, kind: Kind, connection: T },
    Failed(Box<Failure>),
}

impl<T: Clone> Permits<T> {
    pub(super) fn new(fixed_count: Option<NonZeroUsize>, keepalive: Option<Duration>) -> Self {
        Self {
            fixed_count,
            keepalive,
            connections: Slab::new(),
            totals: Totals::default(),
            with_room: VecDeque::new(),
            limit: StreamLimit::default(),
            queue: BTreeMap::new(),
            unlimited_waiters: 0,
            last_ticket: 0,
            answers: HashMap::default(),
            stage: Stage::Connecting,
            down: None,
            backoff: Backoff::default(),
            new_dials: Vec::new(),
        }
    }

    /// A permit, if one is free and there is nothing else to decide.
    #[inline]
    pub(super) fn take_free(&mut self, kind: Kind) -> Option<T> {
        if !self.queue.is_empty() || self.missing_connections() > 0 {
            return None;
        }
        self.take(kind).map(|(_, connection)| connection)
    }

    /// Queues an attempt.
    pub(super) fn join(&mut self, kind: Kind, is_unlimited: bool) -> Ticket {
        self.last_ticket += 1;
        self.queue.insert(self.last_ticket, Waiter { kind, is_unlimited, waker: None });
        self.unlimited_waiters += usize::from(is_unlimited);
        self.dial_until(self.missing_connections());
        self.serve_queue();
        self.last_ticket
    }

    /// A queued attempt's permit or failure. Until it has one, `waker` is woken for that, and when the stage changes.
    pub(super) fn answer(&mut self, ticket: Ticket, waker: &Waker) -> Option<Result<T, Failure>> {
        if let Some(waiter) = self.queue.get_mut(&ticket) {
            waiter.waker = Some(waker.clone());
            return None;
        }
        self.answers.remove(&ticket).map(|answer| match answer {
            Answer::Permit { connection, .. } => Ok(connection),
            Answer::Failed(failure) => Err(*failure),
        })
    }

    /// What waiting means at the moment.
    pub(super) fn stage(&self) -> Stage {
        self.stage
    }

    /// An attempt gives up without having taken its answer.
    pub(super) fn leave(&mut self, ticket: Ticket) {
        if let Some(Answer::Permit { key, kind, .. }) = self.answers.remove(&ticket) {
            self.give_back(key, kind, true);
        } else if let Some(waiter) = self.queue.remove(&ticket) {
            self.unlimited_waiters -= usize::from(waiter.is_unlimited);
            if self.queue.is_empty() {
                self.wake_unused();
            }
        }
    }

    /// An attempt has ended. Unless its permit `is_free`, that is left with the connection.
    #[inline]
    pub(super) fn give_back(&mut self, key: usize, kind: Kind, is_free: bool) {
        if kind != Kind::Unary {
            self.edit(key, |entry| entry.streaming -= 1);
        }
        self.totals.in_use -= 1;
        let entry = &mut self.connections[key];
        entry.in_use -= 1;
        entry.left += isize::from(!is_free);
        if entry.in_use == 0 {
            entry.wake_task();
        }
        self.after_change(key);
    }

    /// The connections that need tasks.
    #[inline]
    pub(super) fn take_new_dials(&mut self) -> Option<Vec<usize>> {
        (!self.new_dials.is_empty()).then(|| std::mem::take(&mut self.new_dials))
    }

    #[inline]
    fn take(&mut self, kind: Kind) -> Option<(usize, T)> {
        // With a fixed number, the first connection to be ready must not take the others' share.
        let share = match self.fixed_count {
            Some(count) if self.totals.dialling > 0 => {
                (self.totals.in_use + self.queue.len().max(1)).div_ceil(count.get())
            }
            _ => usize::MAX,
        };
        let key = loop {
            // Of the next two in turn, the less busy goes, so that a slow server behind a balancer gets fewer calls.
            if let (Some(&first), Some(&second)) = (self.with_room.front(), self.with_room.get(1))
                && self.connections[second].in_use < self.connections[first].in_use
            {
                self.with_room.swap(0, 1);
            }
            let key = *self.with_room.front()?;
            let entry = &mut self.connections[key];
            if entry.has_room() && entry.in_use < share {
                break key;
            }
            entry.is_listed = false;
            self.with_room.pop_front();
        };
        if self.with_room.len() > 1 {
            self.with_room.rotate_left(1);
        }
        if kind != Kind::Unary {
            self.edit(key, |entry| entry.streaming += 1);
        }
        self.totals.in_use += 1;
        let entry = &mut self.connections[key];
        entry.in_use += 1;
        (entry.has_been_used, entry.is_newly_used) = (true, true);
        Some((key, entry.connection.clone().expect("a usable connection is ready")))
    }

    /// Hands out free permits, and then sees to those who still wait.
    fn serve_queue(&mut self) {
        if self.fixed_count.is_some() && self.with_room.is_empty() {
            // Those that had reached their share may be under it now.
            (0..self.connections.capacity()).for_each(|key| self.list(key));
        }
        while let Some(kind) = self.queue.values().next().map(|waiter| waiter.kind)
            && let Some((key, connection)) = self.take(kind)
        {
            self.answer_first(Answer::Permit { key, kind, connection });
        }
        if !self.queue.is_empty() {
            self.dial_until(self.missing_connections().max(self.connections_for_queue()));
        }
        if self.totals.dials() == 0
            && !self.totals.have_turnover()
            && let Some(failure) = self.not_connected()
        {
            while !self.queue.is_empty() {
                self.answer_first(Answer::Failed(failure.clone().into()));
            }
        }
        if self.queue.is_empty() { self.wake_unused() } else { self.update_stage() }
    }

    fn answer_first(&mut self, answer: Answer<T>) {
        let Some((ticket, waiter)) = self.queue.pop_first() else { return };
        self.unlimited_waiters -= usize::from(waiter.is_unlimited);
        self.answers.insert(ticket, answer);
        if let Some(waker) = waiter.waker {
            waker.wake();
        }
    }

    /// A call's clock stands still only while other calls are in its way.
    fn update_stage(&mut self) {
        let totals = &self.totals;
        let are_calls_ahead =
            totals.have_turnover() || (totals.dialling == 0 && (totals.held_back > 0 || totals.permits > 0));
        let stage = if are_calls_ahead { Stage::Queued } else { Stage::Connecting };
        if std::mem::replace(&mut self.stage, stage) != stage {
            self.queue.values_mut().filter_map(|waiter| waiter.waker.take()).for_each(Waker::wake);
        }
    }

    /// The queue is empty, so the connections without attempts are idle.
    fn wake_unused(&mut self) {
        self.connections.iter_mut().filter(|(_, entry)| entry.in_use == 0).for_each(|(_, entry)| entry.wake_task());
    }

    /// Changes a connection, and keeps the totals in step.
    fn edit(&mut self, key: usize, change: impl FnOnce(&mut Entry<T>)) {
        let entry = &mut self.connections[key];
        self.totals.count(entry, -1);
        change(entry);
        self.totals.count(entry, 1);
    }

    #[inline]
    fn after_change(&mut self, key: usize) {
        let entry = &self.connections[key];
        if entry.phase == Phase::Gone && entry.in_use == 0 {
            if self.connections.remove(key).is_listed {
                self.with_room.retain(|&listed| listed != key);
            }
        } else {
            self.list(key);
        }
        if !self.queue.is_empty() {
            self.serve_queue();
        }
    }

    #[inline]
    fn list(&mut self, key: usize) {
        if let Some(entry) = self.connections.get_mut(key)
            && !entry.is_listed
            && entry.has_room()
        {
            entry.is_listed = true;
            self.with_room.push_back(key);
        }
    }
}
