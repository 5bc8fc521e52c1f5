//! Writes rows on a thread of its own, so that a slow reader never stops the calls in flight.

use crate::terminal;
use std::fs::File;
use std::io::{self, Write};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};
use tokio::sync::mpsc;

/// Rows are gathered up to this many bytes, or until no more are ready.
const CHUNK_SIZE: usize = 64 << 10;
const CHUNKS_AHEAD: usize = 2;
/// How often a result file is forced to disk.
const SYNC_EVERY: Duration = Duration::from_secs(1);

/// Where rows go.
pub(crate) enum Destination {
    /// Stdout, when it is not a terminal.
    Stdout,
    /// Stdout on a terminal, which the bar may share. With `escapes`, the rows are not yet safe to show.
    Terminal { escapes: bool },
    /// A terminal that `--output` names.
    NamedTerminal { device: File, escapes: bool },
    /// Any other device, or a named pipe.
    Device(File),
    /// A result file.
    File(File),
}

/// A buffer of rows, and the thread that empties it.
pub(crate) struct Sink {
    /// The rows that have not been handed over.
    pub(crate) buffer: Vec<u8>,
    chunks: mpsc::Sender<Vec<u8>>,
    writer: JoinHandle<io::Result<()>>,
    is_stdout: bool,
}

impl Sink {
    /// Starts the thread.
    pub(crate) fn new(destination: Destination) -> Self {
        let (chunks, receiver) = mpsc::channel(CHUNKS_AHEAD);
        let is_stdout = matches!(destination, Destination::Stdout);
        Self {
            buffer: Vec::new(),
            chunks,
            is_stdout,
            writer: std::thread::spawn(move || write_all(receiver, destination)),
        }
    }

    /// Whether the buffer should be flushed before it takes more.
    pub(crate) fn is_full(&self) -> bool {
        self.buffer.len() >= CHUNK_SIZE
    }

    /// Hands the buffer over, once the thread has room. Returns false if writing has failed.
    pub(crate) async fn flush(&mut self) -> bool {
        if self.buffer.is_empty() {
            return true;
        }
        let next = Vec::with_capacity(self.buffer.capacity().min(2 * CHUNK_SIZE));
        self.chunks.send(std::mem::replace(&mut self.buffer, next)).await.is_ok()
    }

    /// Finishes when writing has failed, or nobody is left to read stdout.
    pub(crate) fn broken(&self) -> impl Future<Output = ()> + use<> {
        let (chunks, is_stdout) = (self.chunks.clone(), self.is_stdout);
        async move {
            tokio::select! {
                () = chunks.closed() => {}
                Ok(()) = stdout_closed(), if is_stdout => {}
            }
        }
    }

    /// Writes what is left. Every future from [`broken`](Self::broken) must have been dropped.
    pub(crate) async fn finish(mut self) -> io::Result<()> {
        self.flush().await;
        let Self { chunks, writer, .. } = self;
        drop(chunks);
        // Waiting off the runtime's thread lets a second signal end a write that is stuck.
        let joined = tokio::task::spawn_blocking(move || writer.join()).await?;
        joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

fn write_all(mut chunks: mpsc::Receiver<Vec<u8>>, mut destination: Destination) -> io::Result<()> {
    let mut synced = Instant::now();
    while let Some(chunk) = chunks.blocking_recv() {
        match &mut destination {
            // A chunk ends a line, so stdout's own buffer passes it straight on.
            Destination::Stdout => io::stdout().write_all(&chunk)?,
            Destination::Terminal { escapes } => show(&mut io::stdout(), &chunk, *escapes)?,
            Destination::NamedTerminal { device, escapes } => show(device, &chunk, *escapes)?,
            Destination::Device(file) => file.write_all(&chunk)?,
            Destination::File(file) => {
                file.write_all(&chunk)?;
                if synced.elapsed() >= SYNC_EVERY {
                    file.sync_data()?;
                    synced = Instant::now();
                }
            }
        }
    }
    match destination {
        Destination::File(file) => file.sync_data(),
        _ => Ok(()),
    }
}

fn show(screen: &mut impl Write, chunk: &[u8], escapes: bool) -> io::Result<()> {
    let text = String::from_utf8_lossy(chunk);
    let text = if escapes { terminal::inert(&text) } else { text.as_ref().into() };
    terminal::clear_of_bar(|| screen.write_all(text.as_bytes()))
}

/// Notices a closed pipe without writing to it, as a quiet stream piped to `head` needs.
#[cfg(unix)]
async fn stdout_closed() -> io::Result<()> {
    use rustix::event::{PollFd, PollFlags, poll};
    // Asked for no events, `poll` still reports an error or a hang-up.
    let wait = || {
        let stdout = io::stdout();
        let mut watched = [PollFd::new(&stdout, PollFlags::empty())];
        rustix::io::retry_on_intr(|| poll(&mut watched, None))?;
        let is_closed = watched[0].revents().intersects(PollFlags::ERR | PollFlags::HUP);
        if is_closed { Ok(()) } else { Err(io::ErrorKind::Unsupported.into()) }
    };
    tokio::task::spawn_blocking(wait).await?
}

#[cfg(not(unix))]
async fn stdout_closed() -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
