//! The flags that put a table through a service: how its rows become requests, and what comes back with them.

use crate::args::{count, size};
use crate::read_limited;
use allcall::rows::{Expression, JobOptions};
use std::fs::File;
use std::io;

/// The limit for a file that an expression reads.
const LARGEST_FILE_MIB: u64 = 64;

#[derive(clap::Args)]
pub(super) struct TableArgs {
    /// Make each request from its row with this jq expression; file(PATH) gives a file's bytes
    #[arg(long, value_name = "JQ", value_parser = map, allow_hyphen_values = true)]
    map: Option<Expression>,

    /// Let one call take up to N rows, which --map gets as an array; --each then gives each row its own result
    #[arg(id = "batch_rows", long = "batch", value_name = "N", value_parser = count, conflicts_with = "quorum")]
    rows: Option<usize>,

    /// Let one call take as many rows as keep its request under SIZE [default with --batch: just under 4MiB]
    #[arg(long, value_name = "SIZE", value_parser = size, conflicts_with = "quorum")]
    batch_bytes: Option<usize>,

    /// Halve a batch that the server refuses until its bad rows stand alone; this sends good rows again
    #[arg(long)]
    bisect: bool,

    /// Bring these input columns back under `input`; they need not be fields
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',', value_parser = column, conflicts_with = "group_by")]
    pub(super) keep: Vec<String>,
}

impl TableArgs {
    pub(super) fn apply(&self, options: JobOptions) -> JobOptions {
        let options = options.batch(self.rows).batch_bytes(self.batch_bytes).bisect(self.bisect).keep(&self.keep);
        match &self.map {
            Some(map) => options.map(map.clone()),
            None => options,
        }
    }

    pub(super) fn has_batches(&self) -> bool {
        self.rows.is_some() || self.batch_bytes.is_some()
    }

    /// The flags that decide what a row's request and its result hold, each with its value.
    pub(super) fn settings(&self) -> Vec<(&'static str, String)> {
        let map = self.map.as_ref().and_then(Expression::code).map(|code| ("--map", code.to_owned()));
        let mut kept = self.keep.clone();
        kept.sort_unstable();
        let keep = (!kept.is_empty()).then(|| ("--keep", kept.join(",")));
        // The size of the batches may change between runs, but without them the map gets a row and not an array.
        let batch = self.has_batches().then(|| ("--batch", String::new()));
        [map, keep, batch].into_iter().flatten().collect()
    }
}

fn map(code: &str) -> Result<Expression, String> {
    Expression::jq_with_files(code, read_file).map_err(|error| error.message().to_owned())
}

/// A pipe or a device could hold up every call, so only a regular file is read.
fn read_file(path: &str) -> io::Result<Vec<u8>> {
    if !std::fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    read_limited::read(File::open(path)?, LARGEST_FILE_MIB)
}

fn column(name: &str) -> Result<String, &'static str> {
    Some(name.trim()).filter(|name| !name.is_empty()).map(str::to_owned).ok_or("name each column, with commas between")
}
