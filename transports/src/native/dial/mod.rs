//! From an address to a connected socket: DNS, TCP or a unix socket, a proxy, and TLS.

mod backoff;
mod fault;
mod name_server;
mod options;
mod proxy;
mod race;
mod resolver;
mod socket;
mod steps;
mod tcp;
mod tls;

pub use backoff::Backoff;
pub(super) use fault::{Fault, Step};
pub use options::{DialOptions, Log};
pub use resolver::Resolver;
pub use socket::Socket;
pub use tls::{Alpn, Pem};

use allcall_core::Status;
use allcall_core::transport::Endpoint;
use http::uri::Authority;
use proxy::ProxyRule;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, OnceLock};
use std::{io, time::Duration};

/// Opens sockets to servers. It is cheap to clone.
#[derive(Clone, Debug)]
pub struct Dialer {
    shared: Arc<Shared>,
}

#[derive(Debug)]
struct Shared {
    options: DialOptions,
    authority: Option<Authority>,
    proxies: ProxyRule,
    tls: tls::Connector,
    proxy_tls: OnceLock<tls::Connector>,
}

impl Dialer {
    /// Reads the certificates, the key and the proxy variables. A setting that cannot be used is an INVALID_ARGUMENT
    /// error that names it.
    pub fn new(mut options: DialOptions) -> Result<Self, Status> {
        let DialOptions { roots, identity, server_name, insecure, .. } = &options;
        if !roots.is_empty() || identity.is_some() || server_name.is_some() || *insecure {
            options.tls.get_or_insert(true);
        }
        if let Some(name) = &mut options.server_name {
            *name = name.trim_ascii().to_owned();
            tls::server_name(name)?;
        }
        let authority = match (&options.authority, &options.server_name) {
            (Some(given), _) => Some(parse_authority(given.trim_ascii())?),
            // As in grpc-go.
            (None, Some(name)) => Some(parse_authority(&in_brackets(name))?),
            (None, None) => None,
        };
        let proxies = ProxyRule::new(options.proxy.as_deref(), |name| std::env::var(name).ok())?;
        let tls = tls::Connector::new(&options)?;
        Ok(Self { shared: Arc::new(Shared { options, authority, proxies, tls, proxy_tls: OnceLock::new() }) })
    }

    /// Whether connections to `endpoint` use TLS.
    pub fn uses_tls(&self, endpoint: &Endpoint) -> bool {
        endpoint.uses_tls(self.shared.options.tls)
    }

    /// The `:authority` or `Host` of the requests to `endpoint`.
    pub fn authority<'a>(&'a self, endpoint: &'a Endpoint) -> &'a str {
        self.shared.authority.as_ref().map_or(endpoint.authority(), Authority::as_str)
    }

    /// The time for one dial.
    pub fn connect_timeout(&self) -> Duration {
        self.shared.options.connect_timeout
    }

    /// Where to tell what happens, if anywhere.
    pub fn log(&self) -> Option<&Log> {
        self.shared.options.log.as_ref()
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
        steps::Dial::new(self, endpoint, alpn, greet).run().await
    }

    /// The IP addresses to dial, each once. There is at least one.
    async fn resolve(&self, endpoint: &Endpoint) -> io::Result<Vec<IpAddr>> {
        if let Some(ip) = fixed_ip(endpoint) {
            return Ok(vec![ip]);
        }
        let resolver = &self.shared.options.resolver;
        let mut ips = match endpoint.name_server() {
            Some(server) => {
                let found = match fixed_ip(server) {
                    Some(ip) => Some(ip),
                    None => resolver.resolve(server.host().to_owned()).await?.into_iter().min(),
                };
                let ip = found.ok_or_else(|| io::Error::other("its DNS server has no IP address"))?;
                Box::pin(name_server::resolve(SocketAddr::new(ip, server.port()), endpoint.host())).await?
            }
            None => resolver.resolve(endpoint.host().to_owned()).await?,
        };
        let mut seen = std::collections::HashSet::new();
        ips.retain(|ip| seen.insert(*ip));
        if ips.is_empty() { Err(io::Error::other("it has no IP address")) } else { Ok(ips) }
    }

    fn uses_system_resolver(&self, endpoint: &Endpoint) -> bool {
        endpoint.name_server().is_none() && Arc::ptr_eq(&self.shared.options.resolver, &resolver::SYSTEM)
    }

    /// The name to ask a TLS server for, and to find in its certificate.
    fn tls_name<'a>(&'a self, endpoint: &'a Endpoint) -> &'a str {
        match (&self.shared.options.server_name, &self.shared.authority) {
            (Some(name), _) => name,
            (None, Some(authority)) => authority.host().trim_matches(['[', ']']),
            (None, None) => endpoint.host(),
        }
    }

    /// TLS for a proxy's own connection. It trusts the system's authorities, since the settings are about servers.
    fn proxy_tls(&self) -> &tls::Connector {
        self.shared.proxy_tls.get_or_init(|| {
            let options = DialOptions { key_log: self.shared.options.key_log, ..DialOptions::default() };
            tls::Connector::new(&options).expect("these settings name no file")
        })
    }
}

fn parse_authority(text: &str) -> Result<Authority, Status> {
    // The text is not quoted, since it may hold a password.
    text.parse().ok().filter(|authority: &Authority| !text.contains('@') && !authority.host().is_empty()).ok_or_else(
        || Status::invalid_argument("the authority must be a host, with or without a port, as in api.example.com:443"),
    )
}

fn fixed_ip(endpoint: &Endpoint) -> Option<IpAddr> {
    endpoint.pinned_ip().or_else(|| endpoint.host().parse().ok())
}

/// A host as URLs write it.
fn in_brackets(host: &str) -> String {
    if host.contains(':') { format!("[{host}]") } else { host.to_owned() }
}

fn host_and_port(host: &str, port: u16) -> String {
    format!("{}:{port}", in_brackets(host))
}

/// What messages call a server.
fn server_text(endpoint: &Endpoint) -> String {
    match (endpoint.unix_path(), endpoint.pinned_ip()) {
        (Some(path), _) => match path.strip_prefix('\0') {
            Some(name) => format!("unix-abstract:{}", name.escape_debug()),
            None => format!("unix:{path}"),
        },
        (None, Some(ip)) => format!("{} at {}", endpoint.host(), SocketAddr::new(ip, endpoint.port())),
        (None, None) => host_and_port(endpoint.host(), endpoint.port()),
    }
}
