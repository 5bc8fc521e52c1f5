//! Loopback ports that no other test will take.

use std::fs::{self, File};
use std::net::TcpListener;

/// Below Linux's ephemeral range, so that the system never hands one out.
const PORTS: std::ops::Range<u16> = 21_000..32_000;

/// A port on which nothing listens, reserved against other tests until this process ends.
pub fn free_port() -> u16 {
    let locks = std::env::temp_dir().join("allcall-test-ports");
    fs::create_dir_all(&locks).expect("a folder for port locks");
    let reserve = |&port: &u16| {
        let Ok(lock) = File::create(locks.join(port.to_string())) else { return false };
        let is_free = lock.try_lock().is_ok() && TcpListener::bind(("127.0.0.1", port)).is_ok();
        if is_free {
            std::mem::forget(lock);
        }
        is_free
    };
    PORTS.into_iter().find(reserve).expect("a free port")
}

/// An address that refuses connections.
pub fn dead_address() -> String {
    format!("127.0.0.1:{}", free_port())
}
