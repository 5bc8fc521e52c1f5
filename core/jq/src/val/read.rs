//! From JSON text to values.

use super::{Array, Message, Number, Object, Origin, Text, Type, Val, scan};
use crate::budget::DEEPEST;
use crate::shape::{Kind, Shape};
use allcall_schema::BytesAs;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use std::rc::Rc;

/// Reads JSON that may be anything. An error says what is wrong with it.
pub(crate) fn read_untyped(source: &Text) -> Result<Val, String> {
    serde_json::from_slice::<serde::de::IgnoredAny>(source).map_err(|error| error.to_string())?;
    untyped(source, source.trim_ascii(), 0).ok_or_else(|| format!("it is nested more than {DEEPEST} deep"))
}

/// Reads ProtoJSON that the decoder printed. `json` is a part of `source`, whose bytes the value shares.
pub(crate) fn read(source: &Text, json: &[u8], kind: &Kind, shape: &Shape) -> Val {
    let typed = match (kind, json.first()) {
        (Kind::Number, Some(b'"')) => scan::unquoted(json).and_then(Number::parse).map(Val::Quoted),
        (Kind::Text { is_bytes: true }, Some(b'"')) => Some(Val::String(string(source, json), origin(shape.0.bytes))),
        (Kind::Text { .. }, Some(b'{')) => not_utf8(json),
        (Kind::Message(position), Some(b'{')) => Some(message(source, json, shape.clone(), *position)),
        (Kind::Any, Some(b'{')) => any(source, json, shape),
        (Kind::List(kind), Some(b'[')) => {
            let mut array = Array::default();
            for item in scan::parts(json) {
                array.push(read(source, item, kind, shape));
            }
            Some(array.into())
        }
        (Kind::Map(kind), Some(b'{')) => {
            let members = scan::members(json).map(|(key, json)| (string(source, key), read(source, json, kind, shape)));
            Some(members.collect::<Object>().into())
        }
        _ => None,
    };
    typed.unwrap_or_else(|| plain(source, json))
}

/// Reads a part of a message that has no type.
pub(super) fn plain(source: &Text, json: &[u8]) -> Val {
    // The decoder nests nothing more deeply than a value may be.
    untyped(source, json, 0).unwrap_or_default()
}

pub(super) fn string(source: &Text, json: &[u8]) -> Text {
    match scan::unquoted(json) {
        Some(inside) if !inside.contains(&b'\\') => source.part(inside),
        _ => serde_json::from_slice::<String>(json).unwrap_or_else(|_| char::REPLACEMENT_CHARACTER.into()).into(),
    }
}

pub(super) fn origin(bytes: BytesAs) -> Origin {
    match bytes {
        BytesAs::Base64 => Origin::Base64,
        BytesAs::Hex => Origin::Hex,
        _ => Origin::Decoded,
    }
}

fn untyped(source: &Text, json: &[u8], depth: usize) -> Option<Val> {
    Some(match json.first() {
        Some(b'[' | b'{') if depth == DEEPEST => return None,
        Some(b'[') => {
            let mut array = Array::default();
            for item in scan::parts(json) {
                array.push(untyped(source, item, depth + 1)?);
            }
            array.into()
        }
        Some(b'{') => {
            let mut object = Object::default();
            for (key, value) in scan::members(json) {
                object.insert(string(source, key), untyped(source, value, depth + 1)?);
            }
            object.into()
        }
        Some(b'"') => Val::text(string(source, json)),
        Some(b't') => Val::Bool(true),
        Some(b'f') => Val::Bool(false),
        _ => Number::parse(json).map_or(Val::Null, Val::Number),
    })
}

fn message(source: &Text, json: &[u8], shape: Shape, position: usize) -> Val {
    Val::Message(Rc::new(Message::printed(Type { shape, position }, source.part(json))))
}

/// Reads `{"base64": "…"}`, which stands for text that is not UTF-8.
fn not_utf8(json: &[u8]) -> Option<Val> {
    let (_, encoded) = scan::members(json).next()?;
    STANDARD.decode(scan::unquoted(encoded)?).ok().map(|bytes| Val::String(bytes.into(), Origin::Decoded))
}

fn any(source: &Text, json: &[u8], shape: &Shape) -> Option<Val> {
    let mut members = scan::members(json);
    let (_, url) = members.next()?;
    // The decoder could not read this payload, so its fields are unknown rather than unset.
    if members.next().is_some_and(|(key, _)| key == br#""@value""#) {
        return None;
    }
    let payload = shape.payload(&string(source, url).lossy())?;
    match payload.0.root {
        Kind::Message(position) => Some(message(source, json, payload, position)),
        _ => None,
    }
}
