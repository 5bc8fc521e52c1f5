//! The XLA bridge, on real XLA, and modules that JAX lowers for it.

use super::{fixture, tool};
use allcall::{Call, Client};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use tempfile::TempDir;

/// `python -m allcall.xla` with two devices. It also ends with this process, so it can be kept in a static.
pub struct XlaBridge {
    /// `127.0.0.1:PORT`.
    pub address: String,
    shell: Child,
}

/// What a bridge holds and does.
#[derive(prost::Message)]
pub struct XlaUsage {
    /// Values on the bridge.
    #[prost(int64, tag = "1")]
    pub handles: i64,
    /// Computations in progress.
    #[prost(int64, tag = "3")]
    pub running: i64,
}

impl XlaBridge {
    /// Starts a bridge, and waits until it listens.
    pub fn start() -> Self {
        // The shell stops the bridge once its stdin closes. Only the bridge keeps stdout open.
        let script = r#""$0" -m allcall.xla --port 0 --devices 2 & exec >&-; read -r; kill $!; wait"#;
        let mut shell = Command::new("bash")
            .args(["-c", script])
            .arg(tool("jax", "$JAX_PYTHON").get_program())
            .env("PYTHONPATH", Path::new(env!("CARGO_MANIFEST_DIR")).join("../native/python"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("bash runs");
        let line = BufReader::new(shell.stdout.take().expect("stdout is a pipe")).lines().next();
        Self { address: line.expect("the bridge starts").expect("it prints its address"), shell }
    }

    /// Asks the bridge.
    pub async fn usage(&self) -> XlaUsage {
        let outcome = Client::new().call(Call::new(&self.address, "xla.Bridge/GetUsage", "")).await;
        outcome.decode().expect("the bridge answers")
    }

    /// Waits until its usage passes `test`.
    pub async fn until(&self, test: impl Fn(&XlaUsage) -> bool) {
        for _ in 0..3000 {
            if test(&self.usage().await) {
                return;
            }
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
        panic!("the bridge stays at {:?}", self.usage().await);
    }
}

impl Drop for XlaBridge {
    fn drop(&mut self) {
        // This closes its stdin first, and fails only if it is gone already.
        let _ = self.shell.wait();
    }
}

/// A folder with what `fixtures/xla/lower.py` writes.
pub fn lower_xla_modules() -> TempDir {
    let folder = TempDir::new().expect("a folder for the modules");
    let lowered = tool("jax", "$JAX_PYTHON").arg(fixture("xla/lower.py")).arg(folder.path()).status();
    assert!(lowered.expect("Python runs").success(), "JAX cannot lower the modules");
    folder
}
