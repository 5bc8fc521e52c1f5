//! How many calls a run makes, so that a quorum is known to be lost before they have all been read.

use super::args::CallArgs;
use crate::input::{Reader, Row, Source};
use allcall::Status;
use futures_util::{Stream, StreamExt};
use std::pin::Pin;
use std::task::{Context, Poll};

/// Counts the calls of a file, where a row without an address makes `width`. `None` if only running them can tell.
pub(super) async fn count(args: &CallArgs, source: &Source, reader: Reader, width: u64) -> Result<Option<u64>, Status> {
    let rows_are_calls = args.input.calls.is_some();
    let own_width = (args.batch.spread || !args.batch.each_ip).then_some(1);
    let count = move |file| {
        let has_address = |row: &Row| rows_are_calls && row.parts(true).address.is_some();
        let rows = reader.rows(Box::new(file)).map_while(Result::ok);
        rows.map(|row| if has_address(&row) { own_width } else { Some(width) }).sum::<Option<u64>>()
    };
    Ok(source.read_ahead(count).await?.flatten())
}

/// A stream that tells its length, if that is known.
pub(super) struct Counted<S> {
    items: Pin<Box<S>>,
    left: Option<usize>,
}

impl<S> Counted<S> {
    pub(super) fn new(items: S, length: Option<u64>) -> Self {
        Self { items: Box::pin(items), left: length.and_then(|length| length.try_into().ok()) }
    }
}

impl<S: Stream> Stream for Counted<S> {
    type Item = S::Item;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<S::Item>> {
        let item = std::task::ready!(self.items.poll_next_unpin(cx));
        self.left = self.left.map(|left| left.saturating_sub(1));
        Poll::Ready(item)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left.unwrap_or(0), self.left)
    }
}
