//! The entry point on WebAssembly, with the same names as the native one.

use allcall_core::{Dispatcher, Options, Registry, Status, Transport};
use allcall_transports::{Fetch, JsClock, JsSpawner};
use std::{fmt, ops::Deref, sync::Arc};

type Factory = Box<dyn Fn() -> Result<Arc<dyn Transport>, Status>>;

/// Makes batches of gRPC-Web calls from a page, a worker or Node. It is cheap to clone.
///
/// The methods that run batches come from [`Dispatcher`].
#[derive(Clone, Debug)]
pub struct Client(Dispatcher);

impl Client {
    /// A client with the defaults: gRPC-Web over `fetch`, with TLS except on loopback.
    pub fn new() -> Self {
        Self::builder().build().expect("the default protocol is registered")
    }

    /// Starts a client with other settings for its requests.
    pub fn builder() -> ClientBuilder {
        ClientBuilder::default()
    }

    /// A client on the same transports, with its batches' options changed by `change`.
    #[must_use]
    pub fn with(&self, change: impl FnOnce(Options) -> Options) -> Self {
        Self(self.0.with(change))
    }
}

/// A client on another dispatcher's clock, transports and options, such as those of `allcall::sim`.
impl From<Dispatcher> for Client {
    fn from(dispatcher: Dispatcher) -> Self {
        Self(dispatcher)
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
        &self.0
    }
}

/// Sets up a [`Client`]'s transports. For the limits and policies of its batches, see [`Client::with`].
#[derive(Default)]
#[must_use]
pub struct ClientBuilder {
    protocol: Option<String>,
    own_protocols: Vec<(String, Factory)>,
    fetch: Fetch,
    tls: Option<bool>,
}

impl ClientBuilder {
    /// The name of the protocol that calls use. Defaults to `grpc-web`; features of the same names add
    /// `connect` and `grpc-web-tonic`.
    pub fn protocol(self, name: impl Into<String>) -> Self {
        Self { protocol: Some(name.into()), ..self }
    }

    /// Adds a protocol, or replaces the one of that name. `factory` runs once, when it is first needed.
    pub fn register(
        mut self,
        name: impl Into<String>,
        factory: impl Fn() -> Result<Arc<dyn Transport>, Status> + 'static,
    ) -> Self {
        self.own_protocols.push((name.into(), Box::new(factory)));
        self
    }

    /// Whether addresses without a scheme mean `https` or `http`. By default they mean `https`, except on loopback.
    pub fn tls(self, tls: bool) -> Self {
        Self { tls: Some(tls), ..self }
    }

    /// The transport of the `grpc-web` and `connect` protocols, for a `fetch` of your own, credentials or a limit for each origin.
    pub fn fetch(self, fetch: Fetch) -> Self {
        Self { fetch, ..self }
    }

    /// Makes the client. An unknown protocol is an INVALID_ARGUMENT error.
    pub fn build(self) -> Result<Client, Status> {
        let mut registry = Registry::new();
        let (mut fetch, tls) = (self.fetch, self.tls);
        if let Some(tls) = tls {
            fetch = fetch.tls(tls);
        }
        #[cfg(feature = "connect")]
        let connect = fetch.clone().connect();
        registry.register("grpc-web", move || Ok(Arc::new(fetch.clone())));
        #[cfg(feature = "connect")]
        registry.register("connect", move || Ok(Arc::new(connect.clone())));
        #[cfg(feature = "grpc-web-tonic")]
        registry.register("grpc-web-tonic", move || {
            let mut transport = allcall_transports::TonicWeb::new();
            if let Some(tls) = tls {
                transport = transport.tls(tls);
            }
            Ok(Arc::new(transport))
        });
        for (name, factory) in self.own_protocols {
            registry.register(name, factory);
        }
        let dispatcher =
            Dispatcher::new(registry, self.protocol.as_deref().unwrap_or("grpc-web"), Arc::new(JsClock::new()))?;
        Ok(Client(dispatcher.with_spawner(Arc::new(JsSpawner))))
    }
}

impl fmt::Debug for ClientBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientBuilder").field("protocol", &self.protocol).finish_non_exhaustive()
    }
}
