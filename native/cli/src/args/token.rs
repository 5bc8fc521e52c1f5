//! The bearer token of `--token-file` and `--token-command`.

use super::read_text;
use allcall::{Code, Options, Status};
use allcall_core::support::lock;
use std::io::{self, Read};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

/// Far more than servers take in a header.
const MAX_TOKEN_SIZE: u64 = 1 << 20;
/// The time for a command, which may have a person log in.
const COMMAND_TIME: Duration = Duration::from_secs(120);

pub(super) enum TokenSource {
    File(PathBuf),
    Command(String),
}

impl TokenSource {
    /// Gets the first token at once, so that a source that does not work stops the run before any call.
    pub(super) fn apply(self, options: Options) -> Result<Options, Status> {
        let first = self.read().map_err(Status::invalid_argument)?;
        let tokens = Arc::new(Mutex::new(Tokens { source: self, last: first, is_unused: true }));
        Ok(options.token_with(move || {
            let tokens = tokens.clone();
            async move {
                let reading = move || lock(&tokens).next();
                let read = tokio::task::spawn_blocking(reading).await.unwrap_or_else(|error| Err(error.to_string()));
                read.map_err(|cause| Status::new(Code::Unauthenticated, cause))
            }
        }))
    }

    /// No error quotes the token, or the command, which may hold a secret.
    fn read(&self) -> Result<String, String> {
        let (flag, text) = match self {
            Self::File(path) => ("--token-file", read_text(path).map_err(|error| error.message().to_owned())),
            Self::Command(command) => ("--token-command", run(command).map_err(|error| error.to_string())),
        };
        let checked = text.and_then(|text| match text.trim() {
            "" => Err("it gave nothing".to_owned()),
            token if token.bytes().all(|byte| (b' '..=b'~').contains(&byte)) => Ok(token.to_owned()),
            _ => Err("a token must be one line of printable ASCII".to_owned()),
        });
        checked.map_err(|cause| format!("cannot get a token from {flag}: {cause}"))
    }
}

struct Tokens {
    source: TokenSource,
    last: String,
    is_unused: bool,
}

impl Tokens {
    fn next(&mut self) -> Result<String, String> {
        match &self.source {
            _ if std::mem::take(&mut self.is_unused) => {}
            TokenSource::Command(_) => self.last = self.source.read()?,
            // A file that is being replaced is missing or empty for a moment, and a pipe can only be read once.
            TokenSource::File(path) => {
                if path.is_file()
                    && let Ok(token) = self.source.read()
                {
                    self.last = token;
                }
            }
        }
        Ok(self.last.clone())
    }
}

#[cfg(not(windows))]
fn in_shell(command: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", command]);
    shell
}

#[cfg(windows)]
fn in_shell(command: &str) -> Command {
    use std::os::windows::process::CommandExt;
    let mut shell = Command::new("cmd");
    // `arg` would put a backslash before each quote, which cmd keeps. With /S, cmd drops only the outer pair.
    shell.args(["/S", "/C"]).raw_arg(format!("\"{command}\""));
    shell
}

/// What a shell command prints. It shares stderr, but not stdin, which may hold the rows.
fn run(command: &str) -> io::Result<String> {
    let mut child = in_shell(command).stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
    let (stdout, deadline) = (child.stdout.take().expect("it is piped"), Instant::now() + COMMAND_TIME);
    let (sender, printed) = mpsc::channel();
    std::thread::spawn(move || sender.send(io::read_to_string(stdout.take(MAX_TOKEN_SIZE))));
    let printed = printed.recv_timeout(COMMAND_TIME);
    if let Ok(Ok(text)) = &printed
        && text.len() as u64 == MAX_TOKEN_SIZE
    {
        child.kill()?;
        child.wait()?;
        return Err(io::Error::other("it printed more than a token"));
    }
    while Instant::now() < deadline {
        match child.try_wait()? {
            Some(status) if status.success() => return printed.map_err(io::Error::other)?,
            Some(status) => return Err(io::Error::other(format!("it failed ({status})"))),
            None => std::thread::sleep(Duration::from_millis(2)),
        }
    }
    child.kill()?;
    child.wait()?;
    Err(io::Error::other(format!("it did not end within {COMMAND_TIME:?}")))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_shell_gets_a_command_with_its_quotes() {
        let expected = if cfg!(windows) { r#""a  b""# } else { "a  b" };
        assert_eq!(super::run(r#"echo "a  b""#).unwrap().trim_end(), expected);
    }
}
