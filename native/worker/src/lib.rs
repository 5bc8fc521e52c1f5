//! A worker inside TensorFlow's distributed runtime.
//!
//! A stock master places a graph's nodes on [`Worker`]s and drives their steps.
//!
//! ```
//! use allcall::worker::{Cluster, Worker};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), allcall::Status> {
//! let cluster = Cluster::new("allcall", 0).with_task("chief", 0, "127.0.0.1:2222".parse()?);
//! let server = Worker::new(cluster).listen("127.0.0.1:0").allow(["127.0.0.1:9000-9099".parse()?]).bind().await?;
//! println!("listening on {}", server.address());
//! # let stop = async {};
//! server.serve(stop).await
//! # }
//! ```

mod allowlist;
mod cluster;
mod destination;
mod metrics;
mod peers;
mod recent_ids;
mod reply;
mod reply_limit;
mod request_reader;
mod routes;
mod run_graph;
mod server;
mod service;
mod sessions;
mod stats_protos;

pub use cluster::Cluster;
pub use destination::Destination;
pub use server::Server;
pub use service::WorkerService;

use allcall_client::Client;
use allcall_core::graph::{GraphManager, GraphOptions};
use allcall_core::{Code, Status};
use metrics::Metrics;
use request_reader::RequestReader;
use sessions::Sessions;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use tokio::net::TcpListener;
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::Semaphore;
use tonic::transport::{Certificate, Identity, ServerTlsConfig};

/// The settings of a worker.
///
/// A worker makes calls for whoever reaches it, so it only listens beyond loopback once
/// [`allow`](Self::allow) has said what those calls may reach.
#[derive(Debug)]
#[must_use]
pub struct Worker {
    cluster: Cluster,
    graphs: GraphOptions,
    client: Option<Client>,
    peer_client: Option<Client>,
    allowed: Option<Vec<Destination>>,
    listen: Option<String>,
    metrics: Option<String>,
    identity: Option<Identity>,
    client_ca: Option<Certificate>,
    max_sessions: usize,
    max_message_bytes: usize,
    max_reading_bytes: Option<usize>,
    session_expiry: Duration,
    grace: Duration,
}

impl Worker {
    /// A worker for the cluster's own task, with the defaults that each method states.
    pub fn new(cluster: Cluster) -> Self {
        Self {
            cluster,
            graphs: GraphOptions::new(),
            client: None,
            peer_client: None,
            allowed: None,
            listen: None,
            metrics: None,
            identity: None,
            client_ca: None,
            max_sessions: 1000,
            max_message_bytes: 512 << 20,
            max_reading_bytes: None,
            session_expiry: Duration::from_secs(24 * 60 * 60),
            grace: Duration::from_secs(25),
        }
    }

    /// Its devices, ops and limits on graphs, steps and bytes. The task, peers and protocols are set by the worker.
    pub fn graphs(self, options: GraphOptions) -> Self {
        Self { graphs: options, ..self }
    }

    /// The client for the calls that graphs make, with its TLS, limits and headers.
    pub fn client(self, client: Client) -> Self {
        Self { client: Some(client), ..self }
    }

    /// The client that fetches tensors from other tasks. Defaults to plaintext, as TensorFlow's workers are.
    pub fn peer_client(self, client: Client) -> Self {
        Self { peer_client: Some(client), ..self }
    }

    /// Lets graphs call these destinations and no others, which fail as PERMISSION_DENIED.
    pub fn allow(mut self, destinations: impl IntoIterator<Item = Destination>) -> Self {
        self.allowed.get_or_insert_default().extend(destinations);
        self
    }

    /// The `host:port` to listen on. Defaults to the task's address in the cluster.
    pub fn listen(self, address: impl Into<String>) -> Self {
        Self { listen: Some(address.into()), ..self }
    }

    /// The `host:port` on which to serve Prometheus metrics, at `/metrics`. Defaults to none.
    pub fn metrics(self, address: impl Into<String>) -> Self {
        Self { metrics: Some(address.into()), ..self }
    }

    /// Serves TLS with this certificate chain and key, in PEM.
    pub fn tls(self, certificate: impl AsRef<[u8]>, key: impl AsRef<[u8]>) -> Self {
        Self { identity: Some(Identity::from_pem(certificate, key)), ..self }
    }

    /// Only accepts clients with a certificate from this authority, in PEM. It needs [`tls`](Self::tls).
    pub fn client_ca(self, authority: impl AsRef<[u8]>) -> Self {
        Self { client_ca: Some(Certificate::from_pem(authority)), ..self }
    }

    /// Most sessions open at a time. Defaults to 1,000.
    pub fn max_sessions(self, sessions: usize) -> Self {
        Self { max_sessions: sessions, ..self }
    }

    /// Most bytes in one request, or in one tensor from a client or another task. Defaults to 512 MiB.
    pub fn max_message_bytes(self, bytes: usize) -> Self {
        Self { max_message_bytes: bytes, ..self }
    }

    /// Most bytes in all the requests that are being read. One that would pass it is RESOURCE_EXHAUSTED. Defaults to
    /// twice [`max_message_bytes`](Self::max_message_bytes).
    ///
    /// Requests of up to 64 KiB share another 64 MiB. The tensors that are being read from other tasks may take as many
    /// bytes again, and wait for room.
    pub fn max_reading_bytes(self, bytes: usize) -> Self {
        Self { max_reading_bytes: Some(bytes), ..self }
    }

    /// How long a session is kept after its last request. Defaults to a day.
    pub fn session_expiry(self, idle: Duration) -> Self {
        Self { session_expiry: idle, ..self }
    }

    /// How long running steps get to finish when the server stops. Defaults to 25 seconds.
    pub fn grace(self, grace: Duration) -> Self {
        Self { grace, ..self }
    }

    /// The service alone, for a tonic server of your own. You must then restrict who can reach it, and call
    /// [`WorkerService::expire`] from time to time.
    ///
    /// ```
    /// # use allcall::worker::{Cluster, Worker};
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let stop = async {};
    /// let service = Worker::new(Cluster::default()).into_service()?;
    /// tonic::transport::Server::builder().serve_with_shutdown("127.0.0.1:0".parse()?, service, stop).await?;
    /// # Ok(())
    /// # }
    /// ```
    pub fn into_service(self) -> Result<WorkerService, Status> {
        self.cluster.check()?;
        let (client, metrics) = (self.client.unwrap_or_default(), Arc::new(Metrics::new()));
        let options = self.graphs.task(&self.cluster.job, self.cluster.task).around_long_ops(run_long_op);
        let max_reading_bytes = self.max_reading_bytes.unwrap_or(self.max_message_bytes.saturating_mul(2));
        let peer_client = self.peer_client.unwrap_or_default();
        let peers = peers::ClusterPeers::new(self.cluster, &peer_client, self.max_message_bytes, max_reading_bytes);
        let options = options.peers(Arc::new(peers)).protocols(allowlist::protocols(&client, self.allowed, &metrics));
        Ok(WorkerService(Arc::new(service::WorkerState {
            graphs: GraphManager::new(&client, options),
            requests: RequestReader::new(self.max_message_bytes, max_reading_bytes),
            graph_checks: Arc::new(Semaphore::new(service::CHECK_PERMITS)),
            sessions: Mutex::new(Sessions::new(self.max_sessions)),
            partial_runs: Mutex::default(),
            recent_runs: Mutex::default(),
            recent_receives: Mutex::default(),
            recent_clean_ups: Mutex::default(),
            metrics,
            max_message_bytes: self.max_message_bytes,
            session_expiry: self.session_expiry,
            stopping: false.into(),
        })))
    }

    /// Starts listening. An address beyond loopback is FAILED_PRECONDITION without [`allow`](Self::allow),
    /// and one that cannot be listened on is UNAVAILABLE.
    pub async fn bind(mut self) -> Result<Server, Status> {
        self.cluster.check()?;
        let transport = self.transport()?;
        let address = match self.listen.take() {
            Some(address) => address,
            None => {
                let own = self.cluster.own_address()?;
                if own.endpoint()?.unix_path().is_some() {
                    return Err(cannot_listen(
                        &own.to_string(),
                        &std::io::Error::other("a worker listens only on TCP"),
                    ));
                }
                own.endpoint()?.authority().to_owned()
            }
        };
        let candidates = resolve(&address).await?;
        if self.allowed.is_none() && !candidates.iter().all(|socket| socket.ip().to_canonical().is_loopback()) {
            let message = format!("{address} is beyond loopback, and no destinations are listed that graphs may call");
            return Err(Status::new(Code::FailedPrecondition, message));
        }
        let listener = listen(&address, &candidates).await?;
        // Debian gives a host's own name the address 127.0.1.1. A master on another host would then wait for this
        // worker for ever.
        let is_meant = address.parse::<SocketAddr>().is_ok() || address.contains("localhost");
        if !is_meant && listener.local_addr().is_ok_and(|socket| socket.ip().is_loopback()) {
            tracing::warn!(address, "this name resolves to loopback, which other hosts cannot reach");
        }
        let metrics = match &self.metrics {
            Some(address) => Some(listen(address, &resolve(address).await?).await?),
            None => None,
        };
        Ok(Server { transport, listener, metrics, grace: self.grace, service: self.into_service()? })
    }

    fn transport(&mut self) -> Result<tonic::transport::Server, Status> {
        let server = tonic::transport::Server::builder();
        let tls = match (self.identity.take(), self.client_ca.take()) {
            (None, None) => return Ok(server),
            (None, Some(_)) => {
                return Err(Status::invalid_argument("checking clients needs the worker's own certificate and key"));
            }
            (Some(identity), None) => ServerTlsConfig::new().identity(identity),
            (Some(identity), Some(authority)) => ServerTlsConfig::new().identity(identity).client_ca_root(authority),
        };
        // Without a limit, a client that never finishes its handshake would hold its socket for ever.
        server.tls_config(tls.timeout(Duration::from_secs(20))).map_err(|error| {
            let cause = std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string);
            Status::invalid_argument(format!("cannot use the worker's certificates: {cause}"))
        })
    }
}

/// Runs a long op. Its thread may also be polling the sockets, so tokio first moves that work to another thread.
fn run_long_op(op: &mut dyn FnMut()) {
    match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
        Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(op),
        _ => op(),
    }
}

fn cannot_listen(address: &str, error: &std::io::Error) -> Status {
    Status::new(Code::Unavailable, format!("cannot listen on {address}: {error}"))
}

async fn resolve(address: &str) -> Result<Vec<SocketAddr>, Status> {
    let mut found: Vec<_> =
        tokio::net::lookup_host(address).await.map_err(|error| cannot_listen(address, &error))?.collect();
    // Only one is bound, and every client can reach an IPv4 one.
    found.sort_by_key(SocketAddr::is_ipv6);
    Ok(found)
}

async fn listen(address: &str, candidates: &[SocketAddr]) -> Result<TcpListener, Status> {
    TcpListener::bind(candidates).await.map_err(|error| cannot_listen(address, &error))
}

/// Locks a mutex whose contents stay valid whatever a panicking holder was doing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
