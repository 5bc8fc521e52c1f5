//! The wire format, one level at a time.

use super::fault::{Converted, Fault};
use prost::encoding::{self, DecodeContext, WireType};

/// One occurrence of a field.
#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    /// The field's position in its message's plan.
    pub(super) field: u32,
    pub(super) wire_type: WireType,
    /// The value as it is encoded, without a length or a group's tags.
    pub(super) payload: &'a [u8],
}

impl<'a> Record<'a> {
    #[inline]
    pub(super) fn expect(&self, wire_type: WireType) -> Converted<&'a [u8]> {
        if self.wire_type == wire_type { Ok(self.payload) } else { Err(wrong_type(self.wire_type, wire_type)) }
    }
}

#[cold]
fn wrong_type(found: WireType, expected: WireType) -> Fault {
    Fault::new(format!("it came as wire type {found:?}, not {expected:?}; the schema may be out of date"))
}

/// Takes a field's number and wire type off the front of `rest`.
#[inline]
pub(super) fn take_key(rest: &mut &[u8]) -> Converted<(u32, WireType)> {
    let (number, wire_type, after) = match *rest {
        [key @ 8..0x80, after @ ..] if key & 7 == 0 => (key >> 3, WireType::Varint, after),
        [key @ 8..0x80, after @ ..] if key & 7 == 2 => (key >> 3, WireType::LengthDelimited, after),
        _ => return encoding::decode_key(rest).map_err(damaged),
    };
    *rest = after;
    Ok((number.into(), wire_type))
}

/// Takes one value off the front of `rest`.
#[inline(always)]
pub(super) fn take<'a>(number: u32, wire_type: WireType, rest: &mut &'a [u8]) -> Converted<&'a [u8]> {
    let usual = match (wire_type, *rest) {
        (WireType::LengthDelimited, [length @ ..0x80, after @ ..]) => after.split_at_checked(usize::from(*length)),
        (WireType::Varint, all) => all.iter().take(9).position(|&byte| byte < 0x80).map(|last| all.split_at(last + 1)),
        (WireType::ThirtyTwoBit, all) => all.split_at_checked(4),
        (WireType::SixtyFourBit, all) => all.split_at_checked(8),
        _ => None,
    };
    let Some((payload, after)) = usual else { return take_any(number, wire_type, rest) };
    *rest = after;
    Ok(payload)
}

fn take_any<'a>(number: u32, wire_type: WireType, rest: &mut &'a [u8]) -> Converted<&'a [u8]> {
    let start = *rest;
    encoding::skip_field(wire_type, number, rest, DecodeContext::default()).map_err(damaged)?;
    let mut payload = &start[..start.len() - rest.len()];
    match wire_type {
        WireType::LengthDelimited => drop(encoding::decode_varint(&mut payload)),
        WireType::StartGroup => {
            // The end tag is as long as the start tag.
            payload = &payload[..payload.len().saturating_sub(encoding::key_len(number))];
        }
        _ => {}
    }
    Ok(payload)
}

/// The number in a payload from [`take`]; zero if it is empty.
#[inline]
pub(super) fn bits(wire_type: WireType, payload: &[u8]) -> u64 {
    match wire_type {
        WireType::ThirtyTwoBit => payload.first_chunk().map_or(0, |bytes| u32::from_le_bytes(*bytes).into()),
        WireType::SixtyFourBit => payload.first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes)),
        _ => payload.iter().rev().fold(0, |bits, byte| bits << 7 | u64::from(byte & 0x7f)),
    }
}

#[cold]
fn damaged(error: prost::DecodeError) -> Fault {
    Fault::new(error.to_string().replace("failed to decode Protobuf message", "damaged protobuf"))
}
