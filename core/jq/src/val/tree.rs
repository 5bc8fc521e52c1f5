//! Values as the encoder of requests walks them.

use super::{Number, Origin, Val};
use allcall_schema::{Node, Tree};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use std::borrow::Cow;

impl Val {
    /// The bytes of a `bytes` field that was passed through, however it is printed, or those of any other string.
    pub(crate) fn bytes(&self) -> Option<Cow<'_, [u8]>> {
        let Self::String(text, origin) = self else { return None };
        match origin {
            Origin::Base64 => STANDARD.decode(&text[..]).ok().map(Cow::Owned),
            Origin::Hex => text.chunks(2).map(|pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok()).collect(),
            Origin::Plain | Origin::Decoded | Origin::Binary | Origin::Decimal | Origin::NoSuchField => {
                Some(text[..].into())
            }
        }
    }
}

impl Tree for Val {
    #[inline]
    fn node(&self) -> Node<'_> {
        match self {
            Self::Null => Node::Null,
            Self::Bool(value) => Node::Bool(*value),
            Self::Number(Number::Whole(whole)) | Self::Quoted(Number::Whole(whole)) => Node::Whole(*whole),
            Self::Number(Number::Float(float)) | Self::Quoted(Number::Float(float)) => Node::Float(*float),
            Self::String(text, Origin::Plain | Origin::Decimal | Origin::NoSuchField) => {
                str::from_utf8(text).map_or(Node::Bytes(text[..].into()), |text| Node::Text(text.into()))
            }
            Self::String(..) => self.bytes().map_or(Node::Other, Node::Bytes),
            Self::Array(_) => Node::List,
            Self::Object(_) | Self::Message(_) => Node::Object,
        }
    }

    fn parts(&self, visit: &mut dyn FnMut(&str, &dyn Tree) -> bool) {
        if let Self::Array(array) = self {
            array.items().iter().all(|item| visit("", item));
        } else if let Some(object) = self.object() {
            object.members().iter().all(|(name, value)| visit(&name.lossy(), value));
        }
    }

    fn json(&self) -> Cow<'_, str> {
        self.to_json().into()
    }
}
