//! Recognises a plain success: usual headers, one uncompressed message and the status OK.
//!
//! Nearly every reply is one, and an adapter that holds a whole reply may hand its message on at once. A
//! [`Response`](super::Response) would give the same answer, and reads everything else.

use super::{Fields, Protocol, frames};

/// The bytes before a message.
pub const PREFIX_SIZE: usize = frames::PREFIX_SIZE;

/// Whether these are the headers of a plain success.
pub fn is_start(protocol: Protocol, http_status: u16, headers: &impl Fields) -> bool {
    protocol == Protocol::Grpc
        && http_status == 200
        && matches!(headers.get("content-type").as_deref(), Some(b"application/grpc" | b"application/grpc+proto"))
        && headers.get("grpc-status").is_none()
}

/// Whether these are the trailers of a plain success.
pub fn is_end(trailers: &impl Fields) -> bool {
    trailers.get("grpc-status").as_deref() == Some(b"0")
}

/// The size that a plain body has if it starts with `start`. `None` if it cannot be plain, or that is too short to say.
#[inline]
pub fn body_size(start: &[u8], max_message_size: usize) -> Option<usize> {
    let [0, length @ ..] = *start.first_chunk::<PREFIX_SIZE>()? else { return None };
    let length = u32::from_be_bytes(length) as usize;
    length.checked_add(PREFIX_SIZE).filter(|_| length <= max_message_size)
}
