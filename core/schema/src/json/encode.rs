//! From JSON to the wire format.

use super::fault::{Converted, Fault, excerpt};
use super::field::Field;
use super::text::{self, Member};
use super::well_known::Form;
use super::{BytesAs, DEEPEST, Json, scalar, type_name};
use crate::suggest;
use allcall_batch::Hint;
use prost::encoding::{WireType, encode_key, encode_varint};
use prost_reflect::{Kind, MessageDescriptor, Syntax};
use std::collections::{BTreeSet, HashSet};

pub(super) struct Encoder<'a> {
    settings: &'a Json,
    unknown_types: &'a mut BTreeSet<String>,
    out: Vec<u8>,
    depth: usize,
}

/// What came of one value.
#[derive(PartialEq)]
enum Wrote {
    Something,
    /// The type's default, which a field without presence leaves out.
    Zero,
    /// An unknown enum name, when those are skipped.
    Nothing,
}

impl<'a> Encoder<'a> {
    pub(super) fn new(settings: &'a Json, unknown_types: &'a mut BTreeSet<String>, capacity: usize) -> Self {
        Self { settings, unknown_types, out: Vec::with_capacity(capacity), depth: 0 }
    }

    pub(super) fn run(mut self, message: &MessageDescriptor, json: &str) -> Converted<Vec<u8>> {
        let json = json.trim_ascii();
        // An object is checked as it is taken apart.
        self.message(message, if json.starts_with('{') { json } else { text::value(json)? })?;
        Ok(self.out)
    }

    fn message(&mut self, message: &MessageDescriptor, json: &str) -> Converted {
        self.nested(|this| match Form::of(message) {
            Form::Any => this.any(text::members(json)?),
            Form::Text(textual) if !json.starts_with('{') => textual.read(json).map(|encoded| this.out.extend(encoded)),
            Form::OnlyField => this.numbered(message, 1, json),
            Form::Value => {
                // The fields of `google.protobuf.Value`, by the first character of the JSON that each holds.
                let number = match json.as_bytes().first() {
                    Some(b'n') => 1,
                    Some(b'"') => 3,
                    Some(b't' | b'f') => 4,
                    Some(b'{') => 5,
                    Some(b'[') => 6,
                    _ => 2,
                };
                this.numbered(message, number, json)
            }
            Form::Object | Form::Text(_) => this.object(message, text::members(json)?),
        })
    }

    fn nested(&mut self, write: impl FnOnce(&mut Self) -> Converted) -> Converted {
        if self.depth == DEEPEST {
            return Err(Fault::too_deep());
        }
        self.depth += 1;
        write(self)?;
        self.depth -= 1;
        Ok(())
    }

    fn numbered(&mut self, message: &MessageDescriptor, number: u32, json: &str) -> Converted {
        let field = Field::by_number(message, number).expect("well-known types are built in, with all their fields");
        self.field(&field, json)
    }

    fn object(&mut self, message: &MessageDescriptor, members: Vec<Member<'_>>) -> Converted {
        let mut given = Vec::with_capacity(members.len());
        for (name, json) in members {
            match Field::by_name(message, &name) {
                Some(field) if json == "null" && (field.is_repeated() || !scalar::holds_null(&field.kind())) => {}
                Some(field) => given.push((field, name, json)),
                None if self.settings.lenient => {}
                None => return Err(no_such_field(message, &name, json)),
            }
        }
        // In the order of their numbers, equal messages have equal bytes.
        given.sort_by_key(|(field, ..)| field.number());
        if let Some(pair) = given.windows(2).find(|pair| pair[0].0.number() == pair[1].0.number()) {
            return Err(Fault::new("it is given twice").in_field(&pair[1].1));
        }
        if message.parent_file().syntax() == Syntax::Proto2 {
            let is_given = |number| given.binary_search_by_key(&number, |(field, ..)| field.number()).is_ok();
            if let Some(absent) = message.fields().find(|field| field.is_required() && !is_given(field.number())) {
                return Err(Fault::new("it is required").in_field(absent.json_name()));
            }
        }
        let mut chosen = Vec::new();
        for (field, name, json) in &given {
            if let Some(oneof) = field.oneof() {
                if let Some((_, other)) = chosen.iter().find(|(taken, _)| *taken == oneof) {
                    let problem = format!("`{other}` is set too, but `{}` takes only one of its fields", oneof.name());
                    return Err(Fault::new(problem).in_field(name));
                }
                chosen.push((oneof, name));
            }
            self.field(field, json).map_err(|fault| fault.in_field(name))?;
        }
        Ok(())
    }

    fn field(&mut self, field: &Field, json: &str) -> Converted {
        let kind = field.kind();
        match &kind {
            Kind::Message(entry) if field.is_map() => self.map(field, entry, json),
            _ if field.is_repeated() => self.list(field, &kind, json),
            _ => {
                let start = self.out.len();
                if self.tagged(field, &kind, json)? == Wrote::Zero && !field.supports_presence() {
                    self.out.truncate(start);
                }
                Ok(())
            }
        }
    }

    fn list(&mut self, field: &Field, kind: &Kind, json: &str) -> Converted {
        let mut elements = text::elements(json)?.enumerate();
        if field.is_packed() && elements.len() > 0 {
            encode_key(field.number(), WireType::LengthDelimited, &mut self.out);
            return self.delimited(|this| {
                elements.try_for_each(|(index, json)| this.value(kind, json).map(drop).map_err(|fault| fault.at(index)))
            });
        }
        elements.try_for_each(|(index, json)| self.tagged(field, kind, json).map(drop).map_err(|fault| fault.at(index)))
    }

    fn map(&mut self, field: &Field, entry: &MessageDescriptor, json: &str) -> Converted {
        let [keys, values] = [entry.map_entry_key_field(), entry.map_entry_value_field()].map(Field::Own);
        let mut seen = HashSet::new();
        for (key, json) in text::members(json)? {
            let start = self.out.len();
            let mut skipped = false;
            encode_key(field.number(), WireType::LengthDelimited, &mut self.out);
            let written = self.delimited(|this| {
                let mut quoted = String::new();
                text::push_string(&mut quoted, &key);
                let key_start = this.out.len();
                this.tagged(&keys, &keys.kind(), &quoted)?;
                if !seen.insert(this.out[key_start..].to_vec()) {
                    return Err(Fault::new("it is given twice"));
                }
                skipped = this.tagged(&values, &values.kind(), json)? == Wrote::Nothing;
                Ok(())
            });
            written.map_err(|fault| fault.at(&key))?;
            if skipped {
                self.out.truncate(start);
            }
        }
        Ok(())
    }

    /// One value, with its field's tag.
    fn tagged(&mut self, field: &Field, kind: &Kind, json: &str) -> Converted<Wrote> {
        if let (Kind::Message(message), true) = (kind, field.is_group()) {
            encode_key(field.number(), WireType::StartGroup, &mut self.out);
            self.message(message, json)?;
            encode_key(field.number(), WireType::EndGroup, &mut self.out);
            return Ok(Wrote::Something);
        }
        let start = self.out.len();
        encode_key(field.number(), kind.wire_type(), &mut self.out);
        let wrote = self.value(kind, json)?;
        if wrote == Wrote::Nothing {
            self.out.truncate(start);
        }
        Ok(wrote)
    }

    fn value(&mut self, kind: &Kind, json: &str) -> Converted<Wrote> {
        match kind {
            Kind::Message(message) => self.delimited(|this| this.message(message, json)).map(|()| Wrote::Something),
            Kind::String => Ok(self.bytes(text::string(json)?.as_bytes())),
            Kind::Bytes if json.starts_with('{') => match &text::members(json)?[..] {
                [(form, json)] => self
                    .bytes_as(form.parse().map_err(|error: allcall_batch::Status| Fault::new(error.message()))?, json),
                _ => Err(Fault::expected("a string", json)),
            },
            Kind::Bytes => self.bytes_as(self.settings.bytes, json),
            _ => {
                let Some(bits) = scalar::read(kind, json, self.settings.lenient)? else { return Ok(Wrote::Nothing) };
                match kind.wire_type() {
                    WireType::SixtyFourBit => self.out.extend(bits.to_le_bytes()),
                    WireType::ThirtyTwoBit => self.out.extend((bits as u32).to_le_bytes()),
                    _ => encode_varint(bits, &mut self.out),
                }
                Ok(if bits == 0 { Wrote::Zero } else { Wrote::Something })
            }
        }
    }

    fn bytes_as(&mut self, form: BytesAs, json: &str) -> Converted<Wrote> {
        let text = text::string(json)?;
        Ok(self.bytes(&form.read(&text).map_err(|what| {
            Fault::expected(what, json).with_hint((form == BytesAs::Base64).then_some(Hint::BytesAsText))
        })?))
    }

    fn bytes(&mut self, bytes: &[u8]) -> Wrote {
        encode_varint(bytes.len() as u64, &mut self.out);
        self.out.extend_from_slice(bytes);
        if bytes.is_empty() { Wrote::Zero } else { Wrote::Something }
    }

    /// Puts the length before what `write` writes, betting that it takes one byte.
    fn delimited(&mut self, write: impl FnOnce(&mut Self) -> Converted) -> Converted {
        let slot = self.out.len();
        self.out.push(0);
        write(self)?;
        match self.out.len() - slot - 1 {
            short @ ..0x80 => self.out[slot] = short as u8,
            long => {
                let mut length = Vec::new();
                encode_varint(long as u64, &mut length);
                self.out.splice(slot..=slot, length);
            }
        }
        Ok(())
    }

    fn any(&mut self, mut members: Vec<Member<'_>>) -> Converted {
        if members.is_empty() {
            return Ok(());
        }
        let position = members.iter().position(|(name, _)| name == "@type");
        let (_, url) = members.remove(position.ok_or_else(|| Fault::new("an Any needs its `@type`"))?);
        let url = text::string(url).map_err(|fault| fault.in_field("@type"))?;
        encode_key(1, WireType::LengthDelimited, &mut self.out);
        self.bytes(url.as_bytes());

        let start = self.out.len();
        encode_key(2, WireType::LengthDelimited, &mut self.out);
        match &members[..] {
            [(name, json)] if name == "@value" => {
                self.bytes_as(BytesAs::Base64, json).map_err(|fault| fault.in_field(name))?;
            }
            _ => self.delimited(|this| this.payload(&url, members))?,
        }
        if self.out[start + 1..] == [0] {
            self.out.truncate(start);
        }
        Ok(())
    }

    fn payload(&mut self, url: &str, members: Vec<Member<'_>>) -> Converted {
        let message = match self.settings.payload_type(url, self.unknown_types) {
            Some(message) => message,
            None => self
                .settings
                .schema
                .message(&excerpt(type_name(url)))
                .map_err(|why| Fault::new(why.message()).in_field("@type"))?,
        };
        match (Form::of(&message), &members[..]) {
            // Some printers give `Empty` a `value` too.
            (Form::Object, [(name, "{}")]) if name == "value" && message.full_name() == "google.protobuf.Empty" => {
                Ok(())
            }
            (Form::Object, _) => self.nested(|this| this.object(&message, members)),
            (_, [(name, json)]) if name == "value" => {
                self.message(&message, json).map_err(|fault| fault.in_field(name))
            }
            _ => Err(Fault::new(format!("an Any of {} takes `@type` and `value`", message.full_name()))),
        }
    }
}

fn no_such_field(message: &MessageDescriptor, name: &str, json: &str) -> Fault {
    let spelled = |field: prost_reflect::FieldDescriptor| {
        if name.contains('_') { field.name() } else { field.json_name() }.to_owned()
    };
    let hint = suggest::hint(name, message.fields().map(spelled));
    Fault::new(format!("{} has no such field to take {}{hint}", message.full_name(), excerpt(json))).in_field(name)
}
