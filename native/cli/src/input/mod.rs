//! The files and pipes that rows come from.
//!
//! A thread reads and splits the input, so a slow pipe never blocks the calls. It stays a bounded way ahead of them.

mod args;
mod read_ahead;
mod source;

pub(crate) use args::ReadArgs;
pub(crate) use read_ahead::read_on_thread;
pub(crate) use source::Source;
