//! Members of an etcd cluster.

use super::process::http_get;
use super::{Certificates, Process, dead_address, tool};
use std::process::Command;
use tempfile::TempDir;

/// How a member secures its client port.
#[derive(Clone, Copy)]
pub enum EtcdTls<'a> {
    /// Plaintext.
    Off,
    /// TLS with `server.pem`.
    Server(&'a Certificates),
    /// TLS, and clients need a certificate from the same authority.
    Mutual(&'a Certificates),
    /// TLS with a self-signed certificate of etcd's own making.
    Auto,
}

/// One member.
pub struct Etcd {
    /// The client port, as `127.0.0.1:PORT`.
    pub address: String,
    /// The etcd process.
    pub process: Process,
    command: Command,
    metrics: String,
    _data: TempDir,
}

impl Etcd {
    /// A plaintext cluster of one.
    pub fn start() -> Self {
        Self::start_with(EtcdTls::Off)
    }

    /// A cluster of one.
    pub fn start_with(tls: EtcdTls<'_>) -> Self {
        Self::members(1, tls).remove(0)
    }

    /// A plaintext cluster that has elected its leader.
    pub fn cluster(size: usize) -> Vec<Self> {
        Self::members(size, EtcdTls::Off)
    }

    /// Starts it again with its data and its ports, and does not wait for it.
    pub fn restart(&mut self) {
        self.process.kill();
        self.process = Process::start(&mut self.command);
    }

    /// The member's Prometheus metrics.
    pub fn metrics(&self) -> String {
        http_get(&self.metrics, "/metrics").expect("etcd serves its metrics")
    }

    fn members(size: usize, tls: EtcdTls<'_>) -> Vec<Self> {
        let peers: Vec<String> = (0..size).map(|_| format!("http://{}", dead_address())).collect();
        let mut members: Vec<Self> = (0..size).map(|number| Self::launch(number, &peers, tls)).collect();
        for Self { process, metrics, address, .. } in &mut members {
            let is_healthy = || http_get(metrics, "/health").is_some_and(|reply| reply.contains(r#""health":"true""#));
            process.wait_until(|_| is_healthy() && std::net::TcpStream::connect(&*address).is_ok());
        }
        members
    }

    fn launch(number: usize, peers: &[String], tls: EtcdTls<'_>) -> Self {
        let (address, metrics, data) = (dead_address(), dead_address(), TempDir::new().expect("a data folder"));
        let url = format!("{}://{address}", if matches!(tls, EtcdTls::Off) { "http" } else { "https" });
        let cluster: Vec<String> = peers.iter().enumerate().map(|(number, peer)| format!("m{number}={peer}")).collect();
        let mut etcd = tool("servers", "etcd");
        etcd.args(["--name", &format!("m{number}"), "--logger", "zap", "--initial-cluster", &cluster.join(",")])
            .args(["--listen-client-urls", &url, "--advertise-client-urls", &url])
            .args(["--listen-peer-urls", &peers[number], "--initial-advertise-peer-urls", &peers[number]])
            .args(["--listen-metrics-urls", &format!("http://{metrics}"), "--data-dir"])
            .arg(data.path().join("data"));
        if let EtcdTls::Server(files) | EtcdTls::Mutual(files) = tls {
            etcd.arg("--cert-file").arg(files.path("server.pem")).arg("--key-file").arg(files.path("server.key"));
        }
        match tls {
            EtcdTls::Mutual(files) => etcd.args(["--client-cert-auth", "--trusted-ca-file"]).arg(files.path("ca.pem")),
            EtcdTls::Auto => etcd.arg("--auto-tls"),
            EtcdTls::Off | EtcdTls::Server(_) => &mut etcd,
        };
        Self { address, process: Process::start(&mut etcd), command: etcd, metrics, _data: data }
    }
}
