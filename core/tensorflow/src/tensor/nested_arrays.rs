//! Reads nested JSON arrays one value at a time, and finds their shape.

use allcall_batch::Status;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};
use std::fmt;

/// Gives each value that is not an array to `take`, in row order, and returns the shape. An object is given as empty.
pub(super) fn read(text: &str, take: &mut dyn FnMut(Value)) -> Result<Vec<usize>, Status> {
    let mut reader = Reader { take, depth: 0, levels: Vec::new(), ragged_at: None };
    let mut json = serde_json::Deserializer::from_str(text);
    json.deserialize_any(&mut reader).and_then(|()| json.end()).map_err(not_json)?;
    if let Some(depth) = reader.ragged_at {
        return Err(invalid!("the arrays at depth {depth} differ in length"));
    }
    let length = |level| if let Some(Item::Array(length)) = level { Some(length) } else { None };
    Ok(reader.levels.into_iter().map_while(length).collect())
}

pub(super) fn not_json(error: serde_json::Error) -> Status {
    invalid!("not valid JSON: {error}")
}

#[derive(Clone, Copy, PartialEq)]
enum Item {
    Array(usize),
    Leaf,
}

struct Reader<'a> {
    take: &'a mut dyn FnMut(Value),
    depth: usize,
    /// The first item at each depth, which all the others there must match.
    levels: Vec<Option<Item>>,
    /// The least depth at which one did not.
    ragged_at: Option<usize>,
}

impl Reader<'_> {
    fn note(&mut self, item: Item) {
        if self.levels.len() <= self.depth {
            self.levels.resize(self.depth + 1, None);
        }
        if *self.levels[self.depth].get_or_insert(item) != item {
            self.ragged_at = Some(self.ragged_at.unwrap_or(usize::MAX).min(self.depth));
        }
    }

    fn leaf<E>(&mut self, value: impl Into<Value>) -> Result<(), E> {
        self.note(Item::Leaf);
        (self.take)(value.into());
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for &mut Reader<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Reader<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let mut length = 0;
        self.depth += 1;
        while items.next_element_seed(&mut *self)?.is_some() {
            length += 1;
        }
        self.depth -= 1;
        self.note(Item::Array(length));
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, members: A) -> Result<(), A::Error> {
        IgnoredAny.visit_map(members)?;
        self.leaf(Map::new())
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.leaf(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<(), E> {
        self.leaf(value)
    }

    fn visit_i64<E>(self, value: i64) -> Result<(), E> {
        self.leaf(value)
    }

    fn visit_u64<E>(self, value: u64) -> Result<(), E> {
        self.leaf(value)
    }

    fn visit_f64<E>(self, value: f64) -> Result<(), E> {
        self.leaf(value)
    }

    fn visit_str<E>(self, value: &str) -> Result<(), E> {
        self.leaf(value)
    }
}
