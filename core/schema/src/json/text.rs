//! JSON text, one level at a time.
//!
//! Values stay as text until the schema says what they are, so no number is rounded on the way.

use super::fault::{Converted, Fault};
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use std::{borrow::Cow, fmt};

/// A name with the JSON text of its value.
pub(super) type Member<'a> = (Cow<'a, str>, &'a str);

/// The members of an object, in order and with any repeats.
pub(super) fn members(json: &str) -> Converted<Vec<Member<'_>>> {
    struct Members<'a>(Vec<(&'a RawValue, &'a RawValue)>);

    impl<'a> Deserialize<'a> for Members<'a> {
        fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
            deserializer.deserialize_map(Members(Vec::new()))
        }
    }

    impl<'a> Visitor<'a> for Members<'a> {
        type Value = Self;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
            while let Some(member) = map.next_entry()? {
                self.0.push(member);
            }
            Ok(self)
        }
    }

    let Members(members) = parse(json, '{', "an object")?;
    members.into_iter().map(|(name, value)| Ok((string(name.get())?, value.get()))).collect()
}

pub(super) fn elements(json: &str) -> Converted<impl ExactSizeIterator<Item = &str>> {
    Ok(parse::<Vec<&RawValue>>(json, '[', "a list")?.into_iter().map(RawValue::get))
}

/// The contents of a string, given valid JSON.
pub(super) fn string(json: &str) -> Converted<Cow<'_, str>> {
    match json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(plain) if !plain.contains('\\') => Ok(plain.into()),
        _ => parse::<String>(json, '"', "a string").map(Cow::Owned),
    }
}

/// A number or word, which may or may not be quoted.
pub(super) fn unquoted(json: &str) -> Converted<Cow<'_, str>> {
    if json.starts_with('"') { string(json) } else { Ok(json.into()) }
}

/// The one value in `json`, checked and without the space around it.
pub(crate) fn value(json: &str) -> Converted<&str> {
    serde_json::from_str::<&RawValue>(json).map(RawValue::get).map_err(broken)
}

fn parse<'a, T: Deserialize<'a>>(json: &'a str, opening: char, what: &str) -> Converted<T> {
    if !json.starts_with(opening) {
        return Err(Fault::expected(what, json));
    }
    serde_json::from_str(json).map_err(broken)
}

fn broken(error: serde_json::Error) -> Fault {
    Fault::new(format!("not valid JSON: {error}"))
}

/// Appends `text` as a JSON string.
pub(crate) fn push_string(out: &mut String, text: &str) {
    // Folding, unlike searching, is vectorized.
    if text.bytes().fold(false, |found, byte| found | (byte < b' ') | (byte == b'"') | (byte == b'\\')) {
        out.push_str(&serde_json::to_string(text).expect("any string can be written as JSON"));
    } else {
        out.push('"');
        out.push_str(text);
        out.push('"');
    }
}
