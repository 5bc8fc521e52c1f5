//! The half of a batch that makes the attempts: futures and one timer around the container.

use super::attempts::{AttemptFutures, Polled};
use super::cancels::Cancels;
use super::mailbox::{Mailbox, hand_over};
use super::state::Container;
use super::{Consumer, NEVER, Time, nanos};
use crate::options::HAS_FLEET;
use crate::platform::lock;
use crate::{BoxFuture, Call, Cancel, Dispatcher, Stop};
use futures_util::FutureExt;
use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

/// Polls of attempts between yields to the host, so that its timers and aborts still fire.
const WORK_BETWEEN_YIELDS: usize = 2048;
/// Messages read from one stream before the others have a turn.
const MESSAGES_IN_A_TURN: usize = 32;
/// A consumer that only gathers is woken once this many outcomes wait for it.
const GATHER_CHUNK: usize = 256;

pub(super) struct Driver {
    dispatcher: Dispatcher,
    consumer: Consumer,
    mailbox: Arc<Mutex<Mailbox>>,
    container: Container,
    attempts: AttemptFutures,
    cancels: Cancels,
    arrivals: Vec<Call>,
    due: VecDeque<usize>,
    /// Streams that have woken while the consumer had no room.
    held_back: VecDeque<usize>,
    cancelled: Option<BoxFuture<'static, ()>>,
    drained: Option<BoxFuture<'static, ()>>,
    timer: Option<(Time, BoxFuture<'static, ()>)>,
    yielding: Option<BoxFuture<'static, ()>>,
    work: usize,
    is_done: bool,
}

impl Driver {
    pub(super) fn new(dispatcher: Dispatcher, consumer: Consumer, mailbox: Arc<Mutex<Mailbox>>) -> Self {
        let Dispatcher { options, clock, .. } = &dispatcher;
        let signal = |cancel: &Cancel| Box::pin(cancel.cancelled()) as BoxFuture<'static, ()>;
        Self {
            container: Container::new(options.clone(), consumer, nanos(clock.now()), clock.seed()),
            cancelled: options.cancel.as_ref().map(signal),
            drained: options.fleet().and_then(|fleet| fleet.drain.as_ref()).map(signal),
            dispatcher,
            consumer,
            mailbox,
            attempts: AttemptFutures::default(),
            cancels: Cancels::default(),
            arrivals: Vec::new(),
            due: VecDeque::new(),
            held_back: VecDeque::new(),
            timer: None,
            yielding: None,
            work: 0,
            is_done: false,
        }
    }

    /// Takes in new calls, polls the attempts that have woken, starts more, and hands the consumer what has ended.
    fn turn(&mut self, cx: &mut Context<'_>) {
        let now = nanos(self.dispatcher.clock.now());
        self.read_mail(cx.waker(), now);
        // Replies that have come are read first, so that a late turn does not lose or time out their calls.
        self.attempts.take_woken(cx.waker(), &mut self.due);
        if self.container.has_room_for_messages() {
            self.held_back.append(&mut self.due);
            std::mem::swap(&mut self.held_back, &mut self.due);
        }
        let is_cancelled = self.cancelled.as_mut().is_some_and(|cancelled| cancelled.poll_unpin(cx).is_ready());
        if HAS_FLEET && self.drained.take_if(|drained| drained.poll_unpin(cx).is_ready()).is_some() {
            self.container.drain(Stop::Cancelled, now);
        }
        while let Some(slot) = self.cancels.next_given(cx.waker()) {
            self.container.cancel_call(slot, now);
        }
        let is_steady = !is_cancelled && self.container.is_steady(now);
        while let Some(attempt) = self.due.pop_front() {
            self.drop_aborted();
            if self.attempts.is_streaming(attempt) && !self.container.has_room_for_messages() {
                self.held_back.push_back(attempt);
            } else {
                self.attempts.rearm(attempt);
                self.poll_attempt(attempt, now);
                // Starting the next attempt right away lets it reuse the memory that this one has just freed,
                // which saves a tenth of a small call's cost.
                if is_steady && !self.attempts.is_running(attempt) {
                    self.launch_one(now);
                }
            }
        }
        if is_cancelled {
            self.container.stop(Stop::Cancelled, now);
        }
        self.container.advance(now);
        while let Some(attempt) = self.container.next_let_in(now) {
            self.poll_attempt(attempt, now);
        }
        self.launch(now);
        self.send_mail();
    }

    fn launch(&mut self, now: Time) {
        let work_before = self.work;
        while self.work - work_before < WORK_BETWEEN_YIELDS && self.launch_one(now) {}
        self.drop_aborted();
    }

    /// Starts the next attempt, if any may start.
    fn launch_one(&mut self, now: Time) -> bool {
        let Some(launch) = self.container.next_launch(now) else { return false };
        // The new attempt may reuse the slot of an aborted one.
        self.drop_aborted();
        let attempt = launch.id;
        self.attempts.start(launch, &self.dispatcher);
        self.poll_attempt(attempt, now);
        true
    }

    fn poll_attempt(&mut self, attempt: usize, now: Time) {
        if !self.attempts.is_running(attempt) || !self.container.may_poll(attempt, now) {
            return;
        }
        for _ in 0..MESSAGES_IN_A_TURN {
            self.work += 1;
            match self.attempts.poll(attempt) {
                Poll::Pending => return self.container.observe(attempt, now),
                Poll::Ready(Polled::Ended(ending)) => return self.container.attempt_ended(attempt, ending, now),
                Poll::Ready(Polled::Message(message, value)) => self.container.message(attempt, message, value, now),
            }
            if !self.container.has_room_for_messages() {
                break;
            }
        }
        self.container.observe(attempt, now);
        self.attempts.wake(attempt);
    }

    fn drop_aborted(&mut self) {
        while let Some(attempt) = self.container.aborted.pop() {
            self.attempts.abort(attempt);
        }
    }

    fn read_mail(&mut self, waker: &Waker, now: Time) {
        let mut mail = lock(&self.mailbox);
        std::mem::swap(&mut mail.calls, &mut self.arrivals);
        let awaited = mail.consumed.awaited;
        self.container.consumed(std::mem::take(&mut mail.consumed));
        mail.consumed.awaited = awaited;
        if !mail.driver.as_ref().is_some_and(|known| known.will_wake(waker)) {
            mail.driver = Some(waker.clone());
        }
        let (total, consumer_gone) = (mail.total, mail.consumer_gone);
        drop(mail);
        for call in self.arrivals.drain(..) {
            self.cancels.listen(self.container.next_slot(), call.own().and_then(|own| own.cancel.as_ref()));
            self.container.admit(call);
        }
        self.container.set_total(total, now);
        if consumer_gone {
            self.container.stop(Stop::Cancelled, now);
        }
    }

    fn send_mail(&mut self) {
        let container = &mut self.container;
        let mut mail = lock(&self.mailbox);
        hand_over(&mut container.events, &mut mail.events);
        mail.freed_request_bytes += std::mem::take(&mut container.freed_request_bytes);
        mail.stopped = container.stopped();
        mail.needs_room = !self.held_back.is_empty() || container.needs_room();
        self.is_done = mail.stopped.is_some() || (mail.input_ended && mail.calls.is_empty() && container.is_idle());

        let wants_calls = !mail.input_ended && (mail.events.len() >= GATHER_CHUNK || !container.has_fresh_calls());
        let is_pressing = self.consumer != Consumer::Gathers || wants_calls || mail.needs_room || container.is_idle();
        let consumer =
            if self.is_done || (is_pressing && !mail.events.is_empty()) { mail.consumer.take() } else { None };
        // The consumer may have made room during this turn, before it could know that room was needed.
        let has_room = mail.needs_room && mail.consumed != container.nothing_consumed();
        let driver = mail.driver.clone().filter(|_| has_room);
        drop(mail);
        for waker in [consumer, driver].into_iter().flatten() {
            waker.wake();
        }
    }

    /// Waits for the container's next wake-up. A timer that is set for earlier is left to fire.
    fn poll_timer(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let wanted = self.container.next_wake();
        if wanted < self.timer.as_ref().map_or(NEVER, |(at, _)| *at) {
            self.timer = Some((wanted, self.dispatcher.clock.sleep_until(Duration::from_nanos(wanted))));
        }
        let Some((_, timer)) = &mut self.timer else { return Poll::Pending };
        timer.poll_unpin(cx).map(|()| self.timer = None)
    }
}

impl Future for Driver {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        loop {
            if let Some(yielding) = &mut self.yielding {
                std::task::ready!(yielding.poll_unpin(cx));
                self.yielding = None;
            }
            self.turn(cx);
            self.work += 1;
            if self.is_done {
                return Poll::Ready(());
            }
            if self.work >= WORK_BETWEEN_YIELDS {
                self.work = 0;
                self.yielding = Some(self.dispatcher.clock.yield_now());
            } else {
                std::task::ready!(self.poll_timer(cx));
            }
        }
    }
}

/// A driver is dropped early when its runtime shuts down or a transport panics. The consumer must
/// still get an outcome for each call.
impl Drop for Driver {
    fn drop(&mut self) {
        if !self.is_done {
            self.container.stop(Stop::Dropped, nanos(self.dispatcher.clock.now()));
            self.send_mail();
        }
    }
}
