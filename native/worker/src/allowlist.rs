//! Enforces the list of destinations that graphs may call, and counts their attempts.
//!
//! A name is resolved once, its IPs are checked, and the call is pinned to an IP that passed. So a second look-up
//! cannot lead elsewhere. This is a [`Transport`] and not a setting of each call, because a retry must resolve and
//! check again, and because a graph can reach the network only through the registry of protocols that it is given.

use super::destination::{Destination, Pattern};
use super::{Metrics, lock};
use allcall_client::Client;
use allcall_core::transport::{Attempt, Failure, Progress, Reply, Stage, async_trait};
use allcall_core::{Address, BoxFuture, Code, Registry, Status, Transport};
use futures_util::{FutureExt, future::Shared};
use std::collections::HashMap;
use std::net::IpAddr;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// How long a name's addresses are reused.
const LOOKUP_LIFETIME: Duration = Duration::from_secs(5);
/// Most names whose addresses are remembered.
const MAX_LOOKUPS: usize = 4096;

type Lookup = Shared<BoxFuture<'static, Arc<[IpAddr]>>>;

/// The client's protocols, each of which only reaches `allowed`, or anything if that is `None`.
pub(super) fn protocols(client: &Client, allowed: Option<Vec<Destination>>, metrics: &Arc<Metrics>) -> Registry {
    let allowlist =
        allowed.map(|allowed| Arc::new(Allowlist { allowed, client: client.clone(), lookups: Mutex::default() }));
    let mut registry = Registry::new();
    for name in client.registry().names() {
        let (protocol, client, allowlist, metrics) =
            (name.to_owned(), client.clone(), allowlist.clone(), metrics.clone());
        registry.register(name, move || {
            let inner = client.registry().get(&protocol)?;
            Ok(Arc::new(AllowlistTransport { inner, allowlist: allowlist.clone(), metrics: metrics.clone() }))
        });
    }
    registry
}

struct AllowlistTransport {
    inner: Arc<dyn Transport>,
    allowlist: Option<Arc<Allowlist>>,
    metrics: Arc<Metrics>,
}

#[async_trait]
impl Transport for AllowlistTransport {
    async fn unary(&self, attempt: Attempt) -> Result<Reply, Failure> {
        let result = match &self.allowlist {
            Some(allowlist) => self.checked(allowlist, attempt).await,
            None => self.inner.unary(attempt).await,
        };
        self.metrics.count_attempt(result.as_ref().map_or_else(|failure| failure.status.code(), |_| Code::Ok));
        result
    }
}

impl AllowlistTransport {
    async fn checked(&self, allowlist: &Allowlist, attempt: Attempt) -> Result<Reply, Failure> {
        attempt.report(Stage::Connecting);
        let mut result = Err(denial(&attempt.address));
        let permitted = allowlist.permitted(&attempt.address).await?;
        if permitted.is_empty() {
            tracing::debug!(address = attempt.address.as_str(), "call refused");
        }
        for address in permitted {
            let mut pinned = attempt.clone();
            pinned.address = address;
            // A transport that reports nothing is taken to send at once.
            pinned.report(Stage::Sent);
            result = self.inner.unary(pinned).await;
            if !result.as_ref().is_err_and(|failure| failure.progress == Progress::NotConnected) {
                break;
            }
        }
        result
    }
}

/// The error for a call that is not allowed. It does not reveal what the name resolved to.
fn denial(address: &Address) -> Failure {
    let message = format!("this worker is not allowed to call {address}");
    Failure::new(Status::new(Code::PermissionDenied, message), Progress::Rejected)
}

struct Allowlist {
    allowed: Vec<Destination>,
    client: Client,
    lookups: Mutex<HashMap<String, (Instant, Lookup)>>,
}

impl Allowlist {
    /// The allowed addresses behind `address`, each already pinned to an IP or a socket.
    async fn permitted(&self, address: &Address) -> Result<Vec<Address>, Failure> {
        let endpoint = address.endpoint().map_err(|status| Failure::new(status, Progress::Rejected))?;
        if let Some(path) = endpoint.unix_path() {
            let is_it =
                |entry: &Destination| matches!(&entry.0, Pattern::Socket(allowed) if allowed == Path::new(path));
            return Ok(if self.allowed.iter().any(is_it) { vec![address.clone()] } else { Vec::new() });
        }
        let (host, port) = (endpoint.host(), endpoint.port());
        if let Some(ip) = endpoint.pinned_ip().or_else(|| host.parse().ok()) {
            return Ok(if self.allows(ip, port).await { vec![address.clone()] } else { Vec::new() });
        }
        let ips = self.look_up(host).await;
        let is_listed = |entry: &Destination| matches!(&entry.0, Pattern::Name(name, ports) if name == host && ports.contains(&port));
        if ips.is_empty() && self.allowed.iter().any(is_listed) {
            let status = Status::new(Code::Unavailable, format!("cannot resolve {host}"));
            return Err(Failure::new(status, Progress::NotConnected));
        }
        let mut permitted = Vec::new();
        for &ip in ips.iter() {
            if self.allows(ip, port).await {
                permitted.extend(address.pinned_to(ip));
            }
        }
        Ok(permitted)
    }

    async fn allows(&self, ip: IpAddr, port: u16) -> bool {
        // `::ffff:10.0.0.1` reaches 10.0.0.1, and must not pass as a member of an IPv6 network.
        let ip = ip.to_canonical();
        for entry in &self.allowed {
            let fits = match &entry.0 {
                Pattern::Network(network, ports) => ports.contains(&port) && network.contains(&ip),
                Pattern::Name(name, ports) => ports.contains(&port) && self.look_up(name).await.contains(&ip),
                Pattern::Socket(_) => false,
            };
            if fits {
                return true;
            }
        }
        false
    }

    /// The addresses of a name, from one look-up that all the calls of a batch share.
    fn look_up(&self, host: &str) -> Lookup {
        let mut lookups = lock(&self.lookups);
        if let Some((_, lookup)) = lookups.get(host).filter(|(began, _)| began.elapsed() < LOOKUP_LIFETIME) {
            return lookup.clone();
        }
        if lookups.len() >= MAX_LOOKUPS {
            lookups.clear();
        }
        let (client, address) = (self.client.clone(), Address::from(host));
        let lookup = async move {
            let pinned = client.each_ip([address]).await;
            pinned.iter().filter_map(|address| Some(address.endpoint().ok()?.pinned_ip()?.to_canonical())).collect()
        };
        let lookup = lookup.boxed().shared();
        lookups.insert(host.to_owned(), (Instant::now(), lookup.clone()));
        lookup
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::atomic::{AtomicUsize, Ordering};

    /// Dials nothing, and answers with the IP address that it was told to dial.
    struct Mirror;

    #[async_trait]
    impl Transport for Mirror {
        async fn unary(&self, attempt: Attempt) -> Result<Reply, Failure> {
            Ok(Reply::new(attempt.address.endpoint().unwrap().pinned_ip().map_or(String::new(), |ip| ip.to_string())))
        }
    }

    /// What a call to each address dials, where a name's first look-up gives two addresses, and later ones a third.
    async fn dialled<const N: usize>(allowed: &str, addresses: [&str; N]) -> Vec<Result<String, Code>> {
        let lookups = AtomicUsize::new(0);
        let resolver = move |_| {
            let ips = if lookups.fetch_add(1, Ordering::Relaxed) == 0 {
                &["127.0.0.2", "127.0.1.1"][..]
            } else {
                &["127.0.0.3"]
            };
            std::future::ready(Ok(ips.iter().map(|ip| ip.parse().unwrap()).collect()))
        };
        let client = Client::builder().resolver(resolver).register("mirror", || Ok(Arc::new(Mirror))).build().unwrap();
        let guarded =
            protocols(&client, Some(vec![allowed.parse().unwrap()]), &Arc::new(Metrics::new())).get("mirror").unwrap();
        let mut results = Vec::new();
        for address in addresses {
            let result = guarded.unary(Attempt::new(address, "pkg.Service/Method", "")).await;
            results.push(
                result
                    .map(|reply| String::from_utf8_lossy(&reply.message).into())
                    .map_err(|failure| failure.status.code()),
            );
        }
        results
    }

    const DENIED: Result<String, Code> = Err(Code::PermissionDenied);

    #[tokio::test]
    async fn only_the_address_that_was_checked_is_dialled() {
        let results = dialled("127.0.1.0/24:80", ["a.test:80", "a.test:81", "b.test:80"]).await;
        assert_eq!(results, [Ok("127.0.1.1".to_owned()), DENIED, DENIED]);
    }

    #[tokio::test]
    async fn a_name_allows_what_it_resolves_to() {
        let results = dialled("a.test", ["a.test:1", "127.0.1.1:2", "b.test:1"]).await;
        assert_eq!(results, [Ok("127.0.0.2".to_owned()), Ok(String::new()), DENIED]);
    }

    #[tokio::test]
    async fn an_ipv6_network_does_not_cover_ipv4() {
        assert_eq!(dialled("::/0", ["[::ffff:127.0.0.2]:1", "[::1]:1"]).await, [DENIED, Ok(String::new())]);
    }
}
