//! Real servers that nobody here wrote, each on loopback and killed when its handle is dropped.

mod certificates;
mod envoy;
mod etcd;
mod nginx;
mod ports;
mod probe;
mod process;
mod temporal;
mod traefik;
mod xla;

pub use certificates::Certificates;
pub use envoy::Envoy;
pub use etcd::{Etcd, EtcdTls};
pub use nginx::Nginx;
pub use ports::{dead_address, free_port};
pub use probe::Probe;
pub use process::{Process, tool};
pub use temporal::Temporal;
pub use traefik::Traefik;
pub use xla::{XlaBridge, XlaUsage, lower_xla_modules};

use std::path::{Path, PathBuf};

/// The path of a file under `tests/fixtures`.
pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name)
}
