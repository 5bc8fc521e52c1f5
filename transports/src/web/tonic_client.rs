//! gRPC-Web over tonic-web-wasm-client.

use super::fetch::unreachable_status;
use super::origins::{Origins, Permit, Target};
use crate::service::{self, Exchange, ServiceBody};
use allcall_core::transport::{Attempt, Failure, Progress, Replies, Reply, async_trait};
use allcall_core::wire::{Part, Protocol, Response};
use allcall_core::{CallKind, Code, Status, Transport};
use http::{HeaderMap, HeaderValue, header};
use std::fmt;
use tonic_web_wasm_client::options::{FetchOptions, Redirect};
use tonic_web_wasm_client::{Client, Error, ResponseBody};
use tower_service::Service;

/// The `grpc-web-tonic` transport, for Rust applications that already use tonic-web-wasm-client.
///
/// It shares its queues with [`Fetch`](crate::Fetch), which is the better choice otherwise: the
/// library under this one loses trailers that span chunks, and the HTTP status of a proxy's page.
#[derive(Clone)]
#[must_use]
pub struct TonicWeb {
    options: FetchOptions,
    tls: Option<bool>,
    origins: Origins,
}

impl TonicWeb {
    /// A transport with the library's default options, except that redirects are not followed.
    pub fn new() -> Self {
        Self { options: FetchOptions::new().redirect(Redirect::Manual), tls: None, origins: Origins::shared() }
    }

    /// The options of each `fetch`. Their `timeout` is ignored, since each call has its own, and
    /// redirects are only followed if they say so.
    pub fn options(self, options: FetchOptions) -> Self {
        let redirect = options.redirect.or(Some(Redirect::Manual));
        Self { options: FetchOptions { redirect, timeout: None, ..options }, ..self }
    }

    /// As [`Fetch::tls`](crate::Fetch::tls).
    pub fn tls(self, tls: bool) -> Self {
        Self { tls: Some(tls), ..self }
    }

    /// As [`Fetch::per_origin`](crate::Fetch::per_origin).
    pub fn per_origin(self, limit: usize) -> Self {
        Self { origins: Origins::with_limit(Some(limit.max(1))), ..self }
    }

    async fn exchange(
        &self,
        attempt: Attempt,
        kind: CallKind,
    ) -> Result<Response<ServiceBody<ResponseBody, Permit>>, Failure> {
        let target = Target::of(&attempt, self.tls)?;
        let mut request = service::request(Protocol::GrpcWeb, &attempt, "")?.map(tonic::body::Body::new);
        *request.headers_mut() = joined(request.headers());
        let mut permit = self.origins.acquire(&target, &attempt, kind).await;
        let mut client = Client::new_with_options(target.base_url.clone(), self.options.clone());
        let failed = |status| Failure::new(status, Progress::MaybeProcessed);
        let response = client.call(request).await.map_err(|error| failed(refusal(&target, error)))?;
        permit.answer();
        // The library would panic on the body's first chunk, and take the whole module with it.
        let content_type = response.headers().get(header::CONTENT_TYPE).and_then(|name| name.to_str().ok());
        if content_type.is_some_and(|name| name.contains("grpc-web-text")) {
            return Err(failed(Status::new(Code::Internal, "tonic-web-wasm-client cannot read a grpc-web-text reply")));
        }
        service::response(Protocol::GrpcWeb, &attempt, response, permit)
    }
}

#[async_trait(?Send)]
impl Transport for TonicWeb {
    async fn unary(&self, attempt: Attempt) -> Result<Reply, Failure> {
        self.exchange(attempt, CallKind::Unary).await?.unary().await
    }

    async fn server_stream(&self, attempt: Attempt) -> Result<Replies, Failure> {
        Ok(self.exchange(attempt, CallKind::ServerStream).await?.stream())
    }
}

impl Default for TonicWeb {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for TonicWeb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TonicWeb").field("options", &self.options).finish_non_exhaustive()
    }
}

/// Joins the values of each header with commas, since the library would send only the last one.
fn joined(headers: &HeaderMap) -> HeaderMap {
    let join = |name| headers.get_all(name).iter().map(HeaderValue::as_bytes).collect::<Vec<_>>().join(&b", "[..]);
    headers.keys().filter_map(|name| Some((name.clone(), HeaderValue::from_bytes(&join(name)).ok()?))).collect()
}

/// The status for a request that got no response.
fn refusal(target: &Target, error: Error) -> Status {
    match error {
        Error::JsError(cause) => unreachable_status(&target.base_url, &cause),
        _ => Status::new(
            Code::Unknown,
            format!("tonic-web-wasm-client refused the reply, whose status is lost: {error}"),
        ),
    }
}

impl Exchange<Error> for Permit {
    /// The library does not say whether a reply came from another origin, so errors always mention CORS where it could
    /// be the cause.
    const CROSS_ORIGIN: bool = true;

    fn broken(&mut self, error: Error) -> Part<HeaderMap> {
        match error {
            // The library gives this error for any body that ends without a trailer frame, which includes a valid
            // trailers-only reply.
            Error::MalformedResponse => Part::End,
            Error::JsError(cause) => {
                Part::Broken(Status::new(Code::Unavailable, format!("the reply broke off: {cause}")))
            }
            _ => Part::Broken(Status::new(
                Code::Internal,
                format!("tonic-web-wasm-client cannot read the reply: {error}"),
            )),
        }
    }
}
