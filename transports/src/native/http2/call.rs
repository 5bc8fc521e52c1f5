//! One attempt's stream on a shared connection.

use super::socket_io::Http2Connector;
use crate::http2::{Headers, Kind, Start, StreamId};
use crate::native::pool::Permit;
use allcall_core::transport::{Attempt, Failure, Progress, Requests, Stage};
use allcall_core::wire::{Body, Part, RequestBody};
use bytes::Bytes;
use futures_util::{StreamExt, stream::Peekable};
use std::pin::Pin;
use std::task::{Context, Poll};

/// Dropping it cancels its stream.
pub(super) struct Call {
    permit: Permit<Http2Connector>,
    stream: Option<StreamId>,
    /// The requests that are yet to be sent, if they stream.
    pub(super) upload: Option<Box<Upload>>,
}

pub(super) struct Upload {
    requests: Peekable<Requests>,
    /// Says how to frame each request.
    attempt: Attempt,
    has_begun: bool,
}

impl Upload {
    pub(super) fn new(requests: Requests, attempt: Attempt) -> Self {
        Self { requests: requests.peekable(), attempt, has_begun: false }
    }

    /// Whether the requests have ended. It looks ahead only after the first, since a live request that has been taken
    /// cannot be sent again.
    fn has_ended(&mut self, cx: &mut Context<'_>) -> bool {
        self.has_begun && Pin::new(&mut self.requests).poll_peek(cx) == Poll::Ready(None)
    }
}

impl Call {
    pub(super) fn new(permit: Permit<Http2Connector>) -> Self {
        Self { permit, stream: None, upload: None }
    }

    /// Opens the stream at the first poll, with `body` as its whole request, and waits for the reply to start.
    #[inline]
    pub(super) fn poll_start(
        &mut self,
        cx: &mut Context<'_>,
        attempt: &Attempt,
        kind: Kind,
        body: &mut Option<RequestBody>,
    ) -> Poll<Result<Start, Failure>> {
        let Some(id) = self.stream else {
            attempt.report(Stage::Sent);
            let id = self.permit.handle().edit(|connection| connection.open(attempt, kind, body.take(), cx.waker()))?;
            self.stream = Some(id);
            if kind != Kind::Unary && self.permit.handle().has_reliable_limit() {
                attempt.report_open();
            }
            self.send_requests(cx, id)?;
            return Poll::Pending;
        };
        self.send_requests(cx, id)?;
        let may_be_plain = kind == Kind::Unary && !attempt.keep_metadata;
        let start = self.permit.handle().view(|connection| connection.poll_start(id, may_be_plain, cx.waker()));
        if let Poll::Ready(Ok(Start::Plain(_))) = start {
            self.stream = None;
        }
        start
    }

    /// Sends the requests that are ready, as far as flow control has room.
    #[inline]
    fn send_requests(&mut self, cx: &mut Context<'_>, id: StreamId) -> Result<(), Failure> {
        let handle = self.permit.handle();
        while let Some(upload) = &mut self.upload {
            let next = match handle.edit(|connection| connection.poll_room(id, cx.waker())) {
                Poll::Ready(true) => upload.requests.poll_next_unpin(cx),
                // The server has ended the call, so no request is taken in vain.
                Poll::Ready(false) => Poll::Ready(None),
                // The half-close needs no room.
                Poll::Pending if upload.has_ended(cx) => Poll::Ready(None),
                Poll::Pending => break,
            };
            let message = match next {
                Poll::Pending => break,
                Poll::Ready(Some(request)) => {
                    (upload.attempt.request, upload.has_begun) = (request, true);
                    let body = RequestBody::new(&upload.attempt);
                    upload.attempt.request = Bytes::new();
                    Some(body.map_err(|failure| Failure::new(failure.status, Progress::Committed))?)
                }
                Poll::Ready(None) => {
                    self.upload = None;
                    None
                }
            };
            handle.edit(|connection| connection.send(id, message));
        }
        Ok(())
    }

    fn id(&self) -> StreamId {
        self.stream.expect("a reply's body is only read from an open stream")
    }
}

impl Body for Call {
    type Fields = Headers;

    fn poll_part(&mut self, cx: &mut Context<'_>) -> Poll<Part<Headers>> {
        let id = self.id();
        if let Err(failure) = self.send_requests(cx, id) {
            return Poll::Ready(Part::Broken(failure.status));
        }
        self.permit.handle().edit(|connection| connection.poll_part(id, cx.waker()))
    }

    fn room(&self) -> Option<usize> {
        Some(self.permit.handle().view(|connection| connection.room(self.id())))
    }

    fn make_room(&mut self, size: usize) {
        self.permit.handle().edit(|connection| connection.make_room(self.id(), size));
    }
}

impl Drop for Call {
    #[inline]
    fn drop(&mut self) {
        if let Some(id) = self.stream
            && self.permit.handle().edit(|connection| connection.release(id))
        {
            self.permit.leave_with_connection();
        }
    }
}
