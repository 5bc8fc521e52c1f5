//! Cancels streams without tripping a server's guard against floods of resets.
//!
//! A server built on h2 drops the whole connection once more than 20 streams are reset before it
//! has accepted them. So a few streams are reset at once, and the rest are held until they are
//! cleared: known to be accepted. A server accepts in order, so an answer on one stream clears all
//! earlier ones. Where no answer comes, the reply to a probe shows that it has read them.

use futures_util::FutureExt;
use h2::client::ResponseFuture;
use std::task::{Context, Poll};
use std::{pin::Pin, time::Duration};
use tokio::time::{Sleep, sleep};

/// Most streams that are reset and not yet cleared.
const ALLOWANCE: usize = 16;
/// How long answers get to clear the streams before a probe is sent.
const BEFORE_PROBE: Duration = Duration::from_millis(20);
/// A server that takes longer than this over a probe is given no more calls on that connection.
const PATIENCE: Duration = Duration::from_secs(3);
/// How long a server gets to accept the streams that it has read.
const AFTER_PROBE: Duration = Duration::from_millis(100);

/// Streams are known by their numbers, which count up in the order of opening.
#[derive(Default)]
pub(super) struct Resets {
    /// The last stream that is cleared.
    accepted: u64,
    /// Streams that were reset before they were cleared.
    early: Vec<u64>,
    /// Streams that nobody wants. Dropping one resets it.
    held: Vec<(u64, ResponseFuture)>,
    probe: Option<(Probe, Pin<Box<Sleep>>)>,
}

/// A probe covers the streams up to its number.
#[derive(Clone, Copy)]
enum Probe {
    Planned,
    Sent(u64),
    Answered(u64),
}

impl Resets {
    pub(super) fn accepted(&mut self, number: u64) {
        self.accepted = self.accepted.max(number);
    }

    /// Takes a stream for [`reset`](Self::reset) to end.
    pub(super) fn abandon(&mut self, number: u64, stream: ResponseFuture) {
        self.held.push((number, stream));
    }

    pub(super) fn is_holding(&self) -> bool {
        !self.held.is_empty()
    }

    /// Resets the held streams for which that is safe, and returns how many have ended.
    pub(super) fn reset(&mut self, cx: &mut Context<'_>) -> usize {
        let Self { accepted, early, held, .. } = self;
        let held_before = held.len();
        held.retain_mut(|(number, stream)| {
            let Poll::Ready(response) = stream.poll_unpin(cx) else { return true };
            if response.is_ok() {
                *accepted = (*number).max(*accepted);
            }
            false
        });
        early.retain(|number| number > accepted);
        held.retain(|(number, _)| number > accepted);
        let allowed = (ALLOWANCE - early.len()).min(held.len());
        early.extend(held.drain(..allowed).map(|(number, _)| number));
        held_before - held.len()
    }

    /// Probes the server while any stream is not cleared. Ready if it does not answer.
    ///
    /// `send_probe` must fail for as long as the last probe is unanswered.
    pub(super) fn poll_unresponsive(&mut self, cx: &mut Context<'_>, mut send_probe: impl FnMut() -> bool) -> Poll<()> {
        let uncleared = self.early.iter().chain(self.held.iter().map(|(number, _)| number));
        let Some(&last) = uncleared.max() else {
            self.probe = None;
            return Poll::Pending;
        };
        let (probe, timer) = self.probe.get_or_insert_with(|| (Probe::Planned, Box::pin(sleep(BEFORE_PROBE))));
        let next = match (*probe, timer.poll_unpin(cx).is_ready()) {
            // If an older probe is still out, its answer is awaited, but clears nothing.
            (Probe::Planned, true) => Some((Probe::Sent(if send_probe() { last } else { 0 }), PATIENCE)),
            (Probe::Sent(covered), _) if send_probe() => Some((Probe::Answered(covered), AFTER_PROBE)),
            (Probe::Sent(_), true) => return Poll::Ready(()),
            (Probe::Answered(covered), true) => {
                self.accepted(covered);
                None
            }
            (_, false) => return Poll::Pending,
        };
        self.probe = next.map(|(probe, wait)| (probe, Box::pin(sleep(wait))));
        cx.waker().wake_by_ref();
        Poll::Pending
    }
}
