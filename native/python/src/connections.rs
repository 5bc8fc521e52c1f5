//! A client's connections, and the thread that serves them.

use crate::errors::Result;
use crate::per_process::PerProcess;
use crate::settings::Settings;
use allcall::Client;
use pyo3::prelude::*;
use std::sync::{Arc, OnceLock, mpsc};
use std::{io, thread};
use tokio::runtime::{self, Handle};
use tokio::sync::oneshot;

/// As much as a main thread has, since expressions run on it.
const STACK_SIZE: usize = 8 << 20;

/// Connections, which close when neither this nor a job holds them.
#[pyclass(frozen, module = "allcall._native")]
pub(crate) struct Connections(pub(crate) PerProcess<Arc<Running>>);

#[pymethods]
impl Connections {
    #[new]
    fn new(py: Python<'_>, settings: &Settings) -> Result<Self> {
        // A command that gives a token can take long.
        let client = py.detach(|| settings.0.client())?;
        Ok(Self(PerProcess::new(Arc::new(Running::start(client).map_err(PyErr::from)?))))
    }
}

/// A client with a thread of its own. That thread never takes the GIL, so busy Python code cannot time a call out.
pub(crate) struct Running {
    pub(crate) client: Client,
    pub(crate) runtime: Handle,
    callbacks: OnceLock<mpsc::Sender<Py<PyAny>>>,
    /// Dropping it ends the thread.
    _alive: oneshot::Sender<()>,
}

impl Running {
    fn start(client: Client) -> io::Result<Self> {
        let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
        let (handle, (alive, dropped)) = (runtime.handle().clone(), oneshot::channel());
        thread::Builder::new().name("allcall".into()).stack_size(STACK_SIZE).spawn(move || {
            let _ = runtime.block_on(dropped);
            // A name lookup that hangs must not keep the connections open.
            runtime.shutdown_background();
        })?;
        Ok(Self { client, runtime: handle, callbacks: OnceLock::new(), _alive: alive })
    }

    /// Takes Python functions, and calls each once, on a thread that can wait for the GIL.
    pub(crate) fn callbacks(&self) -> mpsc::Sender<Py<PyAny>> {
        let start = || {
            let (sender, due) = mpsc::channel::<Py<PyAny>>();
            thread::spawn(move || {
                for first in &due {
                    Python::try_attach(|py| {
                        for callback in [first].into_iter().chain(due.try_iter()) {
                            // It only fails if its event loop has been closed, and then nothing waits for it.
                            let _ = callback.call0(py);
                        }
                    });
                }
            });
            sender
        };
        self.callbacks.get_or_init(start).clone()
    }
}
