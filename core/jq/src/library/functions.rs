//! jq's functions on types, containers and numbers.

use super::Function;
use crate::budget;
use crate::val::{Computed, Error, Number, Origin, Val, character_starts, read_untyped};
use jaq_core::native::{bome, unary};
use jaq_core::path::Opt;
use jaq_core::{ValT, ValX};
use memchr::memmem;

pub(super) fn all() -> Vec<Function> {
    vec![
        ("null", 0, |_| bome(Ok(Val::Null))),
        ("nan", 0, |_| bome(Ok(f64::NAN.into()))),
        ("infinite", 0, |_| bome(Ok(f64::INFINITY.into()))),
        ("isnan", 0, |(_, value)| bome(Ok(value.number().is_some_and(|number| number.float().is_nan()).into()))),
        ("type", 0, |(_, value)| bome(Ok(Val::text(value.type_name())))),
        ("length", 0, |(_, value)| bome(length(&value))),
        ("tojson", 0, |(_, value)| bome(Ok(value.to_json().into()))),
        ("fromjson", 0, |(_, value)| bome(from_json(&value))),
        ("tonumber", 0, |(_, value)| bome(to_number(&value))),
        ("reverse_array", 0, |(_, value)| bome(value.array().map(|items| items.iter().rev().cloned().collect()))),
        ("has", 1, |call| unary(call, |value, key| value.has(&key).map(Val::Bool))),
        ("contains", 1, |call| unary(call, |value, part| contains_alike(&value, &part).map(Val::Bool))),
        ("indices", 1, |call| unary(call, indices)),
        ("delpaths", 1, |(mut context, value)| Box::new(std::iter::once(delete_paths(value, &context.pop_var())))),
    ]
}

fn length(value: &Val) -> Computed {
    match value {
        Val::Null => Ok(0_usize.into()),
        Val::Bool(_) => Err(Error::str(format_args!("{value} has no length"))),
        Val::Number(number) | Val::Quoted(number) => {
            Ok(Val::Number(if number.float() < 0.0 { number.negated() } else { *number }))
        }
        Val::String(bytes, Origin::Binary) => Ok(bytes.len().into()),
        Val::String(text, _) => Ok(character_starts(text).count().into()),
        Val::Array(array) => Ok(array.items().len().into()),
        Val::Object(_) | Val::Message(_) => Ok(value.object().map_or(0, |object| object.members().len()).into()),
    }
}

fn from_json(value: &Val) -> Computed {
    let text = value.string()?;
    budget::spend(text.len() / 2)?;
    read_untyped(text).map_err(|cause| Error::str(format_args!("cannot read {value} as JSON: {cause}")))
}

fn to_number(value: &Val) -> Computed {
    let is_decimal = |text: &[u8]| text.iter().all(|byte| b"0123456789+-.eE".contains(byte));
    let number = match value {
        Val::String(text, _) if is_decimal(text.trim_ascii()) => Number::parse(text.trim_ascii()),
        _ => value.number(),
    };
    number.map(Val::Number).ok_or_else(|| Error::typ(value.clone(), "a number"))
}

fn contains_alike(value: &Val, part: &Val) -> Computed<bool> {
    if value.type_name() != part.type_name() {
        return Err(Error::str(format_args!("cannot check whether {value} contains {part}")));
    }
    contains(value, part)
}

fn contains(value: &Val, part: &Val) -> Computed<bool> {
    budget::spend(1)?;
    match (value, part, part.object()) {
        (Val::String(text, _), Val::String(part, _), _) => Ok(memmem::find(text, part).is_some()),
        (Val::Array(array), Val::Array(parts), _) => {
            'parts: for part in parts.items() {
                for item in array.items() {
                    if contains(item, part)? {
                        continue 'parts;
                    }
                }
                return Ok(false);
            }
            Ok(true)
        }
        (_, _, Some(parts)) if value.is_object() => {
            for (name, part) in parts.members() {
                let name = Val::text(name.clone());
                let is_there = value.is_typed() || value.has(&name)?;
                if !is_there || !contains(&value.clone().index(&name)?, part)? {
                    return Ok(false);
                }
            }
            Ok(true)
        }
        _ => Ok(value == part),
    }
}

fn indices(value: Val, part: Val) -> Computed {
    match (&value, &part) {
        (Val::Null, _) => Ok(Val::Null),
        (Val::String(text, _), Val::String(part, _)) => {
            let found = character_starts(text).enumerate().filter(|(_, at)| text[*at..].starts_with(part));
            Ok(found.filter(|_| !part.is_empty()).map(|(index, _)| Val::from(index)).collect())
        }
        (Val::Array(_), Val::Array(_)) => value.index(&part),
        (Val::Array(_), _) => value.index(&Val::from_iter([part])),
        _ => Err(Error::str(format_args!("cannot look for {part} in {value}"))),
    }
}

/// Deletes from the end, so that each path still means what it did in `value`.
fn delete_paths<'a>(mut value: Val, paths: &Val) -> ValX<'a, Val> {
    let mut absolute = Vec::new();
    for path in paths.array()? {
        absolute.extend(absolute_path(&value, path.array()?)?);
    }
    absolute.sort();
    absolute.dedup();
    for path in absolute.iter().rev() {
        value = delete(value, path)?.unwrap_or_default();
    }
    Ok(value)
}

/// The path with no index that counts from the end, unless it leads through null, where there is nothing to delete.
fn absolute_path(value: &Val, path: &[Val]) -> Computed<Option<Vec<Val>>> {
    let (mut value, mut absolute) = (value.clone(), Vec::new());
    for key in path {
        absolute.push(match (&value, key.number()) {
            (Val::Null, _) => return Ok(None),
            (Val::Array(array), Some(index)) if index.float() < 0.0 => {
                let from_start = index.float().floor() + array.items().len() as f64;
                if from_start < 0.0 {
                    return Ok(None);
                }
                from_start.into()
            }
            _ => key.clone(),
        });
        value = value.index(key)?;
    }
    Ok(Some(absolute))
}

fn delete<'a>(value: Val, path: &[Val]) -> ValX<'a, Option<Val>, Val> {
    let Some((key, rest)) = path.split_first() else { return Ok(None) };
    value.map_index(key, Opt::Essential, |child| delete(child, rest).transpose().into_iter()).map(Some)
}
