//! Numbers as spreadsheets show them. Digits are only rearranged, never rounded.

use super::DecimalMark;
use allcall_batch::{Hint, Status};
use std::borrow::Cow;

/// Marks that only ever group thousands.
const SPACERS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '\u{2019}'];

pub(super) fn float(text: &str, mark: DecimalMark) -> Result<Cow<'_, str>, Status> {
    let has_point = matches!(mark, DecimalMark::ProbablyPoint | DecimalMark::Point);
    match after_integer(text.as_bytes()) {
        Some([]) => return Ok(text.into()),
        Some([b'.', fraction @ ..]) if has_point && after_digits(fraction) == Some(&[]) => return Ok(text.into()),
        _ => {}
    }
    match (read(text, '.'), mark) {
        (Some(plain), DecimalMark::ProbablyPoint) if !text.contains(',') => Ok(plain.into()),
        _ => only_reading(text, mark).map(Cow::Owned),
    }
}

pub(super) fn integer(text: &str, mark: DecimalMark) -> Result<Cow<'_, str>, Status> {
    if after_integer(text.as_bytes()) == Some(&[]) {
        return Ok(text.into());
    }
    let plain = only_reading(text, mark)?;
    // Spreadsheets save a number of twelve digits or more as they show it, such as 1.23457E+15.
    let rounded = |(mantissa, exponent): (&str, &str)| {
        let decimals = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len());
        exponent.parse::<usize>().is_ok_and(|exponent| exponent >= 11 && decimals < exponent)
    };
    if plain.split_once('e').is_some_and(rounded) {
        return Err(Status::invalid_argument(
            "may have lost digits in a spreadsheet; format the column as text and write it in full",
        ));
    }
    Ok(plain.into())
}

/// What follows the integer that `text` starts with, if it starts with one.
fn after_integer(text: &[u8]) -> Option<&[u8]> {
    after_digits(text.strip_prefix(b"-").unwrap_or(text))
}

fn after_digits(text: &[u8]) -> Option<&[u8]> {
    let count = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    (count > 0).then(|| &text[count..])
}

fn only_reading(text: &str, mark: DecimalMark) -> Result<String, Status> {
    match (read(text, '.'), read(text, ','), mark) {
        (Some(plain), _, DecimalMark::Point) | (_, Some(plain), DecimalMark::Comma) => Ok(plain),
        (None, None, _) => Err(Status::invalid_argument("is not a number")),
        (_, _, DecimalMark::Point) => Err(Status::invalid_argument("is not a number with a decimal point")),
        (_, _, DecimalMark::Comma) => Err(Status::invalid_argument("is not a number with a decimal comma")),
        (Some(one), Some(other), _) if one != other => {
            Err(Status::invalid_argument(format!("could be {one} or {other}")).with_hint(Hint::ChooseDecimalMark))
        }
        // Reading this one would hide that a `1.234` in another row was taken for a fraction.
        (None, Some(_), DecimalMark::ProbablyPoint) => {
            Err(Status::invalid_argument("seems to be written for a decimal comma").with_hint(Hint::UseDecimalComma))
        }
        (Some(plain), ..) | (None, Some(plain), _) => Ok(plain),
    }
}

/// The number in plain notation, if it is well formed with this decimal mark.
fn read(text: &str, mark: char) -> Option<String> {
    let (sign, text) = match text.strip_prefix(['-', '\u{2212}']) {
        Some(rest) => ("-", rest),
        None => ("", text.strip_prefix('+').unwrap_or(text)),
    };
    let (mantissa, exponent) = text.split_once(['e', 'E']).map_or((text, None), |(left, right)| (left, Some(right)));
    let (whole, fraction) = mantissa.split_once(mark).unwrap_or((mantissa, ""));
    let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());

    let other_mark = if mark == '.' { ',' } else { '.' };
    let groups: Vec<&str> = whole.split(|letter| letter == other_mark || SPACERS.contains(&letter)).collect();
    let is_grouped_well = match &groups[..] {
        [first, rest @ ..] if !rest.is_empty() => {
            let leads = (1..=3).contains(&first.len()) && !first.starts_with('0');
            let one_kind = !(whole.contains(other_mark) && whole.contains(SPACERS));
            leads && one_kind && exponent.is_none() && rest.iter().all(|group| group.len() == 3)
        }
        _ => !whole.is_empty() || !fraction.is_empty(),
    };
    if !is_grouped_well || !groups.iter().all(|group| is_digits(group)) || !is_digits(fraction) {
        return None;
    }
    let mut plain = format!("{sign}{}{}", if whole.is_empty() { "0" } else { "" }, groups.concat());
    if !fraction.is_empty() {
        plain.extend([".", fraction]);
    }
    if let Some(exponent) = exponent {
        plain.extend(["e", &exponent.parse::<i32>().ok()?.to_string()]);
    }
    Some(plain)
}
