//! The proxy that environment variables name, as gRPC's C core and Go read them.

use super::Proxy;
use allcall_core::Status;
use allcall_core::transport::Endpoint;
use ipnet::IpNet;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

/// In each list, the first that is set counts.
const PROXY: [&str; 3] = ["grpc_proxy", "HTTPS_PROXY", "https_proxy"];
const NO_PROXY: [&str; 3] = ["no_grpc_proxy", "NO_PROXY", "no_proxy"];

#[derive(Debug)]
pub(in crate::native::dial) struct Variables {
    /// A malformed one only fails the addresses that would go through it.
    proxy: Result<Arc<Proxy>, Status>,
    exceptions: Vec<Exception>,
}

/// An entry of `NO_PROXY`.
#[derive(Debug)]
struct Exception {
    hosts: Hosts,
    port: Option<u16>,
}

#[derive(Debug)]
enum Hosts {
    All,
    Network(IpNet),
    /// A name and those under it or, with a dot before it, only those under it.
    Domain(String),
}

impl Variables {
    /// `None` if they name no proxy.
    pub(super) fn read(lookup: impl Fn(&str) -> Option<String>) -> Option<Self> {
        // An empty variable of gRPC's own overrules the general ones.
        let value = |name: &'static str| {
            lookup(name).filter(|value| !value.trim().is_empty() || name.contains("grpc")).map(|value| (name, value))
        };
        let (name, url) = PROXY.into_iter().find_map(value).filter(|(_, url)| !url.trim().is_empty())?;
        let (_, list) = NO_PROXY.into_iter().find_map(value).unwrap_or_default();
        let exceptions = list.split([',', ' ']).filter(|entry| !entry.is_empty()).map(Exception::parse).collect();
        Some(Self { proxy: Proxy::parse(url.trim(), Some(name)), exceptions })
    }

    pub(super) fn proxy_for(&self, endpoint: &Endpoint, ip: Option<IpAddr>) -> Result<Option<&Arc<Proxy>>, Status> {
        let ip = ip.map(|ip| ip.to_canonical());
        let is_loopback = endpoint.is_loopback() || ip.is_some_and(|ip| ip.is_loopback() || ip.is_unspecified());
        if is_loopback || self.exceptions.iter().any(|exception| exception.covers(endpoint, ip)) {
            return Ok(None);
        }
        self.proxy.as_ref().map(Some).map_err(Status::clone)
    }
}

impl Exception {
    fn parse(entry: &str) -> Self {
        let (hosts, port) = if entry == "*" {
            (Hosts::All, None)
        } else if let Ok(network) = entry.parse() {
            (Hosts::Network(network), None)
        } else if let Ok(ip) = entry.trim_matches(['[', ']']).parse::<IpAddr>() {
            (Hosts::Network(ip.into()), None)
        } else if let Ok(socket) = entry.parse::<SocketAddr>() {
            (Hosts::Network(socket.ip().into()), Some(socket.port()))
        } else {
            let with_port = entry.rsplit_once(':').and_then(|(name, port)| Some((name, Some(port.parse().ok()?))));
            let (name, port) = with_port.unwrap_or((entry, None));
            (Hosts::Domain(name.trim_start_matches('*').trim_end_matches('.').to_ascii_lowercase()), port)
        };
        Self { hosts, port }
    }

    fn covers(&self, endpoint: &Endpoint, ip: Option<IpAddr>) -> bool {
        let covers_host = match &self.hosts {
            Hosts::All => true,
            Hosts::Network(network) => ip.is_some_and(|ip| network.contains(&ip)),
            Hosts::Domain(domain) => match endpoint.host().trim_end_matches('.').strip_suffix(domain) {
                Some(start) => domain.starts_with('.') || start.is_empty() || start.ends_with('.'),
                None => false,
            },
        };
        covers_host && self.port.is_none_or(|port| port == endpoint.port())
    }
}
