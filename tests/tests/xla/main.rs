//! The XLA client against real XLA, behind the bridge.
#![cfg(unix)]

mod methods;
mod runs;

use allcall::tensor::Tensor;
use allcall::xla::{Computation, Literal, Server, Xla};
use allcall::{Client, Code, Status};
use allcall_tests::servers::{XlaBridge, fixture, lower_xla_modules};
use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::Duration;
use tokio::sync::{Mutex, MutexGuard};

/// The bridge is slow to start, so the tests take turns at one.
struct World {
    bridge: XlaBridge,
    files: HashMap<String, Vec<u8>>,
}

static WORLD: LazyLock<Mutex<World>> = LazyLock::new(|| {
    let bridge = std::thread::spawn(XlaBridge::start);
    let lowered = lower_xla_modules();
    let entries = [lowered.path(), &fixture("xla")].map(|folder| folder.read_dir().unwrap()).into_iter().flatten();
    let files = entries.map(Result::unwrap).filter(|entry| entry.path().is_file());
    let files = files.map(|entry| (entry.file_name().into_string().unwrap(), std::fs::read(entry.path()).unwrap()));
    Mutex::new(World { files: files.collect(), bridge: bridge.join().unwrap() })
});

async fn world() -> MutexGuard<'static, World> {
    let world = WORLD.lock().await;
    // A test that failed may have left handles, which must not fail this one too.
    let server = world.server();
    for device in server.get_device_handles(2).await.unwrap() {
        server.on(device).reset_device().await.unwrap();
    }
    world
}

impl World {
    fn client(&self) -> Client {
        Client::new().with(|options| options.timeout(Duration::from_secs(120)))
    }

    fn server(&self) -> Server {
        Xla::new(&self.client()).server(&self.bridge.address)
    }

    fn module(&self, name: &str) -> Computation {
        Computation::new(self.files[&format!("{name}.hlo.pb")].clone()).unwrap()
    }

    fn text(&self, name: &str) -> &str {
        str::from_utf8(&self.files[name]).unwrap()
    }

    async fn handles(&self) -> i64 {
        self.bridge.usage().await.handles
    }
}

fn floats(shape: &[usize], values: &[f32]) -> Literal {
    Tensor::new(shape, values.to_vec()).unwrap().into()
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T, Status>, code: Code, cause: &str) {
    let status = result.unwrap_err();
    assert!(status.code() == code && status.message().contains(cause), "expected {code} with `{cause}`: {status}");
}
