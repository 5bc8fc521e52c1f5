//! Signals.

use crate::exit::Exit;
use allcall::Cancel;
use std::sync::mpsc;
use std::{io, thread};
use tokio::runtime;

/// A signal that the first SIGINT or SIGTERM gives. A second one ends the process at once.
pub(crate) fn on_signal() -> Cancel {
    let cancel = Cancel::new();
    give_on_signal(&cancel);
    cancel
}

/// As [`on_signal`], for a signal that was made earlier.
pub(crate) fn give_on_signal(cancel: &Cancel) {
    let (listening, has_started) = mpsc::channel::<()>();
    let first = cancel.clone();
    let watch = async move {
        let mut next_signal = listen()?;
        drop(listening);
        next_signal.recv().await;
        first.cancel();
        next_signal.recv().await;
        std::process::exit(Exit::Interrupted as i32)
    };
    // On a thread of its own, since one op of a graph can hold the main thread for long.
    let run = move || -> io::Result<()> { runtime::Builder::new_current_thread().enable_io().build()?.block_on(watch) };
    // If that cannot start, signals keep their usual effect.
    drop(thread::Builder::new().spawn(run));
    has_started.recv().ok();
}

#[cfg(unix)]
fn listen() -> io::Result<Signals> {
    use tokio::signal::unix::{SignalKind, signal};
    // Once SIGXFSZ is caught, passing `ulimit -f` is a write error like a full disk, not sudden death.
    drop(signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?);
    Ok(Signals([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
}

#[cfg(unix)]
struct Signals([tokio::signal::unix::Signal; 2]);

#[cfg(unix)]
impl Signals {
    async fn recv(&mut self) {
        let [interrupt, terminate] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}

#[cfg(windows)]
use tokio::signal::windows::ctrl_c as listen;
