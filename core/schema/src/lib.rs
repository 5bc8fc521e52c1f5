//! Message types at run time: descriptor sets, server reflection and ProtoJSON.
//!
//! A [`Schema`] holds the types that are known, and can ask servers for more. Its [`Json`] turns
//! JSON into requests, and replies into JSON.
//!
//! ```
//! use allcall_core::schema::Schema;
//! # futures_util::FutureExt::now_or_never(async {
//! let schema = Schema::new();
//! let check = schema.method(&"grpc.health.v1.Health/Check".into()).await?;
//!
//! let request = schema.json().encode(&check.input(), r#"{"service": "db"}"#).await?;
//! assert_eq!(request, b"\x0a\x02db"[..]);
//!
//! let mut reply = String::new();
//! schema.json().decode(&check.output(), b"\x08\x01", &mut reply).await?;
//! assert_eq!(reply, r#"{"status":"SERVING"}"#);
//! # Ok::<(), allcall_core::Status>(()) }).unwrap().unwrap();
//! ```
//!
//! An error is INVALID_ARGUMENT when a schema, a name or a request is at fault, and UNIMPLEMENTED
//! when the servers have no reflection. Any other code is that of a reflection call that failed.

mod columns;
#[doc(hidden)]
pub mod describe;
mod files;
mod json;
mod lookup;
mod reflection;
mod source;
mod suggest;
mod template;

#[doc(hidden)]
pub use columns::FieldFinder;
pub use columns::{CellOptions, Columns, DateOrder, DecimalMark, UnknownColumns, bool_of_cell, number_of_cell};
#[doc(hidden)]
pub use files::has_presence;
pub use json::{BytesAs, Json, MessageFormat};
#[doc(hidden)]
pub use json::{JsonTree, Node, Tree, TreeEncoder, parts};
pub use prost_reflect::{self, MessageDescriptor, MethodDescriptor, ServiceDescriptor};
#[doc(hidden)]
pub use reflection::is_refusal as is_lookup_refused;
#[doc(hidden)]
pub use source::{SourceError, compile_loose_files, parse_proto};
#[doc(hidden)]
pub use suggest::{folded as folded_name, hint as suggestion, nearest as nearest_name};
pub use template::template;

use allcall_batch::support::lock;
use allcall_batch::{Address, Dispatcher, Metadata, Status};
use files::Files;
use json::Plans;
use prost_reflect::DescriptorPool;
use reflection::Reflection;
use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// A growing set of protobuf types and services. It is cheap to clone, and clones share what they learn.
///
/// The well-known types, the `google.rpc` error details and `grpc.health.v1` are built in. Where
/// two files define a name, the one that was added first counts.
#[derive(Clone)]
pub struct Schema {
    files: Arc<Mutex<Files>>,
    reflection: Option<Arc<Reflection>>,
    short_names: bool,
}

impl Schema {
    /// A schema of the built-in types.
    pub fn new() -> Self {
        Self { files: Arc::new(Mutex::new(Files::new())), reflection: None, short_names: false }
    }

    /// A schema of the built-in types and an encoded `FileDescriptorSet`.
    pub fn from_descriptor_set(set: &[u8]) -> Result<Self, Status> {
        let schema = Self::new();
        schema.add_descriptor_set(set).map(|()| schema)
    }

    /// Adds the files of an encoded `FileDescriptorSet`, in any order.
    ///
    /// An absent import is a [warning](Self::take_warnings), and an error only for the methods and
    /// messages that need its types.
    pub fn add_descriptor_set(&self, set: &[u8]) -> Result<(), Status> {
        lock(&self.files).add_set(set)
    }

    /// The same schema, which asks for what it lacks by server reflection.
    ///
    /// It takes the first of `addresses` that answers, and asks about each name once. The calls
    /// carry the dispatcher's headers, retries and timeout. The timeout is at least half a second,
    /// and a server that has taken a question gets two more seconds to answer it.
    #[must_use]
    pub fn with_reflection(
        &self,
        dispatcher: &Dispatcher,
        addresses: impl IntoIterator<Item = impl Into<Address>>,
    ) -> Self {
        let addresses = addresses.into_iter().map(Into::into).collect();
        Self { reflection: Some(Arc::new(Reflection::new(dispatcher, addresses))), ..self.clone() }
    }

    /// The same schema, whose reflection has one call's own `headers` and, if it has one, its own `timeout`.
    ///
    /// The headers may be a secret between the call and its server, so with any, only `address` is asked.
    /// Failures are remembered together with this schema's.
    #[doc(hidden)]
    #[must_use]
    pub fn for_call(&self, address: &Address, headers: Metadata, timeout: Option<Option<Duration>>) -> Self {
        let reflection = self.reflection.as_ref().map(|batch| Arc::new(batch.for_call(address, headers, timeout)));
        Self { reflection, ..self.clone() }
    }

    /// The same schema, in which a service is also found by the end of its name, as in `Maintenance/Status`.
    ///
    /// A name that fits several is an error, which lists them. A call needs the full name, which the descriptor has.
    #[must_use]
    pub fn with_short_names(&self) -> Self {
        Self { short_names: true, ..self.clone() }
    }

    /// Conversions between JSON and this schema's messages.
    pub fn json(&self) -> Json {
        Json::new(self.clone())
    }

    /// The full names of the services, sorted: those that were added, and those that a server lists.
    pub async fn services(&self) -> Result<Vec<String>, Status> {
        let mut names = lock(&self.files).services();
        if let Some(reflection) = &self.reflection {
            names.extend(reflection.services().await?);
        }
        names.sort();
        names.dedup();
        Ok(names)
    }

    /// Makes a service, message or enum known, by reflection if need be, for [`pool`](Self::pool).
    pub async fn load(&self, name: &str) -> Result<(), Status> {
        Self { short_names: false, ..self.clone() }.load_at(name, &[]).await?;
        lock(&self.files).check_complete(name)
    }

    /// Finds a message among the types that are known by now.
    pub fn message(&self, name: &str) -> Result<MessageDescriptor, Status> {
        let name = name.strip_prefix('.').unwrap_or(name);
        let files = lock(&self.files);
        files.check_complete(name)?;
        files.pool().get_message_by_name(name).ok_or_else(|| {
            let hint = suggest::hint(name, files.pool().all_messages().map(|message| message.full_name().to_owned()));
            Status::invalid_argument(format!("the schema has no message `{name}`{hint}"))
        })
    }

    /// Everything that is known by now. Custom options are left out.
    pub fn pool(&self) -> DescriptorPool {
        lock(&self.files).pool().clone()
    }

    /// Everything that is known by now, encoded for [`from_descriptor_set`](Self::from_descriptor_set).
    pub fn descriptor_set(&self) -> Vec<u8> {
        lock(&self.files).encode()
    }

    /// The files that were added or reflected, with their imports, as a `FileDescriptorSet` for any tool.
    ///
    /// Unlike [`descriptor_set`](Self::descriptor_set), it has each compiled file as it came, with its options.
    pub fn export(&self) -> Vec<u8> {
        let other_version = lock(&self.files).version_with_more_methods();
        lock(other_version.as_ref().unwrap_or(&self.files)).export()
    }

    /// The notes about absent imports, and about fields that were left out of replies, since this was last called.
    pub fn take_warnings(&self) -> Vec<String> {
        lock(&self.files).take_warnings()
    }

    /// Asks for the types inside `Any` messages, and tells whether any of them came.
    async fn learn(&self, names: &BTreeSet<String>) -> bool {
        let Some(reflection) = &self.reflection else { return false };
        Box::pin(reflection.load_types(names.iter().cloned().collect(), &self.files)).await
    }

    /// The plans for the pool that `message` is from, which may be an earlier one of this schema's, or any other.
    fn plans(&self, message: &MessageDescriptor) -> Arc<Plans> {
        lock(&self.files).plans(message.parent_pool())
    }

    /// The type inside an `Any`, if it is known and whole.
    fn payload_type(&self, name: &str) -> Option<MessageDescriptor> {
        let files = lock(&self.files);
        files.check_complete(name).ok().and_then(|()| files.pool().get_message_by_name(name))
    }
}

impl Default for Schema {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let services = lock(&self.files).services();
        f.debug_struct("Schema").field("services", &services).field("reflection", &self.reflection.is_some()).finish()
    }
}
