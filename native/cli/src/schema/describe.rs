//! `allcall describe`: definitions, and a request to start from.

use super::notation::Notation;
use super::target::{Format, Target, all_services, json_text};
use crate::exit::Exit;
use allcall::schema::describe::{self, with_used_types};
use allcall::schema::is_lookup_refused;
use allcall::schema::prost_reflect::Kind;
use allcall::schema::{MessageDescriptor, MethodDescriptor, Schema, ServiceDescriptor, template};
use allcall::{Method, Status};
use serde_json::{Value, json};
use std::io::IsTerminal;

/// In text, the types that a message uses are shown too, nearest first, up to this many.
const MOST_TYPES: usize = 24;

#[derive(clap::Args)]
#[command(mut_arg("name", |name| name.help("A method, service, message or enum [default: every service]")))]
pub(crate) struct DescribeArgs {
    /// Print only the JSON template of a method's request, or of a message
    #[arg(long)]
    template: bool,

    /// Also print comments, the types that fields use and a request template [default: unless on a terminal]
    #[arg(long)]
    full: bool,

    /// Print only what was named, and a method's request and response [default: on a terminal]
    #[arg(long, conflicts_with = "full")]
    short: bool,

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
        let (format, is_short_unasked) = (self.target.format, !self.full && std::io::stdout().is_terminal());
        let shown = self.target.show(async |schema, name| {
            let described = find(schema, name).await?;
            match format {
                _ if self.template => described.template(),
                Format::Json => Ok(json_text(&described.json(self.short))),
                Format::Text if self.short || is_short_unasked => Ok(described.short_text()),
                Format::Text => Ok(described.full_text()),
            }
        });
        shown.await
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
    let service = schema.service(name).await;
    let pool = schema.pool();
    if let Some(kind) =
        pool.get_message_by_name(name).map(Kind::Message).or_else(|| pool.get_enum_by_name(name).map(Kind::Enum))
    {
        return schema.load(name).await.map(|()| Described::Type(kind));
    }
    match service {
        Ok(service) => Ok(Described::Services(vec![service])),
        // It may be `pkg.Service.Method`; some servers send the service's file for that name.
        Err(error) if is_lookup_refused(&error) && name.contains('.') => match schema.method(&method).await {
            Ok(method) => Ok(Described::Method(method)),
            Err(of_method) if schema.service(method.service()).await.is_ok() => Err(of_method),
            Err(_) => Err(error),
        },
        Err(error) => Err(error),
    }
}

impl Described {
    /// The message that a template is of.
    fn request(&self) -> Option<MessageDescriptor> {
        match self {
            Self::Services(_) => None,
            Self::Method(method) => Some(method.input()),
            Self::Type(kind) => kind.as_message().cloned(),
        }
    }

    fn template(&self) -> Result<String, Status> {
        let refusal = || Status::invalid_argument("--template needs the name of a method or a message");
        Ok(template(&self.request().ok_or_else(refusal)?) + "\n")
    }

    /// The type that was named, or a method's request and response.
    fn own_types(&self) -> Vec<Kind> {
        let mut kinds = match self {
            Self::Services(_) => Vec::new(),
            Self::Method(method) => vec![Kind::Message(method.input()), Kind::Message(method.output())],
            Self::Type(kind) => vec![kind.clone()],
        };
        kinds.dedup();
        kinds
    }

    fn blocks(&self, kinds: &[Kind], notation: Notation) -> Vec<String> {
        let mut blocks = match self {
            Self::Services(services) => services.iter().map(|service| notation.service(service)).collect(),
            Self::Method(method) => vec![notation.method(&describe::method_name(method), method, "")],
            Self::Type(_) => Vec::new(),
        };
        for kind in kinds {
            blocks.extend(kind.as_message().map(|message| notation.message(message)));
            blocks.extend(kind.as_enum().map(|values| notation.enumeration(values)));
        }
        blocks
    }

    fn short_text(&self) -> String {
        let mut blocks = self.blocks(&self.own_types(), Notation { has_comments: false });
        if self.request().is_some() {
            blocks.push("// --full adds comments, the types of these fields and a request template.\n".to_owned());
        }
        blocks.join("\n")
    }

    fn full_text(&self) -> String {
        let kinds = with_used_types(self.own_types());
        let mut blocks = self.blocks(&kinds[..kinds.len().min(MOST_TYPES)], Notation { has_comments: true });
        if kinds.len() > MOST_TYPES {
            blocks.push("// Further types are left out; describe them by name.\n".to_owned());
        }
        blocks.extend(self.request().map(|request| format!("Request template:\n{}\n", template(&request))));
        blocks.join("\n")
    }

    fn json(&self, is_short: bool) -> Value {
        let (mut described, kinds) = match self {
            Self::Services(services) => {
                let methods = services.iter().flat_map(ServiceDescriptor::methods).filter(|_| !is_short);
                let kinds = methods.flat_map(|method| [method.input(), method.output()]).map(Kind::Message);
                (json!({"services": Vec::from_iter(services.iter().map(describe::service))}), kinds.collect())
            }
            Self::Method(method) => (json!({"method": describe::method(method)}), self.own_types()),
            Self::Type(_) => (json!({}), self.own_types()),
        };
        let kinds = if is_short { kinds } else { with_used_types(kinds) };
        describe::add_types(&mut described, &kinds);
        // A template that is too deep for serde_json is left out.
        if let Some(template) = self.request().and_then(|request| serde_json::from_str(&template(&request)).ok()) {
            described["template"] = template;
        }
        described
    }
}
