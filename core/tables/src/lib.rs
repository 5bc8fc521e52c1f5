//! The file formats for tables that are not text: Parquet, Arrow IPC and xlsx. The caller opens the files.

mod compression;
mod format;
mod input;
mod parquet_results;
mod read;
mod subset;

pub use compression::Compression;
pub use format::FileFormat;
pub use input::{Input, Rows};
pub use parquet_results::{ParquetResults, write_parquet};
pub use read::is_guarded;
pub use subset::{Open, Subset};
