//! Files, messages, enums and services.

use super::fields::{LARGEST_NUMBER, Place, Types};
use super::options::boolean;
use super::tokens::Sort;
use super::{Parsed, Parser, Syntax, next_path};
use crate::files::check_edition;
use prost_reflect::prost_types::descriptor_proto::ExtensionRange;
use prost_reflect::prost_types::{
    DescriptorProto, EnumDescriptorProto, EnumOptions, EnumValueDescriptorProto, EnumValueOptions,
    FieldDescriptorProto, FileDescriptorProto, MethodDescriptorProto, OneofDescriptorProto, ServiceDescriptorProto,
};
use std::collections::HashSet;

// Field numbers of descriptor.proto, which make up the paths of definitions.
const NAME: i32 = 1;
const FILE_MESSAGES: i32 = 4;
const FILE_ENUMS: i32 = 5;
const FILE_SERVICES: i32 = 6;
const FILE_EXTENSIONS: i32 = 7;
const MESSAGE_FIELDS: i32 = 2;
const MESSAGE_MESSAGES: i32 = 3;
const MESSAGE_ENUMS: i32 = 4;
const MESSAGE_EXTENSIONS: i32 = 6;
const ENUM_VALUES: i32 = 2;
const VALUE_NUMBER: i32 = 2;
const SERVICE_METHODS: i32 = 2;

impl<'a> Parser<'a> {
    pub(super) fn file(&mut self) -> Parsed<FileDescriptorProto> {
        let mut file = FileDescriptorProto { syntax: self.syntax_statement()?, ..Default::default() };
        while self.token.sort != Sort::End {
            match self.keyword() {
                ";" => self.expect(";")?,
                "package" if file.package.is_some() => return Err(self.error("the file has a package already")),
                "package" => {
                    self.advance()?;
                    file.package = Some(self.dotted_name()?);
                    self.expect(";")?;
                }
                "import" => self.import(&mut file)?,
                "option" => file.options.get_or_insert_default().uninterpreted_option.push(self.option_statement()?),
                "message" => {
                    let message = self.message(&next_path(&[], FILE_MESSAGES, &file.message_type))?;
                    file.message_type.push(message);
                }
                "enum" => file.enum_type.push(self.enumeration(&next_path(&[], FILE_ENUMS, &file.enum_type))?),
                "service" => file.service.push(self.service(&next_path(&[], FILE_SERVICES, &file.service))?),
                "extend" => {
                    let mut types = Types { messages: &mut file.message_type, parent: &[], number: FILE_MESSAGES };
                    self.extend(FILE_EXTENSIONS, &mut file.extension, &mut types)?;
                }
                _ => return Err(self.unexpected("'message', 'enum', 'service', 'extend', 'import' or 'option'")),
            }
        }
        Ok(file)
    }

    fn syntax_statement(&mut self) -> Parsed<Option<String>> {
        if !matches!(self.token.text, "syntax" | "edition") {
            return Ok(None);
        }
        let is_edition = self.advance()?.text == "edition";
        self.expect("=")?;
        let name = self.string()?;
        self.syntax = match &*name {
            _ if is_edition => check_edition(&name).map(|()| Syntax::Editions).map_err(|cause| self.error(cause))?,
            "proto2" => Syntax::Proto2,
            "proto3" => Syntax::Proto3,
            _ => return Err(self.error(format!("the syntax {name:?} is neither \"proto2\" nor \"proto3\""))),
        };
        self.expect(";")?;
        Ok(Some(if is_edition { "editions".to_owned() } else { name }))
    }

    /// The word that says what the next statement is. A type's visibility, which comes before it, changes no message.
    fn keyword(&self) -> &'a str {
        match self.token.text {
            "export" | "local" if self.syntax == Syntax::Editions && matches!(self.second(), "message" | "enum") => {
                self.second()
            }
            word => word,
        }
    }

    /// Takes all up to a definition's name, and gives that.
    fn heading(&mut self, keyword: &str, path: &[i32]) -> Parsed<Option<String>> {
        self.locate(path, &[NAME]);
        while self.advance()?.text != keyword {}
        self.name().map(Some)
    }

    fn import(&mut self, file: &mut FileDescriptorProto) -> Parsed {
        self.advance()?;
        let manner = if matches!(self.token.text, "public" | "weak" | "option") { self.advance()?.text } else { "" };
        let name = self.string()?;
        if manner == "public" {
            file.public_dependency.push(file.dependency.len() as i32);
        }
        if manner != "option" {
            file.dependency.push(name);
        }
        self.expect(";")
    }

    fn message(&mut self, path: &[i32]) -> Parsed<DescriptorProto> {
        let name = self.heading("message", path)?;
        Ok(DescriptorProto { name, ..self.message_body(path)? })
    }

    pub(super) fn message_body(&mut self, path: &[i32]) -> Parsed<DescriptorProto> {
        let mut message = DescriptorProto::default();
        self.block(|this| {
            match this.keyword() {
                "message" => {
                    let nested = this.message(&next_path(path, MESSAGE_MESSAGES, &message.nested_type))?;
                    message.nested_type.push(nested);
                }
                "enum" => {
                    message.enum_type.push(this.enumeration(&next_path(path, MESSAGE_ENUMS, &message.enum_type))?)
                }
                "extend" => {
                    let mut types =
                        Types { messages: &mut message.nested_type, parent: path, number: MESSAGE_MESSAGES };
                    this.extend(MESSAGE_EXTENSIONS, &mut message.extension, &mut types)?;
                }
                "extensions" => this.extension_ranges(&mut message.extension_range)?,
                "reserved" => this.reserved()?,
                "option" => drop(this.option_statement()?),
                "oneof" => this.oneof(path, &mut message)?,
                _ => this.own_field(path, Place::Message, &mut message)?,
            }
            Ok(())
        })?;
        add_oneofs_of_optional_fields(&mut message);
        Ok(message)
    }

    fn own_field(&mut self, path: &[i32], place: Place, message: &mut DescriptorProto) -> Parsed {
        let mut types = Types { messages: &mut message.nested_type, parent: path, number: MESSAGE_MESSAGES };
        let field = self.field(&next_path(path, MESSAGE_FIELDS, &message.field), place, &mut types)?;
        message.field.push(field);
        Ok(())
    }

    fn oneof(&mut self, path: &[i32], message: &mut DescriptorProto) -> Parsed {
        self.advance()?;
        let place = Place::Oneof(message.oneof_decl.len() as i32);
        message.oneof_decl.push(OneofDescriptorProto { name: Some(self.name()?), options: None });
        self.block(|this| match this.token.text {
            "option" => this.option_statement().map(drop),
            _ => this.own_field(path, place, message),
        })
    }

    /// `extensions` are field `number` of the descriptor that holds `types`.
    fn extend(&mut self, number: i32, extensions: &mut Vec<FieldDescriptorProto>, types: &mut Types<'_>) -> Parsed {
        self.advance()?;
        let extendee = Some(self.dotted_name()?);
        self.block(|this| {
            let field = this.field(&next_path(types.parent, number, extensions), Place::Extension, types)?;
            extensions.push(FieldDescriptorProto { extendee: extendee.clone(), ..field });
            Ok(())
        })
    }

    fn extension_ranges(&mut self, ranges: &mut Vec<ExtensionRange>) -> Parsed {
        self.advance()?;
        loop {
            let first = self.integer()?;
            let last = match self.take("to")? {
                true if self.take("max")? => LARGEST_NUMBER,
                true => self.integer()?,
                false => first,
            };
            ranges.push(ExtensionRange { start: Some(first), end: Some(last.saturating_add(1)), options: None });
            if !self.take(",")? {
                self.option_list()?;
                return self.expect(";");
            }
        }
    }

    /// What is reserved never reaches a message.
    fn reserved(&mut self) -> Parsed {
        self.advance()?;
        loop {
            match self.token.sort {
                Sort::String => drop(self.bytes()?),
                Sort::Word => drop(self.advance()?),
                _ => {
                    self.integer()?;
                    if self.take("to")? && !self.take("max")? {
                        self.integer()?;
                    }
                }
            }
            if !self.take(",")? {
                return self.expect(";");
            }
        }
    }

    fn enumeration(&mut self, path: &[i32]) -> Parsed<EnumDescriptorProto> {
        let name = self.heading("enum", path)?;
        let (mut values, mut options) = (Vec::new(), Vec::new());
        self.block(|this| {
            match this.token.text {
                "option" => options.push(this.option_statement()?),
                "reserved" => this.reserved()?,
                _ => values.push(this.enum_value(&next_path(path, ENUM_VALUES, &values))?),
            }
            Ok(())
        })?;
        let allow_alias = Some(boolean(&options, "allow_alias").unwrap_or(false));
        let options = Some(EnumOptions { allow_alias, uninterpreted_option: options, ..Default::default() });
        Ok(EnumDescriptorProto { name, value: values, options, ..Default::default() })
    }

    fn enum_value(&mut self, path: &[i32]) -> Parsed<EnumValueDescriptorProto> {
        self.locate(path, &[NAME, VALUE_NUMBER]);
        let name = Some(self.name()?);
        self.expect("=")?;
        let number = Some(self.integer()?);
        let options = Some(EnumValueOptions { uninterpreted_option: self.option_list()?, ..Default::default() });
        self.expect(";")?;
        Ok(EnumValueDescriptorProto { name, number, options })
    }

    fn service(&mut self, path: &[i32]) -> Parsed<ServiceDescriptorProto> {
        let name = self.heading("service", path)?;
        let mut methods = Vec::new();
        self.block(|this| {
            match this.token.text {
                "option" => drop(this.option_statement()?),
                "rpc" => methods.push(this.method(&next_path(path, SERVICE_METHODS, &methods))?),
                _ => return Err(this.unexpected("'rpc' or 'option'")),
            }
            Ok(())
        })?;
        Ok(ServiceDescriptorProto { name, method: methods, options: None })
    }

    fn method(&mut self, path: &[i32]) -> Parsed<MethodDescriptorProto> {
        let name = self.heading("rpc", path)?;
        let (client_streaming, input_type) = self.method_type()?;
        self.expect("returns")?;
        let (server_streaming, output_type) = self.method_type()?;
        if !self.take(";")? {
            self.block(|this| this.option_statement().map(drop))?;
        }
        Ok(MethodDescriptorProto { name, input_type, output_type, options: None, client_streaming, server_streaming })
    }

    fn method_type(&mut self) -> Parsed<(Option<bool>, Option<String>)> {
        self.expect("(")?;
        let is_stream = self.take("stream")?;
        let name = self.dotted_name()?;
        self.expect(")")?;
        Ok((is_stream.then_some(true), Some(name)))
    }
}

/// As protoc does, gives each `optional` field of proto3 a `oneof` of its own, under a name that is free.
pub(crate) fn add_oneofs_of_optional_fields(message: &mut DescriptorProto) {
    let fields = message.field.iter().map(|field| field.name().to_owned());
    let mut names: HashSet<_> = fields.chain(message.oneof_decl.iter().map(|oneof| oneof.name().to_owned())).collect();
    for field in message.field.iter_mut().filter(|field| field.proto3_optional() && field.oneof_index.is_none()) {
        let mut name = format!("_{}", field.name().strip_prefix('_').unwrap_or(field.name()));
        while !names.insert(name.clone()) {
            name.insert(0, 'X');
        }
        field.oneof_index = Some(message.oneof_decl.len() as i32);
        message.oneof_decl.push(OneofDescriptorProto { name: Some(name), options: None });
    }
}
