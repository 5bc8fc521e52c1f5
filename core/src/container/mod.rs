//! The call container: bounded, fair and cancellable execution of a batch.
//!
//! ```text
//! input → Events ⇄ mailbox ⇄ Driver ⇄ Container (no I/O)
//!           ↓                   ↓
//!        consumer           Transport
//! ```
//!
//! [`Events`] is the consumer's half: it admits calls while the window has room, and puts outcomes
//! in order. The driver is the other half, so it can run in the background while the consumer is
//! busy. It holds the attempts' futures and one timer, and leaves every decision to the container.

mod backoff;
mod driver;
mod events;
mod flights;
mod lanes;
mod mailbox;
mod order;
mod replicas;
mod state;
mod timers;

pub use events::{Events, Outcomes};

use crate::Call;
use std::time::Duration;

/// Nanoseconds on the batch's clock. Arithmetic saturates, so a huge timeout means never.
type Time = u64;

const NEVER: Time = Time::MAX;
const MILLISECOND: Time = 1_000_000;

fn nanos(duration: Duration) -> Time {
    duration.as_nanos().try_into().unwrap_or(NEVER)
}

/// How a batch is consumed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    /// All at the end, so the consumer need not hear of each outcome at once.
    Gather,
    /// Outcome by outcome.
    Scatter,
    /// Event by event, and calls are server streams.
    Streams,
}

impl Mode {
    fn is_stream(self, call: &Call) -> bool {
        self == Mode::Streams && !call.own().is_some_and(|own| own.unary)
    }
}
