//! Numbers, booleans and enums, between JSON text and the bits that go on the wire.

use super::fault::{Converted, Fault, excerpt};
use super::float;
use super::plan::EnumPlan;
use super::text::Token;
use super::tree::Node;
use crate::suggest;
use prost_reflect::Kind;
use std::str::FromStr;

/// What the bits of a number or a boolean mean. A fixed-width integer is the same as the varint of its range.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scalar {
    Bool,
    Double,
    Float,
    Int32,
    Int64,
    Sint32,
    Sint64,
    Uint32,
    Uint64,
}

impl Scalar {
    /// The bits of a value. `kind` is the type to name in an error.
    pub(super) fn read(self, token: &Token<'_>, kind: &Kind) -> Converted<u64> {
        Ok(match self {
            Self::Bool => match &*token.text {
                "true" => 1,
                "false" => 0,
                _ => return Err(Fault::expected("true or false", token.json)),
            },
            Self::Double => read_float::<f64>(token, kind)?.to_bits(),
            Self::Float => read_float::<f32>(token, kind)?.to_bits().into(),
            Self::Int32 => i64::from(integer::<i32>(token, kind)?) as u64,
            Self::Int64 => integer::<i64>(token, kind)? as u64,
            Self::Sint32 => zigzag(integer::<i32>(token, kind)?.into()),
            Self::Sint64 => zigzag(integer(token, kind)?),
            Self::Uint32 => integer::<u32>(token, kind)?.into(),
            Self::Uint64 => integer(token, kind)?,
        })
    }

    /// The bits of a number or a boolean that plainly fits.
    #[inline]
    pub(super) fn bits_of(self, node: &Node<'_>) -> Option<u64> {
        let whole = match (self, node) {
            (Self::Bool, Node::Bool(value)) => return Some((*value).into()),
            (Self::Double, Node::Float(float)) => return Some(float.to_bits()),
            (Self::Float, Node::Float(float)) => {
                let narrow = *float as f32;
                return (narrow.is_finite() == float.is_finite()).then(|| narrow.to_bits().into());
            }
            (_, Node::Whole(whole)) => *whole,
            _ => return None,
        };
        Some(match self {
            Self::Bool => return None,
            Self::Double => (whole as f64).to_bits(),
            Self::Float => (whole as f32).to_bits().into(),
            Self::Int32 => i64::from(i32::try_from(whole).ok()?) as u64,
            Self::Int64 => i64::try_from(whole).ok()? as u64,
            Self::Sint32 => zigzag(i32::try_from(whole).ok()?.into()),
            Self::Sint64 => zigzag(whole.try_into().ok()?),
            Self::Uint32 => u32::try_from(whole).ok()?.into(),
            Self::Uint64 => whole.try_into().ok()?,
        })
    }

    /// Appends the value that `bits` stand for.
    pub(super) fn write(self, bits: u64, out: &mut String) {
        let mut digits = itoa::Buffer::new();
        let quoted = match self {
            Self::Bool => return out.push_str(if bits == 0 { "false" } else { "true" }),
            Self::Double => return float::write(f64::from_bits(bits), out),
            Self::Float => return float::write(f32::from_bits(bits as u32), out),
            Self::Int32 | Self::Sint32 | Self::Uint32 => return out.push_str(digits.format(self.whole(bits) as i64)),
            Self::Int64 | Self::Sint64 => digits.format(self.whole(bits) as i64),
            Self::Uint64 => digits.format(bits),
        };
        out.push('"');
        out.push_str(quoted);
        out.push('"');
    }

    /// The integer that `bits` stand for. A boolean is 0 or 1.
    pub(super) fn whole(self, bits: u64) -> i128 {
        match self {
            Self::Bool => (bits != 0).into(),
            Self::Int32 => (bits as i32).into(),
            Self::Int64 => (bits as i64).into(),
            Self::Sint32 => unzigzag(u64::from(bits as u32)).into(),
            Self::Sint64 => unzigzag(bits).into(),
            Self::Uint32 => (bits as u32).into(),
            Self::Uint64 | Self::Double | Self::Float => bits.into(),
        }
    }
}

/// The bits of an enum's value. `None` is an unknown one that is skipped.
pub(super) fn read_enum(values: &EnumPlan, token: &Token<'_>, lenient: bool) -> Converted<Option<u64>> {
    if values.is_null && token.json == "null" {
        return Ok(Some(0));
    }
    let number = values.number(&token.text).or_else(|| integer::<i32>(token, &Kind::Int32).ok());
    match number {
        Some(number) if !values.is_closed || values.text(number).is_some() => Ok(Some(i64::from(number) as u64)),
        _ if lenient && (number.is_some() || token.json.starts_with('"')) => Ok(None),
        _ => {
            let hint = suggest::hint(&token.text, values.descriptor.values().map(|value| value.name().to_owned()));
            Err(Fault::expected(&format!("a value of {}{hint}", values.descriptor.full_name()), token.json))
        }
    }
}

fn zigzag(number: i64) -> u64 {
    ((number << 1) ^ (number >> 63)) as u64
}

fn unzigzag(bits: u64) -> i64 {
    (bits >> 1) as i64 ^ -((bits & 1) as i64)
}

fn out_of_range(token: &Token<'_>, kind: &Kind) -> Fault {
    Fault::new(format!("{} is out of range for {kind:?}", excerpt(token.json)))
}

fn integer<T: TryFrom<i128> + FromStr>(token: &Token<'_>, kind: &Kind) -> Converted<T> {
    if let Ok(number) = token.text.parse() {
        return Ok(number);
    }
    let number = token.text.parse().ok().or_else(|| whole_number(&token.text));
    T::try_from(number.ok_or_else(|| Fault::expected("an integer", token.json))?).map_err(|_| out_of_range(token, kind))
}

/// Reads `1.0` or `1e18` exactly. A number that is too large for any field saturates.
fn whole_number(text: &str) -> Option<i128> {
    let (sign, text) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let point = whole.len() as i64 + i64::from(exponent.parse::<i32>().ok()?);
    let mut number: i128 = 0;
    let mut count = 0;
    for digit in whole.chars().chain(fraction.chars()) {
        match digit.to_digit(10)? {
            digit if count < point => number = number.saturating_mul(10).saturating_add(digit.into()),
            0 => {}
            _ => return None,
        }
        count += 1;
    }
    let zeros = (point - count).clamp(0, 38) as u32;
    (!whole.is_empty()).then(|| sign * number.saturating_mul(10_i128.pow(zeros)))
}

fn read_float<T: FromStr + Into<f64> + Copy>(token: &Token<'_>, kind: &Kind) -> Converted<T> {
    let text = &*token.text;
    match text.parse::<T>() {
        Ok(number) if number.into().is_finite() || matches!(text, "NaN" | "Infinity" | "-Infinity") => Ok(number),
        Ok(_) if text.bytes().any(|byte| byte.is_ascii_digit()) => Err(out_of_range(token, kind)),
        _ => Err(Fault::expected("a number", token.json)),
    }
}
