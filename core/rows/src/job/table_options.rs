//! The options of a job that puts a table through a service: how rows become requests, and what comes back with them.

use super::JobOptions;
use crate::Expression;
use allcall_batch::Status;

/// Most servers refuse a request of more than 4 MiB.
const USUAL_BATCH_BYTES: usize = (4 << 20) - 1024;

impl JobOptions {
    /// As [`request`](Self::request), and each row's own request is merged over it.
    ///
    /// Messages and maps are merged member by member. Any other value of the row replaces that of the base, and so
    /// does a list. Null and an empty cell replace nothing. A [raw](Self::raw) job cannot merge. A row that
    /// names another method than the job's goes without a base that does not fit that method.
    pub fn base(self, json: impl Into<Box<str>>) -> Self {
        Self { merges_request: true, ..self.request(json) }
    }

    /// Makes each request from a row, which need not fit the schema. A table's row is an object of its columns, whose
    /// text is typed by the field that it goes into.
    ///
    /// It must give one result. For a method that streams its requests, each result is a message of the row's call.
    pub fn map(self, map: Expression) -> Self {
        Self { map: Some(map), ..self }
    }

    /// Lets one call take up to this many rows in a row, if they go to the same place. The [map](Self::map) gets them
    /// as an array. Without a map, they are the messages of a method that streams its requests.
    ///
    /// Each input row still gets one result row. With [`each`](Self::each) its response is its own result, and a reply
    /// with another number of results fails its rows. Without that, the rows share the reply.
    pub fn batch(self, rows: impl Into<Option<usize>>) -> Self {
        Self { batch_rows: rows.into().map(|rows| rows.max(1)), ..self }
    }

    /// As [`batch`](Self::batch), with as many rows as keep a request under this size. Defaults to just under 4 MiB.
    pub fn batch_bytes(self, bytes: impl Into<Option<usize>>) -> Self {
        Self { batch_bytes: bytes.into(), ..self }
    }

    /// Whether a [batch](Self::batch) that is refused is halved until its bad rows stand alone. That sends the good
    /// rows again. It is given up for as long as everything fails. Defaults to false.
    pub fn bisect(self, bisect: bool) -> Self {
        Self { bisects: bisect, ..self }
    }

    /// Adds columns that come back as each result row's [input](crate::ResultRow::input). They need not be fields.
    pub fn keep(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        for column in columns.into_iter().map(Into::into) {
            if !self.kept.contains(&column) {
                self.kept.push(column);
            }
        }
        self
    }

    pub(super) fn base_request(&self) -> Option<&str> {
        self.request.as_deref().filter(|_| self.merges_request)
    }

    pub(super) fn has_batches(&self) -> bool {
        self.batch_rows.is_some() || self.batch_bytes.is_some()
    }

    pub(super) fn most_batch_bytes(&self) -> usize {
        self.batch_bytes.unwrap_or(USUAL_BATCH_BYTES)
    }

    /// Fails if the rows of a batch could not each get one result from a method of this kind.
    pub(super) fn check_batches(&self, streams_requests: bool, streams_replies: bool) -> Result<(), Status> {
        let cause = match self.stages.each {
            _ if !self.has_batches() && self.bisects => "there is nothing to bisect, since each call takes one row",
            _ if !self.has_batches() => return Ok(()),
            _ if self.map.is_none() && !streams_requests => {
                "the method takes one request, so a batch of rows needs a map that makes it"
            }
            _ if self.stages.are_pages() || self.stages.max_messages.is_some() || self.keeps_open => {
                "each row of a batch gets one result, so its call cannot have pages, end early or be kept open"
            }
            _ if streams_replies && self.bisects => "a batch cannot be bisected if its replies are a stream",
            None if streams_replies => {
                "the method streams its replies, so a batch needs an expression that gives each row's result; \
                 `.` takes one message for each row"
            }
            _ => return Ok(()),
        };
        Err(Status::invalid_argument(cause))
    }
}
