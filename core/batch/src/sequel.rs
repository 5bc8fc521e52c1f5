//! A call that goes on with another request once it has ended, as a refused batch of rows does with its halves.

use crate::{Call, MaybeSendSync, Outcome, Verdict};
use std::ops::ControlFlow;

/// Decides what follows each part of a unary call. The call keeps its place in its batch and counts once for every
/// policy, and each part has a timeout and retries of its own.
pub trait Sequel: MaybeSendSync {
    /// Gives the next part, to the same address, or else how the whole call ends. It must end unless it `may_go_on`.
    fn after(&self, part: Outcome, may_go_on: bool) -> ControlFlow<Verdict, Call>;
}
