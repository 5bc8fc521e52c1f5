//! Reads Parquet a page at a time, so that memory does not grow with the file or its row groups.

use super::batches::{Batches, Container};
use super::guard::guarded;
use allcall_batch::Bytes;
use allcall_rows::SharedFile;
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::{ConvertedType, LogicalType, Type as PhysicalType};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{ParquetMetaData, ParquetStatisticsPolicy, RowGroupMetaData};
use parquet::file::reader::{ChunkReader, Length};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};
use std::io::{BufReader, Read};
use std::sync::Arc;

/// A batch has about this many bytes, and at most this many rows.
const BATCH_BYTES: i64 = 1 << 20;
const BATCH_ROWS: i64 = 1024;

pub(crate) fn parquet(file: SharedFile) -> Result<Batches, String> {
    guarded(|| open(file).map_err(|error| Container::Parquet.fault(error)))
}

fn open(file: SharedFile) -> Result<Batches> {
    let file = Chunks { length: file.length()?, file };
    let options = ArrowReaderOptions::new().with_column_stats_policy(ParquetStatisticsPolicy::SkipAll);
    let mut metadata = ArrowReaderMetadata::load(&file, options.clone())?;
    let root = metadata.parquet_schema().root_schema_ptr();
    let columns = root.get_fields();

    if columns.iter().any(is_interval) {
        let as_bytes = columns.iter().map(interval_as_bytes).collect::<Result<_>>()?;
        let root = Type::group_type_builder(root.name()).with_fields(as_bytes).build()?;
        let schema = Arc::new(SchemaDescriptor::new(Arc::new(root)));
        metadata = ArrowReaderMetadata::load(&file, options.clone().with_parquet_schema(schema))?;
    }
    let with_fields = |metadata: &ArrowReaderMetadata, change: fn(Field, &TypePtr) -> Field| {
        let fields = metadata.schema().fields().iter().zip(columns);
        let fields = Vec::from_iter(fields.map(|(field, column)| change(Field::clone(field), column)));
        Arc::new(Schema::new_with_metadata(fields, metadata.schema().metadata().clone()))
    };
    if columns.iter().any(is_int96) {
        let schema = with_fields(&metadata, int96_as_instant);
        metadata = ArrowReaderMetadata::try_new(metadata.metadata().clone(), options.with_schema(schema))?;
    }

    let (schema, file_metadata) = (with_fields(&metadata, with_extension), metadata.metadata().clone());
    let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata);
    let reader = builder.with_batch_size(batch_size(&file_metadata)).build()?;
    let mut batches = Batches::new(Container::Parquet, schema, Box::new(reader));
    batches.rows_left =
        Some(file_metadata.row_groups().iter().map(RowGroupMetaData::num_rows).fold(0, i64::saturating_add));
    Ok(batches)
}

fn batch_size(metadata: &ParquetMetaData) -> usize {
    let row_size = |group: &RowGroupMetaData| group.total_byte_size() / group.num_rows().max(1);
    let largest = metadata.row_groups().iter().map(row_size).max().unwrap_or(0);
    (BATCH_BYTES / largest.max(1)).clamp(1, BATCH_ROWS) as usize
}

fn is_interval(column: &TypePtr) -> bool {
    column.is_primitive() && column.get_basic_info().converted_type() == ConvertedType::INTERVAL
}

fn is_int96(column: &TypePtr) -> bool {
    column.is_primitive() && column.get_physical_type() == PhysicalType::INT96
}

/// As an interval, Arrow's reader would leave out its months.
fn interval_as_bytes(column: &TypePtr) -> Result<TypePtr> {
    if !is_interval(column) {
        return Ok(column.clone());
    }
    let bytes = Type::primitive_type_builder(column.name(), PhysicalType::FIXED_LEN_BYTE_ARRAY).with_length(12);
    bytes.with_repetition(column.get_basic_info().repetition()).build().map(Arc::new)
}

/// Spark writes its instants so. In nanoseconds, a date after 2262 would wrap round.
fn int96_as_instant(field: Field, column: &TypePtr) -> Field {
    match field.data_type() {
        DataType::Timestamp(_, None) if is_int96(column) => {
            field.with_data_type(DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())))
        }
        _ => field,
    }
}

/// Says what a column of bytes stands for.
fn with_extension(field: Field, column: &TypePtr) -> Field {
    let name = match column.get_basic_info().logical_type_ref() {
        Some(LogicalType::Uuid) => "arrow.uuid",
        _ if is_interval(column) => "parquet.interval",
        _ => return field,
    };
    let mut metadata = field.metadata().clone();
    metadata.insert("ARROW:extension:name".to_owned(), name.to_owned());
    field.with_metadata(metadata)
}

struct Chunks {
    file: SharedFile,
    length: u64,
}

impl Length for Chunks {
    fn len(&self) -> u64 {
        self.length
    }
}

impl ChunkReader for Chunks {
    type T = BufReader<SharedFile>;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        Ok(BufReader::new(self.file.at(start)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        if length as u64 > self.length.saturating_sub(start) {
            return Err(ParquetError::EOF("a part of it lies past its end".to_owned()));
        }
        let mut bytes = vec![0; length];
        self.file.at(start).read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}
