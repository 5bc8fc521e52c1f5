//! Forward proxies: which one an address goes through, and the tunnel that it opens.

mod tunnel;
mod variables;

use allcall_core::transport::Endpoint;
use allcall_core::{Address, Status};
use percent_encoding::percent_decode_str;
use std::{fmt, net::IpAddr, sync::Arc};
use variables::Variables;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Http,
    Https,
    Socks5,
}

/// Each scheme, with its kind and its usual port.
const SCHEMES: [(&str, Kind, u16); 4] = [
    ("http", Kind::Http, 80),
    ("https", Kind::Https, 443),
    ("socks5", Kind::Socks5, 1080),
    ("socks5h", Kind::Socks5, 1080),
];

/// One proxy. It is shown without its credentials.
pub(super) struct Proxy {
    kind: Kind,
    pub(super) endpoint: Endpoint,
    credentials: Option<(String, String)>,
    /// The variable that named it, if one did.
    pub(super) variable: Option<&'static str>,
}

impl Proxy {
    /// Reads `[scheme://][user[:password]@]host[:port]`. The error does not quote the URL, which may hold a password.
    fn parse(url: &str, variable: Option<&'static str>) -> Result<Arc<Self>, Status> {
        let refuse = |cause: &str| {
            let source = variable.map(|name| format!(" in {name}")).unwrap_or_default();
            Status::invalid_argument(format!("cannot use the proxy's URL{source}: {cause}"))
        };
        let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
        let Some(&(_, kind, usual_port)) = SCHEMES.iter().find(|(known, ..)| known.eq_ignore_ascii_case(scheme)) else {
            return Err(refuse("it must start with http://, https:// or socks5://"));
        };
        let (credentials, server) = match rest.rsplit_once('@') {
            Some((credentials, server)) => (Some(credentials.split_once(':').unwrap_or((credentials, ""))), server),
            None => (None, rest),
        };
        let server = server.trim_end_matches('/');
        let has_port = server.rsplit(']').next().is_some_and(|end| end.contains(':'));
        let port = if has_port { String::new() } else { format!(":{usual_port}") };
        let address = Address::from(format!("http://{server}{port}"));
        let endpoint =
            address.endpoint().ok().filter(|endpoint| !server.is_empty() && endpoint.path_prefix().is_empty());
        let endpoint =
            endpoint.ok_or_else(|| refuse("write it as http://HOST:PORT or http://USER:PASSWORD@HOST:PORT"))?;
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let credentials = credentials.map(|(user, password)| (decoded(user), decoded(password)));
        Ok(Arc::new(Self { kind, endpoint: endpoint.clone(), credentials, variable }))
    }

    /// Whether the connection to the proxy itself uses TLS.
    pub(super) fn uses_tls(&self) -> bool {
        self.kind == Kind::Https
    }
}

impl fmt::Display for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the proxy {}", self.endpoint.authority())?;
        match self.variable {
            Some(name) => write!(f, " (from {name})"),
            None => Ok(()),
        }
    }
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Which addresses go through which proxy.
#[derive(Debug)]
pub(super) enum ProxyRule {
    Never,
    Always(Arc<Proxy>),
    ByVariables(Variables),
}

impl ProxyRule {
    /// `setting` is a URL or `none`. Without it, the variables that `lookup` finds decide.
    pub(super) fn new(setting: Option<&str>, lookup: impl Fn(&str) -> Option<String>) -> Result<Self, Status> {
        Ok(match setting.map(str::trim) {
            Some(url) if url.is_empty() || url.eq_ignore_ascii_case("none") => Self::Never,
            Some(url) => Self::Always(Proxy::parse(url, None)?),
            None => Variables::read(lookup).map_or(Self::Never, Self::ByVariables),
        })
    }

    /// The proxy for a TCP endpoint, which is at `ip` if that is known. Fails if a variable names it badly.
    pub(super) fn proxy_for(&self, endpoint: &Endpoint, ip: Option<IpAddr>) -> Result<Option<&Arc<Proxy>>, Status> {
        match self {
            Self::Never => Ok(None),
            Self::Always(proxy) => Ok(Some(proxy)),
            Self::ByVariables(variables) => variables.proxy_for(endpoint, ip),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The proxy that `variables` choose for `address`, as its host and port.
    fn chosen(variables: &str, address: &str) -> String {
        let lookup = |name: &str| {
            let mut pairs = variables.split(';').filter_map(|pair| pair.split_once('='));
            pairs.find(|(known, _)| *known == name).map(|(_, value)| value.to_owned())
        };
        let address = Address::from(address);
        let endpoint = address.endpoint().unwrap();
        match ProxyRule::new(None, lookup).unwrap().proxy_for(endpoint, endpoint.host().parse().ok()) {
            Ok(Some(proxy)) => proxy.endpoint.authority().to_owned(),
            Ok(None) => "direct".to_owned(),
            Err(status) => status.message().to_owned(),
        }
    }

    #[test]
    fn the_first_variable_names_the_proxy() {
        for (variables, proxy) in [
            ("", "direct"),
            ("http_proxy=http://a:1;HTTP_PROXY=http://a:1;ALL_PROXY=http://a:1", "direct"),
            ("https_proxy=a:1", "a:1"),
            ("https_proxy=http://a:1;HTTPS_PROXY=http://b/", "b:80"),
            ("https_proxy=socks5://[::1];HTTPS_PROXY=", "[::1]:1080"),
            ("HTTPS_PROXY=http://a:1;grpc_proxy=https://me:p@ss@c", "c:443"),
            ("HTTPS_PROXY=http://a:1;grpc_proxy=", "direct"),
            ("HTTPS_PROXY=http://a:1;no_proxy=app.test;no_grpc_proxy=other.test", "a:1"),
        ] {
            assert_eq!(chosen(variables, "app.test:443"), proxy, "{variables}");
        }
    }

    #[test]
    fn loopback_and_listed_hosts_are_reached_directly() {
        for (list, direct, proxied) in [
            ("", "localhost:1 a.localhost:1 127.0.0.2:1 [::1]:1 [::ffff:127.0.0.1]:1", "localhost.test:1 10.0.0.1:1"),
            ("*", "app.test:1 10.0.0.1:1", ""),
            ("x, App.test", "app.test:1 a.b.APP.test:1 app.test.:1", "myapp.test:1 test:1"),
            (".app.test,*.db.test", "a.app.test:1 a.db.test:1", "app.test:1 db.test:1"),
            ("app.test:1,10.0.0.1:1,[fd00::1]:1", "app.test:1 10.0.0.1:1 [fd00::1]:1", "app.test:2 10.0.0.1:2"),
            ("10.0.0.0/8 fd00::/8,192.0.2.1,::2", "10.1.2.3:1 [fd00::7]:1 192.0.2.1:1 [::2]:1", "11.0.0.1:1 a.test:1"),
            (",,:,.", "", "app.test:1"),
        ] {
            let variables = format!("HTTPS_PROXY=p:1;NO_PROXY={list}");
            for (addresses, expected) in [(direct, "direct"), (proxied, "p:1")] {
                for address in addresses.split_whitespace() {
                    assert_eq!(chosen(&variables, address), expected, "{address} with {list}");
                }
            }
        }
    }

    #[test]
    fn a_malformed_variable_fails_only_the_addresses_that_need_it_and_hides_its_password() {
        for url in ["ftp://me:hunter2@a", "http://me:hunter2", "http://me:hunter2@", "me:hunter2@a:1/path"] {
            let error = chosen(&format!("HTTPS_PROXY={url}"), "app.test:1");
            assert!(error.contains("in HTTPS_PROXY") && !error.contains("hunter2"), "{error}");
            assert_eq!(chosen(&format!("HTTPS_PROXY={url}"), "localhost:1"), "direct");
        }
    }
}
