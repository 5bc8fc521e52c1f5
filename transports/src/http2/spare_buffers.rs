//! The buffers of large replies, used again once their consumers have dropped them.
//!
//! The allocator returns such memory to the kernel between waves of calls, and faulting it in again costs more than
//! filling it.

use crate::lock;
use bytes::Bytes;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, Weak};

const SIZES: RangeInclusive<usize> = 16 << 10..=1 << 20;
/// The most that is kept unused.
const MOST_BYTES: usize = 16 << 20;

#[derive(Clone, Default)]
pub(super) struct SpareBuffers(Arc<Mutex<Spares>>);

#[derive(Default)]
struct Spares {
    buffers: Vec<Vec<u8>>,
    bytes: usize,
}

impl SpareBuffers {
    /// An empty buffer for `size` bytes, and at most an eighth more.
    #[inline]
    pub(super) fn take(&self, size: usize) -> Vec<u8> {
        if SIZES.contains(&size) {
            let mut spares = lock(&self.0);
            // One that does not suit is freed, so the spares follow the size of recent replies.
            if let Some(buffer) = spares.buffers.pop() {
                spares.bytes -= buffer.capacity();
                if (size..=size + size / 8).contains(&buffer.capacity()) {
                    return buffer;
                }
            }
        }
        Vec::with_capacity(size)
    }

    /// The buffer's bytes. It becomes a spare when they are dropped.
    #[inline]
    pub(super) fn lend(&self, buffer: Vec<u8>) -> Bytes {
        if SIZES.contains(&buffer.capacity()) {
            Bytes::from_owner(Loan { buffer, spares: Arc::downgrade(&self.0) })
        } else {
            buffer.into()
        }
    }
}

struct Loan {
    buffer: Vec<u8>,
    spares: Weak<Mutex<Spares>>,
}

impl AsRef<[u8]> for Loan {
    fn as_ref(&self) -> &[u8] {
        &self.buffer
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let Some(spares) = self.spares.upgrade() else { return };
        let mut spares = lock(&spares);
        if spares.bytes + self.buffer.capacity() <= MOST_BYTES {
            spares.bytes += self.buffer.capacity();
            self.buffer.clear();
            spares.buffers.push(std::mem::take(&mut self.buffer));
        }
    }
}
