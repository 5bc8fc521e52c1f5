//! The console's HTTP server: its files, and the relay's WebSocket.

use super::guard::{Admitted, Guard};
use super::page::Page;
use super::socket;
use crate::accept::next_connection;
use allcall::Bytes;
use allcall_relay::Relay;
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::server::conn::http1;
use hyper::{Method, Request, StatusCode, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use std::convert::Infallible;
use std::future::ready;
use std::sync::Arc;
use tokio::net::TcpListener;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;

type Response = hyper::Response<Full<Bytes>>;

/// They keep the token out of caches and other sites' logs, and the files out of other sites' pages.
const PROTECTIONS: [(&str, &str); 5] = [
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

pub(super) struct Server {
    pub(super) guard: Guard,
    pub(super) page: Page,
    pub(super) relay: Relay,
}

impl Server {
    pub(super) async fn serve(self: Arc<Self>, listener: TcpListener) {
        loop {
            let (connection, server) = (TokioIo::new(next_connection(&listener).await), self.clone());
            let service = service_fn(move |request| ready(Ok::<_, Infallible>(server.respond(request))));
            // With a timer, hyper closes a connection that sends no request.
            tokio::spawn(
                http1::Builder::new().timer(TokioTimer::new()).serve_connection(connection, service).with_upgrades(),
            );
        }
    }

    fn respond(self: &Arc<Self>, request: Request<Incoming>) -> Response {
        let mut response = match self.guard.admit(&request) {
            Err(reason) => text(StatusCode::FORBIDDEN, reason),
            Ok(_) if request.method() != Method::GET => text(StatusCode::METHOD_NOT_ALLOWED, "Only GET is served."),
            Ok(Admitted { path: "/relay", has_origin: true, .. }) => self.open_relay(request),
            Ok(Admitted { path: "/relay", .. }) => text(StatusCode::FORBIDDEN, "The relay needs the page's Origin."),
            // The page's relative URLs need the slash after the token.
            Ok(Admitted { path: "", .. }) => {
                with_header(text(StatusCode::FOUND, ""), header::LOCATION, &format!("{}/", request.uri().path()))
            }
            Ok(Admitted { host, path, .. }) => self.file(host, path),
        };
        for (name, value) in PROTECTIONS {
            response.headers_mut().insert(name, HeaderValue::from_static(value));
        }
        response
    }

    fn file(&self, host: &str, path: &str) -> Response {
        let name = if path == "/" { "index.html" } else { &path[1..] };
        let Some((content_type, content)) = self.page.file(name) else {
            return text(StatusCode::NOT_FOUND, "The console has no such file.");
        };
        let policy = format!(
            "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; connect-src 'self' ws://{host}; \
             img-src 'self' data:; object-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
        );
        let response = with_header(Response::new(content.into()), header::CONTENT_TYPE, content_type);
        with_header(response, header::CONTENT_SECURITY_POLICY, &policy)
    }

    fn open_relay(self: &Arc<Self>, request: Request<Incoming>) -> Response {
        let Ok(response) = create_response_with_body(&request, Full::default) else {
            return text(StatusCode::BAD_REQUEST, "The relay is a WebSocket.");
        };
        let server = self.clone();
        tokio::spawn(async move {
            if let Ok(connection) = hyper::upgrade::on(request).await {
                socket::serve(&server.relay, TokioIo::new(connection)).await;
            }
        });
        response
    }
}

fn text(status: StatusCode, line: &str) -> Response {
    let mut response = Response::new(format!("{line}\n").into());
    *response.status_mut() = status;
    with_header(response, header::CONTENT_TYPE, "text/plain; charset=utf-8")
}

fn with_header(mut response: Response, name: HeaderName, value: &str) -> Response {
    response.headers_mut().insert(name, value.parse().expect("the guard admits only ASCII hosts and paths"));
    response
}
