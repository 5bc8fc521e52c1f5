//! Keys: what identifies a row from one run to the next, and tells whether its content has changed.

mod content;
mod table;

pub use table::{KeyMatch, Keys};

use crate::Row;
use crate::value::Value;
use allcall_batch::{Address, Status};
use allcall_schema::{Node, Tree};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use std::{fmt, str::FromStr};
use xxhash_rust::xxh3::xxh3_128;

/// The most characters of a key that a message quotes.
const LONGEST_QUOTE: usize = 80;

/// The hash of a row's key. With 96 bits, two of a billion keys have the same one in about one job of 10^11.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct KeyHash([u8; 12]);

impl KeyHash {
    /// Fails for a row without a value in `column`.
    pub(crate) fn of(row: &Row, column: &str) -> Result<Self, Status> {
        let hash = xxh3_128(key_of(row, column)?.as_bytes()).to_le_bytes();
        Ok(Self(std::array::from_fn(|at| hash[at])))
    }

    /// A number for choosing the key's shard.
    pub(crate) fn shard_hash(self) -> u64 {
        u32::from_le_bytes(std::array::from_fn(|at| self.0[8 + at])).into()
    }

    /// A number for the table of keys, which is independent of the shard.
    fn bucket(self) -> u64 {
        u64::from_le_bytes(std::array::from_fn(|at| self.0[at]))
    }
}

/// A key is its text, so the number 7 in a Parquet file is the `7` in the CSV that was made of it.
fn key_of(row: &Row, column: &str) -> Result<String, Status> {
    let refuse = |cause: String| {
        let cause = match row.parts().fault {
            Some(fault) => Status::invalid_argument(format!("{cause}: {}", fault.message())).with_hint(fault.hint()),
            None => Status::invalid_argument(cause),
        };
        Err(row.located(cause))
    };
    let Some(json) = row.column(column) else {
        let names = row.value().member_names().unwrap_or_default();
        let nearest = allcall_schema::nearest_name(column, &names).map(|name| format!("; did you mean `{name}`?"));
        return refuse(format!("the row has no `{column}` to be its key{}", nearest.unwrap_or_default()));
    };
    let value = Value::untyped(&json).0;
    let key = match content::plain(value.node()) {
        Node::Null => String::new(),
        Node::Text(text) if text.trim().is_empty() => String::new(),
        Node::Text(text) => text.into_owned(),
        Node::Whole(whole) => whole.to_string(),
        _ => json,
    };
    if key.is_empty() { refuse(format!("the row's key, `{column}`, is empty")) } else { Ok(key) }
}

/// The error for a row whose key the row on `earlier_line` has too.
pub(crate) fn repeated(row: &Row, column: &str, earlier_line: Option<u64>) -> Status {
    let quote = String::from_iter(key_of(row, column).unwrap_or_default().chars().take(LONGEST_QUOTE));
    let first = earlier_line.map_or_else(String::new, |line| format!("; it is also on line {line}"));
    row.located(Status::invalid_argument(format!("the key `{column}` repeats the value `{quote}`{first}")))
}

/// The hashes of a row's key and of its content.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RowKey {
    pub(crate) key: KeyHash,
    content: [u8; 6],
}

impl RowKey {
    /// `addresses` count as content.
    pub(crate) fn new(key: KeyHash, row: &Row, addresses: &[Address]) -> Self {
        let hash = content::of_row(row, addresses).to_le_bytes();
        Self { key, content: std::array::from_fn(|at| hash[at]) }
    }

    /// For the row's call at `position` among its own, from 0.
    pub(crate) fn of_call(self, position: u64) -> CallKey {
        CallKey { row: self, position }
    }
}

/// What a result keeps of the row that it was made from: enough to [find](Keys::find) its call in a changed input.
///
/// As text it is 24 characters of base64url, and `.N` after them for all but the first call of a row. Every release
/// reads that text, and hashes a row alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CallKey {
    row: RowKey,
    position: u64,
}

impl CallKey {
    /// For the same row's call at `position` among its own.
    pub(crate) fn at(self, position: u64) -> Self {
        self.row.of_call(position)
    }
}

impl fmt::Display for CallKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&URL_SAFE_NO_PAD.encode([&self.row.key.0[..], &self.row.content].concat()))?;
        if self.position > 0 { write!(f, ".{}", self.position) } else { Ok(()) }
    }
}

impl FromStr for CallKey {
    type Err = Status;

    fn from_str(text: &str) -> Result<Self, Status> {
        let parse = || {
            let (hashes, position) = text.split_once('.').unwrap_or((text, "0"));
            let hashes = URL_SAFE_NO_PAD.decode(hashes).ok()?;
            let (key, content) = hashes.split_first_chunk()?;
            Some(RowKey { key: KeyHash(*key), content: content.try_into().ok()? }.of_call(position.parse().ok()?))
        };
        parse().ok_or_else(|| Status::invalid_argument("this is not the key of a call"))
    }
}
