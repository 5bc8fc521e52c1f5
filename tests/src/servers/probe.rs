//! The grpcio server of `fixtures/tensorflow/probe.proto`.

use super::{Process, fixture, free_port, tool};

/// `probe.v1.Probe` on grpcio, with v1alpha reflection.
pub struct Probe {
    /// `127.0.0.1:PORT`.
    pub address: String,
    /// The Python process.
    pub process: Process,
}

impl Probe {
    /// Starts a server that calls itself `name`, and waits until it listens.
    pub fn start(name: &str) -> Self {
        Self::start_on(name, free_port())
    }

    /// As [`Probe::start`], on a given port.
    pub fn start_on(name: &str, port: u16) -> Self {
        let mut python = tool("grpcio", "$GRPCIO_PYTHON");
        python.arg(fixture("tensorflow/probe_server.py")).args(["--name", name, "--port", &port.to_string()]);
        let mut process = Process::start(&mut python);
        process.wait_until(|process| process.log().lines().any(|line| line == port.to_string()));
        Self { address: format!("127.0.0.1:{port}"), process }
    }
}
