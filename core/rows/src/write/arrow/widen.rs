//! Changes a type as little as it takes for one more value to fit. No change is ever undone, and JSON text fits all.

use super::from_json::{FromJson, Seen};
use super::leaves::is_not_finite;
use super::types::{DEEPEST, Guess, Length, Member, Members, Type};
use allcall_schema::parts::{Fault, Scanner};
use arrow_schema::{DataType, TimeUnit};

/// A value with more columns than this is JSON text.
const MOST_LEAVES: usize = 10_000;
/// If later objects bring more new names than this, the names are data, as the keys of a map are.
const MOST_ADDED: usize = 256;
/// A round makes one step. A list's element may widen its type past an earlier element, which takes another round.
const MOST_ROUNDS: usize = 8;

/// Makes `json` fit. Values that fitted before may no longer, as a 64-bit integer may not fit a float.
pub(super) fn widen(of_type: &mut Type, json: &str, reader: FromJson) {
    if !fits(of_type, json, reader) {
        widen_at(of_type, json, reader, 0);
        if of_type.leaves() > MOST_LEAVES {
            *of_type = Type::Json;
        }
    }
}

pub(super) fn fits(of_type: &Type, json: &str, reader: FromJson) -> bool {
    reader.text(of_type, json, &mut Vec::new()).is_ok()
}

fn widen_at(of_type: &mut Type, json: &str, reader: FromJson, depth: usize) {
    for _ in 0..MOST_ROUNDS {
        if *of_type == Type::Json || fits(of_type, json, reader) {
            return;
        }
        let widened = match of_type {
            Type::List(items, length) => widen_items(items, length, json, reader, depth),
            Type::Map(keys, values) => widen_values(keys, values, json, reader, depth),
            Type::Struct(members) => widen_members(members, json, reader, depth),
            _ => {
                *of_type = wider(of_type, json, depth);
                continue;
            }
        };
        if widened.is_err() {
            break;
        }
    }
    *of_type = Type::Json;
}

fn widen_values(keys: &DataType, values: &mut Type, json: &str, reader: FromJson, depth: usize) -> Result<(), Fault> {
    reader.text(&Type::Map(keys.clone(), Box::new(Type::Json)), json, &mut Vec::new())?;
    for (_, value) in Scanner::new(json).members()? {
        widen_at(values, value, reader, depth + 1);
    }
    Ok(())
}

fn widen_items(items: &mut Type, length: &mut Length, json: &str, reader: FromJson, depth: usize) -> Result<(), Fault> {
    let (mut scanner, mut count) = (Scanner::new(json), 0);
    let mut has_more = scanner.open_list()?;
    while has_more {
        widen_at(items, scanner.skip()?, reader, depth + 1);
        count += 1;
        has_more = scanner.has_more("]")?;
    }
    if matches!(length, Length::Fixed(length) if *length != count) {
        *length = Length::Any;
    }
    scanner.end()
}

fn widen_members(members: &mut Members, json: &str, reader: FromJson, depth: usize) -> Result<(), Fault> {
    let (is_first, mut seen, mut scanner) = (members.all().is_empty(), Seen::default(), Scanner::new(json));
    for (name, value) in scanner.members()? {
        let position = reader.position(members, &name).unwrap_or_else(|| {
            members.added += usize::from(!is_first);
            members.push(Member::new(name, Type::Unknown))
        });
        if !seen.insert(position) || members.added > MOST_ADDED || position >= MOST_LEAVES {
            return Err(Fault::new("no struct holds it"));
        }
        widen_at(members.type_mut(position), value, reader, depth + 1);
    }
    scanner.end()
}

/// The next type to try, after one without parts.
fn wider(of_type: &Type, json: &str, depth: usize) -> Type {
    use DataType::{Boolean, Duration, Int64, Timestamp};
    use TimeUnit::{Microsecond, Nanosecond};
    let is_string = json.starts_with('"');
    match of_type {
        Type::Unknown => match json.as_bytes().first() {
            Some(b'[') if depth < DEEPEST => Type::list_of(Type::Unknown),
            Some(b'{') if depth < DEEPEST => Type::Struct(Members::default()),
            Some(b'"') if is_not_finite(json.trim_matches('"')) => Type::Guessed(Guess::NotFinite),
            Some(b'"') => Type::TEXT,
            Some(b't' | b'f') => Type::Plain(Boolean),
            _ => Type::Guessed(Guess::Int64),
        },
        Type::Guessed(Guess::NotFinite) if is_string => Type::TEXT,
        Type::Guessed(Guess::Int64) => Type::Guessed(Guess::UInt64),
        Type::Guessed(Guess::NotFinite | Guess::UInt64) => Type::Guessed(Guess::Float64),
        // Nanoseconds reach only the years 1678 to 2261, and servers often send the year 1 or 9999 for "never".
        Type::Plain(Timestamp(Nanosecond, zone)) => Type::Plain(Timestamp(Microsecond, zone.clone())),
        Type::Plain(Duration(Nanosecond)) => Type::Plain(Duration(Microsecond)),
        Type::Plain(plain) if plain.is_temporal() => Type::TEXT,
        Type::Plain(Int64) => Type::Guessed(Guess::Float64),
        Type::Plain(plain) if plain.is_integer() => Type::Plain(Int64),
        _ => Type::Json,
    }
}
