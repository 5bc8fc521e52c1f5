//! The heads of one connection's requests.
//!
//! The calls of a batch mostly have the same head, and copying the last is a fifth of the work of making one.

use allcall_core::transport::{Attempt, Endpoint, Failure, Progress};
use allcall_core::wire::{self, Protocol};
use allcall_core::{Metadata, Method, Status};
use http::{HeaderMap, Request, Uri, Version};
use std::time::Duration;

pub(super) struct Heads {
    /// What comes before a method's path in a URI.
    origin: String,
    uri: Option<(Method, Uri)>,
    headers: Option<(HeaderKey, HeaderMap)>,
}

/// All that the headers depend on.
#[derive(PartialEq)]
struct HeaderKey {
    timeout: Option<Duration>,
    previous_attempts: u32,
    gzip: bool,
    metadata: Metadata,
}

impl Heads {
    pub(super) fn new(endpoint: &Endpoint, uses_tls: bool) -> Self {
        let scheme = if uses_tls { "https" } else { "http" };
        let origin = format!("{scheme}://{}{}", endpoint.authority(), endpoint.path_prefix());
        Self { origin, uri: None, headers: None }
    }

    pub(super) fn of(&mut self, attempt: &Attempt) -> Result<Request<()>, Failure> {
        let mut request = Request::new(());
        *request.method_mut() = http::Method::POST;
        *request.version_mut() = Version::HTTP_2;
        *request.uri_mut() = self.uri(&attempt.method)?;
        *request.headers_mut() = self.headers(attempt)?;
        Ok(request)
    }

    fn uri(&mut self, method: &Method) -> Result<Uri, Failure> {
        if let Some((_, uri)) = self.uri.as_ref().filter(|(last, _)| last == method) {
            return Ok(uri.clone());
        }
        let uri = Uri::try_from(format!("{}{}", self.origin, method.path())).map_err(|error| {
            let status = Status::invalid_argument(format!("the address and the method make no URI: {error}"));
            Failure::new(status, Progress::Rejected)
        })?;
        Ok(self.uri.insert((method.clone(), uri)).1.clone())
    }

    fn headers(&mut self, attempt: &Attempt) -> Result<HeaderMap, Failure> {
        let Attempt { timeout, previous_attempts, gzip, .. } = *attempt;
        let key = HeaderKey { timeout, previous_attempts, gzip, metadata: attempt.metadata.clone() };
        if let Some((_, headers)) = self.headers.as_ref().filter(|(last, _)| *last == key) {
            return Ok(headers.clone());
        }
        let mut headers = wire::request_header_map(Protocol::Grpc, attempt)?;
        // What is left of a running clock will not recur. In HPACK's table, every later call would be compared with it.
        if timeout.is_some_and(|left| left.subsec_nanos() % 1_000_000 != 0) {
            headers.get_mut("grpc-timeout").into_iter().for_each(|value| value.set_sensitive(true));
        }
        Ok(self.headers.insert((key, headers)).1.clone())
    }
}
