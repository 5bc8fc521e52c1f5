//! A job whose rows have keys: checking them, and choosing each row's shard.

use super::{Job, JobOptions, Shard};
use crate::keys::{self, CallKey, KeyHash, RowKey};
use crate::{Keys, Row};
use allcall_batch::{Address, Status};
use futures_util::{Stream, StreamExt};
use std::ops::Range;
use std::pin::pin;

/// What a job with a key has besides its options.
pub(super) struct Keyed {
    column: String,
    /// This run's shard, which goes by the hash of each row's key and not by the indices of its calls.
    shard: Shard,
    /// The keys so far. `None` once those of the whole input have been checked.
    seen: Option<Keys>,
}

impl Keyed {
    /// Takes the key out of `options`, and with it the shard.
    pub(super) fn of(options: &mut JobOptions) -> Option<Self> {
        let column = options.key.take()?;
        Some(Self { column, shard: std::mem::take(&mut options.shard), seen: Some(Keys::default()) })
    }

    /// Whether only the rows that are yet to be read can tell how many calls are this shard's.
    pub(super) fn hides_length(&self) -> bool {
        self.shard.count() > 1 && self.seen.is_some()
    }
}

impl JobOptions {
    /// Identifies each row by this column, which is also [kept](Self::keep). Each result then has a
    /// [key](crate::ResultRow::key), by which a later run [finds](Keys::find) its row in an input that has changed.
    ///
    /// A key that is missing, empty or repeated ends the run; [`Job::read_keys`] finds it before any call. A
    /// [shard](Self::shard) takes a share of the keys, so that a row stays in its shard wherever it stands.
    pub fn key(self, column: impl Into<String>) -> Self {
        let column = column.into();
        Self { key: Some(column.clone()), ..self.keep([column]) }
    }
}

impl Job {
    /// Goes through the input before the run, and checks its [keys](JobOptions::key). The run must get the same rows.
    ///
    /// To resume, [find](Keys::find) each earlier OK result among them, and [skip](Self::skip) the calls that are the same.
    ///
    /// # Errors
    /// If the job has no key, a key is missing, empty or repeated, or the input cannot be read to its end.
    pub async fn read_keys(&mut self, rows: impl Stream<Item = Result<Row, Status>>) -> Result<Keys, Status> {
        let keyed = self.keyed.as_mut().ok_or_else(|| Status::invalid_argument("the job has no key"))?;
        keyed.seen = Some(Keys::default());
        let (mut rows, mut position, mut first_index) = (pin!(rows), 0, 0);
        while let Some(row) = rows.next().await.transpose()? {
            // A row without any address makes one call, which fails.
            let addresses = self.targets.of_row(position, row.parts().address).await;
            let calls = first_index..first_index + addresses.as_ref().map_or(1, |addresses| addresses.len() as u64);
            (position, first_index) = (position + 1, calls.end);
            self.check_key(&row, addresses.as_deref().unwrap_or_default(), calls)?;
        }
        Ok(self.keyed.as_mut().and_then(|keyed| keyed.seen.take()).unwrap_or_default())
    }

    /// Takes the next row, whose calls have these indices, unless the keys have been checked already.
    pub(super) fn check_key(&mut self, row: &Row, addresses: &[Address], calls: Range<u64>) -> Result<(), Status> {
        let addresses = self.addresses_as_content(row, addresses);
        let Some(Keyed { column, shard, seen: Some(seen) }) = &mut self.keyed else { return Ok(()) };
        let key = KeyHash::of(row, column)?;
        if let Some(line) = seen.line_of(key) {
            return Err(keys::repeated(row, column, line));
        }
        seen.push(RowKey::new(key, row, addresses), row.line(), calls.end - calls.start)?;
        if !shard.takes(key.shard_hash()) {
            for index in calls {
                self.options.of_other_shards.insert(index);
            }
        }
        Ok(())
    }

    /// The key of a row's first call.
    pub(super) fn call_key(&self, row: &Row, addresses: &[Address]) -> Result<Option<CallKey>, Status> {
        let Some(Keyed { column, .. }) = &self.keyed else { return Ok(None) };
        let key = RowKey::new(KeyHash::of(row, column)?, row, self.addresses_as_content(row, addresses));
        Ok(Some(key.of_call(0)))
    }

    /// The addresses that count as a part of the row's content, so that a resumed job sends a row again if they differ.
    ///
    /// They count where the row decides them: by its position among paired rows, or by an address of its own.
    fn addresses_as_content<'a>(&self, row: &Row, addresses: &'a [Address]) -> &'a [Address] {
        let is_own = || self.options.pairing != super::Pairing::Spread && row.parts().address.is_some();
        if self.keyed.is_some() && (self.targets.paired_length().is_some() || is_own()) { addresses } else { &[] }
    }
}
