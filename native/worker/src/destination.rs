//! One entry of the list of what graphs may call.

use allcall_core::{Address, Status};
use ipnet::IpNet;
use std::net::{IpAddr, Ipv4Addr};
use std::{ops::RangeInclusive, path::PathBuf, str::FromStr};

/// Something that a worker's graphs may call.
///
/// | Form | Allows |
/// |---|---|
/// | `10.0.0.7`, `10.0.0.0/8`, `fd00::/8` | every port of an address or a network |
/// | `10.0.0.7:443`, `10.0.0.0/8:9000-9099`, `[fd00::/8]:443` | one port, or a range |
/// | `search.internal`, `search.internal:443` | the addresses that the name resolves to at the time |
/// | `unix:/run/app.sock` | that socket, spelled that way |
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Destination(pub(super) Pattern);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Pattern {
    Network(IpNet, RangeInclusive<u16>),
    Name(String, RangeInclusive<u16>),
    Socket(PathBuf),
}

impl FromStr for Destination {
    type Err = Status;

    fn from_str(text: &str) -> Result<Self, Status> {
        read(text.trim_ascii()).map(Self).ok_or_else(|| {
            Status::invalid_argument(format!(
                "`{text}` is not a destination; write an IP address, a network or a name, with or without \
                 a port, as in 10.0.0.0/8:9000-9099 or [::1]:443, or else unix:PATH"
            ))
        })
    }
}

fn read(text: &str) -> Option<Pattern> {
    if text.starts_with("unix:") || text.starts_with("unix-abstract:") {
        return Some(Pattern::Socket(Address::from(text).endpoint().ok()?.unix_path()?.into()));
    }
    let (host, ports) = match text.strip_prefix('[').map(|rest| rest.split_once(']')) {
        Some(Some((host, ""))) => (host, "*"),
        Some(parts) => (parts?.0, parts?.1.strip_prefix(':')?),
        // More than one colon is an IPv6 address without a port.
        None => text.split_once(':').filter(|(_, ports)| !ports.contains(':')).unwrap_or((text, "*")),
    };
    let ports = match ports.split_once('-').unwrap_or((ports, ports)) {
        ("*", "*") => 1..=u16::MAX,
        (first, last) => first.parse().ok()?..=last.parse().ok()?,
    };
    if ports.is_empty() {
        return None;
    }
    if let Some(network) = host.parse().ok().or_else(|| Some(host.parse::<IpAddr>().ok()?.to_canonical().into())) {
        return Some(Pattern::Network(network, ports));
    }
    // A resolver would read `10.1` as 10.0.0.1, which is hardly what was meant.
    let is_numeric =
        host.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') && host.parse::<Ipv4Addr>().is_err();
    let is_name = !is_numeric && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
    is_name.then(|| Pattern::Name(host.to_ascii_lowercase(), ports))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_is_read() {
        let network = |text: &str, ports| Some(Pattern::Network(text.parse().unwrap(), ports));
        assert_eq!(read("10.0.0.7"), network("10.0.0.7/32", 1..=65535));
        assert_eq!(read("10.0.0.0/8:9000-9099"), network("10.0.0.0/8", 9000..=9099));
        assert_eq!(read("fd00::/8"), network("fd00::/8", 1..=65535));
        assert_eq!(read("[::ffff:10.0.0.7]:443"), network("10.0.0.7/32", 443..=443));
        assert_eq!(read("Search.internal:*"), Some(Pattern::Name("search.internal".into(), 1..=65535)));
        assert_eq!(read("unix:///run/a.sock"), Some(Pattern::Socket("/run/a.sock".into())));
    }

    #[test]
    fn anything_doubtful_is_refused() {
        for text in
            ["", "*", ":80", "10.1", "10.0.0.0/33", "h:", "h:2-1", "h:70000", "[::1", "[::1]80", "http://h", "unix:"]
        {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
