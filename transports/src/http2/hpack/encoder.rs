//! Writes a client's header blocks.

use super::static_table::STATIC_TABLE;
use super::{TABLE_SIZE, field_size};

/// The sending half of one connection's header compression.
///
/// Its table fills and never evicts: the few fields that all calls share come first, and so they stay. Strings are
/// written as they are, since Huffman's code would cost the server more time than it saves.
pub struct Encoder {
    /// The dynamic table, oldest first.
    entries: Vec<(Box<str>, Box<str>)>,
    size: usize,
    capacity: usize,
    must_tell_capacity: bool,
    changes: u64,
}

impl Default for Encoder {
    fn default() -> Self {
        Self { entries: Vec::new(), size: 0, capacity: TABLE_SIZE, must_tell_capacity: false, changes: 0 }
    }
}

impl Encoder {
    /// How often the table has changed. While this stays the same, a block can be sent again as it is.
    pub fn changes(&self) -> u64 {
        self.changes
    }

    /// Follows the server's setting. A table that has shrunk does not grow again, which the specification allows.
    pub fn limit_table(&mut self, capacity: usize) {
        if capacity < self.capacity {
            *self = Self { capacity, must_tell_capacity: true, changes: self.changes + 1, ..Self::default() };
        }
    }

    /// Call it before a block's first field.
    pub fn begin_block(&mut self, block: &mut Vec<u8>) {
        if std::mem::take(&mut self.must_tell_capacity) {
            // A size of 0 empties the server's table, as ours is.
            write_integer(block, 0x20, 5, 0);
            if self.capacity > 0 {
                write_integer(block, 0x20, 5, self.capacity);
            }
            self.changes += 1;
        }
    }

    /// Writes a field that will recur, and adds it to the table if there is room.
    pub fn write_recurring(&mut self, block: &mut Vec<u8>, name: &str, value: &str) {
        self.write(block, name, value, true);
    }

    /// Writes a field whose name will recur with other values. Only the first of them joins the table.
    pub fn write_varying(&mut self, block: &mut Vec<u8>, name: &str, value: &str) {
        self.write(block, name, value, !self.entries.iter().any(|(known, _)| **known == *name));
    }

    /// Writes a field that neither this table nor a proxy's may hold.
    ///
    /// Whoever can choose one call's headers and see the size of its block could otherwise guess another's (section 7.1).
    pub fn write_secret(&self, block: &mut Vec<u8>, name: &str, value: &str) {
        self.write_literal(block, 0x10, 4, name, value);
    }

    fn write(&mut self, block: &mut Vec<u8>, name: &str, value: &str, may_join_table: bool) {
        let size = field_size(name.as_bytes(), value.as_bytes());
        if let Some(index) = self.index_of(|known, known_value| known == name && known_value == value) {
            write_integer(block, 0x80, 7, index);
        } else if may_join_table && self.size + size <= self.capacity {
            self.write_literal(block, 0x40, 6, name, value);
            self.entries.push((name.into(), value.into()));
            self.size += size;
            self.changes += 1;
        } else {
            self.write_literal(block, 0x00, 4, name, value);
        }
    }

    fn write_literal(&self, block: &mut Vec<u8>, pattern: u8, prefix_bits: u32, name: &str, value: &str) {
        let name_index = self.index_of(|known, _| known == name);
        write_integer(block, pattern, prefix_bits, name_index.unwrap_or(0));
        if name_index.is_none() {
            write_string(block, name);
        }
        write_string(block, value);
    }

    fn index_of(&self, is_match: impl Fn(&str, &str) -> bool) -> Option<usize> {
        let dynamic = self.entries.iter().rev().position(|(name, value)| is_match(name, value));
        let position = dynamic.map(|position| STATIC_TABLE.len() + position);
        Some(1 + position.or_else(|| STATIC_TABLE.iter().position(|(name, value)| is_match(name, value)))?)
    }
}

/// Section 5.1. `pattern` has the first byte's bits above the prefix.
fn write_integer(block: &mut Vec<u8>, pattern: u8, prefix_bits: u32, value: usize) {
    let full_prefix = (1 << prefix_bits) - 1;
    if value < full_prefix {
        return block.push(pattern | value as u8);
    }
    block.push(pattern | full_prefix as u8);
    let mut rest = value - full_prefix;
    while rest > 0x7f {
        block.push(0x80 | (rest & 0x7f) as u8);
        rest >>= 7;
    }
    block.push(rest as u8);
}

fn write_string(block: &mut Vec<u8>, text: &str) {
    write_integer(block, 0x00, 7, text.len());
    block.extend_from_slice(text.as_bytes());
}
