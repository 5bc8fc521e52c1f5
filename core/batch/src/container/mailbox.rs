//! What the two halves of a batch pass to each other, a chunk at a time.

use super::state::Consumed;
use crate::{Call, Event, Stop};
use std::{collections::VecDeque, task::Waker};

#[derive(Default)]
pub(super) struct Mailbox {
    // From the consumer to the driver.
    pub(super) calls: Vec<Call>,
    pub(super) consumed: Consumed,
    pub(super) total: Option<u64>,
    pub(super) input_ended: bool,
    pub(super) consumer_gone: bool,
    pub(super) consumer: Option<Waker>,

    // From the driver to the consumer.
    pub(super) events: VecDeque<Event>,
    pub(super) freed_request_bytes: usize,
    /// Once this is set the driver is gone, and the consumer ends the calls that it did not take.
    pub(super) stopped: Option<Stop>,
    /// Whether the driver waits for the consumer to make room.
    pub(super) needs_room: bool,
    pub(super) driver: Option<Waker>,
}

/// Moves all of `from` to the end of `to`, by a swap where that will do.
pub(super) fn hand_over(from: &mut VecDeque<Event>, to: &mut VecDeque<Event>) {
    if to.is_empty() {
        std::mem::swap(from, to);
    } else {
        to.append(from);
    }
}
