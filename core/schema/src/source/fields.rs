//! Fields, with the messages that maps and groups declare.

use super::options::{boolean, named};
use super::{Parsed, Parser, Syntax, next_path};
use crate::json::camel_case;
use prost_reflect::prost_types::field_descriptor_proto::{Label, Type};
use prost_reflect::prost_types::{
    DescriptorProto, FieldDescriptorProto, FieldOptions, MessageOptions, UninterpretedOption,
};

pub(super) const LARGEST_NUMBER: i32 = (1 << 29) - 1;

/// The numbers of a field descriptor's name, number and default value.
const PARTS: [i32; 3] = [1, 3, 7];

/// Where a field is declared.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    Message,
    Oneof(i32),
    Extension,
}

/// The messages beside a field, which are field `number` of the descriptor at the path `parent`.
pub(super) struct Types<'a> {
    pub(super) messages: &'a mut Vec<DescriptorProto>,
    pub(super) parent: &'a [i32],
    pub(super) number: i32,
}

impl Parser<'_> {
    pub(super) fn field(&mut self, path: &[i32], place: Place, types: &mut Types<'_>) -> Parsed<FieldDescriptorProto> {
        self.locate(path, &PARTS);
        let mut field = FieldDescriptorProto::default();
        let mut entry = None;
        // `map` is an ordinary name unless `<` follows.
        if self.token.text == "map" && self.second() == "<" {
            entry = Some(self.map_entry(place)?);
            field.set_label(Label::Repeated);
        } else {
            self.label(place, &mut field)?;
            self.field_type(&mut field)?;
        }
        let name = self.name()?;
        self.expect("=")?;
        field.number = Some(self.integer()?);
        if let Place::Oneof(index) = place {
            field.oneof_index = Some(index);
        }
        let options = self.option_list()?;
        self.field_options(options, &mut field)?;

        let declared = if field.r#type() == Type::Group {
            field.name = Some(name.to_ascii_lowercase());
            let body = self.message_body(&next_path(types.parent, types.number, types.messages))?;
            Some(DescriptorProto { name: Some(name), ..body })
        } else {
            self.expect(";")?;
            let entry =
                entry.map(|entry| DescriptorProto { name: Some(camel_case(&format!("_{name}_entry"))), ..entry });
            field.name = Some(name);
            entry
        };
        if let Some(message) = declared {
            field.type_name.clone_from(&message.name);
            types.messages.push(message);
        }
        Ok(field)
    }

    fn label(&mut self, place: Place, field: &mut FieldDescriptorProto) -> Parsed {
        let word = self.token.text;
        let label = match word {
            "optional" => Label::Optional,
            "required" => Label::Required,
            "repeated" => Label::Repeated,
            _ if self.syntax == Syntax::Proto2 && !matches!(place, Place::Oneof(_)) => {
                return Err(self.unexpected("'optional', 'required' or 'repeated'"));
            }
            _ => {
                field.set_label(Label::Optional);
                return Ok(());
            }
        };
        let refused_in = match (label, self.syntax) {
            _ if matches!(place, Place::Oneof(_)) => Some("a oneof"),
            (Label::Required, Syntax::Proto3) => Some("proto3"),
            (Label::Optional | Label::Required, Syntax::Editions) => Some("an edition"),
            _ => None,
        };
        if let Some(place) = refused_in {
            return Err(self.error(format!("a field cannot be `{word}` in {place}")));
        }
        field.set_label(label);
        if (label, self.syntax, place) == (Label::Optional, Syntax::Proto3, Place::Message) {
            field.proto3_optional = Some(true);
        }
        self.advance().map(drop)
    }

    fn field_type(&mut self, field: &mut FieldDescriptorProto) -> Parsed {
        let word = self.token.text;
        let is_lower_case = !word.bytes().any(|letter| letter.is_ascii_uppercase());
        match Type::from_str_name(&format!("TYPE_{}", word.to_ascii_uppercase())).filter(|_| is_lower_case) {
            None | Some(Type::Message | Type::Enum) => field.type_name = Some(self.dotted_name()?),
            Some(Type::Group) if self.syntax != Syntax::Proto2 => return Err(self.error("only proto2 has groups")),
            Some(built_in) => {
                field.set_type(built_in);
                self.advance()?;
            }
        }
        Ok(())
    }

    /// Reads `map<KEY, VALUE>`, as a message that has no name yet.
    fn map_entry(&mut self, place: Place) -> Parsed<DescriptorProto> {
        if place != Place::Message {
            return Err(self.error("a map cannot be in a oneof or be an extension"));
        }
        self.advance()?;
        let mut fields = Vec::new();
        for (number, name, before) in [(1, "key", "<"), (2, "value", ",")] {
            self.expect(before)?;
            let mut field =
                FieldDescriptorProto { name: Some(name.to_owned()), number: Some(number), ..Default::default() };
            field.set_label(Label::Optional);
            self.field_type(&mut field)?;
            fields.push(field);
        }
        self.expect(">")?;
        let options = Some(MessageOptions { map_entry: Some(true), ..Default::default() });
        Ok(DescriptorProto { field: fields, options, ..Default::default() })
    }

    fn field_options(&self, options: Vec<UninterpretedOption>, field: &mut FieldDescriptorProto) -> Parsed {
        let text = |option: &UninterpretedOption| String::from_utf8_lossy(option.string_value()).into_owned();
        field.json_name = named(&options, "json_name").map(text);
        if let Some(default) = named(&options, "default") {
            if self.syntax == Syntax::Proto3 {
                return Err(self.error("a field cannot have a default value in proto3"));
            }
            field.default_value = Some(match field.r#type() {
                Type::String => text(default),
                Type::Bytes => default.string_value().escape_ascii().to_string(),
                _ => default.identifier_value().to_owned(),
            });
        }
        let packed = boolean(&options, "packed");
        field.options = Some(FieldOptions { packed, uninterpreted_option: options, ..Default::default() });
        Ok(())
    }
}
