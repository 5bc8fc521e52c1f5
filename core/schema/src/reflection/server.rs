//! The reflection protocol, with one server.
//!
//! Each question is a call of its own, which every server accepts and which also passes through gRPC-Web.

use super::received::{Fetched, MOST_BYTES, MOST_FILES, Received, Wanted};
use crate::files;
use allcall_batch::{Address, Call, Code, Dispatcher, Hint, Metadata, Status, encode};
use futures_util::future::join_all;
use prost::Message;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

const V1: &str = "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo";
const V1_ALPHA: &str = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo";

/// A timeout meant for small calls should not fail the download of a large schema.
const TIME_TO_ANSWER: Duration = Duration::from_secs(2);

/// Exactly one field is set; on the wire that is the same as the protocol's `oneof`.
#[derive(Message)]
struct Question {
    #[prost(string, optional, tag = "3")]
    file_by_filename: Option<String>,
    #[prost(string, optional, tag = "4")]
    file_containing_symbol: Option<String>,
    #[prost(message, optional, tag = "5")]
    file_containing_extension: Option<Extension>,
    #[prost(string, optional, tag = "6")]
    all_extension_numbers_of_type: Option<String>,
    #[prost(string, optional, tag = "7")]
    list_services: Option<String>,
}

impl Question {
    fn about(wanted: &Wanted) -> Self {
        match wanted.clone() {
            Wanted::Import(name) => Self { file_by_filename: Some(name), ..Default::default() },
            Wanted::ExtensionsOf(message) => {
                Self { all_extension_numbers_of_type: Some(message), ..Default::default() }
            }
            Wanted::Extension(message, number) => {
                Self { file_containing_extension: Some(Extension { message, number }), ..Default::default() }
            }
        }
    }
}

#[derive(Message)]
struct Extension {
    #[prost(string, tag = "1")]
    message: String,
    #[prost(int32, tag = "2")]
    number: i32,
}

#[derive(Message)]
struct Answer {
    #[prost(message, optional, tag = "4")]
    files: Option<FileList>,
    #[prost(message, optional, tag = "5")]
    extensions: Option<ExtensionList>,
    #[prost(message, optional, tag = "6")]
    services: Option<ServiceList>,
    #[prost(message, optional, tag = "7")]
    error: Option<Refusal>,
}

impl Answer {
    fn into_files(self) -> Vec<Vec<u8>> {
        self.files.unwrap_or_default().encoded
    }
}

#[derive(Message)]
struct ExtensionList {
    #[prost(int32, repeated, tag = "2")]
    numbers: Vec<i32>,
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

    /// The file that defines `symbol`, with the imports that are not known and the files that extend their messages.
    /// There are no files if the server does not have it.
    pub(super) async fn files_for(&self, symbol: &str, is_known: impl Fn(&str) -> bool) -> Result<Fetched, Status> {
        let first =
            self.ask(Question { file_containing_symbol: Some(symbol.to_owned()), ..Default::default() }).await?;
        let mut received = Received::default();
        let mut files = first.into_files().into_iter();
        // Any other file that cannot be read counts as absent, but this one is the point of asking.
        received.take(files.next());
        if let Some((_, why)) = received.fetched.invalid.pop() {
            return Err(why);
        }
        received.take(files);
        loop {
            if received.is_too_large() {
                return Err(Status::invalid_argument(format!(
                    "the schema of `{symbol}` at {} is larger than {MOST_FILES} files or {} MiB",
                    self.address,
                    MOST_BYTES >> 20
                )));
            }
            let wanted = received.next_wanted(&is_known);
            if wanted.is_empty() {
                return Ok(received.fetched);
            }
            let answers = join_all(wanted.iter().map(|wanted| self.ask(Question::about(wanted)))).await;
            for (wanted, answer) in wanted.into_iter().zip(answers) {
                match (wanted, answer) {
                    (Wanted::ExtensionsOf(message), Ok(answer)) => {
                        received.expect_extensions(&message, answer.extensions.unwrap_or_default().numbers);
                    }
                    (_, Ok(answer)) => received.take(answer.into_files()),
                    (Wanted::Import(_), Err(status)) if is_outage(&status) => return Err(status),
                    // Servers say "no such file" with all sorts of codes, and some know nothing of extensions.
                    (_, Err(_)) => {}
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
            // A proxy's 404 says nothing about the server behind it.
            Code::Unimplemented if status.hint() == Some(Hint::CheckRoute) => {
                Err(status.with_hint(Hint::GiveSchema).within(format_args!("cannot get the schema from {address}")))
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
