//! Server reflection: whom to ask, and what has been asked before.

mod race;
mod server;

use super::files::{self, Files};
use super::suggest;
use crate::platform::lock;
use crate::{Address, Dispatcher, Options, Status};
use futures_util::future::join_all;
use futures_util::lock::Mutex as AsyncMutex;
use race::{is_refusal, most_telling, race};
use server::Server;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// Reflection is the first to reach a server, so it needs time for the handshakes.
const LEAST_TIMEOUT: Duration = Duration::from_millis(500);
/// Replies can name any number of types, and rows any number of addresses.
const MOST_TYPE_LOOKUPS: usize = 1024;
const MOST_REMEMBERED: usize = 4096;
const TYPES_AT_ONCE: usize = 32;

pub(super) struct Reflection {
    dispatcher: Dispatcher,
    addresses: Vec<Address>,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    /// The servers that have supplied something, which are asked first.
    helpful: Vec<Arc<Server>>,
    /// For each name, where it was asked for in vain. The lock lets one lookup serve all who wait.
    misses: HashMap<String, Arc<AsyncMutex<HashMap<Address, Miss>>>>,
    types_asked: HashSet<String>,
}

struct Miss {
    status: Status,
    /// When to ask again a server that could not be reached.
    until: Duration,
}

impl Reflection {
    pub(super) fn new(dispatcher: &Dispatcher, addresses: Vec<Address>) -> Self {
        let dispatcher = dispatcher.with(|batch| {
            let mut own =
                Options::new().wait_for_ready(batch.wait_for_ready).deadline(batch.deadline).retries(batch.retries);
            own.timeout = batch.timeout.map(|limit| limit.map(|limit| limit.max(LEAST_TIMEOUT)));
            own.retry_on |= batch.retry_on;
            (own.metadata, own.metadata_source, own.cancel) = (batch.metadata, batch.metadata_source, batch.cancel);
            own
        });
        Self { dispatcher, addresses, memory: Mutex::default() }
    }

    pub(super) async fn services(&self) -> Result<Vec<String>, Status> {
        let servers = self.servers(&self.addresses);
        match race(&**self.dispatcher.clock(), servers.len(), |index| servers[index].services()).await {
            Ok((index, names)) => {
                self.prefer(&servers[index]);
                Ok(names)
            }
            Err(failures) => Err(most_telling(failures.iter().map(|(_, status)| status))),
        }
    }

    /// Adds the files that define `symbol`, from `addresses` or, if there are none, the usual ones.
    pub(super) async fn load(&self, symbol: &str, addresses: &[Address], files: &Mutex<Files>) -> Result<(), Status> {
        let servers = self.servers(if addresses.is_empty() { &self.addresses } else { addresses });
        self.load_from(servers, symbol, files, true).await
    }

    /// Looks for the types of `Any` messages, and tells whether one of them is known now.
    pub(super) async fn load_types(&self, mut names: Vec<String>, files: &Mutex<Files>) -> bool {
        let mut servers = {
            let mut memory = lock(&self.memory);
            names.retain(|name| {
                if memory.types_asked.len() < MOST_TYPE_LOOKUPS && name.len() <= 512 && files::is_full_name(name) {
                    memory.types_asked.insert(name.clone());
                }
                memory.types_asked.contains(name)
            });
            memory.helpful.clone()
        };
        if servers.is_empty() {
            servers = self.servers(&self.addresses);
        }
        let mut learnt = false;
        for some in names.chunks(TYPES_AT_ONCE) {
            let loads = some.iter().map(|name| self.load_from(servers.clone(), name, files, false));
            learnt |= join_all(loads).await.iter().any(Result::is_ok);
        }
        learnt
    }

    async fn load_from(
        &self,
        mut servers: Vec<Arc<Server>>,
        symbol: &str,
        files: &Mutex<Files>,
        suggest: bool,
    ) -> Result<(), Status> {
        let misses = self.misses_of(symbol);
        let mut misses = misses.lock().await;
        if lock(files).defines(symbol) {
            return Ok(());
        }
        let clock = &**self.dispatcher.clock();
        let started = clock.now();
        let mut statuses = Vec::new();
        servers.retain(|server| {
            let miss = misses.get(&server.address).filter(|miss| started < miss.until);
            statuses.extend(miss.map(|miss| miss.status.clone()));
            miss.is_none()
        });
        let mut failures =
            match race(clock, servers.len(), |index| fetch(&servers[index], symbol, files, suggest)).await {
                Ok((index, ())) => {
                    self.prefer(&servers[index]);
                    return Ok(());
                }
                Err(failures) => failures,
            };
        failures.sort_by_key(|(index, _)| *index);
        let verdict = most_telling(failures.iter().map(|(_, status)| status).chain(&statuses));

        // Finding out again may take at most a fifth of the time, however slowly a server fails.
        let now = clock.now();
        let again = now + (now.saturating_sub(started) * 4).max(Duration::from_secs(1));
        if misses.len() > MOST_REMEMBERED && !servers.is_empty() {
            misses.clear();
        }
        for server in &servers {
            misses.insert(server.address.clone(), Miss { status: verdict.clone(), until: again });
        }
        for (index, status) in failures {
            let until = if is_refusal(&status) { Duration::MAX } else { again };
            misses.insert(servers[index].address.clone(), Miss { status, until });
        }
        Err(verdict)
    }

    fn misses_of(&self, symbol: &str) -> Arc<AsyncMutex<HashMap<Address, Miss>>> {
        let mut memory = lock(&self.memory);
        if memory.misses.len() > MOST_REMEMBERED {
            memory.misses.clear();
        }
        memory.misses.entry(symbol.to_owned()).or_default().clone()
    }

    /// One server for each distinct address and replica, with the helpful ones first.
    fn servers(&self, addresses: &[Address]) -> Vec<Arc<Server>> {
        let replicas = || addresses.iter().flat_map(Address::replicas);
        let mut left: HashSet<&Address> = replicas().collect();
        let mut servers = lock(&self.memory).helpful.clone();
        servers.retain(|server| left.remove(&server.address));
        let fresh = replicas().filter(|address| left.remove(address));
        servers.extend(fresh.map(|address| Arc::new(Server::new(self.dispatcher.clone(), address.clone()))));
        servers
    }

    fn prefer(&self, server: &Arc<Server>) {
        let helpful = &mut lock(&self.memory).helpful;
        helpful.retain(|known| known.address != server.address);
        helpful.insert(0, server.clone());
    }
}

async fn fetch(server: &Server, symbol: &str, files: &Mutex<Files>, suggest: bool) -> Result<(), Status> {
    let found = server.files_for(symbol, files).await?;
    if !found.is_empty() {
        return lock(files).add_reflected(found, symbol);
    }
    let address = &server.address;
    let listed = if suggest { server.services().await.unwrap_or_default() } else { Vec::new() };
    Err(Status::invalid_argument(match listed.iter().any(|name| name == symbol) {
        true => format!("{address} lists `{symbol}`, but its reflection cannot describe it"),
        false => format!("{address} has no `{symbol}`{}", suggest::hint(symbol, listed)),
    }))
}
