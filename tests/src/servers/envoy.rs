//! Envoy as a gRPC proxy.

use super::{Process, dead_address, tool};
use serde_json::json;

/// Serves HTTP/2 with Envoy's default limits and guards, in front of one plaintext gRPC server.
pub struct Envoy {
    /// `127.0.0.1:PORT`.
    pub address: String,
    /// The proxy's process.
    pub process: Process,
}

impl Envoy {
    /// Starts a proxy for `backend`, given as `IP:port`, and waits until it listens.
    pub fn start(backend: &str) -> Self {
        let address = dead_address();
        let socket = |address: &str| {
            let (ip, port) = address.rsplit_once(':').expect("an address has a port");
            json!({"socket_address": {"address": ip, "port_value": port.parse::<u16>().expect("a port is a number")}})
        };
        let extension = |name: &str| format!("type.googleapis.com/envoy.extensions.{name}");
        let route = json!({"match": {"prefix": "/"}, "route": {"cluster": "backend", "timeout": "0s"}});
        let manager = json!({
            "@type": extension("filters.network.http_connection_manager.v3.HttpConnectionManager"),
            "stat_prefix": "calls",
            "route_config": {"virtual_hosts": [{"name": "all", "domains": ["*"], "routes": [route]}]},
            "http_filters": [{"name": "router", "typed_config": {"@type": extension("filters.http.router.v3.Router")}}],
        });
        let cluster = json!({
            "name": "backend",
            "typed_extension_protocol_options": {"envoy.extensions.upstreams.http.v3.HttpProtocolOptions": {
                "@type": extension("upstreams.http.v3.HttpProtocolOptions"),
                "explicit_http_config": {"http2_protocol_options": {}},
            }},
            "load_assignment": {
                "cluster_name": "backend",
                "endpoints": [{"lb_endpoints": [{"endpoint": {"address": socket(backend)}}]}],
            },
        });
        let listener = json!({"address": socket(&address), "filter_chains": [{"filters": [{"name": "http", "typed_config": manager}]}]});
        let configuration = json!({"static_resources": {"listeners": [listener], "clusters": [cluster]}});

        let mut envoy = tool("proxies", "envoy");
        envoy.args(["--disable-hot-restart", "--concurrency", "1", "--config-yaml", &configuration.to_string()]);
        let mut process = Process::start(&mut envoy);
        process.wait_until(|process| {
            process.log().contains("starting workers") && std::net::TcpStream::connect(&address).is_ok()
        });
        Self { address, process }
    }
}
