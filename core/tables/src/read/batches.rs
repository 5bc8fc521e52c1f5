//! The record batches of a Parquet or Arrow IPC file.

use super::guard::guarded;
use crate::FileFormat;
use allcall_rows::SharedFile;
use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions, StringArray};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::{ArrowError, DataType, Field, Schema, SchemaRef};
use std::io::Read;
use std::sync::Arc;

type Decoder = Box<dyn Iterator<Item = Result<RecordBatch, ArrowError>> + Send>;

/// How a file holds its batches.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Container {
    Parquet,
    ArrowFile,
    ArrowStream,
}

/// Batches that all have one schema. An error is the last item.
pub(crate) struct Batches {
    pub(crate) container: Container,
    pub(crate) schema: SchemaRef,
    /// `None` once it has ended.
    decoder: Option<Decoder>,
    /// The values of the last columns, which the file itself lacks.
    constants: Vec<Option<String>>,
    /// The rows that are yet to come, if the file says how many it has.
    pub(super) rows_left: Option<i64>,
}

pub(crate) fn arrow_file(file: SharedFile) -> Result<Batches, String> {
    let reader =
        guarded(|| FileReader::try_new_buffered(file, None).map_err(|error| Container::ArrowFile.fault(error)))?;
    Ok(Batches::new(Container::ArrowFile, reader.schema(), Box::new(reader)))
}

pub(crate) fn arrow_stream(bytes: Box<dyn Read + Send>) -> Result<Batches, String> {
    let open = || StreamReader::try_new_buffered(bytes, None).map_err(|error| Container::ArrowStream.fault(error));
    let reader = guarded(open)?;
    Ok(Batches::new(Container::ArrowStream, reader.schema(), Box::new(reader)))
}

impl Container {
    fn format(self) -> FileFormat {
        if self == Self::Parquet { FileFormat::Parquet } else { FileFormat::Arrow }
    }

    pub(super) fn fault(self, error: impl std::fmt::Display) -> String {
        format!("the {} data is damaged, cut short or of a kind that is not supported ({error})", self.format())
    }
}

impl Batches {
    /// `schema` may differ from that of the decoder in its metadata.
    pub(super) fn new(container: Container, schema: SchemaRef, decoder: Decoder) -> Self {
        Self { container, schema, decoder: Some(decoder), constants: Vec::new(), rows_left: None }
    }

    pub(crate) fn format(&self) -> FileFormat {
        self.container.format()
    }

    pub(crate) fn with_constants(mut self, columns: Vec<(String, Option<String>)>) -> Self {
        let mut fields = self.schema.fields().to_vec();
        for (name, value) in columns {
            if fields.iter().all(|field| *field.name() != name) {
                fields.push(Arc::new(Field::new(name, DataType::Utf8, true)));
                self.constants.push(value);
            }
        }
        self.schema = Arc::new(Schema::new_with_metadata(fields, self.schema.metadata().clone()));
        self
    }

    fn read(&mut self) -> Result<Option<RecordBatch>, String> {
        let (Some(decoder), container) = (&mut self.decoder, self.container) else { return Ok(None) };
        let Some(batch) = guarded(|| decoder.next().transpose().map_err(|error| container.fault(error)))? else {
            return match self.rows_left {
                Some(0) | None => Ok(None),
                Some(_) => Err(container.fault("it has another number of rows than it says")),
            };
        };
        let rows = batch.num_rows();
        self.rows_left = self.rows_left.map(|left| left.saturating_sub_unsigned(rows as u64));
        let constant = |value: &Option<String>| -> ArrayRef {
            Arc::new(StringArray::from_iter(std::iter::repeat_n(value.as_deref(), rows)))
        };
        let columns = batch.columns().iter().cloned().chain(self.constants.iter().map(constant)).collect();
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(self.schema.clone(), columns, &options);
        batch.map(Some).map_err(|error| container.fault(error))
    }
}

impl Iterator for Batches {
    type Item = Result<RecordBatch, String>;

    fn next(&mut self) -> Option<Self::Item> {
        let batch = self.read().transpose();
        if !matches!(batch, Some(Ok(_))) {
            self.decoder = None;
        }
        batch
    }
}
