//! One attempt of the page. It runs as a batch of one call, so that header files and tokens work as in any other.

use super::observed::Observed;
use crate::messages::{self, Answer, FromProcess, Order, Report, Start, WAITS, WINDOW, headers_of};
use allcall_batch::transport::{Failure, Progress};
use allcall_batch::{Address, Call, CallKind, Dispatcher, Event, Metadata, Outcome, Status};
use bytes::Bytes;
use futures_channel::mpsc::{self, UnboundedReceiver, UnboundedSender};
use futures_util::task::{ArcWake, waker};
use futures_util::{Stream, StreamExt, future};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};

/// The orders and the reports of one attempt.
pub(super) struct PageLink {
    id: u64,
    orders: UnboundedReceiver<Order>,
    reports: UnboundedSender<FromProcess>,
    /// How much of the window holds messages that the page has not taken.
    untaken: u64,
}

impl PageLink {
    pub(super) fn new(id: u64, orders: UnboundedReceiver<Order>, reports: UnboundedSender<FromProcess>) -> Self {
        Self { id, orders, reports, untaken: 0 }
    }

    pub(super) fn end(self, ending: Result<Answer, Failure>) {
        self.report(ending.map_or_else(|failure| Report::Failed(Box::new(failure.into())), Report::Succeeded));
    }

    fn report(&self, report: Report) {
        // If the page is gone, the attempt is about to be dropped.
        let _ = self.reports.unbounded_send(FromProcess { id: self.id, report: Some(report) });
    }

    async fn next_order(&mut self) -> Order {
        match self.orders.next().await {
            Some(order) => order,
            None => future::pending().await,
        }
    }

    /// Returns once the page has room for another message, so that a page that falls behind slows the server down.
    async fn send_message(&mut self, message: Bytes) {
        self.untaken += messages::share_of_window(&message);
        self.report(Report::Message(message));
        while self.untaken >= WINDOW {
            if let Order::Taken(taken) = self.next_order().await {
                self.untaken = self.untaken.saturating_sub(taken);
            }
        }
    }
}

pub(super) fn rejected(status: Status) -> Failure {
    Failure::new(status, Progress::Rejected)
}

pub(super) async fn make(
    dispatcher: &Dispatcher,
    address: Address,
    start: Start,
    link: &mut PageLink,
) -> Result<Answer, Failure> {
    let observed = Arc::new(Observed::new(dispatcher.transport().clone(), &start));
    let dispatcher = dispatcher.with_transport(observed.clone()).with(|options| {
        let max_reply_size = start.max_reply_size.try_into().unwrap_or(usize::MAX);
        let options = options.max_reply_size(max_reply_size).gzip(start.gzip).keep_metadata(start.keep_metadata);
        // Each stream is a batch of its own, so the usual buffer would be held once for each.
        if start.streams_replies { options.buffer_size(STREAM_BUFFER) } else { options }
    });
    let is_stream = start.streams_replies;
    let mut events = pin!(dispatcher.streams([call_of(address, start).map_err(rejected)?]));
    let mut event = first_event(events.as_mut(), &observed, link).await;
    let has_answered = !matches!(&event, Some(Event::Outcome(outcome)) if !outcome.is_ok());
    if is_stream && has_answered {
        link.report(Report::Headers(Answer { headers: headers_of(&observed.headers()), ..Answer::default() }));
    }
    loop {
        match event.expect("a call's outcome is its last event") {
            Event::Outcome(outcome) => return ending_of(outcome, observed.take_last_failure()),
            Event::Message(message) => link.send_message(message.response).await,
            _ => {}
        }
        event = events.next().await;
    }
}

/// The bytes of one stream's messages that are read ahead of the page's window.
const STREAM_BUFFER: usize = 1 << 20;

fn call_of(address: Address, start: Start) -> Result<Call, Status> {
    let mut metadata = Metadata::new();
    start.metadata.iter().try_for_each(|header| metadata.append(&header.name, &header.value))?;
    let call = if start.streams_requests {
        Call::new(address, start.method, Bytes::new()).requests(start.requests)
    } else {
        Call::new(address, start.method, start.requests.into_iter().next().unwrap_or_default())
    };
    Ok(call.metadata(metadata).kind(if start.streams_replies { CallKind::ServerStream } else { CallKind::Unary }))
}

/// Waits for the call's first event. Until its request may have left, the call is polled only while the page counts it
/// as sent: a transport sends only from the attempt's own future.
async fn first_event(
    mut events: Pin<&mut impl Stream<Item = Event>>,
    observed: &Observed,
    link: &mut PageLink,
) -> Option<Event> {
    struct Wakes(UnboundedSender<()>);
    impl ArcWake for Wakes {
        fn wake_by_ref(wakes: &Arc<Self>) {
            let _ = wakes.0.unbounded_send(());
        }
    }
    let (sender, mut wakes) = mpsc::unbounded();
    let waker = waker(Arc::new(Wakes(sender)));
    loop {
        while wakes.try_recv().is_ok() {}
        if let Poll::Ready(event) = events.as_mut().poll_next(&mut Context::from_waker(&waker)) {
            return event;
        }
        let stage = observed.stage();
        let Some(wait) = WAITS.iter().position(|&waiting| waiting == stage) else { return events.next().await };
        link.report(Report::Waiting(wait as u32));
        wakes.next().await;
        link.report(Report::Ready(()));
        while !matches!(link.next_order().await, Order::Go(())) {}
    }
}

/// `last` is the transport's last failure. It is not the call's if, say, the next token could not be had.
fn ending_of(outcome: Outcome, last: Option<Failure>) -> Result<Answer, Failure> {
    let status = match outcome.result {
        Ok(response) => {
            return Ok(Answer {
                response,
                headers: headers_of(&outcome.headers),
                trailers: headers_of(&outcome.trailers),
            });
        }
        Err(status) => status,
    };
    let mut failure = last.filter(|last| last.status == status).unwrap_or_else(|| rejected(status));
    if outcome.sent && !failure.progress.may_have_run() {
        failure.progress = Progress::MaybeProcessed;
    }
    Err(failure)
}
