//! The container proper: a state machine without I/O, to which time and randomness are arguments.
//!
//! A call is *fresh* until its first attempt starts. From then on its timeout runs. It has up to two attempts
//! running, the second being a hedge, and each holds a *permit* under the concurrency limits.

mod auto;
mod budget;
mod completion;
mod failover;
mod pages;
mod refusals;
mod retry;
mod rollout;
mod sequels;
mod stream_ramp;

use super::address_queues::{AddressQueues, QueuedCall, Turn};
use super::pacing::Pacer;
use super::timers::{Timer, Timers};
use super::{Consumer, NEVER, Time, nanos};
use crate::attached::Attached;
use crate::call::OwnSettings;
use crate::options::{FleetOnly, HAS_FLEET};
use crate::transport::{Attempt, Failure, Progress, Stage, StageCell};
use crate::{Call, Check, Event, Options, Stop};
pub(super) use auto::Server;
use auto::{DueTimes, Paced};
use budget::{Budget, Claim};
use fastrand::Rng;
use pages::Pages;
use retry::Recovery;
use rollout::Rollout;
use slab::Slab;
use std::{collections::VecDeque, sync::Arc, time::Duration};

/// An attempt for the driver to start.
pub(super) struct Launch {
    pub(super) id: usize,
    pub(super) attempt: Attempt,
    pub(super) is_stream: bool,
    /// For a paged call, the number of the page, from 0.
    pub(super) page: Option<u64>,
    pub(super) check: Option<Check>,
    pub(super) own: Option<Box<OwnSettings>>,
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
    /// When its backoff or hedging delay is over. For a stream that is opening: when it counts as open.
    At(Time),
    /// Now. It waits in its address's queue for a permit.
    Queued,
}

struct CallState {
    index: u64,
    call: Call,
    /// What the consumer counted for the call when it read it.
    admitted_size: usize,
    queue: usize,
    started: Option<Time>,
    deadline: Time,
    /// Since when its timeout has been paused, because every attempt waits in the transport's queue.
    paused_at: Option<Time>,
    next: Next,
    /// When a spread call gives up on a replica that is still connecting.
    move_at: Time,
    /// The time of the call's live entry in `timers`.
    timer: Time,
    /// Its entries in `Container::attempts`.
    running: [Option<usize>; 2],
    /// The replica of the latest attempt to start or to end.
    replica: Option<usize>,
    attempts: u32,
    sent: bool,
    is_opening: bool,
    /// The messages or pages that it has yielded.
    messages: u64,
    pages: Option<Box<Pages>>,
    /// What its check made of the reply that decides it.
    value: Option<Attached>,
    /// Boxed, because most calls never fail.
    recovery: Option<Box<Recovery>>,
}

impl CallState {
    /// Whether it is a stream that has yielded a message, and so must not start over.
    fn has_streamed(&self) -> bool {
        self.call.is_server_stream() && self.messages > 0
    }
}

struct AttemptState {
    slot: usize,
    replica: usize,
    stage: Arc<StageCell>,
    claim: Claim,
    token_version: u32,
    /// `None` without automatic concurrency.
    paced: FleetOnly<Option<Paced>>,
}

pub(super) struct Container {
    options: Arc<Options>,
    consumer: Consumer,
    random: Rng,
    deadline: Time,
    calls: Slab<CallState>,
    attempts: Slab<AttemptState>,
    queues: AddressQueues,
    timers: Timers,
    pacer: Pacer,
    /// Whether a call is ready but for the rate.
    paced: bool,
    due_times: FleetOnly<DueTimes>,
    admitted: u64,
    fresh: usize,
    /// The server streams and paged calls that have no outcome yet.
    streams: usize,
    total: Option<u64>,
    successes: u64,
    failures: u64,
    stopped: Option<Stop>,
    rollout: Rollout,
    /// The paged calls whose next page waits for the consumer.
    due_pages: VecDeque<QueuedCall>,
    budget: Budget,
    unconsumed_messages: usize,
    awaited: Option<u64>,
    /// Attempts for the driver to drop. It must do so before it starts or polls another.
    pub(super) aborted: Vec<usize>,
    pub(super) events: VecDeque<Event>,
    /// The size of the requests of the calls that have ended since the driver last took this.
    pub(super) freed_request_bytes: usize,
}

impl Container {
    pub(super) fn new(options: Arc<Options>, consumer: Consumer, now: Time, seed: u64) -> Self {
        Self {
            consumer,
            random: Rng::with_seed(seed),
            deadline: options.deadline.map_or(NEVER, |deadline| now.saturating_add(nanos(deadline))),
            calls: Slab::new(),
            attempts: Slab::new(),
            queues: AddressQueues::default(),
            timers: Timers::default(),
            pacer: Pacer::new(options.start_interval.map_or(0, nanos)),
            paced: false,
            due_times: FleetOnly::default(),
            admitted: 0,
            fresh: 0,
            streams: 0,
            total: None,
            successes: 0,
            failures: 0,
            stopped: None,
            rollout: Rollout::new(options.fleet().is_some_and(|fleet| !fleet.waves.is_empty())),
            due_pages: VecDeque::new(),
            budget: Budget::default(),
            unconsumed_messages: 0,
            awaited: None,
            aborted: Vec::new(),
            events: VecDeque::new(),
            freed_request_bytes: 0,
            options,
        }
    }

    /// The slot that the next admitted call will get.
    pub(super) fn next_slot(&self) -> usize {
        self.calls.vacant_key()
    }

    /// Queues the batch's next call. The container must not have stopped.
    pub(super) fn admit(&mut self, call: Call) {
        let index = self.admitted;
        let queue = self.queues.join(&call.address);
        self.admitted += 1;
        self.fresh += 1;
        self.streams += usize::from(call.yields_messages());
        let slot = self.calls.insert(CallState {
            index,
            admitted_size: call.size(),
            call,
            queue,
            started: None,
            deadline: NEVER,
            paused_at: None,
            next: Next::Never,
            move_at: NEVER,
            timer: NEVER,
            running: [None; 2],
            replica: None,
            attempts: 0,
            sent: false,
            is_opening: false,
            messages: 0,
            pages: None,
            value: None,
            recovery: None,
        });
        self.queue_or_hold((index, slot));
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
            || (self.unconsumed_messages < self.options.get_window()
                && self.budget.unconsumed < self.options.buffer_size)
    }

    /// When `advance`, `next_let_in` or `next_launch` will next have something to do by themselves.
    pub(super) fn next_wake(&self) -> Time {
        let next_start = if self.paced { self.pacer.next_start() } else { NEVER }.min(self.pace_wake());
        self.deadline.min(self.timers.next()).min(self.budget_wake()).min(next_start).min(self.rollout.next_wake())
    }

    /// Whether an attempt may start before all the replies that have come are read. That is so unless a time limit
    /// is due, or one of those replies could stop the batch.
    pub(super) fn is_steady(&self, now: Time) -> bool {
        let counts_failures =
            self.options.stop_on_error || self.options.fleet().is_some_and(|fleet| fleet.max_failures().is_some());
        now < self.next_wake() && !counts_failures && self.options.quorum.is_none()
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
        if self.is_auto() {
            self.advance_paces(now);
        }
        self.open_wave(now);
        self.queue_due_pages(now);
    }

    /// The next attempt to start, if the limits allow one.
    pub(super) fn next_launch(&mut self, now: Time) -> Option<Launch> {
        self.paced = false;
        while self.stopped.is_none() {
            let turn = self.queues.peek()?;
            let (index, slot) = turn.call;
            if self.calls.get(slot).is_none_or(|state| state.index != index) {
                // The call was cancelled while it waited.
                self.queues.pop(turn);
                continue;
            }
            let [concurrency, per_address] = self.limits_for(&self.calls[slot]);
            if self.queues.permits() >= concurrency || (turn.fresh && self.rollout.is_draining()) {
                return None;
            }
            // In input order, the budget can fill with replies that wait for an earlier call which has not started.
            // That call must start regardless. It reaches the front once the running calls have ended, but streams
            // may never end, so while there are streams any call may start.
            let may_pass_budget = |awaited| awaited == index || self.streams > 0;
            if turn.fresh && self.is_over_budget() && !self.awaited.is_some_and(may_pass_budget) {
                return None;
            }
            let state = &self.calls[slot];
            let replicas = &self.queues.get(turn.queue).replicas;
            let is_free = !(turn.fresh && state.call.is_server_stream()) || self.can_open_stream(slot);
            let Some(replica) = replicas.choose(per_address, state.replica, now).filter(|_| is_free) else {
                self.queues.pass_over(turn);
                continue;
            };
            // A bad call waits for its turn, so that it cannot stop the batch ahead of earlier ones.
            if let Some(status) = state.call.rejection() {
                self.queues.pop(turn);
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
    /// Slow calls can come to hold every permit, so an eighth of the permits is kept for their hedges.
    fn limits_for(&self, state: &CallState) -> [usize; 2] {
        let Options { concurrency, per_address, hedge, .. } = *self.options;
        if state.running != [None; 2] {
            [concurrency.max(2), per_address]
        } else if hedge.is_some() && state.started.is_none() && state.call.is_short() {
            [concurrency, per_address].map(|limit| (limit - limit.div_ceil(8)).max(1))
        } else {
            [concurrency, per_address]
        }
    }

    /// Takes note of the stage that an attempt has reported.
    pub(super) fn observe(&mut self, attempt: usize, now: Time) {
        let (slot, stage) = (self.attempts[attempt].slot, self.attempts[attempt].stage.get());
        if stage == Stage::Queued || self.calls[slot].paused_at.is_some() {
            self.reschedule(slot, now);
        }
        // Automatic concurrency must see whether the server takes the stream.
        if self.calls[slot].is_opening && self.attempts[attempt].stage.is_open() && !self.is_auto() {
            self.end_opening(slot);
        }
        if stage == Stage::Connecting {
            self.wait_for_connection(slot, now);
        }
    }

    fn launch(&mut self, turn: Turn, replica: usize, now: Time) -> Launch {
        let (_, slot) = turn.call;
        self.queues.pop(turn);
        self.queues.take_permit(turn.queue, replica);
        self.pacer.started(now);
        let stage = Arc::<StageCell>::default();
        let state = &mut self.calls[slot];
        let (is_stream, is_short) = (state.call.is_server_stream(), state.call.is_short());
        let claim = self.budget.claim(is_stream);
        let token_version = self.options.token.as_ref().map_or(0, |token| token.version());
        let paced = FleetOnly::default();
        let id =
            self.attempts.insert(AttemptState { slot, replica, stage: stage.clone(), claim, token_version, paced });

        let pages = state.pages.as_mut().filter(|pages| HAS_FLEET && pages.is_due);
        if turn.fresh || pages.is_some() {
            if let Some((pages, started)) = pages.zip(state.started) {
                (pages.is_due, pages.earlier_time) = (false, pages.earlier_time + now.saturating_sub(started));
            }
            let own = state.call.own().and_then(|own| own.timeout);
            let timeout = own.or(self.options.timeout).unwrap_or(self.options.usual_timeout().filter(|_| is_short));
            state.deadline = timeout.map_or(NEVER, |timeout| now.saturating_add(nanos(timeout)));
            state.started = Some(now);
            self.fresh -= usize::from(turn.fresh);
        }
        let is_hedge = state.running != [None; 2];
        state.running[usize::from(state.running[0].is_some())] = Some(id);
        state.replica = Some(replica);
        state.move_at = NEVER;
        state.next = match self.options.hedge {
            _ if is_stream => Next::At(now.saturating_add(stream_ramp::OPENING_TIME)),
            Some(delay) if is_short && !is_hedge => Next::At(now.saturating_add(nanos(delay))),
            _ => Next::Never,
        };
        state.is_opening = is_stream;
        self.queues.edit(turn.queue).opening += usize::from(is_stream);
        if !state.recovery.as_mut().is_some_and(|recovery| std::mem::take(&mut recovery.resending)) {
            state.attempts = state.attempts.saturating_add(1);
        }
        if self.is_auto() {
            self.pace_start(id, now);
        }
        self.reschedule(slot, now);

        let state = &self.calls[slot];
        let mut attempt = Attempt::of(&state.call, &state.call.address.replicas()[replica], &self.options, stage);
        let deadline = state.deadline.min(self.deadline);
        attempt.timeout = (deadline != NEVER).then(|| Duration::from_nanos(deadline.saturating_sub(now)));
        attempt.previous_attempts = state.attempts - 1;
        let own = state.call.own().cloned().map(Box::new);
        let page = state.call.is_paged().then_some(state.messages);
        Launch { id, attempt, is_stream, page, check: state.call.check.clone(), own }
    }

    /// A backoff, a hedging delay or a stream's opening is over.
    fn wake(&mut self, slot: usize, now: Time) {
        self.free_backoff_permit(slot);
        if let Some(attempt) = self.calls[slot].running[0].filter(|_| self.is_auto() && self.calls[slot].is_opening) {
            self.pace_open(attempt, now);
        }
        let state = &self.calls[slot];
        let is_hedge = state.running != [None; 2];
        let next =
            if state.is_opening || (is_hedge && self.is_throttled(state.queue)) { Next::Never } else { Next::Queued };
        self.end_opening(slot);
        self.set_next(slot, next, now);
    }

    fn is_throttled(&self, queue: usize) -> bool {
        self.options.retry_throttle && !self.queues.get(queue).throttle.allows()
    }

    fn set_next(&mut self, slot: usize, next: Next, now: Time) {
        let state = &mut self.calls[slot];
        if std::mem::replace(&mut state.next, next) == Next::Queued {
            self.queues.withdraw(state.queue, (state.index, slot));
        }
        if next == Next::Queued {
            self.queues.requeue(state.queue, (state.index, slot));
        }
        self.reschedule(slot, now);
    }

    /// Pauses the call's timeout while its attempts wait in the transport's queue, resumes it afterwards, and sets its timer.
    fn reschedule(&mut self, slot: usize, now: Time) {
        let state = &mut self.calls[slot];
        let is_queued = |&attempt: &usize| self.attempts[attempt].stage.get() == Stage::Queued;
        if state.running != [None; 2] && state.running.iter().flatten().all(is_queued) {
            state.paused_at.get_or_insert(now);
        } else if let Some(pause) = state.paused_at.take().map(|since| now.saturating_sub(since)) {
            state.started = state.started.map(|started| started + pause);
            state.deadline = state.deadline.saturating_add(pause);
            if let Next::At(time) = &mut state.next {
                *time = time.saturating_add(pause);
            }
        }
        let at = match state.next {
            _ if state.paused_at.is_some() => NEVER,
            Next::At(time) => time.min(state.deadline).min(state.move_at),
            Next::Never | Next::Queued => state.deadline.min(state.move_at),
        };
        if std::mem::replace(&mut state.timer, at) != at && at != NEVER {
            let timer = Timer { at, index: state.index, slot };
            self.timers.set(timer, |timer| is_live(&self.calls, timer));
        }
    }
}

fn is_live(calls: &Slab<CallState>, timer: &Timer) -> bool {
    calls.get(timer.slot).is_some_and(|state| state.index == timer.index && state.timer == timer.at)
}
