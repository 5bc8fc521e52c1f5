//! What a run of a flow is given besides its client.

use crate::definition::Input;
use allcall_batch::{Address, BoxFuture, Dispatcher, MaybeSend, MaybeSendSync, Status};
use allcall_schema::{CellOptions, Schema};
use std::{fmt, sync::Arc};

pub(crate) trait Resolve: Fn(Vec<Address>) -> BoxFuture<'static, Vec<Address>> + MaybeSendSync {}
impl<F: Fn(Vec<Address>) -> BoxFuture<'static, Vec<Address>> + MaybeSendSync> Resolve for F {}

#[derive(Clone)]
pub(crate) enum Feed {
    Json(String),
    Text(String),
}

impl Feed {
    pub(crate) fn json(&self, input: &Input) -> Result<String, Status> {
        match self {
            Self::Json(json) => Ok(json.clone()),
            Self::Text(text) => input.json_of_text(text, &CellOptions::default()),
        }
    }
}

/// The inputs and the schema for a [`Flow`](crate::Flow). Limits, policies and headers are the dispatcher's.
#[derive(Clone, Default)]
#[must_use]
pub struct FlowOptions {
    pub(crate) feeds: Vec<(String, Feed)>,
    pub(crate) fetches: Vec<String>,
    pub(crate) targets: Vec<String>,
    pub(crate) schema: Option<Schema>,
    pub(crate) reflection: Option<bool>,
    pub(crate) reflection_client: Option<Dispatcher>,
    pub(crate) resolve: Option<Arc<dyn Resolve>>,
    pub(crate) max_bytes: Option<usize>,
}

impl FlowOptions {
    /// The defaults, which each method states.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives an input its value, as JSON. A later value for the same input replaces it.
    pub fn feed(mut self, input: impl Into<String>, json: impl Into<String>) -> Self {
        self.feeds.push((input.into(), Feed::Json(json.into())));
        self
    }

    /// As [`feed`](Self::feed), for what a person has typed: text that is not JSON is a string.
    #[doc(hidden)]
    pub fn feed_text(mut self, input: impl Into<String>, text: impl Into<String>) -> Self {
        self.feeds.push((input.into(), Feed::Text(text.into())));
        self
    }

    /// Asks for one output. With any fetch or [target](Self::target), only the steps that those need are run. By
    /// default every step runs, and every output is given.
    pub fn fetch(mut self, output: impl Into<String>) -> Self {
        self.fetches.push(output.into());
        self
    }

    /// Runs a step for its effect.
    pub fn target(mut self, step: impl Into<String>) -> Self {
        self.targets.push(step.into());
        self
    }

    /// The types that are known beforehand. It also learns those that reflection finds, for later runs. Defaults to the
    /// built-in ones.
    pub fn schema(self, schema: Schema) -> Self {
        Self { schema: Some(schema), ..self }
    }

    /// Whether the servers are asked for the types that are not known. Defaults to true without a [`schema`](Self::schema).
    pub fn reflection(self, reflection: bool) -> Self {
        Self { reflection: Some(reflection), ..self }
    }

    /// Makes the calls of reflection over `client`, for headers that differ from the flow's own.
    pub fn reflection_client(self, client: Dispatcher) -> Self {
        Self { reflection_client: Some(client), ..self }
    }

    /// What a step with `each_ip` does with its addresses, such as `Client::each_ip`. Without it, such a step is refused.
    pub fn each_ip<Resolving>(self, resolve: impl Fn(Vec<Address>) -> Resolving + MaybeSendSync + 'static) -> Self
    where
        Resolving: Future<Output = Vec<Address>> + MaybeSend + 'static,
    {
        let resolve = move |names| Box::pin(resolve(names)) as BoxFuture<'static, _>;
        Self { resolve: Some(Arc::new(resolve)), ..self }
    }

    /// Most bytes of requests, or of JSON results, that a step holds in one run. Defaults to 1 GiB, or 256 MiB on 32-bit
    /// targets.
    pub fn max_step_bytes(self, bytes: impl Into<Option<usize>>) -> Self {
        Self { max_bytes: bytes.into(), ..self }
    }
}

/// A feed may be a secret, so only its name is shown.
impl fmt::Debug for FlowOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let feeds = Vec::from_iter(self.feeds.iter().map(|(name, _)| name));
        f.debug_struct("FlowOptions").field("feeds", &feeds).finish_non_exhaustive()
    }
}
