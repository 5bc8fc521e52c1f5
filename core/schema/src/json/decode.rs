//! From the wire format to JSON.

use super::fault::{Converted, Fault};
use super::field::Field;
use super::records::{self, Record, Records};
use super::well_known::Form;
use super::{BytesAs, DEEPEST, Json, push_string, scalar};
use allcall_batch::Detail;
use prost::encoding::WireType;
use prost_reflect::{Kind, MessageDescriptor, Syntax};
use std::collections::{BTreeMap, BTreeSet};

pub(super) struct Decoder<'a> {
    settings: &'a Json,
    unknown_types: &'a mut BTreeSet<String>,
    out: &'a mut String,
    depth: usize,
}

impl<'a> Decoder<'a> {
    pub(super) fn new(settings: &'a Json, unknown_types: &'a mut BTreeSet<String>, out: &'a mut String) -> Self {
        Self { settings, unknown_types, out, depth: 0 }
    }

    pub(super) fn details(&mut self, details: &[Detail]) {
        self.out.push('[');
        for detail in details {
            self.separate();
            self.any(&detail.type_url, &detail.value);
        }
        self.out.push(']');
    }

    pub(super) fn message(&mut self, message: &MessageDescriptor, parts: &[&[u8]]) -> Converted {
        self.nested(parts, |this, records| {
            let field = |number| Field::by_number(message, number);
            match Form::of(message) {
                Form::Any => {
                    match (records.last(1, WireType::LengthDelimited)?, records.last(2, WireType::LengthDelimited)?) {
                        ([], []) => this.out.push_str("{}"),
                        (url, payload) => this.any(utf8(url)?, payload),
                    }
                    Ok(())
                }
                Form::Text(textual) => match textual.write(&parts.concat()) {
                    Some(text) => {
                        push_string(this.out, &text);
                        Ok(())
                    }
                    None => this.object(message, records),
                },
                Form::OnlyField | Form::Value => {
                    // A `Value` with nothing set is taken as its first field, null.
                    let mut set = records.numbers().filter_map(field).filter(|set| !current(set, records).is_empty());
                    let chosen =
                        set.next().or_else(|| field(1)).expect("well-known types are built in, with their fields");
                    this.field(&chosen, current(&chosen, records))
                }
                Form::Object => this.object(message, records),
            }
        })
    }

    fn nested(&mut self, parts: &[&[u8]], write: impl FnOnce(&mut Self, &Records<'_>) -> Converted) -> Converted {
        if self.depth == DEEPEST {
            return Err(Fault::too_deep());
        }
        let records = Records::parse(parts)?;
        self.depth += 1;
        let written = write(self, &records);
        self.depth -= 1;
        written
    }

    fn object(&mut self, message: &MessageDescriptor, records: &Records<'_>) -> Converted {
        self.out.push('{');
        self.members(message, records)?;
        self.out.push('}');
        Ok(())
    }

    fn members(&mut self, message: &MessageDescriptor, records: &Records<'_>) -> Converted {
        if self.settings.default_values {
            let mut all = message.fields().map(Field::Own).chain(message.extensions().map(Field::Extension));
            all.try_for_each(|field| self.member(&field, current(&field, records)))
        } else {
            let mut present = records.numbers().filter_map(|number| Field::by_number(message, number));
            present.try_for_each(|field| self.member(&field, current(&field, records)))
        }
    }

    fn member(&mut self, field: &Field, records: &[Record<'_>]) -> Converted {
        let shown = match records.last() {
            None => matches!(field, Field::Own(_)) && !field.supports_presence(),
            Some(_) if field.supports_presence() || self.settings.default_values => true,
            Some(_) if field.is_packed() => records.iter().any(|record| !record.payload.is_empty()),
            Some(_) if field.is_repeated() => true,
            Some(last) if last.wire_type == WireType::LengthDelimited => !last.payload.is_empty(),
            Some(last) => records::bits(last.wire_type, last.payload) != 0,
        };
        if !shown {
            return Ok(());
        }
        let name = if self.settings.proto_names { field.proto_name() } else { field.json_name() };
        self.separate();
        push_string(self.out, name);
        self.out.push(':');
        self.field(field, records).map_err(|fault| fault.in_field(name))
    }

    /// A field's value, which is its default if there are no records.
    fn field(&mut self, field: &Field, records: &[Record<'_>]) -> Converted {
        let kind = field.kind();
        let wire_type = if field.is_group() { WireType::StartGroup } else { kind.wire_type() };
        match (&kind, records) {
            (Kind::Message(entry), _) if field.is_map() => self.map(entry, records),
            _ if field.is_repeated() => self.list(field, &kind, wire_type, records),
            (Kind::Message(message), [_, _, ..]) => {
                let parts: Vec<&[u8]> =
                    records.iter().map(|record| record.expect(wire_type)).collect::<Converted<_>>()?;
                self.message(message, &parts)
            }
            (_, [.., last]) => self.value(field, &kind, last.expect(wire_type)?),
            (_, []) => self.value(field, &kind, &[]),
        }
    }

    fn list(&mut self, field: &Field, kind: &Kind, wire_type: WireType, records: &[Record<'_>]) -> Converted {
        let can_pack = !matches!(wire_type, WireType::LengthDelimited | WireType::StartGroup);
        self.out.push('[');
        for (index, record) in records.iter().enumerate() {
            // Either encoding must be accepted, whichever the schema says.
            if can_pack && record.wire_type == WireType::LengthDelimited {
                let mut rest = record.payload;
                while !rest.is_empty() {
                    self.separate();
                    self.value(field, kind, records::take(record.number, wire_type, &mut rest)?)?;
                }
            } else {
                self.separate();
                self.value(field, kind, record.expect(wire_type)?).map_err(|fault| fault.at(index))?;
            }
        }
        self.out.push(']');
        Ok(())
    }

    /// Entries come out sorted by key, so that equal replies look equal. Of equal keys, the last counts.
    fn map(&mut self, entry: &MessageDescriptor, records: &[Record<'_>]) -> Converted {
        let [keys, values] = [entry.map_entry_key_field(), entry.map_entry_value_field()].map(Field::Own);
        let mut entries = BTreeMap::new();
        for record in records {
            let entry = Records::parse(&[record.expect(WireType::LengthDelimited)?])?;
            let (kind, mut text) = (keys.kind(), String::new());
            let payload = entry.last(1, kind.wire_type())?;
            if kind.wire_type() == WireType::LengthDelimited {
                entries.insert((None, utf8(payload)?.to_owned()), entry);
            } else {
                scalar::write(&kind, records::bits(kind.wire_type(), payload), &mut text);
                let text = text.trim_matches('"');
                entries.insert((text.parse::<i128>().ok(), text.to_owned()), entry);
            }
        }
        if self.depth == DEEPEST {
            return Err(Fault::too_deep());
        }
        self.depth += 1;
        self.out.push('{');
        let written = entries.iter().try_for_each(|((_, key), entry)| {
            self.separate();
            push_string(self.out, key);
            self.out.push(':');
            self.field(&values, entry.of(2)).map_err(|fault| fault.at(key))
        });
        self.out.push('}');
        self.depth -= 1;
        written
    }

    fn value(&mut self, field: &Field, kind: &Kind, payload: &[u8]) -> Converted {
        match kind {
            Kind::Message(message) => return self.message(message, &[payload]),
            // proto2 lets a string hold any bytes.
            Kind::String if matches!(field, Field::Own(own) if own.parent_file().syntax() == Syntax::Proto2) => {
                BytesAs::Text.write(payload, self.out);
            }
            Kind::String => push_string(self.out, utf8(payload)?),
            Kind::Bytes => self.settings.bytes.write(payload, self.out),
            _ => scalar::write(kind, records::bits(kind.wire_type(), payload), self.out),
        }
        Ok(())
    }

    /// A payload that cannot be decoded keeps its bytes, so one odd `Any` never costs the whole reply.
    fn any(&mut self, url: &str, payload: &[u8]) {
        self.out.push_str(r#"{"@type":"#);
        push_string(self.out, url);
        let start = self.out.len();
        let decoded = self.settings.payload_type(url, self.unknown_types).map(|message| {
            if Form::of(&message) == Form::Object {
                return self.nested(&[payload], |this, records| this.members(&message, records));
            }
            self.out.push_str(r#","value":"#);
            self.message(&message, &[payload])
        });
        if !matches!(decoded, Some(Ok(()))) {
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

/// The records of `field` that count: in a `oneof`, those that no other field came after.
fn current<'r, 'a>(field: &Field, records: &'r Records<'a>) -> &'r [Record<'a>] {
    let own = records.of(field.number());
    let Some(oneof) = field.oneof() else { return own };
    let rivals = oneof.fields().filter(|other| other.number() != field.number());
    let latest = rivals.filter_map(|other| Some(records.of(other.number()).last()?.position)).max();
    &own[own.partition_point(|record| Some(record.position) < latest)..]
}

fn utf8(payload: &[u8]) -> Converted<&str> {
    str::from_utf8(payload).map_err(|_| Fault::new("a string is not valid UTF-8"))
}
