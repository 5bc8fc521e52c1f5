//! From a [`Tree`] to the wire format, merged over a base. Only unusual values, and those that do not fit, become JSON text.

use super::encode::{Encoder, Wrote, no_such_field};
use super::fault::{Converted, Fault, excerpt};
use super::plan::{FieldPlan, MessagePlan, Plans, Shape, Type};
use super::scalar::Scalar;
use super::text::Scanner;
use super::tree::{JsonTree, Node, Tree};
use super::well_known::Form;
use super::{Json, Missing};
use crate::CellOptions;
use crate::columns::cell_json;
use allcall_batch::Status;
use bytes::Bytes;
use prost::encoding::WireType;
use prost_reflect::MessageDescriptor;
use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

/// Encodes values as one type of message. From [`Json::encode_trees`].
pub struct TreeEncoder<'a> {
    settings: &'a Json,
    plans: &'a Plans,
    message: &'a MessagePlan,
    missing: &'a mut Missing,
}

impl Json {
    /// Gives `encode` an encoder for `message`. It is called again if the type inside an `Any` had to be looked up.
    #[doc(hidden)]
    pub async fn encode_trees<T>(
        &self,
        message: &MessageDescriptor,
        mut encode: impl FnMut(&mut TreeEncoder<'_>) -> T,
    ) -> T {
        let plans = self.schema.plans(message);
        let convert = |missing: &mut Missing| {
            encode(&mut TreeEncoder { settings: self, plans: &plans, message: plans.of(message), missing })
        };
        self.with_lookups(convert).await.0
    }
}

impl TreeEncoder<'_> {
    /// Encodes `value` over `base`, which is JSON. With `cells`, a string is typed as a table's cell would be.
    ///
    /// Messages and maps are merged member by member, and any other value replaces that of the base. A member that is
    /// null or an empty cell leaves the base's as it is.
    pub fn encode(
        &mut self,
        value: &dyn Tree,
        base: Option<&str>,
        cells: Option<&CellOptions>,
    ) -> Result<Bytes, Status> {
        let mut walk = Walk { encoder: Encoder::new(self.settings, self.missing, 256), plans: self.plans, cells };
        walk.message(self.message, value, base.map(str::trim_ascii)).map_err(Fault::into_status)?;
        // The bytes may wait long for their call, and only their length counts against the batch's budget.
        walk.encoder.out.bytes.shrink_to_fit();
        Ok(walk.encoder.out.bytes.into())
    }
}

struct Walk<'a> {
    encoder: Encoder<'a>,
    plans: &'a Plans,
    cells: Option<&'a CellOptions>,
}

impl Walk<'_> {
    /// Writes a message without its length.
    fn message(&mut self, message: &MessagePlan, value: &dyn Tree, base: Option<&str>) -> Converted {
        let node = value.node();
        let only_field = match (message.form, &node) {
            (Form::Object, Node::Object) => return self.nested(|this| this.object(message, value, base)),
            (Form::OnlyField, _) if node != Node::Null => 1,
            // The fields of `google.protobuf.Value`.
            (Form::Value, Node::Whole(_) | Node::Float(_)) => 2,
            (Form::Value, Node::Text(_)) => 3,
            (Form::Value, Node::Object) => 5,
            (Form::Value, Node::List) => 6,
            _ => return self.encoder.message(self.plans, message, &mut Scanner::new(&value.json())),
        };
        self.nested(|this| this.field(message.known_field(only_field), value, base).map(drop))
    }

    fn nested(&mut self, write: impl FnOnce(&mut Self) -> Converted) -> Converted {
        self.encoder.descend()?;
        write(self)?;
        self.encoder.ascend();
        Ok(())
    }

    fn object(&mut self, message: &MessagePlan, value: &dyn Tree, base: Option<&str>) -> Converted {
        let (mark, is_lenient) = (self.encoder.out.start_fields(), self.encoder.settings.lenient);
        let find = |name: &str, json: &dyn Fn() -> String| match message.by_name(name) {
            None if !is_lenient => Err(no_such_field(&message.descriptor, name, &json())),
            found => Ok(found),
        };
        let mut of_base = Vec::new();
        for (name, json) in members(base)? {
            of_base.extend(find(&name, &|| json.to_owned())?.map(|found| (found, json)));
        }
        each_part(value, |name, part| {
            let Some(found) = find(name, &|| part.json().into_owned())? else { return Ok(()) };
            let (field, start) = (&message.fields[found.0], self.encoder.out.bytes.len());
            if !field.holds_null && part.node() == Node::Null {
                return Ok(());
            }
            let base = of_base.iter().find(|((position, _), _)| *position == found.0).map(|(_, json)| *json);
            if self.field(field, part, base).map_err(|fault| fault.in_field(name))? {
                self.encoder.out.add_field(found, start);
                let is_rival = |position: usize| field.oneof.is_some() && message.fields[position].oneof == field.oneof;
                of_base.retain(|((position, _), _)| *position != found.0 && !is_rival(*position));
            }
            Ok(())
        })?;
        for (found, json) in of_base {
            self.encoder.json_member(self.plans, message, found, json)?;
        }
        self.encoder.out.finish_fields(message, mark)
    }

    /// Returns false for an empty cell, which sets nothing.
    fn field(&mut self, field: &FieldPlan, value: &dyn Tree, base: Option<&str>) -> Converted<bool> {
        match (field.shape, field.holds, value.node()) {
            (Shape::Single, ..) => {
                let start = self.encoder.out.bytes.len();
                let wrote = self.tagged(field, value, base)?;
                if wrote == Some(Wrote::Zero) && !field.has_presence {
                    self.encoder.out.bytes.truncate(start);
                }
                return Ok(wrote.is_some());
            }
            (Shape::Map, Type::Message(entry), Node::Object) => {
                self.map(field, self.plans.message(entry), value, base)?
            }
            (Shape::List | Shape::PackedList, _, Node::List) => self.list(field, value)?,
            (.., Node::Text(text)) if self.cells.is_some() => {
                let Some(json) = self.cell(field, field.shape != Shape::Map, &text)? else { return Ok(false) };
                self.as_json(&json, |this, value| this.field(field, value, base))?;
            }
            _ => self.encoder.field(self.plans, field, &mut Scanner::new(&value.json()))?,
        }
        Ok(true)
    }

    fn list(&mut self, field: &FieldPlan, list: &dyn Tree) -> Converted {
        let (is_packed, start) = (field.shape == Shape::PackedList, self.encoder.out.bytes.len());
        let slot = is_packed.then(|| self.encoder.open_delimited(field.number));
        let mut index = 0_usize;
        each_part(list, |_, item| {
            let wrote = if is_packed { self.plain(field, item) } else { self.tagged(field, item, None) };
            // To leave it out would shift the items after it.
            let is_empty = || Fault::new("an item of a list cannot be an empty cell");
            wrote.and_then(|wrote| wrote.ok_or_else(is_empty)).map_err(|fault| fault.at(index))?;
            index += 1;
            Ok(())
        })?;
        match slot {
            Some(slot) if index > 0 => self.encoder.out.set_length(slot),
            Some(_) => self.encoder.out.bytes.truncate(start),
            None => {}
        }
        Ok(())
    }

    fn map(&mut self, field: &FieldPlan, entry: &MessagePlan, map: &dyn Tree, base: Option<&str>) -> Converted {
        let (keys, values) = (entry.known_field(1), entry.known_field(2));
        let of_base = members(base)?;
        let by_key: HashMap<&str, &str> = of_base.iter().map(|(key, json)| (&**key, *json)).collect();
        let mut given = HashSet::new();
        let mut add = |this: &mut Self, key: &str, value: &dyn Tree, is_base: bool| {
            let start = this.encoder.out.bytes.len();
            let slot = this.encoder.open_delimited(field.number);
            this.encoder.out.key(1, keys.wire_type);
            this.encoder.value(this.plans, keys, &mut Scanner::new(&quoted(key)))?;
            let encoded_key = this.encoder.out.bytes[slot..].to_vec();
            let is_unset =
                (!values.holds_null && value.node() == Node::Null) || (is_base && given.contains(&encoded_key));
            let base = by_key.get(key).copied().filter(|_| !is_base);
            if is_unset || matches!(this.tagged(values, value, base)?, None | Some(Wrote::Nothing)) {
                this.encoder.out.bytes.truncate(start);
                return Ok(());
            }
            this.encoder.out.set_length(slot);
            if given.insert(encoded_key) { Ok(()) } else { Err(Fault::new("it is given twice")) }
        };
        each_part(map, |key, value| add(self, key, value, false).map_err(|fault| fault.at(key)))?;
        for (key, json) in &of_base {
            self.as_json(json, |this, value| add(this, key, value, true)).map_err(|fault| fault.at(key))?;
        }
        Ok(())
    }

    /// One value, with its field's tag. `None` is an empty cell.
    fn tagged(&mut self, field: &FieldPlan, value: &dyn Tree, base: Option<&str>) -> Converted<Option<Wrote>> {
        let start = self.encoder.out.bytes.len();
        let Type::Message(message) = field.holds else {
            self.encoder.out.key(field.number, field.wire_type);
            let wrote = self.plain(field, value)?;
            if matches!(wrote, None | Some(Wrote::Nothing)) {
                self.encoder.out.bytes.truncate(start);
            }
            return Ok(wrote);
        };
        let message = self.plans.message(message);
        // A `google.protobuf.Value` has no type to give a cell, so there it stays text.
        if let (Node::Text(text), Some(_), false) = (value.node(), self.cells, message.form == Form::Value) {
            let Some(json) = self.cell(field, false, &text)? else { return Ok(None) };
            return self.as_json(&json, |this, value| this.tagged(field, value, base));
        }
        if field.wire_type == WireType::StartGroup {
            self.encoder.out.key(field.number, WireType::StartGroup);
            self.message(message, value, base)?;
            self.encoder.out.key(field.number, WireType::EndGroup);
        } else {
            let slot = self.encoder.open_delimited(field.number);
            self.message(message, value, base)?;
            self.encoder.out.set_length(slot);
        }
        Ok(Some(Wrote::Something))
    }

    /// One value that is not a message. `None` is an empty cell.
    #[inline]
    fn plain(&mut self, field: &FieldPlan, value: &dyn Tree) -> Converted<Option<Wrote>> {
        let node = value.node();
        if let Type::Scalar(scalar) = field.holds
            && let Some(bits) = scalar.bits_of(&node)
        {
            self.encoder.out.number(field.wire_type, bits);
            return Ok(Some(if bits == 0 { Wrote::Zero } else { Wrote::Something }));
        }
        let json = match (field.holds, node) {
            (Type::String, Node::Text(text)) => return Ok(Some(self.content(text.as_bytes()))),
            (Type::Bytes, Node::Bytes(bytes)) => return Ok(Some(self.content(&bytes))),
            (Type::String, Node::Bytes(bytes)) if field.checks_utf8 && str::from_utf8(&bytes).is_err() => {
                return Err(Fault::new("it takes text, and these bytes are not UTF-8"));
            }
            (Type::String, Node::Bytes(bytes)) => return Ok(Some(self.content(&bytes))),
            // JSON has no word for these.
            (_, Node::Float(float)) if !float.is_finite() => quoted(&float.to_string()).into(),
            // A typed table's cell fits where its text would.
            (Type::String, Node::Whole(whole)) if self.cells.is_some() => quoted(&whole.to_string()).into(),
            (Type::Scalar(Scalar::Bool), Node::Whole(whole @ 0..=1)) if self.cells.is_some() => {
                (whole == 1).to_string().into()
            }
            (Type::Scalar(_) | Type::Enum(_), Node::Text(text)) if self.cells.is_some() => {
                let Some(json) = self.cell(field, false, &text)? else { return Ok(None) };
                json.into()
            }
            _ => value.json(),
        };
        self.encoder.value(self.plans, field, &mut Scanner::new(&json)).map(Some)
    }

    fn content(&mut self, bytes: &[u8]) -> Wrote {
        self.encoder.out.with_length(bytes);
        if bytes.is_empty() { Wrote::Zero } else { Wrote::Something }
    }

    /// The JSON of a cell, unless it is empty. It is for one value of `field`, a whole map or, if `is_list`, a whole list.
    fn cell(&self, field: &FieldPlan, is_list: bool, text: &str) -> Converted<Option<String>> {
        let Some(options) = self.cells else { return Ok(Some(quoted(text))) };
        cell_json(&field.kind, is_list, text, options).map_err(|problem| {
            Fault::new(format!("\"{}\" {}", excerpt(text), problem.message())).with_hint(problem.hint())
        })
    }

    /// Writes JSON that is typed already, so that its strings are not read as cells.
    fn as_json<T>(&mut self, json: &str, write: impl FnOnce(&mut Self, &dyn Tree) -> Converted<T>) -> Converted<T> {
        let value = JsonTree::new(json).ok_or_else(|| Fault::expected("JSON", json))?;
        let cells = self.cells.take();
        let written = write(self, &value);
        self.cells = cells;
        written
    }
}

fn each_part(value: &dyn Tree, mut write: impl FnMut(&str, &dyn Tree) -> Converted) -> Converted {
    let mut written = Ok(());
    value.parts(&mut |name, part| {
        written = write(name, part);
        written.is_ok()
    });
    written
}

/// The members of a base. One that is no object has nothing to merge.
fn members(base: Option<&str>) -> Converted<Vec<(Cow<'_, str>, &str)>> {
    base.filter(|json| json.starts_with('{')).map_or(Ok(Vec::new()), |json| Scanner::new(json).members())
}

fn quoted(text: &str) -> String {
    let mut json = String::with_capacity(text.len() + 2);
    super::push_string(&mut json, text);
    json
}
