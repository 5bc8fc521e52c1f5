//! What a job attaches to its calls and their replies, and gets back with their events to make result rows of.

use allcall_batch::{Bytes, Method};
use std::num::NonZeroU64;
use std::sync::Arc;

/// What a result row knows of the input row that it comes from.
#[derive(Clone, Debug, Default)]
pub(crate) struct InputRow {
    /// The position of its call among all the calls of the input, also those that this run leaves out. A call that
    /// takes a batch of rows has a position for each.
    pub(crate) index: u64,
    /// Its own position in the input.
    pub(crate) position: u64,
    /// The line that it starts on, if a reader gave it.
    pub(crate) line: Option<NonZeroU64>,
    /// The JSON of the columns that come back.
    pub(crate) kept: Option<Arc<str>>,
    #[cfg(feature = "jq")]
    pub(crate) key: Option<crate::CallKey>,
}

impl InputRow {
    /// The memory that it points to.
    pub(crate) fn size(&self) -> usize {
        self.kept.as_ref().map_or(0, |kept| kept.len())
    }

    /// The same row, for its call to the address at this `place` among its addresses.
    pub(crate) fn at(&self, place: usize) -> Self {
        Self {
            index: self.index + place as u64,
            #[cfg(feature = "jq")]
            key: self.key.map(|key| key.at(place as u64)),
            ..self.clone()
        }
    }
}

/// The tag of a job's call: what its rows need besides the call's events.
#[derive(Clone, Debug)]
pub(crate) struct RowTag {
    pub(crate) row: InputRow,
    /// Whether its replies are shown as base64, for want of a schema.
    pub(crate) is_raw: bool,
    /// Whether its responses are in rows of their own, before the row of its outcome.
    pub(crate) has_messages: bool,
    /// For the rows of its messages, since only an outcome names it.
    pub(crate) method: Option<Method>,
}

/// The value that a job's check makes of a reply.
#[derive(Clone, Debug)]
pub(crate) enum Shown {
    Json(String),
    /// The whole reply of a failed call, in a job whose other rows have only what is selected.
    Unselected(String),
    Bytes(Bytes),
    /// A value for a column of Arrow.
    #[cfg(feature = "arrow")]
    Cell(Bytes),
    /// A row for each of these, which may be none.
    Rows {
        first_seq: u64,
        responses: Vec<Shown>,
    },
}

impl Shown {
    /// What is left of a response that was selected away.
    pub(crate) fn nothing() -> Self {
        Self::Rows { first_seq: 0, responses: Vec::new() }
    }

    /// The memory that it points to.
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Json(json) | Self::Unselected(json) => json.capacity(),
            Self::Bytes(bytes) => bytes.len(),
            #[cfg(feature = "arrow")]
            Self::Cell(cell) => cell.len(),
            Self::Rows { responses, .. } => responses.iter().map(|one| size_of::<Self>() + one.size()).sum(),
        }
    }
}

/// One of the rows that a call took together. The call's own tag is about them all.
#[derive(Clone, Debug)]
pub(crate) struct OfBatch {
    pub(crate) tag: RowTag,
    /// Its own response. Without one, it shares that of the call.
    pub(crate) response: Option<Shown>,
    pub(crate) hides_response: bool,
}
