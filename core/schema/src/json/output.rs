//! An encoded message as it is being written.

use super::fault::{Converted, Fault};
use super::plan::{MessagePlan, Spelling};
use prost::encoding::{WireType, encoded_len_varint};

pub(crate) struct Output {
    pub(crate) bytes: Vec<u8>,
    /// The fields so far of each message that is not finished, outermost first.
    given: Vec<Given>,
}

#[derive(Clone, Copy)]
struct Given {
    /// Its position in its message's plan.
    field: usize,
    spelling: Spelling,
    start: usize,
    end: usize,
}

impl Output {
    pub(super) fn with_capacity(capacity: usize) -> Self {
        Self { bytes: Vec::with_capacity(capacity), given: Vec::with_capacity(24) }
    }

    #[inline]
    pub(super) fn key(&mut self, number: u32, wire_type: WireType) {
        self.varint(u64::from(number << 3 | wire_type as u32));
    }

    #[inline]
    fn varint(&mut self, mut bits: u64) {
        while bits >= 0x80 {
            self.bytes.push(bits as u8 | 0x80);
            bits >>= 7;
        }
        self.bytes.push(bits as u8);
    }

    #[inline]
    pub(super) fn number(&mut self, wire_type: WireType, bits: u64) {
        match wire_type {
            WireType::SixtyFourBit => self.bytes.extend_from_slice(&bits.to_le_bytes()),
            WireType::ThirtyTwoBit => self.bytes.extend_from_slice(&(bits as u32).to_le_bytes()),
            _ => self.varint(bits),
        }
    }

    #[inline]
    pub(super) fn with_length(&mut self, bytes: &[u8]) {
        self.varint(bytes.len() as u64);
        self.bytes.extend_from_slice(bytes);
    }

    /// Leaves one byte for the length of what follows, and gives its position for [`Self::set_length`].
    #[inline]
    pub(super) fn leave_length(&mut self) -> usize {
        self.bytes.push(0);
        self.bytes.len() - 1
    }

    pub(super) fn set_length(&mut self, slot: usize) {
        let end = self.bytes.len();
        let length = (end - slot - 1) as u64;
        if length < 0x80 {
            self.bytes[slot] = length as u8;
            return;
        }
        let width = encoded_len_varint(length);
        self.bytes.resize(end + width - 1, 0);
        self.bytes.copy_within(slot + 1..end, slot + width);
        prost::encoding::encode_varint(length, &mut &mut self.bytes[slot..slot + width]);
    }

    /// Starts a message's fields, and gives a mark for [`Self::finish_fields`].
    pub(crate) fn start_fields(&self) -> usize {
        self.given.len()
    }

    /// Records that the bytes from `start` on are those of a field. There may be none.
    #[inline]
    pub(crate) fn add_field(&mut self, (field, spelling): (usize, Spelling), start: usize) {
        self.given.push(Given { field, spelling, start, end: self.bytes.len() });
    }

    /// Checks the fields as a whole, and puts them in the order of their numbers, so that equal messages have equal bytes.
    pub(crate) fn finish_fields(&mut self, message: &MessagePlan, mark: usize) -> Converted {
        let given = &mut self.given[mark..];
        let number = |given: &Given| message.fields[given.field].number;
        let name = |given: &Given| message.fields[given.field].name(given.spelling);
        let (mut previous, mut is_in_order, mut in_oneofs) = (0, true, 0);
        for given in &*given {
            is_in_order &= previous < number(given);
            previous = number(given);
            in_oneofs += usize::from(message.fields[given.field].oneof.is_some());
        }
        if !is_in_order {
            let start = given[0].start;
            given.sort_by_key(number);
            if let Some(pair) = given.windows(2).find(|pair| number(&pair[0]) == number(&pair[1])) {
                return Err(Fault::new("it is given twice").in_field(name(&pair[1])));
            }
            reorder(&mut self.bytes, start, given);
        }
        for field in message.required.iter().map(|&position| &message.fields[position]) {
            if given.binary_search_by_key(&field.number, number).is_err() {
                return Err(Fault::new("it is required").in_field(field.name(Spelling::Json)));
            }
        }
        if in_oneofs > 1 {
            let oneof = |given: &Given| message.fields[given.field].oneof;
            given.sort_by_key(oneof);
            let rivals = given.windows(2).find(|pair| oneof(&pair[0]).is_some() && oneof(&pair[0]) == oneof(&pair[1]));
            if let Some([first, second]) = rivals {
                let declared = &message.descriptor.descriptor_proto().oneof_decl;
                let oneof = oneof(first).map_or("", |position| declared[position].name());
                let problem = format!("`{}` is set too, but `{oneof}` takes only one of its fields", name(first));
                return Err(Fault::new(problem).in_field(name(second)));
            }
        }
        self.given.truncate(mark);
        Ok(())
    }
}

/// Rearranges the bytes from `start` on into the order of `fields`. The largest field moves in place, so it is never held twice.
fn reorder(bytes: &mut [u8], start: usize, fields: &[Given]) {
    let size = |field: &Given| field.end - field.start;
    let largest = (0..fields.len()).max_by_key(|&index| size(&fields[index])).unwrap_or(0);
    let mut others = Vec::with_capacity(bytes.len() - start - size(&fields[largest]));
    for (_, field) in fields.iter().enumerate().filter(|(index, _)| *index != largest) {
        others.extend_from_slice(&bytes[field.start..field.end]);
    }
    let (before, after) = others.split_at(fields[..largest].iter().map(size).sum());
    let (middle, end) = (start + before.len(), bytes.len());
    bytes.copy_within(fields[largest].start..fields[largest].end, middle);
    bytes[start..middle].copy_from_slice(before);
    bytes[end - after.len()..].copy_from_slice(after);
}
