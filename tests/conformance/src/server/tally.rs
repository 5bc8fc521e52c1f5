//! What the server has seen of the requests that scripts ask it to track.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

#[derive(Default)]
struct Tally {
    started: usize,
    open: usize,
    most_open: usize,
    chunks_sent: usize,
}

#[derive(Clone, Default)]
pub(super) struct Tallies(Arc<Mutex<HashMap<String, Tally>>>);

impl Tallies {
    pub(super) fn track(&self, key: &str) -> Tracked {
        let position = self.change(key, |tally| {
            tally.started += 1;
            tally.open += 1;
            tally.most_open = tally.most_open.max(tally.open);
            tally.started
        });
        Tracked { tallies: self.clone(), key: key.to_owned(), position }
    }

    pub(super) fn report(&self, key: &str) -> String {
        self.change(key, |tally| format!("{} {} {} {}", tally.started, tally.open, tally.most_open, tally.chunks_sent))
    }

    fn change<T>(&self, key: &str, change: impl FnOnce(&mut Tally) -> T) -> T {
        change(self.0.lock().expect("no holder panics").entry(key.to_owned()).or_default())
    }
}

/// A request that counts as open until this is dropped.
pub(super) struct Tracked {
    tallies: Tallies,
    key: String,
    /// Among the requests under its key, from 1.
    pub(super) position: usize,
}

impl Tracked {
    pub(super) fn count_chunk(&self) {
        self.tallies.change(&self.key, |tally| tally.chunks_sent += 1);
    }
}

impl Drop for Tracked {
    fn drop(&mut self) {
        self.tallies.change(&self.key, |tally| tally.open -= 1);
    }
}
