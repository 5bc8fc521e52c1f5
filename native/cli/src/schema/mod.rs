//! Where the command gets its message types, and the subcommands that show them.

mod describe;
mod list;
mod notation;
mod sources;
mod target;

pub(crate) use describe::DescribeArgs;
pub(crate) use list::ListArgs;
pub(crate) use sources::compile_source;
pub(crate) use target::SCHEMA_FORMAT;

use crate::args::{Header, HeaderParser, with_headers};
use crate::device::is_device;
use crate::exit::cannot;
use crate::terminal;
use allcall::schema::Schema;
use allcall::{Address, Dispatcher, Status};
use std::path::{Path, PathBuf};

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Schema (by default from server reflection)")]
pub(crate) struct SchemaArgs {
    /// A .proto file with the service; may be repeated
    #[arg(long, value_name = "FILE")]
    proto: Vec<PathBuf>,

    /// A folder to look for imports in; may be repeated [default: each --proto file's folder]
    #[arg(short = 'I', long, value_name = "FOLDER")]
    import_path: Vec<PathBuf>,

    /// A binary FileDescriptorSet, from protoc or buf; may be repeated
    #[arg(long, value_name = "FILE")]
    protoset: Vec<PathBuf>,

    /// Ask the servers for whatever --proto and --protoset lack
    #[arg(long)]
    reflect: bool,

    /// Send a header only with reflection; may be repeated
    #[arg(long, value_name = "HEADER", value_parser = HeaderParser)]
    reflect_header: Vec<Header>,

    /// Save the schema that was used as a FileDescriptorSet, for --protoset or other tools
    #[arg(long, value_name = "FILE")]
    protoset_out: Option<PathBuf>,
}

impl SchemaArgs {
    /// Reads the local files. Reflection, if it is on, waits until something is looked up.
    pub(crate) fn load(&self, dispatcher: &Dispatcher, addresses: &[Address]) -> Result<Schema, Status> {
        let schema = self.read_files()?;
        Ok(if self.uses_reflection() {
            schema.with_reflection(&self.reflection_client(dispatcher)?, addresses)
        } else {
            schema
        })
    }

    /// The built-in types, and those of the local files.
    pub(crate) fn read_files(&self) -> Result<Schema, Status> {
        self.check_protoset_out()?;
        // Encoded sets merge when joined. Added at once, no file misses an import that a later one has.
        let mut set = sources::compile(&self.proto, &self.import_path)?;
        for path in &self.protoset {
            set.extend(sources::read_descriptor_set(path)?);
        }
        let schema = if self.has_files() { Schema::from_descriptor_set(&set)? } else { Schema::new() };
        Ok(schema)
    }

    /// `client`, with the headers that are only for reflection.
    pub(crate) fn reflection_client(&self, client: &Dispatcher) -> Result<Dispatcher, Status> {
        with_headers(client, &self.reflect_header)
    }

    /// The options of a flow that starts from `schema`, and looks up types and names over `client`.
    #[cfg(feature = "tensorflow")]
    pub(crate) fn flow_options(
        &self,
        schema: Schema,
        client: &allcall::Client,
    ) -> Result<allcall::flow::FlowOptions, Status> {
        let options = allcall::flow::FlowOptions::new().schema(schema).reflection(self.uses_reflection());
        let resolver = client.clone();
        Ok(options.reflection_client(self.reflection_client(client)?).each_ip(move |names| {
            let client = resolver.clone();
            async move { client.each_ip(names).await }
        }))
    }

    /// Writes the file of `--protoset-out`, if that is given.
    pub(crate) fn save(&self, schema: &Schema) -> Result<(), Status> {
        let Some(path) = &self.protoset_out else { return Ok(()) };
        std::fs::write(path, schema.export()).map_err(|error| cannot(format_args!("write {}", path.display()), error))
    }

    /// Refuses a `--protoset-out` that names a file which the run reads or writes, as `is_in_use` tells.
    pub(crate) fn check_saves_elsewhere(&self, is_in_use: impl FnOnce(&Path) -> bool) -> Result<(), Status> {
        match &self.protoset_out {
            Some(path) if !is_device(path) && is_in_use(path) => {
                Err(cannot(format_args!("write the schema to {}", path.display()), "it is also an input or an output"))
            }
            _ => Ok(()),
        }
    }

    /// Refuses, before any call, a `--protoset-out` that is bound to fail or would destroy a source.
    fn check_protoset_out(&self) -> Result<(), Status> {
        let Some(path) = &self.protoset_out else { return Ok(()) };
        let refuse = |cause| Err(cannot(format_args!("write {}", path.display()), cause));
        if path.is_dir() {
            return refuse("it is a folder");
        }
        if path.parent().is_some_and(|folder| !folder.as_os_str().is_empty() && !folder.is_dir()) {
            return refuse("its folder does not exist");
        }
        if path.extension().is_some_and(|extension| extension == "proto") {
            return refuse("a descriptor set is binary, not a .proto file; name it .protoset or .binpb");
        }
        Ok(())
    }

    /// The `--proto` and `--protoset` files.
    pub(crate) fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.proto.iter().chain(&self.protoset)
    }

    /// Whether `--protoset-out` is given.
    pub(crate) fn is_saved(&self) -> bool {
        self.protoset_out.is_some()
    }

    fn has_files(&self) -> bool {
        !self.proto.is_empty() || !self.protoset.is_empty()
    }

    pub(crate) fn uses_reflection(&self) -> bool {
        self.reflect || !self.has_files()
    }
}

fn print_warnings(schema: &Schema) {
    schema.take_warnings().into_iter().for_each(terminal::warn);
}
