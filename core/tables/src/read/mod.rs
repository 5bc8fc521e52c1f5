//! The readers of the formats that are not text. Their errors are the rest of a sentence about the file.

mod batches;
mod guard;
mod parquet;
mod workbook;

pub(crate) use batches::{Batches, Container, arrow_file, arrow_stream};
pub(crate) use guard::guarded;
pub use guard::is_guarded;
pub(crate) use parquet::parquet;
pub(crate) use workbook::{MOST_ROWS, Workbook, WorkbookCell};
