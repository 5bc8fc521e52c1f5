//! Finds programs, and owns the processes started from them.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};
use tempfile::NamedTempFile;

const START_LIMIT: Duration = Duration::from_secs(120);

/// A command for `program` from `group` of `tests/tools`, which installs it if need be.
///
/// `program` is a name on PATH, or a variable that the group sets, such as `$GRPCIO_PYTHON`.
pub fn tool(group: &str, program: &str) -> Command {
    static ONE_INSTALL_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_INSTALL_AT_A_TIME.lock();
    let script = format!(r#"set -e; lines=$("$0/tools" {group}); eval "$lines"; command -v "{program}""#);
    let found = Command::new("bash").args(["-c", &script, env!("CARGO_MANIFEST_DIR")]).output().expect("bash runs");
    assert!(found.status.success(), "cannot get {program}: {}", String::from_utf8_lossy(&found.stderr));
    Command::new(String::from_utf8_lossy(&found.stdout).trim())
}

/// A child process whose output goes to a log. Dropping it kills the process.
pub struct Process {
    child: Child,
    log: NamedTempFile,
}

impl Process {
    /// Starts `command`.
    pub fn start(command: &mut Command) -> Self {
        let log = NamedTempFile::new().expect("a log file");
        let output = || File::options().append(true).open(log.path()).expect("the log opens");
        let child = command.stdin(Stdio::null()).stdout(output()).stderr(output()).spawn();
        Self { child: child.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}")), log }
    }

    /// All that it has printed.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log.path()).expect("the log reads")).into_owned()
    }

    /// Waits until `is_ready`, and fails with the log if the process ends or takes too long.
    pub fn wait_until(&mut self, mut is_ready: impl FnMut(&Self) -> bool) {
        let started = Instant::now();
        while !is_ready(self) {
            let exit = self.child.try_wait().expect("the process can be asked");
            assert!(exit.is_none() && started.elapsed() < START_LIMIT, "not ready ({exit:?}):\n{}", self.log());
            std::thread::sleep(Duration::from_millis(25));
        }
    }

    /// Sends a signal by name, such as `STOP`, `CONT` or `TERM`.
    pub fn signal(&self, name: &str) {
        let sent = Command::new("bash").args(["-c", &format!("kill -{name} {}", self.child.id())]).status();
        assert!(sent.expect("bash runs").success(), "cannot send SIG{name}");
    }

    /// Kills it, as `kill -9` does, and waits until it is gone.
    pub fn kill(&mut self) {
        // Both fail only if it is gone already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// The whole reply to a plaintext HTTP request, or nothing if the server does not answer.
pub(super) fn http_get(address: &str, path: &str) -> Option<String> {
    let mut socket = TcpStream::connect(address).ok()?;
    socket.set_read_timeout(Some(Duration::from_secs(10))).ok()?;
    write!(socket, "GET {path} HTTP/1.0\r\nHost: {address}\r\n\r\n").ok()?;
    let mut reply = String::new();
    socket.read_to_string(&mut reply).ok()?;
    Some(reply)
}
