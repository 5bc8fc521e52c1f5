//! From the events of a call that took a batch of rows to one result row for each of them.

use super::bisect::Parts;
use crate::tags::{InputRow, OfBatch, RowTag, Shown};
use crate::{ResultRow, counted};
use allcall_batch::support::lock;
use allcall_batch::{Code, Event, Outcome, Status};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

/// Of the rows of a failed call, only the first keeps a reply that is longer than this.
const LONGEST_REPEATED: usize = 4096;

/// The tag of such a call.
pub(super) struct BatchTag {
    pub(super) rows: Arc<[InputRow]>,
    /// The place of the call's address among those of its rows.
    pub(super) place: usize,
    pub(super) is_raw: bool,
    /// For a stream of replies, their results so far. Its check lets no more through than there are rows.
    pub(super) streamed: Option<Mutex<Vec<Shown>>>,
}

/// If `event` is of such a call, adds the rows that it ends to `out` and returns true.
pub(super) fn split(event: &Event, out: &mut VecDeque<ResultRow>) -> bool {
    match event {
        Event::Message(message) => {
            let Some(BatchTag { streamed: Some(results), .. }) = message.tag() else { return false };
            if let Some(Shown::Rows { responses, .. }) = message.value() {
                lock(results).extend_from_slice(responses);
            }
        }
        Event::Outcome(outcome) => {
            let Some(tag) = outcome.tag::<BatchTag>() else { return false };
            match outcome.value::<Parts>() {
                Some(Parts(parts)) => parts.iter().for_each(|(rows, part)| tag.add(&tag.rows[rows.clone()], part, out)),
                None => tag.add(&tag.rows, outcome, out),
            }
        }
        _ => return false,
    }
    true
}

pub(super) fn miscounted(results: u64, rows: u64) -> Status {
    let (results, rows) = (counted(results, "result"), counted(rows, "row"));
    Status::new(Code::FailedPrecondition, format!("the reply gives {results} for {rows}, and each row must get one"))
}

impl BatchTag {
    fn add(&self, rows: &[InputRow], outcome: &Outcome, out: &mut VecDeque<ResultRow>) {
        let (mut outcome, shown) = (outcome.clone(), outcome.value::<Shown>());
        let results = match (&self.streamed, shown) {
            _ if !outcome.is_ok() => Vec::new(),
            (Some(streamed), _) => std::mem::take(&mut *lock(streamed)),
            (None, Some(Shown::Rows { responses, .. })) => responses.clone(),
            (None, _) => Vec::new(),
        };
        if outcome.is_ok() && self.streamed.is_some() && results.len() != rows.len() {
            outcome.result = Err(miscounted(results.len() as u64, rows.len() as u64));
        }
        let is_long_failure = !outcome.is_ok() && shown.is_some_and(|shown| shown.size() > LONGEST_REPEATED);
        let mut results = results.into_iter().filter(|_| outcome.is_ok());
        out.extend(rows.iter().enumerate().map(|(at, row)| {
            let tag = RowTag { row: row.at(self.place), is_raw: self.is_raw, has_messages: false, method: None };
            let row = OfBatch { tag, response: results.next(), hides_response: is_long_failure && at > 0 };
            ResultRow::of_batch(outcome.clone(), row)
        }));
    }
}
