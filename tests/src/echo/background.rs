//! A runtime on a thread of its own, so that a test's server runs in parallel with its client.

use std::thread::JoinHandle;
use tokio::sync::oneshot;

/// Dropping it ends all of the runtime's tasks, as if their process had been killed.
pub(super) struct Background(Option<(oneshot::Sender<()>, JoinHandle<()>)>);

impl Background {
    pub(super) fn start(work: impl Future<Output = ()> + Send + 'static) -> Self {
        let (stop, stopped) = oneshot::channel();
        let thread = std::thread::spawn(|| {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime");
            runtime.spawn(work);
            let _ = runtime.block_on(stopped);
        });
        Self(Some((stop, thread)))
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

pub(super) fn adopt(listener: std::net::TcpListener) -> tokio::net::TcpListener {
    listener.set_nonblocking(true).expect("a listener can be non-blocking");
    tokio::net::TcpListener::from_std(listener).expect("tokio takes the listener")
}
