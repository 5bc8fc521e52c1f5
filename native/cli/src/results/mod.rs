//! The result file of `--output`, which is also the journal for `--resume`.
//!
//! Rows are appended as their calls end, so a crash loses only the calls in flight. The file is
//! only ever changed by appending, by cutting off its end, or by an atomic replacement: before a
//! resumed run to drop all but the OK calls, and after any run to put the rows in input order.

mod file;
mod placement;
mod records;
mod stamp;

pub(crate) use file::{Existing, ResultFile};
pub(crate) use placement::PlacementCheck;
pub(crate) use stamp::{HEADER_LINE, Stamp};
