//! Measuring an encoded message before it is decoded, since two bytes on the wire can take hundreds in memory.

use allcall_batch::Status;
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};

/// Calls `visit` for each length-delimited field, with the kind of its message, its number and its depth.
///
/// Where that gives the field's own kind, the field is walked too, so `visit` must bound the depth.
pub(crate) fn walk<Kind: Copy>(
    mut bytes: &[u8],
    kind: Kind,
    depth: usize,
    visit: &mut impl FnMut(Kind, u32, usize) -> Result<Option<Kind>, Status>,
) -> Result<(), Status> {
    while !bytes.is_empty() {
        let (number, wire_type) = decode_key(&mut bytes).map_err(malformed)?;
        if wire_type != WireType::LengthDelimited {
            skip_field(wire_type, number, &mut bytes, DecodeContext::default()).map_err(malformed)?;
            continue;
        }
        let length = usize::try_from(decode_varint(&mut bytes).map_err(malformed)?).unwrap_or(usize::MAX);
        let field = bytes.split_off(..length).ok_or_else(|| Status::invalid_argument("the message is cut short"))?;
        if let Some(inner) = visit(kind, number, depth)? {
            walk(field, inner, depth + 1, visit)?;
        }
    }
    Ok(())
}

pub(crate) fn malformed(error: prost::DecodeError) -> Status {
    Status::invalid_argument(error.to_string())
}
