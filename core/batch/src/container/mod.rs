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

mod address_queues;
mod attempts;
mod cancels;
mod driver;
mod events;
mod mailbox;
mod order;
mod pace;
mod pacing;
mod replicas;
mod state;
mod timers;
mod wakers;

pub use events::{Events, Outcomes};
pub use order::Backlog;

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
pub(crate) enum Consumer {
    /// It keeps every outcome until the end, so it need not hear of each at once.
    Gathers,
    /// It takes outcomes as they come.
    TakesOutcomes,
    /// It takes the messages of server streams too.
    TakesEvents,
}
