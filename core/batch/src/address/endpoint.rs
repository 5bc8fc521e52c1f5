//! The parts of an address, after gRPC's naming rules and URLs.

use percent_encoding::percent_decode_str;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// Schemes that decide security, and whether each means TLS.
const SCHEMES: [(&str, bool); 4] = [("https://", true), ("grpcs://", true), ("http://", false), ("grpc://", false)];
/// The schemes of gRPC's naming document, and of grpc-go, that stand before a plain `host:port`.
const RESOLVERS: [&str; 4] = ["dns:", "ipv4:", "ipv6:", "passthrough:"];
/// Only a client with sockets of its own can use the rarer forms, so the npm package does without their code.
pub(super) const HAS_SOCKETS: bool = cfg!(not(target_arch = "wasm32"));

/// A parsed [`Address`](crate::Address). Equal endpoints can share a connection.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Endpoint {
    host: String,
    port: u16,
    authority: String,
    prefix: String,
    unix_path: Option<String>,
    zone: Option<String>,
    name_server: Option<Box<Endpoint>>,
    pub(super) pinned_ip: Option<IpAddr>,
    tls_by_scheme: Option<bool>,
    tls_by_default: bool,
}

impl Endpoint {
    /// The name or IP address, without brackets. It is `localhost` for a unix socket.
    pub fn host(&self) -> &str {
        &self.host
    }

    /// The TCP port. Where none was written it is 443, or 80 after `http://` and `grpc://`.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// The value for `:authority` or `Host`.
    pub fn authority(&self) -> &str {
        &self.authority
    }

    /// The URL's path, which goes before the method's: empty, or as `/api`.
    pub fn path_prefix(&self) -> &str {
        &self.prefix
    }

    /// The socket's path, for a `unix:` address. That of an abstract socket starts with a zero byte.
    pub fn unix_path(&self) -> Option<&str> {
        self.unix_path.as_deref()
    }

    /// The interface of a link-local IPv6 address: `eth0` in `[fe80::1%eth0]:443`.
    pub fn zone(&self) -> Option<&str> {
        self.zone.as_deref()
    }

    /// The DNS server that must resolve the host: `10.0.0.2` in `dns://10.0.0.2/host:443`.
    pub fn name_server(&self) -> Option<&Endpoint> {
        self.name_server.as_deref()
    }

    /// Whether the host is this machine by its spelling alone: a loopback IP address, or `localhost` or a name under it.
    pub fn is_loopback(&self) -> bool {
        self.host.parse::<Ipv6Addr>().is_ok_and(|ip| ip.to_canonical().is_loopback())
            || self.host.parse::<Ipv4Addr>().is_ok_and(|ip| ip.is_loopback())
            || self.host.trim_end_matches('.').rsplit('.').next() == Some("localhost")
    }

    /// The IP address to dial in place of resolving the host.
    pub fn pinned_ip(&self) -> Option<IpAddr> {
        self.pinned_ip
    }

    /// Whether to use TLS: the scheme decides, then the client's `setting`, then the address's default.
    pub fn uses_tls(&self, setting: Option<bool>) -> bool {
        self.tls_by_scheme.or(setting).unwrap_or(self.tls_by_default)
    }

    pub(super) fn plaintext_by_default(self) -> Self {
        Self { tls_by_default: false, ..self }
    }

    pub(super) fn parse(text: &str) -> Result<Self, &'static str> {
        if text.is_empty() {
            return Err("it is empty");
        }
        if let Some(name) = after_scheme(text, "unix-abstract:") {
            return Self::unix(name, true);
        }
        if let Some(path) = after_scheme(text, "unix://").or_else(|| after_scheme(text, "unix:")) {
            // This is how Go writes an abstract socket.
            return path.strip_prefix('@').map_or_else(|| Self::unix(path, false), |name| Self::unix(name, true));
        }
        if let Some((rest, tls)) = SCHEMES.iter().find_map(|&(scheme, tls)| Some((after_scheme(text, scheme)?, tls))) {
            let (authority, prefix) = cut(rest, rest.find('/').unwrap_or(rest.len()));
            if rest.contains(['?', '#']) {
                return Err("it cannot have a query or a fragment");
            }
            if !prefix.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-._~%!$&'()*+,;=:@".contains(&byte)) {
                return Err("its path has a character that must be percent-encoded");
            }
            // RFC 3986: an empty port is the scheme's own.
            let authority = authority.strip_suffix(':').unwrap_or(authority);
            return Ok(Self { prefix: prefix.trim_end_matches('/').to_owned(), ..Self::tcp(authority, Some(tls))? });
        }
        match RESOLVERS.iter().find_map(|scheme| after_scheme(text, scheme)) {
            Some(rest) => Self::named(rest, after_scheme(text, "dns:").is_some()),
            None => Self::tcp(text, None),
        }
    }

    fn unix(path: &str, is_abstract: bool) -> Result<Self, &'static str> {
        let path = percent_decode_str(path).collect::<Vec<u8>>();
        let path = str::from_utf8(&path).map_err(|_| "a unix socket's path must be UTF-8")?;
        if path.is_empty() || (path.contains('\0') && !is_abstract) {
            return Err("a unix socket needs a path, as in unix:///run/app.sock");
        }
        let path = [if is_abstract { "\0" } else { "" }, path].concat();
        Ok(Self { unix_path: Some(path), ..Self::tcp("localhost", None)? })
    }

    /// What follows a resolver's scheme: `host:port`, `/host:port` or `//authority/host:port`.
    fn named(text: &str, is_dns: bool) -> Result<Self, &'static str> {
        let (authority, target) = match text.strip_prefix("//") {
            Some(rest) => rest.split_once('/').ok_or("after this scheme come three slashes, as in dns:///host:port")?,
            None => ("", text.strip_prefix('/').unwrap_or(text)),
        };
        // In an IPv6 address, a percent sign starts the zone.
        let decoded: Vec<u8> = percent_decode_str(target).collect();
        let target = if target.starts_with('[') { target.into() } else { String::from_utf8_lossy(&decoded) };
        let mut endpoint = Self::tcp(&target, None)?;
        // Calls to loopback are plaintext, so DNS must have no say in where that is.
        if is_dns && !authority.is_empty() && !endpoint.is_loopback() {
            if !HAS_SOCKETS {
                return Err("a DNS server cannot be chosen here");
            }
            let mut server = Self::tcp(authority, None)?;
            if split_port(authority)?.1.is_none() {
                server.port = 53;
            }
            endpoint.name_server = Some(Box::new(server));
        }
        Ok(endpoint)
    }

    fn tcp(target: &str, tls_by_scheme: Option<bool>) -> Result<Self, &'static str> {
        if target.contains('/') {
            return Err("write host:port, a URL with http:// or https://, or unix:PATH");
        }
        if target.contains('@') {
            return Err("it cannot hold a user name or password; send those in a header");
        }
        if target.contains(',') {
            return Err("it is a list, where one address must stand");
        }
        let (host, port) = split_port(target)?;
        let (host, zone) = split_zone(host);
        // Go reads `:50051` so.
        let is_local = host.is_empty() && port.is_some() && tls_by_scheme.is_none();
        let host = if is_local { "localhost" } else { host }.to_ascii_lowercase();
        let v6 = host.parse::<Ipv6Addr>().ok();
        if host.is_empty() {
            return Err("it has no host");
        }
        if v6.is_none() && !host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte)) {
            return Err("a host is an IP address, or a name made of ASCII letters, digits, `-`, `_` and `.`");
        }
        let mut authority = if v6.is_some() { format!("[{host}]") } else { host.clone() };
        let port = match port {
            Some(name) => {
                let digits = [("http", "80"), ("https", "443")]
                    .iter()
                    .find(|known| known.0 == name)
                    .map_or(name, |known| known.1);
                let port = digits.parse().ok().filter(|&port: &u16| port > 0 && !digits.starts_with('+'));
                let port = port.ok_or("a port is a number from 1 to 65535")?;
                authority = format!("{authority}:{port}");
                port
            }
            None if tls_by_scheme == Some(false) => 80,
            None => 443,
        };
        let mut endpoint = Self {
            host,
            port,
            authority,
            prefix: String::new(),
            unix_path: None,
            zone: zone.map(str::to_owned),
            name_server: None,
            pinned_ip: None,
            tls_by_scheme,
            tls_by_default: true,
        };
        endpoint.tls_by_default = !endpoint.is_loopback();
        Ok(endpoint)
    }
}

/// An IPv6 address and its zone, which follows `%` or, in a URL, `%25` (RFC 6874).
fn split_zone(host: &str) -> (&str, Option<&str>) {
    match host.split_once('%') {
        Some((ip, zone)) if HAS_SOCKETS && ip.contains(':') && !zone.is_empty() => {
            (ip, Some(zone.strip_prefix("25").filter(|rest| !rest.is_empty()).unwrap_or(zone)))
        }
        _ => (host, None),
    }
}

/// The text after `scheme`. `dns:53` is a host called `dns`, not a scheme.
pub(super) fn after_scheme<'a>(text: &'a str, scheme: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(scheme.len())?;
    let is_port = scheme.ends_with(':') && !rest.is_empty() && rest.bytes().all(|byte| byte.is_ascii_digit());
    (start.eq_ignore_ascii_case(scheme) && !is_port).then_some(rest)
}

/// `split_at`, whose panic message would link Unicode tables into the npm package.
fn cut(text: &str, at: usize) -> (&str, &str) {
    text.split_at_checked(at).unwrap_or((text, ""))
}

fn split_port(target: &str) -> Result<(&str, Option<&str>), &'static str> {
    const BRACKETS: &str = "write an IPv6 address as [::1]:50051";
    if let Some(rest) = target.strip_prefix('[') {
        return match rest.split_once(']').filter(|(host, _)| host.contains(':')).ok_or(BRACKETS)? {
            (host, "") => Ok((host, None)),
            (host, rest) => Ok((host, Some(rest.strip_prefix(':').ok_or(BRACKETS)?))),
        };
    }
    let is_v6 = |text: &str| text.parse::<Ipv6Addr>().is_ok();
    match target.rsplit_once(':') {
        None => Ok((target, None)),
        Some((host, port)) if !host.contains(':') => Ok((host, Some(port))),
        // In `::1:8080` the last group could be a port or part of the address.
        Some((start, _)) if is_v6(target) && !is_v6(start) => Ok((target, None)),
        Some(_) => Err(BRACKETS),
    }
}

/// Masks a URL's credentials, query and fragment. They are refused, but the address is still shown in its row.
pub(super) fn without_secrets(text: &str) -> String {
    if after_scheme(text, "unix:").or(after_scheme(text, "unix-abstract:")).is_some() {
        return text.to_owned();
    }
    let (text, query) = cut(text, text.bytes().position(|byte| byte == b'?' || byte == b'#').unwrap_or(text.len()));
    let mask = match query.as_bytes() {
        [] => "",
        [b'?', ..] => "?***",
        _ => "#***",
    };
    // `find` would link a general substring search into the npm package.
    let separator = text.as_bytes().windows(3).position(|three| three == b"://");
    let (scheme, rest) = cut(text, separator.map_or(0, |at| at + 3));
    let authority = rest.split('/').next().unwrap_or_default();
    // A slash in a password makes the start of it look like a port, and the rest like a path.
    let has_port = |port: &str| port.bytes().all(|byte| byte.is_ascii_digit());
    let is_host = split_port(authority).is_ok_and(|(_, port)| port.is_none_or(has_port));
    match if is_host { authority } else { rest }.rfind('@') {
        Some(at) => format!("{scheme}***{}{mask}", cut(rest, at).1),
        // What looks like a query is the end of a password.
        None if !is_host && query.contains('@') => format!("{scheme}***{mask}"),
        None => format!("{text}{mask}"),
    }
}
