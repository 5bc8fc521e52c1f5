//! Result rows as a Parquet file, and back.

use crate::read::guarded;
use allcall_batch::{Code, Status};
use allcall_rows::{ResultTable, ResultTypes};
use allcall_schema::BytesAs;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::basic::Compression;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use std::fmt::{self, Display};
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, Write};

/// The key of the file's metadata that marks it as one of results. Its value is how many bytes the widest row takes.
const WIDEST_ROW: &str = "allcall:widest-row";
/// The memory for one batch of rows, and for one row group once it is encoded.
const BATCH_BYTES: usize = 4 << 20;
const ROW_GROUP_BYTES: usize = 32 << 20;
/// How many values wait for the end of their page, in all columns together.
const WAITING_VALUES: usize = 2 << 20;
/// Each column's dictionary takes memory even while it is empty.
const MOST_DICTIONARIES: usize = 2000;
/// The first guess at the types comes from this many bytes of rows.
const SAMPLE_BYTES: u64 = 256 << 10;

/// Writes result rows of JSON Lines to `out` as Parquet, in place of what it held. Memory does not grow with the rows.
///
/// Every value is kept. Where one does not fit `types`, its column gets a wider type, at the widest JSON text, and the
/// file is written again. So the result is the same as if all the rows had been looked at first.
///
/// # Errors
/// If a line is not a result row, or a file cannot be read or written.
pub fn write_parquet(rows: impl Read + Seek, out: &mut File, types: &ResultTypes) -> Result<(), Status> {
    let mut lines = Lines { file: BufReader::with_capacity(256 << 10, rows), line: String::new(), number: 0 };
    let mut types = types.clone();
    lines.widen(&mut types, SAMPLE_BYTES)?;
    while let Some(misfit) = write_rows(&mut lines, out, &types)? {
        let before = types.clone();
        lines.widen(&mut types, u64::MAX)?;
        if types == before {
            return Err(misfit);
        }
    }
    Ok(())
}

/// Stops at a row that does not fit, and returns why.
fn write_rows(
    lines: &mut Lines<impl Read + Seek>,
    out: &mut File,
    types: &ResultTypes,
) -> Result<Option<Status>, Status> {
    lines.rewind()?;
    out.set_len(0).and_then(|()| out.rewind()).map_err(failure)?;
    let mut table = ResultTable::new(types);
    let mut writer =
        ArrowWriter::try_new(out, table.schema().clone(), Some(properties(table.leaves()))).map_err(failure)?;
    let (mut size, mut widest_row) = (0, 0);
    while let Some(row) = lines.next()? {
        // Names and defaults can make either the JSON or the columns the larger.
        widest_row = widest_row.max(row.len());
        if let Err(misfit) = table.push(row) {
            return Ok(Some(lines.located(misfit)));
        }
        let before = std::mem::replace(&mut size, table.size());
        widest_row = widest_row.max(size - before);
        if size >= BATCH_BYTES {
            writer.write(&table.take()).map_err(failure)?;
            size = 0;
            if writer.in_progress_size() >= ROW_GROUP_BYTES {
                writer.flush().map_err(failure)?;
            }
        }
    }
    writer.write(&table.take()).map_err(failure)?;
    writer.append_key_value_metadata(KeyValue::new(WIDEST_ROW.to_owned(), widest_row.to_string()));
    writer.close().map(|_| None).map_err(failure)
}

fn properties(leaves: usize) -> WriterProperties {
    WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        // Lists and maps get the names that the format's specification gives their parts.
        .set_coerce_types(true)
        .set_dictionary_enabled(leaves <= MOST_DICTIONARIES)
        .set_dictionary_page_size_limit(256 << 10)
        .set_data_page_row_count_limit((WAITING_VALUES / leaves).clamp(100, 20_000))
        // What is known of each page would be held until the file's end.
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true)
        .build()
}

struct Lines<R> {
    file: BufReader<R>,
    line: String,
    number: u64,
}

impl<R: Read + Seek> Lines<R> {
    fn rewind(&mut self) -> Result<(), Status> {
        self.number = 0;
        self.file.rewind().map_err(failure)
    }

    /// The next line that is not blank.
    fn next(&mut self) -> Result<Option<&str>, Status> {
        loop {
            self.line.clear();
            self.number += 1;
            match self.file.read_line(&mut self.line).map_err(failure)? {
                0 => return Ok(None),
                _ if self.line.trim_ascii().is_empty() => {}
                _ => return Ok(Some(&self.line)),
            }
        }
    }

    /// Widens `types` by the rows in the first `bytes`.
    fn widen(&mut self, types: &mut ResultTypes, mut bytes: u64) -> Result<(), Status> {
        self.rewind()?;
        while bytes > 0
            && let Some(row) = self.next()?
        {
            bytes = bytes.saturating_sub(row.len() as u64);
            types.widen(row).map_err(|error| self.located(error))?;
        }
        Ok(())
    }

    fn located(&self, error: Status) -> Status {
        error.within(format_args!("line {}", self.number))
    }
}

/// A Parquet file from [`write_parquet`].
pub struct ParquetResults {
    reader: ParquetRecordBatchReaderBuilder<File>,
    widest_row: usize,
}

impl ParquetResults {
    /// Reads the file's metadata.
    ///
    /// # Errors
    /// If it is not Parquet, or was not written by [`write_parquet`].
    pub fn open(file: File) -> Result<Self, Status> {
        let reader = decoded(|| ParquetRecordBatchReaderBuilder::try_new(file))
            .map_err(|cause| Status::invalid_argument(format!("it is not a whole Parquet file ({cause})")))?;
        let pairs = reader.metadata().file_metadata().key_value_metadata().into_iter().flatten();
        let widest_row = pairs.filter(|pair| pair.key == WIDEST_ROW).find_map(|pair| pair.value.as_ref()?.parse().ok());
        let foreign = || Status::invalid_argument("it is a Parquet file, but not one of allcall's results");
        Ok(Self { widest_row: widest_row.ok_or_else(foreign)?, reader })
    }

    /// The types that it was written with.
    pub fn types(&self) -> ResultTypes {
        ResultTypes::of_schema(self.reader.schema())
    }

    /// Writes its rows as JSON Lines, with the `bytes` fields of responses in this form.
    ///
    /// The rows mean what those that it was written from did, and make the same file again. Their text may differ: a
    /// response has its defaults and nulls, and its 64-bit integers have no quotes.
    ///
    /// # Errors
    /// If the file is damaged, or `out` fails.
    pub fn write_json_lines(self, bytes: BytesAs, mut out: impl Write) -> Result<(), Status> {
        let damaged = |cause| Status::invalid_argument(format!("the Parquet file is damaged ({cause})"));
        let reader = self.reader.with_batch_size((BATCH_BYTES / self.widest_row.max(1)).clamp(1, 1024));
        let (mut batches, mut text) = (decoded(|| reader.build()).map_err(damaged)?, String::new());
        while let Some(batch) = decoded(|| batches.next().transpose()).map_err(damaged)? {
            text.clear();
            allcall_rows::write_json_lines(&batch, bytes, &mut text)?;
            out.write_all(text.as_bytes()).map_err(failure)?;
        }
        Ok(())
    }
}

impl fmt::Debug for ParquetResults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ParquetResults").finish_non_exhaustive()
    }
}

fn decoded<T, E: Display>(decode: impl FnOnce() -> Result<T, E>) -> Result<T, String> {
    guarded(|| decode().map_err(|error| error.to_string()))
}

fn failure(error: impl Display) -> Status {
    Status::new(Code::Internal, error.to_string())
}
