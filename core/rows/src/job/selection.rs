//! Which of an input's calls one run makes.

use allcall_batch::Status;
use rustc_hash::FxHashMap;
use std::{fmt, str::FromStr};

/// The calls that one of several runs takes: those whose index is its number, modulo their count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    number: u64,
    count: u64,
}

impl Shard {
    /// Shard `number` of `count`, from 0.
    pub fn new(number: u64, count: u64) -> Result<Self, Status> {
        if number < count { Ok(Self { number, count }) } else { Err(malformed()) }
    }

    /// How many shards there are.
    pub fn count(self) -> u64 {
        self.count
    }

    /// How many of `calls` it takes.
    pub fn share(self, calls: u64) -> u64 {
        calls.saturating_sub(self.number).div_ceil(self.count)
    }

    pub(super) fn takes(self, index: u64) -> bool {
        self.count == 1 || index % self.count == self.number
    }
}

/// The only shard, which takes every call.
impl Default for Shard {
    fn default() -> Self {
        Self { number: 0, count: 1 }
    }
}

/// Reads `I/N`.
impl FromStr for Shard {
    type Err = Status;

    fn from_str(text: &str) -> Result<Self, Status> {
        let numbers = text.split_once('/').and_then(|(i, n)| Some((i.trim().parse().ok()?, n.trim().parse().ok()?)));
        let (number, count) = numbers.ok_or_else(malformed)?;
        Self::new(number, count)
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.count)
    }
}

fn malformed() -> Status {
    Status::invalid_argument("write a shard as I/N with I from 0 to N-1, as in 0/4")
}

/// A set of call indices, at about a bit for each.
#[derive(Clone, Debug, Default)]
pub struct IndexSet {
    /// Each word holds 64 indices.
    words: FxHashMap<u64, u64>,
    len: u64,
}

impl IndexSet {
    /// Adds `index`, and says whether it is new.
    pub fn insert(&mut self, index: u64) -> bool {
        let is_new = !self.contains(index);
        *self.words.entry(index / 64).or_default() |= 1 << (index % 64);
        self.len += u64::from(is_new);
        is_new
    }

    /// Whether the set has `index`.
    pub fn contains(&self, index: u64) -> bool {
        self.words.get(&(index / 64)).is_some_and(|bits| bits >> (index % 64) & 1 == 1)
    }

    /// How many indices it has.
    pub fn len(&self) -> u64 {
        self.len
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }
}
