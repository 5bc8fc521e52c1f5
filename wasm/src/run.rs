//! One batch, polled from JavaScript.

use crate::feed::{CallSource, Feed};
use crate::fields::Fields;
use crate::severable::OpenStreams;
use crate::sink::EventSink;
use allcall_core::{Cancel, Dispatcher, Event, Events, Outcomes, Stop, Transport};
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
    streams: OpenStreams,
    sink: Arc<EventSink>,
}

enum Batch {
    Unary(Outcomes<Feed>),
    Streams(Events<Feed>),
}

impl Run {
    pub(crate) fn new(
        dispatcher: &Dispatcher,
        transport: &Arc<dyn Transport>,
        settings: &Fields,
        source: CallSource,
        sink: EventSink,
    ) -> Self {
        let cancel = Cancel::new();
        let dispatcher = dispatcher.with(|options| options.cancel(cancel.clone()));
        let streams = OpenStreams::new(transport.clone());
        let is_streams = settings.flag("streams") == Some(true);
        let feed = Feed::new(source, settings, transport.clone(), is_streams.then(|| streams.clone()));
        let batch = match is_streams {
            true => Batch::Streams(dispatcher.streams_from(feed)),
            false => Batch::Unary(dispatcher.scatter_from(feed)),
        };
        Self { batch: RefCell::new(batch), cancel, streams, sink: Arc::new(sink) }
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
                Poll::Ready(Some(Event::Outcome(outcome))) => {
                    self.streams.end(outcome.index);
                    self.sink.send_outcome(&outcome);
                }
                Poll::Ready(Some(_)) => {}
            }
        }
        true
    }

    /// Stops the batch. Its unfinished calls still get their outcomes.
    pub fn cancel(&self) {
        self.cancel.cancel();
    }

    /// Ends one server stream, as a broken one.
    pub fn cut(&self, index: f64) {
        self.streams.end(index as u64);
    }

    /// Why the batch stopped starting calls, if it has.
    pub fn stopped(&self) -> Option<String> {
        let stop = match &*self.batch.borrow() {
            Batch::Unary(outcomes) => outcomes.stopped(),
            Batch::Streams(events) => events.stopped(),
        };
        let name = match stop? {
            Stop::Deadline => "deadline",
            Stop::Error => "error",
            Stop::QuorumReached => "quorumReached",
            Stop::QuorumLost => "quorumLost",
            _ => "cancelled",
        };
        Some(name.into())
    }
}
