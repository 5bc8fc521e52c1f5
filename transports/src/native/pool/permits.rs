//! One address's connections and the attempts that wait for them, as bookkeeping without I/O.
//!
//! Permits go out in order of arrival. The first dial is shared by all who wait, so a dead address costs one. Further
//! connections are dialled while attempts wait for a server's limit, unless their number is fixed.
//! A batch without any limit of its own gets none for that, since the server's limit is then all that protects it.

use super::{Health, Report, StreamLimit};
use crate::http2::Kind;
use crate::native::Backoff;
use allcall_core::Status;
use allcall_core::transport::{Failure, Progress, Stage};
use foldhash::HashMap;
use slab::Slab;
use std::collections::{BTreeMap, VecDeque};
use std::{num::NonZeroUsize, task::Waker, time::Duration};
use tokio::time::Instant;

/// Most dials at once to one address, unless its number of connections is fixed.
const MOST_DIALS: usize = 64;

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
    /// Why the last dial failed, and when the next may start.
    down: Option<(Status, Instant)>,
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

struct Entry<T> {
    phase: Phase,
    connection: Option<T>,
    limit: usize,
    /// Permits that attempts hold, and how many of those attempts may never end.
    in_use: usize,
    streaming: usize,
    /// Permits that were left with the connection. It may report one as freed just before it is left.
    left: isize,
    has_been_used: bool,
    is_newly_used: bool,
    is_listed: bool,
    task: Option<Waker>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    /// The limit on connections holds its dial back.
    HeldBack,
    Dialling,
    Fit,
    Worn,
    /// It gets no more attempts, and closes when those that it has are done.
    Retired,
    /// Its task has ended.
    Gone,
}

/// Sums over the connections.
#[derive(Default)]
struct Totals {
    held_back: usize,
    dialling: usize,
    fit: usize,
    worn: usize,
    /// The permits of fit and worn connections, and those of them that streaming attempts hold.
    permits: usize,
    streaming: usize,
    in_use: usize,
}

/// What a connection's task should do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Demand {
    Needed,
    /// Nobody uses it or waits for it, but somebody may.
    Idle,
    Close,
}

impl<T> Entry<T> {
    fn is_usable(&self) -> bool {
        matches!(self.phase, Phase::Fit | Phase::Worn)
    }

    #[inline]
    fn has_room(&self) -> bool {
        self.is_usable() && self.in_use.saturating_add_signed(self.left) < self.limit
    }

    fn wake_task(&mut self) {
        if let Some(task) = self.task.take() {
            task.wake();
        }
    }
}

impl Totals {
    /// Adds a connection's part with a `sign` of 1, and takes it out with -1.
    fn count<T>(&mut self, entry: &Entry<T>, sign: isize) {
        let add = |total: &mut usize, part: usize| *total = total.wrapping_add_signed(sign * part as isize);
        match entry.phase {
            Phase::HeldBack => add(&mut self.held_back, 1),
            Phase::Dialling => add(&mut self.dialling, 1),
            Phase::Fit => add(&mut self.fit, 1),
            Phase::Worn => add(&mut self.worn, 1),
            Phase::Retired | Phase::Gone => {}
        }
        if entry.is_usable() {
            add(&mut self.permits, entry.limit);
            add(&mut self.streaming, entry.streaming.min(entry.limit));
        }
    }

    fn dials(&self) -> usize {
        self.held_back + self.dialling
    }

    /// Whether some permit is sure to come back, since streams may never end.
    fn have_turnover(&self) -> bool {
        self.permits > self.streaming
    }
}

/// The attempts' side.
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

    pub(super) fn is_backing_off(&self) -> bool {
        self.down.as_ref().is_some_and(|(_, until)| *until > Instant::now())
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

    fn not_connected(&self) -> Option<Failure> {
        let (status, until) = self.down.as_ref().filter(|_| self.is_backing_off())?;
        let mut failure = Failure::new(status.clone(), Progress::NotConnected);
        failure.redial_after = Some(until.saturating_duration_since(Instant::now()));
        Some(failure)
    }

    /// The connections that an address in use lacks, with a replacement for each worn one.
    #[inline]
    fn missing_connections(&self) -> usize {
        let Totals { fit, worn, .. } = self.totals;
        self.fixed_count.map_or(1, NonZeroUsize::get).saturating_sub(fit + worn) + worn
    }

    /// The further connections that would give every queued attempt a permit.
    fn connections_for_queue(&self) -> usize {
        if self.fixed_count.is_some() || self.totals.permits == 0 || self.limit.count == 0 {
            return 0;
        }
        let waiters = match (self.totals.have_turnover(), self.limit.is_servers) {
            (false, _) => self.queue.len(),
            (true, true) => self.queue.len() - self.unlimited_waiters,
            (true, false) => 0,
        };
        waiters.div_ceil(self.limit.count).min(MOST_DIALS)
    }

    fn dial_until(&mut self, dials: usize) {
        while self.totals.dials() < dials && !self.is_backing_off() {
            let entry = Entry {
                phase: Phase::Dialling,
                connection: None,
                limit: 0,
                in_use: 0,
                streaming: 0,
                left: 0,
                has_been_used: false,
                is_newly_used: false,
                is_listed: false,
                task: None,
            };
            self.totals.count(&entry, 1);
            self.new_dials.push(self.connections.insert(entry));
        }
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

/// The connections' side.
impl<T: Clone> Permits<T> {
    /// The silence after which a new connection pings.
    pub(super) fn keepalive(&self) -> Option<Duration> {
        self.keepalive
    }

    /// Whether the connection is of use. `task` is woken when that lessens.
    pub(super) fn demand(&mut self, key: usize, task: &Waker) -> Demand {
        let entry = &mut self.connections[key];
        entry.task.get_or_insert_with(|| task.clone()).clone_from(task);
        // Closing a worn connection ends its cancelled requests at once, where resetting them would take long.
        let is_spent = entry.phase == Phase::Retired || (entry.phase == Phase::Worn && entry.left > 0);
        if entry.in_use > 0 {
            Demand::Needed
        } else if is_spent {
            self.retire(key);
            Demand::Close
        } else if self.queue.is_empty() {
            Demand::Idle
        } else {
            Demand::Needed
        }
    }

    /// Whether an attempt has got one of the connection's permits since the last call.
    pub(super) fn take_was_used(&mut self, key: usize) -> bool {
        std::mem::take(&mut self.connections[key].is_newly_used)
    }

    /// Notes whether the limit on connections holds a dial back.
    pub(super) fn set_held_back(&mut self, key: usize, is_held_back: bool) {
        if matches!(self.connections[key].phase, Phase::HeldBack | Phase::Dialling) {
            self.edit(key, |entry| entry.phase = if is_held_back { Phase::HeldBack } else { Phase::Dialling });
            self.after_change(key);
        }
    }

    /// Takes a connection that is ready. Its first report gives it its permits.
    pub(super) fn connected(&mut self, key: usize, connection: T) {
        self.connections[key].connection = Some(connection);
    }

    /// Acts on a connection's report. `refusal` says why it takes no more calls.
    #[inline]
    pub(super) fn report(&mut self, key: usize, report: &Report, refusal: impl FnOnce() -> Status) {
        let entry = &self.connections[key];
        let phase = match (entry.phase, report.health) {
            (Phase::Retired, _) | (_, Health::Draining | Health::Ended) => Phase::Retired,
            (_, Health::Fit) => Phase::Fit,
            (_, Health::Worn) => Phase::Worn,
        };
        if phase == entry.phase && report.limit.count == entry.limit && report.freed == 0 {
            return;
        }
        let (before, has_been_used) = (entry.phase, entry.has_been_used);
        if phase == Phase::Retired && before != Phase::Retired {
            if has_been_used {
                self.end_backoff();
            } else if !self.queue.is_empty() {
                // A server that greets and then takes no call must not be dialled in a tight loop.
                self.back_off(refusal());
            }
        }
        self.edit(key, |entry| {
            (entry.phase, entry.limit) = (phase, report.limit.count);
            entry.left -= report.freed as isize;
        });
        if phase != Phase::Retired {
            self.limit = report.limit;
        }
        if before == Phase::Dialling && phase == Phase::Fit {
            self.replace_worn();
        }
        self.after_change(key);
    }

    /// gRFC A8: later connections ping half as often as one that a server has objected to.
    pub(super) fn slow_down_pings(&mut self, refused: Duration) {
        self.keepalive = self.keepalive.max(Some(refused.saturating_mul(2)));
    }

    /// Gives a connection no more attempts.
    pub(super) fn retire(&mut self, key: usize) {
        if !matches!(self.connections[key].phase, Phase::Retired | Phase::Gone) {
            if self.connections[key].has_been_used {
                self.end_backoff();
            }
            self.edit(key, |entry| entry.phase = Phase::Retired);
            self.connections[key].wake_task();
            self.after_change(key);
        }
    }

    /// No attempt will come any more.
    pub(super) fn retire_all(&mut self) {
        let keys: Vec<usize> = self.connections.iter().map(|(key, _)| key).collect();
        keys.into_iter().for_each(|key| self.retire(key));
    }

    /// A connection's task has ended, with the reason if its dial failed.
    pub(super) fn gone(&mut self, key: usize, failure: Option<Status>) {
        if let Some(status) = failure {
            self.back_off(status);
        }
        self.edit(key, |entry| (entry.phase, entry.connection) = (Phase::Gone, None));
        self.after_change(key);
    }

    /// Dials that fail side by side count as one.
    fn back_off(&mut self, status: Status) {
        let running = self.down.as_ref().map(|(_, until)| *until).filter(|_| self.is_backing_off());
        self.down = Some((status, running.unwrap_or_else(|| Instant::now() + self.backoff.next_wait())));
    }

    /// A connection that has served is ending. Its successor may succeed where a second one beside it failed.
    fn end_backoff(&mut self) {
        (self.down, self.backoff) = (None, Backoff::default());
    }

    fn replace_worn(&mut self) {
        let is_surplus = self.fixed_count.is_none_or(|count| self.totals.fit + self.totals.worn > count.get());
        if is_surplus
            && self.totals.worn > 0
            && let Some((key, _)) = self.connections.iter().find(|(_, entry)| entry.phase == Phase::Worn)
        {
            self.edit(key, |entry| entry.phase = Phase::Retired);
            self.connections[key].wake_task();
        }
    }
}
