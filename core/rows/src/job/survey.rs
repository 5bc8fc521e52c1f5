//! Counts a job's calls before the first is made.

use super::Job;
use crate::Row;
use allcall_batch::{Address, Status};
use futures_util::{Stream, StreamExt, stream};
use std::pin::pin;

/// The calls that one row makes, from [`Job::survey`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct RowCalls<'a> {
    /// The row's position in the input, from 0.
    pub input_row: u64,
    /// The index of its call to the first of `addresses`. The others follow.
    pub first_index: u64,
    /// Where its calls go.
    pub addresses: &'a [Address],
}

impl Job {
    /// Goes through the input before the run, and tells `visit` which calls each row makes. It stops at an error.
    ///
    /// The job then knows how many calls there are. With that it can end as soon as a quorum is out of reach, size
    /// waves as shares, and refuse an excluded address that no row has.
    pub async fn survey(&mut self, rows: impl Stream<Item = Result<Row, Status>>, visit: impl FnMut(RowCalls<'_>)) {
        let own_addresses = rows.map(|row| row.map(|row| own_address(&row)));
        self.survey_addresses(own_addresses, visit).await;
    }

    /// As [`survey`](Self::survey), for rows that are held in memory.
    #[doc(hidden)]
    pub async fn survey_rows(&mut self, rows: &[Result<Row, Status>]) {
        self.survey_held(rows.iter().flatten().map(own_address).collect()).await;
    }

    /// As [`survey`](Self::survey), from the [own address](own_address) of every row.
    pub(super) async fn survey_held(&mut self, own_addresses: Vec<Option<String>>) {
        self.survey_addresses(stream::iter(own_addresses).map(Ok), |_| {}).await;
    }

    async fn survey_addresses(
        &mut self,
        own_addresses: impl Stream<Item = Result<Option<String>, Status>>,
        mut visit: impl FnMut(RowCalls<'_>),
    ) {
        let (mut own_addresses, mut input_row, mut first_index, mut excluded) = (pin!(own_addresses), 0, 0, 0);
        while let Some(Ok(own)) = own_addresses.next().await {
            let addresses = self.targets.of_row(input_row, own.as_deref()).await;
            visit(RowCalls { input_row, first_index, addresses: addresses.as_deref().unwrap_or_default() });
            excluded += self.count_excluded(first_index, addresses.as_deref().unwrap_or_default());
            // A row without any address makes one call, which fails.
            first_index += addresses.map_or(1, |addresses| addresses.len() as u64);
            input_row += 1;
        }
        self.length = Some(self.options.shard.share(first_index).saturating_sub(self.options.left_out() + excluded));
        #[cfg(feature = "jq")]
        if self.keyed.as_ref().is_some_and(super::keyed::Keyed::hides_length) {
            self.length = None;
        }
    }

    /// How many of a row's calls would be this run's to make, but are excluded.
    pub(super) fn count_excluded(&self, first_index: u64, addresses: &[Address]) -> u64 {
        let exclusions = self.targets.exclusions();
        let calls = (first_index..).zip(if exclusions.is_empty() { &[] } else { addresses });
        calls.filter(|&(index, address)| exclusions.cover(address) && self.options.takes(index)).count() as u64
    }
}

/// The address that a row brings, which is all that a survey needs of it.
pub(super) fn own_address(row: &Row) -> Option<String> {
    row.parts().address.map(str::to_owned)
}
