//! What `allcall/full` adds.

mod messages;
mod rows;
mod task;
mod values;
mod xla;

pub use messages::{Messages, Types};
pub use rows::RowEncoder;
pub use task::Task;
pub use xla::run_computation;
