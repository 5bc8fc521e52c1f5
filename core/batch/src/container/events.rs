//! The consumer's half of a batch: it reads the input and yields what the driver reports.

use super::driver::Driver;
use super::mailbox::{Mailbox, hand_over};
use super::{Backlog, Consumer, order::Order};
use crate::attached::Attached;
use crate::platform::lock;
use crate::{BoxFuture, Call, CallKind, Dispatcher, Event, Outcome, Status, Stop};
use futures_util::{FutureExt, Stream, StreamExt};
use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::Duration;

/// Events yielded between visits to the mailbox, so that the window refills while a burst is consumed.
const EVENTS_BETWEEN_EXCHANGES: usize = 128;

/// The messages and outcomes of a batch of server streams, as they come.
///
/// It reads its input only while it is polled. Dropping it aborts the batch.
#[must_use = "nothing is sent until the stream is polled"]
pub struct Events<S> {
    input: Pin<Box<S>>,
    window: Window,
}

impl<S: Stream<Item = Call>> Events<S> {
    pub(crate) fn new(dispatcher: &Dispatcher, input: S, consumer: Consumer) -> Self {
        Self { window: Window::new(dispatcher.clone(), consumer, input.size_hint()), input: Box::pin(input) }
    }

    /// Why the batch stopped early or, under a quorum, whether that was reached. It is final once
    /// the stream has ended.
    pub fn stopped(&self) -> Option<Stop> {
        self.window.stopped
    }

    /// The outcomes that wait for their turn, for a progress bar. It takes time in proportion to the window.
    pub fn backlog(&self) -> Backlog {
        self.window.order.as_ref().map(Order::backlog).unwrap_or_default()
    }
}

impl<S: Stream<Item = Call>> Stream for Events<S> {
    type Item = Event;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Event>> {
        let Self { input, window } = &mut *self;
        window.poll_next(&mut |cx| input.poll_next_unpin(cx), cx)
    }
}

/// The outcomes of a batch, exactly one for each call that was read.
///
/// It reads its input only while it is polled. Dropping it aborts the batch.
#[must_use = "nothing is sent until the stream is polled"]
pub struct Outcomes<S>(Events<S>);

impl<S: Stream<Item = Call>> Outcomes<S> {
    pub(crate) fn new(events: Events<S>) -> Self {
        Self(events)
    }

    /// As [`Events::stopped`].
    pub fn stopped(&self) -> Option<Stop> {
        self.0.stopped()
    }
}

impl<S: Stream<Item = Call>> Stream for Outcomes<S> {
    type Item = Outcome;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Outcome>> {
        loop {
            match ready!(self.0.poll_next_unpin(cx)) {
                Some(Event::Outcome(outcome)) => return Poll::Ready(Some(outcome)),
                Some(Event::Message(_)) => {}
                None => return Poll::Ready(None),
            }
        }
    }
}

type Input<'a> = dyn FnMut(&mut Context<'_>) -> Poll<Option<Call>> + 'a;

/// The calls between reading and yielding. It does not depend on the input's type.
struct Window {
    dispatcher: Dispatcher,
    consumer: Consumer,
    mailbox: Arc<Mutex<Mailbox>>,
    has_started: bool,
    /// The driver, when there is no spawner to run it.
    driver: Option<BoxFuture<'static, ()>>,
    order: Option<Order>,
    read: Vec<Call>,
    arrived: VecDeque<Event>,
    total: Option<u64>,
    admitted: u64,
    /// The calls that have been read, and whose outcomes have not been yielded.
    held: usize,
    /// The memory of their requests, until they end, and of their tags.
    held_request_bytes: usize,
    consumed_bytes: usize,
    consumed_messages: usize,
    yields_until_exchange: usize,
    finishes_input: bool,
    input_ended: bool,
    stopped: Option<Stop>,
}

impl Window {
    fn new(dispatcher: Dispatcher, consumer: Consumer, (at_least, at_most): (usize, Option<usize>)) -> Self {
        let options = &dispatcher.options;
        Self {
            consumer,
            mailbox: Arc::default(),
            has_started: false,
            driver: None,
            order: (consumer != Consumer::Gathers && !options.unordered).then(Order::default),
            read: Vec::new(),
            arrived: VecDeque::new(),
            total: at_most.filter(|&at_most| at_most == at_least).map(|total| total as u64),
            admitted: 0,
            held: 0,
            held_request_bytes: 0,
            consumed_bytes: 0,
            consumed_messages: 0,
            yields_until_exchange: 0,
            finishes_input: options.finish_input.unwrap_or(at_most.is_some()),
            input_ended: false,
            stopped: None,
            dispatcher,
        }
    }

    fn poll_next(&mut self, input: &mut Input<'_>, cx: &mut Context<'_>) -> Poll<Option<Event>> {
        if self.yields_until_exchange > 0
            && let Some(event) = self.pop()
        {
            self.yields_until_exchange -= 1;
            return Poll::Ready(Some(event));
        }
        self.yields_until_exchange = EVENTS_BETWEEN_EXCHANGES;
        loop {
            let was_full = !self.read_input(input, cx);
            self.exchange(cx);
            self.drive(cx);
            if let Some(event) = self.pop() {
                return Poll::Ready(Some(event));
            }
            if self.input_ended && self.held == 0 {
                // The driver may not have heard that the input has ended.
                let verdict = |quorum| if quorum == 0 { Stop::QuorumReached } else { Stop::QuorumLost };
                self.stopped = self.stopped.or(self.dispatcher.options.quorum.map(verdict));
                return Poll::Ready(None);
            }
            let has_news = lock(&self.mailbox).consumed.awaited != self.awaited();
            if !(has_news || (was_full && self.has_room())) {
                return Poll::Pending;
            }
        }
    }

    fn has_room(&self) -> bool {
        let options = &self.dispatcher.options;
        !self.input_ended && self.held < options.get_window() && self.held_request_bytes < options.buffer_size
    }

    fn awaited(&self) -> Option<u64> {
        self.order.as_ref()?.awaited()
    }

    /// Admits calls while there is room. Returns whether the input will wake the consumer.
    fn read_input(&mut self, input: &mut Input<'_>, cx: &mut Context<'_>) -> bool {
        while self.has_room() {
            match input(cx) {
                Poll::Pending => return true,
                Poll::Ready(None) => (self.input_ended, self.total) = (true, Some(self.admitted)),
                Poll::Ready(Some(call)) => {
                    let call = self.settled(call);
                    if let Some(order) = &mut self.order {
                        order.admit(&call);
                    }
                    self.admitted += 1;
                    self.held += 1;
                    self.held_request_bytes += call.size() + Attached::size(&call.tag);
                    self.read.push(call);
                }
            }
        }
        false
    }

    /// Gives a call its kind if it has none, and rejects one that this batch cannot make.
    fn settled(&self, mut call: Call) -> Call {
        if self.consumer == Consumer::TakesEvents {
            call.kind.get_or_insert(CallKind::ServerStream);
        } else if call.yields_messages() {
            return call.rejected(Status::invalid_argument("only `streams` can yield the replies of a server stream"));
        }
        match call.request_stream().map(|requests| requests.claim()) {
            Some(Err(status)) => call.rejected(status),
            _ => call,
        }
    }

    /// Gives the driver the calls that were read and the room that was made, and takes its events.
    fn exchange(&mut self, cx: &mut Context<'_>) {
        let awaited = self.awaited();
        let mut mail = lock(&self.mailbox);
        let has_calls = !self.read.is_empty() || mail.input_ended != self.input_ended;
        let has_made_room = self.consumed_bytes + self.consumed_messages > 0 || mail.consumed.awaited != awaited;
        let driver = mail.driver.clone().filter(|_| has_calls || (has_made_room && mail.needs_room));
        mail.calls.append(&mut self.read);
        mail.consumed.reply_bytes += std::mem::take(&mut self.consumed_bytes);
        mail.consumed.messages += std::mem::take(&mut self.consumed_messages);
        (mail.consumed.awaited, mail.total, mail.input_ended) = (awaited, self.total, self.input_ended);
        mail.consumer = Some(cx.waker().clone());

        hand_over(&mut mail.events, &mut self.arrived);
        self.held_request_bytes -= std::mem::take(&mut mail.freed_request_bytes);
        self.stopped = self.stopped.or(mail.stopped);
        if let Some(reason) = mail.stopped {
            self.input_ended |= !self.finishes_input;
            for (index, call) in (self.admitted - mail.calls.len() as u64..).zip(mail.calls.drain(..)) {
                self.held_request_bytes -= call.size();
                self.arrived.push_back(Event::Outcome(unsent(index, call, reason, self.dispatcher.clock.now())));
            }
        }
        drop(mail);
        if let Some(driver) = driver {
            driver.wake();
        }
    }

    fn drive(&mut self, cx: &mut Context<'_>) {
        if !std::mem::replace(&mut self.has_started, true) {
            let driver = Box::pin(Driver::new(self.dispatcher.clone(), self.consumer, self.mailbox.clone()));
            match &self.dispatcher.spawner {
                Some(spawner) => spawner.spawn(driver),
                None => self.driver = Some(driver),
            }
        }
        if self.driver.as_mut().is_some_and(|driver| driver.poll_unpin(cx).is_ready()) {
            self.driver = None;
        }
    }

    fn pop(&mut self) -> Option<Event> {
        let event = match &mut self.order {
            None => self.arrived.pop_front()?,
            Some(order) => loop {
                if let Some(event) = order.pop() {
                    break event;
                }
                if let Some(event) = order.hold(self.arrived.pop_front()?) {
                    break event;
                }
            },
        };
        match &event {
            Event::Message(message) => {
                self.consumed_messages += 1;
                self.consumed_bytes += message.size();
            }
            Event::Outcome(outcome) => {
                self.held -= 1;
                self.held_request_bytes -= Attached::size(&outcome.tag);
                self.consumed_bytes += outcome.size();
            }
        }
        if self.consumed_bytes > self.dispatcher.options.buffer_size / 8 {
            self.yields_until_exchange = self.yields_until_exchange.min(1);
        }
        Some(event)
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        let mut mail = lock(&self.mailbox);
        (mail.consumer_gone, mail.consumer) = (true, None);
        let driver = mail.driver.take();
        drop(mail);
        if let Some(driver) = driver {
            driver.wake();
        }
    }
}

/// The outcome of a call that was read too late to be queued.
fn unsent(index: u64, call: Call, reason: Stop, time: Duration) -> Outcome {
    let status = call.rejection().unwrap_or_else(|| reason.status());
    Outcome {
        index,
        sent: false,
        attempts: 0,
        time,
        tag: call.tag,
        ..Outcome::new(call.address, call.method, Err(status))
    }
}
