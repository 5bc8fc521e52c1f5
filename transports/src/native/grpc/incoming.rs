//! The body of a response, as the wire rules read it.

use super::lease::Lease;
use allcall_core::wire::{Body, Part};
use h2::{FlowControl, RecvStream};
use http::HeaderMap;
use std::task::{Context, Poll, ready};

/// A reply that is smaller than this never fills a window, so its bytes are only released when its stream ends.
const RELEASE_FROM: usize = 16 << 10;

pub(super) struct Incoming {
    stream: RecvStream,
    unreleased: usize,
    /// Dropped after the stream, so that its place is not given away while it is open.
    lease: Lease,
}

impl Incoming {
    pub(super) fn new(stream: RecvStream, lease: Lease) -> Self {
        Self { stream, unreleased: 0, lease }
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

impl Body for Incoming {
    type Fields = HeaderMap;

    fn poll_part(&mut self, cx: &mut Context<'_>) -> Poll<Part<HeaderMap>> {
        let part = ready!(self.poll_withholding(cx));
        if let Part::Data(data) = &part {
            self.unreleased += data.len();
            if self.unreleased >= RELEASE_FROM {
                // It only fails for more bytes than have come.
                let _ = self.stream.flow_control().release_capacity(std::mem::take(&mut self.unreleased));
            }
        }
        Poll::Ready(part)
    }
}
