//! A paged call asks for one page after another. Each page has a timeout and retries of its own.

use super::{Container, Next};
use crate::attached::Attached;
use crate::container::{NEVER, Time};
use crate::options::HAS_FLEET;
use crate::transport::{Failure, Progress, Reply};
use crate::{Code, Status};
use bytes::Bytes;
use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

/// What a paged call keeps of the pages that it has.
#[derive(Default)]
pub(super) struct Pages {
    /// The hashes of their requests.
    asked: BTreeSet<u64>,
    /// Their attempts, besides the first of each.
    pub(super) further_attempts: u32,
    /// The time from the start of the first page to the start of the latest.
    pub(super) earlier_time: Time,
    /// Whether the next page has yet to start.
    pub(super) is_due: bool,
}

impl Container {
    /// The attempt that succeeded was for a page. Yields it, and goes on to the `next` request if there is one.
    pub(super) fn turn_page(
        &mut self,
        slot: usize,
        reply: Reply,
        value: Option<Attached>,
        next: Option<Bytes>,
        now: Time,
    ) {
        let Reply { message, headers, trailers } = reply;
        self.yield_message(slot, self.calls[slot].replica.unwrap_or(0), message, value, now);
        let Some(next) = next else {
            return self.finish(slot, Ok(Reply { message: Bytes::new(), headers, trailers }), now);
        };
        let state = &mut self.calls[slot];
        let pages = state.pages.get_or_insert_default();
        pages.asked.insert(hash(&state.call.request));
        if pages.asked.contains(&hash(&next)) {
            let message =
                format!("page {} leads to a page that was already asked for: its token repeats", state.messages);
            return self.finish(
                slot,
                Err(Failure::new(Status::new(Code::Internal, message), Progress::Committed)),
                now,
            );
        }
        pages.further_attempts = pages.further_attempts.saturating_add(state.attempts.saturating_sub(1));
        pages.is_due = true;
        (state.call.request, state.attempts, state.recovery) = (next, 0, None);
        (state.deadline, state.move_at) = (NEVER, NEVER);
        self.due_pages.push_back((state.index, slot));
        self.abort_attempts(slot);
        self.set_next(slot, Next::Never, now);
        self.queue_due_pages(now);
    }

    /// The next pages wait while the consumer has no room, as a stream's next message does.
    pub(super) fn queue_due_pages(&mut self, now: Time) {
        while HAS_FLEET
            && self.has_room_for_messages()
            && let Some((index, slot)) = self.due_pages.pop_front()
        {
            if self.calls.get(slot).is_some_and(|state| state.index == index) {
                self.set_next(slot, Next::Queued, now);
            }
        }
    }
}

fn hash(request: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    request.hash(&mut hasher);
    hasher.finish()
}
