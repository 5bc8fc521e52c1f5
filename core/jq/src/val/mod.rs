//! The values that jaq works on: JSON, with messages that are read from their text when a field is asked for.

mod access;
mod arithmetic;
mod containers;
mod explicit;
mod message;
mod number;
mod order;
mod read;
mod scan;
mod text;
mod tree;
mod write;

pub(crate) use containers::{Array, Object};
pub(crate) use message::{Message, Type, example};
pub(crate) use number::Number;
pub(crate) use read::{read, read_untyped};
pub(crate) use text::{Origin, Text, character_starts};
pub(crate) use write::write_bytes;

use crate::budget::{self, BYTES_PER_STEP, Limit};
use std::rc::Rc;

pub(crate) type Error = jaq_core::Error<Val>;
pub(crate) type Computed<T = Val> = Result<T, Error>;

#[derive(Clone, Default)]
pub(crate) enum Val {
    #[default]
    Null,
    Bool(bool),
    Number(Number),
    /// A number that ProtoJSON printed in quotes, and that is printed so again.
    Quoted(Number),
    String(Text, Origin),
    Array(Rc<Array>),
    Object(Rc<Object>),
    Message(Rc<Message>),
}

impl Val {
    pub(crate) fn text(text: impl Into<Text>) -> Self {
        Self::String(text.into(), Origin::Plain)
    }

    /// A string that a run has made, which counts against its budget.
    pub(crate) fn new_text(bytes: Vec<u8>) -> Self {
        match budget::spend(bytes.len() / BYTES_PER_STEP) {
            Ok(()) => Self::text(bytes),
            Err(_) => Self::text(""),
        }
    }

    /// Bytes that a run has made, which count against its budget.
    pub(crate) fn new_bytes(bytes: Vec<u8>, origin: Origin) -> Computed {
        budget::spend(bytes.len() / BYTES_PER_STEP)?;
        Self::String(bytes.into(), origin).allowed()
    }

    /// A float from outside. One that is not finite is printed in quotes, since jq would print another value.
    pub(crate) fn exact(float: f64) -> Self {
        if float.is_finite() { Self::Number(Number::Float(float)) } else { Self::Quoted(Number::Float(float)) }
    }

    pub(crate) fn number(&self) -> Option<Number> {
        match self {
            Self::Number(number) | Self::Quoted(number) => Some(*number),
            Self::String(digits, Origin::Decimal) => Number::parse(digits),
            _ => None,
        }
    }

    fn is_decimal(&self) -> bool {
        matches!(self, Self::String(_, Origin::Decimal))
    }

    /// A decimal as a number, and any other value as it is.
    fn operand(&self) -> Self {
        self.number().filter(|_| self.is_decimal()).map_or_else(|| self.clone(), Self::Number)
    }

    pub(crate) fn string(&self) -> Computed<&Text> {
        match self {
            Self::String(text, _) => Ok(text),
            _ => Err(Error::typ(self.clone(), "a string")),
        }
    }

    pub(crate) fn array(&self) -> Computed<&[Self]> {
        match self {
            Self::Array(array) => Ok(array.items()),
            _ => Err(Error::typ(self.clone(), "an array")),
        }
    }

    /// The members of an object, or those of a message as it is printed.
    pub(crate) fn object(&self) -> Option<Rc<Object>> {
        match self {
            Self::Object(object) => Some(object.clone()),
            Self::Message(message) => Some(message.listed()),
            _ => None,
        }
    }

    /// The object to change in place of this value. A message's keeps its type.
    fn into_object(self) -> Result<Rc<Object>, Self> {
        match self {
            Self::Object(object) => Ok(object),
            Self::Message(message) => Ok(message.object()),
            other => Err(other),
        }
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub(crate) fn is_object(&self) -> bool {
        matches!(self, Self::Object(_) | Self::Message(_))
    }

    /// Roughly the length of its JSON. A part that is shared counts each time that it occurs.
    pub(crate) fn size(&self) -> usize {
        8 + match self {
            Self::String(text, _) => text.len(),
            Self::Array(array) => array.size(),
            Self::Object(object) => object.size(),
            Self::Message(message) => message.json().map_or(0, |json| json.len()),
            _ => 0,
        }
    }

    /// How deeply arrays and objects are nested in it. The depth inside a message has a limit of its own.
    fn depth(&self) -> usize {
        match self {
            Self::Array(array) => array.depth(),
            Self::Object(object) => object.depth(),
            _ => 0,
        }
    }

    /// This value, if the run's budget allows one so large.
    fn allowed(self) -> Computed {
        budget::allow(self.size(), self.depth())?;
        Ok(self)
    }
}

impl From<Limit> for Error {
    fn from(limit: Limit) -> Self {
        Self::new(Val::text(limit.to_string()))
    }
}

impl From<bool> for Val {
    fn from(value: bool) -> Self {
        Self::Bool(value)
    }
}

impl From<isize> for Val {
    fn from(number: isize) -> Self {
        Self::Number(Number::Whole(number as i128))
    }
}

impl From<usize> for Val {
    fn from(number: usize) -> Self {
        Self::Number(Number::Whole(number as i128))
    }
}

impl From<f64> for Val {
    fn from(number: f64) -> Self {
        Self::Number(Number::Float(number))
    }
}

impl From<String> for Val {
    fn from(text: String) -> Self {
        Self::new_text(text.into_bytes())
    }
}

impl From<Array> for Val {
    fn from(array: Array) -> Self {
        Self::Array(Rc::new(array))
    }
}

impl From<Object> for Val {
    fn from(object: Object) -> Self {
        Self::Object(Rc::new(object))
    }
}

/// A slice, as it appears in a path.
impl From<jaq_core::val::Range<Self>> for Val {
    fn from(range: jaq_core::val::Range<Self>) -> Self {
        let ends = [("start", range.start), ("end", range.end)];
        let slice: Object = ends.into_iter().map(|(name, end)| (name.into(), end.unwrap_or_default())).collect();
        Self::from(slice).allowed().unwrap_or_default()
    }
}

impl FromIterator<Self> for Val {
    fn from_iter<I: IntoIterator<Item = Self>>(items: I) -> Self {
        let mut array = Array::default();
        for item in items {
            array.push(item);
            if budget::allow(array.size(), array.depth()).is_err() {
                return Array::default().into();
            }
        }
        array.into()
    }
}

impl jaq_std::ValT for Val {
    fn into_seq<S: FromIterator<Self>>(self) -> Result<S, Self> {
        match self {
            Self::Array(array) => Ok(array.items().iter().cloned().collect()),
            other => Err(other),
        }
    }

    fn is_int(&self) -> bool {
        matches!(self.number(), Some(Number::Whole(_)))
    }

    fn as_isize(&self) -> Option<isize> {
        // jaq turns seconds into microseconds with no check for overflow. It takes a larger number as a float.
        let whole = self.number()?.exactly_whole().filter(|whole| whole.unsigned_abs() < 1 << 43)?;
        isize::try_from(whole).ok().filter(|whole| *whole != isize::MIN)
    }

    fn as_f64(&self) -> Option<f64> {
        self.number().map(Number::float)
    }

    fn is_utf8_str(&self) -> bool {
        matches!(self, Self::String(..))
    }

    fn as_bytes(&self) -> Option<&[u8]> {
        match self {
            Self::String(text, _) => Some(text),
            _ => None,
        }
    }

    fn as_sub_str(&self, part: &[u8]) -> Self {
        match self {
            Self::String(text, _) => Self::text(text.part(part)),
            _ => Self::new_text(part.to_vec()),
        }
    }

    fn from_utf8_bytes(bytes: impl AsRef<[u8]> + Send + 'static) -> Self {
        Self::new_text(bytes.as_ref().to_vec())
    }
}
