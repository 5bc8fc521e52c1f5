//! Opens server streams no faster than their server takes them up.
//!
//! An open stream keeps its seat, so a batch of streams needs a high concurrency. But gRPC's C core
//! starts to cancel calls once 1,000 are waiting for a handler.

use super::{Container, Next};
use crate::container::{MILLISECOND, Time};

/// The most streams at one server that have been started and have said nothing.
const MOST_OPENING: usize = 500;
/// After this long, a silent stream is taken to be open.
pub(super) const OPENING_TIME: Time = 1000 * MILLISECOND;

impl Container {
    pub(super) fn can_open_stream(&self, slot: usize) -> bool {
        let held = &self.calls[slot];
        self.lanes.get(held.lane).opening < MOST_OPENING.saturating_mul(held.call.address.replicas().len())
    }

    /// The call's stream has delivered a message, stayed silent for long enough, or ended.
    pub(super) fn end_opening(&mut self, slot: usize) {
        let held = &mut self.calls[slot];
        if std::mem::take(&mut held.is_opening) {
            held.next = Next::Never;
            self.lanes.edit(held.lane).opening -= 1;
        }
    }
}
