//! What `allcall/full` adds.

mod messages;
mod values;

pub use messages::{Messages, Types};
