//! Protocols by name.

use crate::{MaybeSendSync, Status, Transport};
use std::fmt;
use std::sync::{Arc, OnceLock};

type Made = Result<Arc<dyn Transport>, Status>;

trait Factory: MaybeSendSync {
    fn transport(&self) -> Made;
}

impl<F: Fn() -> Made + MaybeSendSync> Factory for (F, OnceLock<Made>) {
    fn transport(&self) -> Made {
        self.1.get_or_init(&self.0).clone()
    }
}

/// Maps a protocol's name to its transport, which is made on first use and then shared by all clones.
#[derive(Clone, Default)]
pub struct Registry(Vec<(String, Arc<dyn Factory>)>);

impl Registry {
    /// A registry without protocols.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a protocol, or replaces the one of that name.
    pub fn register(
        &mut self,
        name: impl Into<String>,
        factory: impl Fn() -> Result<Arc<dyn Transport>, Status> + MaybeSendSync + 'static,
    ) {
        self.insert(name.into(), Arc::new((factory, OnceLock::new())));
    }

    /// Makes `name` another name for `existing`, as when a page maps `grpc` to `grpc-web`.
    pub fn alias(&mut self, name: impl Into<String>, existing: &str) -> Result<(), Status> {
        self.insert(name.into(), self.factory(existing)?.clone());
        Ok(())
    }

    /// The protocol's transport. An empty or unknown name is an INVALID_ARGUMENT error that lists the known ones.
    pub fn get(&self, name: &str) -> Result<Arc<dyn Transport>, Status> {
        self.factory(name)?.transport()
    }

    /// The known names, in the order in which they were added.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.as_str())
    }

    fn insert(&mut self, name: String, factory: Arc<dyn Factory>) {
        self.0.retain(|(known, _)| *known != name);
        self.0.push((name, factory));
    }

    fn factory(&self, name: &str) -> Result<&Arc<dyn Factory>, Status> {
        let found = self.0.iter().find(|(known, _)| known == name && !name.is_empty());
        found.map(|(_, factory)| factory).ok_or_else(|| {
            let known = self.names().collect::<Vec<_>>().join(", ");
            Status::invalid_argument(match name {
                "" => format!("the protocol's name is empty; known protocols: {known}"),
                _ => format!("unknown protocol `{name}`; known protocols: {known}"),
            })
        })
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.names()).finish()
    }
}
