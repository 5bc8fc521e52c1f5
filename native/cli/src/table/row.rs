//! One record, and the parts of a call that its columns give.

use super::role::Role;
use super::shape::Shape;
use allcall::schema::MessageDescriptor;
use allcall::{Metadata, Status};
use std::borrow::Cow;
use std::sync::Arc;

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

    /// The line of its header, and how many titles stand above that.
    pub(crate) fn header_place(&self) -> (u64, usize) {
        (self.shape.header.line, self.shape.header.titles)
    }

    /// Fails if its header, which may have been chosen without a schema, is not one for `message`.
    pub(crate) fn confirm_header(&self, message: &MessageDescriptor) -> Result<(), Status> {
        self.shape.confirm(message)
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

    /// For `--raw`: the `request` cell.
    pub(crate) fn raw_request(&self) -> Option<&str> {
        self.cell(&Role::Request)
    }

    /// An object from the header's names to the cells' text, without metadata and with the address as `mask` gives it.
    pub(crate) fn to_json(&self, mask: fn(&str) -> Cow<'_, str>) -> String {
        let cells = self.cells.iter().map(String::as_str).chain(std::iter::repeat(""));
        let named = (self.shape.keys.iter().zip(&self.shape.roles).zip(cells))
            .filter(|((_, role), _)| **role != Role::Unnamed && !role.is_metadata())
            .map(|((key, role), cell)| (key, if *role == Role::Address { mask(cell) } else { cell.into() }));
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
