//! Definitions in `.proto` notation.

use allcall::schema::describe::{comment, value_kind};
use allcall::schema::prost_reflect::{EnumDescriptor, FieldDescriptor, FileDescriptor, Kind};
use allcall::schema::{MessageDescriptor, MethodDescriptor, ServiceDescriptor, has_presence};

/// Writes definitions, with or without the comments that the schema has kept.
#[derive(Clone, Copy)]
pub(super) struct Notation {
    pub(super) has_comments: bool,
}

impl Notation {
    pub(super) fn service(self, service: &ServiceDescriptor) -> String {
        let body = service.methods().map(|method| self.method(method.name(), &method, "  ")).collect();
        self.block(&service.parent_file(), service.path(), &format!("service {}", service.full_name()), body)
    }

    pub(super) fn method(self, name: &str, method: &MethodDescriptor, indent: &str) -> String {
        let side = |streams, message: MessageDescriptor| {
            format!("{}{}", if streams { "stream " } else { "" }, message.full_name())
        };
        let (input, output) =
            (side(method.is_client_streaming(), method.input()), side(method.is_server_streaming(), method.output()));
        let comment = self.comment(&method.parent_file(), method.path(), indent);
        format!("{comment}{indent}rpc {name}({input}) returns ({output});\n")
    }

    pub(super) fn message(self, message: &MessageDescriptor) -> String {
        let (has_presence, mut body) = (has_presence(message), String::new());
        for member in message.fields() {
            match member.containing_oneof().filter(|oneof| !oneof.is_synthetic()) {
                None => body += &self.field(&member, has_presence(&member), "  "),
                Some(oneof) if oneof.fields().next().as_ref() == Some(&member) => {
                    let members: String = oneof.fields().map(|member| self.field(&member, false, "    ")).collect();
                    body += &format!("  oneof {} {{\n{members}  }}\n", oneof.name());
                }
                Some(_) => {}
            }
        }
        for extension in message.extensions() {
            let label = if extension.is_list() { "repeated" } else { "optional" };
            body += &format!("  {label} {:?} {} = {};\n", extension.kind(), extension.json_name(), extension.number());
        }
        self.block(&message.parent_file(), message.path(), &format!("message {}", message.full_name()), body)
    }

    fn field(self, field: &FieldDescriptor, is_optional: bool, indent: &str) -> String {
        // A kind's debug form is its name in a `.proto` file.
        let kind = match field.kind() {
            Kind::Message(entry) if field.is_map() => {
                format!("map<{:?}, {:?}>", entry.map_entry_key_field().kind(), value_kind(field))
            }
            kind if field.is_list() => format!("repeated {kind:?}"),
            kind if field.is_required() => format!("required {kind:?}"),
            kind if is_optional && kind.as_message().is_none() => format!("optional {kind:?}"),
            kind => format!("{kind:?}"),
        };
        let comment = self.comment(&field.parent_file(), field.path(), indent);
        format!("{comment}{indent}{kind} {} = {};\n", field.name(), field.number())
    }

    pub(super) fn enumeration(self, values: &EnumDescriptor) -> String {
        let body = values.values().map(|value| format!("  {} = {};\n", value.name(), value.number())).collect();
        self.block(&values.parent_file(), values.path(), &format!("enum {}", values.full_name()), body)
    }

    fn block(self, file: &FileDescriptor, path: &[i32], head: &str, body: String) -> String {
        format!("{}{head} {{{}{body}}}\n", self.comment(file, path, ""), if body.is_empty() { "" } else { "\n" })
    }

    fn comment(self, file: &FileDescriptor, path: &[i32], indent: &str) -> String {
        let text = if self.has_comments { comment(file, path) } else { "" };
        text.lines().map(|line| format!("{indent}//{}\n", line.trim_end())).collect()
    }
}
