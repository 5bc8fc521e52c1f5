//! Signals.

use crate::exit::Exit;
use allcall::Cancel;

/// A signal that the first SIGINT or SIGTERM gives. A second one ends the process at once.
pub(crate) fn on_signal() -> Cancel {
    let cancel = Cancel::new();
    if let Ok(mut next_signal) = listen() {
        let cancel = cancel.clone();
        tokio::spawn(async move {
            next_signal.recv().await;
            cancel.cancel();
            next_signal.recv().await;
            std::process::exit(Exit::Interrupted as i32);
        });
    }
    cancel
}

#[cfg(unix)]
fn listen() -> std::io::Result<Signals> {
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
