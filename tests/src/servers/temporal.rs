//! Temporal's development server.

use super::process::http_get;
use super::{Process, free_port, tool};

/// A Temporal server with reflection and the namespace `default`.
pub struct Temporal {
    /// The gRPC port, as `127.0.0.1:PORT`.
    pub address: String,
    /// The server's process.
    pub process: Process,
}

impl Temporal {
    /// Starts a server, and waits until its namespace exists.
    pub fn start() -> Self {
        let [grpc, http, metrics] = [(); 3].map(|()| free_port().to_string());
        let mut temporal = tool("servers", "temporal");
        temporal
            .args(["server", "start-dev", "--headless", "--ip", "127.0.0.1", "--disable-config-file"])
            .args(["--port", &grpc, "--http-port", &http, "--metrics-port", &metrics])
            .args(["--dynamic-config-value", "frontend.enableServerVersionCheck=false"])
            .env("TEMPORAL_VERSION_CHECK_DISABLED", "1");
        let mut process = Process::start(&mut temporal);
        let namespace = || http_get(&format!("127.0.0.1:{http}"), "/api/v1/namespaces/default");
        process.wait_until(|_| namespace().is_some_and(|reply| reply.contains("NAMESPACE_STATE_REGISTERED")));
        Self { address: format!("127.0.0.1:{grpc}"), process }
    }
}
