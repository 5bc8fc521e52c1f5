//! Signals.

use crate::exit::Exit;
use crate::terminal;
use allcall::Cancel;
use std::sync::mpsc;
use std::{io, thread};
use tokio::runtime;

/// A signal that the first SIGINT or SIGTERM gives. A second one ends the process at once.
pub(crate) fn on_signal() -> Cancel {
    let cancel = Cancel::new();
    give_on_signals(vec![cancel.clone()]);
    cancel
}

/// Each SIGINT or SIGTERM gives the next of `cancels`, and one more ends the process at once. Where there are two, the
/// first lets the running calls finish.
pub(crate) fn give_on_signals(cancels: Vec<Cancel>) {
    let (listening, has_started) = mpsc::channel::<()>();
    let watch = async move {
        let mut next_signal = listen()?;
        drop(listening);
        for (position, cancel) in cancels.iter().enumerate() {
            next_signal.recv().await;
            cancel.cancel();
            if position + 1 < cancels.len() {
                terminal::note("no other call starts, and the running ones finish; interrupt again to cancel them");
            }
        }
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
    Ok(Signals(signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?))
}

#[cfg(unix)]
struct Signals(tokio::signal::unix::Signal, tokio::signal::unix::Signal);

/// Ctrl-Break stands for SIGTERM, since it is the one signal that a program can send to a single other one.
#[cfg(windows)]
fn listen() -> io::Result<Signals> {
    Ok(Signals(tokio::signal::windows::ctrl_c()?, tokio::signal::windows::ctrl_break()?))
}

#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlC, tokio::signal::windows::CtrlBreak);

impl Signals {
    async fn recv(&mut self) {
        let Self(interrupt, terminate) = self;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}
