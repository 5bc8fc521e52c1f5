//! Finds what a job needs to know of each method.

use super::decode::decoding;
use super::options::JobOptions;
use super::time_limit::TimeLimit;
use crate::Notes;
use allcall_batch::{Address, Check, Code, Dispatcher, Method, Status};
use allcall_schema::{Json, MessageDescriptor, MessageFormat, MethodDescriptor, Schema};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// What is known of a method. Without a schema, that is only what the job's options say.
pub(super) struct Signature {
    /// The method's full name, if it was given by a short one.
    pub(super) full_name: Option<Method>,
    pub(super) request: Option<MessageDescriptor>,
    /// `None` also where a response is written as text, and not by its fields.
    pub(super) response: Option<MessageDescriptor>,
    pub(super) streams_requests: bool,
    pub(super) streams_replies: bool,
    /// Decodes its replies.
    pub(super) check: Option<Check>,
}

/// The methods of a job.
pub(super) struct Methods {
    /// `None` for a raw job.
    schema: Option<(Schema, Json)>,
    raw: Arc<Signature>,
    found: FxHashMap<Method, Arc<Signature>>,
    /// A search can take many calls, so the deadline of each would not bound it.
    time_limit: TimeLimit,
    /// Whether a policy waits to hear of each failure.
    counts_failures: bool,
    notes: Notes,
}

impl Methods {
    pub(super) fn new(
        dispatcher: &Dispatcher,
        options: &JobOptions,
        servers: &[Address],
        time_limit: TimeLimit,
        notes: Notes,
    ) -> Self {
        let schema = (!options.is_raw).then(|| {
            let mut schema = options.schema.clone().unwrap_or_default().with_short_names();
            if options.reflection.unwrap_or(options.schema.is_none()) {
                schema = schema.with_reflection(options.reflection_client.as_ref().unwrap_or(dispatcher), servers);
            }
            let json = schema.json().proto_names(options.proto_names).default_values(options.default_values);
            (schema, json.lenient(options.is_lenient).bytes(options.bytes).message_format(options.message_format))
        });
        let streams_replies = options.has_raw_streams;
        let raw = Arc::new(Signature {
            full_name: None,
            request: None,
            response: None,
            streams_requests: false,
            streams_replies,
            check: None,
        });
        let counts_failures = dispatcher.options().get_stop_on_error() || dispatcher.options().get_quorum().is_some();
        Self { schema, raw, found: FxHashMap::default(), time_limit, counts_failures, notes }
    }

    /// The conversions of the job's messages, unless it is raw.
    pub(super) fn json(&self) -> Option<&Json> {
        self.schema.as_ref().map(|(_, json)| json)
    }

    /// A method's signature, or why there is none, if no server needs to be asked. `own` are a row's own addresses.
    pub(super) fn now(&mut self, method: &Method, own: &[Address]) -> Option<Result<Arc<Signature>, Status>> {
        let Some((schema, _)) = &self.schema else { return Some(Ok(self.raw.clone())) };
        if let Some(signature) = self.found.get(method) {
            return Some(Ok(signature.clone()));
        }
        let found = schema.method_now(method, own).or_else(|| self.time_limit.has_passed().then(|| Err(too_late())))?;
        Some(found.map(|found| self.remember(method, &found)))
    }

    /// Asks `servers` for a method. The schema remembers what comes of it, also a failure.
    pub(super) async fn search(&self, method: &Method, servers: &[Address]) -> Result<(), Status> {
        let Some((schema, _)) = &self.schema else { return Ok(()) };
        let found = self.time_limit.run(schema.method_at(method, servers)).await;
        // An import that was not found is no warning here. If the method needs it, this is the error.
        found.ok_or_else(too_late)?.map(drop)
    }

    /// The name under which `method` is called and shown.
    pub(super) fn full_name<'a>(&'a self, method: &'a Method) -> &'a Method {
        self.found.get(method).and_then(|signature| signature.full_name.as_ref()).unwrap_or(method)
    }

    /// Why this server in particular did not give a method that could not be had.
    pub(super) fn failure_at(&self, method: &Method, server: &Address) -> Option<Status> {
        self.schema.as_ref().filter(|_| !self.time_limit.has_passed())?.0.failure_at(method, server)
    }

    fn remember(&mut self, method: &Method, found: &MethodDescriptor) -> Arc<Signature> {
        let service = found.parent_service().full_name();
        let has_fields = self.json().is_some_and(|json| json.get_message_format() == MessageFormat::Json);
        let signature = Arc::new(Signature {
            full_name: (service != method.service()).then(|| format!("{service}/{}", found.name()).into()),
            request: Some(found.input()),
            response: has_fields.then(|| found.output()),
            streams_requests: found.is_client_streaming(),
            streams_replies: found.is_server_streaming(),
            check: self
                .json()
                .map(|json| decoding(json.clone(), found.clone(), self.counts_failures, self.notes.clone())),
        });
        self.found.insert(method.clone(), signature.clone());
        signature
    }
}

/// Whether a search failed for the schema or the name, rather than because no server could be asked.
pub(super) fn is_final(error: &Status) -> bool {
    matches!(error.code(), Code::InvalidArgument | Code::Unimplemented)
}

fn too_late() -> Status {
    Status::new(Code::DeadlineExceeded, "the deadline passed before a server gave the schema")
}
