//! From the wire format to JSON.

use super::fault::{Converted, Fault};
use super::plan::{FieldPlan, MessagePlan, Plans, Shape, Spelling, Type};
use super::records::{self, Record};
use super::scalar::Scalar;
use super::split::{Order, split};
use super::well_known::Form;
use super::{BytesAs, DEEPEST, Json, Missing, float, push_string};
use allcall_batch::Detail;
use prost::encoding::WireType;
use std::ops::Range;

pub(super) struct Decoder<'a> {
    settings: &'a Json,
    missing: &'a mut Missing,
    out: &'a mut String,
    /// The records of each message that is being written, outermost first. A `Range` is a part of them.
    records: Vec<Record<'a>>,
    depth: usize,
}

impl<'a> Decoder<'a> {
    pub(super) fn new(settings: &'a Json, missing: &'a mut Missing, out: &'a mut String) -> Self {
        Self { settings, missing, out, records: Vec::with_capacity(32), depth: 0 }
    }

    pub(super) fn details(&mut self, details: &'a [Detail]) {
        self.out.push('[');
        for detail in details {
            self.separate();
            self.any(&detail.type_url, &detail.value);
        }
        self.out.push(']');
    }

    /// A message that occurs several times is the same as its `parts` joined.
    pub(super) fn message(&mut self, plans: &Plans, message: &MessagePlan, parts: &[&'a [u8]]) -> Converted {
        self.nested(message, parts, |this, all| match message.form {
            Form::Object => this.object(plans, message, all),
            Form::Any => {
                let last = |position| this.last(all.clone(), position, WireType::LengthDelimited);
                match (last(0)?, last(1)?) {
                    ([], []) => this.out.push_str("{}"),
                    (url, payload) => this.any(utf8(url)?, payload),
                }
                Ok(())
            }
            Form::Text(textual) => match textual.write(&this.records[all.clone()], this.out) {
                Some(()) => Ok(()),
                None => this.object(plans, message, all),
            },
            Form::OnlyField | Form::Value => {
                // A `Value` with nothing set is taken as its first field, null.
                let chosen = this.records[all.clone()].first().map_or(0, |record| record.field);
                this.field(plans, &message.fields[chosen as usize], this.run(all, chosen))
            }
        })
    }

    #[inline]
    fn nested(
        &mut self,
        message: &MessagePlan,
        parts: &[&'a [u8]],
        write: impl FnOnce(&mut Self, Range<usize>) -> Converted,
    ) -> Converted {
        if self.depth == DEEPEST {
            return Err(Fault::too_deep());
        }
        let start = self.records.len();
        self.depth += 1;
        let written = self.split(message, parts).and_then(|all| write(self, all));
        self.depth -= 1;
        self.records.truncate(start);
        written
    }

    /// Adds the records that count, in the order in which their fields are written.
    fn split(&mut self, message: &MessagePlan, parts: &[&'a [u8]]) -> Converted<Range<usize>> {
        let order = if self.settings.default_values { Order::Position } else { Order::Number };
        split(message, parts, order, &mut self.records, self.missing)
    }

    /// The records of one field at the start of `rest`.
    #[inline]
    fn run(&self, rest: Range<usize>, position: u32) -> Range<usize> {
        let count = self.records[rest.clone()].iter().take_while(|record| record.field == position).count();
        rest.start..rest.start + count
    }

    /// The payload of a singular field, which is empty if the field is absent.
    fn last(&self, all: Range<usize>, position: u32, wire_type: WireType) -> Converted<&'a [u8]> {
        let last = self.records[all].iter().rfind(|record| record.field == position);
        last.map_or(Ok(&[]), |record| record.expect(wire_type))
    }

    fn object(&mut self, plans: &Plans, message: &MessagePlan, all: Range<usize>) -> Converted {
        self.out.push('{');
        self.members(plans, message, all, true)?;
        self.out.push('}');
        Ok(())
    }

    fn members(
        &mut self,
        plans: &Plans,
        message: &MessagePlan,
        mut rest: Range<usize>,
        mut is_first: bool,
    ) -> Converted {
        let spelling = if self.settings.proto_names { Spelling::Proto } else { Spelling::Json };
        let mut every_field = 0..message.fields.len() as u32;
        loop {
            let next = match self.settings.default_values {
                true => every_field.next(),
                false => self.records[rest.clone()].first().map(|record| record.field),
            };
            let Some(position) = next else { return Ok(()) };
            let (field, own) = (&message.fields[position as usize], self.run(rest.clone(), position));
            rest.start = own.end;
            if self.is_shown(field, &self.records[own.clone()]) {
                self.out.push_str(field.key(spelling, is_first));
                is_first = false;
                self.field(plans, field, own).map_err(|fault| fault.in_field(field.name(spelling)))?;
            }
        }
    }

    #[inline]
    fn is_shown(&self, field: &FieldPlan, records: &[Record<'_>]) -> bool {
        match records.last() {
            None => !field.is_extension && !field.has_presence,
            Some(_) if field.has_presence || self.settings.default_values => true,
            Some(_) if field.shape == Shape::PackedList => records.iter().any(|record| !record.payload.is_empty()),
            Some(_) if field.shape != Shape::Single => true,
            Some(last) if last.wire_type != field.wire_type => true,
            Some(last) if last.wire_type == WireType::LengthDelimited => !last.payload.is_empty(),
            Some(last) => records::bits(last.wire_type, last.payload) != 0,
        }
    }

    /// A field's value, which is its default if there are no records.
    #[inline]
    fn field(&mut self, plans: &Plans, field: &FieldPlan, own: Range<usize>) -> Converted {
        match (field.shape, field.holds, &self.records[own.clone()]) {
            (Shape::Single, Type::Message(message), records @ [_, _, ..]) => {
                let parts: Vec<_> =
                    records.iter().map(|record| record.expect(field.wire_type)).collect::<Converted<_>>()?;
                self.message(plans, plans.message(message), &parts)
            }
            (Shape::Single, _, [.., last]) => self.value(plans, field, last.expect(field.wire_type)?),
            (Shape::Single, _, []) => self.value(plans, field, &[]),
            (Shape::Map, Type::Message(entry), _) => self.map(plans, plans.message(entry), own),
            _ => self.list(plans, field, own),
        }
    }

    fn list(&mut self, plans: &Plans, field: &FieldPlan, own: Range<usize>) -> Converted {
        let can_pack = matches!(field.holds, Type::Scalar(_) | Type::Enum(_));
        self.out.push('[');
        for (index, at) in own.enumerate() {
            let record = self.records[at];
            // Either encoding must be accepted, whichever the schema says.
            if can_pack && record.wire_type == WireType::LengthDelimited {
                self.packed(plans, field, record.payload)?;
            } else {
                self.value(plans, field, record.expect(field.wire_type)?).map_err(|fault| fault.at(index))?;
                self.out.push(',');
            }
        }
        if self.out.ends_with(',') {
            self.out.pop();
        }
        self.out.push(']');
        Ok(())
    }

    /// Writes a comma after each element.
    fn packed(&mut self, plans: &Plans, field: &FieldPlan, mut rest: &'a [u8]) -> Converted {
        // Embeddings are the usual long lists.
        if field.holds == Type::Scalar(Scalar::Float) {
            let (floats, cut_short) = rest.as_chunks();
            for bytes in floats {
                float::write(f32::from_le_bytes(*bytes), self.out);
                self.out.push(',');
            }
            rest = cut_short;
        }
        while !rest.is_empty() {
            self.value(plans, field, records::take(field.number, field.wire_type, &mut rest)?)?;
            self.out.push(',');
        }
        Ok(())
    }

    /// Entries come out sorted by key, so that equal replies look equal. Of equal keys, the last counts.
    fn map(&mut self, plans: &Plans, entry: &MessagePlan, own: Range<usize>) -> Converted {
        let (keys, values) = (entry.known_field(1), entry.known_field(2));
        let mut entries = Vec::with_capacity(own.len());
        for at in own.rev() {
            let all = self.split(entry, &[self.records[at].expect(WireType::LengthDelimited)?])?;
            let payload = self.last(all.clone(), 0, keys.wire_type)?;
            let key = match keys.holds {
                Type::Scalar(scalar) => Key::Number(scalar.whole(records::bits(keys.wire_type, payload))),
                _ => Key::Text(utf8(payload)?),
            };
            entries.push((key, self.run(all.clone(), 0).end..all.end));
        }
        entries.sort_by_key(|(key, _)| *key);
        entries.dedup_by_key(|(key, _)| *key);
        if self.depth == DEEPEST {
            return Err(Fault::too_deep());
        }
        self.depth += 1;
        self.out.push('{');
        let mut digits = itoa::Buffer::new();
        let written = entries.into_iter().try_for_each(|(key, value)| {
            let key = match key {
                Key::Text(text) => text,
                Key::Number(0) if keys.holds == Type::Scalar(Scalar::Bool) => "false",
                Key::Number(_) if keys.holds == Type::Scalar(Scalar::Bool) => "true",
                Key::Number(number) => digits.format(number),
            };
            self.separate();
            push_string(self.out, key);
            self.out.push(':');
            self.field(plans, values, value).map_err(|fault| fault.at(key))
        });
        self.out.push('}');
        self.depth -= 1;
        written
    }

    fn value(&mut self, plans: &Plans, field: &FieldPlan, payload: &'a [u8]) -> Converted {
        match field.holds {
            Type::Message(message) => return self.message(plans, plans.message(message), &[payload]),
            Type::String if field.checks_utf8 => push_string(self.out, utf8(payload)?),
            Type::String => BytesAs::Text.write(payload, self.out),
            Type::Bytes => self.settings.bytes.write(payload, self.out),
            Type::Scalar(scalar) => scalar.write(records::bits(field.wire_type, payload), self.out),
            Type::Enum(values) => {
                let (values, bits) = (plans.enumeration(values), records::bits(WireType::Varint, payload));
                match values.text(bits as i32) {
                    _ if values.is_null => self.out.push_str("null"),
                    Some(name) => self.out.push_str(name),
                    None => {
                        self.missing.value(&values.descriptor, bits as i32);
                        Scalar::Int32.write(bits, self.out);
                    }
                }
            }
        }
        Ok(())
    }

    /// A payload that cannot be decoded keeps its bytes, so one odd `Any` never costs the whole reply.
    fn any(&mut self, url: &str, payload: &'a [u8]) {
        self.out.push_str(r#"{"@type":"#);
        push_string(self.out, url);
        let (start, unnamed) = (self.out.len(), self.missing.unnamed.clone());
        let decoded = self.settings.payload_type(url, self.missing).map(|(plans, message)| {
            let message = plans.of(&message);
            if message.form == Form::Object {
                return self.nested(message, &[payload], |this, all| this.members(&plans, message, all, false));
            }
            self.out.push_str(r#","value":"#);
            self.message(&plans, message, &[payload])
        });
        if !matches!(decoded, Some(Ok(()))) {
            self.missing.unnamed = unnamed;
            self.missing.has_odd_payload |= decoded.is_some();
            self.out.truncate(start);
            self.out.push_str(r#","@value":"#);
            BytesAs::Base64.write(payload, self.out);
        }
        self.out.push('}');
    }

    fn separate(&mut self) {
        if !self.out.ends_with(['{', '[']) {
            self.out.push(',');
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Key<'a> {
    Number(i128),
    Text(&'a str),
}

#[inline]
fn utf8(payload: &[u8]) -> Converted<&str> {
    str::from_utf8(payload).map_err(|_| Fault::new("a string is not valid UTF-8"))
}
