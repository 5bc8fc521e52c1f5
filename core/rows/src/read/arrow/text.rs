//! The text of the Arrow values that JSON has no type for. Times are written as ProtoJSON writes them.

use arrow_array::temporal_conversions::timestamp_s_to_datetime;

const SECOND: i128 = 1_000_000_000;
const OUT_OF_RANGE: &str = "the date is out of range";

/// A time that has no zone gets none, since it could be that of any place.
pub(super) fn timestamp(nanoseconds: i128, is_utc: bool) -> Result<String, String> {
    let seconds = i64::try_from(nanoseconds.div_euclid(SECOND)).or(Err(OUT_OF_RANGE))?;
    let time = time_of_day(nanoseconds.rem_euclid(86_400 * SECOND));
    Ok(format!("{}T{time}{}", date(seconds)?, if is_utc { "Z" } else { "" }))
}

pub(super) fn date(seconds: i64) -> Result<String, String> {
    Ok(timestamp_s_to_datetime(seconds).ok_or(OUT_OF_RANGE)?.date().to_string())
}

pub(super) fn time_of_day(nanoseconds: i128) -> String {
    let seconds = nanoseconds / SECOND;
    format!("{:02}:{:02}:{:02}{}", seconds / 3600, seconds / 60 % 60, seconds % 60, fraction(nanoseconds))
}

pub(super) fn duration(nanoseconds: i128) -> String {
    format!("{}{}{}s", if nanoseconds < 0 { "-" } else { "" }, nanoseconds.abs() / SECOND, fraction(nanoseconds))
}

pub(super) fn interval(months: i32, days: i32, nanoseconds: i64) -> Result<String, String> {
    if months != 0 {
        return Err("an interval of months has no length in seconds".to_owned());
    }
    Ok(duration(i128::from(days) * 86_400 * SECOND + i128::from(nanoseconds)))
}

/// The part of a second, in 0, 3, 6 or 9 digits.
fn fraction(nanoseconds: i128) -> String {
    match nanoseconds.abs() % SECOND {
        0 => String::new(),
        part if part % 1_000_000 == 0 => format!(".{:03}", part / 1_000_000),
        part if part % 1000 == 0 => format!(".{:06}", part / 1000),
        part => format!(".{part:09}"),
    }
}

/// The integer `unscaled`, with `scale` of its digits after the point.
pub(super) fn decimal(unscaled: &str, scale: i8) -> String {
    let (sign, digits) = unscaled.strip_prefix('-').map_or(("", unscaled), |digits| ("-", digits));
    let places = usize::from(scale.unsigned_abs());
    if scale <= 0 {
        return format!("{unscaled}{}", "0".repeat(places));
    }
    let digits = format!("{digits:0>width$}", width = places + 1);
    let (whole, fraction) = digits.split_at(digits.len() - places);
    format!("{sign}{whole}.{fraction}")
}

pub(super) fn uuid(bytes: &[u8]) -> String {
    let hex = |part: &[u8]| String::from_iter(part.iter().map(|byte| format!("{byte:02x}")));
    [0..4, 4..6, 6..8, 8..10, 10..16].map(|range| hex(&bytes[range])).join("-")
}
