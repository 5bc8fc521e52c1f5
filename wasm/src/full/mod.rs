//! What `allcall/full` adds.

mod builder;
mod graph;
mod job;
mod messages;
mod rows;
mod task;
mod values;
mod xla;

pub use builder::Builder;
pub use graph::Session;
pub use job::{JobRun, start_job};
pub use messages::{Messages, Types};
pub use rows::RowEncoder;
pub use task::Task;
#[cfg(feature = "node")]
pub(crate) use values::object;
pub use xla::run_computation;
