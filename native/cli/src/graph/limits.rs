//! The flags for a step's own limits.

use crate::args::{count, size};
use allcall::graph::GraphOptions;

#[derive(clap::Args)]
#[command(next_help_heading = "Limits")]
pub(super) struct StepLimitArgs {
    /// Most loop iterations and function calls in the step [default: 2000000]
    #[arg(long, value_name = "N", value_parser = count)]
    max_iterations: Option<usize>,

    /// How deep function calls may nest [default: 1000]
    #[arg(long, value_name = "N", value_parser = count)]
    max_call_depth: Option<usize>,

    /// The largest tensor that a node makes [default: 1GiB]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_tensor_size: Option<usize>,

    /// The most that the step holds at a time [default: 2GiB]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub(super) max_step_size: Option<usize>,
}

impl StepLimitArgs {
    pub(super) fn apply(&self, mut options: GraphOptions) -> GraphOptions {
        if let Some(limit) = self.max_iterations {
            options = options.max_iterations(limit as u64);
        }
        if let Some(limit) = self.max_call_depth {
            options = options.max_call_depth(limit);
        }
        if let Some(limit) = self.max_tensor_size {
            options = options.max_tensor_bytes(limit);
        }
        if let Some(limit) = self.max_step_size {
            options = options.max_step_bytes(limit as u64);
        }
        options
    }
}
