//! The files and pipes that rows come from.
//!
//! A thread reads and splits the input, so a slow pipe never blocks the calls. It stays a bounded way ahead of them.

mod args;
#[cfg_attr(not(feature = "tables"), path = "formats_without_tables.rs")]
mod formats;
mod listing;
pub(crate) mod paths;
mod read_ahead;
#[cfg(feature = "tables")]
mod recording;
mod source;

pub(crate) use args::ReadArgs;
#[cfg(feature = "tables")]
pub(crate) use formats::Decoding;
pub(crate) use listing::is_more_input;
pub(crate) use read_ahead::read_on_thread;
#[cfg(feature = "tables")]
pub(crate) use recording::Recording;
pub(crate) use source::Source;

/// The rows of an input, which are read as they are asked for. An error is the last item.
pub(crate) type Rows = Box<dyn Iterator<Item = Result<allcall::rows::Row, allcall::Status>> + Send>;
