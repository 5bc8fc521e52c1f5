//! The rows of a sheet or of Arrow, whose cells have types of their own.

use super::columns::TableColumns;
use super::lines::SheetType;
use super::records::Record;
use super::role::Role;
use super::row::TableRow;
use crate::read::arrow::ArrowRow;
use crate::read::options::CellKind;
use allcall_batch::{Bytes, Status};
use allcall_jq::Value;
use allcall_schema::{FieldFinder, Json, MessageDescriptor, Node, Tree, TreeEncoder};
use std::sync::Arc;

impl TableRow {
    /// The parts of a call are read from text, so the cells that give them are copied into a record.
    pub(in crate::read) fn of_arrow(columns: Arc<TableColumns>, arrow: ArrowRow) -> Self {
        let (mut record, mut fault) = (Record::default(), None);
        for &at in &columns.call_columns {
            let value = arrow.value(at).unwrap_or_else(|cause| {
                fault = Some(columns.unreadable(at, &cause));
                Value::null()
            });
            match value.node() {
                Node::Null => {}
                Node::Text(text) => record.set_cell(at, &text),
                // A whole request stays a value, unless it is bytes for a job without a schema.
                Node::Object if columns.roles[at] == Role::Request => {}
                Node::Bytes(_) => record.set_cell(at, value.to_json().trim_matches('"')),
                _ => record.set_cell(at, &value.to_json()),
            }
        }
        Self { arrow: Some(arrow), ..Self::new(columns, record, fault) }
    }

    pub(crate) fn arrow_schema(&self) -> Option<&arrow_schema::SchemaRef> {
        self.arrow.as_ref().map(ArrowRow::schema)
    }

    pub(crate) fn is_typed(&self) -> bool {
        self.columns.setup.options.cells != CellKind::Text
    }

    /// The value of a cell. One that cannot be read is only an error where it is used.
    pub(super) fn value_at(&self, column: usize) -> Value {
        self.readable_value(column).unwrap_or_else(|cause| Value::unreadable(&cause))
    }

    /// Fails for a sheet's error, such as `#N/A`, in a field of `message`. As text it could well be sent.
    pub(super) fn check_sheet_cells(&self, message: &MessageDescriptor) -> Result<(), Status> {
        let errors = self.record.types.iter().enumerate().filter(|(_, kind)| **kind == SheetType::Error);
        errors.map(|(at, _)| at).try_for_each(|at| self.field_value(at, message).map(drop))
    }

    /// As [`encode`](Self::encode), for a row of Arrow.
    pub(super) async fn encode_arrow(
        &self,
        json: &Json,
        message: &MessageDescriptor,
        base: Option<&str>,
    ) -> Result<Option<Bytes>, Status> {
        let (columns, roles) = (self.columns.fields(message)?, &self.columns.roles);
        let encode = |encoder: &mut TreeEncoder<'_>| {
            let cells = (0..roles.len()).map(|at| self.field_value(at, message)).collect::<Result<Vec<_>, _>>()?;
            let whole = roles.iter().position(|role| *role == Role::Request).map(|at| self.value_at(at));
            match (whole.filter(|whole| !whole.is_null()), columns.has_typed_value(&cells)) {
                (Some(_), true) => Err(Status::invalid_argument(super::row::REQUEST_AND_FIELDS)),
                (None, true) => columns.encode_typed(encoder, &cells, base).map(Some),
                (Some(whole), false) if whole.node() == Node::Object => {
                    encoder.encode(&whole, base, Some(self.cell_options())).map(Some)
                }
                (_, false) => Ok(None),
            }
        };
        json.encode_trees(message, encode).await
    }

    /// The value of a cell for the fields of `message`. One that cannot be read is null, unless it names a field.
    fn field_value(&self, column: usize, message: &MessageDescriptor) -> Result<Value, Status> {
        let Some(Role::Field(path)) = self.columns.roles.get(column) else { return Ok(Value::null()) };
        self.readable_value(column).or_else(|cause| match FieldFinder::new(message).is_field(path) {
            true => Err(self.columns.unreadable(column, &cause)),
            false => Ok(Value::null()),
        })
    }

    /// The value of a cell, or why it has none.
    fn readable_value(&self, column: usize) -> Result<Value, String> {
        let text = self.record.cell(column);
        if self.columns.roles[column] == Role::Address && !text.is_empty() {
            return Ok(Value::text(&self.shown(column)));
        }
        if let Some(row) = &self.arrow {
            return row.value(column);
        }
        Ok(match self.record.types.get(column).unwrap_or(&SheetType::Empty) {
            SheetType::Empty => Value::null(),
            SheetType::Text => Value::text(text),
            SheetType::Bool => Value::bool(text == "true"),
            SheetType::Number => match text.parse() {
                Ok(whole) => Value::whole(whole),
                Err(_) => text.replace(',', ".").parse().map_or_else(|_| Value::text(text), Value::float),
            },
            SheetType::Error => return Err(format!("the cell holds {text}")),
        })
    }
}

impl TableColumns {
    fn unreadable(&self, column: usize, cause: &str) -> Status {
        Status::invalid_argument(format!("column `{}`: {cause}", self.keys[column]))
    }
}
