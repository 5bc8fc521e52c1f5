//! A scratch folder in which shell commands run, with `allcall` on the path.

use allcall_tests::servers::{fixture, tool};
use serde_json::Value;
use std::ffi::{OsStr, OsString};
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};
use tempfile::TempDir;

/// Only a hang takes this long, even on a loaded machine.
const PATIENCE: Duration = Duration::from_secs(90);

pub(crate) struct Shell {
    folder: TempDir,
    variables: Vec<(String, OsString)>,
}

impl Shell {
    /// `$ETCD` and `$PROBE` are the paths of those servers' `.proto` files, and `$ISOLATED` is `tests/isolated`.
    pub(crate) fn new() -> Self {
        let binaries = Path::new(env!("CARGO_BIN_EXE_allcall")).parent().unwrap();
        Self { folder: TempDir::new().unwrap(), variables: Vec::new() }
            .with("PATH", format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap()))
            .with("ETCD", fixture("etcd/etcd.proto"))
            .with("ISOLATED", fixture("../isolated"))
            .with("PROBE", fixture("tensorflow/probe.proto"))
    }

    /// Sets a variable.
    pub(crate) fn with(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.to_owned(), value.as_ref().to_owned()));
        self
    }

    /// Sets a variable to the path of a program from a group of `tests/tools`.
    pub(crate) fn with_tool(self, name: &str, group: &str, program: &str) -> Self {
        self.with(name, tool(group, program).get_program())
    }

    pub(crate) fn path(&self, file: &str) -> PathBuf {
        self.folder.path().join(file)
    }

    pub(crate) fn write(&self, file: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(file), contents).unwrap();
    }

    pub(crate) fn write_lines(&self, file: &str, lines: impl IntoIterator<Item = impl ToString>) {
        self.write(file, lines.into_iter().map(|line| line.to_string() + "\n").collect::<String>());
    }

    /// A file's text, which is empty if the file is missing.
    pub(crate) fn read(&self, file: &str) -> String {
        String::from_utf8_lossy(&std::fs::read(self.path(file)).unwrap_or_default()).into_owned()
    }

    /// Runs a script to its end, with nothing on stdin.
    pub(crate) fn run(&self, script: &str) -> Ran {
        let mut running = self.spawn(script);
        running.close_stdin();
        running.finish()
    }

    /// Starts one command in place of the shell, so that signals reach it.
    pub(crate) fn start(&self, command: &str) -> Running {
        self.spawn(&format!("exec {command}"))
    }

    fn spawn(&self, script: &str) -> Running {
        let mut command = Command::new("bash");
        command.args(["-o", "pipefail", "-c", script]).current_dir(self.folder.path());
        command.env_clear().envs(self.variables.iter().cloned());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (stdout, mut stderr) = (BufReader::new(child.stdout.take().unwrap()), child.stderr.take().unwrap());
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || stdout.split(b'\n').map_while(Result::ok).try_for_each(|line| sender.send(line)));
        let stderr = std::thread::spawn(move || {
            let mut text = String::new();
            stderr.read_to_string(&mut text).map(|_| text).unwrap()
        });
        Running { script: script.to_owned(), child, lines, stderr: Some(stderr) }
    }
}

/// A command in progress. Dropping it kills the command.
pub(crate) struct Running {
    script: String,
    child: Child,
    lines: mpsc::Receiver<Vec<u8>>,
    stderr: Option<JoinHandle<String>>,
}

impl Running {
    pub(crate) fn send(&mut self, text: &str) {
        self.child.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    pub(crate) fn close_stdin(&mut self) {
        self.child.stdin = None;
    }

    pub(crate) fn line(&self) -> String {
        let line = self.lines.recv_timeout(PATIENCE).unwrap_or_else(|error| panic!("{}: {error}", self.script));
        String::from_utf8(line).unwrap()
    }

    pub(crate) fn row(&self) -> Value {
        serde_json::from_str(&self.line()).unwrap()
    }

    /// Sends a signal by name, such as `INT`.
    pub(crate) fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.child.id());
        assert!(Command::new("bash").args(["-c", &kill]).status().unwrap().success());
    }

    /// Waits for the end. Stdin stays as it is, and the lines that were taken are not in the result.
    pub(crate) fn finish(mut self) -> Ran {
        wait_until(&self.script, || self.child.try_wait().unwrap().is_some());
        let status = self.child.wait().unwrap();
        Ran {
            code: status.code().or(status.signal().map(|signal| 128 + signal)).unwrap(),
            stdout: self.lines.iter().map(|line| String::from_utf8(line).unwrap() + "\n").collect(),
            stderr: self.stderr.take().unwrap().join().unwrap(),
            script: self.script.clone(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) code: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
    script: String,
}

impl Ran {
    /// Asserts the exit status.
    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        let failures: Vec<&str> = self.stdout.lines().filter(|line| !line.contains(r#""code":0"#)).take(5).collect();
        assert_eq!(self.code, code, "{}\n{}\n{}", self.script, failures.join("\n"), self.stderr);
        self
    }

    /// Asserts exit status 2, no rows, and an error that says `cause`.
    #[track_caller]
    pub(crate) fn refuses(self, cause: &str) -> Self {
        assert!(self.stderr.contains(cause) && self.stdout.is_empty(), "expected `{cause}` of {self:?}");
        self.exits(2)
    }

    pub(crate) fn rows(&self) -> Vec<Value> {
        rows(&self.stdout)
    }
}

pub(crate) fn rows(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{line}: {error}"))).collect()
}

/// One value from each row, by JSON pointer: strings without their quotes, and `-` where there is none.
pub(crate) fn column(rows: &[Value], pointer: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    rows.iter().map(|row| row.pointer(pointer).map_or_else(|| "-".to_owned(), text)).collect()
}

/// The numbers from 0, as [`column`] gives them.
pub(crate) fn numbers(count: usize) -> Vec<String> {
    (0..count).map(|number| number.to_string()).collect()
}

#[track_caller]
pub(crate) fn wait_until(what: &str, mut is_done: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_done() {
        assert!(started.elapsed() < PATIENCE, "still waiting for: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
