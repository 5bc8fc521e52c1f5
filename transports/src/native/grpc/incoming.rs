//! The body of a response, as the wire rules read it.

use super::intake::LEAST_WINDOW;
use super::lease::Lease;
use allcall_core::BoxFuture;
use allcall_core::wire::{Body, Part};
use futures_util::FutureExt;
use futures_util::future::{MaybeDone, maybe_done};
use h2::{FlowControl, RecvStream};
use http::HeaderMap;
use std::task::{Context, Poll, ready};
use tokio::sync::OwnedSemaphorePermit;

/// Until this much has come, the server has most of its window left. What is never released goes with its stream.
const RELEASE_FROM: usize = LEAST_WINDOW / 2;

pub(super) struct Incoming {
    stream: RecvStream,
    unreleased: usize,
    /// The size in the reply's prefix, or the largest if the prefix came in pieces.
    announced: Option<u32>,
    /// A large reply's turn to arrive.
    turn: Option<Box<MaybeDone<BoxFuture<'static, Option<OwnedSemaphorePermit>>>>>,
    /// Dropped after the stream, so that its place is not given away while it is open.
    pub(super) lease: Lease,
}

impl Incoming {
    pub(super) fn new(stream: RecvStream, lease: Lease) -> Self {
        Self { stream, unreleased: 0, announced: None, turn: None, lease }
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

    /// Lets the server send more, once it is this reply's turn.
    fn release(&mut self, cx: &mut Context<'_>) {
        let size = self.announced.unwrap_or(0) as usize;
        let turn = self.turn.get_or_insert_with(|| Box::new(maybe_done(self.lease.intake().turn(size))));
        if turn.poll_unpin(cx).is_ready() {
            // It only fails for more bytes than have come.
            let _ = self.stream.flow_control().release_capacity(std::mem::take(&mut self.unreleased));
        }
    }
}

/// The body of a unary call.
impl Body for Incoming {
    type Fields = HeaderMap;

    fn poll_part(&mut self, cx: &mut Context<'_>) -> Poll<Part<HeaderMap>> {
        if self.unreleased >= RELEASE_FROM {
            self.release(cx);
        }
        let part = ready!(self.poll_withholding(cx));
        if let Part::Data(data) = &part {
            self.unreleased += data.len();
            let length = |[_flags, length @ ..]: [u8; 5]| u32::from_be_bytes(length);
            self.announced.get_or_insert_with(|| data.first_chunk().copied().map_or(u32::MAX, length));
        }
        Poll::Ready(part)
    }
}
