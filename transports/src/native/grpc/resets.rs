//! Cancels streams without tripping a server's guard against floods of resets.
//!
//! A server built on h2 drops the whole connection once more than 20 streams are reset before it
//! has accepted them. It accepts in order, so an answer on one stream clears all earlier ones. A few
//! streams that are not yet cleared are reset at once. The rest are held until they are cleared, or
//! have been out for so long that any live server has taken them.

use super::lease::Ticket;
use futures_util::FutureExt;
use h2::client::ResponseFuture;
use std::task::{Context, Poll};
use std::{pin::Pin, time::Duration};
use tokio::time::{Instant, Sleep, sleep_until};

/// Most streams that are reset and not yet cleared.
const ALLOWANCE: usize = 16;
/// The age at which a stream is taken to be accepted.
const SETTLED: Duration = Duration::from_millis(500);

#[derive(Default)]
pub(super) struct Resets {
    /// The number of the last stream that the server is known to have accepted.
    accepted: u64,
    /// Streams that were reset before they were cleared.
    early: Vec<Ticket>,
    /// Streams that nobody wants. Dropping one resets it.
    held: Vec<(Ticket, ResponseFuture)>,
    timer: Option<Pin<Box<Sleep>>>,
}

impl Resets {
    pub(super) fn accepted(&mut self, number: u64) {
        self.accepted = self.accepted.max(number);
    }

    /// Takes a stream for [`poll_reset`](Self::poll_reset) to end.
    pub(super) fn abandon(&mut self, ticket: Ticket, stream: ResponseFuture) {
        self.held.push((ticket, stream));
    }

    pub(super) fn is_holding(&self) -> bool {
        !self.held.is_empty()
    }

    /// Resets the held streams for which that is safe, and returns how many have ended.
    pub(super) fn poll_reset(&mut self, cx: &mut Context<'_>) -> usize {
        if self.held.is_empty() {
            return 0;
        }
        let Self { accepted, early, held, timer } = self;
        let held_before = held.len();
        held.retain_mut(|(ticket, stream)| {
            let Poll::Ready(response) = stream.poll_unpin(cx) else { return true };
            if response.is_ok() {
                *accepted = ticket.number.max(*accepted);
            }
            false
        });
        let now = Instant::now();
        let is_cleared = |ticket: &Ticket| ticket.number <= *accepted || ticket.sent_at + SETTLED <= now;
        early.retain(|ticket| !is_cleared(ticket));
        held.retain(|(ticket, _)| !is_cleared(ticket));
        let allowed = (ALLOWANCE - early.len()).min(held.len());
        early.extend(held.drain(..allowed).map(|(ticket, _)| ticket));

        *timer = held.iter().map(|(ticket, _)| ticket.sent_at + SETTLED).min().map(|due| Box::pin(sleep_until(due)));
        if timer.as_mut().is_some_and(|timer| timer.poll_unpin(cx).is_ready()) {
            cx.waker().wake_by_ref();
        }
        held_before - held.len()
    }
}
