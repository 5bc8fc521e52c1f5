//! A cheap HTTP/2 echo server that keeps count, for load and fault tests, with proxies to put before it.
//!
//! Everything here listens on loopback, runs on a thread of its own, and stops when it is dropped.

mod background;
mod proxy;
mod serve;
mod soak;
mod tally;

pub use proxy::Proxy;
pub use soak::{Soaked, soak};
pub use tally::Tally;

use allcall::{Address, Bytes, Call, encode};
use background::Background;
use rustls::ServerConfig;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use std::net::TcpListener;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

/// The server answers any method. This one is in `tests/benchmark/echo.proto`.
pub const METHOD: &str = "echo.Echo/Say";

/// A request. The reply is the request itself, unless it asks for something else.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Order {
    /// The call's number in the server's [`Tally`].
    #[prost(uint32, tag = "1")]
    pub id: u32,
    /// How long to wait before answering.
    #[prost(uint32, tag = "2")]
    pub delay_ms: u32,
    /// Answer with this many zeros.
    #[prost(uint32, tag = "3")]
    pub reply_size: u32,
    /// Answer this many times, as a server stream.
    #[prost(uint32, tag = "4")]
    pub replies: u32,
    /// Any bytes.
    #[prost(bytes = "bytes", tag = "5")]
    pub payload: Bytes,
}

impl Order {
    /// An order that is answered at once.
    pub fn new(id: u32) -> Self {
        Self { id, ..Self::default() }
    }

    /// An order that is answered after `delay_ms`.
    pub fn slow(id: u32, delay_ms: u32) -> Self {
        Self { id, delay_ms, ..Self::default() }
    }

    /// The call that sends it.
    pub fn to(&self, address: impl Into<Address>) -> Call {
        Call::new(address, METHOD, encode(self))
    }
}

/// How a server behaves. The default is healthy, in plaintext, with h2's own guards.
#[derive(Clone, Default)]
pub struct Behaviour {
    /// The limit on streams that it announces.
    pub max_streams: Option<u32>,
    /// Added to each order's delay.
    pub delay: Duration,
    /// A fault that it causes each time a connection has brought this many more calls.
    pub mishap: Option<(usize, Mishap)>,
    /// Turns off h2's guard against floods of resets.
    pub forgives_resets: bool,
    /// The message that answers every order.
    pub reply: Option<Bytes>,
    /// See [`tls`].
    pub tls: Option<ServerConfig>,
}

/// A fault that the server causes on a connection.
#[derive(Clone, Copy, Debug)]
pub enum Mishap {
    /// Sends GOAWAY, and finishes its calls.
    GoAway,
    /// Closes the socket.
    Cut,
    /// Neither reads nor writes for this long.
    Stall(Duration),
    /// Closes every socket, and listens again after this long.
    Restart(Duration),
}

/// TLS settings that offer HTTP/2, from PEM files.
pub fn tls(certificate: &Path, key: &Path) -> ServerConfig {
    let chain = vec![CertificateDer::from_pem_file(certificate).expect("a certificate")];
    let key = PrivateKeyDer::from_pem_file(key).expect("a key");
    let builder = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().expect("aws-lc has the default versions");
    let mut config = builder.with_no_client_auth().with_single_cert(chain, key).expect("a usable key");
    config.alpn_protocols = vec![b"h2".to_vec()];
    config
}

/// A running server.
pub struct Echo {
    /// Where it listens.
    pub addresses: Vec<Address>,
    tally: Arc<Mutex<Tally>>,
    _background: Background,
}

impl Echo {
    /// A healthy server on one port.
    pub fn healthy() -> Self {
        Self::start(Behaviour::default())
    }

    /// A server on one port.
    pub fn start(behaviour: Behaviour) -> Self {
        Self::start_on(["127.0.0.1:0"], behaviour)
    }

    /// One server that listens on each of `sockets`.
    pub fn start_on(sockets: impl IntoIterator<Item = impl AsRef<str>>, behaviour: Behaviour) -> Self {
        let bind = |socket: &str| TcpListener::bind(socket).unwrap_or_else(|error| panic!("{socket}: {error}"));
        let listeners: Vec<_> = sockets.into_iter().map(|socket| bind(socket.as_ref())).collect();
        let addresses = listeners.iter().map(|listener| listener.local_addr().expect("it is bound").into()).collect();
        Self::run(addresses, behaviour, |server| async move {
            for listener in listeners {
                tokio::spawn(server.clone().listen(listener));
            }
        })
    }

    /// A healthy server on a unix socket.
    #[cfg(unix)]
    pub fn on_unix_socket(path: &Path) -> Self {
        let listener = std::os::unix::net::UnixListener::bind(path).expect("the socket binds");
        Self::on_unix_listener(listener, format!("unix://{}", path.display()).into())
    }

    /// A healthy server on `listener`, which is at `address`.
    #[cfg(unix)]
    pub fn on_unix_listener(listener: std::os::unix::net::UnixListener, address: Address) -> Self {
        Self::run(vec![address], Behaviour::default(), |server| server.listen_unix(listener))
    }

    fn run<Work: Future<Output = ()> + Send + 'static>(
        addresses: Vec<Address>,
        behaviour: Behaviour,
        work: impl FnOnce(Arc<serve::Server>) -> Work,
    ) -> Self {
        let tally = Arc::<Mutex<Tally>>::default();
        let background = Background::start(work(serve::Server::new(behaviour, tally.clone())));
        Self { addresses, tally, _background: background }
    }

    /// The first address.
    pub fn address(&self) -> &Address {
        &self.addresses[0]
    }

    /// The first address's port.
    pub fn port(&self) -> u16 {
        self.address().endpoint().expect("it is a socket's address").port()
    }

    /// What it has seen so far.
    pub fn tally(&self) -> MutexGuard<'_, Tally> {
        Tally::lock(&self.tally)
    }

    /// Waits until the tally shows something, and fails if that takes a minute.
    pub async fn until(&self, has_happened: impl Fn(&Tally) -> bool) {
        let watching = async {
            while !has_happened(&self.tally()) {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(60), watching).await.expect("the server never saw it");
    }
}
