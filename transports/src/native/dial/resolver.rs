//! From a name to IP addresses.

use allcall_core::BoxFuture;
use std::sync::{Arc, LazyLock};
use std::{io, net::IpAddr};

/// Finds the IP addresses of a name. Any `Fn(String)` that returns such a future is one.
pub trait Resolver: Send + Sync + 'static {
    /// The addresses of `host`, in the order in which to try them. It is never given an IP address.
    fn resolve(&self, host: String) -> BoxFuture<'static, io::Result<Vec<IpAddr>>>;
}

impl<F, Lookup> Resolver for F
where
    F: Fn(String) -> Lookup + Send + Sync + 'static,
    Lookup: Future<Output = io::Result<Vec<IpAddr>>> + Send + 'static,
{
    fn resolve(&self, host: String) -> BoxFuture<'static, io::Result<Vec<IpAddr>>> {
        Box::pin(self(host))
    }
}

pub(super) static SYSTEM: LazyLock<Arc<dyn Resolver>> = LazyLock::new(|| Arc::new(system));

async fn system(host: String) -> io::Result<Vec<IpAddr>> {
    // RFC 6761: these are always loopback. Calls to them are plaintext, so DNS must have no say.
    let is_subdomain_of_localhost = host.trim_end_matches('.').ends_with(".localhost");
    let host = if is_subdomain_of_localhost { "localhost" } else { &host };
    Ok(tokio::net::lookup_host((host, 0)).await?.map(|found| found.ip()).collect())
}
