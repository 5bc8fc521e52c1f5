//! Reads a server's header blocks.

use super::static_table::STATIC_TABLE;
use super::{TABLE_SIZE, field_size, huffman};
use std::collections::VecDeque;

/// The receiving half of one connection's header compression.
pub struct Decoder {
    /// The dynamic table, newest first.
    entries: VecDeque<Entry>,
    size: usize,
    capacity: usize,
    changes: u64,
}

struct Entry {
    name_and_value: Box<[u8]>,
    name_length: usize,
}

impl Entry {
    fn field(&self) -> (&[u8], &[u8]) {
        self.name_and_value.split_at(self.name_length)
    }
}

impl Default for Decoder {
    fn default() -> Self {
        Self { entries: VecDeque::new(), size: 0, capacity: TABLE_SIZE, changes: 0 }
    }
}

impl Decoder {
    /// How often the table has changed. While this stays the same, equal blocks hold equal fields.
    pub fn changes(&self) -> u64 {
        self.changes
    }

    /// Gives `visit` each name and value in a block. `None` if it is not HPACK, after which no later block can be read.
    pub fn decode(&mut self, mut block: &[u8], mut visit: impl FnMut(&[u8], &[u8])) -> Option<()> {
        // Section 4.2: changes of the table's size come before any field.
        while let Some(0x20..0x40) = block.first() {
            self.capacity = read_integer(&mut block, 5).filter(|&capacity| capacity <= TABLE_SIZE)?;
            self.evict();
        }
        let (mut name_text, mut value_text) = (Vec::new(), Vec::new());
        while let Some(&first) = block.first() {
            let (index_bits, joins_table) = match first {
                0x80.. => {
                    let (name, value) = self.field(read_integer(&mut block, 7)?)?;
                    visit(name, value);
                    continue;
                }
                0x40.. => (6, true),
                0x20.. => return None,
                _ => (4, false),
            };
            let name = match read_integer(&mut block, index_bits)? {
                0 => read_string(&mut block, &mut name_text)?,
                index => self.field(index)?.0,
            };
            let value = read_string(&mut block, &mut value_text)?;
            visit(name, value);
            if joins_table {
                let entry = Entry { name_and_value: [name, value].concat().into(), name_length: name.len() };
                self.size += field_size(name, value);
                self.entries.push_front(entry);
                self.evict();
            }
        }
        Some(())
    }

    fn field(&self, index: usize) -> Option<(&[u8], &[u8])> {
        let position = index.checked_sub(1)?;
        match STATIC_TABLE.get(position) {
            Some((name, value)) => Some((name.as_bytes(), value.as_bytes())),
            None => self.entries.get(position - STATIC_TABLE.len()).map(Entry::field),
        }
    }

    /// Section 4.4: an entry that is larger than the table empties it.
    fn evict(&mut self) {
        self.changes += 1;
        while self.size > self.capacity
            && let Some(oldest) = self.entries.pop_back()
        {
            self.size -= field_size(&oldest.name_and_value, &[]);
        }
    }
}

/// Section 5.1. No index or length comes near 2^28, so longer integers are refused.
fn read_integer(block: &mut &[u8], prefix_bits: u32) -> Option<usize> {
    let full_prefix = (1 << prefix_bits) - 1;
    let prefix = usize::from(*block.split_off_first()?) & full_prefix;
    if prefix < full_prefix {
        return Some(prefix);
    }
    let length = 1 + block.iter().take(4).position(|byte| byte & 0x80 == 0)?;
    let groups = block.split_off(..length)?;
    Some(prefix + groups.iter().rev().fold(0, |high, group| high << 7 | usize::from(group & 0x7f)))
}

/// Section 5.2. `decoded` holds the string if it was in Huffman's code.
fn read_string<'a, 'block: 'a>(block: &mut &'block [u8], decoded: &'a mut Vec<u8>) -> Option<&'a [u8]> {
    let is_huffman = *block.first()? >= 0x80;
    let length = read_integer(block, 7)?;
    let string = block.split_off(..length)?;
    if !is_huffman {
        return Some(string);
    }
    decoded.clear();
    decoded.reserve(2 * length);
    huffman::decode(string, decoded)?;
    Some(decoded)
}
