//! Bytes on their way to or from a socket.
//!
//! A pool may have thousands of connections, and nearly always only the one being polled has such
//! bytes. So the memory belongs to the thread, and a connection borrows it.

use std::cell::RefCell;

pub(super) const CAPACITY: usize = 128 << 10;
/// One for reading and one for writing.
const MOST_SPARES: usize = 2;

thread_local! {
    static SPARES: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

/// A queue of up to [`CAPACITY`] bytes, which has no memory while it is empty.
#[derive(Default)]
pub(super) struct Buffer {
    bytes: Vec<u8>,
    consumed: usize,
}

impl Buffer {
    pub(super) fn pending(&self) -> &[u8] {
        &self.bytes[self.consumed..]
    }

    /// How many more bytes fit.
    pub(super) fn room(&self) -> usize {
        CAPACITY.saturating_sub(self.bytes.len())
    }

    /// The vector to add bytes to.
    pub(super) fn end(&mut self) -> &mut Vec<u8> {
        if self.bytes.capacity() == 0 {
            self.bytes = SPARES.with_borrow_mut(Vec::pop).unwrap_or_else(|| Vec::with_capacity(CAPACITY));
        }
        &mut self.bytes
    }

    /// Removes bytes from the front, and gives the memory back if none are left.
    pub(super) fn consume(&mut self, count: usize) {
        self.consumed += count;
        if self.pending().is_empty() && self.bytes.capacity() > 0 {
            let mut spare = std::mem::take(self).bytes;
            spare.clear();
            SPARES.with_borrow_mut(|spares| spares.extend((spares.len() < MOST_SPARES).then_some(spare)));
        }
    }
}
