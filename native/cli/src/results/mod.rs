//! The result file of `--output`, and what `--resume` reads from it.
//!
//! Rows are appended to a *journal* as their calls end, so a crash loses only the calls in flight. A journal is only
//! ever changed by appending, by cutting off its end, or by an atomic replacement: before a resumed run to drop all but
//! the OK calls, and after any run to put the rows in input order.
//!
//! A file of plain text is its own journal. A compressed or Parquet file has one beside it while a run lasts, and is
//! *packed* from that at the end. A journal that is not empty is always newer than its packed file.

mod earlier;
mod file;
mod locked;
#[cfg_attr(not(feature = "tables"), path = "packing_without_tables.rs")]
mod packing;
mod placement;
mod records;
mod settings;
mod sort;
mod stamp;

pub(crate) use file::{Existing, ResultFile};
pub(crate) use packing::Packing;
pub(crate) use placement::PlacementCheck;
pub(crate) use records::Syntax;
pub(crate) use settings::{ADDRESSES, METHOD, Settings};
pub(crate) use stamp::{HEADER_LINE, Stamp};
