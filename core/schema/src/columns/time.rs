//! Dates and times as spreadsheets show them. Whether the day exists is checked on encoding.

use super::{CellOptions, DateOrder};
use crate::json::push_string;
use allcall_batch::{Hint, Status};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// Appends the time as a JSON string.
pub(super) fn write(text: &str, options: &CellOptions, out: &mut String) -> Result<(), Status> {
    match as_programs_write(text) {
        Some((date, clock, zone)) => out.extend(["\"", date, "T", clock, zone, "\""]),
        None => push_string(out, &rfc_3339(text, options)?),
    }
    Ok(())
}

/// The date, the clock time and the zone of a text such as `2030-01-31 09:30:00.5Z`, which needs no guessing.
fn as_programs_write(text: &str) -> Option<(&str, &str, &str)> {
    let fits = |text: &str, pattern: &str| {
        let fits = |(byte, wanted): (u8, u8)| if wanted == b'0' { byte.is_ascii_digit() } else { byte == wanted };
        text.len() == pattern.len() && text.bytes().zip(pattern.bytes()).all(fits)
    };
    let (date, time) = text.split_at_checked(10)?;
    let time = time.strip_prefix(['T', ' '])?;
    let (clock, zone) = match time.strip_suffix('Z') {
        Some(clock) => (clock, "+00:00"),
        None => time.split_at_checked(time.len().checked_sub(6)?)?,
    };
    let is_clock = clock.len() != 9 && fits(clock, "00:00:00.000000000".get(..clock.len().max(8))?);
    let is_zone = zone == "+00:00" || (fits(zone, "+00:00") || fits(zone, "-00:00")) && zone_offset(zone)? != 0;
    (fits(date, "0000-00-00") && is_clock && is_zone).then_some((date, clock, zone))
}

fn rfc_3339(text: &str, options: &CellOptions) -> Result<String, Status> {
    let malformed = || Status::invalid_argument("is not a date with a four-digit year, such as 2030-01-31 09:30:00Z");
    let text = text.to_ascii_lowercase();
    let (date, time) = split(&text);
    let [year, month, day] = match readings(date).ok_or_else(malformed)? {
        (only, None) => only,
        (day_first, Some(month_first)) => match options.date_order {
            Some(DateOrder::DayFirst) => day_first,
            Some(DateOrder::MonthFirst) => month_first,
            None if month_first[1] > 12 || month_first == day_first => day_first,
            None if day_first[1] > 12 => month_first,
            None => {
                return Err(
                    Status::invalid_argument("could have its day or its month first").with_hint(Hint::ChooseDateOrder)
                );
            }
        },
    };
    let (clock, zone) = time.split_at(time.find(['z', 'u', 'g', '+', '-']).unwrap_or(time.len()));
    let clock = if time.is_empty() { "00:00:00".to_owned() } else { clock_time(clock).ok_or_else(malformed)? };
    let offset = match zone {
        "" => options
            .utc_offset
            .ok_or_else(|| Status::invalid_argument("names no time zone").with_hint(Hint::GiveUtcOffset))?,
        _ => zone_offset(zone).ok_or_else(malformed)?,
    };
    let (sign, minutes) = (if offset < 0 { '-' } else { '+' }, offset.unsigned_abs());
    Ok(format!("{year:04}-{month:02}-{day:02}T{clock}{sign}{:02}:{:02}", minutes / 60, minutes % 60))
}

/// The date, and the time that starts with the digits before the first colon.
fn split(text: &str) -> (&str, &str) {
    let Some(colon) = text.find(':') else { return (text, "") };
    let (date, time) = text.split_at(text[..colon].trim_end_matches(|digit: char| digit.is_ascii_digit()).len());
    (date.strip_suffix('t').unwrap_or(date), time)
}

/// Year, month and day; and a second reading, with the month first, if the form allows one.
fn readings(date: &str) -> Option<([u32; 3], Option<[u32; 3]>)> {
    let parts: Vec<&str> = date.split(['-', '/', '.', ',', ' ']).filter(|part| !part.is_empty()).collect();
    let is_weekday = |part: &str| part.len() >= 3 && WEEKDAYS.iter().any(|name| name.starts_with(part));
    let [first, second, third] = match parts[..] {
        [weekday, first, second, third] if is_weekday(weekday) => [first, second, third],
        _ => parts.try_into().ok()?,
    };
    let short = |part: &str| part.parse::<u32>().ok().filter(|_| part.len() <= 2);
    let year = |part: &str| part.parse::<u32>().ok().filter(|_| part.len() == 4);
    let named = |part: &str| {
        (1..).zip(MONTHS).find(|(_, name)| part.len() >= 3 && name.starts_with(part)).map(|(month, _)| month)
    };
    if let Some(year) = year(first) {
        return Some(([year, short(second).or(named(second))?, short(third)?], None));
    }
    let year = year(third)?;
    Some(match (named(first), named(second)) {
        (Some(month), _) => ([year, month, short(second)?], None),
        (_, Some(month)) => ([year, month, short(first)?], None),
        _ => ([year, short(second)?, short(first)?], Some([year, short(first)?, short(second)?])),
    })
}

fn clock_time(text: &str) -> Option<String> {
    let text = text.trim();
    let (text, noon) = match (text.strip_suffix("am"), text.strip_suffix("pm")) {
        (Some(rest), _) => (rest, Some(0)),
        (_, Some(rest)) => (rest, Some(12)),
        _ => (text, None),
    };
    if text.contains(char::is_alphabetic) {
        return None;
    }
    let mut parts = text.trim_end().splitn(3, ':');
    let hour = match (parts.next()?.parse::<u8>().ok()?, noon) {
        (hour, None) => hour,
        (hour @ 1..=12, Some(noon)) => hour % 12 + noon,
        _ => return None,
    };
    Some(format!("{hour:02}:{}:{}", parts.next()?, parts.next().unwrap_or("00").replace(',', ".")))
}

/// Minutes east of UTC, from `z`, `utc`, `+01`, `+0100`, `+01:00` or `gmt+01:00`.
fn zone_offset(zone: &str) -> Option<i32> {
    let signed = ["z", "utc", "gmt"].iter().find_map(|name| zone.strip_prefix(name)).unwrap_or(zone);
    let Some((sign, digits)) = signed.split_at_checked(1) else { return signed.is_empty().then_some(0) };
    let (hours, minutes) = digits
        .split_once(':')
        .or_else(|| digits.split_at_checked(2).filter(|_| digits.len() == 4))
        .unwrap_or((digits, "0"));
    let below = |part: &str, limit| part.parse::<u8>().ok().filter(|&number| number < limit).map(i32::from);
    let offset = below(hours, 24)? * 60 + below(minutes, 60)?;
    match sign {
        "+" => Some(offset),
        "-" => Some(-offset),
        _ => None,
    }
}
