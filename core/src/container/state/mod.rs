//! The container proper: a state machine without I/O, to which time and randomness are arguments.
//!
//! A call is *fresh* until its first attempt starts. From then on its clock runs, and it has up to
//! two *flights* (running attempts), each of which holds a *seat* under the concurrency limits.

mod budget;
mod ending;
mod moving;
mod opening;
mod recovery;

use super::backoff::Pacer;
use super::lanes::{Lanes, Turn};
use super::timers::{Timer, Timers};
use super::{Mode, NEVER, Time, nanos};
use crate::transport::{Attempt, Failure, Progress, Stage, StageCell};
use crate::{Call, Event, Metadata, Options, Status, Stop, Transport};
use budget::{Budget, Claim};
use fastrand::Rng;
use recovery::Recovery;
use slab::Slab;
use std::{collections::VecDeque, sync::Arc, time::Duration};

/// An attempt for the driver to start.
pub(super) struct Launch {
    pub(super) flight: usize,
    pub(super) attempt: Attempt,
    pub(super) is_stream: bool,
    pub(super) transport: Option<Arc<dyn Transport>>,
    /// The call's own headers, which outrank those from a callback.
    pub(super) own_metadata: Metadata,
}

/// What the consumer has taken since it last said so, and what it waits for.
#[derive(Default, PartialEq, Eq)]
pub(super) struct Consumed {
    pub(super) reply_bytes: usize,
    pub(super) messages: usize,
    /// In input order: the call that holds up all the others.
    pub(super) awaited: Option<u64>,
}

/// When a call wants its next attempt.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Next {
    Never,
    At(Time),
    Queued,
}

struct Held {
    index: u64,
    call: Call,
    lane: usize,
    started: Option<Time>,
    deadline: Time,
    /// Set while every flight waits in the transport's queue.
    paused_at: Option<Time>,
    next: Next,
    /// When a spread call gives up on a replica that is still connecting.
    move_at: Time,
    /// The time of the call's live entry in `timers`.
    timer: Time,
    flights: [Option<usize>; 2],
    /// The replica of the latest attempt to start or to end.
    replica: Option<usize>,
    attempts: u32,
    sent: bool,
    is_opening: bool,
    /// Only a call that has failed pays for this.
    recovery: Option<Box<Recovery>>,
}

struct Flight {
    slot: usize,
    replica: usize,
    stage: Arc<StageCell>,
    claim: Claim,
    messages: u64,
}

pub(super) struct Container {
    options: Arc<Options>,
    mode: Mode,
    random: Rng,
    deadline: Time,
    calls: Slab<Held>,
    flights: Slab<Flight>,
    lanes: Lanes,
    timers: Timers,
    pacer: Pacer,
    /// Whether a call is ready but for the rate.
    paced: bool,
    admitted: u64,
    fresh: usize,
    total: Option<u64>,
    successes: u64,
    failures: u64,
    stopped: Option<Stop>,
    budget: Budget,
    unconsumed_messages: usize,
    awaited: Option<u64>,
    /// Flights for the driver to drop. It must do so before it starts or polls another.
    pub(super) aborted: Vec<usize>,
    pub(super) events: VecDeque<Event>,
    /// The size of the requests of the calls that have ended since the driver last took this.
    pub(super) freed_request_bytes: usize,
}

impl Container {
    pub(super) fn new(options: Arc<Options>, mode: Mode, now: Time, seed: u64) -> Self {
        Self {
            mode,
            random: Rng::with_seed(seed),
            deadline: options.deadline.map_or(NEVER, |deadline| now.saturating_add(nanos(deadline))),
            calls: Slab::new(),
            flights: Slab::new(),
            lanes: Lanes::default(),
            timers: Timers::default(),
            pacer: Pacer::new(options.start_interval.map_or(0, nanos)),
            paced: false,
            admitted: 0,
            fresh: 0,
            total: None,
            successes: 0,
            failures: 0,
            stopped: None,
            budget: Budget::default(),
            unconsumed_messages: 0,
            awaited: None,
            aborted: Vec::new(),
            events: VecDeque::new(),
            freed_request_bytes: 0,
            options,
        }
    }

    /// Queues the batch's next call. The container must not have stopped.
    pub(super) fn admit(&mut self, call: Call) {
        let index = self.admitted;
        let lane = self.lanes.join(&call.address, (index, self.calls.vacant_key()));
        self.admitted += 1;
        self.fresh += 1;
        self.calls.insert(Held {
            index,
            call,
            lane,
            started: None,
            deadline: NEVER,
            paused_at: None,
            next: Next::Never,
            move_at: NEVER,
            timer: NEVER,
            flights: [None; 2],
            replica: None,
            attempts: 0,
            sent: false,
            is_opening: false,
            recovery: None,
        });
    }

    pub(super) fn consumed(&mut self, consumed: Consumed) {
        self.budget.unconsumed -= consumed.reply_bytes;
        self.unconsumed_messages -= consumed.messages;
        self.awaited = consumed.awaited;
    }

    /// What a consumer that has nothing new to say would report.
    pub(super) fn nothing_consumed(&self) -> Consumed {
        Consumed { awaited: self.awaited, ..Consumed::default() }
    }

    pub(super) fn stopped(&self) -> Option<Stop> {
        self.stopped
    }

    /// Whether every admitted call has its outcome.
    pub(super) fn is_idle(&self) -> bool {
        self.calls.is_empty()
    }

    pub(super) fn has_fresh_calls(&self) -> bool {
        self.fresh > 0
    }

    /// Whether server streams may be read further.
    pub(super) fn has_room_for_messages(&self) -> bool {
        // Unary replies that wait for their turn can fill the budget, and must not block streams.
        self.unconsumed_messages == 0
            || (self.unconsumed_messages < self.options.window_size()
                && self.budget.unconsumed < self.options.buffer_size)
    }

    /// When `advance`, `next_let_in` or `next_launch` will next have something to do by themselves.
    pub(super) fn next_wake(&self) -> Time {
        let next_start = if self.paced { self.pacer.next_start() } else { NEVER };
        self.deadline.min(self.timers.next()).min(self.budget.next_wake()).min(next_start)
    }

    /// Whether no time limit is due and no reply can stop the batch, so that an attempt may start before all
    /// replies are read.
    pub(super) fn is_steady(&self, now: Time) -> bool {
        now < self.next_wake() && !self.options.stop_on_error && self.options.quorum.is_none()
    }

    /// Acts on every time limit and wait that has run out.
    pub(super) fn advance(&mut self, now: Time) {
        while let Some(timer) = self.timers.pop_due(now.min(self.deadline.saturating_sub(1))) {
            if !is_live(&self.calls, &timer) {
                continue;
            }
            self.calls[timer.slot].timer = NEVER;
            if now >= self.calls[timer.slot].deadline {
                self.time_out(timer.slot, now);
            } else if now >= self.calls[timer.slot].move_at {
                self.stop_waiting(timer.slot, now);
            } else if matches!(self.calls[timer.slot].next, Next::At(time) if time <= now) {
                self.wake(timer.slot, now);
            } else {
                self.reschedule(timer.slot, now);
            }
        }
        if now >= self.deadline {
            self.stop(Stop::Deadline, now);
        }
    }

    /// The next attempt to start, if the limits allow one.
    pub(super) fn next_launch(&mut self, now: Time) -> Option<Launch> {
        self.paced = false;
        while self.stopped.is_none() {
            let turn = self.lanes.peek()?;
            let (index, slot) = turn.ticket;
            let [concurrency, per_address] = self.limits_for(&self.calls[slot]);
            if self.lanes.seats() >= concurrency {
                return None;
            }
            // In input order the budget may be full of replies that wait for a call yet to start. That
            // call comes up once the others have ended, which streams need never do.
            let is_in_the_way = |awaited| awaited == index || self.mode == Mode::Streams;
            if turn.fresh && self.is_over_budget() && !self.awaited.is_some_and(is_in_the_way) {
                return None;
            }
            let held = &self.calls[slot];
            let replicas = &self.lanes.get(turn.lane).replicas;
            let is_free = !(turn.fresh && self.mode.is_stream(&held.call)) || self.can_open_stream(slot);
            let Some(replica) = replicas.choose(per_address, held.replica, now).filter(|_| is_free) else {
                self.lanes.pass_over(turn);
                continue;
            };
            // A bad call waits for its turn, so that it cannot stop the batch ahead of earlier ones.
            if let Some(status) = rejection(&held.call) {
                self.lanes.pop(turn);
                self.finish(slot, Err(Failure::new(status, Progress::Rejected)), now);
                continue;
            }
            self.paced = now < self.pacer.next_start();
            return (!self.paced).then(|| self.launch(turn, replica, now));
        }
        None
    }

    /// The limits, overall and at one address, for a call's next attempt.
    ///
    /// Slow calls pile up in the seats, so an eighth of those is kept for their hedges.
    fn limits_for(&self, held: &Held) -> [usize; 2] {
        let Options { concurrency, per_address, hedge, .. } = *self.options;
        if held.flights != [None; 2] {
            [concurrency.max(2), per_address]
        } else if hedge.is_some() && held.started.is_none() && !self.mode.is_stream(&held.call) {
            [concurrency, per_address].map(|limit| (limit - limit.div_ceil(8)).max(1))
        } else {
            [concurrency, per_address]
        }
    }

    /// Takes note of the stage that a flight has reported.
    pub(super) fn observe(&mut self, flight: usize, now: Time) {
        let (slot, stage) = (self.flights[flight].slot, self.flights[flight].stage.get());
        if stage == Stage::Queued || self.calls[slot].paused_at.is_some() {
            self.reschedule(slot, now);
        }
        if stage == Stage::Connecting {
            self.wait_for_connection(slot, now);
        }
    }

    fn launch(&mut self, turn: Turn, replica: usize, now: Time) -> Launch {
        let (_, slot) = turn.ticket;
        self.lanes.pop(turn);
        self.lanes.take_seat(turn.lane, replica);
        self.pacer.started(now);
        let stage = Arc::<StageCell>::default();
        let held = &mut self.calls[slot];
        let is_stream = self.mode.is_stream(&held.call);
        let claim = self.budget.claim(is_stream);
        let flight = self.flights.insert(Flight { slot, replica, stage: stage.clone(), claim, messages: 0 });

        if turn.fresh {
            let own = held.call.own().and_then(|own| own.timeout);
            let timeout = own.or(self.options.timeout).unwrap_or((!is_stream).then_some(Options::UNARY_TIMEOUT));
            held.deadline = timeout.map_or(NEVER, |timeout| now.saturating_add(nanos(timeout)));
            held.started = Some(now);
            self.fresh -= 1;
        }
        let is_hedge = held.flights != [None; 2];
        held.flights[usize::from(held.flights[0].is_some())] = Some(flight);
        held.replica = Some(replica);
        held.move_at = NEVER;
        held.next = match self.options.hedge {
            _ if is_stream => Next::At(now.saturating_add(opening::OPENING_TIME)),
            Some(delay) if !is_hedge => Next::At(now.saturating_add(nanos(delay))),
            _ => Next::Never,
        };
        held.is_opening = is_stream;
        self.lanes.edit(turn.lane).opening += usize::from(is_stream);
        if !held.recovery.as_mut().is_some_and(|recovery| std::mem::take(&mut recovery.resending)) {
            held.attempts = held.attempts.saturating_add(1);
        }
        self.reschedule(slot, now);

        let held = &self.calls[slot];
        let mut attempt = Attempt::of(&held.call, &held.call.address.replicas()[replica], &self.options, stage);
        let deadline = held.deadline.min(self.deadline);
        attempt.timeout = (deadline != NEVER).then(|| Duration::from_nanos(deadline.saturating_sub(now)));
        attempt.previous_attempts = held.attempts - 1;
        let own = held.call.own();
        let own_metadata = own.map(|own| own.metadata.clone()).unwrap_or_default();
        Launch { flight, attempt, is_stream, transport: own.and_then(|own| own.transport.clone()), own_metadata }
    }

    /// A backoff, a hedging delay or a stream's opening is over.
    fn wake(&mut self, slot: usize, now: Time) {
        self.free_backoff_seat(slot);
        let held = &self.calls[slot];
        let is_hedge = held.flights != [None; 2];
        let next =
            if held.is_opening || (is_hedge && self.is_throttled(held.lane)) { Next::Never } else { Next::Queued };
        self.end_opening(slot);
        self.set_next(slot, next, now);
    }

    fn is_throttled(&self, lane: usize) -> bool {
        self.options.retry_throttle && !self.lanes.get(lane).throttle.allows()
    }

    fn set_next(&mut self, slot: usize, next: Next, now: Time) {
        let held = &mut self.calls[slot];
        if std::mem::replace(&mut held.next, next) == Next::Queued {
            self.lanes.withdraw(held.lane, (held.index, slot));
        }
        if next == Next::Queued {
            self.lanes.requeue(held.lane, (held.index, slot));
        }
        self.reschedule(slot, now);
    }

    /// Stops or restarts the call's clock to suit its flights, and sets its timer.
    fn reschedule(&mut self, slot: usize, now: Time) {
        let held = &mut self.calls[slot];
        let is_queued = |&flight: &usize| self.flights[flight].stage.get() == Stage::Queued;
        if held.flights != [None; 2] && held.flights.iter().flatten().all(is_queued) {
            held.paused_at.get_or_insert(now);
        } else if let Some(pause) = held.paused_at.take().map(|since| now.saturating_sub(since)) {
            held.started = held.started.map(|started| started + pause);
            held.deadline = held.deadline.saturating_add(pause);
            if let Next::At(time) = &mut held.next {
                *time = time.saturating_add(pause);
            }
        }
        let at = match held.next {
            _ if held.paused_at.is_some() => NEVER,
            Next::At(time) => time.min(held.deadline).min(held.move_at),
            Next::Never | Next::Queued => held.deadline.min(held.move_at),
        };
        if std::mem::replace(&mut held.timer, at) != at && at != NEVER {
            let timer = Timer { at, index: held.index, slot };
            self.timers.set(timer, |timer| is_live(&self.calls, timer));
        }
    }
}

fn is_live(calls: &Slab<Held>, timer: &Timer) -> bool {
    calls.get(timer.slot).is_some_and(|held| held.index == timer.index && held.timer == timer.at)
}

/// Why the call cannot be sent at all, if that is so.
pub(super) fn rejection(call: &Call) -> Option<Status> {
    call.own().and_then(|own| own.rejection.clone()).or_else(|| call.method.check().err())
}
