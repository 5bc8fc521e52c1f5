//! The body of a response, as the wire rules read it.

use super::intake::LEAST_WINDOW;
use super::lease::Lease;
use allcall_core::transport::Attempt;
use allcall_core::wire::{Body, Part};
use bytes::Bytes;
use h2::{FlowControl, RecvStream};
use http::HeaderMap;
use std::task::{Context, Poll, ready};

/// Until this much has come, the server has most of its window left. What is never released goes with its stream.
const RELEASE_FROM: usize = LEAST_WINDOW / 2;
/// A flag for compression, and four bytes of length.
const PREFIX_SIZE: usize = 5;

pub(super) struct Incoming {
    stream: RecvStream,
    /// Dropped after the stream, so that its place is not given away while it is open.
    pub(super) lease: Lease,
}

impl Incoming {
    pub(super) fn new(stream: RecvStream, lease: Lease) -> Self {
        Self { stream, lease }
    }

    pub(super) fn flow_control(&mut self) -> &mut FlowControl {
        self.stream.flow_control()
    }

    /// The next part, without letting the server send more in its place.
    pub(super) fn poll_withholding(&mut self, cx: &mut Context<'_>) -> Poll<Part<HeaderMap>> {
        let part = match ready!(self.stream.poll_data(cx)) {
            Some(data) => data.map(Part::Data),
            None => ready!(self.stream.poll_trailers(cx)).map(|trailers| trailers.map_or(Part::End, Part::Trailers)),
        };
        Poll::Ready(part.unwrap_or_else(|error| Part::Broken(self.lease.status(&error))))
    }
}

/// The body of a unary call. A reply that may take much memory waits for room in its batch's budget.
pub(super) struct Unary<'a> {
    incoming: Incoming,
    attempt: &'a Attempt,
    unreleased: usize,
    prefix: [u8; PREFIX_SIZE],
    prefix_read: usize,
    /// The chunk that ended the prefix, while the reply waits.
    held: Option<Bytes>,
}

impl<'a> Unary<'a> {
    pub(super) fn new(incoming: Incoming, attempt: &'a Attempt) -> Self {
        Self { incoming, attempt, unreleased: 0, prefix: [0; PREFIX_SIZE], prefix_read: 0, held: None }
    }

    /// The reply's size, if `data` ends its prefix and it is large, or compressed and so of any size.
    fn size_to_announce(&mut self, data: &[u8]) -> Option<usize> {
        let count = data.len().min(PREFIX_SIZE - self.prefix_read);
        self.prefix[self.prefix_read..][..count].copy_from_slice(&data[..count]);
        self.prefix_read += count;
        let [flags, length @ ..] = self.prefix;
        let size = u32::from_be_bytes(length) as usize;
        let has_ended = count > 0 && self.prefix_read == PREFIX_SIZE;
        (has_ended && (size > RELEASE_FROM || flags != 0) && size <= self.attempt.max_reply_size).then_some(size)
    }
}

impl Body for Unary<'_> {
    type Fields = HeaderMap;

    fn poll_part(&mut self, cx: &mut Context<'_>) -> Poll<Part<HeaderMap>> {
        if let Some(data) = self.held.take() {
            return Poll::Ready(Part::Data(data));
        }
        if self.unreleased >= RELEASE_FROM {
            self.incoming.lease.let_in();
            // It only fails for more bytes than have come.
            let _ = self.incoming.flow_control().release_capacity(std::mem::take(&mut self.unreleased));
        }
        let data = match ready!(self.incoming.poll_withholding(cx)) {
            Part::Data(data) => data,
            end => return Poll::Ready(end),
        };
        self.unreleased += data.len();
        let Some(size) = self.size_to_announce(&data) else { return Poll::Ready(Part::Data(data)) };
        self.attempt.announce(size);
        self.held = Some(data);
        cx.waker().wake_by_ref();
        Poll::Pending
    }
}
