//! traefik as a gRPC-Web proxy.

use super::process::http_get;
use super::{Process, dead_address, tool};
use tempfile::TempDir;

/// Serves gRPC-Web over HTTP/1.1, with CORS for any origin, in front of one plaintext gRPC server.
pub struct Traefik {
    /// `127.0.0.1:PORT`.
    pub address: String,
    /// The proxy's process.
    pub process: Process,
    _configuration: TempDir,
}

impl Traefik {
    /// Starts a proxy for `backend`, given as `host:port`, and waits until it routes.
    pub fn start(backend: &str) -> Self {
        let (address, configuration) = (dead_address(), TempDir::new().expect("a folder for the routes"));
        let file = configuration.path().join("routes.yml");
        // `/ready` answers from the same file as the real route, so it shows that the file is loaded.
        let routes = format!(
            "http:
  routers:
    backend: {{rule: 'PathPrefix(`/`)', middlewares: [web], service: backend}}
    ready: {{rule: 'Path(`/ready`)', priority: 1000, service: ping@internal}}
  middlewares:
    web: {{grpcWeb: {{allowOrigins: ['*']}}}}
  services:
    backend: {{loadBalancer: {{servers: [{{url: 'h2c://{backend}'}}]}}}}
"
        );
        std::fs::write(&file, routes).expect("the routes are written");
        let mut traefik = tool("servers", "traefik");
        traefik
            .args(["--global.checkNewVersion=false", "--global.sendAnonymousUsage=false", "--ping.manualRouting=true"])
            .arg(format!("--entryPoints.web.address={address}"))
            .arg(format!("--providers.file.filename={}", file.display()));
        let mut process = Process::start(&mut traefik);
        process.wait_until(|_| http_get(&address, "/ready").is_some_and(|reply| reply.ends_with("OK")));
        Self { address, process, _configuration: configuration }
    }
}
