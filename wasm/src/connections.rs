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

/// The name of the client's one transport, whatever that speaks.
const PROTOCOL: &str = "grpc-web";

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
        drop(settings::options(settings)?);
        let transport = transport(settings)?;
        let mut registry = Registry::new();
        registry.register(PROTOCOL, move || Ok(transport.clone()));
        // Graphs name the protocol `grpc`, and get the client's.
        #[cfg(feature = "full")]
        registry.alias("grpc", PROTOCOL)?;
        let dispatcher = Dispatcher::new(registry, PROTOCOL, Arc::new(JsClock::new()))?;
        Ok(Self { dispatcher: dispatcher.with_spawner(Arc::new(JsSpawner)) })
    }

    /// A batch that has sent nothing yet.
    pub fn start(&self, settings: &Fields, source: CallSource, sink: EventSink) -> Result<Run, StatusError> {
        Ok(Run::new(&self.dispatcher(settings)?, settings, source, sink))
    }
}

impl Connections {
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
