//! The relay of `allcall ui`: a page runs the batches, and a native process makes their attempts.
//!
//! The page's half is [`RelayTransport`], and the process's half is [`Relay`]. They exchange packets of bytes, in order.
//! Neither opens a socket, so both run under a simulated clock too.
//!
//! # A true `sent`
//!
//! The page decides a call's `sent` at the moment that it cancels the call, from the stage that it last heard of. So the
//! process never sends while the page believes that nothing is sent. Once it has reported that an attempt waits, for a
//! connection say, it holds that attempt still, and goes on only after the page has agreed to count it as sent.
//!
//! This crate is a part of the `allcall` command and its console. It has no stable API.

mod messages;
mod page;
mod process;

pub use page::RelayTransport;
pub use process::{Relay, Wording};

/// The largest request, or list of requests, that the relay carries.
pub const LARGEST_REQUEST: usize = 64 << 20;

/// The largest packet that the page sends: a few small messages, and one with the largest request.
pub const LARGEST_PACKET: usize = LARGEST_REQUEST + (1 << 20);
