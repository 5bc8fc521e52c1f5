//! A connection's streams, by id.

use super::stream::Stream;
use foldhash::fast::FixedState;
use slab::Slab;
use std::collections::HashMap;

/// A new stream takes the slot that was freed last, which is still in the processor's cache.
#[derive(Default)]
pub(super) struct StreamTable {
    streams: Slab<Stream>,
    /// The client picks the ids, so the hash needs no secret.
    slots: HashMap<u32, u32, FixedState>,
    /// The id and the slot that were last looked up, since a reply's frames mostly come together. No id is 0.
    last: (u32, u32),
}

impl StreamTable {
    pub(super) fn is_empty(&self) -> bool {
        self.streams.is_empty()
    }

    #[inline]
    pub(super) fn insert(&mut self, id: u32, stream: Stream) {
        let slot = self.streams.insert(stream);
        self.slots.insert(id, slot as u32);
    }

    pub(super) fn get(&self, id: u32) -> Option<&Stream> {
        self.streams.get(*self.slots.get(&id)? as usize)
    }

    /// `id` must not be 0.
    #[inline]
    pub(super) fn get_mut(&mut self, id: u32) -> Option<&mut Stream> {
        if self.last.0 != id {
            self.last = (id, *self.slots.get(&id)?);
        }
        self.streams.get_mut(self.last.1 as usize)
    }

    #[inline]
    pub(super) fn remove(&mut self, id: u32) {
        if let Some(slot) = self.slots.remove(&id) {
            self.streams.remove(slot as usize);
            self.last = (0, 0);
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (u32, &Stream)> {
        self.slots.iter().map(|(&id, &slot)| (id, &self.streams[slot as usize]))
    }
}
