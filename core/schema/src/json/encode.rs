//! From JSON to the wire format, in one pass over the text.

use super::fault::{Converted, Fault, excerpt};
use super::output::Output;
use super::plan::{FieldPlan, MessagePlan, Plans, Shape, Spelling, Type};
use super::text::{self, Scanner};
use super::well_known::Form;
use super::{BytesAs, DEEPEST, Json, Missing, scalar, type_name};
use crate::suggest;
use allcall_batch::{Hint, Status};
use prost::encoding::WireType;
use prost_reflect::MessageDescriptor;
use std::borrow::Cow;
use std::collections::HashSet;

pub(crate) struct Encoder<'a> {
    pub(super) settings: &'a Json,
    missing: &'a mut Missing,
    pub(crate) out: Output,
    depth: usize,
}

/// What came of one value.
#[derive(PartialEq)]
pub(super) enum Wrote {
    Something,
    /// The type's default, which a field without presence leaves out.
    Zero,
    /// An unknown enum value, when those are skipped.
    Nothing,
}

impl<'a> Encoder<'a> {
    pub(crate) fn new(settings: &'a Json, missing: &'a mut Missing, capacity: usize) -> Self {
        Self { settings, missing, out: Output::with_capacity(capacity), depth: 0 }
    }

    pub(super) fn run(mut self, plans: &Plans, message: &MessagePlan, json: &str) -> Converted<Vec<u8>> {
        let json = json.trim_ascii();
        let mut scanner = Scanner::new(json);
        match self.message(plans, message, &mut scanner).and_then(|()| scanner.end()) {
            Ok(()) => Ok(self.out.bytes),
            // A syntax error anywhere says more than what it led to.
            Err(fault) => Err(text::syntax_error(json).unwrap_or(fault)),
        }
    }

    /// Writes a message without its length.
    pub(super) fn message(&mut self, plans: &Plans, message: &MessagePlan, json: &mut Scanner<'_>) -> Converted {
        self.nested(|this| match message.form {
            Form::Any => this.any(json),
            Form::Text(textual) if json.peek() != Some(b'{') => textual.read(&json.string()?, &mut this.out.bytes),
            Form::OnlyField => this.field(plans, message.known_field(1), json),
            Form::Value => {
                // The fields of `google.protobuf.Value`, by the first character of the JSON that each holds.
                let number = match json.peek() {
                    Some(b'n') => 1,
                    Some(b'"') => 3,
                    Some(b't' | b'f') => 4,
                    Some(b'{') => 5,
                    Some(b'[') => 6,
                    _ => 2,
                };
                this.field(plans, message.known_field(number), json)
            }
            Form::Object | Form::Text(_) => this.object(plans, message, json),
        })
    }

    #[inline]
    pub(crate) fn nested(&mut self, write: impl FnOnce(&mut Self) -> Converted) -> Converted {
        self.descend()?;
        write(self)?;
        self.ascend();
        Ok(())
    }

    #[inline]
    pub(super) fn descend(&mut self) -> Converted {
        if self.depth == DEEPEST {
            return Err(Fault::too_deep());
        }
        self.depth += 1;
        Ok(())
    }

    #[inline]
    pub(super) fn ascend(&mut self) {
        self.depth -= 1;
    }

    fn object(&mut self, plans: &Plans, message: &MessagePlan, json: &mut Scanner<'_>) -> Converted {
        let mark = self.out.start_fields();
        let (mut more, mut likely) = (json.open_object()?, 0);
        while more {
            // Members mostly come in the order of their fields.
            let found = match message.fields.get(likely) {
                Some(field) if json.take(field.key(Spelling::Json, true)) => Some((likely, Spelling::Json)),
                _ => self.look_up(message, &json.name()?.text, json)?,
            };
            if let Some(found) = found {
                self.member(plans, message, found, json)?;
                likely = found.0 + 1;
            }
            more = json.has_more("}")?;
        }
        self.out.finish_fields(message, mark)
    }

    /// The field called `name`. If there is none, its value is skipped or refused.
    fn look_up(
        &self,
        message: &MessagePlan,
        name: &str,
        json: &mut Scanner<'_>,
    ) -> Converted<Option<(usize, Spelling)>> {
        match message.by_name(name) {
            None if self.settings.lenient => json.skip().map(|_| None),
            None => Err(no_such_field(&message.descriptor, name, json.skip()?)),
            found => Ok(found),
        }
    }

    #[inline]
    fn member(
        &mut self,
        plans: &Plans,
        message: &MessagePlan,
        (position, spelling): (usize, Spelling),
        json: &mut Scanner<'_>,
    ) -> Converted {
        let (field, start) = (&message.fields[position], self.out.bytes.len());
        if field.holds_null || !json.take("null") {
            self.field(plans, field, json).map_err(|fault| fault.in_field(field.name(spelling)))?;
            self.out.add_field((position, spelling), start);
        }
        Ok(())
    }

    /// Writes one member of a message, from the JSON of its value.
    pub(crate) fn json_member(
        &mut self,
        plans: &Plans,
        message: &MessagePlan,
        found: (usize, Spelling),
        json: &str,
    ) -> Converted {
        self.member(plans, message, found, &mut Scanner::new(json))
    }

    /// Writes a `string` or `bytes` field from text that is not empty.
    pub(crate) fn text_field(&mut self, field: &FieldPlan, text: &str) -> Converted {
        let form = if field.holds == Type::String { BytesAs::Text } else { self.settings.bytes };
        let bytes = form.read(text).map_err(|what| Fault::expected(what, text))?;
        if field.has_presence || !bytes.is_empty() {
            self.out.key(field.number, field.wire_type);
            self.out.with_length(&bytes);
        }
        Ok(())
    }

    /// Puts the tags or the length of a message field around what `write` writes.
    #[inline]
    pub(crate) fn message_field(&mut self, field: &FieldPlan, write: impl FnOnce(&mut Self) -> Converted) -> Converted {
        if field.wire_type != WireType::StartGroup {
            return self.delimited(field.number, write);
        }
        self.out.key(field.number, WireType::StartGroup);
        write(self)?;
        self.out.key(field.number, WireType::EndGroup);
        Ok(())
    }

    #[inline]
    fn delimited(&mut self, number: u32, write: impl FnOnce(&mut Self) -> Converted) -> Converted {
        let slot = self.open_delimited(number);
        write(self)?;
        self.out.set_length(slot);
        Ok(())
    }

    /// Writes a field's tag, and gives the place for the length of what follows.
    #[inline]
    pub(super) fn open_delimited(&mut self, number: u32) -> usize {
        self.out.key(number, WireType::LengthDelimited);
        self.out.leave_length()
    }

    #[inline]
    pub(super) fn field(&mut self, plans: &Plans, field: &FieldPlan, json: &mut Scanner<'_>) -> Converted {
        match (field.shape, field.holds) {
            (Shape::Single, _) => {
                let start = self.out.bytes.len();
                if self.tagged(plans, field, json)? == Wrote::Zero && !field.has_presence {
                    self.out.bytes.truncate(start);
                }
                Ok(())
            }
            (Shape::Map, Type::Message(entry)) => self.map(plans, field, plans.message(entry), json),
            _ => self.list(plans, field, json),
        }
    }

    fn list(&mut self, plans: &Plans, field: &FieldPlan, json: &mut Scanner<'_>) -> Converted {
        if !json.open_list()? {
            return Ok(());
        }
        let is_packed = field.shape == Shape::PackedList;
        let mut elements = |this: &mut Self| {
            for index in 0_usize.. {
                let wrote = if is_packed { this.value(plans, field, json) } else { this.tagged(plans, field, json) };
                wrote.map_err(|fault| fault.at(index))?;
                if !json.has_more("]")? {
                    break;
                }
            }
            Ok(())
        };
        if is_packed { self.delimited(field.number, elements) } else { elements(self) }
    }

    fn map(&mut self, plans: &Plans, field: &FieldPlan, entry: &MessagePlan, json: &mut Scanner<'_>) -> Converted {
        let (keys, values) = (entry.known_field(1), entry.known_field(2));
        let (mut texts, mut numbers) = (HashSet::new(), HashSet::new());
        let mut more = json.open_object()?;
        while more {
            let (key, start) = (json.name()?, self.out.bytes.len());
            let mut is_skipped = false;
            let written = self.delimited(field.number, |this| {
                this.out.key(1, keys.wire_type);
                let is_new = if let Type::Scalar(scalar) = keys.holds {
                    let bits = scalar.read(&key, &keys.kind)?;
                    this.out.number(keys.wire_type, bits);
                    numbers.insert(bits)
                } else {
                    this.out.with_length(key.text.as_bytes());
                    texts.insert(key.text.clone())
                };
                if !is_new {
                    return Err(Fault::new("it is given twice"));
                }
                is_skipped = this.tagged(plans, values, json)? == Wrote::Nothing;
                Ok(())
            });
            written.map_err(|fault| fault.at(&key.text))?;
            if is_skipped {
                self.out.bytes.truncate(start);
            }
            more = json.has_more("}")?;
        }
        Ok(())
    }

    /// One value, with its field's tag.
    #[inline]
    fn tagged(&mut self, plans: &Plans, field: &FieldPlan, json: &mut Scanner<'_>) -> Converted<Wrote> {
        if let Type::Message(message) = field.holds {
            self.message_field(field, |this| this.message(plans, plans.message(message), json))?;
            return Ok(Wrote::Something);
        }
        let start = self.out.bytes.len();
        self.out.key(field.number, field.wire_type);
        let wrote = self.value(plans, field, json)?;
        if wrote == Wrote::Nothing {
            self.out.bytes.truncate(start);
        }
        Ok(wrote)
    }

    /// One value that is not a message.
    pub(super) fn value(&mut self, plans: &Plans, field: &FieldPlan, json: &mut Scanner<'_>) -> Converted<Wrote> {
        let bits = match field.holds {
            Type::Scalar(scalar) => Some(scalar.read(&json.token()?, &field.kind)?),
            Type::Enum(values) => scalar::read_enum(plans.enumeration(values), &json.token()?, self.settings.lenient)?,
            Type::Bytes if json.peek() == Some(b'{') => return self.bytes_in_named_form(json.skip()?),
            Type::Bytes => return self.bytes(self.settings.bytes, json),
            // A proto2 string that is not UTF-8 is written in this form, so it is read in it too.
            _ if !field.checks_utf8 && json.peek() == Some(b'{') => return self.bytes_in_named_form(json.skip()?),
            _ => {
                let text = json.string()?.text;
                self.out.with_length(text.as_bytes());
                return Ok(if text.is_empty() { Wrote::Zero } else { Wrote::Something });
            }
        };
        let Some(bits) = bits else { return Ok(Wrote::Nothing) };
        self.out.number(field.wire_type, bits);
        Ok(if bits == 0 { Wrote::Zero } else { Wrote::Something })
    }

    /// Reads an object such as `{"hex": "ff"}`.
    fn bytes_in_named_form(&mut self, json: &str) -> Converted<Wrote> {
        let [(form, value)] = &Scanner::new(json).members()?[..] else { return Err(Fault::expected("a string", json)) };
        self.bytes(form.parse().map_err(|error: Status| Fault::new(error.message()))?, &mut Scanner::new(value))
    }

    fn bytes(&mut self, form: BytesAs, json: &mut Scanner<'_>) -> Converted<Wrote> {
        let token = json.string()?;
        let hint = (form == BytesAs::Base64).then_some(Hint::BytesAsText);
        let bytes = form.read(&token.text).map_err(|what| Fault::expected(what, token.json).with_hint(hint))?;
        self.out.with_length(&bytes);
        Ok(if bytes.is_empty() { Wrote::Zero } else { Wrote::Something })
    }

    /// The `@type` may come last, so an `Any` is taken apart before it is read.
    fn any(&mut self, json: &mut Scanner<'_>) -> Converted {
        let mut members = json.members()?;
        if members.is_empty() {
            return Ok(());
        }
        let position = members.iter().position(|(name, _)| name == "@type");
        let (_, url) = members.remove(position.ok_or_else(|| Fault::new("an Any needs its `@type`"))?);
        let url = Scanner::new(url).string().map_err(|fault| fault.in_field("@type"))?.text;
        self.out.key(1, WireType::LengthDelimited);
        self.out.with_length(url.as_bytes());

        let start = self.out.bytes.len();
        match &members[..] {
            [(name, json)] if name == "@value" => {
                self.out.key(2, WireType::LengthDelimited);
                self.bytes(BytesAs::Base64, &mut Scanner::new(json)).map_err(|fault| fault.in_field(name))?;
            }
            _ => self.delimited(2, |this| this.payload(&url, &members))?,
        }
        if self.out.bytes[start + 1..] == [0] {
            self.out.bytes.truncate(start);
        }
        Ok(())
    }

    fn payload(&mut self, url: &str, members: &[(Cow<'_, str>, &str)]) -> Converted {
        let Some((plans, descriptor)) = self.settings.payload_type(url, self.missing) else {
            let why = self.settings.schema.message(&excerpt(type_name(url))).err();
            return Err(Fault::new(why.as_ref().map_or("it names no message", Status::message)).in_field("@type"));
        };
        let (message, type_name) = (plans.of(&descriptor), descriptor.full_name());
        match (message.form, members) {
            // Some printers give `Empty` a `value` too.
            (Form::Object, [(name, "{}")]) if name == "value" && type_name == "google.protobuf.Empty" => Ok(()),
            (Form::Object, _) => self.nested(|this| {
                let mark = this.out.start_fields();
                for (name, json) in members {
                    if let Some(found) = this.look_up(message, name, &mut Scanner::new(json))? {
                        this.json_member(&plans, message, found, json)?;
                    }
                }
                this.out.finish_fields(message, mark)
            }),
            (_, [(name, json)]) if name == "value" => {
                self.message(&plans, message, &mut Scanner::new(json)).map_err(|fault| fault.in_field(name))
            }
            _ => Err(Fault::new(format!("an Any of {type_name} takes `@type` and `value`"))),
        }
    }
}

pub(super) fn no_such_field(message: &MessageDescriptor, name: &str, json: &str) -> Fault {
    let spelled = |field: prost_reflect::FieldDescriptor| {
        if name.contains('_') { field.name() } else { field.json_name() }.to_owned()
    };
    let hint = suggest::hint(name, message.fields().map(spelled));
    Fault::new(format!("{} has no such field to take {}{hint}", message.full_name(), excerpt(json))).in_field(name)
}
