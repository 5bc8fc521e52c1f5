//! The columns that a job adds to a table.

use super::cell::{self, NULL};
use super::column::Column;
use super::foresee::ResponseSource;
use super::from_json::FromJson;
use super::types::Type;
use crate::ResultRow;
use crate::result_row::Response;
use allcall_batch::Status;
use arrow_array::RecordBatch;
use arrow_schema::{DataType, Schema, SchemaRef};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::{fmt, mem};

/// A batch ends once it takes this much memory, which is far below what Arrow's 32-bit offsets reach.
const BATCH_BYTES: usize = 64 << 20;

/// Gathers a job's result rows into the Arrow columns `status`, `message` and `response`, with one row for each call or
/// each row of a batch. From [`Job::result_columns`](crate::Job::result_columns).
///
/// If the calls have messages, `response` is the list of them.
pub struct ResultColumns {
    schema: SchemaRef,
    of_type: Type,
    reader: FromJson,
    has_messages: bool,
    wording: Option<fn(&Status) -> String>,
    columns: [Column; 3],
    batches: Vec<RecordBatch>,
    /// The index of the next row of the columns.
    next: u64,
    /// The three cells of each row that has come before an earlier one.
    early: BTreeMap<u64, Vec<u8>>,
    /// The number and the cells of the messages of each call that has not ended.
    messages: BTreeMap<u64, (usize, Vec<u8>)>,
    /// Where a row's cells are put together.
    cells: Vec<u8>,
}

impl ResultColumns {
    pub(crate) fn new(source: &ResponseSource, given: Option<&DataType>, has_messages: bool) -> Result<Self, Status> {
        let (of_type, reader) = source.column_type(given)?;
        let response = if has_messages { Type::list_of(of_type.clone()) } else { of_type.clone() };
        let fields = vec![Type::TEXT.field("status"), Type::TEXT.field("message"), response.field("response")];
        Ok(Self {
            schema: Arc::new(Schema::new(fields)),
            columns: [&Type::TEXT, &Type::TEXT, &response].map(Column::new),
            of_type,
            reader,
            has_messages,
            wording: None,
            batches: Vec::new(),
            next: 0,
            early: BTreeMap::new(),
            messages: BTreeMap::new(),
            cells: Vec::new(),
        })
    }

    /// As [`WriteOptions::wording`](crate::WriteOptions::wording).
    #[must_use]
    pub fn wording(self, wording: fn(&Status) -> String) -> Self {
        Self { wording: Some(wording), ..self }
    }

    /// The names and types of the columns, which do not depend on any row.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// Adds a result row of the job. They may come in any order.
    pub fn push(&mut self, row: &ResultRow) {
        let (index, mut cells) = (row.index(), mem::take(&mut self.cells));
        cells.clear();
        let Some(outcome) = row.outcome() else {
            self.push_response(row, &mut cells);
            let (count, all) = self.messages.entry(index).or_default();
            *count += 1;
            all.extend_from_slice(&cells);
            self.cells = cells;
            return;
        };
        cell::push_sized(&mut cells, outcome.code().name().as_bytes());
        match (&outcome.result, self.wording) {
            (Ok(_), _) => cell::push_sized(&mut cells, b""),
            (Err(status), Some(wording)) if status.hint().is_some() => {
                cell::push_sized(&mut cells, wording(status).as_bytes())
            }
            (Err(status), _) => cell::push_sized(&mut cells, status.message().as_bytes()),
        }
        if !self.has_messages {
            self.push_response(row, &mut cells);
        } else if !outcome.is_ok() && !self.messages.contains_key(&index) {
            cells.push(NULL);
        } else {
            let (count, all) = self.messages.remove(&index).unwrap_or_default();
            let mark = cell::start_list(&mut cells);
            cell::end_list(&mut cells, mark, count);
            cells.extend_from_slice(&all);
        }
        if index == self.next {
            self.add(&cells);
            while let Some(early) = self.early.remove(&self.next) {
                self.add(&early);
            }
        } else {
            self.early.insert(index, cells.clone());
        }
        self.cells = cells;
    }

    /// All the rows, in the order of their indices. There is at least one batch.
    pub fn finish(mut self) -> Vec<RecordBatch> {
        for early in mem::take(&mut self.early).into_values() {
            self.add(&early);
        }
        if self.batches.is_empty() || self.columns[0].len() > 0 {
            self.end_batch();
        }
        self.batches
    }

    fn push_response(&self, row: &ResultRow, cells: &mut Vec<u8>) {
        if let Some(cell) = row.cell() {
            return cells.extend_from_slice(cell);
        }
        let start = cells.len();
        match row.response_to_write() {
            Some(Response::Raw(bytes)) if matches!(self.of_type, Type::Base64(_)) => cell::push_sized(cells, bytes),
            // Responses in the text format, and those of calls that failed a condition, are still JSON. One that does
            // not fit the type becomes null.
            Some(Response::Json(json))
                if !row.is_unselected()
                    && (!self.reader.is_given || crate::Only::Ok.takes(row))
                    && self.reader.text(&self.of_type, json, cells).is_ok() => {}
            _ => {
                cells.truncate(start);
                cells.push(NULL);
            }
        }
    }

    fn add(&mut self, mut cells: &[u8]) {
        self.columns.iter_mut().for_each(|column| column.push(&mut cells));
        self.next += 1;
        if self.columns.iter().map(Column::size).sum::<usize>() >= BATCH_BYTES {
            self.end_batch();
        }
    }

    fn end_batch(&mut self) {
        let arrays = self.columns.iter_mut().map(Column::take).collect();
        self.batches.push(RecordBatch::try_new(self.schema(), arrays).expect("the columns were made for this schema"));
    }
}

impl fmt::Debug for ResultColumns {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ResultColumns").field("schema", &self.schema).finish_non_exhaustive()
    }
}
