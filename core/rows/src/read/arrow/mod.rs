//! Rows from Arrow's record batches. A row points into its batch, and a cell becomes a value when it is asked for.

mod cell;
mod text;

pub(crate) use cell::{between, cell, nanoseconds_in};

use super::table::{TableColumns, TableRow};
use super::{Broken, Reader, Row, Setup};
use crate::read::options::CellKind;
use allcall_batch::Status;
use allcall_jq::Value;
use allcall_schema::DecimalMark;
use arrow_array::{Array, RecordBatch};
use arrow_schema::{DataType, SchemaRef};
use std::fmt::Display;
use std::sync::Arc;

impl Reader {
    /// The rows of `batches`, which are read as the rows are asked for. An error is the last item.
    ///
    /// The columns follow the rules for a table's header, and the format of the options is not looked at. Numbers,
    /// booleans, bytes, lists, structs and maps keep their types. Decimals keep their digits. Times, dates, durations
    /// and UUIDs are text. Messages count the rows from 1.
    pub fn batch_rows<I, E>(&self, batches: I) -> impl Iterator<Item = Result<Row, Status>> + use<I, E>
    where
        I: Iterator<Item = Result<RecordBatch, E>>,
        E: Display,
    {
        let mut setup = Setup::clone(&self.0);
        setup.options.cells = CellKind::Arrow;
        BatchRows { batches: Some(batches), setup: Arc::new(setup), current: None, position: 0, rows: 0 }
    }
}

/// One row of a batch.
pub(crate) struct ArrowRow {
    batch: Arc<Batch>,
    position: usize,
}

struct Batch {
    records: RecordBatch,
    /// The bytes that it holds for each row.
    row_size: usize,
}

impl ArrowRow {
    /// The error says why the cell cannot be read.
    pub(super) fn value(&self, column: usize) -> Result<Value, String> {
        let records = &self.batch.records;
        cell(records.schema_ref().field(column), records.column(column).as_ref(), self.position)
    }

    pub(super) fn schema(&self) -> &SchemaRef {
        self.batch.records.schema_ref()
    }

    pub(super) fn size(&self) -> usize {
        self.batch.row_size
    }
}

struct BatchRows<I> {
    /// `None` after an error.
    batches: Option<I>,
    setup: Arc<Setup>,
    current: Option<(Arc<Batch>, Arc<TableColumns>)>,
    /// That of the next row in the current batch.
    position: usize,
    rows: u64,
}

impl<I: Iterator<Item = Result<RecordBatch, E>>, E: Display> BatchRows<I> {
    fn read(&mut self) -> Result<Option<Row>, Status> {
        loop {
            if let Some((batch, columns)) = &self.current
                && self.position < batch.records.num_rows()
            {
                let row = ArrowRow { batch: batch.clone(), position: self.position };
                (self.position, self.rows) = (self.position + 1, self.rows + 1);
                return Ok(Some(Row::of_cells(&self.setup, self.rows, TableRow::of_arrow(columns.clone(), row))));
            }
            let Some(records) = self.batches.as_mut().and_then(Iterator::next) else { return Ok(None) };
            let line = if self.rows == 0 { 0 } else { self.rows + 1 };
            let records = records.map_err(|error| self.setup.located(Broken::new(line, error.to_string())))?;
            let columns = match self.current.take() {
                Some((last, columns)) if last.records.schema_ref() == records.schema_ref() => columns,
                _ => Arc::new(columns_of(records.schema_ref(), &self.setup)?),
            };
            let bytes = records.columns().iter().map(|column| column.to_data().get_slice_memory_size().unwrap_or(0));
            let row_size = bytes.sum::<usize>() / records.num_rows().max(1);
            (self.current, self.position) = (Some((Arc::new(Batch { records, row_size }), columns)), 0);
        }
    }
}

impl<I: Iterator<Item = Result<RecordBatch, E>>, E: Display> Iterator for BatchRows<I> {
    type Item = Result<Row, Status>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().inspect_err(|_| self.batches = None).transpose()
    }
}

fn columns_of(schema: &SchemaRef, setup: &Setup) -> Result<TableColumns, Status> {
    let mut setup = setup.clone();
    // Decimal columns are read as text with a point, so a decimal comma cannot hold for this table.
    if schema.flattened_fields().iter().map(|field| field.data_type()).any(DataType::is_decimal) {
        setup.options.decimal_mark.take_if(|mark| *mark == DecimalMark::Comma);
    }
    // pandas saves an unnamed index as `__index_level_0__`, which is read as a column without a name.
    let name = |name: &str| if name.starts_with("__index_level_") { String::new() } else { name.trim().to_owned() };
    TableColumns::named(schema.fields().iter().map(|field| name(field.name())).collect(), Arc::new(setup))
}
