//! One record, and the parts of a call that its columns give.

use super::Layout;
use allcall::schema::{CellOptions, Columns, MessageDescriptor};
use allcall::{Metadata, Status};
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

/// What a column is for.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Role {
    Address,
    Method,
    /// All headers, as a JSON object.
    Metadata,
    /// One header.
    Header(String),
    /// The whole request, as JSON or, for `--raw`, base64.
    Request,
    /// A path into the request.
    Field(String),
    Unnamed,
}

impl Role {
    pub(super) fn of(name: &str, layout: Layout, request: Option<&MessageDescriptor>) -> Self {
        let (head, rest) = name.split_once('.').map_or((name, None), |(head, rest)| (head, Some(rest.trim())));
        let is_field = || request.is_some_and(|message| Columns::is_field(message, head));
        match (layout, head.trim().to_ascii_lowercase().as_str(), rest) {
            (_, "", None) => Self::Unnamed,
            (Layout::Requests, _, _) if is_field() => Self::Field(name.to_owned()),
            (_, "request", None) => Self::Request,
            (_, "request", Some(path)) => Self::Field(path.to_owned()),
            (Layout::Calls, "address", None) => Self::Address,
            (Layout::Calls, "method", None) => Self::Method,
            (Layout::Calls, "metadata", None) => Self::Metadata,
            (Layout::Calls, "metadata", Some(header)) => Self::Header(header.to_owned()),
            _ => Self::Field(name.to_owned()),
        }
    }
}

/// What all the rows of a file share.
pub(super) struct Shape {
    pub(super) names: Vec<String>,
    pub(super) roles: Vec<Role>,
    pub(super) options: CellOptions,
    /// By the request's type, since each row may have its own method.
    pub(super) columns: Mutex<HashMap<String, Result<Arc<Columns>, Status>>>,
}

impl Shape {
    pub(super) fn columns(&self, message: &MessageDescriptor) -> Result<Arc<Columns>, Status> {
        let mut known = self.columns.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(columns) = known.get(message.full_name()) {
            return columns.clone();
        }
        let paths: Vec<&str> =
            self.roles.iter().map(|role| if let Role::Field(path) = role { path } else { "" }).collect();
        let columns = Columns::new(message, &paths, &self.options).map(Arc::new);
        known.insert(message.full_name().to_owned(), columns.clone());
        columns
    }
}

/// A record of a CSV or TSV file.
pub(crate) struct Row {
    pub(super) shape: Arc<Shape>,
    pub(super) line: u64,
    pub(super) cells: Vec<String>,
    /// Why its cells cannot be trusted.
    pub(super) fault: Option<Status>,
}

impl Row {
    /// The line that it starts on.
    pub(crate) fn line(&self) -> u64 {
        self.line
    }

    /// Roughly the memory that it takes.
    pub(crate) fn size(&self) -> usize {
        self.cells.iter().map(|cell| cell.len() + 40).sum()
    }

    pub(crate) fn address(&self) -> Option<&str> {
        self.cell(&Role::Address)
    }

    pub(crate) fn method(&self) -> Option<&str> {
        self.cell(&Role::Method)
    }

    /// The `metadata` cell, which holds a JSON object.
    pub(crate) fn metadata_json(&self) -> Option<&str> {
        self.cell(&Role::Metadata)
    }

    /// The `metadata.NAME` cells. This is also where a malformed record fails, whatever is asked of it next.
    pub(crate) fn metadata(&self) -> Result<Metadata, Status> {
        self.fault.clone().map_or(Ok(()), Err)?;
        let mut metadata = Metadata::new();
        for (role, cell) in self.filled() {
            if let Role::Header(name) = role {
                metadata.append(name, cell)?;
            }
        }
        Ok(metadata)
    }

    /// The request as JSON, or `None` if the command line is to give it.
    pub(crate) fn request(&self, message: &MessageDescriptor) -> Result<Option<String>, Status> {
        self.fault.clone().map_or(Ok(()), Err)?;
        let has_fields = self.shape.roles.iter().any(|role| matches!(role, Role::Field(_)));
        let from_fields = has_fields.then(|| self.shape.columns(message)?.to_json(&self.cells)).transpose()?;
        match (self.cell(&Role::Request), from_fields.filter(|json| json != "{}")) {
            (Some(_), Some(_)) => {
                Err(Status::invalid_argument("the row has both a `request` and cells for its fields"))
            }
            (Some(whole), None) => Ok(Some(whole.to_owned())),
            (None, from_fields) => Ok(from_fields),
        }
    }

    /// For `--raw`: the `request` cell, or that of the only other column.
    pub(crate) fn raw_request(&self) -> Result<Option<&str>, Status> {
        let mut fields = self.shape.roles.iter().filter(|role| matches!(role, Role::Field(_)));
        match (fields.next(), fields.next()) {
            (Some(only), None) if !self.shape.roles.contains(&Role::Request) => Ok(self.cell(only)),
            (Some(_), Some(_)) if !self.shape.roles.contains(&Role::Request) => Err(Status::invalid_argument(
                "with --raw, columns cannot name fields; give the request as base64 in a column named `request`",
            )),
            _ => Ok(self.cell(&Role::Request)),
        }
    }

    /// An object from the header's names to the cells' text.
    pub(crate) fn to_json(&self) -> String {
        let named = self.shape.names.iter().zip(&self.cells).filter(|(name, _)| !name.is_empty());
        let mut json = Vec::new();
        serde::Serializer::collect_map(&mut serde_json::Serializer::new(&mut json), named)
            .expect("strings are valid JSON");
        String::from_utf8(json).expect("JSON is UTF-8")
    }

    fn cell(&self, wanted: &Role) -> Option<&str> {
        self.filled().find(|(role, _)| *role == wanted).map(|(_, cell)| cell)
    }

    fn filled(&self) -> impl Iterator<Item = (&Role, &str)> {
        self.shape.roles.iter().zip(self.cells.iter().map(|cell| cell.trim())).filter(|(_, cell)| !cell.is_empty())
    }
}
