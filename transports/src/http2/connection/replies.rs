//! Holds each stream's reply until its call reads it, and lets the server send more as it does.

use super::Connection;
use crate::http2::Headers;
use crate::http2::frame::{ErrorCode, MAX_31_BITS, Violation};
use crate::http2::stream::{End, Kind, Reply, Sending, Stream, StreamId};
use crate::http2::window_budget::{FIRST_STREAM_WINDOW, LEAST_WINDOW, fair_window};
use allcall_core::transport::Failure;
use allcall_core::wire::{Part, plain};
use bytes::{Buf, Bytes};
use std::task::{Poll, Waker};

/// How far a server may overrun a stream's window. Simple servers send a small reply without looking at it.
const TOLERATED_OVERRUN: i64 = 256 << 10;
/// By how much a window grows each time that half of it has been read.
const WINDOW_GROWTH: usize = 4;

const IS_HELD: &str = "a stream is kept until its call releases it";

/// How a reply starts.
pub enum Start {
    /// A unary call has succeeded with this message, and its stream is released.
    Plain(Bytes),
    /// The wire rules must read these headers, and then the [parts](Connection::poll_part).
    Headers(Headers),
}

impl Connection {
    /// Waits for a reply to start. [`Start::Plain`] is only given if `may_be_plain`.
    pub fn poll_start(&mut self, id: StreamId, may_be_plain: bool, waker: &Waker) -> Poll<Result<Start, Failure>> {
        let stream = self.streams.get_mut(id.0).expect(IS_HELD);
        let reply = &mut stream.reply;
        match (&reply.headers, &reply.end) {
            (Some(headers), Some(End::Complete(Some(trailers))))
                if may_be_plain
                    && !stream.is_open
                    && headers.is_plain()
                    && trailers.is_plain()
                    && plain::body_size(&reply.body, reply.max_message_size) == Some(reply.body.len()) =>
            {
                let mut message = self.memory.spares.lend(std::mem::take(&mut reply.body));
                message.advance(plain::PREFIX_SIZE);
                self.memory.windows.resize(&mut reply.credit, 0, 0);
                self.streams.remove(id.0);
                self.wanted -= 1;
                Poll::Ready(Ok(Start::Plain(message)))
            }
            (Some(headers), _) if reply.awaited_size.is_none() => Poll::Ready(Ok(Start::Headers(headers.clone()))),
            (None, Some(End::Failed(failure))) => Poll::Ready(Err(Failure::clone(failure))),
            _ => {
                stream.wake_later(waker);
                Poll::Pending
            }
        }
    }

    /// The next part of a reply's body. Asking shows that the last part has been used, so the server may send more.
    pub fn poll_part(&mut self, id: StreamId, waker: &Waker) -> Poll<Part<Headers>> {
        self.refill_window(id.0);
        let stream = self.streams.get_mut(id.0).expect(IS_HELD);
        if !stream.reply.body.is_empty() {
            return Poll::Ready(Part::Data(std::mem::take(&mut stream.reply.body).into()));
        }
        Poll::Ready(match &stream.reply.end {
            Some(End::Complete(Some(trailers))) => Part::Trailers(trailers.clone()),
            Some(End::Complete(None)) => Part::End,
            Some(End::Failed(failure)) => Part::Broken(failure.status.clone()),
            None => {
                stream.wake_later(waker);
                return Poll::Pending;
            }
        })
    }

    /// How many bytes beyond the parts so far can come without [`make_room`](Self::make_room).
    pub fn room(&self, id: StreamId) -> usize {
        self.streams.get(id.0).expect(IS_HELD).reply.outstanding()
    }

    /// Lets the server send `size` bytes beyond the parts so far, for which the caller has found memory.
    pub fn make_room(&mut self, id: StreamId, size: usize) {
        let Stream { kind, reply, .. } = self.streams.get_mut(id.0).expect(IS_HELD);
        // A stream's next messages should follow without a pause.
        let after = if *kind == Kind::Unary { LEAST_WINDOW } else { LEAST_WINDOW + reply.credit };
        if size > reply.outstanding()
            && let Some(increment) = reply.widen_to(size.saturating_add(after))
        {
            self.output.window_update(id.0, increment);
        }
    }

    /// Streams get their first credit together, just before they leave, when it is known how many share the budget.
    pub(super) fn give_first_credit(&mut self) {
        for id in self.without_credit.drain(..) {
            let Some(Stream { kind, reply, .. }) = self.streams.get_mut(id) else { continue };
            if reply.end.is_some() {
                continue;
            }
            let fair = fair_window(*kind, reply.budget_size, self.sharers);
            let window = if *kind == Kind::Unary { fair } else { fair.min(FIRST_STREAM_WINDOW) };
            self.memory.windows.resize(&mut reply.credit, window - LEAST_WINDOW, reply.budget_size);
            if let Some(increment) = reply.widen_to(LEAST_WINDOW + reply.credit) {
                self.output.window_update(id, increment);
            }
        }
    }

    fn refill_window(&mut self, id: u32) {
        let Stream { kind, reply, .. } = self.streams.get_mut(id).expect(IS_HELD);
        let (window, outstanding) = (LEAST_WINDOW + reply.credit, reply.outstanding());
        if outstanding > window / 2 || reply.end.is_some() {
            return;
        }
        let wanted = fair_window(*kind, reply.budget_size, self.sharers).min(window * WINDOW_GROWTH).max(outstanding);
        self.memory.windows.resize(&mut reply.credit, wanted - LEAST_WINDOW, reply.budget_size);
        if let Some(increment) = reply.widen_to(LEAST_WINDOW + reply.credit) {
            self.output.window_update(id, increment);
        }
    }

    #[inline]
    pub(super) fn on_headers(&mut self, id: u32, headers: Headers, ends: bool) {
        let Some(stream) = self.streams.get_mut(id) else { return };
        let flaw = match (&stream.reply.headers, headers.http_status()) {
            _ if stream.reply.end.is_some() => None,
            _ if headers.flaw().is_some() => headers.flaw(),
            // An informational response comes before the real one.
            (None, Some(..200)) if !ends => None,
            (None, Some(200..)) => {
                let is_plain = headers.is_plain();
                stream.reply.headers = Some(headers);
                if !is_plain || stream.reply.awaited_size.is_none() {
                    stream.wake();
                }
                None
            }
            (Some(_), None) if ends && stream.is_wanted && stream.request.state == Sending::Ended => {
                stream.is_open = false;
                return stream.end(End::Complete(Some(headers)));
            }
            (Some(_), None) if ends => return self.on_end_of_reply(id, Some(headers)),
            (None, _) => Some("a reply's headers have no HTTP status"),
            (Some(_), _) => Some("a reply has headers in the middle of its body"),
        };
        if let Some(flaw) = flaw {
            self.fail_stream(id, Violation::of_protocol(flaw));
        }
        if ends {
            self.on_end_of_reply(id, None);
        }
    }

    /// `counted` is what flow control counts, which includes any padding.
    #[inline]
    pub(super) fn on_data(&mut self, id: u32, bytes: &[u8], counted: usize, ends: bool) {
        self.received += counted;
        if self.received > MAX_31_BITS as usize / 2 {
            self.output.window_update(0, std::mem::take(&mut self.received) as u32);
        }
        let Some(stream) = self.streams.get_mut(id) else { return };
        let reply = &mut stream.reply;
        reply.window -= counted as i64;
        if reply.end.is_some() {
            // Nobody wants it.
        } else if reply.headers.is_none() {
            self.fail_stream(id, Violation::of_protocol("a reply has data before its headers"));
        } else if reply.window < -TOLERATED_OVERRUN {
            self.fail_stream(id, Violation::of_flow_control("a reply overran its window"));
        } else if counted > 0 {
            if reply.awaited_size == Some(0) && reply.body.is_empty() {
                let size = plain::body_size(bytes, reply.max_message_size);
                self.memory.windows.saw_reply(size);
                if let Some(size) = size.filter(|&size| size as i64 <= reply.window + bytes.len() as i64) {
                    reply.body = self.memory.spares.take(size);
                    reply.awaited_size = Some(size);
                }
            }
            reply.append(bytes);
            if reply.awaited_size.is_none_or(|size| reply.body.len() > size || size == 0) || reply.window <= 0 {
                stream.wake();
            }
        }
        if ends {
            self.on_end_of_reply(id, None);
        }
    }

    fn on_end_of_reply(&mut self, id: u32, trailers: Option<Headers>) {
        let Some(stream) = self.streams.get_mut(id) else { return };
        if stream.request.state == Sending::Ended {
            return self.close_stream(id, End::Complete(trailers));
        }
        // RFC 9113, section 8.1: a server may answer before it has the whole request.
        stream.end(End::Complete(trailers));
        self.reset(id, ErrorCode::CANCEL);
    }
}

impl Reply {
    /// What has arrived unread, and what may still arrive.
    fn outstanding(&self) -> usize {
        (self.window + self.body.len() as i64).max(0) as usize
    }

    /// Opens the window until `size` bytes are outstanding. Returns the increment to tell the server, if there is one.
    fn widen_to(&mut self, size: usize) -> Option<u32> {
        let window = size.saturating_sub(self.body.len()).min(MAX_31_BITS as usize) as i64;
        let increment = (window - self.window).min(MAX_31_BITS.into());
        if increment <= 0 || self.end.is_some() {
            return None;
        }
        self.window += increment;
        Some(increment as u32)
    }

    /// The buffer doubles, but never beyond what the window lets come.
    #[inline]
    fn append(&mut self, bytes: &[u8]) {
        if self.body.capacity() - self.body.len() < bytes.len() {
            let may_come = if self.window < 0 { self.window + TOLERATED_OVERRUN } else { self.window };
            self.body.reserve_exact(bytes.len() + self.body.len().min(may_come as usize));
        }
        self.body.extend_from_slice(bytes);
    }
}
