//! One batch, polled from JavaScript.

use crate::feed::{CallSource, Feed};
use crate::fields::Fields;
use crate::sink::EventSink;
use allcall_core::{Cancel, Dispatcher, Event, Events, Outcomes, Stop};
use futures_util::StreamExt;
use std::task::{Context, Poll, Waker};
use std::{cell::RefCell, sync::Arc};
use wasm_bindgen::prelude::*;

/// Most events handed over at a time. They leave the container's budget, so this bounds the excess.
const CHUNK: usize = 16;

/// A batch under way. Freeing it aborts its calls.
///
/// Polling runs the caller's iterator and encoder, which may abort a signal. So no method takes
/// `&mut self`, and `cancel` touches nothing that `poll` holds.
#[wasm_bindgen]
pub struct Run {
    batch: RefCell<Batch>,
    cancel: Cancel,
    #[cfg(feature = "full")]
    drain: Cancel,
    sink: Arc<EventSink>,
}

enum Batch {
    Unary(Outcomes<Feed>),
    Streams(Events<Feed>),
}

impl Run {
    pub(crate) fn new(dispatcher: &Dispatcher, settings: &Fields, source: CallSource, sink: EventSink) -> Self {
        let cancel = Cancel::new();
        let dispatcher = dispatcher.with(|options| options.cancel(cancel.clone()));
        #[cfg(feature = "full")]
        let (dispatcher, drain) = crate::full::with_drain(&dispatcher, settings);
        let feed = Feed::new(source, settings);
        let batch = match settings.flag("streams") {
            Some(true) => Batch::Streams(dispatcher.streams_from(feed)),
            _ => Batch::Unary(dispatcher.scatter_from(feed)),
        };
        Self {
            batch: RefCell::new(batch),
            cancel,
            #[cfg(feature = "full")]
            drain,
            sink: Arc::new(sink),
        }
    }
}

#[wasm_bindgen]
impl Run {
    /// Hands the sink some events, or arranges to wake it. Returns false once the batch is over.
    pub fn poll(&self) -> bool {
        let waker = Waker::from(self.sink.clone());
        let mut context = Context::from_waker(&waker);
        for _ in 0..CHUNK {
            let polled = match &mut *self.batch.borrow_mut() {
                Batch::Unary(outcomes) => outcomes.poll_next_unpin(&mut context).map(|one| one.map(Event::Outcome)),
                Batch::Streams(events) => events.poll_next_unpin(&mut context),
            };
            match polled {
                Poll::Pending => break,
                Poll::Ready(None) => return false,
                Poll::Ready(Some(Event::Message(message))) => self.sink.send_message(&message),
                Poll::Ready(Some(Event::Outcome(outcome))) => self.sink.send_outcome(&outcome),
                Poll::Ready(Some(_)) => {}
            }
        }
        true
    }

    /// Stops the batch. Its unfinished calls still get their outcomes.
    pub fn cancel(&self) {
        self.cancel.cancel();
    }

    /// Starts no further call, and lets the running ones finish.
    #[cfg(feature = "full")]
    pub fn drain(&self) {
        self.drain.cancel();
    }

    /// Why the batch stopped starting calls, if it has.
    pub fn stopped(&self) -> Option<String> {
        let stop = match &*self.batch.borrow() {
            Batch::Unary(outcomes) => outcomes.stopped(),
            Batch::Streams(events) => events.stopped(),
        };
        Some(stop_name(stop?).into())
    }
}

/// The name that a stop has in the package.
pub(crate) fn stop_name(stop: Stop) -> &'static str {
    match stop {
        Stop::Deadline => "deadline",
        Stop::Error => "error",
        Stop::QuorumReached => "quorumReached",
        Stop::QuorumLost => "quorumLost",
        Stop::TooManyFailures if cfg!(feature = "full") => "tooManyFailures",
        _ => "cancelled",
    }
}
