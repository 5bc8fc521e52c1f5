//! The well-known types that have JSON forms of their own.

use super::fault::{Converted, Fault};
use super::records::{self, Record};
use super::text::{Token, push_string};
use prost::Message;
use prost::encoding::WireType;
use prost_reflect::MessageDescriptor;
use prost_reflect::prost_types::{Duration, FieldMask, Timestamp};
use std::ops::RangeInclusive;

/// The years 1 to 9999, and 10,000 years either way, as the types' definitions say.
const TIMESTAMP_SECONDS: RangeInclusive<i64> = -62_135_596_800..=253_402_300_799;
const DURATION_SECONDS: RangeInclusive<i64> = -315_576_000_000..=315_576_000_000;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Form {
    /// An object of its fields, as any other message.
    Object,
    Any,
    /// Any JSON value.
    Value,
    /// The same as its one field: `Struct`, `ListValue` and the wrappers.
    OnlyField,
    Text(Textual),
}

/// A message that is written as one string.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Textual {
    Timestamp,
    Duration,
    FieldMask,
}

impl Form {
    pub(super) fn of(message: &MessageDescriptor) -> Self {
        match message.full_name().strip_prefix("google.protobuf.") {
            Some("Any") => Self::Any,
            Some("Value") => Self::Value,
            Some("Timestamp") => Self::Text(Textual::Timestamp),
            Some("Duration") => Self::Text(Textual::Duration),
            Some("FieldMask") => Self::Text(Textual::FieldMask),
            Some(
                "Struct" | "ListValue" | "BoolValue" | "StringValue" | "BytesValue" | "FloatValue" | "DoubleValue"
                | "Int32Value" | "UInt32Value" | "Int64Value" | "UInt64Value",
            ) => Self::OnlyField,
            _ => Self::Object,
        }
    }
}

impl Textual {
    /// Appends the encoded message for a JSON string.
    pub(super) fn read(self, token: &Token<'_>, out: &mut Vec<u8>) -> Converted {
        let text = &*token.text;
        match self {
            Self::Timestamp => {
                // prost-types would take a time without a zone as UTC, which is a guess.
                let has_zone = text.bytes().skip(19).any(|byte| matches!(byte, b'Z' | b'z' | b'+' | b'-'));
                let time =
                    text.parse::<Timestamp>().ok().filter(|time| has_zone && TIMESTAMP_SECONDS.contains(&time.seconds));
                let expected =
                    || Fault::expected(r#"a time with its zone, such as "2030-01-31T09:30:00Z""#, token.json);
                time.ok_or_else(expected)?.encode_raw(out);
            }
            Self::Duration => {
                let span = text.parse::<Duration>().ok().filter(|span| DURATION_SECONDS.contains(&span.seconds));
                span.ok_or_else(|| Fault::expected(r#"a duration such as "1.5s""#, token.json))?.encode_raw(out);
            }
            Self::FieldMask => {
                let paths = text.split(',').map(str::trim_ascii).filter(|path| !path.is_empty());
                FieldMask { paths: paths.map(snake_case).collect() }.encode_raw(out);
            }
        }
        Ok(())
    }

    /// Appends the JSON string for a message's records, unless no text would read back as the same message.
    pub(super) fn write(self, records: &[Record<'_>], out: &mut String) -> Option<()> {
        match self {
            Self::Timestamp => timestamp(records).map(|time| write_time(time.seconds, time.nanos as u32, out)),
            Self::Duration => duration(records).map(|span| push_string(out, &span.to_string())),
            Self::FieldMask => {
                let written = records.iter().map(|record| {
                    let path = str::from_utf8(record.expect(WireType::LengthDelimited).ok()?).ok()?;
                    let camel = camel_case(path);
                    (!path.is_empty() && !path.contains(',') && snake_case(camel.trim_ascii()) == path).then_some(camel)
                });
                push_string(out, &written.collect::<Option<Vec<_>>>()?.join(","));
                Some(())
            }
        }
    }
}

/// The time in a `Timestamp`'s records, if it is valid.
pub(super) fn timestamp(records: &[Record<'_>]) -> Option<Timestamp> {
    let (seconds, nanos) = seconds_and_nanos(records)?;
    (TIMESTAMP_SECONDS.contains(&seconds) && (0..1_000_000_000).contains(&nanos))
        .then_some(Timestamp { seconds, nanos })
}

/// The span in a `Duration`'s records, if it is valid.
pub(super) fn duration(records: &[Record<'_>]) -> Option<Duration> {
    let (seconds, nanos) = seconds_and_nanos(records)?;
    let span = Duration { seconds, nanos };
    (DURATION_SECONDS.contains(&seconds) && span.normalized() == span).then_some(span)
}

fn seconds_and_nanos(records: &[Record<'_>]) -> Option<(i64, i32)> {
    let mut bits = [0; 2];
    for record in records {
        *bits.get_mut(record.field as usize)? = records::bits(WireType::Varint, record.expect(WireType::Varint).ok()?);
    }
    Some((bits[0] as i64, bits[1] as i32))
}

/// RFC 3339 in UTC, with 0, 3, 6 or 9 digits after the seconds.
fn write_time(seconds: i64, nanos: u32, out: &mut String) {
    let [year, month, day] = date(seconds.div_euclid(86_400));
    let clock = seconds.rem_euclid(86_400) as u32;
    let mut push = |before: char, number: u32, width: u32| {
        out.push(before);
        let mut digits = [0; 9];
        let mut rest = number;
        for digit in digits[..width as usize].iter_mut().rev() {
            (*digit, rest) = ((rest % 10) as u8, rest / 10);
        }
        out.extend(digits[..width as usize].iter().map(|digit| char::from(b'0' + (digit & 15))));
    };
    push('"', year, 4);
    push('-', month, 2);
    push('-', day, 2);
    push('T', clock / 3600, 2);
    push(':', clock / 60 % 60, 2);
    push(':', clock % 60, 2);
    match nanos {
        0 => {}
        _ if nanos.is_multiple_of(1_000_000) => push('.', nanos / 1_000_000, 3),
        _ if nanos.is_multiple_of(1000) => push('.', nanos / 1000, 6),
        _ => push('.', nanos, 9),
    }
    out.push_str("Z\"");
}

/// The year, month and day of a count of days from 1970, in the years 1 to 9999.
fn date(days: i64) -> [u32; 3] {
    // Counted from 1 March of the year 0, each leap day is the last of its year, and the calendar repeats after 400 years.
    let days = (days + 719_468) as u32;
    let (century, day_of_century) = ((4 * days + 3) / 146_097, (4 * days + 3) % 146_097 / 4);
    let (year, day_of_year) = ((4 * day_of_century + 3) / 1461, (4 * day_of_century + 3) % 1461 / 4);
    // From March on, each five months have 153 days.
    let (month, day) = ((5 * day_of_year + 2) / 153 + 3, (5 * day_of_year + 2) % 153 / 5 + 1);
    if month > 12 { [century * 100 + year + 1, month - 12, day] } else { [century * 100 + year, month, day] }
}

fn snake_case(path: &str) -> String {
    let mut snake = String::with_capacity(path.len());
    for letter in path.chars() {
        if letter.is_ascii_uppercase() {
            snake.push('_');
        }
        snake.push(letter.to_ascii_lowercase());
    }
    snake
}

pub(crate) fn camel_case(path: &str) -> String {
    let mut words = path.split('_');
    let mut camel = words.next().unwrap_or_default().to_owned();
    for mut letters in words.map(str::chars) {
        camel.extend(letters.next().map(|initial| initial.to_ascii_uppercase()));
        camel.extend(letters);
    }
    camel
}
