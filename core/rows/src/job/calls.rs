//! Turns rows into calls, one at a time.

use super::Job;
use super::batches::Batches;
use super::input::Input;
use super::input_progress::InputProgress;
use super::prepared::Prepared;
use super::routing::{Next, Routing};
use allcall_batch::{Call, Status};
use futures_util::{Stream, stream};
use std::sync::Arc;

/// The most unsent calls that get a row after a cancel. When rows are crossed with addresses, a few can be millions of calls.
const MOST_AFTER_CANCEL: usize = 20_000;

/// The calls of a run that are yet to be made.
pub(super) struct Calls {
    rows: Routing,
    batches: Option<Batches>,
    current: Option<Prepared>,
    /// The position, among its addresses, of the next one to call.
    next_place: usize,
    /// How many result rows have been made since a cancel.
    after_cancel: usize,
}

impl Calls {
    pub(super) fn new(job: Job, input: Input, progress: Arc<InputProgress>) -> Self {
        let batches = job.options.has_batches().then(|| Batches::new(job.options.most_batch_bytes()));
        Self { rows: Routing::new(job, input, progress), batches, current: None, next_place: 0, after_cancel: 0 }
    }

    pub(super) fn into_stream(self) -> impl Stream<Item = Call> {
        stream::unfold(Box::new(self), |mut calls| async move {
            match calls.next().await {
                Ok(Some((job, row, place))) => Some((job.call(row, place), calls)),
                Ok(None) => None,
                Err(error) => {
                    calls.rows.progress.fail(error);
                    None
                }
            }
        })
    }

    /// The row or batch of the next call, and the place of its address.
    pub(super) async fn next(&mut self) -> Result<Option<(&Job, &Prepared, usize)>, Status> {
        if self.rows.is_cancelled() {
            self.after_cancel += self.current.as_ref().map_or(1, Prepared::rows);
            if self.after_cancel > MOST_AFTER_CANCEL {
                return Ok(None);
            }
        }
        loop {
            if let Some(place) = self.next_address() {
                return Ok(self.current.as_ref().map(|row| (&self.rows.job, row, place)));
            }
            let next = match &mut self.batches {
                Some(batches) => Box::pin(batches.next(&mut self.rows)).await?,
                None => match self.rows.next(None).await? {
                    Next::Some(row) => Next::Some(row.alone().await),
                    Next::NotAtHand => Next::NotAtHand,
                    Next::End => Next::End,
                },
            };
            match next {
                Next::Some(row) => (self.current, self.next_place) = (Some(row), 0),
                Next::NotAtHand => return Ok(None),
                Next::End => {
                    self.rows.progress.end();
                    if let Err(unmatched) = self.rows.job.targets.exclusions().check_all_matched() {
                        self.rows.job.notes.warn(unmatched.message().to_owned(), None);
                    }
                    return Ok(None);
                }
            }
        }
    }

    /// The place of the current row's next address that this run calls. It also records how far the input has got.
    fn next_address(&mut self) -> Option<usize> {
        let (row, Routing { job, progress, next_index, .. }) = (self.current.as_ref()?, &self.rows);
        let places = self.next_place..row.addresses.len();
        let mut place = None;
        for candidate in places.filter(|&place| job.options.takes(row.first.index + place as u64)) {
            if !job.targets.exclusions().cover(&row.addresses[candidate]) {
                place = Some(candidate);
                break;
            }
            progress.exclude(row.rows() as u64);
        }
        self.next_place = place.map_or(row.addresses.len(), |place| place + 1);
        progress.reach(match self.next_place < row.addresses.len() {
            true => row.first.index + self.next_place as u64,
            false => self.batches.as_ref().and_then(Batches::next_index).unwrap_or(*next_index),
        });
        place
    }
}
