//! From one JSON value to a cell, for the Arrow types that have no parts.

use super::cell::{push_fixed, push_sized};
use super::types::Guess;
use crate::read::arrow::nanoseconds_in;
use allcall_schema::BytesAs;
use allcall_schema::parts::{Scanner, Token};
use arrow_array::ArrowPrimitiveType;
use arrow_array::types::Float16Type;
use arrow_buffer::i256;
use arrow_schema::DataType;
use chrono::{DateTime, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, Timelike};
use std::str::FromStr;

type Half = <Float16Type as ArrowPrimitiveType>::Native;

const SECOND: i128 = 1_000_000_000;
const DAY: i128 = 86_400 * SECOND;

/// Appends the cell for `token`, if it fits. With `rounds_times`, a time may have more digits than its unit.
pub(super) fn push(data_type: &DataType, token: &Token<'_>, rounds_times: bool, out: &mut Vec<u8>) -> Option<()> {
    let (text, is_string) = (&*token.text, token.json.starts_with('"'));
    match data_type {
        DataType::Utf8 | DataType::LargeUtf8 if is_string => push_sized(out, text.as_bytes()),
        DataType::Boolean if !is_string => push_fixed(out, &[text.parse::<bool>().ok()?.into()]),
        DataType::Float16 => {
            let wide = float::<f64>(text)?;
            let half = Some(Half::from_f64(wide)).filter(|half| half.is_finite() == wide.is_finite())?;
            push_fixed(out, &half.to_le_bytes());
        }
        DataType::Float32 => push_fixed(out, &float::<f32>(text)?.to_le_bytes()),
        DataType::Float64 => push_fixed(out, &float::<f64>(text)?.to_le_bytes()),
        DataType::Decimal32(digits, scale)
        | DataType::Decimal64(digits, scale)
        | DataType::Decimal128(digits, scale)
        | DataType::Decimal256(digits, scale) => {
            push_fixed(out, &scaled(text, *digits, *scale)?.to_le_bytes()[..data_type.primitive_width()?]);
        }
        _ if data_type.is_integer() => {
            push_whole(data_type, text.parse().ok().or_else(|| scaled(text, 20, 0)?.to_i128())?, out)?;
        }
        _ if is_string => push_time(data_type, nanoseconds(data_type, text)?, rounds_times, out)?,
        _ => return None,
    }
    Some(())
}

/// Appends the cell for a value that is bytes in this `form`, or names its own form as in `{"base64": "…"}`.
pub(super) fn push_bytes(data_type: &DataType, token: &Token<'_>, form: BytesAs, out: &mut Vec<u8>) -> Option<()> {
    if !token.json.starts_with('"') {
        let [(form, json)] = &Scanner::new(token.json).members().ok()?[..] else { return None };
        return push_bytes(data_type, &Scanner::new(json).string().ok()?, form.parse().ok()?, out);
    }
    let bytes = form.read(&token.text).ok()?;
    match data_type {
        DataType::FixedSizeBinary(width) => (bytes.len() == *width as usize).then(|| push_fixed(out, &bytes))?,
        _ => push_sized(out, &bytes),
    }
    Some(())
}

pub(super) fn push_guessed(guess: Guess, token: &Token<'_>, out: &mut Vec<u8>) -> Option<()> {
    let (json, is_not_finite) = (token.json, is_not_finite(&token.text));
    match guess {
        Guess::NotFinite if is_not_finite => push_sized(out, token.text.as_bytes()),
        Guess::Int64 if json != "-0" => push_fixed(out, &json.parse::<i64>().ok()?.to_le_bytes()),
        Guess::UInt64 => push_fixed(out, &json.parse::<u64>().ok()?.to_le_bytes()),
        Guess::Float64 => {
            let number = float::<f64>(if is_not_finite { &token.text } else { json })?;
            let is_long_integer = json.len() > 15 && !json.contains(['.', 'e', 'E']);
            if is_long_integer && number.to_string() != json && format!("{number:.0}") != json {
                return None;
            }
            push_fixed(out, &number.to_le_bytes());
        }
        _ => return None,
    }
    Some(())
}

/// Appends the cell for an integer, if it is in the range of a type of integers or times.
#[inline]
pub(super) fn push_whole(data_type: &DataType, whole: i128, out: &mut Vec<u8>) -> Option<()> {
    let width = data_type.primitive_width().filter(|&width| width <= 8)?;
    let least = if data_type.is_unsigned_integer() { 0 } else { -1_i128 << (8 * width - 1) };
    (least..least + (1 << (8 * width))).contains(&whole).then(|| push_fixed(out, &whole.to_le_bytes()[..width]))
}

/// Appends the cell for a time, a date or a duration.
pub(super) fn push_time(data_type: &DataType, nanoseconds: i128, rounds: bool, out: &mut Vec<u8>) -> Option<()> {
    let unit = match data_type {
        DataType::Date32 => DAY,
        DataType::Date64 => SECOND / 1000,
        DataType::Timestamp(unit, _) | DataType::Duration(unit) | DataType::Time32(unit) | DataType::Time64(unit) => {
            nanoseconds_in(*unit)
        }
        _ => return None,
    };
    if !rounds && nanoseconds % unit != 0 {
        return None;
    }
    push_whole(data_type, nanoseconds.div_euclid(unit), out)
}

/// Whether this is how ProtoJSON writes a float that is no JSON number.
pub(super) fn is_not_finite(text: &str) -> bool {
    matches!(text, "NaN" | "Infinity" | "-Infinity")
}

fn float<T: FromStr + Into<f64> + Copy>(text: &str) -> Option<T> {
    text.parse().ok().filter(|&number: &T| number.into().is_finite() || is_not_finite(text))
}

/// A decimal number times ten to the `scale`, if that is whole and has at most `most_digits`.
fn scaled(text: &str, most_digits: u8, scale: i8) -> Option<i256> {
    let (sign, text) = text.strip_prefix('-').map_or(("", text), |rest| ("-", rest));
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all = [whole, fraction].concat();
    if whole.is_empty() || !all.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let start = all.trim_end_matches('0');
    let digits = start.trim_start_matches('0');
    if digits.is_empty() {
        return Some(i256::ZERO);
    }
    let zeros = whole.len() as i64 - start.len() as i64 + i64::from(exponent.parse::<i32>().ok()?) + i64::from(scale);
    let zeros = usize::try_from(zeros).ok().filter(|zeros| digits.len() + zeros <= usize::from(most_digits))?;
    i256::from_string(&[sign, digits, &"0".repeat(zeros)].concat())
}

/// The nanoseconds since 1970 or since midnight, or those of a duration.
fn nanoseconds(data_type: &DataType, text: &str) -> Option<i128> {
    let since_1970 =
        |time: NaiveDateTime| i128::from(time.and_utc().timestamp()) * SECOND + i128::from(time.nanosecond());
    match data_type {
        DataType::Timestamp(_, zone) => {
            match DateTime::parse_from_rfc3339(text).or_else(|_| text.parse::<DateTime<FixedOffset>>()) {
                Ok(time) => Some(since_1970(time.naive_utc())),
                Err(_) => text.parse().ok().filter(|_| zone.is_none()).map(since_1970),
            }
        }
        DataType::Date32 | DataType::Date64 => Some(since_1970(text.parse::<NaiveDate>().ok()?.into())),
        DataType::Time32(_) | DataType::Time64(_) => {
            let time = text.parse::<NaiveTime>().ok()?;
            Some(i128::from(time.num_seconds_from_midnight()) * SECOND + i128::from(time.nanosecond()))
        }
        DataType::Duration(_) => scaled(text.strip_suffix('s')?, 30, 9)?.to_i128(),
        _ => None,
    }
}
