//! What is known of an input before it is read.

use super::TableArgs;
use super::header::Clues;
use super::records::Broken;
use super::role::Role;
use allcall::Status;
use allcall::schema::{FieldFinder, MessageDescriptor};
use std::path::Path;

/// What each row of a file is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layout {
    /// A request.
    Requests,
    /// An address, a method, a request and metadata, each of which may be missing.
    Calls,
}

/// What the command line and the schema say of an input.
#[derive(Clone)]
pub(crate) struct Setup {
    /// The input's name, for messages.
    pub(crate) name: String,
    pub(crate) layout: Layout,
    pub(crate) args: TableArgs,
    /// The type of the requests, if it is known before the rows are read.
    pub(crate) request: Option<MessageDescriptor>,
    pub(crate) is_raw: bool,
    /// Whether `-d` gives the request of rows that have none.
    pub(crate) has_data: bool,
    /// Whether the next line may be long in coming.
    pub(crate) is_pipe: bool,
}

impl Setup {
    pub(super) fn role(&self, column: &str) -> Role {
        Role::of(column, self.layout, self.request.as_ref())
    }

    pub(super) fn is_known(&self, column: &str) -> bool {
        match self.role(column) {
            Role::Field(path) => self.request.as_ref().is_some_and(|message| FieldFinder::new(message).is_field(&path)),
            role => role != Role::Unnamed,
        }
    }

    pub(super) fn with_clues<T>(&self, search: impl FnOnce(&Clues<'_>) -> T) -> T {
        let is_known = |column: &str| self.is_known(column);
        // The other columns may be for methods that only the rows name.
        let is_decisive = |column: &str| matches!(self.role(column), Role::Address | Role::Method | Role::Request);
        let can_know = self.request.is_some() || self.is_raw || self.layout == Layout::Calls;
        search(&Clues {
            usual: self.args.usual_separator(Path::new(&self.name)),
            is_known: can_know.then_some(&is_known),
            is_decisive: self.is_pipe.then_some(&is_decisive),
        })
    }

    pub(super) fn located(&self, Broken { line, cause }: Broken) -> Status {
        Status::invalid_argument(format!("{}, line {line}: {cause}", self.name))
    }
}
