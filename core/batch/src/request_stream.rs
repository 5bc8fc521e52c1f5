//! Calls that send a stream of requests: a list, which can be sent again, or a live stream, which cannot.

use crate::platform::lock;
use crate::transport::{Attempt, Failure, Piece, Progress, Replies, Reply, Requests};
use crate::{BoxFuture, BoxStream, Code, MaybeSendSync, Metadata, Status, Transport};
use bytes::Bytes;
use futures_channel::oneshot;
use futures_util::future::{Either, select};
use futures_util::{FutureExt, StreamExt, stream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Poll, ready};

/// The requests of one call. It is a trait so that a program which streams no requests carries none of this code.
pub(crate) trait RequestStream: MaybeSendSync {
    /// Makes one attempt. With `keeps_open`, the stream is not half-closed after the last request.
    fn send(self: Arc<Self>, transport: Arc<dyn Transport>, attempt: Attempt, keeps_open: bool) -> Sending<Replies>;

    /// As `send`, for a call that gets one reply.
    fn send_for_reply(self: Arc<Self>, over: Arc<dyn Transport>, attempt: Attempt, keeps_open: bool) -> Sending<Reply> {
        let sending = self.send(over, attempt, keeps_open);
        Box::pin(async { only_reply(sending.await?).await })
    }

    /// Whether each message can be sent only once.
    fn is_live(&self) -> bool {
        false
    }

    /// Takes the requests for one call, or says why they cannot be had.
    fn claim(&self) -> Result<(), Status> {
        Ok(())
    }

    /// The memory that they take.
    fn size(&self) -> usize {
        0
    }
}

type Sending<T> = BoxFuture<'static, Result<T, Failure>>;

pub(crate) struct ListedRequests(Vec<Bytes>);

impl ListedRequests {
    pub(crate) fn new(requests: Vec<Bytes>) -> Self {
        Self(requests)
    }
}

impl RequestStream for ListedRequests {
    fn send(self: Arc<Self>, transport: Arc<dyn Transport>, attempt: Attempt, keeps_open: bool) -> Sending<Replies> {
        let requests = stream::iter(0..self.0.len()).map(move |position| self.0[position].clone());
        Box::pin(async move { transport.request_stream(attempt, ending(Box::pin(requests), keeps_open)).await })
    }

    fn size(&self) -> usize {
        self.0.iter().map(|request| request.len() + size_of::<Bytes>()).sum()
    }
}

pub(crate) struct LiveRequests {
    /// Attempts take turns at it, until one has taken a message.
    messages: Mutex<stream::Fuse<BoxStream<'static, Result<Bytes, Status>>>>,
    has_begun: AtomicBool,
    is_claimed: AtomicBool,
}

impl LiveRequests {
    pub(crate) fn new(messages: BoxStream<'static, Result<Bytes, Status>>) -> Self {
        Self { messages: Mutex::new(messages.fuse()), has_begun: false.into(), is_claimed: false.into() }
    }

    /// A message that has been taken cannot be sent again.
    fn committed_once_begun(&self, failure: Failure) -> Failure {
        if self.has_begun.load(Ordering::Acquire) {
            Failure { progress: Progress::Committed, ..failure }
        } else {
            failure
        }
    }

    /// The messages for one attempt. After an error, which goes to `broken`, they never end, so that the transport
    /// does not half-close.
    fn messages(self: Arc<Self>, broken: oneshot::Sender<Status>) -> Requests {
        let mut broken = Some(broken);
        Box::pin(stream::poll_fn(move |cx| {
            if broken.is_none() {
                return Poll::Pending;
            }
            let Some(next) = ready!(lock(&self.messages).poll_next_unpin(cx)) else { return Poll::Ready(None) };
            self.has_begun.store(true, Ordering::Release);
            match next {
                Ok(message) => Poll::Ready(Some(message)),
                Err(status) => {
                    // If nobody listens, the attempt is over already.
                    let _ = broken.take().map(|broken| broken.send(status));
                    Poll::Pending
                }
            }
        }))
    }
}

impl RequestStream for LiveRequests {
    fn send(self: Arc<Self>, transport: Arc<dyn Transport>, attempt: Attempt, keeps_open: bool) -> Sending<Replies> {
        let (sender, receiver) = oneshot::channel();
        let requests = ending(self.clone().messages(sender), keeps_open);
        let mut input_error: BoxFuture<'static, Failure> = Box::pin(async {
            match receiver.await {
                Ok(status) => Failure::new(status, Progress::Committed),
                Err(oneshot::Canceled) => std::future::pending().await,
            }
        });
        Box::pin(async move {
            let mut replies = match select(&mut input_error, transport.request_stream(attempt, requests)).await {
                Either::Left((failure, _)) => return Err(failure),
                Either::Right((opened, _)) => opened.map_err(|failure| self.committed_once_begun(failure))?,
            };
            let mut input_error = input_error.fuse();
            Ok(Box::pin(stream::poll_fn(move |cx| match input_error.poll_unpin(cx) {
                Poll::Ready(failure) => Poll::Ready(Some(Err(failure))),
                Poll::Pending => replies.poll_next_unpin(cx).map_err(|failure| self.committed_once_begun(failure)),
            })) as Replies)
        })
    }

    fn is_live(&self) -> bool {
        true
    }

    fn claim(&self) -> Result<(), Status> {
        if self.is_claimed.swap(true, Ordering::AcqRel) {
            return Err(Status::invalid_argument("a live stream of requests can serve only one call"));
        }
        Ok(())
    }
}

fn ending(requests: Requests, keeps_open: bool) -> Requests {
    if keeps_open { Box::pin(requests.chain(stream::pending())) } else { requests }
}

/// The one reply of a call that streams only its requests.
async fn only_reply(mut replies: Replies) -> Result<Reply, Failure> {
    let (mut headers, mut reply) = (Metadata::new(), None);
    let mut has_begun = false;
    let (code, fault) = loop {
        let is_first = !std::mem::replace(&mut has_begun, true);
        match replies.next().await {
            Some(Err(failure)) if is_first => return Err(failure),
            Some(Ok(Piece::Headers(received))) => headers = received,
            Some(Ok(Piece::Message(message))) if reply.is_none() => reply = Some(message),
            Some(Ok(Piece::Message(_))) => break (Code::Unimplemented, "the server sent several replies, not one"),
            Some(Ok(Piece::End(trailers))) => match reply {
                Some(message) => return Ok(Reply { message, headers, trailers }),
                None => break (Code::Unimplemented, "the server sent no reply"),
            },
            Some(Err(failure)) => return Err(Failure { progress: Progress::Committed, ..failure }),
            None => break (Code::Internal, "the stream ended without a status"),
        }
    };
    Err(Failure::new(Status::new(code, fault), Progress::Committed))
}
