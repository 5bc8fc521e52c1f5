//! Some rows of Parquet or Arrow IPC files, with their schema.

use super::{Open, Wanted, has_changed, reopen};
use crate::input::Opened;
use crate::read::{Batches, Container};
use allcall_batch::Status;
use allcall_rows::Reader;
use arrow_array::{BooleanArray, RecordBatch, new_null_array};
use arrow_ipc::writer::{FileWriter, StreamWriter};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use arrow_select::filter::filter_record_batch;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;
use std::io::{self, Write};
use std::sync::Arc;

/// The most memory for a row group that is being written.
const GROUP_BYTES: usize = 32 << 20;

/// The container and the schema for the rows of the `earlier` files, and of the `next`.
pub(super) fn merged(
    earlier: Option<(Container, SchemaRef)>,
    next: &Batches,
) -> Result<(Container, SchemaRef), Status> {
    let Some((mut container, schema)) = earlier else { return Ok((next.container, next.schema.clone())) };
    let is_dictionary = |field: &&Field| matches!(field.data_type(), DataType::Dictionary(..));
    // An Arrow file has one dictionary for a column, and only a stream can replace it.
    if container == Container::ArrowFile && next.schema.flattened_fields().iter().any(is_dictionary) {
        container = Container::ArrowStream;
    }
    if schema.fields() == next.schema.fields() {
        return Ok((container, schema));
    }
    let mut fields = Vec::from_iter(schema.fields().iter().map(|field| Field::clone(field).with_nullable(true)));
    for field in next.schema.fields() {
        let own = Field::clone(field).with_nullable(true);
        match fields.iter_mut().find(|known| known.name() == field.name()) {
            None => fields.push(own),
            // A column of nothing but nulls is written without a type.
            Some(known) if known.data_type().is_null() => *known = own,
            Some(known) if known.data_type() == own.data_type() || own.data_type().is_null() => {}
            Some(known) => {
                let (name, own, known) = (own.name(), own.data_type(), known.data_type());
                return Err(Status::invalid_argument(format!("`{name}` is {own}, but {known} in an earlier file")));
            }
        }
    }
    Ok((container, Arc::new(Schema::new(fields))))
}

pub(super) fn write(
    files: &[Open],
    reader: &Reader,
    (container, schema): (Container, SchemaRef),
    wanted: Wanted<'_>,
    out: impl Write + Send,
) -> io::Result<Vec<Status>> {
    let mut copy = |write: &mut dyn FnMut(&RecordBatch) -> io::Result<()>| {
        let mut gaps = Vec::new();
        for open in files {
            let (name, opened) = reopen(open, reader)?;
            let Opened::Batches(batches) = opened else { return Err(has_changed(&name)) };
            for batch in batches {
                match batch {
                    Ok(batch) => chosen(&batch, &schema, wanted)?.iter().try_for_each(&mut *write)?,
                    Err(cause) => gaps.push(Status::invalid_argument(cause).within(&name)),
                }
            }
        }
        Ok(gaps)
    };
    match container {
        Container::Parquet => {
            let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
            let mut writer = ArrowWriter::try_new(out, schema.clone(), Some(properties))?;
            let gaps = copy(&mut |batch| {
                writer.write(batch)?;
                Ok(if writer.memory_size() > GROUP_BYTES { writer.flush() } else { Ok(()) }?)
            })?;
            writer.close()?;
            Ok(gaps)
        }
        Container::ArrowFile => {
            let mut writer = FileWriter::try_new(out, &schema).map_err(io::Error::other)?;
            let gaps = copy(&mut |batch| writer.write(batch).map_err(io::Error::other))?;
            writer.finish().map_err(io::Error::other).map(|()| gaps)
        }
        Container::ArrowStream => {
            let mut writer = StreamWriter::try_new(out, &schema).map_err(io::Error::other)?;
            let gaps = copy(&mut |batch| writer.write(batch).map_err(io::Error::other))?;
            writer.finish().map_err(io::Error::other).map(|()| gaps)
        }
    }
}

/// The wanted rows of `batch`, if it has any, with the columns of `schema`.
fn chosen(batch: &RecordBatch, schema: &SchemaRef, wanted: Wanted<'_>) -> io::Result<Option<RecordBatch>> {
    let mask = BooleanArray::from(Vec::from_iter((0..batch.num_rows()).map(|_| wanted())));
    if mask.true_count() == 0 {
        return Ok(None);
    }
    let batch = filter_record_batch(batch, &mask).map_err(io::Error::other)?;
    let columns = match batch.schema_ref().fields() == schema.fields() {
        true => batch.columns().to_vec(),
        false => Vec::from_iter(schema.fields().iter().map(|field| match batch.column_by_name(field.name()) {
            Some(column) if !column.data_type().is_null() => column.clone(),
            _ => new_null_array(field.data_type(), batch.num_rows()),
        })),
    };
    RecordBatch::try_new(schema.clone(), columns).map(Some).map_err(io::Error::other)
}
