//! The futures of running attempts, each polled only when it has been woken.
//!
//! `FuturesUnordered` cannot drop one future at once, nor hold a stream back until there is room.

use super::state::Launch;
use crate::options::MetadataSource;
use crate::platform::lock;
use crate::transport::{Attempt, Failure, Piece, Progress, Replies, Reply, Stage};
use crate::{BoxFuture, Code, Metadata, Status, Transport};
use bytes::Bytes;
use futures_util::{FutureExt, StreamExt, task::AtomicWaker};
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker, ready};

enum Running {
    Asking(BoxFuture<'static, Result<Answer, Failure>>),
    Streaming(Replies, Metadata),
}

enum Answer {
    Unary(Reply),
    Stream(Replies),
}

/// What polling a flight gave.
pub(super) enum Step {
    Message(Bytes),
    Ended(Result<Reply, Failure>),
}

#[derive(Default)]
struct Woken {
    flights: Mutex<Vec<usize>>,
    driver: AtomicWaker,
}

struct FlightWaker {
    flight: usize,
    is_listed: AtomicBool,
    woken: Arc<Woken>,
}

impl Wake for FlightWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if self.is_listed.swap(true, Ordering::AcqRel) {
            return;
        }
        let mut flights = lock(&self.woken.flights);
        flights.push(self.flight);
        if flights.len() == 1 {
            drop(flights);
            self.woken.driver.wake();
        }
    }
}

/// Slots and their wakers are reused. A wake meant for an earlier flight only costs a poll.
struct Slot {
    running: Option<Running>,
    state: Arc<FlightWaker>,
    waker: Waker,
}

#[derive(Default)]
pub(super) struct Flights {
    slots: Vec<Slot>,
    woken: Arc<Woken>,
}

impl Flights {
    pub(super) fn start(
        &mut self,
        launch: Launch,
        usual: &Arc<dyn Transport>,
        source: Option<&Arc<dyn MetadataSource>>,
    ) {
        let Launch { flight, mut attempt, is_stream, transport, own_metadata } = launch;
        while self.slots.len() <= flight {
            let (flight, woken) = (self.slots.len(), self.woken.clone());
            let state = Arc::new(FlightWaker { flight, is_listed: AtomicBool::new(false), woken });
            self.slots.push(Slot { running: None, waker: state.clone().into(), state });
        }
        let transport = transport.unwrap_or_else(|| usual.clone());
        let fetch = source.map(|source| source.fetch());
        self.slots[flight].running = Some(Running::Asking(Box::pin(async move {
            if let Some(fetch) = fetch {
                attempt.report(Stage::Connecting);
                add_metadata(&mut attempt, fetch.await, &own_metadata)?;
                attempt.report(Stage::Sent);
            }
            if is_stream {
                transport.server_stream(attempt).await.map(Answer::Stream)
            } else {
                transport.unary(attempt).await.map(Answer::Unary)
            }
        })));
    }

    pub(super) fn abort(&mut self, flight: usize) {
        self.slots[flight].running = None;
    }

    /// Adds the woken flights to `due`. Later wakes wake the driver.
    pub(super) fn take_woken(&mut self, driver: &Waker, due: &mut VecDeque<usize>) {
        self.woken.driver.register(driver);
        due.extend(lock(&self.woken.flights).drain(..));
    }

    pub(super) fn is_running(&self, flight: usize) -> bool {
        self.slots[flight].running.is_some()
    }

    pub(super) fn is_streaming(&self, flight: usize) -> bool {
        matches!(self.slots[flight].running, Some(Running::Streaming(..)))
    }

    /// A flight that was taken as woken will not be listed again until this is called.
    pub(super) fn rearm(&self, flight: usize) {
        self.slots[flight].state.is_listed.swap(false, Ordering::AcqRel);
    }

    pub(super) fn wake(&self, flight: usize) {
        self.slots[flight].waker.wake_by_ref();
    }

    pub(super) fn poll(&mut self, flight: usize) -> Poll<Step> {
        let Slot { running, waker, .. } = &mut self.slots[flight];
        let cx = &mut Context::from_waker(waker);
        let result = loop {
            match running {
                None => return Poll::Pending,
                Some(Running::Asking(answer)) => match ready!(answer.poll_unpin(cx)) {
                    Ok(Answer::Stream(replies)) => *running = Some(Running::Streaming(replies, Metadata::new())),
                    Ok(Answer::Unary(reply)) => break Ok(reply),
                    Err(failure) => break Err(failure),
                },
                Some(Running::Streaming(replies, headers)) => match ready!(replies.poll_next_unpin(cx)) {
                    Some(Ok(Piece::Headers(received))) => *headers = received,
                    Some(Ok(Piece::Message(message))) => return Poll::Ready(Step::Message(message)),
                    Some(Ok(Piece::End(trailers))) => {
                        break Ok(Reply { message: Bytes::new(), headers: headers.clone(), trailers });
                    }
                    // Messages may have been delivered, so the stream must not start over.
                    Some(Err(failure)) => break Err(Failure { progress: Progress::Committed, ..failure }),
                    None => {
                        let status = Status::new(Code::Internal, "the stream ended without a status");
                        break Err(Failure::new(status, Progress::Committed));
                    }
                },
            }
        };
        *running = None;
        Poll::Ready(Step::Ended(result))
    }
}

fn add_metadata(attempt: &mut Attempt, fetched: Result<Metadata, Status>, own: &Metadata) -> Result<(), Failure> {
    let fetched = fetched.map_err(|status| Failure::new(status, Progress::Rejected))?;
    attempt.metadata = attempt.metadata.overlaid(&fetched).overlaid(own);
    Ok(())
}
