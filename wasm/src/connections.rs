//! What the batches of one client share.

use crate::error::StatusError;
use crate::feed::CallSource;
use crate::fields::Fields;
use crate::sink::EventSink;
use crate::{Run, settings};
use allcall_core::{Dispatcher, Registry, Status, Transport};
use allcall_transports::{Fetch, JsClock, JsSpawner};
use std::sync::Arc;
use wasm_bindgen::prelude::*;

/// A client's transport, with its queues and connections.
#[wasm_bindgen]
pub struct Connections {
    dispatcher: Dispatcher,
}

#[wasm_bindgen]
impl Connections {
    /// Also reads the client's policies, so that a bad one is found at once.
    #[wasm_bindgen(constructor)]
    pub fn new(settings: &Fields) -> Result<Connections, StatusError> {
        Self::over(transport(settings)?, settings)
    }

    /// A batch that has sent nothing yet.
    pub fn start(&self, settings: &Fields, source: CallSource, sink: EventSink) -> Result<Run, StatusError> {
        Ok(Run::new(&self.dispatcher(settings)?, settings, source, sink))
    }
}

impl Connections {
    pub(crate) fn over(transport: Arc<dyn Transport>, settings: &Fields) -> Result<Self, StatusError> {
        drop(settings::options(settings)?);
        let clock = Arc::new(JsClock::new());
        let dispatcher = if cfg!(feature = "full") {
            // A graph names its protocol. Under either name it gets the client's own.
            let mut registry = Registry::new();
            registry.register("grpc-web", move || Ok(transport.clone()));
            registry.alias("grpc", "grpc-web")?;
            Dispatcher::new(registry, "grpc-web", clock)?
        } else {
            Dispatcher::over(transport, clock)
        };
        Ok(Self { dispatcher: dispatcher.with_spawner(Arc::new(JsSpawner)) })
    }

    pub(crate) fn dispatcher(&self, settings: &Fields) -> Result<Dispatcher, Status> {
        let options = settings::options(settings)?;
        Ok(self.dispatcher.with(|_| options))
    }
}

fn transport(settings: &Fields) -> Result<Arc<dyn Transport>, Status> {
    #[cfg(feature = "node")]
    if let Some(grpc) = crate::node::NodeGrpc::new(settings) {
        return Ok(Arc::new(grpc));
    }
    Ok(Arc::new(fetch(settings)?))
}

fn fetch(settings: &Fields) -> Result<Fetch, Status> {
    let mut fetch = Fetch::new();
    #[cfg(feature = "full")]
    if settings.text("protocol").as_deref() == Some("connect") {
        fetch = fetch.connect();
    }
    if let Some(function) = settings.object("fetch") {
        fetch = fetch.fetch(function.unchecked_into());
    }
    if let Some(mode) = settings.text("credentials") {
        fetch = fetch.credentials(mode.parse()?);
    }
    if let Some(count) = settings.number("perOrigin") {
        fetch = fetch.per_origin(count as usize);
    }
    Ok(fetch)
}
