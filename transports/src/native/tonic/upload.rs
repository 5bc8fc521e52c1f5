//! The body of a request whose messages stream.

use crate::lock;
use allcall_core::transport::{Attempt, Requests};
use allcall_core::wire::RequestBody;
use allcall_core::{Bytes, Status};
use bytes::BufMut;
use futures_util::StreamExt;
use http_body::Frame;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

/// Messages that are ready together share a frame up to this size, because servers guard against floods of tiny ones.
const CHUNK_SIZE: usize = 16 << 10;

/// The call's hold on its body, which hyper polls on a task of its own. Dropping it resets the stream, unless the
/// whole request has been sent.
pub(super) struct Upload(Arc<Mutex<Shared>>);

struct Shared {
    state: State,
    /// hyper's task.
    sender: Option<Waker>,
}

enum State {
    Sending(Requests),
    Ended,
    /// Nothing more is sent, but the stream stays open.
    Stopped,
    Cancelled,
    Failed(Status),
}

impl Upload {
    pub(super) fn new(attempt: &Attempt, requests: Requests) -> (Self, tonic::body::Body) {
        let shared = Arc::new(Mutex::new(Shared { state: State::Sending(requests), sender: None }));
        (Self(shared.clone()), tonic::body::Body::new(UploadBody { shared, attempt: attempt.clone() }))
    }

    /// Takes no more requests, and neither ends nor resets the stream.
    pub(super) fn stop(&self) {
        self.interrupt(State::Stopped);
    }

    /// Why a request could not be sent, if that is what reset the stream.
    pub(super) fn failure(&self) -> Option<Status> {
        match &lock(&self.0).state {
            State::Failed(status) => Some(status.clone()),
            _ => None,
        }
    }

    fn interrupt(&self, state: State) {
        let mut shared = lock(&self.0);
        if matches!(shared.state, State::Sending(_) | State::Stopped) {
            shared.state = state;
        }
        if let Some(sender) = shared.sender.take() {
            sender.wake();
        }
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.interrupt(State::Cancelled);
    }
}

struct UploadBody {
    shared: Arc<Mutex<Shared>>,
    /// Says how to frame each request.
    attempt: Attempt,
}

impl http_body::Body for UploadBody {
    type Data = Bytes;
    type Error = h2::Error;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, h2::Error>>> {
        let Self { shared, attempt } = &mut *self;
        let (mut shared, mut chunk) = (lock(shared), Vec::new());
        while chunk.len() < CHUNK_SIZE
            && let State::Sending(requests) = &mut shared.state
            && let Poll::Ready(next) = requests.poll_next_unpin(cx)
        {
            let Some(request) = next else {
                shared.state = State::Ended;
                break;
            };
            attempt.request = request;
            match RequestBody::new(attempt) {
                Ok(body) => chunk.put(body),
                Err(failure) => shared.state = State::Failed(failure.status),
            }
            attempt.request = Bytes::new();
        }
        match shared.state {
            // An error makes hyper reset the stream, where an end would half-close it.
            State::Cancelled | State::Failed(_) => Poll::Ready(Some(Err(h2::Reason::CANCEL.into()))),
            _ if !chunk.is_empty() => Poll::Ready(Some(Ok(Frame::data(chunk.into())))),
            State::Ended => Poll::Ready(None),
            State::Sending(_) | State::Stopped => {
                shared.sender = Some(cx.waker().clone());
                Poll::Pending
            }
        }
    }
}
