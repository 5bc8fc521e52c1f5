//! `allcall describe`: definitions in `.proto` notation, and a request to start from.

use super::target::{Target, all_services};
use crate::exit::Exit;
use allcall::schema::prost_reflect::{EnumDescriptor, FieldDescriptor, FileDescriptor, Kind};
use allcall::schema::{MessageDescriptor, MethodDescriptor, Schema, ServiceDescriptor, template};
use allcall::{Method, Status};

/// The types that a message uses are shown too, nearest first, up to this many.
const MOST_TYPES: usize = 24;

#[derive(clap::Args)]
#[command(mut_arg("name", |name| name.help("A method, service, message or enum [default: every service]")))]
pub(crate) struct DescribeArgs {
    /// Print only the JSON template of a method's request, or of a message
    #[arg(long)]
    template: bool,

    #[command(flatten)]
    target: Target,
}

enum Described {
    Services(Vec<ServiceDescriptor>),
    Method(MethodDescriptor),
    Type(Kind),
}

impl DescribeArgs {
    pub(crate) async fn run(self) -> Result<Exit, Status> {
        self.target.show(async |schema, name| text(find(schema, name).await?, self.template)).await
    }
}

async fn find(schema: &Schema, name: Option<&str>) -> Result<Described, Status> {
    let Some(name) = name else {
        return Ok(Described::Services(
            all_services(schema).await?.into_iter().filter_map(|(_, found)| found).collect(),
        ));
    };
    let method = Method::from(name);
    if name.contains('/') {
        return schema.method(&method).await.map(Described::Method);
    }
    if let Err(error) = schema.load(name).await {
        // It may be `pkg.Service.Method`; some servers send the service's file for that name.
        let is_method = super::is_fatal(&error) && schema.service(method.service()).await.is_ok();
        return if is_method { schema.method(&method).await.map(Described::Method) } else { Err(error) };
    }
    let pool = schema.pool();
    match pool.get_message_by_name(name).map(Kind::Message).or_else(|| pool.get_enum_by_name(name).map(Kind::Enum)) {
        Some(kind) => Ok(Described::Type(kind)),
        None => Ok(Described::Services(vec![schema.service(name).await?])),
    }
}

fn text(described: Described, only_template: bool) -> Result<String, Status> {
    let (mut blocks, message) = match described {
        Described::Services(services) => (services.iter().map(service).collect(), None),
        Described::Type(kind) => (types(vec![kind.clone()]), kind.as_message().cloned()),
        Described::Method(method) => {
            let name = format!("{}/{}", method.parent_service().full_name(), method.name());
            let head = comment(&method.parent_file(), method.path(), "") + &signature(&name, &method);
            let types = types(vec![Kind::Message(method.input()), Kind::Message(method.output())]);
            ([vec![head], types].concat(), Some(method.input()))
        }
    };
    match (message.as_ref().map(template), only_template) {
        (Some(template), true) => return Ok(template + "\n"),
        (None, true) => return Err(Status::invalid_argument("--template needs the name of a method or a message")),
        (template, false) => blocks.extend(template.map(|template| format!("Request template:\n{template}\n"))),
    }
    Ok(blocks.join("\n"))
}

fn service(service: &ServiceDescriptor) -> String {
    let file = service.parent_file();
    let line = |method: MethodDescriptor| {
        format!("{}  {}", comment(&file, method.path(), "  "), signature(method.name(), &method))
    };
    block(&file, service.path(), &format!("service {}", service.full_name()), service.methods().map(line).collect())
}

fn signature(name: &str, method: &MethodDescriptor) -> String {
    let side = |streams, message: MessageDescriptor| {
        format!("{}{}", if streams { "stream " } else { "" }, message.full_name())
    };
    let (input, output) =
        (side(method.is_client_streaming(), method.input()), side(method.is_server_streaming(), method.output()));
    format!("rpc {name}({input}) returns ({output});\n")
}

/// The definitions of `kinds` and of the types that they use, other than the well-known ones.
fn types(mut kinds: Vec<Kind>) -> Vec<String> {
    kinds.dedup();
    let mut blocks = Vec::new();
    while let Some(kind) = kinds.get(blocks.len()).cloned() {
        if blocks.len() == MOST_TYPES {
            blocks.push("// Further types are left out; describe them by name.\n".to_owned());
            break;
        }
        match kind {
            Kind::Enum(values) => blocks.push(enumeration(&values)),
            Kind::Message(definition) => {
                blocks.push(message(&definition));
                for used in definition.fields().map(|field| value_kind(&field)) {
                    let is_named = matches!(used, Kind::Message(_) | Kind::Enum(_));
                    if is_named && !format!("{used:?}").starts_with("google.protobuf.") && !kinds.contains(&used) {
                        kinds.push(used);
                    }
                }
            }
            _ => break,
        }
    }
    blocks
}

fn message(message: &MessageDescriptor) -> String {
    let mut body = String::new();
    for member in message.fields() {
        match member.containing_oneof().filter(|oneof| !oneof.is_synthetic()) {
            None => body += &field(&member, "  "),
            Some(oneof) if oneof.fields().next().as_ref() == Some(&member) => {
                let members: String = oneof.fields().map(|member| field(&member, "    ")).collect();
                body += &format!("  oneof {} {{\n{members}  }}\n", oneof.name());
            }
            Some(_) => {}
        }
    }
    block(&message.parent_file(), message.path(), &format!("message {}", message.full_name()), body)
}

fn field(field: &FieldDescriptor, indent: &str) -> String {
    let is_alone = field.containing_oneof().is_none_or(|oneof| oneof.is_synthetic());
    // A kind's debug form is its name in a `.proto` file.
    let kind = match field.kind() {
        Kind::Message(entry) if field.is_map() => {
            format!("map<{:?}, {:?}>", entry.map_entry_key_field().kind(), value_kind(field))
        }
        kind if field.is_list() => format!("repeated {kind:?}"),
        kind if field.is_required() => format!("required {kind:?}"),
        kind if field.supports_presence() && is_alone && kind.as_message().is_none() => format!("optional {kind:?}"),
        kind => format!("{kind:?}"),
    };
    format!(
        "{}{indent}{kind} {} = {};\n",
        comment(&field.parent_file(), field.path(), indent),
        field.name(),
        field.number()
    )
}

/// A field's kind, or that of a map's values.
fn value_kind(field: &FieldDescriptor) -> Kind {
    match field.kind() {
        Kind::Message(entry) if field.is_map() => entry.map_entry_value_field().kind(),
        kind => kind,
    }
}

fn enumeration(values: &EnumDescriptor) -> String {
    let body = values.values().map(|value| format!("  {} = {};\n", value.name(), value.number())).collect();
    block(&values.parent_file(), values.path(), &format!("enum {}", values.full_name()), body)
}

fn block(file: &FileDescriptor, path: &[i32], head: &str, body: String) -> String {
    format!("{}{head} {{{}{body}}}\n", comment(file, path, ""), if body.is_empty() { "" } else { "\n" })
}

/// The comment above a definition, if the schema has kept it.
fn comment(file: &FileDescriptor, path: &[i32], indent: &str) -> String {
    let mut locations = file.file_descriptor_proto().source_code_info.iter().flat_map(|source| &source.location);
    let text = locations.find(|location| location.path == path).map_or("", |location| location.leading_comments());
    text.lines().map(|line| format!("{indent}//{}\n", line.trim_end())).collect()
}
