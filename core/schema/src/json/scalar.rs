//! Numbers, booleans and enums, between JSON text and the bits that go on the wire.

use super::fault::{Converted, Fault, excerpt};
use super::{push_string, text};
use crate::suggest;
use prost_reflect::{EnumDescriptor, Kind};
use std::fmt::{Display, LowerExp, Write};
use std::str::FromStr;

const NULL_VALUE: &str = "google.protobuf.NullValue";

/// The bits of a value that is neither a string, bytes nor a message. `None` is a skipped enum name.
pub(super) fn read(kind: &Kind, json: &str, lenient: bool) -> Converted<Option<u64>> {
    Ok(Some(match kind {
        Kind::Enum(values) => return read_enum(values, json, lenient),
        Kind::Bool => match &*text::unquoted(json)? {
            "true" => 1,
            "false" => 0,
            _ => return Err(Fault::expected("true or false", json)),
        },
        Kind::Double => float::<f64>(json, kind)?.to_bits(),
        Kind::Float => float::<f32>(json, kind)?.to_bits().into(),
        Kind::Int32 | Kind::Sfixed32 => i64::from(integer::<i32>(json, kind)?) as u64,
        Kind::Int64 | Kind::Sfixed64 => integer::<i64>(json, kind)? as u64,
        Kind::Sint32 => zigzag(integer::<i32>(json, kind)?.into()),
        Kind::Sint64 => zigzag(integer(json, kind)?),
        Kind::Uint32 | Kind::Fixed32 => integer::<u32>(json, kind)?.into(),
        _ => integer(json, kind)?,
    }))
}

fn read_enum(values: &EnumDescriptor, json: &str, lenient: bool) -> Converted<Option<u64>> {
    if json == "null" && values.full_name() == NULL_VALUE {
        return Ok(Some(0));
    }
    let name = text::unquoted(json)?;
    if let Some(value) = values.get_value_by_name(&name) {
        return Ok(Some(i64::from(value.number()) as u64));
    }
    match read(&Kind::Int32, json, lenient) {
        Ok(number) => Ok(number),
        Err(_) if lenient && json.starts_with('"') => Ok(None),
        Err(_) => {
            let hint = suggest::hint(&name, values.values().map(|value| value.name().to_owned()));
            Err(Fault::expected(&format!("a value of {}{hint}", values.full_name()), json))
        }
    }
}

/// Whether JSON's `null` is a value of this type, rather than "unset".
pub(super) fn holds_null(kind: &Kind) -> bool {
    match kind {
        Kind::Enum(values) => values.full_name() == NULL_VALUE,
        Kind::Message(message) => message.full_name() == "google.protobuf.Value",
        _ => false,
    }
}

fn zigzag(number: i64) -> u64 {
    ((number << 1) ^ (number >> 63)) as u64
}

fn unzigzag(bits: u64) -> i64 {
    (bits >> 1) as i64 ^ -((bits & 1) as i64)
}

fn out_of_range(json: &str, kind: &Kind) -> Fault {
    Fault::new(format!("{} is out of range for {kind:?}", excerpt(json)))
}

fn integer<T: TryFrom<i128>>(json: &str, kind: &Kind) -> Converted<T> {
    let text = text::unquoted(json)?;
    let number =
        text.parse().ok().or_else(|| whole_number(&text)).ok_or_else(|| Fault::expected("an integer", json))?;
    T::try_from(number).map_err(|_| out_of_range(json, kind))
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

fn float<T: FromStr + Into<f64> + Copy>(json: &str, kind: &Kind) -> Converted<T> {
    let text = text::unquoted(json)?;
    let is_word = matches!(&*text, "NaN" | "Infinity" | "-Infinity");
    let is_number = text.bytes().any(|byte| byte.is_ascii_digit());
    match text.parse::<T>() {
        Ok(number) if is_word || number.into().is_finite() => Ok(number),
        Ok(_) if is_number => Err(out_of_range(json, kind)),
        _ => Err(Fault::expected("a number", json)),
    }
}

/// Appends the value that `bits` stand for.
pub(super) fn write(kind: &Kind, bits: u64, out: &mut String) {
    // Writing to a string cannot fail.
    let _ = match kind {
        Kind::Bool => out.write_str(if bits == 0 { "false" } else { "true" }),
        Kind::Enum(values) if values.full_name() == NULL_VALUE => out.write_str("null"),
        Kind::Enum(values) => match values.get_value(bits as i32) {
            Some(value) => return push_string(out, value.name()),
            None => write!(out, "{}", bits as i32),
        },
        Kind::Double => write_float(f64::from_bits(bits), out),
        Kind::Float => write_float(f32::from_bits(bits as u32), out),
        Kind::Int32 | Kind::Sfixed32 => write!(out, "{}", bits as i32),
        Kind::Sint32 => write!(out, "{}", unzigzag(u64::from(bits as u32))),
        Kind::Uint32 | Kind::Fixed32 => write!(out, "{}", bits as u32),
        Kind::Int64 | Kind::Sfixed64 => write!(out, "\"{}\"", bits as i64),
        Kind::Sint64 => write!(out, "\"{}\"", unzigzag(bits)),
        _ => write!(out, "\"{bits}\""),
    };
}

/// The shortest text that reads back as the same number, with an exponent where JavaScript has one.
fn write_float<T: Into<f64> + Copy + Display + LowerExp>(number: T, out: &mut String) -> std::fmt::Result {
    match number.into() {
        wide if wide.is_nan() => out.write_str("\"NaN\""),
        f64::INFINITY => out.write_str("\"Infinity\""),
        f64::NEG_INFINITY => out.write_str("\"-Infinity\""),
        wide if wide == 0.0 || (1e-6..1e21).contains(&wide.abs()) => write!(out, "{number}"),
        _ => write!(out, "{number:e}"),
    }
}
