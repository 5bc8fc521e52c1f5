//! Numbers: exact while they are whole, and 64-bit floats otherwise.

use jaq_core::ops::Math;
use std::cmp::Ordering;
use std::fmt::Write;

/// The first float that is too large for `i128`.
const PAST_WHOLE: f64 = i128::MAX as f64;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Number {
    Whole(i128),
    Float(f64),
}

impl Number {
    /// Reads a decimal number, or ProtoJSON's `NaN` or `Infinity`.
    pub(crate) fn parse(text: &[u8]) -> Option<Self> {
        let text = str::from_utf8(text).ok()?;
        match text.parse() {
            Ok(whole) if text != "-0" => Some(Self::Whole(whole)),
            _ => text.parse().ok().map(Self::Float),
        }
    }

    pub(crate) fn float(self) -> f64 {
        match self {
            Self::Whole(whole) => whole as f64,
            Self::Float(float) => float,
        }
    }

    pub(crate) fn exactly_whole(self) -> Option<i128> {
        match self {
            Self::Whole(whole) => Some(whole),
            Self::Float(float) if float.fract() == 0.0 && float.abs() < PAST_WHOLE => Some(float as i128),
            Self::Float(_) => None,
        }
    }

    /// The number without its fraction, as `round` drops it.
    pub(super) fn rounded(self, round: fn(f64) -> f64) -> i128 {
        match self {
            Self::Whole(whole) => whole,
            Self::Float(float) => round(float) as i128,
        }
    }

    pub(crate) fn negated(self) -> Self {
        match self {
            Self::Whole(whole) => whole.checked_neg().map_or(Self::Float(PAST_WHOLE), Self::Whole),
            Self::Float(float) => Self::Float(-float),
        }
    }

    /// Gives nothing for a division by zero.
    pub(super) fn calculate(self, operation: Math, other: Self) -> Option<Self> {
        match operation {
            Math::Div if other.float() == 0.0 => return None,
            Math::Rem if self.float().is_nan() || other.float().is_nan() => return Some(Self::Float(f64::NAN)),
            // As in jq, a remainder is that of the whole parts.
            Math::Rem => {
                let (left, right) = (self.rounded(f64::trunc), other.rounded(f64::trunc));
                return (right != 0).then(|| Self::Whole(left.wrapping_rem(right)));
            }
            _ => {}
        }
        let exact = self.exactly_whole().zip(other.exactly_whole()).and_then(|(left, right)| match operation {
            Math::Add => left.checked_add(right),
            Math::Sub => left.checked_sub(right),
            Math::Mul => left.checked_mul(right),
            _ => left.checked_div(right).filter(|quotient| quotient * right == left),
        });
        Some(exact.map_or_else(|| Self::Float(operation.run(self.float(), other.float())), Self::Whole))
    }

    /// An exact and total order, in which NaN comes first.
    pub(super) fn compare(self, other: Self) -> Ordering {
        match (self, other) {
            (Self::Whole(left), Self::Whole(right)) => left.cmp(&right),
            (Self::Float(left), Self::Float(right)) => {
                left.partial_cmp(&right).unwrap_or_else(|| right.is_nan().cmp(&left.is_nan()))
            }
            (Self::Float(_), Self::Whole(_)) => other.compare(self).reverse(),
            (Self::Whole(left), Self::Float(right)) => match (left as f64).partial_cmp(&right) {
                // Rounding has hidden any difference, so `right` is whole.
                Some(Ordering::Equal) if right < PAST_WHOLE => left.cmp(&(right as i128)),
                Some(Ordering::Equal) => Ordering::Less,
                order => order.unwrap_or(Ordering::Greater),
            },
        }
    }

    /// Writes what ProtoJSON has between quotes.
    pub(super) fn write_quoted(self, out: &mut String) {
        match self {
            Self::Float(f64::INFINITY) => out.push_str("Infinity"),
            Self::Float(f64::NEG_INFINITY) => out.push_str("-Infinity"),
            Self::Float(float) if float.is_nan() => out.push_str("NaN"),
            _ => self.write(out),
        }
    }

    /// Writes JSON. As in jq, NaN is null, and infinity is the largest float.
    pub(super) fn write(self, out: &mut String) {
        // Writing to a string cannot fail.
        let _ = match self {
            Self::Whole(whole) => out.write_str(itoa::Buffer::new().format(whole)),
            Self::Float(float) if float.is_nan() => out.write_str("null"),
            Self::Float(float) if float == 0.0 || (1e-6..1e21).contains(&float.abs()) => write!(out, "{float}"),
            Self::Float(float) => write!(out, "{:e}", float.clamp(f64::MIN, f64::MAX)),
        };
    }
}
