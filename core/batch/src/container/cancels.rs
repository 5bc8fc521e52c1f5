//! Listens for the cancels that single calls carry.

use super::wakers::Wakers;
use crate::{BoxFuture, Cancel};
use futures_util::FutureExt;
use std::collections::VecDeque;
use std::task::{Context, Waker};

/// The signal of each call that has one, by the call's slot in the container.
#[derive(Default)]
pub(super) struct Cancels {
    signals: Vec<Option<BoxFuture<'static, ()>>>,
    wakers: Wakers,
    due: VecDeque<usize>,
}

impl Cancels {
    /// A new call has taken `slot`. The signal of the call that had it before no longer matters.
    pub(super) fn listen(&mut self, slot: usize, cancel: Option<&Cancel>) {
        if let Some(cancel) = cancel {
            self.signals.resize_with(self.signals.len().max(slot + 1), || None);
            self.signals[slot] = Some(Box::pin(cancel.cancelled()));
            self.wakers.get(slot).wake_by_ref();
        } else if let Some(signal) = self.signals.get_mut(slot) {
            *signal = None;
        }
    }

    /// The slot of a call whose signal has been given. That call may have ended meanwhile.
    pub(super) fn next_given(&mut self, driver: &Waker) -> Option<usize> {
        if self.due.is_empty() && !self.signals.is_empty() {
            self.wakers.take_woken(driver, &mut self.due);
        }
        while let Some(slot) = self.due.pop_front() {
            self.wakers.rearm(slot);
            let cx = &mut Context::from_waker(self.wakers.get(slot));
            if self.signals[slot].take_if(|signal| signal.poll_unpin(cx).is_ready()).is_some() {
                return Some(slot);
            }
        }
        None
    }
}
