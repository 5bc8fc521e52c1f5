//! The wire format, one level at a time.

use super::fault::{Converted, Fault};
use prost::encoding::{self, DecodeContext, WireType};

/// One occurrence of a field.
#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    pub(super) number: u32,
    pub(super) wire_type: WireType,
    /// Its place in the message, which decides between the fields of a `oneof`.
    pub(super) position: usize,
    /// The value as it is encoded, without a length or a group's tags.
    pub(super) payload: &'a [u8],
}

/// A message's records, by field number and then by position.
pub(super) struct Records<'a>(Vec<Record<'a>>);

impl<'a> Records<'a> {
    /// A message that occurs several times is the same as its `parts` joined.
    pub(super) fn parse(parts: &[&'a [u8]]) -> Converted<Self> {
        let mut records = Vec::new();
        for &(mut rest) in parts {
            while !rest.is_empty() {
                let (number, wire_type) = encoding::decode_key(&mut rest).map_err(damaged)?;
                let payload = take(number, wire_type, &mut rest)?;
                records.push(Record { number, wire_type, position: records.len(), payload });
            }
        }
        records.sort_by_key(|record| record.number);
        Ok(Self(records))
    }

    pub(super) fn numbers(&self) -> impl Iterator<Item = u32> {
        self.0.chunk_by(|a, b| a.number == b.number).map(|run| run[0].number)
    }

    pub(super) fn of(&self, number: u32) -> &[Record<'a>] {
        let rest = &self.0[self.0.partition_point(|record| record.number < number)..];
        &rest[..rest.partition_point(|record| record.number == number)]
    }

    /// The payload of a singular field, which is empty if the field is absent.
    pub(super) fn last(&self, number: u32, wire_type: WireType) -> Converted<&'a [u8]> {
        self.of(number).last().map_or(Ok(&[]), |record| record.expect(wire_type))
    }
}

impl<'a> Record<'a> {
    pub(super) fn expect(&self, wire_type: WireType) -> Converted<&'a [u8]> {
        if self.wire_type == wire_type {
            return Ok(self.payload);
        }
        let found = self.wire_type;
        Err(Fault::new(format!("it came as wire type {found:?}, not {wire_type:?}; the schema may be out of date")))
    }
}

/// Takes one value off the front of `rest`.
pub(super) fn take<'a>(number: u32, wire_type: WireType, rest: &mut &'a [u8]) -> Converted<&'a [u8]> {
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
pub(super) fn bits(wire_type: WireType, payload: &[u8]) -> u64 {
    let (width, mask) = if wire_type == WireType::Varint { (7, 0x7f) } else { (8, 0xff) };
    payload.iter().rev().fold(0, |bits, byte| bits << width | u64::from(byte & mask))
}

fn damaged(error: prost::DecodeError) -> Fault {
    Fault::new(error.to_string().replace("failed to decode Protobuf message", "damaged protobuf"))
}
