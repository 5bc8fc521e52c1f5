//! The page's half: a transport that asks the process to make each attempt.

use crate::LARGEST_REQUEST;
use crate::messages::{self, FromPage, FromProcess, Order, Report, Start, WAITS, WINDOW, received};
use allcall_batch::support::lock;
use allcall_batch::transport::{Attempt, Failure, Piece, Progress, Replies, Reply, Requests, Stage, async_trait};
use allcall_batch::{Code, Status, Transport};
use bytes::Bytes;
use futures_channel::mpsc::{self, UnboundedReceiver, UnboundedSender};
use futures_util::{FutureExt, Stream, StreamExt, stream};
use prost::Message;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

/// Carries attempts to a [`Relay`](crate::Relay). Clones share one link to it.
#[derive(Clone)]
pub struct RelayTransport {
    running: Arc<Mutex<Running>>,
    orders: UnboundedSender<FromPage>,
}

#[derive(Default)]
struct Running {
    last_id: u64,
    /// Where the reports on each attempt go.
    reports: HashMap<u64, UnboundedSender<Report>>,
}

impl RelayTransport {
    /// The transport, and the packets that are to be sent to the process.
    pub fn new() -> (Self, impl Stream<Item = Vec<u8>>) {
        let (orders, to_send) = mpsc::unbounded();
        (Self { running: Arc::default(), orders }, messages::packed(to_send))
    }

    /// Takes a packet from the process. A malformed one closes the link.
    pub fn receive(&self, packet: Bytes) {
        let Ok(reports) = messages::unpacked::<FromProcess>(packet) else { return self.close() };
        let running = lock(&self.running);
        for FromProcess { id, report } in reports {
            // A cancelled attempt is no longer listed, and its last reports are dropped.
            if let Some((attempt, report)) = running.reports.get(&id).zip(report) {
                let _ = attempt.unbounded_send(report);
            }
        }
    }

    /// The link is gone: the attempts under way fail, and so will all later ones.
    pub fn close(&self) {
        self.orders.close_channel();
        lock(&self.running).reports.clear();
    }

    fn start(&self, attempt: Attempt, start: Start) -> Result<RelayedAttempt, Failure> {
        let start = Start {
            address: attempt.address.to_string(),
            method: attempt.method.path().to_owned(),
            metadata: messages::headers_of(&attempt.metadata),
            timeout_nanos: attempt.timeout.map(messages::nanos),
            previous_attempts: attempt.previous_attempts,
            max_reply_size: attempt.max_reply_size as u64,
            gzip: attempt.gzip,
            keep_metadata: attempt.keep_metadata,
            longest_redial_wait_nanos: attempt.longest_redial_wait.map(messages::nanos),
            ..start
        };
        if start.encoded_len() > LARGEST_REQUEST {
            let message = "the console sends at most 64 MiB in one call; use the allcall command for more";
            return Err(Failure::new(Status::new(Code::ResourceExhausted, message), Progress::Rejected));
        }
        let mut running = lock(&self.running);
        running.last_id += 1;
        let id = running.last_id;
        if self.orders.unbounded_send(FromPage { id, order: Some(Order::Start(Box::new(start))) }).is_err() {
            return Err(link_lost(Progress::Rejected));
        }
        let (sender, reports) = mpsc::unbounded();
        running.reports.insert(id, sender);
        Ok(RelayedAttempt { id, attempt, transport: self.clone(), reports, untold: 0, has_ended: false })
    }
}

#[cfg_attr(not(target_arch = "wasm32"), async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait(?Send))]
impl Transport for RelayTransport {
    async fn unary(&self, attempt: Attempt) -> Result<Reply, Failure> {
        let start = Start { requests: vec![attempt.request.clone()], ..Start::default() };
        let mut relayed = self.start(attempt, start)?;
        loop {
            if let Report::Succeeded(answer) = relayed.next_answer().await? {
                let mut reply = Reply::new(answer.response);
                (reply.headers, reply.trailers) = (received(answer.headers), received(answer.trailers));
                return Ok(reply);
            }
        }
    }

    async fn server_stream(&self, attempt: Attempt) -> Result<Replies, Failure> {
        let start = Start { requests: vec![attempt.request.clone()], streams_replies: true, ..Start::default() };
        self.start(attempt, start)?.into_replies().await
    }

    async fn request_stream(&self, attempt: Attempt, requests: Requests) -> Result<Replies, Failure> {
        let Some(requests) = requests.collect().now_or_never() else {
            let message = "the console sends only requests that are all known when the call starts";
            return Err(Failure::new(Status::new(Code::Unimplemented, message), Progress::Rejected));
        };
        let start = Start { requests, streams_requests: true, streams_replies: true, ..Start::default() };
        self.start(attempt, start)?.into_replies().await
    }
}

/// An attempt that the process is making. Dropping it cancels it there.
struct RelayedAttempt {
    id: u64,
    attempt: Attempt,
    transport: RelayTransport,
    reports: UnboundedReceiver<Report>,
    /// How much of the window has been taken since the process was last told.
    untold: u64,
    has_ended: bool,
}

impl RelayedAttempt {
    fn order(&self, order: Order) {
        // If the link is gone, the end of `reports` says so.
        let _ = self.transport.orders.unbounded_send(FromPage { id: self.id, order: Some(order) });
    }

    /// The next report of what the server said. Those of the attempt's stage are passed on to the container.
    async fn next_answer(&mut self) -> Result<Report, Failure> {
        loop {
            let Some(report) = self.reports.next().await else {
                let is_sent = self.attempt.stage() == Stage::Sent;
                return Err(link_lost(if is_sent { Progress::Committed } else { Progress::Rejected }));
            };
            self.has_ended = matches!(report, Report::Succeeded(_) | Report::Failed(_));
            match report {
                Report::Waiting(wait) => self.attempt.report(WAITS.get(wait as usize).copied().unwrap_or(Stage::Sent)),
                Report::Ready(()) => {
                    self.attempt.report(Stage::Sent);
                    self.order(Order::Go(()));
                }
                Report::Failed(failed) => return Err((*failed).into()),
                answer => return Ok(answer),
            }
        }
    }

    async fn next_piece(&mut self) -> Result<Piece, Failure> {
        loop {
            match self.next_answer().await? {
                Report::Headers(answer) => return Ok(Piece::Headers(received(answer.headers))),
                Report::Message(message) => {
                    self.untold += messages::share_of_window(&message);
                    if self.untold >= WINDOW / 2 {
                        let taken = std::mem::take(&mut self.untold);
                        self.order(Order::Taken(taken));
                    }
                    return Ok(Piece::Message(message));
                }
                Report::Succeeded(answer) => return Ok(Piece::End(received(answer.trailers))),
                _ => {}
            }
        }
    }

    async fn into_replies(mut self) -> Result<Replies, Failure> {
        let first = self.next_piece().await?;
        let rest = stream::unfold(self, |mut relayed| async {
            if relayed.has_ended { None } else { Some((relayed.next_piece().await, relayed)) }
        });
        Ok(Box::pin(stream::iter([Ok(first)]).chain(rest)))
    }
}

impl Drop for RelayedAttempt {
    fn drop(&mut self) {
        lock(&self.transport.running).reports.remove(&self.id);
        if !self.has_ended {
            self.order(Order::Cancel(()));
        }
    }
}

/// `progress` is never one that is retried, since the link does not come back.
fn link_lost(progress: Progress) -> Failure {
    let message = "the page has lost its link to `allcall ui`; start that again, and open the address that it prints";
    Failure::new(Status::new(Code::Unavailable, message), progress)
}
