//! The file formats for tables that are not text: Parquet, Arrow IPC and xlsx. The caller opens the files.
