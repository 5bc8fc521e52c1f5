//! The futures of running attempts: the header callback, the transport, and the call's check of each reply.
//!
//! `FuturesUnordered` cannot drop one future at once, nor hold a stream back until there is room.

use super::state::Launch;
use super::wakers::Wakers;
use crate::attached::Attached;
use crate::transport::{Attempt, Failure, Piece, Progress, Replies, Reply, Stage};
use crate::{Address, BoxFuture, Check, Clock, Code, Dispatcher, Metadata, Received, Status, Verdict};
use bytes::Bytes;
use futures_util::{FutureExt, StreamExt};
use std::collections::VecDeque;
use std::task::{Context, Poll, Waker, ready};

/// What polling an attempt gave, with the value that the call's check made of it.
pub(super) enum Polled {
    Message(Bytes, Option<Attached>),
    Ended(Ending),
}

/// How an attempt ended.
pub(super) struct Ending {
    pub(super) result: Result<Reply, Failure>,
    pub(super) value: Option<Attached>,
    /// The request for the next page.
    pub(super) next_request: Option<Bytes>,
}

impl Ending {
    pub(super) fn of(result: Result<Reply, Failure>, value: Option<Attached>) -> Self {
        Self { result, value, next_request: None }
    }
}

enum Running {
    Starting(BoxFuture<'static, Result<Started, Failure>>),
    Streaming(Box<OpenStream>),
}

enum Started {
    /// A unary call has its reply, and the verdict on it.
    Unary(Reply, Verdict),
    Stream(Box<OpenStream>),
}

struct OpenStream {
    replies: Replies,
    headers: Metadata,
    check: Option<(Check, Address)>,
    /// Whether any piece has come. A failure before that may be retried, like one of the opening.
    has_begun: bool,
    seq: u64,
    /// Whether the check has had its last message.
    is_over: bool,
    /// The first rejection that waits for the end.
    rejection: Option<Status>,
    /// The message that is being checked.
    checking: Option<(Bytes, BoxFuture<'static, Verdict>)>,
}

#[derive(Default)]
pub(super) struct AttemptFutures {
    running: Vec<Option<Running>>,
    wakers: Wakers,
}

impl AttemptFutures {
    pub(super) fn start(&mut self, launch: Launch, dispatcher: &Dispatcher) {
        let Launch { id, mut attempt, is_stream, page, check, own } = launch;
        self.running.resize_with(self.running.len().max(id + 1), || None);
        let transport = own.as_ref().and_then(|own| own.transport.as_ref()).unwrap_or(&dispatcher.transport).clone();
        let source = dispatcher.options.metadata_source.as_ref();
        let fetches =
            [source.map(|source| source.fetch()), dispatcher.options.token.as_ref().map(|token| token.fetch())];
        let fetch = fetches.iter().any(Option::is_some).then(|| (fetches, dispatcher.clock.clone()));
        let check = check.map(|check| (check, attempt.address.clone()));
        self.running[id] = Some(Running::Starting(Box::pin(async move {
            if let Some((fetch, clock)) = fetch {
                let own_metadata = own.as_ref().map(|own| own.metadata.clone()).unwrap_or_default();
                Box::pin(add_metadata(&mut attempt, fetch, own_metadata, &*clock)).await?;
            }
            let requests = own.and_then(|own| Some((own.requests?, own.keeps_open)));
            if is_stream {
                let opening = match requests {
                    None => transport.server_stream(attempt),
                    Some((requests, keeps_open)) => requests.send(transport.clone(), attempt, keeps_open),
                };
                let (replies, headers) = (opening.await?, Metadata::new());
                return Ok(Started::Stream(Box::new(OpenStream {
                    replies,
                    headers,
                    check,
                    has_begun: false,
                    seq: 0,
                    is_over: false,
                    rejection: None,
                    checking: None,
                })));
            }
            let page_request = page.map(|_| attempt.request.clone());
            let asking = match requests {
                None => transport.unary(attempt),
                Some((requests, keeps_open)) => requests.send_for_reply(transport.clone(), attempt, keeps_open),
            };
            let reply = asking.await?;
            let Some((check, address)) = check else { return Ok(Started::Unary(reply, Verdict::accept())) };
            let verdict =
                check.judge(Received { address, seq: page, page_request, response: reply.message.clone() }).await;
            Ok(Started::Unary(reply, verdict))
        })));
    }

    pub(super) fn abort(&mut self, id: usize) {
        self.running[id] = None;
    }

    /// Adds the woken attempts to `due`. Later wakes wake the driver.
    pub(super) fn take_woken(&mut self, driver: &Waker, due: &mut VecDeque<usize>) {
        self.wakers.take_woken(driver, due);
    }

    pub(super) fn is_running(&self, id: usize) -> bool {
        self.running[id].is_some()
    }

    pub(super) fn is_streaming(&self, id: usize) -> bool {
        matches!(self.running[id], Some(Running::Streaming(_)))
    }

    /// An attempt that was taken as woken is not listed again until this is called.
    pub(super) fn rearm(&self, id: usize) {
        self.wakers.rearm(id);
    }

    pub(super) fn wake(&mut self, id: usize) {
        self.wakers.get(id).wake_by_ref();
    }

    pub(super) fn poll(&mut self, id: usize) -> Poll<Polled> {
        let (running, cx) = (&mut self.running[id], &mut Context::from_waker(self.wakers.get(id)));
        let polled = loop {
            match running {
                None => return Poll::Pending,
                Some(Running::Starting(starting)) => match ready!(starting.poll_unpin(cx)) {
                    Ok(Started::Stream(stream)) => *running = Some(Running::Streaming(stream)),
                    Ok(Started::Unary(reply, verdict)) => {
                        let next_request = verdict.next_request.filter(|_| !verdict.is_last);
                        break Polled::Ended(Ending {
                            next_request,
                            ..Ending::of(judged(reply, verdict.rejection), verdict.value)
                        });
                    }
                    Err(failure) => break Polled::Ended(Ending::of(Err(failure), None)),
                },
                Some(Running::Streaming(stream)) => break ready!(stream.poll(cx)),
            }
        };
        if let Polled::Ended(..) = polled {
            *running = None;
        }
        Poll::Ready(polled)
    }
}

impl OpenStream {
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Polled> {
        let (failure, value) = loop {
            if let Some((message, judging)) = &mut self.checking {
                let Verdict { rejection, waits_for_end, is_last, value, .. } = ready!(judging.poll_unpin(cx));
                let message = std::mem::take(message);
                (self.checking, self.is_over) = (None, is_last);
                match rejection {
                    Some(status) if !waits_for_end => {
                        break (
                            Failure { headers: self.headers.clone(), ..Failure::new(status, Progress::Committed) },
                            value,
                        );
                    }
                    _ => self.rejection = self.rejection.take().or(rejection),
                }
                return Poll::Ready(Polled::Message(message, value));
            }
            let piece = if self.is_over {
                Some(Ok(Piece::End(Metadata::new())))
            } else {
                ready!(self.replies.poll_next_unpin(cx))
            };
            let is_first = !std::mem::replace(&mut self.has_begun, true);
            match piece {
                Some(Err(failure)) if is_first => return Poll::Ready(Polled::Ended(Ending::of(Err(failure), None))),
                Some(Ok(Piece::Headers(headers))) => self.headers = headers,
                Some(Ok(Piece::Message(message))) => {
                    let Some((check, address)) = &self.check else {
                        return Poll::Ready(Polled::Message(message, None));
                    };
                    let received = Received {
                        address: address.clone(),
                        seq: Some(self.seq),
                        page_request: None,
                        response: message.clone(),
                    };
                    self.checking = Some((message, check.judge(received)));
                    self.seq += 1;
                }
                Some(Ok(Piece::End(trailers))) => {
                    let reply = Reply { message: Bytes::new(), headers: self.headers.clone(), trailers };
                    match judged(reply, self.rejection.take()) {
                        Ok(reply) => return Poll::Ready(Polled::Ended(Ending::of(Ok(reply), None))),
                        Err(failure) => break (failure, None),
                    }
                }
                Some(Err(failure)) => break (failure, None),
                None => {
                    let status = Status::new(Code::Internal, "the stream ended without a status");
                    break (Failure::new(status, Progress::Committed), None);
                }
            }
        };
        // Messages may have been delivered, so the stream must not start over.
        Poll::Ready(Polled::Ended(Ending::of(Err(Failure { progress: Progress::Committed, ..failure }), value)))
    }
}

/// A reply that its check rejects counts as a failure from the server, so the retry policy applies to it.
fn judged(reply: Reply, rejection: Option<Status>) -> Result<Reply, Failure> {
    let Some(status) = rejection else { return Ok(reply) };
    let Reply { headers, trailers, .. } = reply;
    Err(Failure { from_server: true, headers, trailers, ..Failure::new(status, Progress::MaybeProcessed) })
}

/// Waits for the headers of the batch's callback, and for its token. The call's `own` headers outrank them.
async fn add_metadata(
    attempt: &mut Attempt,
    fetches: [Option<BoxFuture<'static, Result<Metadata, Status>>>; 2],
    own: Metadata,
    clock: &dyn Clock,
) -> Result<(), Failure> {
    let began = clock.now();
    attempt.report(Stage::Preparing);
    for fetch in fetches.into_iter().flatten() {
        let fetched = fetch.await.map_err(|status| Failure::new(status, Progress::Rejected))?;
        attempt.metadata = attempt.metadata.overlaid(&fetched).overlaid(&own);
    }
    attempt.timeout = attempt.timeout.map(|timeout| timeout.saturating_sub(clock.now().saturating_sub(began)));
    attempt.report(Stage::Sent);
    Ok(())
}
