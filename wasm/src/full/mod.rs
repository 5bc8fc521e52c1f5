//! What `allcall/full` adds.

mod builder;
mod fleet;
mod flow;
mod graph;
mod job;
mod messages;
mod result_rows;
mod rows;
mod stages;
mod task;
pub(crate) mod values;
mod xla;

pub use builder::Builder;
pub(crate) use fleet::{with_drain, with_fleet_policies};
pub use flow::Flow;
pub use graph::Session;
pub use job::{JobRun, start_job};
pub use messages::{Messages, Types};
pub use rows::RowEncoder;
pub use task::Task;
#[cfg(any(feature = "node", feature = "console"))]
pub(crate) use values::object;
pub use xla::run_computation;
#[cfg(feature = "console")]
pub(crate) use {job::JobPlan, values::notes, values::promise};
