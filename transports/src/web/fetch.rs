//! gRPC-Web and Connect over the host's `fetch`.

use super::host;
use super::origins::{Origins, Permit, Target};
use allcall_core::transport::{Attempt, Failure, Progress, Replies, Reply, async_trait};
use allcall_core::wire::{self, Body, Fields, Part, Protocol, RequestBody, Response};
use allcall_core::{CallKind, Code, Hint, Status, Transport};
use js_sys::{Function, Object, Promise, Uint8Array};
use std::task::{Context, Poll, ready};
use std::{borrow::Cow, fmt, pin::Pin, str::FromStr};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;

/// The codes with which Node says that a request never left.
const NOT_CONNECTED: [&str; 6] =
    ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN", "EHOSTUNREACH", "ENETUNREACH", "UND_ERR_CONNECT_TIMEOUT"];

/// How the codes start with which Node says that a server did not answer in HTTP/1.1.
const NOT_HTTP1: [&str; 5] = ["HPE_", "HTTPParser", "UND_ERR_SOCKET", "ECONNRESET", "ERR_SSL_TLSV1_ALERT_NO_APP"];

/// When `fetch` sends cookies and HTTP authentication.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Credentials {
    /// Never.
    Omit,
    /// Only to the page's own origin.
    #[default]
    SameOrigin,
    /// To every origin. The server must answer with `Access-Control-Allow-Credentials`.
    Include,
}

impl Credentials {
    fn name(self) -> &'static str {
        match self {
            Self::Omit => "omit",
            Self::SameOrigin => "same-origin",
            Self::Include => "include",
        }
    }
}

/// Reads the names that `fetch` uses.
impl FromStr for Credentials {
    type Err = Status;

    fn from_str(text: &str) -> Result<Self, Status> {
        [Self::Omit, Self::SameOrigin, Self::Include].into_iter().find(|mode| mode.name() == text).ok_or_else(|| {
            Status::invalid_argument(format!("`{text}` is not a credentials mode; give omit, same-origin or include"))
        })
    }
}

/// The `grpc-web` transport for pages, workers and Node. Dropping an attempt aborts its request.
///
/// In a browser, calls beyond an origin's six HTTP/1.1 connections wait here, and that time does not count towards
/// their timeouts. Redirects are not followed.
#[derive(Clone)]
#[must_use]
pub struct Fetch {
    function: Option<Function>,
    credentials: Option<Credentials>,
    tls: Option<bool>,
    origins: Origins,
    #[cfg(feature = "connect")]
    protocol: Protocol,
}

impl Fetch {
    /// A transport on the global `fetch`.
    pub fn new() -> Self {
        Self {
            function: None,
            credentials: None,
            tls: None,
            origins: Origins::shared(),
            #[cfg(feature = "connect")]
            protocol: Protocol::GrpcWeb,
        }
    }

    /// Speaks Connect in place of gRPC-Web.
    #[cfg(feature = "connect")]
    pub fn connect(self) -> Self {
        Self { protocol: Protocol::Connect, ..self }
    }

    /// Calls `function(url, init)` in place of the global `fetch`. `init.headers` is a plain object.
    pub fn fetch(self, function: Function) -> Self {
        Self { function: Some(function), ..self }
    }

    /// When cookies and HTTP authentication are sent. Defaults to the page's own origin only.
    pub fn credentials(self, credentials: Credentials) -> Self {
        Self { credentials: Some(credentials), ..self }
    }

    /// Whether an address without a scheme means `https`. By default it does, except on loopback.
    pub fn tls(self, tls: bool) -> Self {
        Self { tls: Some(tls), ..self }
    }

    /// Most requests open at one origin, at least 1.
    ///
    /// In a browser it defaults to 6, shared by all clients in the page, and rises to 100 for an origin
    /// that is seen to speak HTTP/2. Elsewhere there is no limit.
    pub fn per_origin(self, limit: usize) -> Self {
        Self { origins: Origins::with_limit(Some(limit.max(1))), ..self }
    }

    async fn exchange(&self, attempt: Attempt, kind: CallKind) -> Result<Response<FetchBody>, Failure> {
        let target = Target::of(&attempt, self.tls)?;
        #[cfg(feature = "connect")]
        let protocol = self.protocol.for_call(&attempt, kind != CallKind::Unary);
        // As a constant, it leaves the other protocols' code out of the build.
        #[cfg(not(feature = "connect"))]
        let protocol = Protocol::GrpcWeb;
        let request = RequestBody::for_protocol(protocol, &attempt)?;
        let permit = self.origins.acquire(&target, &attempt, kind).await;
        let controller = host::AbortController::new();
        let init = self.init(protocol, &attempt, &request, &controller);
        let mut body = FetchBody { unfinished: Some(controller), reader: None, read: None, cors: false, permit };

        let url = JsValue::from([&target.base_url, attempt.method.path()].concat());
        let started = match &self.function {
            Some(function) => function.call2(&JsValue::UNDEFINED, &url, &init),
            None => host::fetch(&url, &init),
        };
        let rejected = |error| rejection(&target.base_url, &error);
        let response = JsFuture::from(Promise::resolve(&started.map_err(rejected)?)).await.map_err(rejected)?;
        body.permit.answer();
        let (http_status, headers) = body.attach(response.unchecked_into()).map_err(rejected)?;
        // Under `redirect: "manual"`, a browser reports a redirect only as status 0.
        if http_status == 0 {
            let status = Status::new(Code::Unknown, "the server answered with a redirect; redirects are not followed");
            return Err(Failure::new(status, Progress::MaybeProcessed));
        }
        Response::new(protocol, &attempt, http_status, headers, body)
    }

    fn init(
        &self,
        protocol: Protocol,
        attempt: &Attempt,
        request: &RequestBody,
        controller: &host::AbortController,
    ) -> Object {
        let headers = Object::new();
        wire::request_headers(protocol, attempt, |name, value| {
            // `fetch` cannot repeat a name. It joins the values, as is done here.
            let earlier = if attempt.metadata.is_empty() { None } else { host::text(&headers, name) };
            host::set(&headers, name, &earlier.map_or_else(|| value.into(), |all| [&all, ", ", value].concat().into()));
        });
        let init = Object::new();
        host::set(&init, "method", &"POST".into());
        host::set(&init, "headers", &headers);
        host::set(&init, "body", &Uint8Array::from(request.to_vec().as_slice()));
        host::set(&init, "redirect", &"manual".into());
        host::set(&init, "signal", &controller.signal());
        if let Some(credentials) = self.credentials {
            host::set(&init, "credentials", &credentials.name().into());
        }
        init
    }
}

#[async_trait(?Send)]
impl Transport for Fetch {
    async fn unary(&self, attempt: Attempt) -> Result<Reply, Failure> {
        self.exchange(attempt, CallKind::Unary).await?.unary().await
    }

    async fn server_stream(&self, attempt: Attempt) -> Result<Replies, Failure> {
        Ok(self.exchange(attempt, CallKind::ServerStream).await?.stream())
    }
}

impl Default for Fetch {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Fetch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fetch").field("credentials", &self.credentials).finish_non_exhaustive()
    }
}

/// Node gives an error a `cause`, whose code says what happened. A browser does not.
fn rejection(url: &str, error: &JsValue) -> Failure {
    let cause = host::property(error, "cause");
    if cause.is_undefined() {
        return Failure::new(unreachable_status(url, &describe(error)), Progress::MaybeProcessed);
    }
    let code = host::text(&cause, "code").or_else(|| host::text(&cause, "name")).unwrap_or_default();
    let progress =
        if NOT_CONNECTED.contains(&code.as_str()) { Progress::NotConnected } else { Progress::MaybeProcessed };
    let hint = NOT_HTTP1.iter().any(|start| code.starts_with(start)).then_some(Hint::UsePlainGrpc);
    let status = Status::new(Code::Unavailable, format!("cannot fetch {url} ({})", describe(error)));
    Failure::new(status.with_hint(hint), progress)
}

/// A page cannot tell these causes apart.
pub(super) fn unreachable_status(url: &str, cause: &str) -> Status {
    let guess = "the server is out of reach, it speaks only plain gRPC, or its CORS rules refuse this page or a header";
    Status::new(Code::Unavailable, format!("cannot fetch {url} ({cause}): {guess}"))
}

/// An error's message, with that of its cause, which is where Node says what happened.
fn describe(error: &JsValue) -> String {
    let message = host::text(error, "message").or_else(|| error.as_string()).unwrap_or_else(|| "no reason".into());
    let cause = host::property(error, "cause");
    match host::text(&cause, "message").filter(|text| !text.is_empty()).or_else(|| host::text(&cause, "code")) {
        Some(cause) => format!("{message}: {cause}"),
        None => message,
    }
}

/// An open request, and then its response's body.
struct FetchBody {
    /// `None` once the body has ended, since aborting then would only create a needless exception.
    unfinished: Option<host::AbortController>,
    reader: Option<host::Reader>,
    read: Option<JsFuture>,
    cors: bool,
    permit: Permit,
}

impl FetchBody {
    fn attach(&mut self, response: host::Response) -> Result<(u16, host::Headers), JsValue> {
        let http_status = response.status()?.as_f64().ok_or("fetch did not return a Response")?;
        self.cors = response.kind()?.as_string().is_some_and(|kind| kind == "cors");
        self.reader = response.body()?.map(|stream| stream.reader()).transpose()?;
        Ok((http_status as u16, response.headers()?))
    }

    fn poll_chunk(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Vec<u8>>, JsValue>> {
        let Some(reader) = &self.reader else { return Poll::Ready(Ok(None)) };
        let read = match &mut self.read {
            Some(read) => read,
            none => none.insert(Promise::resolve(&JsValue::from(reader.read()?)).into()),
        };
        let result = ready!(Pin::new(read).poll(cx));
        self.read = None;
        let chunk = host::property(&result?, "value");
        if chunk.is_undefined() {
            return Poll::Ready(Ok(None));
        }
        // Not `instanceof`, which fails for an array from another realm, as under some test runners.
        if !js_sys::ArrayBuffer::is_view(&chunk) {
            return Poll::Ready(Err("the body is not a stream of bytes".into()));
        }
        Poll::Ready(Ok(Some(chunk.unchecked_into::<Uint8Array>().to_vec())))
    }
}

impl Body for FetchBody {
    type Fields = host::Headers;

    fn poll_part(&mut self, cx: &mut Context<'_>) -> Poll<Part<host::Headers>> {
        Poll::Ready(match ready!(self.poll_chunk(cx)) {
            Ok(Some(chunk)) => Part::Data(chunk.into()),
            Ok(None) => {
                self.unfinished = None;
                Part::End
            }
            Err(error) => {
                Part::Broken(Status::new(Code::Unavailable, format!("the reply broke off: {}", describe(&error))))
            }
        })
    }

    fn is_cross_origin(&self) -> bool {
        self.cors
    }

    fn is_decompressed(&self) -> bool {
        true
    }
}

impl Drop for FetchBody {
    fn drop(&mut self) {
        if let Some(controller) = &self.unfinished {
            controller.abort();
        }
    }
}

impl Fields for host::Headers {
    fn get(&self, name: &str) -> Option<Cow<'_, [u8]>> {
        Some(header_bytes(host::Headers::get(self, name).ok()?.as_string()?).into())
    }

    fn for_each(&self, visit: &mut dyn FnMut(&str, &[u8])) {
        let _ = host::Headers::for_each(self, &mut |value, name| {
            if let (Some(name), Some(value)) = (name.as_string(), value.as_string()) {
                visit(&name, &header_bytes(value));
            }
        });
    }
}

/// `fetch` shows each byte of a header as one character.
fn header_bytes(value: String) -> Vec<u8> {
    value.chars().map(|character| u8::try_from(character).ok()).collect::<Option<_>>().unwrap_or_else(|| value.into())
}
