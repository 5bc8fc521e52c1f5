//! Opens streams, and turns their requests into frames as flow control allows.

use super::Connection;
use super::output::Output;
use crate::http2::stream::{Kind, Reply, Request, Sending, Stream, StreamId};
use crate::http2::window_budget::LEAST_WINDOW;
use allcall_core::transport::{Attempt, Failure, Progress};
use allcall_core::wire::RequestBody;
use bytes::Buf;
use std::task::{Poll, Waker};

/// A request with more than this left goes behind the others, so that it cannot hold them up for long.
const LONG_REQUEST: usize = 128 << 10;

/// What keeps a stream from sending more.
#[derive(PartialEq)]
enum Obstacle {
    /// It has sent all that it has, or its own window is used up.
    ItsOwn,
    /// The connection's window is used up, or the output is full.
    Shared,
}

impl Connection {
    /// Starts a call, and has `waker` woken when there is something to read.
    ///
    /// With a `body`, that is the whole request. Without one, messages follow by [`send`](Self::send).
    pub fn open(
        &mut self,
        attempt: &Attempt,
        kind: Kind,
        body: Option<RequestBody>,
        waker: &Waker,
    ) -> Result<StreamId, Failure> {
        if !self.takes_streams() {
            return Err(Failure::new(self.refusal(), Progress::Unprocessed));
        }
        let (id, offset) = (self.next_stream, self.output.offset());
        self.output.headers(id, self.heads.block(attempt, kind != Kind::Unary)?, self.settings.max_frame_size);
        self.next_stream += 2;
        self.wanted += 1;

        let state = if body.is_some() { Sending::Ending } else { Sending::Open };
        let mut request = Request { offset, unsent: body, state, window_change: 0, is_queued: false };
        let (initial_window, max_frame_size) = (self.settings.initial_window, self.settings.max_frame_size);
        if !self.send_queue.is_empty()
            || write_data(id, &mut request, &mut self.output, &mut self.send_window, initial_window, max_frame_size)
                == Obstacle::Shared
        {
            request.is_queued = true;
            self.send_queue.push_back(id);
        }
        if kind != Kind::Unary || self.memory.windows.expects_large_replies() {
            self.without_credit.push(id);
        }
        let reply = Reply {
            headers: None,
            body: Vec::new(),
            end: None,
            awaited_size: (kind == Kind::Unary).then_some(0),
            max_message_size: attempt.max_reply_size,
            window: LEAST_WINDOW as i64,
            credit: 0,
            budget_size: attempt.buffer_size,
        };
        let waker = Some(waker.clone());
        self.streams
            .insert(id, Stream { kind, is_open: true, is_wanted: true, reset_code: None, waker, request, reply });
        Ok(StreamId(id))
    }

    /// Ready with true when flow control has room for another message, and with false once no more can be sent.
    pub fn poll_room(&mut self, id: StreamId, waker: &Waker) -> Poll<bool> {
        let Some(stream) = self.streams.get_mut(id.0).filter(|stream| stream.request.state == Sending::Open) else {
            return Poll::Ready(false);
        };
        if stream.request.unsent.is_none() && self.settings.initial_window + stream.request.window_change > 0 {
            if self.send_window > 0 && self.output.room() > 0 {
                return Poll::Ready(true);
            }
            enqueue(&mut self.send_queue, id.0, &mut stream.request);
        }
        stream.wake_later(waker);
        Poll::Pending
    }

    /// Sends a message, after [`poll_room`](Self::poll_room) has found room. `None` half-closes the stream.
    pub fn send(&mut self, id: StreamId, message: Option<RequestBody>) {
        let Some(Stream { request, .. }) = self.streams.get_mut(id.0) else { return };
        if request.state != Sending::Open {
            return;
        }
        match message {
            Some(message) => request.unsent = Some(message),
            None => request.state = Sending::Ending,
        }
        let (initial_window, max_frame_size) = (self.settings.initial_window, self.settings.max_frame_size);
        if !self.send_queue.is_empty()
            || write_data(id.0, request, &mut self.output, &mut self.send_window, initial_window, max_frame_size)
                == Obstacle::Shared
        {
            enqueue(&mut self.send_queue, id.0, request);
        }
    }

    /// The bytes to write next.
    pub fn output(&mut self) -> &[u8] {
        if std::mem::take(&mut self.have_windows_grown) {
            self.open_streams(0).into_iter().for_each(|id| self.queue_for_sending(id));
        }
        let (initial_window, max_frame_size) = (self.settings.initial_window, self.settings.max_frame_size);
        while let Some(&id) = self.send_queue.front() {
            if let Some(stream) = self.streams.get_mut(id) {
                let request = &mut stream.request;
                let obstacle =
                    write_data(id, request, &mut self.output, &mut self.send_window, initial_window, max_frame_size);
                let wants_more = request.state == Sending::Open && request.unsent.is_none();
                if obstacle == Obstacle::Shared || (wants_more && (self.send_window <= 0 || self.output.room() == 0)) {
                    if request.unsent.as_ref().is_some_and(|unsent| unsent.remaining() > LONG_REQUEST) {
                        self.send_queue.rotate_left(1);
                    }
                    break;
                }
                request.is_queued = false;
                if wants_more {
                    stream.wake();
                }
            }
            self.send_queue.pop_front();
        }
        self.output.unwritten()
    }

    /// Notes that the first `count` bytes of the [`output`](Self::output) are written.
    pub fn wrote(&mut self, count: usize) {
        self.output.wrote(count);
    }

    /// The stream's window has grown.
    pub(super) fn queue_for_sending(&mut self, id: u32) {
        if let Some(Stream { request, .. }) = self.streams.get_mut(id)
            && matches!(request.state, Sending::Open | Sending::Ending)
        {
            enqueue(&mut self.send_queue, id, request);
        }
    }
}

fn enqueue(queue: &mut std::collections::VecDeque<u32>, id: u32, request: &mut Request) {
    if !std::mem::replace(&mut request.is_queued, true) {
        queue.push_back(id);
    }
}

/// Writes as much of a request as may be sent now.
#[inline]
fn write_data(
    id: u32,
    request: &mut Request,
    output: &mut Output,
    connection_window: &mut i64,
    initial_window: i64,
    max_frame_size: usize,
) -> Obstacle {
    while let Some(unsent) = &mut request.unsent {
        let window = initial_window + request.window_change;
        if window <= 0 {
            return Obstacle::ItsOwn;
        }
        if *connection_window <= 0 || output.room() == 0 {
            return Obstacle::Shared;
        }
        // The output may overshoot by a frame, which is better than cutting a tiny one.
        let most = (window.min(*connection_window) as usize).min(max_frame_size).min(LONG_REQUEST);
        let (length, is_last) = (unsent.remaining().min(most), unsent.remaining() <= most);
        let ends = is_last && request.state == Sending::Ending;
        output.data(id, unsent, length, ends, max_frame_size);
        request.window_change -= length as i64;
        *connection_window -= length as i64;
        if is_last {
            request.unsent = None;
        }
        if ends {
            request.state = Sending::Ended;
        }
    }
    if request.state == Sending::Ending {
        output.data(id, &[][..], 0, true, max_frame_size);
        request.state = Sending::Ended;
    }
    Obstacle::ItsOwn
}
