//! The arguments that `list` and `describe` share.

use super::{SchemaArgs, print_warnings};
use crate::args::{self, ConnectionArgs};
use crate::exit::Exit;
use crate::terminal;
use allcall::Status;
use allcall::schema::is_lookup_refused;
use allcall::schema::{Schema, ServiceDescriptor};
use futures_util::{StreamExt, stream};
use serde_json::Value;
use std::io::IsTerminal;

#[derive(clap::Args)]
pub(super) struct Target {
    /// The servers to ask, as a comma list or @FILE; not needed with --proto or --protoset
    addresses: Option<String>,

    /// A name such as pkg.Service, or its end if that is unique
    name: Option<String>,

    /// What to print
    #[arg(id = SCHEMA_FORMAT, long = "format", value_name = "FORMAT", value_enum, default_value_t)]
    pub(super) format: Format,

    #[command(flatten)]
    schema: SchemaArgs,

    #[command(flatten)]
    connection: ConnectionArgs,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub(super) enum Format {
    #[default]
    Text,
    #[value(alias = "jsonl")]
    Json,
}

/// The id of this `--format`. The format in a variable or a profile is for rows, and does not set it.
pub(crate) const SCHEMA_FORMAT: &str = "schema_format";

/// One line, or indented on a terminal.
pub(super) fn json_text(value: &Value) -> String {
    if std::io::stdout().is_terminal() { format!("{value:#}\n") } else { format!("{value}\n") }
}

impl Target {
    /// Prints what `show` makes of the schema and the name.
    pub(super) async fn show(
        self,
        show: impl AsyncFnOnce(&Schema, Option<&str>) -> Result<String, Status>,
    ) -> Result<Exit, Status> {
        let (addresses, name) = match (self.addresses, self.name) {
            (Some(only), None) if !self.schema.uses_reflection() && !only.contains([':', ',', '@']) => {
                (None, Some(only))
            }
            (None, _) if self.schema.uses_reflection() => {
                return Err(Status::invalid_argument(
                    "give a server's address, or a schema with --proto or --protoset",
                ));
            }
            given => given,
        };
        let addresses = addresses.as_deref().map(args::addresses).transpose()?.unwrap_or_default();
        let schema = self.schema.load(&*self.connection.client()?, &addresses)?.with_short_names();
        let shown = show(&schema, name.as_deref().map(|name| name.trim().trim_start_matches(['/', '.']))).await;
        print_warnings(&schema);
        match shown {
            Ok(text) => {
                self.schema.save(&schema)?;
                terminal::print(&text).map(|()| Exit::Ok)
            }
            Err(error) if is_lookup_refused(&error) => Err(error),
            Err(error) => {
                terminal::error(format_args!("{}: {}", error.code(), crate::advice::explained(&error)));
                Ok(Exit::Failed)
            }
        }
    }
}

/// Every service by name, with its descriptor unless that cannot be had, which is only a warning.
pub(super) async fn all_services(schema: &Schema) -> Result<Vec<(String, Option<ServiceDescriptor>)>, Status> {
    let look_up = async |name: String| {
        let service = schema.service(&name).await.inspect_err(|error| terminal::warn(error.message()));
        (name, service.ok())
    };
    Ok(stream::iter(schema.services().await?).map(look_up).buffered(4).collect().await)
}
