//! From an address to a connected socket: DNS, TCP or a unix socket, and TLS.

mod backoff;
mod fault;
mod race;
mod resolver;
mod socket;
mod tcp;
mod tls;

pub use backoff::Backoff;
pub(super) use fault::{Fault, Step};
pub use resolver::Resolver;
pub use socket::Socket;
pub use tls::{Alpn, Pem};

use super::lock;
use allcall_core::Status;
use allcall_core::transport::Endpoint;
use socket::Plain;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::{fmt, io, time::Duration};

/// How connections are made. Any setting about certificates implies TLS.
#[derive(Clone)]
#[non_exhaustive]
pub struct DialOptions {
    /// Whether addresses without a scheme use TLS. By default they do, except on loopback.
    pub tls: Option<bool>,
    /// The certificates to trust in place of the system's.
    pub roots: Vec<Pem>,
    /// The client's certificate chain and private key.
    pub identity: Option<(Pem, Pem)>,
    /// The name that servers' certificates must have, in place of their host's.
    pub server_name: Option<String>,
    /// Whether any certificate is accepted.
    pub insecure: bool,
    /// The time for one dial, over DNS, TCP, TLS and HTTP/2's settings. Defaults to 20 seconds, as in gRPC.
    pub connect_timeout: Duration,
    /// Finds the IP addresses of names. Defaults to the system's resolver.
    pub resolver: Arc<dyn Resolver>,
}

impl Default for DialOptions {
    fn default() -> Self {
        Self {
            tls: None,
            roots: Vec::new(),
            identity: None,
            server_name: None,
            insecure: false,
            connect_timeout: Duration::from_secs(20),
            resolver: Arc::new(resolver::system),
        }
    }
}

impl fmt::Debug for DialOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DialOptions")
            .field("tls", &self.tls)
            .field("server_name", &self.server_name)
            .field("insecure", &self.insecure)
            .field("connect_timeout", &self.connect_timeout)
            .finish_non_exhaustive()
    }
}

/// Opens sockets to servers. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Dialer {
    options: Arc<DialOptions>,
    tls: Arc<tls::Connector>,
}

impl Dialer {
    /// Reads the certificates and the key. One that cannot be used is an INVALID_ARGUMENT error that names it.
    pub fn new(mut options: DialOptions) -> Result<Self, Status> {
        let DialOptions { roots, identity, server_name, insecure, .. } = &options;
        if !roots.is_empty() || identity.is_some() || server_name.is_some() || *insecure {
            options.tls.get_or_insert(true);
        }
        Ok(Self { tls: Arc::new(tls::Connector::new(&options)?), options: Arc::new(options) })
    }

    /// Whether connections to `endpoint` use TLS.
    pub fn uses_tls(&self, endpoint: &Endpoint) -> bool {
        endpoint.uses_tls(self.options.tls)
    }

    /// The `:authority` or `Host` of the requests to `endpoint`.
    pub fn authority<'a>(&'a self, endpoint: &'a Endpoint) -> &'a str {
        endpoint.authority()
    }

    /// The time for one dial.
    pub fn connect_timeout(&self) -> Duration {
        self.options.connect_timeout
    }

    /// The IP addresses behind the endpoint's name. There are none if it has no name, or the name
    /// does not resolve within the time limit.
    pub async fn look_up(&self, endpoint: &Endpoint) -> Vec<IpAddr> {
        if endpoint.unix_path().is_some() || fixed_ip(endpoint).is_some() {
            return Vec::new();
        }
        let found = tokio::time::timeout(self.connect_timeout(), self.resolve(endpoint)).await;
        found.ok().and_then(Result::ok).unwrap_or_default()
    }

    /// The IP addresses to dial, each once. There is at least one.
    async fn resolve(&self, endpoint: &Endpoint) -> io::Result<Vec<IpAddr>> {
        if let Some(ip) = fixed_ip(endpoint) {
            return Ok(vec![ip]);
        }
        let mut ips = self.options.resolver.resolve(endpoint.host().to_owned()).await?;
        let mut seen = std::collections::HashSet::new();
        ips.retain(|ip| seen.insert(*ip));
        if ips.is_empty() { Err(io::Error::other("it has no IP address")) } else { Ok(ips) }
    }

    /// Connects within the time limit. A failure is UNAVAILABLE, and names the likely cause.
    pub async fn connect(&self, endpoint: &Endpoint, alpn: Alpn) -> Result<Socket, Status> {
        let connected = self.connect_then(endpoint, alpn, |socket| async { Ok(socket) }).await;
        connected.map_err(|fault| self.explain(endpoint, &fault))
    }

    /// Connects, and has `greet` start HTTP/2, all within the time limit.
    ///
    /// The dials to a name's IP addresses race as wholes, so `greet` may run for several sockets.
    pub(super) async fn connect_then<T, Greeting: Future<Output = io::Result<T>>>(
        &self,
        endpoint: &Endpoint,
        alpn: Alpn,
        greet: impl Fn(Socket) -> Greeting,
    ) -> Result<T, Fault> {
        let furthest = Mutex::new(Step::Resolving);
        let begin = |step: Step| {
            let mut furthest = lock(&furthest);
            *furthest = step.max(*furthest);
            move |error| Fault { step, error: Some(error) }
        };
        let secure_and_greet = async |plain: Plain| {
            let socket = if self.uses_tls(endpoint) {
                let fault = begin(Step::Securing);
                Socket::secure(Box::pin(self.tls.connect(endpoint.host(), alpn, plain)).await.map_err(fault)?)
            } else {
                Socket::plain(plain)
            };
            let fault = begin(Step::Greeting);
            greet(socket).await.map_err(fault)
        };
        let dial_ip = async |ip: IpAddr| {
            let fault = begin(Step::Connecting);
            secure_and_greet(Plain::tcp(tcp::connect(ip, endpoint.port()).await.map_err(fault)?)).await
        };
        let steps = async {
            if let Some(path) = endpoint.unix_path() {
                let fault = begin(Step::Connecting);
                return secure_and_greet(Plain::unix(path).await.map_err(fault)?).await;
            }
            let fault = begin(Step::Resolving);
            race::first_to_succeed(self.resolve(endpoint).await.map_err(fault)?, |ip| dial_ip(ip)).await
        };
        let ended = tokio::time::timeout(self.connect_timeout(), steps).await;
        ended.unwrap_or_else(|_| Err(Fault { step: *lock(&furthest), error: None }))
    }
}

fn fixed_ip(endpoint: &Endpoint) -> Option<IpAddr> {
    endpoint.pinned_ip().or_else(|| endpoint.host().parse().ok())
}
