//! Equality, and jq's order: null, false, true, numbers, strings, arrays, objects.

use super::{Object, Origin, Val};
use std::cmp::Ordering;

impl Val {
    pub(crate) fn type_name(&self) -> &'static str {
        ["null", "boolean", "number", "string", "array", "object"][self.rank()]
    }

    fn rank(&self) -> usize {
        match self {
            Self::Null => 0,
            Self::Bool(_) => 1,
            Self::Number(_) | Self::Quoted(_) | Self::String(_, Origin::Decimal) => 2,
            Self::String(..) => 3,
            Self::Array(_) => 4,
            Self::Object(_) | Self::Message(_) => 5,
        }
    }
}

impl PartialEq for Val {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Number(number) | Self::Quoted(number), Self::Number(_) | Self::Quoted(_)) => {
                !number.float().is_nan() && self.cmp(other).is_eq()
            }
            // People copy an id from the output, with its quotes.
            (number @ Self::Quoted(_), Self::String(text, _)) | (Self::String(text, _), number @ Self::Quoted(_)) => {
                number.to_plain_text().as_bytes() == &text[..]
            }
            (Self::Array(left), Self::Array(right)) => left.items() == right.items(),
            _ if self.is_object() && other.is_object() => {
                self.object().zip(other.object()).is_some_and(|(left, right)| left.members() == right.members())
            }
            _ => self.cmp(other).is_eq(),
        }
    }
}

impl Eq for Val {}

impl PartialOrd for Val {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Val {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            _ if self.is_decimal() || other.is_decimal() => self.operand().cmp(&other.operand()),
            (Self::Bool(left), Self::Bool(right)) => left.cmp(right),
            (Self::Number(left) | Self::Quoted(left), Self::Number(right) | Self::Quoted(right)) => {
                left.compare(*right)
            }
            (Self::String(left, _), Self::String(right, _)) => left[..].cmp(right),
            (Self::Array(left), Self::Array(right)) => left.items().cmp(right.items()),
            _ if self.rank() != other.rank() => self.rank().cmp(&other.rank()),
            _ => match self.object().zip(other.object()) {
                Some((left, right)) => sorted(&left).cmp(&sorted(&right)),
                None => Ordering::Equal,
            },
        }
    }
}

/// Objects are ordered by their sorted keys, and then by the values of those.
fn sorted(object: &Object) -> (Vec<&[u8]>, Vec<&Val>) {
    let mut members: Vec<_> = object.members().iter().map(|(key, value)| (&key[..], value)).collect();
    members.sort_unstable_by_key(|(key, _)| *key);
    members.into_iter().unzip()
}
