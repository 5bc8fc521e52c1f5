//! Takes DER apart and puts it together, without a type for each structure.

use pkcs8::der::asn1::AnyRef;
use pkcs8::der::{Decode, Encode, Length, Reader, SliceReader};

pub(super) const OCTET_STRING: u8 = 0x04;
pub(super) const SEQUENCE: u8 = 0x30;

/// One encoded value.
#[derive(Clone, Copy)]
pub(super) struct Item<'a> {
    pub(super) tag: u8,
    pub(super) content: &'a [u8],
    /// With its tag and length.
    pub(super) whole: &'a [u8],
}

impl<'a> Item<'a> {
    /// The value at the start of `bytes`.
    pub(super) fn first(bytes: &'a [u8]) -> Option<Self> {
        let whole = SliceReader::new(bytes).ok()?.tlv_bytes().ok()?;
        Some(Self { tag: *whole.first()?, content: AnyRef::from_der(whole).ok()?.value(), whole })
    }

    /// The first value inside this one.
    pub(super) fn inner(self) -> Option<Self> {
        Self::first(self.content)
    }

    /// The values inside this one.
    pub(super) fn children(self) -> Option<Vec<Self>> {
        let (mut rest, mut children) = (self.content, Vec::new());
        while !rest.is_empty() {
            let child = Self::first(rest)?;
            rest = &rest[child.whole.len()..];
            children.push(child);
        }
        Some(children)
    }
}

/// The value with this tag and content.
pub(super) fn encode(tag: u8, content: &[u8]) -> Option<Vec<u8>> {
    Some([&[tag], Length::try_from(content.len()).ok()?.to_der().ok()?.as_slice(), content].concat())
}
