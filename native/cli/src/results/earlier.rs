//! The rows that earlier runs left: which of them stay, and under which index.

use super::placement::Placement;
use super::records::{Record, Syntax, scan, write_with_index};
use super::stamp::{Parts, Stamp, partial_length};
use crate::input::Source;
use allcall::rows::{IndexSet, KeyMatch, Keys};
use std::collections::BTreeSet;
use std::io::{self, BufRead, Write};
use std::net::SocketAddr;

/// What a result file holds. The default is that of a file of which nothing stays.
#[derive(Default)]
pub(super) struct Earlier {
    /// The calls of today's input that have an OK row, by today's index.
    pub(super) done: IndexSet,
    keys: Option<Keys>,
    /// The OK calls whose key has left the input, by their index in the file, in order. They follow today's calls.
    pub(super) left_over: Vec<u64>,
    /// How many failed calls have a key that has left the input.
    pub(super) failed_and_gone: u64,
    pub(super) header: Vec<u8>,
    /// How the input was read for the rows that stay.
    pub(super) readings: BTreeSet<String>,
    pub(super) placement: Placement,
    pub(super) has_streams: bool,
    pub(super) has_unary: bool,
    /// The length of all rows and the header.
    pub(super) length: u64,
    /// Whether some row within that length must go, or needs another index.
    pub(super) needs_rewriting: bool,
}

impl Earlier {
    /// Reads a file's rows. Fails if they are of another job.
    pub(super) fn read(
        rows: impl BufRead,
        syntax: Syntax,
        stamp: &Stamp,
        input: Option<&Source>,
        keys: Option<Keys>,
    ) -> io::Result<Self> {
        let mut earlier = Self { keys, ..Self::default() };
        // Of the stamps from an open pipe, only the one that covers most of it is checked, since it covers the others.
        let (mut longest_partial, mut checked) = ((0, None), String::new());
        let remainder = scan(rows, syntax, |record, bytes| {
            let parts = Parts::of(record.job);
            if parts.digest != checked || checked.is_empty() {
                match partial_length(parts.digest) {
                    Some(length) if length < longest_partial.0 => {}
                    Some(length) => longest_partial = (length, Some(parts.digest.to_owned())),
                    None => stamp.check(parts.digest, input).map_err(io::Error::other)?,
                }
                parts.digest.clone_into(&mut checked);
            }
            earlier.length += bytes.len() as u64;
            earlier.add(&record, &parts, syntax, stamp)
        })?;
        for job in longest_partial.1.iter().chain(&remainder.unended_job) {
            stamp.check(job, input).map_err(io::Error::other)?;
        }
        if earlier.done.is_empty() && earlier.left_over.is_empty() {
            return Ok(Self { failed_and_gone: earlier.failed_and_gone, ..Self::default() });
        }
        let calls = earlier.keys.as_ref().map_or(0, Keys::calls);
        earlier.left_over.sort_unstable();
        earlier.needs_rewriting |= (calls..).zip(&earlier.left_over).any(|(now, &before)| now != before);
        earlier.left_over.dedup();
        earlier.length += remainder.header.len() as u64;
        earlier.needs_rewriting |= remainder.torn_at.is_some_and(|offset| offset < earlier.length);
        Ok(Self { header: remainder.header, ..earlier })
    }

    fn add(&mut self, record: &Record<'_>, parts: &Parts<'_>, syntax: Syntax, stamp: &Stamp) -> io::Result<()> {
        let &Record { index, ref address, code, has_response, .. } = record;
        let (found, is_ok) = (self.find(index, parts)?, code == Some(0));
        if is_ok && found != KeyMatch::Changed && !self.readings.contains(parts.readings) {
            self.readings.insert(parts.readings.to_owned());
        }
        // A row of an older file does not name its input row. Its index could then have the same address by chance,
        // so the addresses of failed rows are compared too.
        if stamp.names_input_rows() && (is_ok || (parts.input_row.is_none() && address.parse::<SocketAddr>().is_ok())) {
            self.placement.add(index, parts.input_row, address);
        }
        // In CSV, an empty reply cannot be told from none.
        self.has_streams |= code.is_none() || (is_ok && !has_response && syntax == Syntax::Jsonl);
        self.has_unary |= is_ok && has_response;
        let stays_as_it_is = match found {
            KeyMatch::Same(now) => is_ok && self.done.insert(now) && now == index,
            KeyMatch::Gone if is_ok => {
                self.left_over.push(index);
                true
            }
            _ => false,
        };
        self.failed_and_gone += u64::from(found == KeyMatch::Gone && code.is_some() && !is_ok);
        self.needs_rewriting |= !stays_as_it_is;
        Ok(())
    }

    /// Which of today's calls a row is for.
    fn find(&self, index: u64, parts: &Parts<'_>) -> io::Result<KeyMatch> {
        let Some(keys) = &self.keys else { return Ok(KeyMatch::Same(index)) };
        let key = parts.key.and_then(|key| key.parse().ok());
        key.map(|key| keys.find(&key)).ok_or_else(|| io::Error::other(format!("the row of index {index} has no key")))
    }

    /// Copies the rows that stay, each with today's index.
    pub(super) fn copy(&self, rows: impl BufRead, syntax: Syntax, out: &mut impl Write) -> io::Result<()> {
        let (calls, mut ended) = (self.keys.as_ref().map_or(0, Keys::calls), IndexSet::default());
        out.write_all(&self.header)?;
        let copy_row = |Record { index, code, job, .. }: Record<'_>, bytes: &[u8]| {
            let now = match self.find(index, &Parts::of(job))? {
                KeyMatch::Same(now) => self.done.contains(now).then_some(now),
                KeyMatch::Gone => self.left_over.binary_search(&index).ok().map(|rank| calls + rank as u64),
                _ => None,
            };
            match (now, code) {
                (Some(now), None) => write_with_index(bytes, syntax, now, out),
                (Some(now), Some(0)) if ended.insert(now) => write_with_index(bytes, syntax, now, out),
                _ => Ok(()),
            }
        };
        scan(rows, syntax, copy_row).map(drop)
    }
}
