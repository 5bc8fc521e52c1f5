//! A job's rows, with a look at those that come next.

use crate::Row;
use allcall_batch::{BoxStream, Status};
use futures_util::stream::Fuse;
use futures_util::{FutureExt, StreamExt};
use std::collections::VecDeque;

/// The look ahead ends at this many rows, or fewer if they have this many bytes.
const AHEAD_ROWS: usize = 256;
const AHEAD_BYTES: usize = 256 << 10;

/// Rows in input order. An error is the last item.
pub(super) struct Input {
    ahead: VecDeque<Result<Row, Status>>,
    ahead_bytes: usize,
    rest: Fuse<BoxStream<'static, Result<Row, Status>>>,
    has_failed: bool,
}

impl Input {
    pub(super) fn new(rows: BoxStream<'static, Result<Row, Status>>) -> Self {
        Self { ahead: VecDeque::new(), ahead_bytes: 0, rest: rows.fuse(), has_failed: false }
    }

    pub(super) async fn next(&mut self) -> Option<Result<Row, Status>> {
        let Some(row) = self.ahead.pop_front() else { return self.read().await };
        self.ahead_bytes -= row.as_ref().map_or(0, Row::size);
        Some(row)
    }

    /// The rows that have been read and not yet taken.
    pub(super) fn ahead(&self) -> impl Iterator<Item = &Row> {
        self.ahead.iter().flatten()
    }

    /// The error that the rows ahead end in.
    pub(super) fn error_ahead(&self) -> Option<&Status> {
        self.ahead.back()?.as_ref().err()
    }

    /// Whether every row has been read, if not yet taken.
    pub(super) fn has_ended(&self) -> bool {
        self.rest.is_done() || self.has_failed
    }

    /// Waits for one more row to be ahead. Returns false at the end.
    pub(super) async fn read_one_ahead(&mut self) -> bool {
        let Some(row) = self.read().await else { return false };
        self.ahead_bytes += row.as_ref().map_or(0, Row::size);
        self.ahead.push_back(row);
        true
    }

    /// Waits until enough rows are ahead to tell what the input is like.
    pub(super) async fn read_ahead(&mut self) {
        while self.ahead.len() < AHEAD_ROWS && self.ahead_bytes < AHEAD_BYTES && self.read_one_ahead().await {}
    }

    /// As [`read_ahead`](Self::read_ahead), as far as it goes without waiting.
    pub(super) fn read_what_is_ready(&mut self) {
        self.read_ahead().now_or_never();
    }

    async fn read(&mut self) -> Option<Result<Row, Status>> {
        if self.has_failed {
            return None;
        }
        let row = self.rest.next().await?;
        self.has_failed = row.is_err();
        Some(row)
    }
}
