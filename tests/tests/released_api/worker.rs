//! The released items of `allcall::worker`.

use crate::*;
use allcall::graph::GraphOptions;
use allcall::worker::{Cluster, Destination, Server, Worker, WorkerService};
use allcall::{Address, Client, Status};

mod cluster {
    use super::*;
    implements!(Cluster: AutoTraits, Clone, Debug, PartialEq, Eq, Default);
    fn new(job: impl Into<String>, task: u32) -> Cluster {
        Cluster::new(job, task)
    }
    fn from_tf_config(json: &str) -> Result<Cluster, Status> {
        Cluster::from_tf_config(json)
    }
    fn with_task(this: Cluster, job: &str, task: u32, address: Address) -> Cluster {
        this.with_task(job, task, address)
    }
    fn with_own_job(this: Cluster, job: impl Into<String>) -> Cluster {
        this.with_own_job(job)
    }
    fn with_own_task(this: Cluster, task: u32) -> Cluster {
        this.with_own_task(task)
    }
}

mod destination {
    use super::*;
    implements!(Destination: AutoTraits, Clone, Debug, PartialEq, Eq, FromStr<Err = Status>);
}

mod server {
    use super::*;
    implements!(Server: Send, Sync, Unpin, Debug);
    fn address(this: &Server) -> SocketAddr {
        this.address()
    }
    fn metrics_address(this: &Server) -> Option<SocketAddr> {
        this.metrics_address()
    }
    async fn serve(this: Server, stop: impl Future<Output = ()>) -> Result<(), Status> {
        this.serve(stop).await
    }
}

mod worker_service {
    use super::*;
    implements!(WorkerService: Send, Sync, Unpin, tonic::server::NamedService, tower_service::Service<http::Request<tonic::body::Body>, Response = http::Response<tonic::body::Body>, Error = std::convert::Infallible, Future = Pin<Box<dyn Future<Output = Result<http::Response<tonic::body::Body>, std::convert::Infallible>> + Send>>>, Clone, Debug);
    fn metrics(this: &WorkerService) -> String {
        this.metrics()
    }
    fn expire(this: &WorkerService) {
        this.expire()
    }
}

mod worker {
    use super::*;
    implements!(Worker: Send, Sync, Unpin, Debug);
    fn new(cluster: Cluster) -> Worker {
        Worker::new(cluster)
    }
    fn graphs(this: Worker, options: GraphOptions) -> Worker {
        this.graphs(options)
    }
    fn client(this: Worker, client: Client) -> Worker {
        this.client(client)
    }
    fn peer_client(this: Worker, client: Client) -> Worker {
        this.peer_client(client)
    }
    fn allow(this: Worker, destinations: impl IntoIterator<Item = Destination>) -> Worker {
        this.allow(destinations)
    }
    fn listen(this: Worker, address: impl Into<String>) -> Worker {
        this.listen(address)
    }
    fn metrics(this: Worker, address: impl Into<String>) -> Worker {
        this.metrics(address)
    }
    fn tls(this: Worker, certificate: impl AsRef<[u8]>, key: impl AsRef<[u8]>) -> Worker {
        this.tls(certificate, key)
    }
    fn client_ca(this: Worker, authority: impl AsRef<[u8]>) -> Worker {
        this.client_ca(authority)
    }
    fn max_sessions(this: Worker, sessions: usize) -> Worker {
        this.max_sessions(sessions)
    }
    fn max_message_bytes(this: Worker, bytes: usize) -> Worker {
        this.max_message_bytes(bytes)
    }
    fn session_expiry(this: Worker, idle: Duration) -> Worker {
        this.session_expiry(idle)
    }
    fn grace(this: Worker, grace: Duration) -> Worker {
        this.grace(grace)
    }
    fn into_service(this: Worker) -> Result<WorkerService, Status> {
        this.into_service()
    }
    async fn bind(this: Worker) -> Result<Server, Status> {
        send(this.bind()).await
    }
}
