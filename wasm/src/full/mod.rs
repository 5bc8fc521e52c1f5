//! What `allcall/full` adds.

mod messages;
mod rows;
mod values;

pub use messages::{Messages, Types};
pub use rows::RowEncoder;
