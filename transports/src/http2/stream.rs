//! The state of one stream.

use super::Headers;
use super::frame::ErrorCode;
use allcall_core::transport::Failure;
use allcall_core::wire::RequestBody;
use std::task::Waker;

/// Names a stream to its connection, from [`open`](super::Connection::open) until it is released.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StreamId(pub(super) u32);

/// What kind of call a stream carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// One request and one reply. It is expected to end by itself.
    Unary,
    /// Any number of replies. It may never end.
    Streaming,
}

pub(super) struct Stream {
    pub(super) kind: Kind,
    /// Whether the server counts it against its limit.
    pub(super) is_open: bool,
    /// Whether its call still holds its id.
    pub(super) is_wanted: bool,
    /// Set once it waits to be reset.
    pub(super) reset_code: Option<ErrorCode>,
    /// Its call, which both reads and writes.
    pub(super) waker: Option<Waker>,
    pub(super) request: Request,
    pub(super) reply: Reply,
}

/// The sending half.
pub(super) struct Request {
    /// How many bytes of the connection's output come before its headers.
    pub(super) offset: u64,
    /// The part of a message that is not in the output yet.
    pub(super) unsent: Option<RequestBody>,
    pub(super) state: Sending,
    /// Its window is the server's initial window plus this, so a change of that setting visits no stream.
    pub(super) window_change: i64,
    /// Whether it is in the connection's queue for sending.
    pub(super) is_queued: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sending {
    /// More messages may follow.
    Open,
    /// END_STREAM follows what is unsent.
    Ending,
    Ended,
    /// Nothing more is sent, and so the server never sees a whole request.
    Stopped,
}

/// The receiving half.
pub(super) struct Reply {
    pub(super) headers: Option<Headers>,
    /// What has arrived and not been read.
    pub(super) body: Vec<u8>,
    pub(super) end: Option<End>,
    /// While a unary reply looks plain and fits in its window, its call is not woken before it ends. This is then the
    /// size of its one frame, or 0 until that is known.
    pub(super) awaited_size: Option<usize>,
    pub(super) max_message_size: usize,
    /// How much more the server may send.
    pub(super) window: i64,
    /// Its part of the window budget, and the size of that budget.
    pub(super) credit: usize,
    pub(super) budget_size: usize,
}

/// How a reply ended.
pub(super) enum End {
    /// As the server meant it to, with trailers or without.
    Complete(Option<Headers>),
    Failed(Box<Failure>),
}

impl Stream {
    #[inline]
    pub(super) fn wake(&mut self) {
        self.reply.awaited_size = None;
        if let Some(waker) = self.waker.take() {
            waker.wake();
        }
    }

    pub(super) fn wake_later(&mut self, waker: &Waker) {
        match &mut self.waker {
            Some(known) => known.clone_from(waker),
            None => self.waker = Some(waker.clone()),
        }
    }

    /// Ends the reply, unless it has ended already, and sends no more of the request.
    #[inline]
    pub(super) fn end(&mut self, end: End) {
        self.reply.end.get_or_insert(end);
        self.stop_sending();
        self.wake();
    }

    #[inline]
    fn stop_sending(&mut self) {
        if self.request.state != Sending::Ended {
            self.request.state = Sending::Stopped;
            self.request.unsent = None;
        }
    }
}
