//! The entry point for native programs.

use crate::ClientBuilder;
use allcall_core::{Address, Dispatcher, Options};
use allcall_transports::Dialer;
use futures_util::{StreamExt, stream};
use std::ops::Deref;

/// Names that [`Client::each_ip`] looks up at once.
const LOOKUPS_AT_ONCE: usize = 64;

/// Makes batches of gRPC calls. It is cheap to clone, and clones share their connections.
///
/// The methods that run batches come from [`Dispatcher`]. Connections are made when calls need
/// them, and closed after a minute without calls or when the last clone is dropped.
#[derive(Clone, Debug)]
pub struct Client {
    pub(crate) dispatcher: Dispatcher,
    pub(crate) dialer: Dialer,
}

impl Client {
    /// A client with the defaults: gRPC over HTTP/2, with TLS and the system's roots except on loopback.
    pub fn new() -> Self {
        Self::builder().build().expect("the defaults name no file and no unknown protocol")
    }

    /// Starts a client with other settings for its connections.
    pub fn builder() -> ClientBuilder {
        ClientBuilder::default()
    }

    /// A client on the same connections, with its batches' options changed by `change`.
    ///
    /// ```
    #[doc = include_str!("doctest_server.txt")]
    /// use allcall::{Batch, Client};
    /// use std::time::Duration;
    ///
    /// let client = Client::new().with(|options| options.timeout(Duration::from_secs(10)).retries(2));
    /// let responses = client.responses(Batch::cross([first, second], "demo.Echo/Say", ["a", "b"])?).await?;
    /// assert_eq!(responses, ["a", "a", "b", "b"]);
    /// # Ok(()) }
    /// ```
    #[must_use]
    pub fn with(&self, change: impl FnOnce(Options) -> Options) -> Self {
        Self { dispatcher: self.dispatcher.with(change), dialer: self.dialer.clone() }
    }

    /// Replaces each name by one address for each IP that it resolves to, as for a Kubernetes
    /// headless service. The name stays in use for TLS and as the authority.
    ///
    /// A name's IPs are sorted, so that the result does not follow the resolver's rotation. A name
    /// that does not resolve within the connect timeout stays as it is, and its calls report why.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), allcall::Status> {
    /// let resolver = |_name| async { Ok(vec![[127, 0, 0, 3].into(), [127, 0, 0, 2].into()]) };
    /// let client = allcall::Client::builder().resolver(resolver).build()?;
    /// let members = client.each_ip(["etcd.test:2379"]).await;
    /// assert_eq!([members[0].as_str(), members[1].as_str()], ["127.0.0.2:2379", "127.0.0.3:2379"]);
    /// # Ok(()) }
    /// ```
    pub async fn each_ip(&self, addresses: impl IntoIterator<Item = impl Into<Address>>) -> Vec<Address> {
        let addresses = addresses.into_iter().flat_map(|address| address.into().replicas().to_vec());
        let lookups: Vec<_> = addresses.map(|address| self.pinned_to_each_ip(address)).collect();
        stream::iter(lookups).buffered(LOOKUPS_AT_ONCE).concat().await
    }

    async fn pinned_to_each_ip(&self, address: Address) -> Vec<Address> {
        let Ok(endpoint) = address.endpoint() else { return vec![address] };
        let mut ips = self.dialer.look_up(endpoint).await;
        ips.sort();
        let pinned: Vec<_> = ips.into_iter().filter_map(|ip| address.pinned_to(ip).ok()).collect();
        if pinned.is_empty() { vec![address] } else { pinned }
    }
}

/// A client on another dispatcher's clock, transports and options, such as those of `allcall::sim`.
/// [`each_ip`](Client::each_ip) still asks the system's resolver.
impl From<Dispatcher> for Client {
    fn from(dispatcher: Dispatcher) -> Self {
        Self { dispatcher, ..Self::new() }
    }
}

impl Default for Client {
    fn default() -> Self {
        Self::new()
    }
}

impl Deref for Client {
    type Target = Dispatcher;

    fn deref(&self) -> &Dispatcher {
        &self.dispatcher
    }
}
