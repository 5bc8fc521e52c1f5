//! The result file of `--output`, which is also the journal for `--resume`.
//!
//! Rows are appended as their calls end, so a crash loses only the calls in flight. The file is
//! only ever changed by appending or by an atomic replacement: one before a resumed run, which
//! drops all but the OK calls, and one after any run, which puts the rows in input order.

mod file;
mod job;
mod records;

pub(crate) use file::{Existing, IndexSet, ResultFile};
pub(crate) use job::Job;
