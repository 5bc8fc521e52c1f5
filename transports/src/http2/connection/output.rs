//! The bytes that wait to be written.

use crate::http2::frame::{self, HEADER_SIZE, Header, flag, kind};
use bytes::{Buf, BufMut};

/// Messages are only copied in while the output is smaller than this.
const FULL: usize = 128 << 10;
/// Most bytes of control frames that may pile up. A server that causes more is not reading them.
const MOST_CONTROL_BYTES: usize = 1 << 20;
/// An idle connection keeps a buffer of at most this size.
const IDLE_CAPACITY: usize = 4 << 10;

/// It is emptied only once all of it is written, so it always starts with a whole frame.
#[derive(Default)]
pub(super) struct Output {
    bytes: Vec<u8>,
    /// How many of `bytes` are written.
    written: usize,
    /// How many bytes came before `bytes`.
    earlier: u64,
    control_bytes: usize,
    /// Where the last DATA frame starts, and its header.
    last_data: Option<(usize, Header)>,
}

impl Output {
    pub(super) fn starting_with(preface: &[u8]) -> Self {
        Self { bytes: preface.to_vec(), ..Self::default() }
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// How many more bytes of messages it takes.
    #[inline]
    pub(super) fn room(&self) -> usize {
        FULL.saturating_sub(self.bytes.len())
    }

    pub(super) fn is_flooded(&self) -> bool {
        self.control_bytes > MOST_CONTROL_BYTES
    }

    /// How many bytes there have been in all, written or not.
    #[inline]
    pub(super) fn offset(&self) -> u64 {
        self.earlier + self.bytes.len() as u64
    }

    pub(super) fn unwritten(&self) -> &[u8] {
        &self.bytes[self.written..]
    }

    pub(super) fn wrote(&mut self, count: usize) {
        self.written += count;
        self.last_data = None;
        if self.written == self.bytes.len() {
            self.earlier = self.offset();
            self.bytes.clear();
            (self.written, self.control_bytes) = (0, 0);
        }
    }

    /// Drops what is unwritten. Returns how many bytes were ever written, and whether they surely end with a frame.
    pub(super) fn discard(&mut self) -> (u64, bool) {
        let Self { earlier, written, .. } = std::mem::take(self);
        (earlier + written as u64, written == 0)
    }

    pub(super) fn shrink(&mut self) {
        if self.bytes.is_empty() && self.bytes.capacity() > IDLE_CAPACITY {
            self.bytes = Vec::new();
        }
    }

    #[inline]
    pub(super) fn control(&mut self, kind: u8, flags: u8, stream: u32, payload: &[u8]) {
        self.control_bytes += HEADER_SIZE + payload.len();
        frame::write(&mut self.bytes, kind, flags, stream, payload);
    }

    pub(super) fn window_update(&mut self, stream: u32, increment: u32) {
        self.control(kind::WINDOW_UPDATE, 0, stream, &increment.to_be_bytes());
    }

    /// A HEADERS frame, and as many CONTINUATION frames as the block needs.
    #[inline]
    pub(super) fn headers(&mut self, stream: u32, mut block: &[u8], max_frame_size: usize) {
        let mut kind = kind::HEADERS;
        while block.len() > max_frame_size {
            frame::write(&mut self.bytes, kind, 0, stream, &block[..max_frame_size]);
            (kind, block) = (kind::CONTINUATION, &block[max_frame_size..]);
        }
        frame::write(&mut self.bytes, kind, flag::END_HEADERS, stream, block);
    }

    /// Moves `length` bytes of `source` into a DATA frame.
    ///
    /// They join the stream's last frame if they can, because servers guard against floods of tiny frames.
    #[inline]
    pub(super) fn data(&mut self, stream: u32, source: impl Buf, length: usize, ends: bool, max_frame_size: usize) {
        let flags = if ends { flag::END_STREAM } else { 0 };
        match &mut self.last_data {
            Some((start, header))
                if header.stream == stream
                    && *start + HEADER_SIZE + header.length == self.bytes.len()
                    && header.length + length <= max_frame_size =>
            {
                *header = Header { length: header.length + length, flags, ..*header };
                self.bytes[*start..][..HEADER_SIZE].copy_from_slice(&header.to_bytes());
            }
            last => {
                let header = Header { length, kind: kind::DATA, flags, stream };
                *last = Some((self.bytes.len(), header));
                self.bytes.extend_from_slice(&header.to_bytes());
            }
        }
        self.bytes.put(source.take(length));
    }
}
