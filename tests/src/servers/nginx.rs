//! nginx as a gRPC proxy.

use super::{Process, dead_address, tool};
use tempfile::TempDir;

/// Serves HTTP/2 in front of one plaintext gRPC server, and takes requests of any size.
pub struct Nginx {
    /// `127.0.0.1:PORT`.
    pub address: String,
    /// The proxy's process.
    pub process: Process,
    _folder: TempDir,
}

impl Nginx {
    /// Starts a proxy for `backend`, given as `IP:port`, and waits until it listens.
    pub fn start(backend: &str) -> Self {
        let (address, folder) = (dead_address(), TempDir::new().expect("a folder for nginx"));
        let temporary =
            ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|name| format!("{name}_temp_path {name};"));
        let configuration = format!(
            "daemon off; master_process off; user root; pid nginx.pid; error_log stderr;
events {{ worker_connections 1000; }}
http {{
  access_log off; client_max_body_size 0; {}
  server {{ listen {address}; http2 on; location / {{ grpc_pass {backend}; }} }}
}}",
            temporary.concat()
        );
        let file = folder.path().join("nginx.conf");
        std::fs::write(&file, configuration).expect("the configuration is written");
        let mut nginx = tool("proxies", "nginx");
        let mut process = Process::start(nginx.args(["-e", "stderr", "-p"]).arg(folder.path()).arg("-c").arg(&file));
        process.wait_until(|_| std::net::TcpStream::connect(&address).is_ok());
        Self { address, process, _folder: folder }
    }
}
