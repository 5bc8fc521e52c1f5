//! What is known of an input before it is read.

use super::options::CellKind;
use super::{Broken, ReadOptions};
use crate::{Expression, Notes};
use allcall_batch::Status;
use allcall_schema::MessageDescriptor;

/// The reading options, and what the job adds to them.
#[derive(Clone, Debug)]
pub(crate) struct Setup {
    pub(crate) options: ReadOptions,
    /// The type of the requests, if it is known before the rows are read.
    pub(crate) request: Option<MessageDescriptor>,
    /// Whether the job has no schema, so that a request is a base64 string.
    pub(crate) is_raw: bool,
    /// Whether the job has a request for the rows that have none.
    pub(crate) has_request: bool,
    /// What makes the requests of the rows, if their columns are not fields. The type of the requests is then not given.
    pub(crate) map: Option<Expression>,
    /// The columns that come back with the results, which need not be fields.
    pub(crate) kept: Vec<String>,
    /// Whether the next line may be long in coming, as from a pipe.
    pub(crate) is_live: bool,
    pub(crate) notes: Notes,
}

impl Setup {
    pub(crate) fn new(options: ReadOptions) -> Self {
        Self {
            options,
            request: None,
            is_raw: false,
            has_request: false,
            map: None,
            kept: Vec::new(),
            is_live: false,
            notes: Notes::default(),
        }
    }

    /// What messages count the input in.
    pub(super) fn unit(&self) -> &'static str {
        if self.options.cells == CellKind::Text { "line" } else { "row" }
    }

    /// Puts the input's name and the line before the message. Line 0 is the input as a whole.
    pub(super) fn located(&self, Broken { line, cause }: Broken) -> Status {
        match line {
            0 => cause.within(&self.options.name),
            _ => cause.within(format_args!("{}, {} {line}", self.options.name, self.unit())),
        }
    }
}
