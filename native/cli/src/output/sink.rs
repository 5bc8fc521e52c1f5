//! Writes rows on a thread of its own, so that a slow reader never stops the calls in flight.

use crate::terminal;
use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::RecvTimeoutError;
use std::thread::JoinHandle;
use std::time::Duration;
use tokio::sync::mpsc;

/// Rows are gathered up to this many bytes, or until no more are ready.
const CHUNK_SIZE: usize = 64 << 10;
const CHUNKS_AHEAD: usize = 2;
/// How long after a row was written its file is forced to disk.
const SYNC_AFTER: Duration = Duration::from_secs(1);

/// Where rows go.
pub(crate) enum Target {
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

impl Target {
    /// Stdout, whatever it leads to.
    pub(crate) fn stdout(escapes: bool) -> Self {
        if io::stdout().is_terminal() { Self::Terminal { escapes } } else { Self::Stdout }
    }

    pub(crate) fn is_terminal(&self) -> bool {
        matches!(self, Self::Terminal { .. } | Self::NamedTerminal { .. })
    }

    pub(crate) fn has_colour(&self) -> bool {
        matches!(self, Self::Terminal { .. }) && console::colors_enabled()
    }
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
    pub(crate) fn new(target: Target) -> Self {
        let (chunks, receiver) = mpsc::channel(CHUNKS_AHEAD);
        let is_stdout = matches!(target, Target::Stdout);
        Self { buffer: Vec::new(), chunks, is_stdout, writer: std::thread::spawn(move || write_all(receiver, target)) }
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

fn write_all(mut chunks: mpsc::Receiver<Vec<u8>>, mut target: Target) -> io::Result<()> {
    while let Some(chunk) = chunks.blocking_recv() {
        match &mut target {
            Target::Stdout => io::stdout().write_all(&chunk).and_then(|()| io::stdout().flush())?,
            Target::Terminal { escapes } => show(&mut io::stdout(), &chunk, *escapes)?,
            Target::NamedTerminal { device, escapes } => show(device, &chunk, *escapes)?,
            Target::Device(file) => file.write_all(&chunk)?,
            Target::File(file) => return write_durably(chunk, chunks, file),
        }
    }
    Ok(())
}

/// Writes `first` and the later chunks, while another thread forces them to disk, also when no more come.
fn write_durably(first: Vec<u8>, mut chunks: mpsc::Receiver<Vec<u8>>, mut file: &File) -> io::Result<()> {
    let is_unsynced = &AtomicBool::new(false);
    let (writing, has_ended) = std::sync::mpsc::channel::<()>();
    std::thread::scope(|scope| {
        let syncing = scope.spawn(move || {
            while has_ended.recv_timeout(SYNC_AFTER) == Err(RecvTimeoutError::Timeout) {
                if is_unsynced.swap(false, Ordering::AcqRel) {
                    file.sync_data()?;
                }
            }
            file.sync_data()
        });
        let mut next = Some(first);
        let mut written = Ok(());
        // The other thread only ends early for an error.
        while let Some(chunk) = next.filter(|_| !syncing.is_finished()) {
            written = file.write_all(&chunk);
            is_unsynced.store(true, Ordering::Release);
            next = if written.is_ok() { chunks.blocking_recv() } else { None };
        }
        drop((writing, chunks));
        written.and(syncing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

fn show(screen: &mut impl Write, chunk: &[u8], escapes: bool) -> io::Result<()> {
    let text = String::from_utf8_lossy(chunk);
    let text = if escapes { terminal::inert(&text) } else { text.as_ref().into() };
    terminal::clear_of_bar(|| screen.write_all(text.as_bytes()).and_then(|()| screen.flush()))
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
