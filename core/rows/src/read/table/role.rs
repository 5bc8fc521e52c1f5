//! The meaning of a column's name.

use super::header::Clues;
use crate::Expression;
use crate::read::options::CellKind;
use crate::read::{InputFormat, Layout, Setup, names};
use allcall_schema::FieldFinder;
use std::cell::RefCell;

/// What a column is for.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Role {
    Address,
    Method,
    /// All headers, as a JSON object.
    Metadata,
    /// One header.
    Header(String),
    /// The whole request, as JSON or, without a schema, as base64.
    Request,
    /// A path into the request.
    Field(String),
    Unnamed,
}

impl Role {
    /// Whether its cells may hold a token.
    pub(super) fn is_metadata(&self) -> bool {
        matches!(self, Self::Metadata | Self::Header(_))
    }
}

/// Gives names their roles, by what is known of the input and of its requests.
pub(super) struct Roles<'a> {
    setup: &'a Setup,
    fields: Option<RefCell<FieldFinder>>,
}

impl<'a> Roles<'a> {
    pub(super) fn new(setup: &'a Setup) -> Self {
        Self { setup, fields: setup.request.as_ref().map(|message| FieldFinder::new(message).into()) }
    }

    pub(super) fn of(&self, name: &str) -> Role {
        let (head, rest) = name.split_once('.').map_or((name, None), |(head, rest)| (head, Some(rest.trim())));
        match (self.setup.options.layout, head.trim().to_ascii_lowercase().as_str(), rest) {
            (_, "", None) => Role::Unnamed,
            (Layout::Requests, "request", _) if self.is_field(head) => Role::Field(name.to_owned()),
            (_, "request", None) => Role::Request,
            (_, "request", Some(path)) => Role::Field(path.to_owned()),
            (Layout::Calls, "address", None) => Role::Address,
            (Layout::Calls, "method", None) => Role::Method,
            (Layout::Calls, "metadata", None) => Role::Metadata,
            (Layout::Calls, "metadata", Some(header)) => Role::Header(header.to_owned()),
            _ => Role::Field(name.to_owned()),
        }
    }

    /// Runs `search` with what tells this input's header from a title.
    pub(super) fn with_clues<T>(&self, search: impl FnOnce(&Clues<'_>) -> T) -> T {
        let Setup { options, request, is_raw, is_live, .. } = self.setup;
        let is_known = |column: &str| self.is_known(column);
        // Beside one of these, unknown columns are to be expected: they may be for methods that only the rows name.
        let is_decisive = |column: &str| matches!(self.of(column), Role::Address | Role::Method | Role::Request);
        let can_know = request.is_some() || self.map_code().is_some() || *is_raw || options.layout == Layout::Calls;
        let is_sheet = options.cells == CellKind::Sheet;
        search(&Clues {
            usual_separator: if options.format == InputFormat::Tsv && !is_sheet { b'\t' } else { b',' },
            is_separator_sure: is_sheet,
            has_quotes: options.has_quotes,
            is_known: can_know.then_some(&is_known),
            is_decisive: is_live.then_some(&is_decisive),
        })
    }

    /// Whether a column of this name is a field or another part of a call, or is named by the job.
    pub(super) fn is_known(&self, name: &str) -> bool {
        match self.of(name) {
            Role::Field(path) => {
                self.is_field(&path)
                    || names::is_among(name, &self.setup.kept)
                    || self.map_code().is_some_and(|code| names::is_read_by(name, code))
            }
            role => role != Role::Unnamed,
        }
    }

    fn map_code(&self) -> Option<&str> {
        self.setup.map.as_ref().and_then(Expression::code)
    }

    fn is_field(&self, path: &str) -> bool {
        self.fields.as_ref().is_some_and(|fields| fields.borrow_mut().is_field(path))
    }
}
