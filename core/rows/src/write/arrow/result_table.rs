//! From result rows of JSON Lines to record batches.

use super::cell::{self, END, SET};
use super::column::Column;
use super::from_json::Seen;
use super::result_types::{CallSoFar, REPLY, RESPONSE, ResultTypes, not_a_row};
use super::types::{Member, Members, Type};
use allcall_batch::Status;
use allcall_schema::parts::{Fault, Scanner};
use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_schema::{Schema, SchemaRef};
use std::sync::Arc;

/// Gathers result rows into record batches.
#[doc(hidden)]
pub struct ResultTable {
    /// Only the columns that are present.
    types: ResultTypes,
    schema: SchemaRef,
    leaves: usize,
    rows: Column,
    cell: Vec<u8>,
}

impl ResultTable {
    pub fn new(types: &ResultTypes) -> Self {
        let mut types = types.clone();
        types.columns.retain(|column| column.is_present);
        let members: Members = types.columns.iter().map(|one| Member::new(&one.name, one.of_type.clone())).collect();
        let schema = Arc::new(Schema::new(members.fields()));
        let row = Type::Struct(members);
        Self { types, schema, leaves: row.leaves(), rows: Column::new(&row), cell: Vec::new() }
    }

    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// How many columns it makes in a file.
    pub fn leaves(&self) -> usize {
        self.leaves
    }

    /// About how much memory its rows take.
    pub fn size(&self) -> usize {
        self.rows.size()
    }

    /// Adds one row of JSON Lines.
    ///
    /// # Errors
    /// If it does not fit until the types are [widened](ResultTypes::widen). It is then not added.
    pub fn push(&mut self, row: &str) -> Result<(), Status> {
        self.cell.clear();
        self.write_cell(&mut Scanner::new(row)).map_err(|fault| not_a_row(&fault))?;
        self.rows.push(&mut &self.cell[..]);
        Ok(())
    }

    /// The rows since the last batch.
    pub fn take(&mut self) -> RecordBatch {
        self.rows.take().as_struct().into()
    }

    fn write_cell(&mut self, json: &mut Scanner<'_>) -> Result<(), Fault> {
        let (types, out) = (&self.types, &mut self.cell);
        let (mut call, mut seen, mut next) = (CallSoFar::default(), Seen::default(), 0);
        let mut has_more = json.open_object()?;
        out.push(SET);
        while has_more {
            let name = json.name()?.text;
            if matches!(&*name, "method" | "code" | "sent") && types.note(&mut call, &name, json.clone().token()?.json)
            {
                return Err(Fault::new("its method is not one that the types are for"));
            }
            let is_whole_reply = name == RESPONSE
                && types.may_be_whole_reply(&call)
                && types.is_whole_reply(&call, json.clone().skip()?);
            let position = types.position(if is_whole_reply { REPLY } else { &name }, next);
            let position = position.filter(|&position| seen.insert(position));
            let position = position.ok_or_else(|| Fault::new("there is no column for it").in_field(&name))?;
            cell::push_count(out, position);
            types.reader().value(&types.columns[position].of_type, json, out).map_err(|fault| fault.in_field(&name))?;
            next = position + 1;
            has_more = json.has_more("}")?;
        }
        cell::push_count(out, END);
        json.end()
    }
}
