//! Strings that share the bytes of the JSON that they were read from.

use std::borrow::{Borrow, Cow};
use std::hash::{Hash, Hasher};
use std::ops::{Deref, Range};
use std::rc::Rc;

/// The bytes of a string. They need not be UTF-8, so `@base64d` and `bytes` fields lose nothing.
#[derive(Clone)]
pub(crate) struct Text {
    whole: Rc<Vec<u8>>,
    range: Range<usize>,
}

/// What a string stands for, for as long as it is passed on unchanged.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    Plain,
    /// A `bytes` field, in base64.
    Base64,
    /// A `bytes` field, in hex.
    Hex,
    /// Bytes that are printed as text: a `bytes` field in that form, or what `@base64d` gave.
    Decoded,
    /// Bytes that are printed as base64, and counted and sliced one by one: a file, a binary cell or packed numbers.
    Binary,
    /// The exact digits of a decimal. They are passed on as text, and are a number in arithmetic and comparisons.
    Decimal,
    /// The message of the error for a name that is no field.
    NoSuchField,
}

impl Text {
    /// `part` as a text, without a copy if it lies within this one.
    pub(crate) fn part(&self, part: &[u8]) -> Self {
        let start = part.as_ptr().addr().wrapping_sub(self.whole.as_ptr().addr());
        match start.checked_add(part.len()) {
            Some(end) if end <= self.whole.len() => Self { whole: self.whole.clone(), range: start..end },
            _ => part.to_vec().into(),
        }
    }

    pub(crate) fn append(mut self, more: &[u8]) -> Self {
        match Rc::get_mut(&mut self.whole) {
            Some(whole) => {
                whole.truncate(self.range.end);
                whole.extend_from_slice(more);
                self.range.end = whole.len();
                self
            }
            None => [&self[..], more].concat().into(),
        }
    }

    pub(crate) fn lossy(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self)
    }
}

/// Where each character starts.
pub(crate) fn character_starts(bytes: &[u8]) -> impl Iterator<Item = usize> {
    bytes.iter().enumerate().filter(|(_, byte)| **byte & 0xc0 != 0x80).map(|(at, _)| at)
}

impl Deref for Text {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.whole[self.range.clone()]
    }
}

impl Borrow<[u8]> for Text {
    fn borrow(&self) -> &[u8] {
        self
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        self[..] == other[..]
    }
}

impl Eq for Text {}

impl Hash for Text {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self[..].hash(state);
    }
}

impl From<Vec<u8>> for Text {
    fn from(bytes: Vec<u8>) -> Self {
        Self { range: 0..bytes.len(), whole: Rc::new(bytes) }
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        text.into_bytes().into()
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        text.as_bytes().to_vec().into()
    }
}
