//! Opens server streams no faster than their server takes them up.
//!
//! An open stream keeps its permit, so a batch of streams needs a high concurrency. But gRPC's C core
//! starts to cancel calls once 1,000 are waiting for a handler. Other servers that announce a limit on
//! streams are taken at their word, so a transport reports a stream at one of those as open at once.

use super::{Container, Next};
use crate::container::{MILLISECOND, Time};

/// The most streams at one server that have been started and have said nothing.
const MOST_OPENING: usize = 500;
/// After this long, a silent stream is taken to be open.
pub(super) const OPENING_TIME: Time = 1000 * MILLISECOND;

impl Container {
    pub(super) fn can_open_stream(&self, slot: usize) -> bool {
        let state = &self.calls[slot];
        self.queues.get(state.queue).opening < MOST_OPENING.saturating_mul(state.call.address.replicas().len())
    }

    /// The call's stream was reported as open, or has delivered a message, stayed silent for long enough, or ended.
    pub(super) fn end_opening(&mut self, slot: usize) {
        let state = &mut self.calls[slot];
        if std::mem::take(&mut state.is_opening) {
            state.next = Next::Never;
            self.queues.edit(state.queue).opening -= 1;
        }
    }
}
