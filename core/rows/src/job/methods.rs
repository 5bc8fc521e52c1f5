//! Finds what a job needs to know of each method.

use super::options::JobOptions;
use super::replies::Replies;
use super::time_limit::TimeLimit;
use crate::Notes;
use allcall_batch::{Address, CallKind, Check, Code, Dispatcher, Method, Status};
use allcall_schema::{Json, MessageDescriptor, MessageFormat, MethodDescriptor, Schema};
use futures_util::FutureExt;
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// What is known of a method. Without a schema, that is only what the job's options say.
pub(super) struct Signature {
    /// The method's full name, if it was given by a short one.
    pub(super) full_name: Option<Method>,
    pub(super) options: Arc<JobOptions>,
    pub(super) json: Option<Json>,
    pub(super) request: Option<MessageDescriptor>,
    /// `None` also where a response is written as text, or is not the whole reply.
    pub(super) response: Option<MessageDescriptor>,
    /// Whether its requests are merged over the job's base, if there is one.
    takes_base: bool,
    pub(super) streams_requests: bool,
    pub(super) kind: CallKind,
    /// `None` for a raw job whose replies are left as they are.
    pub(super) replies: Option<Arc<Replies>>,
    shared_check: Option<Check>,
}

impl Signature {
    /// The JSON over which its requests are merged.
    pub(super) fn base(&self) -> Option<&str> {
        self.options.base_request().filter(|_| self.takes_base)
    }

    /// The check for one call's replies.
    pub(super) fn check(&self) -> Option<Check> {
        self.shared_check.clone().or_else(|| self.replies.as_ref().map(|replies| replies.own_check(None)))
    }

    /// The check for the replies of a call that takes this many rows.
    pub(super) fn check_of_batch(&self, rows: usize) -> Option<Check> {
        match self.options.stages.each {
            Some(_) => self.replies.as_ref().map(|replies| replies.own_check(Some(rows as u64))),
            None => self.check(),
        }
    }
}

/// The methods of a job.
pub(super) struct Methods {
    /// `None` for a raw job.
    schema: Option<(Schema, Json)>,
    /// The job's options without its addresses.
    options: Arc<JobOptions>,
    raw: Option<Result<Arc<Signature>, Status>>,
    found: FxHashMap<Method, Result<Arc<Signature>, Status>>,
    /// The job's deadline. A search makes many calls, so a deadline on each of them would not bound it.
    time_limit: TimeLimit,
    /// Whether the batch has a policy that counts failed calls: a quorum, a failure budget, or stopping at the first.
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
        let policies = dispatcher.options();
        let counts_failures =
            policies.get_stop_on_error() || policies.get_quorum().or(policies.get_max_failures()).is_some();
        let (options, found) = (Arc::new(options.clone()), FxHashMap::default());
        let methods = Self { schema, options, raw: None, found, time_limit, counts_failures, notes };
        Self { raw: methods.options.is_raw.then(|| methods.signature(None, None)), ..methods }
    }

    /// The conversions of the job's messages, unless it is raw.
    pub(super) fn json(&self) -> Option<&Json> {
        self.schema.as_ref().map(|(_, json)| json)
    }

    /// A method's signature, or why there is none, if no server needs to be asked. `own` are a row's own addresses.
    pub(super) fn now(&mut self, method: &Method, own: &[Address]) -> Option<Result<Arc<Signature>, Status>> {
        let Some((schema, _)) = &self.schema else { return self.raw.clone() };
        if let Some(signature) = self.found.get(method) {
            return Some(signature.clone());
        }
        let found = schema.method_now(method, own).or_else(|| self.time_limit.has_passed().then(|| Err(too_late())))?;
        Some(found.and_then(|found| self.remember(method, &found)))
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
        self.found.get(method).and_then(|signature| signature.as_ref().ok()?.full_name.as_ref()).unwrap_or(method)
    }

    /// Why this server in particular did not give a method that could not be had.
    pub(super) fn failure_at(&self, method: &Method, server: &Address) -> Option<Status> {
        self.schema.as_ref().filter(|_| !self.time_limit.has_passed())?.0.failure_at(method, server)
    }

    fn remember(&mut self, method: &Method, found: &MethodDescriptor) -> Result<Arc<Signature>, Status> {
        let service = found.parent_service().full_name();
        let full_name = (service != method.service()).then(|| format!("{service}/{}", found.name()).into());
        let signature = self.signature(Some(found), full_name);
        self.found.insert(method.clone(), signature.clone());
        signature
    }

    /// The base was written for the job's method. Another method, which a row names, only gets it if it fits.
    fn takes_base(&self, method: &MethodDescriptor) -> bool {
        let (Some(base), Some(usual), Some(json)) = (self.options.base_request(), &self.options.method, self.json())
        else {
            return true;
        };
        let is_usual = usual.name() == method.name() && method.parent_service().full_name().ends_with(usual.service());
        is_usual || !matches!(json.encode(&method.input(), base).now_or_never(), Some(Err(_)))
    }

    /// Fails if the job's stages do not fit the method. A raw job has no `method`.
    fn signature(
        &self,
        method: Option<&MethodDescriptor>,
        full_name: Option<Method>,
    ) -> Result<Arc<Signature>, Status> {
        let options = &self.options;
        let kind = match method.map_or(options.has_raw_streams, MethodDescriptor::is_server_streaming) {
            true => CallKind::ServerStream,
            false if options.stages.are_pages() => CallKind::Paged,
            false => CallKind::Unary,
        };
        let streams_requests = method.is_some_and(MethodDescriptor::is_client_streaming);
        options.check_batches(streams_requests, kind == CallKind::ServerStream)?;
        let schema = self.json().cloned().zip(method.cloned());
        let replies = (schema.is_some() || !options.stages.are_absent() || options.function.is_some())
            .then(|| Replies::new(schema, options, self.counts_failures, self.notes.clone()))
            .transpose()?;
        let has_fields = options.message_format == MessageFormat::Json && !options.stages.reshape();
        Ok(Arc::new(Signature {
            full_name,
            options: options.clone(),
            json: self.json().cloned(),
            request: method.map(MethodDescriptor::input),
            response: method.filter(|_| has_fields).map(MethodDescriptor::output),
            takes_base: method.is_none_or(|method| self.takes_base(method)),
            streams_requests,
            shared_check: replies.as_ref().and_then(|replies| replies.shared_check(kind != CallKind::Unary)),
            kind,
            replies,
        }))
    }
}

fn too_late() -> Status {
    Status::new(Code::DeadlineExceeded, "the deadline passed before a server gave the schema")
}
