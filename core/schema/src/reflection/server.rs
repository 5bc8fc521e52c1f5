//! The reflection protocol, with one server.
//!
//! Each question is a call of its own, which every server accepts and which also passes through gRPC-Web.

use crate::files::{self, Files};
use allcall_batch::support::lock;
use allcall_batch::{Address, Call, Code, Dispatcher, Hint, Metadata, Status, encode};
use futures_util::future::join_all;
use prost::Message;
use prost_reflect::prost_types::FileDescriptorProto;
use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

const V1: &str = "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo";
const V1_ALPHA: &str = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo";

/// A server could name new imports for ever.
const MOST_FILES: usize = 4096;
const MOST_BYTES: usize = 64 << 20;
const IMPORTS_AT_ONCE: usize = 32;
/// A timeout meant for small calls should not fail the download of a large schema.
const TIME_TO_ANSWER: Duration = Duration::from_secs(2);

/// Exactly one field is set; on the wire that is the same as the protocol's `oneof`.
#[derive(Message)]
struct Question {
    #[prost(string, optional, tag = "3")]
    file_by_filename: Option<String>,
    #[prost(string, optional, tag = "4")]
    file_containing_symbol: Option<String>,
    #[prost(string, optional, tag = "7")]
    list_services: Option<String>,
}

#[derive(Message)]
struct Answer {
    #[prost(message, optional, tag = "4")]
    files: Option<FileList>,
    #[prost(message, optional, tag = "6")]
    services: Option<ServiceList>,
    #[prost(message, optional, tag = "7")]
    error: Option<Refusal>,
}

#[derive(Message)]
struct FileList {
    #[prost(bytes = "vec", repeated, tag = "1")]
    encoded: Vec<Vec<u8>>,
}

#[derive(Message)]
struct ServiceList {
    #[prost(message, repeated, tag = "1")]
    services: Vec<Service>,
}

#[derive(Message)]
struct Service {
    #[prost(string, tag = "1")]
    name: String,
}

#[derive(Message)]
struct Refusal {
    #[prost(string, tag = "2")]
    message: String,
}

pub(super) struct Server {
    dispatcher: Dispatcher,
    pub(super) address: Address,
    /// They replace the dispatcher's headers of the same names.
    headers: Metadata,
    speaks_alpha: AtomicBool,
}

impl Server {
    pub(super) fn new(dispatcher: Dispatcher, address: Address, headers: Metadata) -> Self {
        Self { dispatcher, address, headers, speaks_alpha: AtomicBool::new(false) }
    }

    pub(super) async fn services(&self) -> Result<Vec<String>, Status> {
        let answer = self.ask(Question { list_services: Some("*".to_owned()), ..Default::default() }).await?;
        if let Some(Refusal { message }) = answer.error {
            return Err(Status::invalid_argument(format!("{} does not list its services: {message}", self.address)));
        }
        let names = answer.services.unwrap_or_default().services.into_iter().map(|service| service.name);
        Ok(names.filter(|name| files::is_full_name(name)).collect())
    }

    /// The file that defines `symbol`, with the imports that `known` lacks. Empty if the server has none.
    pub(super) async fn files_for(
        &self,
        symbol: &str,
        known: &Mutex<Files>,
    ) -> Result<Vec<FileDescriptorProto>, Status> {
        let first =
            self.ask(Question { file_containing_symbol: Some(symbol.to_owned()), ..Default::default() }).await?;
        let mut received = Received::default();
        // Any other file that cannot be read counts as absent, but this one is the point of asking.
        if let Some(defining) = first.files.as_ref().and_then(|files| files.encoded.first()) {
            files::read(defining)?;
        }
        received.take(first);
        loop {
            if received.seen.len() > MOST_FILES || received.bytes > MOST_BYTES {
                return Err(Status::invalid_argument(format!(
                    "the schema of `{symbol}` at {} is larger than {MOST_FILES} files or {} MiB",
                    self.address,
                    MOST_BYTES >> 20
                )));
            }
            let wanted = received.next_imports(&lock(known));
            if wanted.is_empty() {
                return Ok(received.files);
            }
            let ask = |name| self.ask(Question { file_by_filename: Some(name), ..Default::default() });
            for answer in join_all(wanted.into_iter().map(ask)).await {
                match answer {
                    Ok(answer) => received.take(answer),
                    Err(status) if is_outage(&status) => return Err(status),
                    // Servers say "no such file" with all sorts of codes.
                    Err(_) => {}
                }
            }
        }
    }

    /// A server that took the call gets a second chance at a short timeout. One that is frozen does not.
    async fn call(&self, call: Call) -> Result<Answer, Status> {
        let outcome = self.dispatcher.call(call.clone()).await;
        let is_hurried =
            self.dispatcher.options().get_timeout().flatten().is_some_and(|timeout| timeout < TIME_TO_ANSWER);
        if is_hurried && outcome.sent && outcome.code() == Code::DeadlineExceeded {
            return self.dispatcher.call(call.timeout(TIME_TO_ANSWER)).await.decode();
        }
        outcome.decode()
    }

    async fn ask(&self, question: Question) -> Result<Answer, Status> {
        let request = encode(&question);
        let call = |method| self.call(Call::new(&self.address, method, request.clone()).metadata(self.headers.clone()));
        let speaks_alpha = self.speaks_alpha.load(Ordering::Relaxed);
        let mut result = call(if speaks_alpha { V1_ALPHA } else { V1 }).await;

        // An authorizing proxy may refuse the newer name with another code than UNIMPLEMENTED.
        let refused = result.as_ref().err().filter(|status| !is_outage(status) && status.code() != Code::NotFound);
        if let (false, Some(refusal)) = (speaks_alpha, refused.map(Status::code)) {
            let older = call(V1_ALPHA).await;
            let answered = older.as_ref().map_or_else(|status| status.code() == Code::NotFound, |_| true);
            self.speaks_alpha.store(answered, Ordering::Relaxed);
            if answered || refusal == Code::Unimplemented {
                result = older;
            }
        }
        let address = &self.address;
        result.or_else(|status| match status.code() {
            // tonic ends the call where others send an `error_response`.
            Code::NotFound => {
                Ok(Answer { error: Some(Refusal { message: status.message().to_owned() }), ..Default::default() })
            }
            Code::Unimplemented => Err(Status::new(Code::Unimplemented, format!("{address} has no server reflection"))
                .with_hint(Hint::GiveSchema)),
            code => Err(Status::new(code, status.message())
                .with_hint(status.hint())
                .within(format_args!("cannot get the schema from {address}"))),
        })
    }
}

/// Whether a failure says nothing about what the server has.
pub(super) fn is_outage(status: &Status) -> bool {
    matches!(status.code(), Code::Unavailable | Code::DeadlineExceeded | Code::Cancelled | Code::ResourceExhausted)
}

#[derive(Default)]
struct Received {
    files: Vec<FileDescriptorProto>,
    names: HashSet<String>,
    /// Files that came or were asked for.
    seen: HashSet<String>,
    imports: Vec<String>,
    bytes: usize,
}

impl Received {
    fn take(&mut self, answer: Answer) {
        for encoded in answer.files.unwrap_or_default().encoded {
            let Ok(Some(file)) = files::read(&encoded) else { continue };
            let is_blank =
                FileDescriptorProto { name: None, syntax: None, package: None, ..file.clone() }.encoded_len() == 0;
            if !is_blank && self.names.insert(file.name().to_owned()) {
                self.bytes += encoded.len();
                self.seen.insert(file.name().to_owned());
                self.imports.extend(file.dependency.iter().cloned());
                self.files.push(file);
            }
        }
    }

    fn next_imports(&mut self, known: &Files) -> Vec<String> {
        let imports = std::iter::from_fn(|| self.imports.pop());
        imports.filter(|name| !known.has_file(name) && self.seen.insert(name.clone())).take(IMPORTS_AT_ONCE).collect()
    }
}
