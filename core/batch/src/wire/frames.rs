//! Cuts a body into frames: a flag byte, a big-endian length and a payload.

use super::Protocol;
use crate::{Code, Status};
use bytes::{Buf, Bytes};

pub(super) const PREFIX_SIZE: usize = 5;
const COMPRESSED: u8 = 0x01;
const TRAILERS: u8 = 0x80;

/// The most bytes in gRPC-Web's trailer frame, or in Connect's JSON.
pub(super) const MAX_TRAILERS_SIZE: usize = 1 << 20;
/// A smaller payload is copied out of its chunk, which may keep a far larger read buffer alive.
const SHARE_FROM: usize = 32 << 10;
/// The most room made on a prefix's word alone. Natively, pages that are never written cost nothing.
const TRUSTED_LENGTH: usize = if cfg!(target_arch = "wasm32") { 256 << 10 } else { 16 << 20 };

pub(super) struct Frame {
    pub(super) is_trailers: bool,
    pub(super) is_compressed: bool,
    pub(super) payload: Bytes,
}

/// Gives the same frames wherever its input is split.
pub(super) struct Deframer {
    protocol: Protocol,
    max_message_size: usize,
    chunk: Bytes,
    prefix: [u8; PREFIX_SIZE],
    prefix_read: usize,
    /// The start of a payload that spans chunks.
    partial: Vec<u8>,
}

impl Deframer {
    pub(super) fn new(protocol: Protocol, max_message_size: usize) -> Self {
        let (chunk, partial) = (Bytes::new(), Vec::new());
        Self { protocol, max_message_size, chunk, prefix: [0; PREFIX_SIZE], prefix_read: 0, partial }
    }

    /// Takes more input, once [`next`](Self::next) has run out.
    pub(super) fn feed(&mut self, chunk: Bytes) {
        self.chunk = chunk;
    }

    /// Whether some input has not come out as a frame.
    pub(super) fn has_leftover(&self) -> bool {
        self.prefix_read > 0 || !self.chunk.is_empty()
    }

    /// The next whole frame. One that is too large is refused by its prefix, before any of it is held.
    pub(super) fn next(&mut self) -> Result<Option<Frame>, Status> {
        let payload = if self.read_prefix() { self.payload(self.checked_length()?)? } else { None };
        if self.chunk.is_empty() {
            // Even an empty slice holds on to its buffer.
            self.chunk = Bytes::new();
        }
        Ok(payload.map(|payload| {
            self.prefix_read = 0;
            let flags = self.prefix[0];
            Frame { is_trailers: flags & !COMPRESSED != 0, is_compressed: flags & COMPRESSED != 0, payload }
        }))
    }

    /// How many bytes of the next frame are yet to come, and whether it is compressed, once a valid prefix has come.
    pub(super) fn upcoming(&mut self) -> Option<(usize, bool)> {
        let length = if self.read_prefix() { self.checked_length().ok()? } else { return None };
        Some((length.saturating_sub(self.partial.len() + self.chunk.len()), self.prefix[0] & COMPRESSED != 0))
    }

    /// Returns whether the prefix is whole.
    fn read_prefix(&mut self) -> bool {
        let count = (PREFIX_SIZE - self.prefix_read).min(self.chunk.len());
        self.chunk.copy_to_slice(&mut self.prefix[self.prefix_read..][..count]);
        self.prefix_read += count;
        self.prefix_read == PREFIX_SIZE
    }

    fn checked_length(&self) -> Result<usize, Status> {
        let [flags, length @ ..] = self.prefix;
        let length = u32::from_be_bytes(length) as usize;
        let (what, limit) = match flags & !COMPRESSED {
            0 => ("reply", self.max_message_size),
            TRAILERS if self.protocol == Protocol::GrpcWeb => ("trailer frame", MAX_TRAILERS_SIZE),
            #[cfg(feature = "connect")]
            super::connect::END_OF_STREAM if self.protocol == Protocol::ConnectStream => {
                ("last frame", MAX_TRAILERS_SIZE)
            }
            _ => {
                return Err(Status::new(Code::Internal, format!("the reply has a frame with unknown flags ({flags})")));
            }
        };
        if length > limit {
            let message = format!("the {what} has {length} bytes, more than the limit of {limit}");
            return Err(Status::new(Code::ResourceExhausted, message));
        }
        Ok(length)
    }

    fn payload(&mut self, length: usize) -> Result<Option<Bytes>, Status> {
        if self.partial.is_empty() && length <= self.chunk.len() {
            if length >= SHARE_FROM.max(self.chunk.len() / 2) {
                return Ok(Some(self.chunk.split_to(length)));
            }
            let payload = Bytes::copy_from_slice(&self.chunk[..length]);
            self.chunk.advance(length);
            return Ok(Some(payload));
        }
        let count = (length - self.partial.len()).min(self.chunk.len());
        let held = self.partial.len() + count;
        if held > self.partial.capacity() {
            let room = held.saturating_mul(4).max(TRUSTED_LENGTH).min(length);
            self.partial.try_reserve_exact(room - self.partial.len()).map_err(|_| {
                Status::new(Code::ResourceExhausted, format!("there is no memory for a reply of {length} bytes"))
            })?;
        }
        self.partial.extend_from_slice(&self.chunk[..count]);
        self.chunk.advance(count);
        Ok((held == length).then(|| std::mem::take(&mut self.partial).into()))
    }
}
