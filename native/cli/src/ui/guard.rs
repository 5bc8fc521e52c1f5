//! Who may use the console: only a page that was opened from the printed address.

use crate::exit::cannot;
use allcall::Status;
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use hyper::Request;
use hyper::header::{HOST, HeaderName, ORIGIN};
use subtle::ConstantTimeEq;

pub(super) struct Guard {
    port: u16,
    token: String,
}

/// A request that has passed the checks.
pub(super) struct Admitted<'a> {
    pub(super) host: &'a str,
    /// The path after the token: empty, or from a slash on.
    pub(super) path: &'a str,
    /// Whether it names the page's own origin. Browsers name none when they load a page or its files.
    pub(super) has_origin: bool,
}

impl Guard {
    pub(super) fn new(port: u16) -> Result<Self, Status> {
        let mut secret = [0; 18];
        getrandom::fill(&mut secret).map_err(|error| cannot("make a token", error))?;
        Ok(Self { port, token: URL_SAFE_NO_PAD.encode(secret) })
    }

    pub(super) fn url(&self) -> String {
        format!("http://127.0.0.1:{}/{}/", self.port, self.token)
    }

    /// Gives the reason for a refusal.
    pub(super) fn admit<'a, Body>(&self, request: &'a Request<Body>) -> Result<Admitted<'a>, &'static str> {
        // A site whose name is made to resolve to 127.0.0.1 counts as its own origin, but still sends that name.
        let host = match values(request, HOST)[..] {
            [host] if self.is_own(host) && request.uri().authority().is_none() => host,
            _ => return Err("The Host header must be 127.0.0.1 or localhost, with the console's port."),
        };
        let origins = values(request, ORIGIN);
        if origins.iter().any(|origin| origin.strip_prefix("http://") != Some(host)) {
            return Err("Requests from another origin are refused.");
        }
        let path = request.uri().path().strip_prefix('/').unwrap_or_default();
        let (token, path) = path.split_at(path.find('/').unwrap_or(path.len()));
        if !bool::from(token.as_bytes().ct_eq(self.token.as_bytes())) {
            return Err("The token is missing or old. Open the whole address that `allcall ui` printed.");
        }
        Ok(Admitted { host, path, has_origin: !origins.is_empty() })
    }

    fn is_own(&self, host: &str) -> bool {
        let (name, port) = host.rsplit_once(':').unwrap_or((host, "80"));
        matches!(name, "127.0.0.1" | "localhost") && port == self.port.to_string()
    }
}

/// A value that is not text counts as empty, and so matches nothing.
fn values<Body>(request: &Request<Body>, name: HeaderName) -> Vec<&str> {
    request.headers().get_all(name).iter().map(|value| value.to_str().unwrap_or_default()).collect()
}
