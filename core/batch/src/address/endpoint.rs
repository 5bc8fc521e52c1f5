//! The parts of an address, after gRPC's naming rules and URLs.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// Schemes that decide security, and whether each means TLS.
const SCHEMES: [(&str, bool); 4] = [("https://", true), ("grpcs://", true), ("http://", false), ("grpc://", false)];
/// The schemes of gRPC's naming document that stand before a plain `host:port`.
const RESOLVERS: [&str; 6] = ["dns:///", "dns:", "ipv4:///", "ipv4:", "ipv6:///", "ipv6:"];

/// A parsed [`Address`](crate::Address). Equal endpoints can share a connection.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Endpoint {
    host: String,
    port: u16,
    authority: String,
    prefix: String,
    unix_path: Option<String>,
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

    /// The socket's path, for a `unix:` address.
    pub fn unix_path(&self) -> Option<&str> {
        self.unix_path.as_deref()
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
        if let Some(path) = after_scheme(text, "unix://").or_else(|| after_scheme(text, "unix:")) {
            if path.is_empty() || path.contains('\0') {
                return Err("a unix socket needs a path, as in unix:///run/app.sock");
            }
            return Ok(Self { unix_path: Some(path.to_owned()), ..Self::tcp("localhost", None)? });
        }
        if let Some((rest, tls)) = SCHEMES.iter().find_map(|&(scheme, tls)| Some((after_scheme(text, scheme)?, tls))) {
            let (authority, prefix) = cut(rest, rest.find('/').unwrap_or(rest.len()));
            if rest.contains(['?', '#']) {
                return Err("it cannot have a query or a fragment");
            }
            if !prefix.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-._~%!$&'()*+,;=:@".contains(&byte)) {
                return Err("its path has a character that must be percent-encoded");
            }
            return Ok(Self { prefix: prefix.trim_end_matches('/').to_owned(), ..Self::tcp(authority, Some(tls))? });
        }
        let target = RESOLVERS.iter().find_map(|scheme| after_scheme(text, scheme)).unwrap_or(text);
        if target.contains('/') {
            return Err("write host:port, a URL with http:// or https://, or unix:PATH");
        }
        Self::tcp(target, None)
    }

    fn tcp(target: &str, tls_by_scheme: Option<bool>) -> Result<Self, &'static str> {
        if target.contains('@') {
            return Err("it cannot hold a user name or password; send those in a header");
        }
        if target.contains(',') {
            return Err("it is a list, where one address must stand");
        }
        let (host, port) = split_port(target)?;
        let host = host.to_ascii_lowercase();
        let v6 = host.parse::<Ipv6Addr>().ok();
        if host.is_empty() {
            return Err("it has no host");
        }
        if v6.is_none() && !host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte)) {
            return Err("a host is an IP address, or a name made of ASCII letters, digits, `-`, `_` and `.`");
        }
        let mut authority = if v6.is_some() { format!("[{host}]") } else { host.clone() };
        let port = match port {
            Some(digits) => {
                let port = digits.parse().ok().filter(|&port: &u16| port > 0 && !digits.starts_with('+'));
                let port = port.ok_or("a port is a number from 1 to 65535")?;
                authority = format!("{authority}:{port}");
                port
            }
            None if tls_by_scheme == Some(false) => 80,
            None => 443,
        };
        let loopback = v6.is_some_and(|ip| ip.to_canonical().is_loopback())
            || host.parse::<Ipv4Addr>().is_ok_and(|ip| ip.is_loopback())
            || host.trim_end_matches('.').rsplit('.').next() == Some("localhost");
        let (prefix, tls_by_default) = (String::new(), !loopback);
        Ok(Self { host, port, authority, prefix, unix_path: None, pinned_ip: None, tls_by_scheme, tls_by_default })
    }
}

/// The text after `scheme`. `dns:53` is a host called `dns`, not a scheme.
fn after_scheme<'a>(text: &'a str, scheme: &str) -> Option<&'a str> {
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
    match target.split_once(':') {
        None => Ok((target, None)),
        // In `::1:8080` the last group could be a port or part of the address.
        Some((_, rest)) if rest.contains(':') => Err(BRACKETS),
        Some((host, port)) => Ok((host, Some(port))),
    }
}

/// Masks a URL's credentials and query. Both are refused, but the address is still shown in its row.
pub(super) fn without_secrets(text: &str) -> String {
    if after_scheme(text, "unix:").is_some() {
        return text.to_owned();
    }
    let (text, query) = text.split_once('?').map_or((text, ""), |(text, _)| (text, "?***"));
    let (scheme, rest) = cut(text, text.find("://").map_or(0, |at| at + 3));
    let authority = rest.split('/').next().unwrap_or_default();
    // A slash in a password makes the start of it look like a port, and the rest like a path.
    let has_port = |port: &str| port.bytes().all(|byte| byte.is_ascii_digit());
    let is_host = split_port(authority).is_ok_and(|(_, port)| port.is_none_or(has_port));
    let text = match if is_host { authority } else { rest }.rfind('@') {
        Some(at) => format!("{scheme}***{}{query}", cut(rest, at).1),
        None => format!("{text}{query}"),
    };
    // The fragment goes last, since a password may hold a `#`.
    match text.split_once('#') {
        Some((before, _)) => format!("{before}#***"),
        None => text,
    }
}
