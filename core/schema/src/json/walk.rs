//! Reads the parts of an encoded message as typed values, and only those that are asked for.
//!
//! It handles what servers usually send. For anything else it gives [`Unusual`], and the caller decodes the message to
//! JSON, which handles every case and words every error.

use super::decode::Decoder;
use super::plan::{FieldPlan, MessagePlan, Plans, Shape, Type};
use super::records::{self, Record};
use super::scalar::Scalar;
use super::split::{Order, split};
use super::well_known::{self, Form, Textual};
use super::{Fault, Json, Missing};
use prost::encoding::WireType;
use prost_reflect::{Kind, MessageDescriptor};
use std::ops::Range;
use std::sync::Arc;

/// The message is damaged, or has something that only its JSON can show.
#[derive(Debug)]
pub struct Unusual;

impl From<Fault> for Unusual {
    fn from(_: Fault) -> Self {
        Self
    }
}

type Walked<T = ()> = Result<T, Unusual>;

/// A message or one of its values. An enum is its name, and a wrapper is what it wraps.
#[derive(Clone)]
pub enum Part<'a> {
    /// A field that is unset, and has no default.
    Null,
    /// A `bool`.
    Bool(bool),
    /// An integer of any type.
    Whole(i128),
    /// A `float`.
    Float(f32),
    /// A `double`.
    Double(f64),
    /// A `string`, or the name of an enum's value.
    Text(&'a str),
    /// A `bytes` field.
    Bytes(&'a [u8]),
    /// Nanoseconds since 1970.
    Timestamp(i128),
    /// Nanoseconds.
    Duration(i128),
    /// Any other message.
    Message(Message<'a>),
    /// An `Any`, `Struct`, `ListValue` or `Value`.
    Json(Message<'a>),
    /// A repeated field.
    List(Items<'a>),
    /// The entries of a map.
    Map(Items<'a>),
}

/// A message that has not been read.
#[derive(Clone, Copy)]
pub struct Message<'a> {
    plan: &'a MessagePlan,
    encoded: &'a [u8],
}

/// What is left of a repeated field. It is valid only within the visit that gave it.
#[derive(Clone)]
pub struct Items<'a> {
    field: &'a FieldPlan,
    records: Range<usize>,
    /// The rest of a packed record.
    packed: &'a [u8],
}

/// Walks the messages of one type.
pub struct Walker {
    json: Json,
    plans: Arc<Plans>,
    root: usize,
}

impl Walker {
    /// `json` has the schema that `message` is from, and takes the warnings.
    pub fn new(json: &Json, message: &MessageDescriptor) -> Self {
        let plans = json.schema.plans(message);
        Self { json: json.clone(), root: plans.position(message), plans }
    }

    /// Gives `visit` the whole message. Fields that the schema lacks get a warning, as in [`Json::decode`].
    pub fn walk<'a, T>(
        &'a self,
        encoded: &'a [u8],
        visit: impl FnOnce(&mut Walk<'a>, Part<'a>) -> Walked<T>,
    ) -> Walked<T> {
        let (json, plans, plan) = (&self.json, &*self.plans, self.plans.message(self.root));
        let mut walk = Walk { json, plans, missing: Missing::default(), records: Vec::with_capacity(32) };
        let whole = walk.message(Message { plan, encoded })?;
        let result = visit(&mut walk, whole)?;
        json.warn_of(&walk.missing, plan.descriptor.full_name(), "a reply", "");
        Ok(result)
    }
}

/// The state of one walk.
pub struct Walk<'a> {
    json: &'a Json,
    plans: &'a Plans,
    missing: Missing,
    /// The records of each message that is being visited, outermost first.
    records: Vec<Record<'a>>,
}

impl<'a> Walk<'a> {
    /// Visits each field that has a record, with its position: the message's own fields by number, then its extensions.
    pub fn fields(
        &mut self,
        message: Message<'a>,
        mut visit: impl FnMut(&mut Self, usize, Part<'a>) -> Walked,
    ) -> Walked {
        self.inside(message, |this, mut rest| {
            while let Some(position) = this.records[rest.clone()].first().map(|record| record.field as usize) {
                let own = this.records_of(rest.clone(), position);
                rest.start = own.end;
                let part = this.part(&message.plan.fields[position], own)?;
                visit(this, position, part)?;
            }
            Ok(())
        })
    }

    /// Visits one field, by either spelling. If it is unset, it is null or its default, as an expression sees it.
    pub fn field(
        &mut self,
        message: Message<'a>,
        name: &str,
        visit: impl FnOnce(&mut Self, Part<'a>) -> Walked,
    ) -> Walked {
        let (position, _) = message.plan.by_name(name).ok_or(Unusual)?;
        self.inside(message, |this, all| {
            let (field, own) = (&message.plan.fields[position], this.records_of(all, position));
            let part = match field.holds {
                _ if !own.is_empty() => this.part(field, own)?,
                _ if field.oneof.is_some() || field.is_extension => Part::Null,
                Type::Message(_) if field.shape == Shape::Single => Part::Null,
                _ if field.has_presence && has_own_default(message.plan, field) => return Err(Unusual),
                _ => this.part(field, own)?,
            };
            visit(this, part)
        })
    }

    /// Takes the next element of a list.
    pub fn next(&mut self, items: &mut Items<'a>) -> Walked<Option<Part<'a>>> {
        let field = items.field;
        while items.packed.is_empty() {
            let Some(record) = items.records.next().map(|at| self.records[at]) else { return Ok(None) };
            // Either encoding must be accepted, whichever the schema says.
            if matches!(field.holds, Type::Scalar(_) | Type::Enum(_)) && record.wire_type == WireType::LengthDelimited {
                items.packed = record.payload;
            } else {
                return self.value(field, record.expect(field.wire_type)?).map(Some);
            }
        }
        let payload = records::take(field.number, field.wire_type, &mut items.packed)?;
        self.value(field, payload).map(Some)
    }

    /// The little-endian bytes of a whole list of floats of `width` bytes each, if it is one and came in one piece.
    pub fn packed_floats(&self, items: &Items<'a>, width: usize) -> Option<&'a [u8]> {
        let [record] = self.records[items.records.clone()] else { return None };
        let is_of_width =
            matches!((items.field.holds, width), (Type::Scalar(Scalar::Float), 4) | (Type::Scalar(Scalar::Double), 8));
        let is_whole = record.wire_type == WireType::LengthDelimited && record.payload.len().is_multiple_of(width);
        (is_of_width && is_whole && items.packed.is_empty()).then_some(record.payload)
    }

    /// The keys and values of a map, sorted by key as in JSON. Of equal keys, the last counts.
    pub fn entries(&mut self, items: &Items<'a>) -> Walked<Vec<(Part<'a>, Part<'a>)>> {
        let Type::Message(entry) = items.field.holds else { return Err(Unusual) };
        let (plan, mut entries) = (self.plans.message(entry), Vec::with_capacity(items.records.len()));
        for at in items.records.clone().rev() {
            let encoded = self.records[at].expect(WireType::LengthDelimited)?;
            entries.push(self.inside(Message { plan, encoded }, |this, all| {
                let mut part = |position| this.part(&plan.fields[position], this.records_of(all.clone(), position));
                Ok((part(0)?, part(1)?))
            })?);
        }
        let order = |(key, _): &(Part<'a>, Part<'a>)| match *key {
            Part::Text(text) => (0, text),
            Part::Whole(whole) => (whole, ""),
            _ => (matches!(key, Part::Bool(true)).into(), ""),
        };
        entries.sort_by_key(order);
        entries.dedup_by_key(|entry| order(entry));
        Ok(entries)
    }

    /// Appends the JSON of a message.
    pub fn json(&mut self, message: Message<'a>, out: &mut String) -> Walked {
        Decoder::new(self.json, &mut self.missing, out).message(self.plans, message.plan, &[message.encoded])?;
        // The type inside an `Any` may have to be looked up.
        if self.missing.types.is_empty() { Ok(()) } else { Err(Unusual) }
    }

    fn inside<T>(
        &mut self,
        message: Message<'a>,
        visit: impl FnOnce(&mut Self, Range<usize>) -> Walked<T>,
    ) -> Walked<T> {
        let all = split(message.plan, &[message.encoded], Order::Position, &mut self.records, &mut self.missing)?;
        let start = all.start;
        let result = visit(self, all);
        self.records.truncate(start);
        result
    }

    fn records_of(&self, all: Range<usize>, position: usize) -> Range<usize> {
        let before = |position| self.records[all.clone()].partition_point(|record| (record.field as usize) < position);
        all.start + before(position)..all.start + before(position + 1)
    }

    /// A field's value, which is zero or empty if there are no records.
    fn part(&mut self, field: &'a FieldPlan, own: Range<usize>) -> Walked<Part<'a>> {
        match (field.shape, field.holds, &self.records[own.clone()]) {
            (Shape::Single, Type::Message(_), [_, _, ..]) => Err(Unusual),
            (Shape::Single, _, [.., last]) => self.value(field, last.expect(field.wire_type)?),
            (Shape::Single, _, []) => self.value(field, &[]),
            (Shape::Map, ..) => Ok(Part::Map(Items { field, records: own, packed: &[] })),
            _ => Ok(Part::List(Items { field, records: own, packed: &[] })),
        }
    }

    #[inline]
    fn value(&mut self, field: &FieldPlan, payload: &'a [u8]) -> Walked<Part<'a>> {
        let bits = || records::bits(field.wire_type, payload);
        Ok(match field.holds {
            Type::Scalar(Scalar::Bool) => Part::Bool(bits() != 0),
            Type::Scalar(Scalar::Float) => Part::Float(f32::from_bits(bits() as u32)),
            Type::Scalar(Scalar::Double) => Part::Double(f64::from_bits(bits())),
            Type::Scalar(scalar) => Part::Whole(scalar.whole(bits())),
            Type::String => Part::Text(str::from_utf8(payload).map_err(|_| Unusual)?),
            Type::Bytes => Part::Bytes(payload),
            Type::Enum(values) => {
                let values = self.plans.enumeration(values);
                let quoted = values.text(bits() as i32).filter(|name| !values.is_null && !name.contains('\\'));
                Part::Text(quoted.map(|name| &name[1..name.len() - 1]).ok_or(Unusual)?)
            }
            Type::Message(message) => self.message(Message { plan: self.plans.message(message), encoded: payload })?,
        })
    }

    fn message(&mut self, message: Message<'a>) -> Walked<Part<'a>> {
        let nanoseconds = |seconds, nanos| i128::from(seconds) * 1_000_000_000 + i128::from(nanos);
        match (message.plan.form, &message.plan.fields[..]) {
            (Form::Object, _) => Ok(Part::Message(message)),
            (Form::OnlyField, [only]) if only.shape == Shape::Single => {
                self.inside(message, |this, all| this.part(only, all))
            }
            (Form::Any | Form::Value | Form::OnlyField, _) => Ok(Part::Json(message)),
            (Form::Text(Textual::Timestamp), _) => self.inside(message, |this, all| {
                let time = well_known::timestamp(&this.records[all]).ok_or(Unusual)?;
                Ok(Part::Timestamp(nanoseconds(time.seconds, time.nanos)))
            }),
            (Form::Text(Textual::Duration), _) => self.inside(message, |this, all| {
                let span = well_known::duration(&this.records[all]).ok_or(Unusual)?;
                Ok(Part::Duration(nanoseconds(span.seconds, span.nanos)))
            }),
            (Form::Text(Textual::FieldMask), _) => Err(Unusual),
        }
    }
}

/// Whether a field's default may be other than zero, as in proto2.
fn has_own_default(message: &MessagePlan, field: &FieldPlan) -> bool {
    matches!(&field.kind, Kind::Enum(values) if values.default_value().number() != 0)
        || message
            .descriptor
            .get_field(field.number)
            .is_some_and(|own| own.field_descriptor_proto().default_value.is_some())
}
