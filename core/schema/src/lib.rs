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
mod files;
mod json;
mod reflection;
mod suggest;
mod template;

#[doc(hidden)]
pub use columns::FieldFinder;
pub use columns::{CellOptions, Columns, DateOrder, DecimalMark, UnknownColumns};
pub use json::{BytesAs, Json};
pub use prost_reflect::{self, MessageDescriptor, MethodDescriptor, ServiceDescriptor};
pub use template::template;

use allcall_batch::support::lock;
use allcall_batch::{Address, Dispatcher, Metadata, Method, Status};
use files::Files;
use futures_util::FutureExt;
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
}

impl Schema {
    /// A schema of the built-in types.
    pub fn new() -> Self {
        Self { files: Arc::new(Mutex::new(Files::new())), reflection: None }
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
        Self { files: self.files.clone(), reflection: Some(Arc::new(Reflection::new(dispatcher, addresses))) }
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

    /// Conversions between JSON and this schema's messages.
    pub fn json(&self) -> Json {
        Json::new(self.clone())
    }

    /// Finds a method. A near miss gets a suggestion.
    pub async fn method(&self, method: &Method) -> Result<MethodDescriptor, Status> {
        self.method_at(method, &[]).await
    }

    /// As [`method`](Self::method), but any reflection goes to `addresses`, unless there are none.
    pub async fn method_at(&self, method: &Method, addresses: &[Address]) -> Result<MethodDescriptor, Status> {
        method.check()?;
        self.method_in(&self.service_at(method.service(), addresses).await?, method)
    }

    /// What [`method_at`](Self::method_at) would give, if that takes no call: because the service is known, or because
    /// a search that took in all of `addresses` has just failed. It is quick, however many servers were asked.
    #[doc(hidden)]
    pub fn method_now(&self, method: &Method, addresses: &[Address]) -> Option<Result<MethodDescriptor, Status>> {
        match &self.reflection {
            Some(reflection) if method.check().is_ok() && !lock(&self.files).defines(method.service()) => {
                reflection.recent_failure(method.service(), addresses).map(Err)
            }
            _ => self.method(method).now_or_never(),
        }
    }

    /// Why `server` did not give `method`, if it was asked and failed.
    #[doc(hidden)]
    pub fn failure_at(&self, method: &Method, server: &Address) -> Option<Status> {
        self.reflection.as_ref()?.failure_at(method.service(), server)
    }

    /// Finds a service by its full name. A near miss gets a suggestion.
    pub async fn service(&self, name: &str) -> Result<ServiceDescriptor, Status> {
        self.service_at(name, &[]).await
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
        self.load_at(name, &[]).await?;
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

    /// The notes about absent imports, and about fields that were left out of replies, since this was last called.
    pub fn take_warnings(&self) -> Vec<String> {
        lock(&self.files).take_warnings()
    }

    fn method_in(&self, service: &ServiceDescriptor, method: &Method) -> Result<MethodDescriptor, Status> {
        let found = service.methods().find(|candidate| candidate.name() == method.name()).ok_or_else(|| {
            let hint = suggest::hint(method.name(), service.methods().map(|candidate| candidate.name().to_owned()));
            Status::invalid_argument(format!("`{}` has no method `{}`{hint}", service.full_name(), method.name()))
        })?;
        lock(&self.files).check_complete(found.full_name())?;
        Ok(found)
    }

    async fn service_at(&self, name: &str, addresses: &[Address]) -> Result<ServiceDescriptor, Status> {
        self.load_at(name, addresses).await?;
        let service = lock(&self.files).pool().get_service_by_name(name);
        service.ok_or_else(|| Status::invalid_argument(format!("`{name}` is a type, not a service")))
    }

    async fn load_at(&self, name: &str, addresses: &[Address]) -> Result<(), Status> {
        if lock(&self.files).defines(name) {
            return Ok(());
        }
        if let Some(reflection) = &self.reflection {
            return Box::pin(reflection.load(name, addresses, &self.files)).await;
        }
        let hint = suggest::hint(name, lock(&self.files).services());
        Err(Status::invalid_argument(format!("the schema has no `{name}`{hint}")))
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
