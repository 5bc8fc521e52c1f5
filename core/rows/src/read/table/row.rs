//! One record of a table, and the parts of a call that its columns give.

use super::columns::TableColumns;
use super::lines::Line;
use super::records::Record;
use super::role::Role;
use crate::job::merged;
use crate::json;
use crate::read::json_call::add_metadata;
use crate::read::row::masked;
use crate::read::{Layout, Parts, Request, names};
use crate::value::Value;
use allcall_batch::{Bytes, Metadata, Status};
use allcall_schema::{CellOptions, Json, MessageDescriptor};
use std::borrow::Cow;
use std::sync::Arc;

pub(super) const REQUEST_AND_FIELDS: &str = "the row has both a `request` and cells for its fields";

/// A row of a table.
pub(crate) struct TableRow {
    pub(super) columns: Arc<TableColumns>,
    pub(super) record: Record,
    /// The cells, if they are not those of `record`.
    #[cfg(feature = "arrow")]
    pub(super) arrow: Option<crate::read::arrow::ArrowRow>,
    pub(super) metadata: Metadata,
    /// Why its cells cannot be trusted, or its headers cannot be sent.
    pub(super) fault: Option<Status>,
}

impl TableRow {
    pub(super) fn new(columns: Arc<TableColumns>, record: Record, fault: Option<Status>) -> Self {
        let mut row = Self {
            columns,
            record,
            #[cfg(feature = "arrow")]
            arrow: None,
            metadata: Metadata::new(),
            fault,
        };
        if row.fault.is_none() {
            match row.read_metadata() {
                Ok(metadata) => row.metadata = metadata,
                Err(status) => row.fault = Some(status),
            }
        } else if row.columns.setup.options.layout == Layout::Calls {
            row.clear_secrets();
        }
        row
    }

    pub(in crate::read) fn parts(&self) -> Parts<'_> {
        Parts {
            address: self.cell(&Role::Address),
            method: self.cell(&Role::Method),
            request: Some(Request::Cells(self)),
            metadata: self.metadata.clone(),
            fault: self.fault.as_ref(),
        }
    }

    /// The line of its header.
    pub(crate) fn header_line(&self) -> u64 {
        self.columns.header.line
    }

    /// The names under which [`to_json`](Self::to_json) gives the cells.
    pub(crate) fn copied_names(&self) -> impl Iterator<Item = &str> {
        self.copied().map(|at| self.columns.keys[at].as_str())
    }

    /// The request that the cells of its fields give over `base`, if any of them is filled in.
    pub(crate) async fn encode(
        &self,
        json: &Json,
        message: &MessageDescriptor,
        base: Option<&str>,
    ) -> Result<Option<Bytes>, Status> {
        #[cfg(feature = "arrow")]
        match self.arrow {
            Some(_) => return Box::pin(self.encode_arrow(json, message, base)).await,
            None => self.check_sheet_cells(message)?,
        }
        if self.columns.has_fields {
            let (columns, cells) = (self.columns.fields(message)?, Vec::from_iter(self.record.cells()));
            if columns.has_value(&cells) {
                let encoded = match base {
                    Some(base) => merged((json, message), &columns.to_json(&cells)?, base).await?,
                    None => json.encode_cells(&columns, &cells).await?,
                };
                return match self.whole_request() {
                    Some(_) => Err(Status::invalid_argument(REQUEST_AND_FIELDS)),
                    None => Ok(Some(encoded)),
                };
            }
        }
        Ok(None)
    }

    /// The `request` cell.
    pub(crate) fn whole_request(&self) -> Option<&str> {
        self.cell(&Role::Request)
    }

    pub(in crate::read) fn confirm_header(&self, message: &MessageDescriptor) -> Result<(), Status> {
        self.columns.confirm(message)
    }

    pub(in crate::read) fn size(&self) -> usize {
        #[cfg(feature = "arrow")]
        if let Some(arrow) = &self.arrow {
            return size_of::<Self>() + self.record.size() + arrow.size();
        }
        size_of::<Self>() + self.record.size()
    }

    /// An object from the header's names to the cells, without metadata or the secrets of the address.
    pub(in crate::read) fn to_json(&self) -> String {
        json::object(self.copied().map(|at| (&self.columns.keys[at], self.json_at(at))))
    }

    /// As [`to_json`](Self::to_json), for an expression.
    pub(in crate::read) fn value(&self) -> Value {
        #[cfg(feature = "arrow")]
        if self.is_typed() {
            let cells = self.copied().map(|at| (self.columns.keys[at].as_str(), self.value_at(at)));
            return Value(allcall_jq::Value::row(cells));
        }
        Value::of_cells(self.copied().map(|at| (self.columns.keys[at].as_str(), self.shown(at))))
    }

    /// The JSON of one of the cells that [`to_json`](Self::to_json) gives.
    pub(in crate::read) fn column(&self, name: &str) -> Option<String> {
        let at = names::find(name, self.copied().map(|at| (self.columns.keys[at].as_str(), at)))?;
        Some(self.json_at(at))
    }

    fn json_at(&self, at: usize) -> String {
        #[cfg(feature = "arrow")]
        if self.is_typed() {
            return self.value_at(at).to_json();
        }
        json::quoted(&self.shown(at))
    }

    pub(in crate::read) fn header_names(&self) -> &[String] {
        &self.columns.header.names
    }

    /// The line of its header as it was read, without its end.
    pub(in crate::read) fn header_source(&self) -> &str {
        self.columns.header.source.trim_end_matches(['\n', '\r'])
    }

    pub(in crate::read) fn separator(&self) -> u8 {
        self.columns.header.dialect.separator
    }

    /// Its lines as they were read, without the end of the last.
    pub(in crate::read) fn source(&self) -> &str {
        self.record.source().trim_end_matches(['\n', '\r'])
    }

    /// Its cells as they were read, also those that were emptied for their secrets.
    pub(in crate::read) fn source_cells(&self) -> Vec<String> {
        let line = Line { number: 0, text: self.source().to_owned(), is_rest_of_crlf: false, types: Vec::new() };
        let record = self.columns.header.dialect.record(line, || Ok(None));
        record.as_ref().unwrap_or(&self.record).cells().map(str::to_owned).collect()
    }

    pub(in crate::read) fn cell_options(&self) -> &CellOptions {
        &self.columns.cell_options
    }

    pub(super) fn shown(&self, at: usize) -> Cow<'_, str> {
        let cell = self.record.cell(at);
        if self.columns.roles[at] == Role::Address { masked(cell) } else { cell.into() }
    }

    fn copied(&self) -> impl Iterator<Item = usize> + Clone {
        let roles = &self.columns.roles;
        (0..roles.len()).filter(|&at| roles[at] != Role::Unnamed && !roles[at].is_metadata())
    }

    fn read_metadata(&self) -> Result<Metadata, Status> {
        let mut metadata = Metadata::new();
        for (role, cell) in self.call_cells() {
            if let Role::Header(name) = role {
                metadata.append(name, cell)?;
            }
        }
        if let Some(json) = self.cell(&Role::Metadata) {
            add_metadata(&mut metadata, json)?;
        }
        Ok(metadata)
    }

    /// Empties the cells of a malformed call into which a token, or an address with a secret, may have shifted.
    fn clear_secrets(&mut self) {
        let roles = &self.columns.roles;
        let missing = roles.len().saturating_sub(self.record.width());
        let shifted =
            roles.iter().position(Role::is_metadata).map_or(usize::MAX, |first| first.saturating_sub(missing));
        for at in 0..self.record.width() {
            let cell = self.record.cell(at);
            let may_be_address = cell.contains('@') || (cell.contains("://") && cell.contains(['?', '#']));
            if at >= shifted || (may_be_address && roles.get(at) != Some(&Role::Address)) {
                self.record.clear_cell(at);
            }
        }
    }

    fn cell(&self, wanted: &Role) -> Option<&str> {
        self.call_cells().find(|(role, _)| *role == wanted).map(|(_, cell)| cell)
    }

    /// The cells that are filled in, outside the columns of fields.
    fn call_cells(&self) -> impl Iterator<Item = (&Role, &str)> {
        let cells = self.columns.call_columns.iter().map(|&at| (&self.columns.roles[at], self.record.cell(at).trim()));
        cells.filter(|(_, cell)| !cell.is_empty())
    }
}
