//! The settings of a client's connections.

use crate::{Client, logged};
use allcall_core::wire::Protocol;
use allcall_core::{Dispatcher, Registry, Status, Transport};
use allcall_transports::{DialOptions, Dialer, Executor, Http2, Pem, PoolOptions, Resolver, TokioClock};
use std::{fmt, num::NonZeroUsize, path::PathBuf, sync::Arc, time::Duration};

type Factory = Box<dyn Fn() -> Result<Arc<dyn Transport>, Status> + Send + Sync>;

/// Sets up a [`Client`]'s connections. For the limits and policies of its batches, see [`Client::with`].
///
/// Each setting about certificates implies [`tls(true)`](Self::tls).
///
/// ```
/// use allcall::Client;
/// use std::time::Duration;
///
/// let client = Client::builder().tls(false).connect_timeout(Duration::from_secs(2)).build()?;
///
/// let error = Client::builder().ca_file("missing.pem").build().unwrap_err();
/// assert!(error.message().starts_with("cannot use the CA certificate missing.pem"));
/// # Ok::<(), allcall::Status>(())
/// ```
#[derive(Default)]
#[must_use]
pub struct ClientBuilder {
    protocol: Option<String>,
    own_protocols: Vec<(String, Factory)>,
    dial: DialOptions,
    pool: PoolOptions,
}

impl ClientBuilder {
    /// The name of the protocol that calls use. Defaults to `grpc`; features of the same names add
    /// `grpc-tonic`, `grpc-web` and `connect`.
    pub fn protocol(mut self, name: impl Into<String>) -> Self {
        self.protocol = Some(name.into());
        self
    }

    /// Adds a protocol, or replaces the one of that name. `factory` runs once, when it is first needed.
    pub fn register(
        mut self,
        name: impl Into<String>,
        factory: impl Fn() -> Result<Arc<dyn Transport>, Status> + Send + Sync + 'static,
    ) -> Self {
        self.own_protocols.push((name.into(), Box::new(factory)));
        self
    }

    /// Whether addresses without a scheme use TLS or plaintext. By default they use TLS, except on
    /// loopback and over unix sockets.
    pub fn tls(mut self, tls: bool) -> Self {
        self.dial.tls = Some(tls);
        self
    }

    /// Trusts the certificates in a PEM file, in place of the system's. It can be given several times.
    ///
    /// A server's own self-signed certificate serves too.
    pub fn ca_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.dial.roots.push(Pem::File(path.into()));
        self
    }

    /// As [`ca_file`](Self::ca_file), from memory.
    pub fn ca_pem(mut self, pem: impl Into<Vec<u8>>) -> Self {
        self.dial.roots.push(Pem::Text(pem.into()));
        self
    }

    /// The client's certificate chain and private key, for mutual TLS, from PEM or DER files. For a PKCS #12
    /// file, give it as both.
    pub fn identity_files(mut self, certificate: impl Into<PathBuf>, key: impl Into<PathBuf>) -> Self {
        self.dial.identity = Some((Pem::File(certificate.into()), Pem::File(key.into())));
        self
    }

    /// As [`identity_files`](Self::identity_files), from memory.
    pub fn identity_pem(mut self, certificate: impl Into<Vec<u8>>, key: impl Into<Vec<u8>>) -> Self {
        self.dial.identity = Some((Pem::Text(certificate.into()), Pem::Text(key.into())));
        self
    }

    /// Opens an encrypted key or a PKCS #12 file.
    pub fn passphrase(mut self, passphrase: impl Into<Vec<u8>>) -> Self {
        self.dial.passphrase = Some(passphrase.into());
        self
    }

    /// The `:authority` or `Host` of every request, for a proxy that routes by it. It does not imply TLS. Defaults to
    /// [`server_name`](Self::server_name), or else to each address's host and port.
    pub fn authority(mut self, authority: impl Into<String>) -> Self {
        self.dial.authority = Some(authority.into());
        self
    }

    /// Sends every TCP connection through a forward proxy: `http://` or `https://` for HTTP's `CONNECT`, or
    /// `socks5://`, each with or without `user:password@`. With `none`, connections are direct.
    ///
    /// By default, the variables `grpc_proxy`, `HTTPS_PROXY` and `NO_PROXY` decide, and loopback is direct.
    pub fn proxy(mut self, url: impl Into<String>) -> Self {
        self.dial.proxy = Some(url.into());
        self
    }

    /// Whether the secrets of TLS connections are appended to the file that the variable `SSLKEYLOGFILE` names, so that
    /// Wireshark can read them. Defaults to false.
    pub fn key_log(mut self, key_log: bool) -> Self {
        self.dial.key_log = key_log;
        self
    }

    /// Gives `log` a line for each step of a dial, for each attempt's start, headers and end, and for a connection's end.
    ///
    /// The lines are for people, and their wording may change. Headers that look like secrets are masked. A line may hold
    /// what a server said, so escape it as any other input.
    pub fn log(mut self, log: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.dial.log = Some(Arc::new(log));
        self
    }

    /// The name to ask TLS servers for and to find in their certificates. Defaults to the host of
    /// [`authority`](Self::authority), or else of each address.
    pub fn server_name(mut self, name: impl Into<String>) -> Self {
        self.dial.server_name = Some(name.into());
        self
    }

    /// Whether any server's certificate is accepted, so that anyone on the way can pose as the
    /// server. Defaults to false.
    pub fn insecure(mut self, insecure: bool) -> Self {
        self.dial.insecure = insecure;
        self
    }

    /// The time for one dial, over DNS, TCP, a proxy, TLS and HTTP/2's settings. Defaults to 20 seconds.
    pub fn connect_timeout(mut self, timeout: Duration) -> Self {
        self.dial.connect_timeout = timeout;
        self
    }

    /// Most connections that each built-in protocol has open at once, at least 1. Defaults to three quarters of the
    /// process's limit on open files, and no more than 16,384.
    ///
    /// At the limit, a call that needs a new connection closes an idle one, or waits for one with its
    /// timeout paused. A client that is used on several runtimes has this many on each.
    pub fn max_connections(mut self, limit: usize) -> Self {
        self.pool.max_connections = NonZeroUsize::new(limit.max(1));
        self
    }

    /// Opens this many connections to each address, at least 1, and spreads its calls over them. That also spreads
    /// them over the servers behind a TCP balancer.
    ///
    /// By default an address gets one connection, and more only while calls wait for its server's limit on streams.
    pub fn connections(mut self, count: usize) -> Self {
        self.pool.per_address = NonZeroUsize::new(count.max(1));
        self
    }

    /// Pings an HTTP/2 server that has been silent for this long, at least a second, while calls are open. If it does
    /// not answer in as long again, or in 20 seconds, those calls fail as UNAVAILABLE. By default no pings are sent.
    ///
    /// Most gRPC servers allow a ping every five minutes, and close a connection that sends more. Later connections to
    /// that address then ping half as often.
    pub fn keepalive(mut self, silence: impl Into<Option<Duration>>) -> Self {
        self.pool.keepalive = silence.into().map(|silence| silence.max(Duration::from_secs(1)));
        self
    }

    /// Finds the IP addresses of names, in place of the system's resolver. See [`Client::each_ip`] for an example.
    pub fn resolver(mut self, resolver: impl Resolver) -> Self {
        self.dial.resolver = Arc::new(resolver);
        self
    }

    /// Makes the client, which needs no runtime yet.
    ///
    /// An unknown protocol, or a certificate, key, authority or proxy URL that cannot be used, is an INVALID_ARGUMENT error.
    pub fn build(self) -> Result<Client, Status> {
        let (dialer, executor) = (Dialer::new(self.dial)?, Executor::new());
        let mut registry = built_in_protocols(&dialer, &executor, self.pool);
        for (name, factory) in self.own_protocols {
            registry.register(name, factory);
        }
        if let Some(log) = dialer.log() {
            registry = logged::logging(&registry, log);
        }
        let protocol = self.protocol.as_deref().unwrap_or("grpc");
        let dispatcher = Dispatcher::new(registry, protocol, Arc::new(TokioClock::new()))?;
        Ok(Client { dispatcher: dispatcher.with_spawner(Arc::new(executor)), dialer })
    }
}

fn built_in_protocols(dialer: &Dialer, executor: &Executor, pool: PoolOptions) -> Registry {
    let mut registry = Registry::new();
    let mut add = |name, transport: Arc<dyn Transport>| registry.register(name, move || Ok(transport.clone()));
    add("grpc", Arc::new(Http2::new(Protocol::Grpc, dialer.clone(), executor.clone(), pool)));
    #[cfg(feature = "grpc-tonic")]
    add(
        "grpc-tonic",
        Arc::new(allcall_transports::TonicChannels::new(Protocol::Grpc, dialer.clone(), executor.clone(), pool)),
    );
    #[cfg(feature = "grpc-web")]
    add(
        "grpc-web",
        Arc::new(allcall_transports::Http1::new(Protocol::GrpcWeb, dialer.clone(), executor.clone(), pool)),
    );
    #[cfg(feature = "connect")]
    add("connect", Arc::new(allcall_transports::Connect::new(dialer.clone(), executor.clone(), pool)));
    registry
}

impl fmt::Debug for ClientBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientBuilder")
            .field("protocol", &self.protocol)
            .field("dial", &self.dial)
            .finish_non_exhaustive()
    }
}
