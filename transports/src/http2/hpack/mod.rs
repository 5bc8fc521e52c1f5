//! HPACK, the compression of HTTP/2's headers (RFC 7541).

mod decoder;
mod encoder;
mod huffman;
mod static_table;
#[cfg(test)]
mod tests;

pub use decoder::Decoder;
pub use encoder::Encoder;

/// The size of a dynamic table, unless a setting lowers it. This client never raises it.
const TABLE_SIZE: usize = 4096;

/// What a field counts for, in a table and against a limit on headers.
pub(super) fn field_size(name: &[u8], value: &[u8]) -> usize {
    name.len() + value.len() + 32
}
