//! A job under way: its batch, and the result rows that come of it.

use super::input_progress::InputProgress;
use super::{Preview, Report, batch_results};
use crate::{Notes, ResultRow};
use allcall_batch::{Backlog, BoxFuture, BoxStream, Call, Dispatcher, Events, Stop};
use allcall_schema::{Json, Schema};
use futures_util::{FutureExt, Stream, StreamExt};
use std::collections::VecDeque;
use std::fmt;
use std::ops::Range;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

/// The result rows of a job: one for each call that was read, and one for each of their messages.
///
/// Nothing is sent until it is polled, and it reads its input only while it is polled. Dropping it aborts its calls.
#[must_use = "nothing is sent until the stream is polled"]
pub struct Run {
    events: Events<CountedCalls>,
    /// Decodes error details. A raw job has none.
    json: Option<Json>,
    /// A row whose details are being decoded.
    decoding: Option<BoxFuture<'static, ResultRow>>,
    /// A reply that makes several rows, and those that are yet to be yielded.
    splitting: Option<(ResultRow, Range<usize>)>,
    /// The rows of a batch that are yet to be yielded.
    of_batch: VecDeque<ResultRow>,
    progress: Arc<InputProgress>,
    preview: Preview,
    report: Report,
    notes: Notes,
}

/// What a [`Run`] starts from.
pub(super) struct Start {
    pub(super) dispatcher: Dispatcher,
    pub(super) json: Option<Json>,
    pub(super) progress: Arc<InputProgress>,
    pub(super) preview: Preview,
    /// How many calls there are, if that is known. With batches it is an estimate, by which waves are sized.
    pub(super) calls: Option<u64>,
    pub(super) report: Report,
    pub(super) notes: Notes,
}

impl Start {
    pub(super) fn run(self, calls: BoxStream<'static, Call>) -> Run {
        let Self { dispatcher, json, progress, preview, calls: length, report, notes } = self;
        let calls = CountedCalls { calls, left: length.and_then(|length| length.try_into().ok()) };
        Run {
            events: dispatcher.streams_from(calls),
            json,
            decoding: None,
            splitting: None,
            of_batch: VecDeque::new(),
            progress,
            preview,
            report,
            notes,
        }
    }
}

impl Run {
    /// What the first rows say of the run, for choosing the columns of its output.
    pub fn preview(&self) -> &Preview {
        &self.preview
    }

    /// The counts so far. Once the rows have ended, it also says whether the work was done.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// Why the batch stopped early or, under a quorum, whether that was reached.
    pub fn stopped(&self) -> Option<Stop> {
        self.events.stopped()
    }

    /// The calls that have ended, but whose rows wait for an earlier call.
    pub fn backlog(&self) -> Backlog {
        self.events.backlog()
    }

    /// The job's notes.
    pub fn notes(&self) -> &Notes {
        &self.notes
    }

    fn poll_row(&mut self, cx: &mut Context<'_>) -> Poll<Option<ResultRow>> {
        loop {
            if let Some(decoding) = &mut self.decoding {
                let row = ready!(decoding.poll_unpin(cx));
                self.decoding = None;
                return Poll::Ready(Some(row));
            }
            if let Some((row, items)) = &mut self.splitting {
                if let Some(item) = items.next() {
                    return Poll::Ready(Some(row.item(item)));
                }
                if let Some((row, _)) = self.splitting.take().filter(|(row, _)| row.outcome().is_some()) {
                    return Poll::Ready(Some(row));
                }
            }
            let row = match self.of_batch.pop_front() {
                None => match ready!(self.events.poll_next_unpin(cx)) {
                    Some(event) if self.preview.has_batches() && batch_results::split(&event, &mut self.of_batch) => {
                        continue;
                    }
                    event => event.map(ResultRow::new),
                },
                row => row,
            };
            match row {
                Some(row) if row.needs_details() => {
                    let json = self.json.get_or_insert_with(|| Schema::new().json()).clone();
                    let notes = self.notes.clone();
                    self.decoding = Some(Box::pin(async move {
                        let row = row.with_details(json.clone()).await;
                        notes.warn_of_replies(&json);
                        row
                    }));
                }
                Some(row) => match row.items() {
                    Some(items) => self.splitting = Some((row, 0..items)),
                    None => return Poll::Ready(Some(row)),
                },
                None => return Poll::Ready(None),
            }
        }
    }
}

impl Stream for Run {
    type Item = ResultRow;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<ResultRow>> {
        let row = ready!(self.poll_row(cx));
        let Self { report, progress, notes, preview, .. } = &mut *self;
        if let Some(row) = &row {
            report.add(row);
        } else {
            progress.complete(report);
            // A server may answer early because it has the data already, so this is no failure.
            if !preview.has_streams && progress.take_cut_short() > report.failed() {
                notes.warn("a server answered OK before all of the input was sent to it".to_owned(), None);
            }
        }
        Poll::Ready(row)
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run").field("report", &self.report).finish_non_exhaustive()
    }
}

/// Calls that tell their number, if it is known, so that a quorum is seen to be lost before they have all been read.
struct CountedCalls {
    calls: BoxStream<'static, Call>,
    left: Option<usize>,
}

impl Stream for CountedCalls {
    type Item = Call;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Call>> {
        let call = ready!(self.calls.poll_next_unpin(cx));
        self.left = self.left.map(|left| left.saturating_sub(1));
        Poll::Ready(call)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left.unwrap_or(0), self.left)
    }
}
