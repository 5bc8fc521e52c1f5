//! Reaching servers: address forms, authorities, proxies, certificates and tokens, and what `-v` tells of them.

mod addresses;
mod certificates;
mod proxies;
mod replies;
mod tokens;
mod verbose;

use crate::shell::Ran;
use allcall_tests::servers::{Process, fixture, tool};
use std::process::Command;

/// Whether this test is in a network namespace of its own, in which `192.0.2.1` is also local.
///
/// If it is not, this runs it again in one, and the caller should return.
fn is_isolated() -> bool {
    if std::env::var_os("IS_ISOLATED").is_some() {
        assert!(tool("reaching", "ip").args(["address", "add", "192.0.2.1", "dev", "lo"]).status().unwrap().success());
        return true;
    }
    // Nothing can be installed from inside.
    tool("servers reaching", "ip");
    let mut again = Command::new(fixture("../isolated"));
    again.arg(std::env::current_exe().unwrap()).args(["--exact", std::thread::current().name().unwrap()]);
    let ran = again.env("IS_ISOLATED", "1").output().unwrap();
    let report = String::from_utf8_lossy(&ran.stdout) + String::from_utf8_lossy(&ran.stderr);
    assert!(ran.status.success() && report.contains("1 passed"), "{report}");
    false
}

/// Starts a server, and waits until it accepts at `address`.
fn listening(command: &mut Command, address: &str) -> Process {
    let mut process = Process::start(command);
    process.wait_until(|_| std::net::TcpStream::connect(address).is_ok());
    process
}

/// Asserts that the one call was never sent, for a reason that has `words`. Returns the reason.
#[track_caller]
fn unreached(ran: Ran, words: &str) -> String {
    let row = ran.exits(1).rows().remove(0);
    let message = row["message"].as_str().unwrap();
    assert!(row["status"] == "UNAVAILABLE" && row["sent"] == false && message.contains(words), "`{words}`: {row}");
    message.to_owned()
}
