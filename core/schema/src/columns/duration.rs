//! Durations as people write them, such as `300ms` or `1h30m`, and as databases do: `1 day 02:30:00`.

use std::borrow::Cow;

const SECOND: u128 = 1_000_000_000;

/// The duration in seconds, as ProtoJSON has it. Any other text stays as it is, and is refused on encoding.
pub(super) fn in_seconds(text: &str) -> Cow<'_, str> {
    let (sign, rest) = text.strip_prefix('-').map_or(("", text), |rest| ("-", rest));
    let is_in_seconds = rest.strip_suffix('s').is_some_and(|number| number.chars().all(is_of_number));
    // In `-1 days +02:00:00`, the sign is only that of the days.
    let is_signed_in_parts = !sign.is_empty() && rest.contains(':') && rest.contains('d');
    match with_units(rest).filter(|_| !is_signed_in_parts).and_then(|text| nanoseconds(&text)) {
        Some(total) if !is_in_seconds => format!("{sign}{}.{:09}s", total / SECOND, total % SECOND).into(),
        _ => text.into(),
    }
}

/// Gives units to the `02:30:00` that a text may end in. `02:30` could be hours or minutes, and is not read.
fn with_units(text: &str) -> Option<Cow<'_, str>> {
    let Some((start, rest)) = text.split_once(':') else { return Some(text.into()) };
    let (minutes, seconds) = rest.split_once(':')?;
    let is_sixtieth = |part: &str| {
        matches!(part.as_bytes(), [b'0'..=b'5', b'0'..=b'9'] | [b'0'..=b'5', b'0'..=b'9', b'.', .., b'0'..=b'9'])
    };
    (is_sixtieth(minutes) && is_sixtieth(seconds)).then(|| format!("{start}h{minutes}m{seconds}s").into())
}

fn nanoseconds(mut rest: &str) -> Option<u128> {
    let mut total: u128 = 0;
    loop {
        let (number, after) = rest.split_at(rest.find(|letter| !is_of_number(letter))?);
        let (unit, after) = after.split_at(after.find(is_of_number).unwrap_or(after.len()));
        let unit = match unit.trim() {
            "ns" => 1,
            "us" | "\u{b5}s" | "\u{3bc}s" => 1000,
            "ms" => 1_000_000,
            "s" => SECOND,
            "m" | "min" => 60 * SECOND,
            "h" => 3600 * SECOND,
            "d" | "day" | "days" | "day," | "days," => 86_400 * SECOND,
            _ => return None,
        };
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let scaled = [whole, fraction].concat().parse::<u128>().ok()?.checked_mul(unit)?;
        let scale = 10_u128.checked_pow(fraction.len().try_into().ok()?)?;
        // A part of a nanosecond would be lost.
        if scaled % scale != 0 {
            return None;
        }
        total = total.checked_add(scaled / scale)?;
        rest = after;
        if rest.is_empty() {
            return Some(total);
        }
    }
}

fn is_of_number(letter: char) -> bool {
    letter.is_ascii_digit() || letter == '.'
}
