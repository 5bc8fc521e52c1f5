//! Walks an encoded message's fields without decoding it, so that its depth and size can be checked first.
//!
//! Two bytes on the wire can take hundreds in memory once they are decoded.

use allcall_batch::Status;
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};

/// Calls `visit` for each length-delimited field, with the type of the message that holds it, its number and its depth.
///
/// If `visit` returns the field's own message type, that field is walked too. So `visit` must bound the depth.
#[cfg(feature = "xla")]
pub(crate) fn walk<MessageType: Copy>(
    bytes: &[u8],
    message_type: MessageType,
    depth: usize,
    visit: &mut impl FnMut(MessageType, u32, usize) -> Result<Option<MessageType>, Status>,
) -> Result<(), Status> {
    walk_all(bytes, message_type, depth, &mut |outer, number, depth, content| match content {
        Some(_) => visit(outer, number, depth),
        None => Ok(None),
    })
}

/// Calls `visit` for every field, as `walk` does for some, and also gives it the content of a length-delimited one.
pub(crate) fn walk_all<MessageType: Copy>(
    mut bytes: &[u8],
    message_type: MessageType,
    depth: usize,
    visit: &mut impl FnMut(MessageType, u32, usize, Option<&[u8]>) -> Result<Option<MessageType>, Status>,
) -> Result<(), Status> {
    while !bytes.is_empty() {
        let (number, wire_type) = decode_key(&mut bytes).map_err(malformed)?;
        if wire_type != WireType::LengthDelimited {
            skip_field(wire_type, number, &mut bytes, DecodeContext::default()).map_err(malformed)?;
            visit(message_type, number, depth, None)?;
            continue;
        }
        let length = usize::try_from(decode_varint(&mut bytes).map_err(malformed)?).unwrap_or(usize::MAX);
        let field = bytes.split_off(..length).ok_or_else(|| Status::invalid_argument("the message is cut short"))?;
        if let Some(inner) = visit(message_type, number, depth, Some(field))? {
            walk_all(field, inner, depth + 1, visit)?;
        }
    }
    Ok(())
}

pub(crate) fn malformed(error: prost::DecodeError) -> Status {
    Status::invalid_argument(error.to_string())
}
