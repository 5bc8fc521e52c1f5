//! How the command ends.

use allcall::Status;
use std::fmt::Display;

/// The exit status, the same for every subcommand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    /// Every call was OK, or there were none.
    Ok = 0,
    /// Some call failed.
    Failed = 1,
    /// A usage, schema, input or output error.
    Error = 2,
    /// SIGINT or SIGTERM stopped the run.
    Interrupted = 130,
}

/// An error that reads `cannot {action}: {cause}`.
pub(crate) fn cannot(action: impl Display, cause: impl Display) -> Status {
    Status::invalid_argument(format!("cannot {action}: {cause}"))
}
