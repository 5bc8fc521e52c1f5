//! What `allcall/full` adds.

mod builder;
mod graph;
mod messages;
mod rows;
mod task;
mod values;
mod xla;

pub use builder::Builder;
pub use graph::Session;
pub use messages::{Messages, Types};
pub use rows::RowEncoder;
pub use task::Task;
pub use xla::run_computation;
