//! Gathers rows into batches, each of which makes one request under the limit of size.

use super::methods::Signature;
use super::prepared::Prepared;
use super::routing::{Next, RoutedRow, Routing};
use super::time_limit::TimeLimit;
use crate::{Notes, Row};
use allcall_batch::Status;
use std::collections::VecDeque;
use std::time::Duration;

/// A live input's batch is sent when no row has come for this long, or its first row has waited for the longer time.
const QUIET: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(1);
/// The most memory that the rows of one batch take, however small their request is.
const MOST_ROW_BYTES: usize = 32 << 20;
/// The share of the limit that a request aims at, since its size is only known once it is made.
const AIM: f64 = 0.97;

pub(super) struct Batches {
    /// The rows that have been read and are in no batch yet.
    waiting: VecDeque<RoutedRow>,
    /// How many of them, from the front, have been encoded alone.
    tried: usize,
    /// How many bytes of rows fill one request, estimated from the last request that was made.
    row_budget: usize,
    /// A limit on the rows of a batch. It is halved when the map fails on a batch, and doubled when it succeeds.
    most_rows: usize,
    /// How the input has ended, which is told once no row waits.
    end: Option<Result<(), Status>>,
    has_warned: bool,
}

impl Batches {
    pub(super) fn new(most_bytes: usize) -> Self {
        let row_budget = most_bytes.saturating_mul(16).max(1 << 20);
        Self { waiting: VecDeque::new(), tried: 0, row_budget, most_rows: usize::MAX, end: None, has_warned: false }
    }

    /// The index of the first call that is in no batch yet, if its row has been read.
    pub(super) fn next_index(&self) -> Option<u64> {
        self.waiting.front().map(|row| row.input.index)
    }

    /// The next batch, or the next row that cannot be sent, which then fails alone and in its place.
    pub(super) async fn next(&mut self, rows: &mut Routing) -> Result<Next<Prepared>, Status> {
        let mut count = self.gather(rows).await;
        if count == 0 {
            return match self.end.clone() {
                None => Ok(Next::NotAtHand),
                Some(Ok(())) => Ok(Next::End),
                Some(Err(error)) => Err(error),
            };
        }
        let most_bytes = rows.job.options.most_batch_bytes();
        loop {
            let Ok(signature) = self.waiting[0].signature.clone() else {
                return Ok(Next::Some(self.take(1).remove(0).alone().await));
            };
            let batch = Vec::from_iter(self.waiting.iter().take(count).map(|routed| &routed.row));
            let encoded = match signature.encode_batch(&batch).await {
                Ok(encoded) => encoded,
                Err(error) => {
                    count = self.leave_out_bad_rows(count, &signature, error, &rows.job.notes).await;
                    continue;
                }
            };
            let sizes = || encoded.messages().iter().map(|message| message.len());
            let (size, largest) = (sizes().sum::<usize>(), sizes().max().unwrap_or(0));
            let share = AIM * most_bytes as f64 / size.max(1) as f64;
            self.row_budget = (share * batch.into_iter().map(Row::size).sum::<usize>() as f64) as usize;
            if size >= most_bytes && count > 1 {
                count = ((share * count as f64) as usize).clamp(1, count - 1);
            } else if largest >= most_bytes {
                let cause = format!("its request alone has {largest} bytes, and must stay under {most_bytes}");
                self.fail(0, Status::invalid_argument(cause));
            } else {
                self.most_rows = self.most_rows.saturating_mul(2);
                return Ok(Next::Some(Prepared::of_batch(self.take(count), encoded)));
            }
        }
    }

    /// Reads until a batch waits, and returns its number of rows.
    async fn gather(&mut self, rows: &mut Routing) -> usize {
        let most_rows = rows.job.options.batch_rows.unwrap_or(usize::MAX).min(self.most_rows);
        let (mut count, mut size, mut due) = (0, 0, None::<TimeLimit>);
        // The last row may go over the budget. Otherwise an estimate that is too small could never grow.
        while count < most_rows && (count == 0 || size <= self.row_budget.min(MOST_ROW_BYTES)) {
            if count == self.waiting.len() && self.end.is_none() {
                let patience = (count > 0 && rows.job.options.is_live).then(|| {
                    let due =
                        due.get_or_insert_with(|| TimeLimit::from_now(rows.job.dispatcher.clock(), Some(LONGEST_WAIT)));
                    due.left().unwrap_or(QUIET).min(QUIET)
                });
                match rows.next(patience).await {
                    Ok(Next::Some(row)) => self.waiting.push_back(row),
                    Ok(Next::NotAtHand) => {}
                    Ok(Next::End) => self.end = Some(Ok(())),
                    Err(error) => self.end = Some(Err(error)),
                }
            }
            match self.waiting.get(count) {
                Some(row) if count == 0 && row.signature.is_err() => return 1,
                Some(row) if count == 0 || rows.can_join(&self.waiting[0], row) => size += row.row.size(),
                _ => break,
            }
            count += 1;
        }
        count
    }

    /// The first `count` rows make no request. Marks those that make none alone, and returns how many to try next.
    async fn leave_out_bad_rows(&mut self, count: usize, signature: &Signature, error: Status, notes: &Notes) -> usize {
        if count == 1 {
            self.fail(0, error);
            return 1;
        }
        for at in self.tried..count {
            if let Err(error) = signature.encode_batch(&[&self.waiting[at].row]).await {
                self.fail(at, error);
            }
        }
        self.tried = self.tried.max(count);
        if let Some(first_bad) = self.waiting.iter().take(count).position(|row| row.signature.is_err()) {
            return first_bad.max(1);
        }
        if !std::mem::replace(&mut self.has_warned, true) {
            let warning = format!("a batch is made smaller, since {count} rows make no request: {}", error.message());
            notes.warn(warning, error.hint());
        }
        self.most_rows = count / 2;
        count / 2
    }

    fn fail(&mut self, at: usize, cause: Status) {
        let routed = &mut self.waiting[at];
        routed.signature = Err(routed.row.located(cause));
    }

    fn take(&mut self, count: usize) -> Vec<RoutedRow> {
        self.tried = self.tried.saturating_sub(count);
        self.waiting.drain(..count).collect()
    }
}
