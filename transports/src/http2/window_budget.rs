//! How much servers may send before anyone reads it.
//!
//! A large window keeps a long link busy, but a stream that is not being read holds its whole window in memory. So
//! every stream starts with a small one, and gets more as *credit* from a budget that all of a client's connections
//! share. The budget is as large as the batch's buffer size.

use super::Kind;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The window that a stream has without credit.
pub(super) const LEAST_WINDOW: usize = 8 << 10;
const MOST_WINDOW: usize = 8 << 20;
/// The most that a server stream starts with. Many stay quiet for hours, so each earns more by being read.
pub(super) const FIRST_STREAM_WINDOW: usize = 256 << 10;
/// After this many small replies in a row, unary calls get no credit until a reply needs some.
const SMALL_REPLIES_TO_TRUST: usize = 128;

#[derive(Clone, Default)]
pub(super) struct WindowBudget(Arc<Counts>);

#[derive(Default)]
struct Counts {
    /// The bytes that streams hold.
    credit: AtomicUsize,
    small_replies: AtomicUsize,
}

impl WindowBudget {
    /// Whether credit for a unary call is worth its frame.
    #[inline]
    pub(super) fn expects_large_replies(&self) -> bool {
        self.0.small_replies.load(Relaxed) < SMALL_REPLIES_TO_TRUST
    }

    /// Notes the size of a unary reply, if that is known.
    #[inline]
    pub(super) fn saw_reply(&self, size: Option<usize>) {
        if size.is_none_or(|size| size > LEAST_WINDOW / 2) {
            self.0.small_replies.store(0, Relaxed);
        } else if self.expects_large_replies() {
            self.0.small_replies.fetch_add(1, Relaxed);
        }
    }

    /// Changes a stream's credit to `wanted`, or as near to that as a budget of `size` allows.
    #[inline]
    pub(super) fn resize(&self, credit: &mut usize, wanted: usize, size: usize) {
        if wanted < *credit {
            self.0.credit.fetch_sub(*credit - wanted, Relaxed);
            *credit = wanted;
        } else if wanted > *credit {
            // Connections on two threads may both take the last of it, which errs by one window.
            let more = (wanted - *credit).min(size.saturating_sub(self.0.credit.load(Relaxed)));
            self.0.credit.fetch_add(more, Relaxed);
            *credit += more;
        }
    }
}

/// A stream's fair window, when `sharers` attempts share a budget of `size`.
pub(super) fn fair_window(kind: Kind, size: usize, sharers: usize) -> usize {
    // Streams may never end, so they leave half of the budget to unary calls.
    let size = if kind == Kind::Unary { size } else { size / 2 };
    (size / sharers.max(1)).clamp(LEAST_WINDOW, MOST_WINDOW)
}
