//! Has a large message wait at its server until its batch has room for it.

use super::Body;
use crate::transport::{Attempt, HOLDS_REPLIES, StageCell};
use std::sync::Arc;
use std::task::{Context, Poll};

/// A message that lacks no more than this is read without asking.
const SMALL: usize = 8 << 10;

/// Whether the next message may be read.
pub(super) struct Admission {
    stage: Option<Arc<StageCell>>,
    state: State,
}

#[derive(Clone, Copy)]
enum State {
    NotAsked,
    Asked { missing: usize },
    LetIn,
}

impl Admission {
    pub(super) fn new(attempt: &Attempt) -> Self {
        Self { stage: HOLDS_REPLIES.then(|| attempt.stage.clone()), state: State::NotAsked }
    }

    /// Announces the next message if it needs room, as [`Attempt::announce`] describes.
    ///
    /// `upcoming` says how many of its bytes are yet to come, and whether it is compressed, if that is known.
    pub(super) fn poll(
        &mut self,
        cx: &mut Context<'_>,
        upcoming: impl FnOnce() -> Option<(usize, bool)>,
        body: &mut impl Body,
        is_unary: bool,
    ) -> Poll<()> {
        let Some(stage) = self.stage.as_ref().filter(|_| HOLDS_REPLIES) else { return Poll::Ready(()) };
        match self.state {
            State::LetIn => {}
            State::Asked { missing } => body.make_room(missing),
            State::NotAsked => {
                let Some((missing, is_compressed)) = upcoming() else { return Poll::Ready(()) };
                // A compressed reply may have any size. A stream's are counted one by one, as they are decompressed.
                let is_unbounded = is_compressed && is_unary;
                if (missing > SMALL || is_unbounded)
                    && let Some(needed) = body.room().map(|room| missing.saturating_sub(room))
                    && (needed > 0 || is_unbounded)
                {
                    stage.announce(needed.max(1));
                    self.state = State::Asked { missing };
                    cx.waker().wake_by_ref();
                    return Poll::Pending;
                }
            }
        }
        self.state = State::LetIn;
        Poll::Ready(())
    }

    /// A message has been read, so the next must ask for itself.
    pub(super) fn reset(&mut self) {
        self.state = State::NotAsked;
    }
}
